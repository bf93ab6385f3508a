/* The leaves for any processor, on vectors of two doubles. */
#define LEAVES skf_portable_leaves
#define LEAVES_NAME "portable"
#define LANES 2
#define COLUMNS 2
#define EVEN_LANES 0, 2
#define ODD_LANES 1, 3
#include "cpu/leaves/vector.inc"

INLINE vector first_doubles(const double *from, int count) {
  return (vector){count > 0 ? from[0] : 0, count > 1 ? from[1] : 0};
}

INLINE vector first_floats(const float *from, int count) {
  return (vector){count > 0 ? from[0] : 0, count > 1 ? from[1] : 0};
}

INLINE vector deal_lanes(vector first, vector second, bool odd) {
  return (vector){first[odd], second[odd]};
}

/* A vector is a single pair. */
INLINE vector deal_pairs(vector first, vector second, bool odd) {
  if (odd) return second;
  return first;
}

INLINE vector_words low_products(vector_words words, uint32_t factor) {
  return (words & UINT32_MAX) * factor;
}

#include "cpu/leaves/table.inc"
