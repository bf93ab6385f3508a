#include "support/families.h"

#include <Random123/philox.h>

#include "support/reference.h"

void scale_row(skf_matrix m, int64_t row, double factor) {
  for (int64_t j = 0; j < m.cols; j++) skf_set(m, row, j, factor * skf_get(m, row, j));
}

skf_matrix family(int kind, double condition, int64_t n, skf_dtype dtype) {
  if (kind == VANDERMONDE) {
    skf_matrix a = new_matrix(ROWS, 2 + (int64_t)(1.25 * log10(condition)), dtype);
    for (int64_t j = 0; j < a.cols; j++)
      for (int64_t i = 0; i < ROWS; i++) skf_set(a, i, j, pow(i / (ROWS - 1.0), a.cols - 1 - j));
    return a;
  }
  skf_matrix left = random_matrix(ROWS, n, dtype),
             right = orthonormal_basis(random_matrix(n, n, dtype));
  if (kind == STIFF) {
    for (int64_t i = 99; i < ROWS; i += 500) scale_row(left, i, condition);
    return left;
  }
  /* Nearly equal neighbours, followed by unrelated columns: these defeat any explicit inverse. */
  for (int64_t j = 1; j < n && kind == NEAR_PAIRS; j += 5)
    for (int64_t i = 0; i < ROWS; i++)
      skf_set(left, i, j, skf_get(left, i, j - 1) + 3 / condition * skf_get(left, i, j));
  if (kind == NEAR_PAIRS) return left;
  double c = 0.055 * log10(condition);
  for (int64_t i = 0; i < n; i++) {
    for (int64_t j = 0; j < n && kind == KAHAN; j++)
      skf_set(right, i, j, j < i ? 0 : j == i ? 1 : -c);
    scale_row(right, i,
              kind == KAHAN       ? pow(1 - c * c, i / 2.0)
              : kind == ONE_SMALL ? pow(condition, -(i == n - 1))
                                  : pow(condition, -i / (n - 1.0)));
  }
  for (int64_t j = 0; j < n && kind == COHERENT; j++)
    for (int64_t i = 0; i < ROWS; i++) skf_set(left, i, j, i == j);
  return matrix_product(orthonormal_basis(left), false, right);
}

/* The row that the pilot draws from a stretch, with seed 0. */
static int64_t pilot_row(int64_t stretch) {
  philox4x32_ctr_t counter = {{stretch, 0, 0, SKF_PURPOSE_PILOT}};
  philox4x32_key_t key = {{0, 0}};
  philox4x32_ctr_t words = philox4x32(counter, key);
  return skf_stratum_row(ROWS, PILOT_ROWS, stretch, words.v[0], words.v[1]);
}

skf_matrix trap(int kind, double condition, skf_dtype dtype) {
  skf_matrix base = family(GRADED, condition, 8, dtype);
  int64_t extra = kind <= ALL_BUT_RARE ? 2 : kind <= DEPENDENT_IN_SAMPLE ? 1 : 0, missed = 0;
  skf_matrix a = new_matrix(ROWS, extra + base.cols, dtype);
  for (int64_t i = 0; i < ROWS; i++) {
    bool rare = missed < 3 && i != pilot_row(i / (ROWS / PILOT_ROWS));
    missed += rare;
    double complex noise = random_normal(dtype);
    const double complex first[] = {rare, !rare, rare + 1e-4 * noise, rare + 1e-20 * noise,
                                    skf_get(base, i, 0) + rare + 1e-9 * noise};
    if (extra) skf_set(a, i, 0, first[kind]);
    if (extra == 2) skf_set(a, i, 1, 1);
    for (int64_t j = 0; j < base.cols; j++) skf_set(a, i, extra + j, skf_get(base, i, j));
    if (kind == HUGE_ROWS && (rare || i == pilot_row(9))) scale_row(a, i, 30 * pow(condition, 0.1));
    if (kind == MOSTLY_ZERO && i % 60) scale_row(a, i, 0);
  }
  return a;
}

skf_matrix with_unit_columns(skf_matrix a, skf_dtype dtype) {
  for (int64_t j = 0; j < a.cols; j++)
    scale_row(skf_transposed(a), j, 1 / frobenius_norm(skf_col_range(a, j, 1)));
  return converted(a, dtype, SKF_COLUMN_MAJOR, 0);
}

skf_matrix target_for(skf_matrix a, double residual) {
  skf_matrix q = orthonormal_basis(a), noise = random_matrix(ROWS, 1, q.dtype);
  noise = residual_of(q, noise, matrix_product(q, true, noise));
  skf_matrix b = matrix_product(a, false, random_matrix(a.cols, 1, q.dtype));
  double fit_factor = 1 / frobenius_norm(b), noise_factor = residual / frobenius_norm(noise);
  for (int64_t i = 0; i < ROWS; i++)
    skf_set(b, i, 0, fit_factor * skf_get(b, i, 0) + noise_factor * skf_get(noise, i, 0));
  return converted(b, a.dtype, SKF_COLUMN_MAJOR, 0);
}
