/* Numbers of about 106 bits, as unevaluated sums of two doubles, and the little algebra that turns
 * an exact Gram matrix into a factor. Like the SVD, it runs on the CPU for every back end. */
#ifndef SKF_EXTENDED_H
#define SKF_EXTENDED_H

#include <math.h>

#include "common/backend.h"

typedef struct {
  double high, low;
} skf_extended;

/* With an error of about 2^-105 of the larger operand. */
static inline skf_extended skf_extended_sum(skf_extended a, skf_extended b) {
  double sum = a.high + b.high, part = sum - a.high;
  double rest = ((a.high - (sum - part)) + (b.high - part)) + (a.low + b.low), high = sum + rest;
  return (skf_extended){high, rest - (high - sum)};
}

/* The first fma is a product that no compiler may fuse with a later sum. */
static inline skf_extended skf_extended_product(skf_extended a, skf_extended b) {
  double high = fma(a.high, b.high, 0);
  return (skf_extended){high, fma(a.high, b.high, -high) + (a.high * b.low + a.low * b.high)};
}

static inline skf_extended skf_extended_times(skf_extended a, double power_of_two) {
  return (skf_extended){a.high * power_of_two, a.low * power_of_two};
}

/* Row-major in host memory. Each row has a run of `cols` high words and one of low words, for its
 * real parts and then for any imaginary ones. */
typedef struct {
  double *data;
  int64_t rows, cols, parts;
} skf_extended_matrix;

static inline double *skf_high_word(skf_extended_matrix m, int64_t row, int64_t col, int64_t part) {
  return m.data + 2 * (row * m.parts + part) * m.cols + col;
}

static inline skf_extended skf_extended_entry(skf_extended_matrix m, int64_t row, int64_t col,
                                              int64_t part) {
  const double *high = skf_high_word(m, row, col, part);
  return (skf_extended){high[0], high[m.cols]};
}

static inline void skf_set_extended(skf_extended_matrix m, int64_t row, int64_t col, int64_t part,
                                    skf_extended value) {
  double *high = skf_high_word(m, row, col, part);
  high[0] = value.high;
  high[m.cols] = value.low;
}

/* Given the first rows [G C] of a Hermitian matrix, replaces their upper part by [R Z], where R^H R
 * = G + shift diag(G) and R^H Z = C. Clears *factored if rounding takes most of some pivot's shift.
 */
skf_status skf_cpu_extended_cholesky(skf_device_state *cpu, skf_extended_matrix m, double shift,
                                     bool *factored);

/* Subtracts x^H m from the first to.cols columns of `to`, which has a row for each column of the
 * host work matrix x. */
void skf_cpu_extended_subtract(skf_device_state *cpu, skf_matrix x, skf_extended_matrix m,
                               skf_extended_matrix to);

#endif
