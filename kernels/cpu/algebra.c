/* Algebra on work matrices, through BLAS and LAPACK. */
#include <cblas.h>
#include <inttypes.h>
#include <lapacke.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "common/blas_threads.h"
#include "common/cpu_algebra.h"
#include "cpu/state.h"

/* In real multiply-adds, for so many entries that each meet so many columns. */
static int64_t work_of(int64_t entries, int64_t columns, skf_dtype dtype) {
  int64_t parts = skf_parts(dtype);
  return entries * parts * skf_max(columns * parts, SKF_STREAMED_WORK);
}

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
  if (from.ld == from.rows && to.ld == from.rows) {
    bytes *= from.cols;
    from.cols = 1;
  }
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
  if (!c.rows || !c.cols) return SKF_OK;
  SKF_BLAS_THREADS_FOR(work_of(a.rows * a.cols, c.cols, c.dtype));
  SKF_TRY(skf_cpu_fits_blas(state, a));
  SKF_TRY(skf_cpu_fits_blas(state, b));
  SKF_TRY(skf_cpu_fits_blas(state, c));
  CBLAS_TRANSPOSE form = adjoint ? CblasConjTrans : CblasNoTrans;
  if (c.cols == 1 && b.rows)
    multiply_vector(alpha, a, form, b, beta, c);
  else if (skf_is_complex(c.dtype))
    cblas_zgemm(CblasColMajor, form, CblasNoTrans, c.rows, c.cols, b.rows, (double[2]){alpha},
                a.data, a.ld, b.data, b.ld, (double[2]){beta}, c.data, c.ld);
  else
    cblas_dgemm(CblasColMajor, form, CblasNoTrans, c.rows, c.cols, b.rows, alpha, a.data, a.ld,
                b.data, b.ld, beta, c.data, c.ld);
  return SKF_OK;
}

static void triangle_on_matrix(bool multiply, CBLAS_TRANSPOSE form, double alpha, skf_matrix r,
                               skf_matrix b) {
  SKF_BLAS_THREADS_FOR(work_of(r.rows * r.rows / 2, b.cols, b.dtype));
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
  if (!b.rows || !b.cols) return SKF_OK;
  SKF_TRY(skf_cpu_fits_blas(state, r));
  SKF_TRY(skf_cpu_fits_blas(state, b));
  bool adjoint = action == SKF_TRIANGLE_SOLVE_ADJOINT, multiply = action == SKF_TRIANGLE_MULTIPLY;
  /* BLAS's matrix routines copy the triangle first. */
  if (b.cols > 2) {
    triangle_on_matrix(multiply, adjoint ? CblasConjTrans : CblasNoTrans, alpha, r, b);
    return SKF_OK;
  }
  for (int64_t col = 0; col < b.cols; col++) {
    double *x = skf_cpu_column(b, col);
    for (int64_t i = 0; alpha != 1 && i < b.rows * skf_parts(b.dtype); i++) x[i] *= alpha;
    skf_cpu_triangle_on_vector(&r, !multiply, adjoint, x);
  }
  return SKF_OK;
}

skf_status skf_cpu_invert_triangle(skf_device_state *cpu, skf_matrix r) {
  SKF_BLAS_THREADS_FOR(work_of(r.rows * r.rows / 6, r.rows, r.dtype) / SKF_LAPACK_STARTS);
  SKF_TRY(skf_cpu_fits_blas(cpu, r));
  int info = skf_is_complex(r.dtype)
                 ? LAPACKE_ztrtri_work(LAPACK_COL_MAJOR, 'U', 'N', r.rows, r.data, r.ld)
                 : LAPACKE_dtrtri_work(LAPACK_COL_MAJOR, 'U', 'N', r.rows, r.data, r.ld);
  if (!info) return SKF_OK;
  return cpu->services->fail(cpu->services->ctx, SKF_DEVICE_ERROR,
                             "a factor of full rank could not be inverted");
}

/* With P m = [L; K] U, the basis is P^T [I; K L^-1]. A pivot of zero leaves L finite. */
skf_status skf_cpu_echelon(skf_device_state *cpu, skf_matrix m, int64_t *pivots) {
  SKF_BLAS_THREADS_FOR(work_of(m.rows * m.cols, m.cols, m.dtype) / SKF_LAPACK_STARTS);
  SKF_TRY(skf_cpu_fits_blas(cpu, m));
  skf_mark mark = skf_cpu_mark(cpu);
  int *swaps, k = (int)m.cols, rest = (int)m.rows - k;
  SKF_TRY(skf_cpu_scratch(cpu, k * sizeof *swaps, &swaps));
  void *below = skf_address(m, k, 0);
  if (skf_is_complex(m.dtype)) {
    LAPACKE_zgetrf_work(LAPACK_COL_MAJOR, m.rows, k, m.data, m.ld, swaps);
    cblas_ztrsm(CblasColMajor, CblasRight, CblasLower, CblasNoTrans, CblasUnit, rest, k,
                (double[2]){1}, m.data, m.ld, below, m.ld);
    LAPACKE_zlaset_work(LAPACK_COL_MAJOR, 'A', k, k, 0, 1, m.data, m.ld);
    LAPACKE_zlaswp_work(LAPACK_COL_MAJOR, k, m.data, m.ld, 1, k, swaps, -1);
  } else {
    LAPACKE_dgetrf_work(LAPACK_COL_MAJOR, m.rows, k, m.data, m.ld, swaps);
    cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasNoTrans, CblasUnit, rest, k, 1, m.data,
                m.ld, below, m.ld);
    LAPACKE_dlaset_work(LAPACK_COL_MAJOR, 'A', k, k, 0, 1, m.data, m.ld);
    LAPACKE_dlaswp_work(LAPACK_COL_MAJOR, k, m.data, m.ld, 1, k, swaps, -1);
  }
  for (int j = 0; j < k; j++) {
    pivots[j] = swaps[j] - 1;
    for (int earlier = j - 1; earlier >= 0; earlier--)
      if (pivots[j] == swaps[earlier] - 1) pivots[j] = earlier;
  }
  skf_cpu_rewind(cpu, mark);
  return SKF_OK;
}

/* Returns LAPACK's `info`. */
static int factor_upper(skf_matrix h) {
  SKF_BLAS_THREADS_FOR(work_of(h.rows * h.rows / 6, h.rows, h.dtype) / SKF_LAPACK_STARTS);
  if (skf_is_complex(h.dtype))
    return LAPACKE_zpotrf_work(LAPACK_COL_MAJOR, 'U', h.rows, h.data, h.ld);
  return LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'U', h.rows, h.data, h.ld);
}

skf_status skf_cpu_cholesky(skf_device_state *state, skf_matrix h, bool *factored) {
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
  enum { CHAINS = 8 };
  (void)state;
  int64_t length = m.rows * skf_parts(m.dtype);
  for (int64_t col = 0; col < m.cols; col++) {
    const double *column = length ? skf_cpu_column(m, col) : NULL;
    double sums[CHAINS] = {0}, sum = 0;
    int64_t i = 0;
    for (; i + CHAINS <= length; i += CHAINS)
      for (int chain = 0; chain < CHAINS; chain++)
        sums[chain] += column[i + chain] * column[i + chain];
    for (int chain = 0; i && chain < CHAINS; chain++) sum += sums[chain];
    for (; i < length; i++) sum += column[i] * column[i];
    norms[col] = sqrt(sum);
  }
  return SKF_OK;
}
