/* Random words and normal numbers. */
#include <Random123/philox.h>

typedef uint32_t vector_halves __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

INLINE vector_words widened(const uint32_t *words) {
  return __builtin_convertvector(*(const vector_halves *)words, vector_words);
}

/* One round of Philox4x32, on a word in the low half of each lane. The high halves hold litter. */
INLINE void philox_round(vector_words words[4], uint32_t first_key, uint32_t second_key) {
  vector_words first = low_products(words[0], PHILOX_M4x32_0);
  vector_words second = low_products(words[2], PHILOX_M4x32_1);
  words[0] = second >> 32 ^ words[1] ^ first_key;
  words[1] = second;
  words[2] = first >> 32 ^ words[3] ^ second_key;
  words[3] = first;
}

/* As skf_random_words, which compilers make poor vectors of. */
static void draw_words(uint64_t seed, uint32_t purpose, int count, skf_counters *counters) {
  enum { CHAINS = 2 };
  for (int i = count; i % (CHAINS * LANES); i++) skf_set_counter(counters, i, 0, 0);
  for (int first = 0; first < count; first += CHAINS * LANES) {
    vector_words words[CHAINS][4];
    UNROLLED for (int c = 0; c < CHAINS; c++) {
      UNROLLED for (int j = 0; j < 3; j++) words[c][j] =
          widened(counters->words[j] + first + c * LANES);
      words[c][3] = (vector_words){0} + purpose;
    }
    for (uint32_t round = 0; round < PHILOX4x32_DEFAULT_ROUNDS; round++)
      UNROLLED for (int c = 0; c < CHAINS; c++)
          philox_round(words[c], (uint32_t)seed + round * PHILOX_W32_0,
                       (uint32_t)(seed >> 32) + round * PHILOX_W32_1);
    UNROLLED for (int c = 0; c < CHAINS; c++) UNROLLED for (int j = 0; j < 4; j++) *
        (vector_halves *)(counters->words[j] + first + c * LANES) =
        __builtin_convertvector(words[c][j], vector_halves);
  }
}

/* The top 53 bits of two words, as a whole number. */
INLINE vector top_bits(const uint32_t *low, const uint32_t *high) {
  const vector whole_numbers = (vector){0} + 0x1p52; /* whose last bit is 1 */
  vector_bits lows = (vector_bits)(widened(low) >> 11), highs = (vector_bits)widened(high);
  return ((vector)(highs | (vector_bits)whole_numbers) - whole_numbers) * 0x1p21 +
         ((vector)(lows | (vector_bits)whole_numbers) - whole_numbers);
}

/* For normal numbers, by the series for atanh after the exponent is taken out. */
INLINE vector logarithm_of(vector value) {
  const vector whole_numbers = (vector){0} + 0x1p52;
  vector_bits stored = (vector_bits)((vector_words)(value * M_SQRT2) >> 52);
  vector near_one = (vector)((vector_bits)value - (stored - 1023) * (INT64_C(1) << 52));
  vector exponent = (vector)(stored | (vector_bits)whole_numbers) - (0x1p52 + 1023);
  vector ratio = (near_one - 1) / (near_one + 1), sum = {0};
  _Pragma("GCC unroll 11") for (int power = 21; power > 0; power -= 2) sum =
      sum * (ratio * ratio) + 2.0 / power;
  return exponent * M_LN2 + sum * ratio;
}

/* The cosine and sine of so many quarter turns, from 0 to 4, by their series about the nearest. */
INLINE void turn_by(vector quarters, vector *cosine, vector *sine) {
  vector rounded = quarters + 0x1p52, angle = (quarters - (rounded - 0x1p52)) * M_PI_2;
  vector even = (vector){0} + 1, odd = even;
  UNROLLED for (int power = 16; power > 0; power -= 2) {
    even = 1 - even * (angle * angle * (1.0 / (power * (power - 1))));
    odd = 1 - odd * (angle * angle * (1.0 / (power * (power + 1))));
  }
  vector_words whole = (vector_words)rounded, near = (vector_words)even;
  vector_words across = (vector_words)(odd * angle), swap = (near ^ across) & -(whole & 1);
  *cosine = (vector)(near ^ swap ^ (whole + 1) >> 1 << 63);
  *sine = (vector)(across ^ swap ^ whole >> 1 << 63);
}

static void make_normals(const skf_counters *drawn, int count, double *first, double *second) {
  for (int i = 0; i < count; i += LANES) {
    vector uniform = (top_bits(drawn->words[0] + i, drawn->words[1] + i) + 1) * 0x1p-53;
    vector radius = -2 * logarithm_of(uniform), cosine, sine;
    UNROLLED for (int lane = 0; lane < LANES; lane++) radius[lane] = sqrt(radius[lane]);
    turn_by(top_bits(drawn->words[2] + i, drawn->words[3] + i) * 0x1p-51, &cosine, &sine);
    *(vector *)(first + i) = radius * cosine;
    *(vector *)(second + i) = radius * sine;
  }
}
