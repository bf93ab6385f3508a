/* The inside of a pursuit, which its rounds and its fits share. */
#ifndef SKF_RECOVER_PURSUIT_STATE_H
#define SKF_RECOVER_PURSUIT_STATE_H

#include "recover/pursuit.h"

/* Supports and their fits, in the engine's memory. A member has a column of `rows`, whose entries
 * are indices, and `joint` columns of the other two. */
typedef struct {
  skf_matrix rows, values, residual;
} fitted;

typedef struct {
  const skf_recovery *problem;
  skf_engine *engine;
  const skf_chase *chase;
  const skf_pattern *pattern;
  int64_t *widened; /* blocks of each level in a wide support */
  int64_t joint, round;
  int64_t active, *members; /* those not finished, in host memory */
  skf_matrix b;             /* of the active members, like the next three */
  fitted current, wide, trial;
  fitted guess;      /* for the first round; its data is NULL if there is none */
  fitted best;       /* of every member */
  double *readings;  /* for the stopping test */
  double *estimates; /* LSMR's, of each member's two condition numbers, in host memory */
} pursuit;

/* Part of the lists of members from `first` on. */
static inline skf_lists lists_of(const fitted *set, int64_t first, int64_t offset, int64_t length) {
  return (skf_lists){skf_address(set->rows, offset, first), length, set->rows.ld};
}

static inline skf_matrix members_of(const pursuit *self, skf_matrix m, int64_t first,
                                    int64_t count) {
  return skf_col_range(m, first * self->joint, count * self->joint);
}

/* The doubles in self->readings that the active members use. */
static inline int64_t reading_count(const pursuit *self) {
  return 2 * self->active * (self->joint + 2);
}

/* Whether the fits are by QR, and so need no refining, or else by LSMR. */
bool skf_fits_directly(const pursuit *self);

/* Finds the values, and any residuals, of the wide or the trial set's supports. The values of
 * `start`, which may be NULL, are a first guess. */
skf_status skf_fit_supports(const pursuit *self, const fitted *start, const fitted *set);

/* Of one member's fit, from a host copy of the readings. */
double skf_fit_residual(const pursuit *self, const fitted *set, double *readings, int64_t at);
/* A short run of LSMR misses dependent columns, so it cannot lower the estimate from `before`. */
double skf_fit_condition(const pursuit *self, const fitted *set, double *readings, int64_t at,
                         double before);

#endif
