/* The leaves for AVX2 with FMA: 16 registers of four doubles. */
#include <immintrin.h>

#define LEAVES skf_avx2_leaves
#define LEAVES_NAME "avx2"
#define LANES 4
#define COLUMNS 3
#define EVEN_LANES 0, 2, 4, 6
#define ODD_LANES 1, 3, 5, 7
#include "cpu/leaves/vector.inc"

INLINE vector first_doubles(const double *from, int count) {
  if (count == LANES) return _mm256_loadu_pd(from);
  return _mm256_maskload_pd(from, (__m256i)((vector_bits){0, 1, 2, 3} < count));
}

INLINE vector first_floats(const float *from, int count) {
  if (count == LANES) return _mm256_cvtps_pd(_mm_loadu_ps(from));
  __m128i wanted = _mm_cmpgt_epi32(_mm_set1_epi32(count), _mm_setr_epi32(0, 1, 2, 3));
  return _mm256_cvtps_pd(_mm_maskload_ps(from, wanted));
}

INLINE vector deal_lanes(vector first, vector second, bool odd) {
  return odd ? _mm256_unpackhi_pd(first, second) : _mm256_unpacklo_pd(first, second);
}

INLINE vector deal_pairs(vector first, vector second, bool odd) {
  if (odd) return _mm256_permute2f128_pd(first, second, 0x31);
  return _mm256_permute2f128_pd(first, second, 0x20);
}

INLINE vector_words low_products(vector_words words, uint32_t factor) {
  return (vector_words)_mm256_mul_epu32((__m256i)words, _mm256_set1_epi64x(factor));
}

#include "cpu/leaves/table.inc"
