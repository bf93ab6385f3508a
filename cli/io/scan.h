/* The two steps that take nearly all the time in an ordinary table. Finding where fields end, 64
 * bytes at a time, lets the processor work on several numbers at once. Both read up to
 * BLOCK_PADDING bytes past the text. */
#ifndef CLI_IO_SCAN_H
#define CLI_IO_SCAN_H

#include <endian.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "io/text.h"

enum { WINDOW_BYTES = 64 };

typedef struct {
  const char *window;
  uint64_t stops; /* a bit for each delimiter or line ending there that is yet to come */
  char delimiter;
} scanner;

static inline uint64_t find_stops(const char *window, char delimiter) {
  uint64_t stops = 0;
#ifdef __SSE2__
  for (int i = 0; i < WINDOW_BYTES; i += 16) {
    __m128i bytes = _mm_loadu_si128((const __m128i *)(window + i));
    __m128i found = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(delimiter)) |
                    _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n')) |
                    _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\r'));
    stops |= (uint64_t)_mm_movemask_epi8(found) << i;
  }
#else
  for (int i = 0; i < WINDOW_BYTES; i++)
    stops |= (uint64_t)(window[i] == delimiter || is_line_end(window[i])) << i;
#endif
  return stops;
}

static inline scanner scan_from(const char *start, char delimiter) {
  return (scanner){start, find_stops(start, delimiter), delimiter};
}

/* There must be one. */
static inline const char *next_stop(scanner *s) {
  while (!s->stops) *s = scan_from(s->window + WINDOW_BYTES, s->delimiter);
  const char *stop = s->window + __builtin_ctzll(s->stops);
  s->stops &= s->stops - 1;
  return stop;
}

/* Eight characters, the first lowest, in which a digit is its value. */
static inline uint64_t load_digits(const char *text) {
  uint64_t word;
  memcpy(&word, text, sizeof word);
  return le64toh(word) ^ 0x3030303030303030;
}

/* The lowest bit that is set lies in the first character that is no digit. */
static inline uint64_t other_than_digits(uint64_t word) {
  return ((word + 0x7676767676767676) | word) & 0x8080808080808080;
}

/* Joins neighbours into pairs, then fours, then the whole. */
static inline int64_t value_of_digits(uint64_t word) {
  word = (word * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
  word = (word * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
  return (int64_t)(word * (1 + (UINT64_C(10000) << 32)) >> 32);
}

/* Reads a field such as -12.345, of up to 15 digits with up to 7 before the mark, or returns false.
 * The digits and the power of ten are exact doubles, so their quotient is rounded correctly. */
static inline bool read_short_decimal(span field, char mark, double *value) {
  static const double powers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                  1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  static const double signs[] = {1, -1};
  bool negative = *field.start == '-';
  const char *start = field.start + negative;
  uint64_t word = load_digits(start), others = other_than_digits(word);
  int64_t count = field.end - start;
  if (!others || (others & 0x80) || count > 16) return false;
  int64_t before = __builtin_ctzll(others) / 8;
  if (before < count) {
    if (start[before] != mark) return false;
    uint64_t kept = ((others & -others) >> 7) - 1;
    word = (word & kept) | (load_digits(start + 1) & ~kept);
    count--;
  }
  double digits;
  if (count <= 8) {
    word <<= 64 - 8 * count;
    others = other_than_digits(word);
    digits = (double)value_of_digits(word);
  } else {
    uint64_t rest = load_digits(start + 9) << (128 - 8 * count);
    others = other_than_digits(word) | other_than_digits(rest);
    digits = (double)value_of_digits(word) * powers[count - 8] + (double)value_of_digits(rest);
  }
  *value = digits * signs[negative] / powers[count - before];
  return !others;
}

#endif
