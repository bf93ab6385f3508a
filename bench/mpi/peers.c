#include "peers.h"

#include <cblas.h>
#include <err.h>
#include <lapacke.h>
#include <stdlib.h>

double *bench_doubles(size_t count) {
  double *values = calloc(count, sizeof *values);
  if (!values) errx(1, "out of memory");
  return values;
}

void bench_normal_equations(bench_part own, double *x) {
  int n = own.cols, width = n + 1;
  double *gram = bench_doubles((size_t)width * width);
  cblas_dsyrk(CblasColMajor, CblasUpper, CblasTrans, width, own.rows, 1, own.data, own.ld, 0, gram,
              width);
  MPI_Allreduce(MPI_IN_PLACE, gram, width * width, MPI_DOUBLE, MPI_SUM, own.comm);
  cblas_dcopy(n, gram + (size_t)n * width, 1, x, 1);
  LAPACKE_dposv_work(LAPACK_COL_MAJOR, 'U', n, 1, gram, width, x, n);
  free(gram);
}

/* Overwrites m, and leaves its R in `triangle`, which starts as zeros. */
static void factor(double *m, int rows, int width, double *triangle) {
  const int work_size = 64 * width;
  double *work = bench_doubles((size_t)work_size + width);
  LAPACKE_dgeqrf_work(LAPACK_COL_MAJOR, rows, width, m, rows, work + work_size, work, work_size);
  LAPACKE_dlacpy_work(LAPACK_COL_MAJOR, 'U', width, width, m, rows, triangle, width);
  free(work);
}

void bench_tall_qr(bench_part own, double *x) {
  int n = own.cols, width = n + 1, square = width * width, ranks;
  MPI_Comm_size(own.comm, &ranks);
  double *copy = bench_doubles((size_t)own.rows * width), *triangle = bench_doubles(square);
  double *all = bench_doubles((size_t)square * ranks),
         *stack = bench_doubles((size_t)square * ranks);
  LAPACKE_dlacpy_work(LAPACK_COL_MAJOR, 'A', own.rows, width, own.data, own.ld, copy, own.rows);
  factor(copy, own.rows, width, triangle);
  MPI_Gather(triangle, square, MPI_DOUBLE, all, square, MPI_DOUBLE, 0, own.comm);
  for (size_t rank = 0; rank < (size_t)ranks; rank++)
    LAPACKE_dlacpy_work(LAPACK_COL_MAJOR, 'A', width, width, all + rank * square, width,
                        stack + rank * width, ranks * width);
  factor(stack, ranks * width, width, triangle);
  cblas_dcopy(n, triangle + (size_t)n * width, 1, x, 1);
  cblas_dtrsv(CblasColMajor, CblasUpper, CblasNoTrans, CblasNonUnit, n, triangle, width, x, 1);
  free(stack);
  free(all);
  free(triangle);
  free(copy);
}
