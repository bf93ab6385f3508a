/* Shortest solutions in the user's units, however different those are from column to column. */
#ifndef SKF_LSTSQ_NULL_SPACE_H
#define SKF_LSTSQ_NULL_SPACE_H

#include "lstsq/factor.h"

/* A basis in echelon form, on the host: vector j is 1 at pivots[j] and 0 at the other pivots. */
typedef struct {
  skf_context *ctx;
  skf_matrix basis;
  const double *units;
  int64_t *pivots;
  int64_t *others;     /* the rows that are not pivots */
  skf_matrix rest;     /* B, those rows of the basis */
  skf_matrix cholesky; /* of I + B^H B or I + B B^H, whichever is smaller */
  bool usable;
} skf_null_space;

/* Multiplies each unit by 2^exponents[i], and all by one constant that centres their range. */
void skf_centre_units(int64_t count, const int *exponents, double *units);

/* The span of diag(units)^-1 N, where N is the factor's null space, in new scratch. Entries that
 * rounding could cause are taken as zero, up to `most_noise` times their vector's largest. */
skf_status skf_open_null_space(const skf_factor *factor, const double *units, double most_noise,
                               skf_null_space *space);

/* Move each column of a host work matrix along the space: to where it is zero at the pivots, or to
 * where it is shortest. */
skf_status skf_clear_pivots(const skf_null_space *space, skf_matrix x);
skf_status skf_shorten(const skf_null_space *space, skf_matrix x);

#endif
