/* The leaves for AVX-512: 32 registers of eight doubles. */
#include <immintrin.h>

#define LEAVES skf_avx512_leaves
#define LEAVES_NAME "avx512"
#define LANES 8
#define COLUMNS 6
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14
#define ODD_LANES 1, 3, 5, 7, 9, 11, 13, 15
#include "cpu/leaves/vector.inc"

INLINE vector first_doubles(const double *from, int count) {
  return _mm512_maskz_loadu_pd((1 << count) - 1, from);
}

INLINE vector first_floats(const float *from, int count) {
  return _mm512_cvtps_pd(_mm256_maskz_loadu_ps((1 << count) - 1, from));
}

INLINE vector deal_lanes(vector first, vector second, bool odd) {
  return odd ? _mm512_unpackhi_pd(first, second) : _mm512_unpacklo_pd(first, second);
}

INLINE vector deal_pairs(vector first, vector second, bool odd) {
  if (odd) return _mm512_shuffle_f64x2(first, second, 0xdd);
  return _mm512_shuffle_f64x2(first, second, 0x88);
}

INLINE vector_words low_products(vector_words words, uint32_t factor) {
  return (vector_words)_mm512_mul_epu32((__m512i)words, _mm512_set1_epi64(factor));
}

#include "cpu/leaves/table.inc"
