/* The Gram matrix in half precision. A batch of slabs is converted while its gradient is summed,
 * and cuBLAS then multiplies each slab by itself, a panel of columns at a time so as to skip most
 * of the lower triangle. */
#include "cuda/pass/coarse.cuh"

#include "cuda/pass/routes.h"

namespace skf {
namespace {

/* Single-precision sums over more rows than this are too poor to refine from. */
constexpr int64_t SLAB_ROWS = 2048, MOST_SLABS = 256;
constexpr int PANEL_COLUMNS = 512;

skf_status add_batch(skf_device_state *state, const Problem &problem, const __half *halves,
                     int slabs, int64_t slab_rows, float *products, Total gram) {
  cublasHandle_t blas = nullptr;
  SKF_TRY(blas_handle(state, &blas));
  const float one = 1, zero = 0;
  int64_t ld = problem.padded, stride = ld * slab_rows;
  for (int first = 0; first < problem.padded; first += PANEL_COLUMNS) {
    int width = (int)skf_min(PANEL_COLUMNS, problem.padded - first), height = first + width;
    int64_t length = (int64_t)height * width;
    SKF_CUDA_TRY(cublasGemmStridedBatchedEx_64(
        blas, CUBLAS_OP_N, CUBLAS_OP_T, height, width, slab_rows, &one, halves, CUDA_R_16F, ld,
        stride, halves + first, CUDA_R_16F, ld, stride, &zero, products, CUDA_R_32F, height, length,
        slabs, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    SKF_TRY(launch(state, add_slabs, striding_grid(state, length, COARSE_THREADS), COARSE_THREADS,
                   0, products, slabs, height, first, width, problem.groups(), gram));
  }
  return SKF_OK;
}

} // namespace

skf_status sum_coarsely(skf_device_state *state, const Problem &problem, Destination to) {
  ScratchScope scope(state);
  int64_t room = to.budget - to.budget / 16, row_bytes = problem.padded * (int64_t)sizeof(__half);
  to.budget /= 16;
  int64_t product_length = problem.padded * skf_min(problem.padded, PANEL_COLUMNS);
  int64_t most_rows = skf_min(skf_min(SLAB_ROWS, skf_round_up(problem.rows, 16)),
                              skf_max(room / row_bytes / 16 * 16, 16));
  int64_t slab_bytes = most_rows * row_bytes + product_length * (int64_t)sizeof(float);
  int64_t most_slabs = skf_min(skf_min(skf_max(room / slab_bytes, 1), MOST_SLABS),
                               skf_ceil_div(problem.rows, most_rows));
  __half *halves = nullptr;
  float *products = nullptr;
  SKF_TRY(scratch(state, most_slabs * most_rows * problem.padded, &halves));
  SKF_TRY(scratch(state, most_slabs * product_length, &products));

  for (int64_t first = 0; first < problem.rows; first += most_slabs * most_rows) {
    Problem batch = row_range(problem, first, most_slabs * most_rows);
    int64_t slabs = skf_ceil_div(batch.rows, most_rows);
    int64_t slab_rows = skf_round_up(skf_ceil_div(batch.rows, slabs), 16);
    SKF_TRY(sum_wide_gradient(state, batch, to, {halves, slabs * slab_rows}));
    SKF_TRY(add_batch(state, batch, halves, (int)slabs, slab_rows, products, to.gram));
  }
  return SKF_OK;
}

} // namespace skf
