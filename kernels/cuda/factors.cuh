/* Kernels that tidy and check what cuSOLVER leaves. */
#ifndef SKF_CUDA_FACTORS_CUH
#define SKF_CUDA_FACTORS_CUH

#include <cfloat>

#include "cuda/entries.cuh"
#include "cuda/wrappers.cuh"

namespace skf {
namespace {

constexpr int FACTOR_THREADS = 256;

__global__ void clear_below_diagonal(skf_matrix m) {
  int64_t parts = skf_parts(m.dtype), height = parts * m.rows;
  for (int64_t i = grid_thread(); i < height * m.cols; i += grid_threads()) {
    int64_t col = i / height, at = i - col * height;
    if (at >= parts * (col + 1)) real_column(m, col)[at] = 0;
  }
}

/* One block. potrf's `info` alone is not enough, since NaN can leave it 0. */
__global__ void check_pivots(skf_matrix c, const int *info, int *factored) {
  bool bad = *info != 0;
  for (int64_t col = threadIdx.x; col < c.cols; col += blockDim.x) {
    double *pivot = real_column(c, col) + skf_parts(c.dtype) * col;
    if (!(pivot[0] > 0 && pivot[0] <= DBL_MAX)) bad = true;
    if (skf_is_complex(c.dtype)) pivot[1] = 0;
  }
  bad = __syncthreads_or(bad);
  if (threadIdx.x == 0) *factored = !bad;
}

/* One thread. geqrf and ormqr set `info` only for bad arguments, which their statuses report too.
 * That does not merit a wait, but must not pass for an answer. */
__global__ void spoil_on_failure(skf_matrix m, const int *info, int count) {
  for (int i = 0; i < count; i++)
    if (info[i]) *real_column(m, 0) = NAN;
}

} // namespace
} // namespace skf
#endif
