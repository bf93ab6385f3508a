/* Vectors of LANES doubles. An instruction set also names the COLUMNS for which four vectors each
 * fit in its registers, and defines these:
 *
 *   first_doubles, first_floats  load up to LANES numbers from any address, and fill up with zeros
 *   deal_lanes                   the even or odd lanes of two vectors, interleaved
 *   deal_pairs                   the even or odd pairs of lanes of two vectors, one after the other
 *   low_products                 the low 32 bits of each lane times a factor, in 64 bits
 */
#include <math.h>

#include "cpu/leaves.h"

/* Loops over registers have constant bounds once their function is inlined. */
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 8")

typedef double vector __attribute__((vector_size(8 * LANES), may_alias));
typedef int64_t vector_bits __attribute__((vector_size(8 * LANES)));
typedef uint64_t vector_words __attribute__((vector_size(8 * LANES)));
typedef float vector_floats __attribute__((vector_size(8 * LANES)));

INLINE vector *column_of(skf_tile tile, int64_t col) {
  return (vector *)(tile.data + col * tile.ld);
}

/* Keeps a vector that has several uses in a register: the compiler would reload it for each. */
INLINE vector held(vector value) {
#ifdef __AVX2__
  __asm__("" : "+v"(value));
#endif
  return value;
}

/* Keeps pace with so many vector operations, as far as memory could. */
INLINE void look_ahead(skf_lookahead *ahead, int operations) {
  if (ahead->next >= ahead->end) return;
  const char **lines = ahead->lines + (ahead->next >> SKF_LINE_FRACTION_BITS);
  int64_t most = operations * LANES >= 80 ? 2 : 1;
  __builtin_prefetch(lines[0], 0, 2);
  if (most == 2) __builtin_prefetch(lines[1], 0, 2);
  ahead->next += skf_min(ahead->pace * operations * LANES, most << SKF_LINE_FRACTION_BITS);
}

/* Runs `call` with `width` a constant equal to `count`, from 1 to COLUMNS. */
#define WIDTH_CASE(constant, call)                                                                 \
  case constant: {                                                                                 \
    const int width = (constant) <= COLUMNS ? (constant) : 1;                                      \
    if ((constant) <= COLUMNS) (call);                                                             \
  } break;
#define WITH_CONSTANT_WIDTH(count, call)                                                           \
  switch (count) {                                                                                 \
    WIDTH_CASE(1, call)                                                                            \
    WIDTH_CASE(2, call)                                                                            \
    WIDTH_CASE(3, call)                                                                            \
    WIDTH_CASE(4, call)                                                                            \
    WIDTH_CASE(5, call)                                                                            \
    WIDTH_CASE(6, call)                                                                            \
  }

/* The width of the next block, of `left` columns in all. Two narrow blocks beat a wide one and a
 * sliver. */
INLINE int64_t next_width(int64_t left) {
  if (left <= COLUMNS) return left;
  return left < 2 * COLUMNS ? (left + 1) / 2 : COLUMNS;
}
