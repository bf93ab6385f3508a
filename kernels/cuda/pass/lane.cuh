/* Where a thread stands, for kernels whose registers are nearly all taken by sums. */
#ifndef SKF_CUDA_PASS_LANE_CUH
#define SKF_CUDA_PASS_LANE_CUH

#include "cuda/wrappers.cuh"

namespace skf {
namespace {

/* The value, hidden from the compiler. It would otherwise work out all that depends on it ahead of
 * the main loop, and spill the results. */
__device__ __forceinline__ int fresh(int value) {
  asm volatile("" : "+r"(value));
  return value;
}
__device__ __forceinline__ int fresh_thread() { return fresh((int)threadIdx.x); }

struct Lane {
  int index = fresh_thread() & (WARP - 1), g = index >> 2, t = index & 3;
};

} // namespace
} // namespace skf
#endif
