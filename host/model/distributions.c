#include "model/distributions.h"

#include <float.h>
#include <math.h>
#include <sketchfit/regression.h>

/* Extended precision keeps the digits that the logarithms of large factorials cancel. */
typedef long double wide;

static wide log_gamma(wide value) {
  int sign;
  return lgammal_r(value, &sign);
}

/* 1 + d1 / (1 + d2 / ...), from the front. It converges quickly for x below the beta's mean. */
static wide beta_fraction(wide a, wide b, wide x) {
  const int most_steps = 1 << 20;
  wide value = 1, forward = 1, backward = 0;
  for (int step = 1; step < most_steps; step++) {
    int m = step / 2;
    wide d = (step % 2 ? -(a + m) * (a + b + m) : m * (b - m)) * x / ((a + step - 1) * (a + step));
    backward = 1 + d * backward;
    backward = 1 / (backward != 0 ? backward : DBL_MIN);
    forward = 1 + d / forward;
    if (forward == 0) forward = DBL_MIN;
    value *= forward * backward;
    if (step % 2 && fabsl(forward * backward - 1) <= 4 * LDBL_EPSILON) break;
  }
  return value;
}

/* The regularised incomplete beta function at x = 1 / (1 + odds). */
static wide beta_below(wide a, wide b, wide odds) {
  if (isnan(odds) || !(a > 0 && b > 0)) return NAN;
  if (odds <= 0 || isinf(odds)) return odds <= 0;
  wide x = 1 / (1 + odds);
  wide front = expl(log_gamma(a + b) - log_gamma(a) - log_gamma(b) - a * log1pl(odds) -
                    b * log1pl(1 / odds));
  if (x < (a + 1) / (a + b + 2)) return front / (a * beta_fraction(a, b, x));
  return 1 - front / (b * beta_fraction(b, a, odds * x));
}

double skf_f_tail(double f, double numerator_df, double denominator_df) {
  return (double)beta_below(denominator_df / 2, numerator_df / 2,
                            (wide)f * numerator_df / denominator_df);
}

double skf_t_tails(double t, double df) {
  return (double)beta_below(df / 2, 0.5, (wide)t * t / df);
}

/* The tails are convex and heavier than the normal ones, so Newton's steps rise to the root. */
double skf_t_width(double confidence, double df) {
  const int most_steps = 200;
  double t = fmax(-skf_normal_quantile((1 - confidence) / 2), 0x1p-60);
  wide front = log_gamma((df + 1) / 2) - log_gamma(df / 2) - log(df * M_PI) / 2;
  for (int step = 0; step < most_steps; step++) {
    double density = (double)expl(front - (df + 1) / 2 * log1p(t * t / df));
    double rise = (skf_t_tails(t, df) - (1 - confidence)) / (2 * density);
    if (rise > 0) t += rise;
    if (!(rise > 1e-9 * t)) break;
  }
  return t;
}

/* The logarithm of the normal distribution is concave, so Newton's steps rise to the root. */
double skf_normal_quantile(double probability) {
  if (probability > 0.5) return -skf_normal_quantile(1 - probability);
  if (!(probability > 0)) return probability == 0 ? -INFINITY : NAN;
  wide z = -sqrt(-2 * log(probability));
  for (int step = 0; step < 8; step++) {
    wide below = erfcl(-z * M_SQRT1_2) / 2, density = expl(-z * z / 2) / sqrt(2 * M_PI);
    z -= logl(below / probability) * below / density;
  }
  return (double)z;
}
