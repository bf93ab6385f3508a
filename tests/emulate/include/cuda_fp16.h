/* Stands in for CUDA's half-precision numbers: storage and conversions only. */
#ifndef EMULATE_CUDA_FP16_H
#define EMULATE_CUDA_FP16_H

#include <cuda_runtime.h>

struct __half {
  uint16_t bits;
};
struct alignas(4) __half2 {
  __half x, y;
};

/* To nearest, with ties to even. */
inline __half __double2half(double value) {
  unsigned sign = signbit(value) ? 0x8000 : 0;
  double size = fabs(value);
  if (!(size < 65520)) return {(uint16_t)(sign | (isnan(size) ? 0x7fff : 0x7c00))};
  int exponent = size < 0x1p-14 ? -14 : ilogb(size);
  /* The leading bit of the significand, and any carry, add to the exponent's field. */
  auto significand = (unsigned)nearbyint(ldexp(size, 10 - exponent));
  return {(uint16_t)(sign | (((exponent + 14) << 10) + significand))};
}
inline __half __float2half_rn(float value) { return __double2half(value); }
inline __half __float2half(float value) { return __double2half(value); }
inline __half2 __floats2half2_rn(float x, float y) { return {__double2half(x), __double2half(y)}; }

inline float __half2float(__half value) {
  int exponent = value.bits >> 10 & 31, fraction = value.bits & 1023;
  float size = exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);
  if (exponent == 31) size = fraction ? NAN : INFINITY;
  return value.bits & 0x8000 ? -size : size;
}

#endif
