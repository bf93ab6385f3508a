/* CUDA's keywords, built-in variables and intrinsics, for kernels that run as fibers. */
#ifndef EMULATE_DEVICE_LANGUAGE_H
#define EMULATE_DEVICE_LANGUAGE_H

#include <math.h>

#include <cstdint>
#include <cstring>
#include <type_traits>

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
/* Blocks run one at a time. In a template, bounds are checked only with internal linkage. */
#define __shared__ static

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned across = 1, unsigned down = 1, unsigned deep = 1)
      : x(across), y(down), z(deep) {}
};

#define EMULATE_VECTORS(name, T)                                                                   \
  struct alignas(2 * sizeof(T)) name##2 {                                                          \
    T x, y;                                                                                        \
  };                                                                                               \
  struct alignas(16) name##4 {                                                                     \
    T x, y, z, w;                                                                                  \
  };                                                                                               \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                                       \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
EMULATE_VECTORS(int, int)
EMULATE_VECTORS(uint, unsigned)
EMULATE_VECTORS(float, float)
EMULATE_VECTORS(double, double)

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulate {

[[noreturn]] void fail(const char *rule);
inline void require(bool holds, const char *rule) {
  if (!holds) fail(rule);
}

/* Within the block, and within the warp. */
int thread_number();
inline int lane() { return thread_number() % 32; }

/* Each of these waits for the other threads. `line` tells one call from another. */
void block_barrier(int line);
int block_count(bool predicate, int line);
void warp_barrier(unsigned mask, int line);
uint64_t shuffle(unsigned mask, uint64_t bits, int source, int line);
unsigned ballot(unsigned mask, bool predicate, int line);
/* Tiles of 8 x 8: `a` has `down` of them and `b` has `across`. `d` is laid out as for mma_tiles. */
void mma(double *d, const double *a, const double *b, int down, int across, int line);

template <class To, class From> To bits_as(From from) {
  To to = {};
  memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

template <class T> T shuffled(unsigned mask, T value, int source, int line) {
  static_assert(std::is_arithmetic_v<T>, "CUDA shuffles only plain numbers");
  return bits_as<T>(shuffle(mask, bits_as<uint64_t>(value), source, line));
}

} // namespace emulate

#define EMULATE_LINE int line = __builtin_LINE()

inline void __syncthreads(EMULATE_LINE) { emulate::block_barrier(line); }
inline int __syncthreads_count(int holds, EMULATE_LINE) {
  return emulate::block_count(holds, line);
}
inline int __syncthreads_or(int holds, EMULATE_LINE) {
  return emulate::block_count(holds, line) != 0;
}
inline void __syncwarp(unsigned mask = ~0U, EMULATE_LINE) { emulate::warp_barrier(mask, line); }

template <class T> T __shfl_sync(unsigned mask, T value, int source, int width = 32, EMULATE_LINE) {
  return emulate::shuffled(mask, value, (emulate::lane() & -width) | (source & (width - 1)), line);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32, EMULATE_LINE) {
  int lane = emulate::lane(), source = lane ^ flip;
  return emulate::shuffled(mask, value, source / width > lane / width ? lane : source, line);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, int by, int width = 32, EMULATE_LINE) {
  int lane = emulate::lane();
  return emulate::shuffled(mask, value, lane % width + by < width ? lane + by : lane, line);
}
template <class T> T __shfl_up_sync(unsigned mask, T value, int by, int width = 32, EMULATE_LINE) {
  int lane = emulate::lane();
  return emulate::shuffled(mask, value, lane % width >= by ? lane - by : lane, line);
}
inline unsigned __ballot_sync(unsigned mask, int holds, EMULATE_LINE) {
  return emulate::ballot(mask, holds, line);
}
inline int __any_sync(unsigned mask, int holds, EMULATE_LINE) {
  return emulate::ballot(mask, holds, line) != 0;
}
inline int __all_sync(unsigned mask, int holds, EMULATE_LINE) {
  return emulate::ballot(mask, !holds, line) == 0;
}

/* Only for integers: sums of floating-point numbers in no fixed order would not repeat. */
template <class T> T atomicAdd(T *sum, std::common_type_t<T> value) {
  return __atomic_fetch_add(sum, value, __ATOMIC_RELAXED);
}
/* Fibers take turns only at barriers, so nothing comes between the load and the exchange. */
template <class T> T atomicMax(T *most, std::common_type_t<T> value) {
  T old = __atomic_load_n(most, __ATOMIC_RELAXED);
  return __atomic_exchange_n(most, old > value ? old : value, __ATOMIC_RELAXED);
}
template <class T> T atomicMin(T *least, std::common_type_t<T> value) {
  T old = __atomic_load_n(least, __ATOMIC_RELAXED);
  return __atomic_exchange_n(least, old < value ? old : value, __ATOMIC_RELAXED);
}

template <class A, class B> constexpr std::common_type_t<A, B> min(A a, B b) {
  if constexpr (std::is_floating_point_v<A>) return fmin(a, b);
  return a < b ? a : b;
}
template <class A, class B> constexpr std::common_type_t<A, B> max(A a, B b) {
  if constexpr (std::is_floating_point_v<A>) return fmax(a, b);
  return a > b ? a : b;
}
template <class T> T __ldg(const T *from) { return *from; }
template <class T> T __ldcs(const T *from) { return *from; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline double rsqrt(double value) { return 1 / sqrt(value); }
inline float rsqrtf(float value) { return 1 / sqrtf(value); }
inline int __float_as_int(float value) { return emulate::bits_as<int>(value); }
inline float __int_as_float(int bits) { return emulate::bits_as<float>(bits); }
inline long long __double_as_longlong(double value) { return emulate::bits_as<long long>(value); }
inline double __longlong_as_double(long long bits) { return emulate::bits_as<double>(bits); }

#endif
