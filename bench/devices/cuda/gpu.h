/* What the parts of the benchmark's GPU module share. All work goes to the default stream. */
#ifndef BENCH_GPU_H
#define BENCH_GPU_H

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cusolverDn.h>
#include <cusparse.h>

#include "devices/entries.h"

namespace bench {

struct gpu_state {
  int index, processors;
  cublasHandle_t blas;
  cusolverDnHandle_t solver;
  cusparseHandle_t sparse;
  int *infos;         /* on the device: that of Cholesky's factorisation, and one to ignore */
  bool pivots_matter; /* the last solve was by Cholesky */
  void *workspace;
  size_t workspace_bytes;
};

extern gpu_state gpu;

/* NULL for success. The text lasts until the next failure. */
const char *reason_for(const char *call, int status);

/* Returns the reason from the calling function if a CUDA library's call fails. */
#define BENCH_TRY(name, call)                                                                      \
  do {                                                                                             \
    if (const char *reason = bench::reason_for(name, (int)(call))) return reason;                  \
  } while (0)

/* Makes gpu.workspace at least this large. */
const char *reserve(size_t bytes);

/* kernels.cu */
const char *fill(bench_waves waves, bench_stack to);
const char *rearrange(bench_stack from, bench_stack to);
const char *scale_rows(bench_stack factors, bench_stack from, bench_stack to);
const char *read_stack(bench_stack stack);
const char *gather(bench_gathering job);

/* draw.cu */
const char *draw(bench_stack scores, double *sums, uint64_t seed, bench_stack rows);

/* sparse.cpp */
const char *multiply_sparse(bench_sparse sketch, bench_stack a, skf_layout tuned_for,
                            bench_stack product);

/* vendor.cpp */
const char *multiply(bench_form form, bench_stack a, bench_stack b, double beta, bench_stack c);
const char *gram(bench_form form, bench_stack a, bench_stack out);
const char *cholesky_solve(bench_stack a, bench_stack b);
const char *qr_factor(bench_stack a);
const char *qr_solve(bench_stack a, bench_stack b);

/* dx/solve.cpp */
const char *dx_solve(bench_stack a, bench_stack b);

} // namespace bench

#endif
