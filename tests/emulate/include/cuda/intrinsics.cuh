/* The CPU twin of kernels/cuda/intrinsics.cuh, which gives the contracts. */
#ifndef EMULATE_CUDA_INTRINSICS_CUH
#define EMULATE_CUDA_INTRINSICS_CUH

#include <Random123/philox.h>
#include <cuda_runtime.h>

namespace emulate {

/* Starts as NaN in every block. */
extern char *shared_memory;

/* A copy spoils its destination at once, and lands only when it is waited for. */
void start_copy(void *to, const void *from, int bytes, int valid);
void commit_copies();
void wait_copies(int pending);

} // namespace emulate

namespace skf {

template <class T> T *dynamic_shared() { return reinterpret_cast<T *>(emulate::shared_memory); }

inline uint4 philox(uint4 counter, uint2 key) {
  philox4x32_ctr_t input = {{counter.x, counter.y, counter.z, counter.w}};
  philox4x32_ctr_t words = philox4x32_R(10, input, {{key.x, key.y}});
  return {words.v[0], words.v[1], words.v[2], words.v[3]};
}

inline void mma_8x8x4(double &d0, double &d1, double a, double b, EMULATE_LINE) {
  double d[2] = {d0, d1};
  emulate::mma(d, &a, &b, 1, 1, line);
  d0 = d[0];
  d1 = d[1];
}

inline void mma_16x8x4(double (&d)[4], double a_low, double a_high, double b, EMULATE_LINE) {
  const double a[2] = {a_low, a_high};
  emulate::mma(d, a, &b, 2, 1, line);
}

template <int DOWN, int ACROSS>
void mma_tiles(double (&d)[DOWN][ACROSS][4], const double (&a)[2 * DOWN], const double (&b)[ACROSS],
               EMULATE_LINE) {
  emulate::mma(&d[0][0][0], a, b, 2 * DOWN, ACROSS, line);
}

template <int BYTES> void copy_async(void *to, const void *from, int valid = BYTES) {
  static_assert(BYTES == 4 || BYTES == 8 || BYTES == 16);
  emulate::start_copy(to, from, BYTES, valid);
}

/* The read lets the sanitizers check the address. */
inline void prefetch_l2(const void *from) { (void)*static_cast<const volatile char *>(from); }

inline void commit_copies() { emulate::commit_copies(); }
template <int PENDING> void wait_copies() { emulate::wait_copies(PENDING); }

} // namespace skf
#endif
