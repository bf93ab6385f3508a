#include "support/reference.h"

#include <lapacke.h>

typedef long double complex extended;

static skf_matrix as_complex(skf_matrix m) {
  return converted(m, SKF_COMPLEX128, SKF_COLUMN_MAJOR, 0);
}

static skf_matrix as_type_of(skf_matrix m, skf_matrix model) {
  return converted(m, skf_work_dtype(model.dtype), SKF_COLUMN_MAJOR, 0);
}

static extended inner_product(skf_matrix a, int64_t row, bool adjoint, skf_matrix b, int64_t col) {
  extended sum = 0;
  for (int64_t k = 0; k < b.rows; k++)
    sum += (extended)(adjoint ? conj(skf_get(a, k, row)) : skf_get(a, row, k)) * skf_get(b, k, col);
  return sum;
}

skf_matrix matrix_product(skf_matrix a, bool adjoint, skf_matrix b) {
  skf_matrix c = new_matrix(adjoint ? a.cols : a.rows, b.cols, skf_work_dtype(b.dtype));
  for (int64_t j = 0; j < c.cols; j++)
    for (int64_t i = 0; i < c.rows; i++) skf_set(c, i, j, inner_product(a, i, adjoint, b, j));
  return c;
}

skf_matrix residual_of(skf_matrix a, skf_matrix b, skf_matrix x) {
  skf_matrix r = new_matrix(b.rows, b.cols, skf_work_dtype(b.dtype));
  for (int64_t j = 0; j < r.cols; j++)
    for (int64_t i = 0; i < r.rows; i++)
      skf_set(r, i, j, skf_get(b, i, j) - inner_product(a, i, false, x, j));
  return r;
}

skf_matrix orthonormal_basis(skf_matrix a) {
  skf_matrix q = as_complex(a), tau = new_matrix(a.cols, 1, SKF_COMPLEX128);
  LAPACKE_zgeqrf(LAPACK_COL_MAJOR, q.rows, q.cols, q.data, q.ld, tau.data);
  LAPACKE_zungqr(LAPACK_COL_MAJOR, q.rows, q.cols, q.cols, q.data, q.ld, tau.data);
  return as_type_of(q, a);
}

skf_matrix gelsd_solution(skf_matrix a, skf_matrix b, double cut, int64_t *rank) {
  /* OpenBLAS's complex kernels read a little past the end of their arguments. */
  skf_matrix work = zero_matrix(a.rows, a.cols + 1, SKF_COMPLEX128);
  skf_matrix x = zero_matrix(skf_max(a.rows, a.cols), b.cols + 1, SKF_COMPLEX128);
  skf_matrix values = new_matrix(x.rows, 1, SKF_FLOAT64);
  for (int64_t i = 0; i < a.rows; i++) {
    for (int64_t j = 0; j < a.cols; j++) skf_set(work, i, j, skf_get(a, i, j));
    for (int64_t j = 0; j < b.cols; j++) skf_set(x, i, j, skf_get(b, i, j));
  }
  int found = -1;
  LAPACKE_zgelsd(LAPACK_COL_MAJOR, a.rows, a.cols, b.cols, work.data, work.ld, x.data, x.ld,
                 values.data, cut, &found);
  *rank = found;
  return as_type_of(skf_part(x, 0, 0, a.cols, b.cols), b);
}

/* a^H (b - a x), with no rounding to double on the way. */
static skf_matrix gradient_at(skf_matrix a, skf_matrix b, const extended *x, double *residual) {
  extended sums[a.cols];
  long double squares = 0;
  for (int64_t j = 0; j < a.cols; j++) sums[j] = 0;
  for (int64_t i = 0; i < a.rows; i++) {
    extended r = skf_get(b, i, 0);
    for (int64_t j = 0; j < a.cols; j++) r -= skf_get(a, i, j) * x[j];
    for (int64_t j = 0; j < a.cols; j++) sums[j] += conj(skf_get(a, i, j)) * r;
    squares += creall(r * conjl(r));
  }
  skf_matrix gradient = new_matrix(a.cols, 1, SKF_COMPLEX128);
  for (int64_t j = 0; j < a.cols; j++) skf_set(gradient, j, 0, sums[j]);
  *residual = sqrtl(squares);
  return gradient;
}

static double karlson_walden(skf_matrix r, skf_matrix gradient, double residual, double x_norm,
                             double b_norm) {
  int64_t n = r.cols;
  skf_matrix vh = zero_matrix(n, n + 1, SKF_COMPLEX128), values = new_matrix(n, 2, SKF_FLOAT64);
  for (int64_t j = 0; j < n; j++)
    for (int64_t i = 0; i <= j; i++) skf_set(vh, i, j, skf_get(r, i, j));
  double *sigma = values.data, sum = 0;
  LAPACKE_zgesvd(LAPACK_COL_MAJOR, 'N', 'O', n, n, vh.data, n, sigma, NULL, 1, NULL, 1, sigma + n);
  skf_matrix rotated = matrix_product(skf_col_range(vh, 0, n), false, gradient);
  double size = hypot(x_norm, b_norm / sigma[0]);
  for (int64_t i = 0; i < n; i++)
    sum += pow(cabs(skf_get(rotated, i, 0)) / hypot(sigma[i], residual / size), 2);
  return sqrt(sum) / size / sigma[0];
}

verdict judge_solution(skf_matrix a, skf_matrix b, skf_matrix x) {
  int64_t n = a.cols;
  skf_matrix r = as_complex(a), tau = new_matrix(n, 1, SKF_COMPLEX128);
  LAPACKE_zgeqrf(LAPACK_COL_MAJOR, r.rows, n, r.data, r.ld, tau.data);
  verdict found = {.exact = new_matrix(n, 1, skf_work_dtype(a.dtype)),
                   .deviations = new_matrix(n, 1, SKF_FLOAT64)};
  extended point[n];
  for (int64_t j = 0; j < n; j++) point[j] = skf_get(x, j, 0);
  skf_matrix gradient = gradient_at(a, b, point, &found.residual);
  found.backward_error =
      karlson_walden(r, gradient, found.residual, frobenius_norm(x), frobenius_norm(b));

  for (int step = 0; step < 3; step++) {
    double residual;
    if (step) gradient = gradient_at(a, b, point, &residual);
    LAPACKE_zpotrs(LAPACK_COL_MAJOR, 'U', n, 1, r.data, r.ld, gradient.data, n);
    for (int64_t j = 0; j < n; j++) point[j] += skf_get(gradient, j, 0);
  }
  LAPACKE_ztrtri(LAPACK_COL_MAJOR, 'U', 'N', n, r.data, r.ld);
  for (int64_t j = 0; j < n; j++) {
    skf_set(found.exact, j, 0, point[j]);
    skf_set(found.deviations, j, 0, frobenius_norm(skf_part(r, j, j, 1, n - j)));
  }
  return found;
}
