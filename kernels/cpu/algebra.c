/* Algebra on work matrices, through BLAS and LAPACK. */
#include <cblas.h>
#include <inttypes.h>
#include <lapacke.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "common/blas_threads.h"
#include "cpu/state.h"

/* BLAS's matrix routines copy their operands, and its vector routines start threads too eagerly.
 * From this size of matrix, the copy is the worse. */
enum { VECTOR_ENTRIES = 256 * 256 };

skf_status skf_cpu_fits_blas(skf_device_state *state, skf_matrix m) {
  if (m.ld <= INT_MAX && m.cols <= INT_MAX) return SKF_OK;
  return state->services->fail(state->services->ctx, SKF_INVALID_ARGUMENT,
                               "a %" PRId64 " x %" PRId64 " factor is too large for BLAS, which "
                               "counts rows and columns in 32 bits",
                               m.ld, m.cols);
}

skf_status skf_cpu_copy(skf_device_state *state, skf_matrix from, skf_matrix to) {
  (void)state;
  if (from.layout == SKF_ROW_MAJOR) {
    from = skf_transposed(from);
    to = skf_transposed(to);
  }
  size_t bytes = from.rows * skf_entry_bytes(from.dtype);
  for (int64_t col = 0; bytes && col < from.cols; col++)
    memmove(skf_address(to, 0, col), skf_address(from, 0, col), bytes);
  return SKF_OK;
}

skf_status skf_cpu_rescale(skf_device_state *state, const double *left, skf_matrix from,
                           const double *right, const double *diagonal, skf_matrix to) {
  (void)state;
  int shift = skf_is_complex(to.dtype);
  int64_t length = to.rows << shift;
  for (int64_t col = 0; length && col < to.cols; col++) {
    double *out = skf_cpu_column(to, col);
    if (from.data) {
      const double *in = skf_cpu_column(from, col);
      double factor = right ? right[col] : 1;
      if (!left)
        for (int64_t i = 0; i < length; i++) out[i] = in[i] * factor;
      else if (!shift)
        for (int64_t i = 0; i < length; i++) out[i] = left[i] * in[i] * factor;
      else
        for (int64_t i = 0; i < length; i++) out[i] = left[i / 2] * in[i] * factor;
    } else {
      memset(out, 0, length * sizeof *out);
    }
    if (diagonal && col < to.rows) out[col << shift] += diagonal[col];
  }
  return SKF_OK;
}

skf_status skf_cpu_add(skf_device_state *state, double alpha, skf_matrix from, skf_matrix to) {
  (void)state;
  int64_t length = to.rows * skf_parts(to.dtype);
  for (int64_t col = 0; length && col < to.cols; col++) {
    const double *in = skf_cpu_column(from, col);
    double *out = skf_cpu_column(to, col);
    for (int64_t i = 0; i < length; i++) out[i] += alpha * in[i];
  }
  return SKF_OK;
}

static void multiply_vector(double alpha, skf_matrix a, CBLAS_TRANSPOSE form, skf_matrix b,
                            double beta, skf_matrix c) {
  /* Some versions of gemv multiply by a zero beta, and so keep NaN. */
  if (beta == 0) memset(c.data, 0, c.rows * skf_entry_bytes(c.dtype));
  if (skf_is_complex(c.dtype))
    cblas_zgemv(CblasColMajor, form, a.rows, a.cols, (double[2]){alpha}, a.data, a.ld, b.data, 1,
                (double[2]){beta}, c.data, 1);
  else
    cblas_dgemv(CblasColMajor, form, a.rows, a.cols, alpha, a.data, a.ld, b.data, 1, beta, c.data,
                1);
}

skf_status skf_cpu_multiply(skf_device_state *state, double alpha, skf_matrix a, bool adjoint,
                            skf_matrix b, double beta, skf_matrix c) {
  SKF_SECURE_BLAS_THREADS;
  if (!c.rows || !c.cols) return SKF_OK;
  SKF_TRY(skf_cpu_fits_blas(state, a));
  SKF_TRY(skf_cpu_fits_blas(state, b));
  SKF_TRY(skf_cpu_fits_blas(state, c));
  CBLAS_TRANSPOSE form = adjoint ? CblasConjTrans : CblasNoTrans;
  if (c.cols == 1 && a.rows * a.cols >= VECTOR_ENTRIES)
    multiply_vector(alpha, a, form, b, beta, c);
  else if (skf_is_complex(c.dtype))
    cblas_zgemm(CblasColMajor, form, CblasNoTrans, c.rows, c.cols, b.rows, (double[2]){alpha},
                a.data, a.ld, b.data, b.ld, (double[2]){beta}, c.data, c.ld);
  else
    cblas_dgemm(CblasColMajor, form, CblasNoTrans, c.rows, c.cols, b.rows, alpha, a.data, a.ld,
                b.data, b.ld, beta, c.data, c.ld);
  return SKF_OK;
}

