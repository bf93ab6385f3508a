/* The dense loops of sparse problems. */
#include "common/extended.h"

static void add_extended(double factor_high, double factor_low, const double *restrict high,
                         const double *restrict low, double *restrict to_high,
                         double *restrict to_low, int64_t count) {
  skf_extended factor = {factor_high, factor_low};
  for (int64_t i = 0; i < count; i++) {
    skf_extended sum =
        skf_extended_sum((skf_extended){to_high[i], to_low[i]},
                         skf_extended_product(factor, (skf_extended){high[i], low[i]}));
    to_high[i] = sum.high;
    to_low[i] = sum.low;
  }
}

static double mixture_square(const double *const *rows, const double *factors, int64_t count,
                             int64_t length) {
  vector squares = {0};
  for (int64_t at = 0; at < length; at += LANES) {
    vector sum = {0};
    for (int64_t i = 0; i < count; i++) sum += factors[i] * *(const vector *)(rows[i] + at);
    squares += sum * sum;
  }
  double total = 0;
  for (int lane = 0; lane < LANES; lane++) total += squares[lane];
  return total;
}
