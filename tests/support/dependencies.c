#include "support/dependencies.h"

#include <math.h>

#include "support/harness.h"

void plant_dependency(skf_matrix a) {
  bool sum = a.cols == 6;
  double gap = pow(10, sum ? -11 : -5 - 4 * random_uniform());
  for (int64_t i = 0; i < a.rows; i++) {
    double complex near = skf_get(a, i, 0) + skf_get(a, i, 2) + gap * skf_get(a, i, 1);
    skf_set(a, i, 1, sum ? near : 0x1p-30 * near);
    if (sum) skf_set(a, i, 4, 0x1p-20 * skf_get(a, i, 4));
    skf_set(a, i, a.cols - 1, sum ? skf_get(a, i, 3) + skf_get(a, i, 4) : 4 * skf_get(a, i, 0));
  }
}

void check_planted_shares(skf_matrix x) {
  bool sum = x.rows == 6;
  double last = creal(skf_get(x, x.rows - 1, 0));
  double first = creal(sum ? skf_get(x, 3, 0) : 4 * skf_get(x, 0, 0));
  double second = sum ? creal(skf_get(x, 4, 0)) : 0;
  CHECK_AT_MOST(fabs(last - first - second), 1e-3 * (fabs(first) + fabs(second)));
}
