/* What a whole warp does together, in blocks whose x dimension is a multiple of 32. */
#ifndef SKF_CUDA_WARP_CUH
#define SKF_CUDA_WARP_CUH

#include "cuda/numbers.cuh"

namespace skf {

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = ~0U;

/* Within a one-dimensional block. The shuffle shows the compiler that all lanes agree on it. */
__device__ __forceinline__ int warp_index() {
  return __shfl_sync(ALL_LANES, (int)threadIdx.x / WARP, 0);
}

/* The sum over each group of WIDTH neighbouring lanes, with the same bits in all of them. */
template <int WIDTH = WARP, class Number> __device__ __forceinline__ Number warp_sum(Number value) {
  if constexpr (is_complex<Number>) {
    return {warp_sum<WIDTH>(value.re), warp_sum<WIDTH>(value.im)};
  } else {
#pragma unroll
    for (int flip = WIDTH / 2; flip; flip /= 2) value += __shfl_xor_sync(ALL_LANES, value, flip);
    return value;
  }
}

/* mma_8x8x4 for GPUs with no fp64 tensor cores. */
__device__ __forceinline__ void mma_by_shuffles(double &d0, double &d1, double a, double b) {
  int lane = threadIdx.x % WARP, g = lane / 4, t = lane % 4;
#pragma unroll
  for (int k = 0; k < 4; k++) {
    double left = __shfl_sync(ALL_LANES, a, 4 * g + k);
    d0 = fma(left, __shfl_sync(ALL_LANES, b, 8 * t + k), d0);
    d1 = fma(left, __shfl_sync(ALL_LANES, b, 8 * t + 4 + k), d1);
  }
}

} // namespace skf
#endif
