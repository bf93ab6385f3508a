/* Adds single-precision products of the half-precision copy to the Gram matrix. */
#ifndef SKF_CUDA_PASS_COARSE_CUH
#define SKF_CUDA_PASS_COARSE_CUH

#include "cuda/pass/totals.h"
#include "cuda/wrappers.cuh"

namespace skf {
namespace {

constexpr int COARSE_THREADS = 256;

/* Each slab's products are `height` x `width` with no gaps: the top of the columns from `first`, in
 * the order of the copy. The errors of these additions are far below those of their terms. */
__global__ void __launch_bounds__(COARSE_THREADS)
    add_slabs(const float *products, int slabs, int height, int first, int width, int groups,
              Total gram) {
  int64_t length = (int64_t)height * width;
  for (int64_t index = grid_thread(); index < length; index += grid_threads()) {
    int i = half_column((int)(index % height)), j = half_column(first + (int)(index / height));
    if (i / GROUP > j / GROUP || j / GROUP >= groups) continue;
    double sum = 0;
#pragma unroll 8
    for (int slab = 0; slab < slabs; slab++) sum += products[slab * length + index];
    gram[gram_index(i, j)].x += sum;
  }
}

} // namespace
} // namespace skf
#endif