static void triangle_on_vector(bool multiply, CBLAS_TRANSPOSE form, double alpha, skf_matrix r,
                               double *b) {
  for (int64_t i = 0; i < r.rows * skf_parts(r.dtype); i++) b[i] *= alpha;
  if (skf_is_complex(r.dtype))
    (multiply ? cblas_ztrmv : cblas_ztrsv)(CblasColMajor, CblasUpper, form, CblasNonUnit, r.rows,
                                           r.data, r.ld, b, 1);
  else
    (multiply ? cblas_dtrmv : cblas_dtrsv)(CblasColMajor, CblasUpper, form, CblasNonUnit, r.rows,
                                           r.data, r.ld, b, 1);
}

static void triangle_on_matrix(bool multiply, CBLAS_TRANSPOSE form, double alpha, skf_matrix r,
                               skf_matrix b) {
  if (skf_is_complex(b.dtype))
    (multiply ? cblas_ztrmm : cblas_ztrsm)(CblasColMajor, CblasLeft, CblasUpper, form, CblasNonUnit,
                                           b.rows, b.cols, (double[2]){alpha}, r.data, r.ld, b.data,
                                           b.ld);
  else
    (multiply ? cblas_dtrmm : cblas_dtrsm)(CblasColMajor, CblasLeft, CblasUpper, form, CblasNonUnit,
                                           b.rows, b.cols, alpha, r.data, r.ld, b.data, b.ld);
}

skf_status skf_cpu_triangular(skf_device_state *state, skf_triangle_action action, double alpha,
                              skf_matrix r, skf_matrix b) {
  SKF_SECURE_BLAS_THREADS;
  if (!b.rows || !b.cols) return SKF_OK;
  SKF_TRY(skf_cpu_fits_blas(state, r));
  SKF_TRY(skf_cpu_fits_blas(state, b));
  CBLAS_TRANSPOSE form = action == SKF_TRIANGLE_SOLVE_ADJOINT ? CblasConjTrans : CblasNoTrans;
  bool multiply = action == SKF_TRIANGLE_MULTIPLY;
  /* A solve with a vector never starts threads. */
  if (b.cols == 1 && (!multiply || r.rows * r.rows >= VECTOR_ENTRIES))
    triangle_on_vector(multiply, form, alpha, r, b.data);
  else
    triangle_on_matrix(multiply, form, alpha, r, b);
  return SKF_OK;
}

/* Returns LAPACK's `info`. The blocked routine starts threads for matrices far too small. */
static int factor_upper(skf_matrix h) {
  enum { MOST_UNBLOCKED = 200 };
  int n = (int)h.rows, ld = (int)h.ld, info = 0;
  if (skf_is_complex(h.dtype) && 2 * n <= MOST_UNBLOCKED)
    LAPACK_zpotf2("U", &n, h.data, &ld, &info);
  else if (skf_is_complex(h.dtype))
    LAPACK_zpotrf("U", &n, h.data, &ld, &info);
  else if (n <= MOST_UNBLOCKED)
    LAPACK_dpotf2("U", &n, h.data, &ld, &info);
  else
    LAPACK_dpotrf("U", &n, h.data, &ld, &info);
  return info;
}

skf_status skf_cpu_cholesky(skf_device_state *state, skf_matrix h, bool *factored) {
  SKF_SECURE_BLAS_THREADS;
  *factored = true;
  if (!h.rows) return SKF_OK;
  SKF_TRY(skf_cpu_fits_blas(state, h));
  int64_t parts = skf_parts(h.dtype);
  *factored = factor_upper(h) == 0;
  for (int64_t col = 0; col < h.cols; col++) {
    double *pivot = skf_cpu_column(h, col) + col * parts;
    if (!isfinite(*pivot)) *factored = false; /* OpenBLAS lets NaN through */
    memset(pivot + 1, 0, ((h.rows - col) * parts - 1) * sizeof *pivot);
  }
  return SKF_OK;
}

skf_status skf_cpu_column_norms(skf_device_state *state, skf_matrix m, double *norms) {
  (void)state;
  int64_t length = m.rows * skf_parts(m.dtype);
  for (int64_t col = 0; col < m.cols; col++) {
    double sum = 0;
    const double *column = length ? skf_cpu_column(m, col) : NULL;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < length; i++) sum += column[i] * column[i];
    norms[col] = sqrt(sum);
  }
  return SKF_OK;
}
