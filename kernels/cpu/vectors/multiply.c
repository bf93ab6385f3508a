/* Products with a dense matrix, by BLAS in all four dtypes. */
#include <cblas.h>
#include <string.h>

#include "common/blas_threads.h"
#include "cpu/state.h"
#include "cpu/vectors/vectors.h"

static const double one[2] = {1}, zero[2];
static const float single_one[2] = {1}, single_zero[2];

static void times_vector(skf_matrix a, CBLAS_TRANSPOSE form, const void *x, void *y) {
  const CBLAS_ORDER order = CblasColMajor;
  int m = (int)a.rows, n = (int)a.cols, ld = (int)a.ld;
  switch (a.dtype) {
  case SKF_FLOAT64: cblas_dgemv(order, form, m, n, 1, a.data, ld, x, 1, 0, y, 1); break;
  case SKF_FLOAT32: cblas_sgemv(order, form, m, n, 1, a.data, ld, x, 1, 0, y, 1); break;
  case SKF_COMPLEX128: cblas_zgemv(order, form, m, n, one, a.data, ld, x, 1, zero, y, 1); break;
  default: cblas_cgemv(order, form, m, n, single_one, a.data, ld, x, 1, single_zero, y, 1);
  }
}

static void times_matrix(skf_matrix a, CBLAS_TRANSPOSE form, skf_matrix x, skf_matrix y) {
  const CBLAS_ORDER order = CblasColMajor;
  const CBLAS_TRANSPOSE plain = CblasNoTrans;
  int m = (int)y.rows, n = (int)y.cols, k = (int)x.rows;
  switch (a.dtype) {
  case SKF_FLOAT64:
    cblas_dgemm(order, form, plain, m, n, k, 1, a.data, a.ld, x.data, x.ld, 0, y.data, y.ld);
    break;
  case SKF_FLOAT32:
    cblas_sgemm(order, form, plain, m, n, k, 1, a.data, a.ld, x.data, x.ld, 0, y.data, y.ld);
    break;
  case SKF_COMPLEX128:
    cblas_zgemm(order, form, plain, m, n, k, one, a.data, a.ld, x.data, x.ld, zero, y.data, y.ld);
    break;
  default:
    cblas_cgemm(order, form, plain, m, n, k, single_one, a.data, a.ld, x.data, x.ld, single_zero,
                y.data, y.ld);
  }
}

skf_status skf_cpu_multiply_blocks(skf_device_state *state, skf_matrix a, skf_form form,
                                   skf_matrix x, skf_matrix y) {
  if (a.dtype != x.dtype) return skf_cpu_multiply_narrow(state, a, form, x, y);
  const int64_t parts = skf_parts(a.dtype);
  SKF_BLAS_THREADS_FOR(a.rows * a.cols * parts * (SKF_STREAMED_WORK + parts * y.cols));
  static const CBLAS_TRANSPOSE forms[] = {CblasNoTrans, CblasTrans, CblasConjTrans};
  if (!y.rows || !y.cols) return SKF_OK;
  SKF_TRY(skf_cpu_fits_blas(state, a));
  SKF_TRY(skf_cpu_fits_blas(state, x));
  SKF_TRY(skf_cpu_fits_blas(state, y));
  if (y.cols > 1) {
    times_matrix(a, forms[form], x, y);
    return SKF_OK;
  }
  /* gemv leaves y alone if a is empty, and some versions multiply it by the zero. */
  memset(y.data, 0, y.rows * skf_entry_bytes(y.dtype));
  times_vector(a, forms[form], x.data, y.data);
  return SKF_OK;
}
