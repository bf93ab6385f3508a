/* Everything that only nvcc can compile. The tests replace this file with a twin for the CPU, so
 * whatever is added here must be added there. Kernels include wrappers.cuh. */
#ifndef SKF_CUDA_INTRINSICS_CUH
#define SKF_CUDA_INTRINSICS_CUH

#include <cuda_runtime.h>
#include <curand_kernel.h>

#include "cuda/warp.cuh"

namespace skf {

/* The block's dynamic shared memory, aligned to 16 bytes. */
template <class T> __device__ __forceinline__ T *dynamic_shared() {
  extern __shared__ double2 shared_words[];
  return reinterpret_cast<T *>(shared_words);
}

/* Philox4x32-10. */
__device__ __forceinline__ uint4 philox(uint4 counter, uint2 key) {
  return curand_Philox4x32_10(counter, key);
}

/* D += A B, by a whole warp, for A of 8 x 4 and B of 4 x 8. Lane 4 g + t gives A[g][t] and
 * B[t][g], and holds D[g][2 t] and D[g][2 t + 1]. Half the rate of mma_16x8x4 on sm_90. */
__device__ __forceinline__ void mma_8x8x4(double &d0, double &d1, double a, double b) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
      : "+d"(d0), "+d"(d1)
      : "d"(a), "d"(b));
#else
  mma_by_shuffles(d0, d1, a, b);
#endif
}

/* Inlining these shuffles at every use would make the build for sm_75 ten times slower. */
struct TileSums {
  double d[4];
};
inline __device__ __noinline__ TileSums tile_by_shuffles(TileSums sums, double a_low, double a_high,
                                                         double b) {
  mma_by_shuffles(sums.d[0], sums.d[1], a_low, b);
  mma_by_shuffles(sums.d[2], sums.d[3], a_high, b);
  return sums;
}

/* mma_8x8x4 for A of 16 x 4: a_low, d[0] and d[1] are in row g, and the rest in row g + 8. */
__device__ __forceinline__ void mma_16x8x4(double (&d)[4], double a_low, double a_high, double b) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
      "{%0,%1,%2,%3};"
      : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
      : "d"(a_low), "d"(a_high), "d"(b));
#elif __CUDA_ARCH__ >= 800
  mma_8x8x4(d[0], d[1], a_low, b);
  mma_8x8x4(d[2], d[3], a_high, b);
#else
  TileSums sums = tile_by_shuffles({{d[0], d[1], d[2], d[3]}}, a_low, a_high, b);
  for (int e = 0; e < 4; e++) d[e] = sums.d[e];
#endif
}

/* mma_16x8x4 for every pair of a tile of A and a tile of B. Far faster to emulate than a loop. */
template <int DOWN, int ACROSS>
__device__ __forceinline__ void mma_tiles(double (&d)[DOWN][ACROSS][4], const double (&a)[2 * DOWN],
                                          const double (&b)[ACROSS]) {
#pragma unroll
  for (int i = 0; i < DOWN; i++)
#pragma unroll
    for (int j = 0; j < ACROSS; j++) mma_16x8x4(d[i][j], a[2 * i], a[2 * i + 1], b[j]);
}

/* Starts copying BYTES (4, 8 or 16) from global to shared memory, both aligned to BYTES. Only the
 * first `valid` bytes, a multiple of 4, are read; the rest become zeros. */
template <int BYTES>
__device__ __forceinline__ void copy_async(void *to, const void *from, int valid = BYTES) {
  static_assert(BYTES == 4 || BYTES == 8 || BYTES == 16);
#if __CUDA_ARCH__ >= 800
  unsigned shared = (unsigned)__cvta_generic_to_shared(to);
  size_t global = __cvta_generic_to_global(from);
  if constexpr (BYTES == 16)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared), "l"(global),
                 "r"(valid)
                 : "memory");
  else
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared), "l"(global),
                 "n"(BYTES), "r"(valid)
                 : "memory");
#else
#pragma unroll
  for (int word = 0; word < BYTES / 4; word++)
    static_cast<int *>(to)[word] = 4 * word < valid ? static_cast<const int *>(from)[word] : 0;
  asm volatile("" ::: "memory");
#endif
}

/* Asks for the bytes around an address in global memory to be brought to L2. */
__device__ __forceinline__ void prefetch_l2(const void *from) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(from)));
}

/* Closes a group of this thread's copies. */
__device__ __forceinline__ void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/* Waits for all but the last PENDING groups. Other threads see the data after a barrier. */
template <int PENDING> __device__ __forceinline__ void wait_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

} // namespace skf
#endif
