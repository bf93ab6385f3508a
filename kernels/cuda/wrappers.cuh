/* All that a kernel may use besides plain CUDA, and so all that the tests must emulate.
 *
 * Kernels live in .cuh files, in an anonymous namespace, and accept any grid size. Warp operations
 * use all lanes, all live threads reach the same barrier line, only barriers order memory, and
 * blocks never wait for each other. */
#ifndef SKF_CUDA_WRAPPERS_CUH
#define SKF_CUDA_WRAPPERS_CUH

#include "cuda/intrinsics.cuh"
#include "cuda/launch.h"
#include "cuda/numbers.cuh"
#include "cuda/warp.cuh"

namespace skf {

/* For loops that stride over a one-dimensional grid. */
__device__ __forceinline__ int64_t grid_thread() {
  return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}
__device__ __forceinline__ int64_t grid_threads() { return (int64_t)gridDim.x * blockDim.x; }

/* The four random words that rows.h describes. */
__device__ __forceinline__ uint4 random_words(uint64_t seed, uint64_t index, uint32_t draw,
                                              uint32_t purpose) {
  return philox(uint4{(uint32_t)index, (uint32_t)(index >> 32), draw, purpose},
                uint2{(uint32_t)seed, (uint32_t)(seed >> 32)});
}

} // namespace skf
#endif
