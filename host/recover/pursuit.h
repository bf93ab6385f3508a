/* Subspace pursuit on unit columns, for many members at once. */
#ifndef SKF_RECOVER_PURSUIT_H
#define SKF_RECOVER_PURSUIT_H

#include "recover/problem.h"

/* Level l has sizes[l] blocks of `width` columns, of which kept[l] may be nonzero. */
typedef struct {
  int64_t levels, width;
  const int64_t *sizes, *kept;
} skf_pattern;

/* The columns in a support. */
int64_t skf_pattern_columns(const skf_pattern *pattern);

typedef struct {
  double residual;
  double wide_residual; /* with `extra` more blocks, those best correlated with the residual */
  int64_t extra, rounds;
  /* Of the support's unit columns, and of the wide one's. Infinite if they are dependent; only
   * estimates if the fits were LSMR's. */
  double condition, wide_condition;
  bool exhausted; /* the rounds ran out */
} skf_pursued;

/* For each member, in host memory: its support, ascending, and the entries of x there. */
typedef struct {
  skf_lists rows;
  skf_matrix values;
} skf_supports;

typedef struct {
  const skf_pattern *pattern;
  skf_matrix b;        /* a block with self->joint columns for each member */
  const double *goals; /* a member stops at this residual */
  int64_t most_rounds;
  bool rough; /* it also stops once its rounds gain little */
  /* A first guess of any length, whose lists may be padded with -1. NULL lists: none. */
  skf_supports start;
} skf_chase;

/* Pursues the members until their residuals fall to their goals or stall. The outputs are in
 * scratch that outlasts the call. */
skf_status skf_pursue(const skf_recovery *self, const skf_chase *chase, skf_pursued **results,
                      skf_supports *supports);

/* How many columns of `rows` entries to handle at once: on the CPU, what stays in the caches. */
int64_t skf_columns_at_once(const skf_recovery *self, int64_t rows);

#endif
