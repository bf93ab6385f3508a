/* The singular value decomposition, through LAPACK. */
#include <lapacke.h>

#include "common/blas_threads.h"
#include "cpu/state.h"

static skf_status take(const skf_services *services, int64_t bytes, void *pointer) {
  return services->scratch(services->ctx, SKF_HOST, bytes, pointer);
}

/* Replaces a square matrix by its adjoint. */
static void take_adjoint(skf_matrix m) {
  int64_t parts = skf_parts(m.dtype);
  for (int64_t col = 0; col < m.cols; col++)
    for (int64_t row = 0; row <= col; row++)
      for (int64_t part = 0; part < parts; part++) {
        double *upper = skf_cpu_column(m, col) + row * parts + part;
        double *lower = skf_cpu_column(m, row) + col * parts + part;
        double sign = part ? -1 : 1, kept = *upper;
        *upper = sign * *lower;
        *lower = sign * kept;
      }
}

/* With a length of -1, LAPACK only writes the length it wants to work[0]. */
static int run_lapack(skf_matrix m, double *values, skf_matrix v, void *work, int length,
                      double *reals, int *integers) {
  if (skf_is_complex(m.dtype))
    return LAPACKE_zgesdd_work(LAPACK_COL_MAJOR, 'O', m.rows, m.cols, m.data, m.ld, values, NULL, 1,
                               v.data, v.ld, work, length, reals, integers);
  return LAPACKE_dgesdd_work(LAPACK_COL_MAJOR, 'O', m.rows, m.cols, m.data, m.ld, values, NULL, 1,
                             v.data, v.ld, work, length, integers);
}

skf_status skf_cpu_svd(const skf_services *services, skf_matrix m, double *values, skf_matrix v) {
  const int64_t largest = 20000; /* the workspace, 5 n^2 numbers, has a 32-bit length */
  int64_t n = m.rows;
  if (n > largest)
    return services->fail(services->ctx, SKF_INVALID_ARGUMENT,
                          "the SVD that this problem needs is limited to %d columns", (int)largest);
  SKF_BLAS_THREADS_FOR(n * n * n / SKF_LAPACK_STARTS);
  skf_mark mark = services->mark(services->ctx);
  double wanted[2], *reals = NULL;
  int *integers;
  void *work;
  SKF_TRY(take(services, 8 * n * sizeof(int), &integers));
  if (skf_is_complex(m.dtype)) SKF_TRY(take(services, (5 * n + 7) * n * sizeof(double), &reals));
  run_lapack(m, values, v, wanted, -1, reals, integers);
  SKF_TRY(take(services, (int64_t)wanted[0] * skf_entry_bytes(m.dtype), &work));
  if (run_lapack(m, values, v, work, (int)wanted[0], reals, integers))
    return services->fail(services->ctx, SKF_DEVICE_ERROR, "LAPACK's SVD did not converge");
  take_adjoint(v);
  services->rewind(services->ctx, mark);
  return SKF_OK;
}
