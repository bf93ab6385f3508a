/* Tests and orderings of single numbers in host code. */
#ifndef SKF_CORE_NUMBERS_H
#define SKF_CORE_NUMBERS_H

#include <complex.h>
#include <math.h>
#include <stdbool.h>

static inline bool skf_is_finite(double complex value) {
  return isfinite(creal(value)) && isfinite(cimag(value));
}

/* |value|^2, with no care for overflow. */
static inline double skf_abs_square(double complex value) {
  return creal(value) * creal(value) + cimag(value) * cimag(value);
}

/* For qsort: ascending, on doubles or on records that begin with one. None may be NaN. */
static inline int skf_by_first_double(const void *first, const void *second) {
  double a = *(const double *)first, b = *(const double *)second;
  return (a > b) - (a < b);
}

#endif
