/* Kernels that treat a work matrix as real: a complex one has twice the rows. */
#ifndef SKF_CUDA_ENTRYWISE_CUH
#define SKF_CUDA_ENTRYWISE_CUH

#include "cuda/entries.cuh"
#include "cuda/wrappers.cuh"

namespace skf {
namespace {

constexpr int ENTRY_THREADS = 256;

/* to = alpha diag(left) from diag(right) + diag(diagonal) + beta to, with NULLs as in `rescale`. */
struct Combination {
  double alpha, beta;
  const double *left, *right, *diagonal;
};

__global__ void combine(Combination how, skf_matrix from, skf_matrix to) {
  int64_t parts = skf_parts(to.dtype), height = parts * to.rows;
  for (int64_t i = grid_thread(); i < height * to.cols; i += grid_threads()) {
    int64_t col = i / height, at = i - col * height;
    double value = from.data ? real_column(from, col)[at] : 0;
    if (from.data && how.left) value *= how.left[parts == 2 ? at / 2 : at];
    if (from.data && how.right) value *= how.right[col];
    double *target = &real_column(to, col)[at];
    value = how.beta == 0 ? how.alpha * value : fma(how.alpha, value, how.beta * *target);
    *target = how.diagonal && at == parts * col ? value + how.diagonal[col] : value;
  }
}

/* A block for each column. */
__global__ void measure_columns(skf_matrix m, double *norms) {
  __shared__ double sums[ENTRY_THREADS / WARP];
  int64_t height = skf_parts(m.dtype) * m.rows;
  for (int64_t col = blockIdx.x; col < m.cols; col += gridDim.x) {
    double sum = 0;
#pragma unroll 8
    for (int64_t at = threadIdx.x; at < height; at += blockDim.x)
      sum += squared(real_column(m, col)[at]);
    sum = warp_sum(sum);
    if (threadIdx.x % WARP == 0) sums[threadIdx.x / WARP] = sum;
    __syncthreads();
    if (threadIdx.x == 0) {
      for (unsigned warp = 1; warp < blockDim.x / WARP; warp++) sum += sums[warp];
      norms[col] = sqrt(sum);
    }
    __syncthreads();
  }
}

} // namespace
} // namespace skf
#endif
