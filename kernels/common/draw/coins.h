/* Bernoulli draws, in time that follows the outcomes kept and not the outcomes offered.
 *
 * Outcomes are cut into segments, in which no chance is above a known bound. A walk jumps between
 * candidates, which come with the bound as their chance, and keeps each in the proportion of its
 * own chance to the bound. Chances are integers, so every device takes the same walk. */
#ifndef SKF_DRAW_COINS_H
#define SKF_DRAW_COINS_H

#include "common/draw/index.h"

#define SKF_CERTAIN (UINT64_C(1) << 63) /* a chance of 1 */

enum { SKF_LONGEST_SEGMENT_BITS = 48, SKF_LIMBS = 3, SKF_LIMB_BITS = 21 };

typedef struct skf_coins {
  /* Their product is the constant, in units of 1 / SKF_CERTAIN; it may be beyond a double. */
  double power, factor;
  uint64_t bound; /* on all chances; 0 if each tile's own is to be used */
  int32_t segment_bits;
} skf_coins;

/* Sums of chances, with room for the carries of 2^43 of them. */
typedef struct skf_chance_sums {
  uint64_t certain;          /* how many are */
  uint64_t limbs[SKF_LIMBS]; /* the sum of the others, least significant first */
} skf_chance_sums;

/* Never 0 for a positive score. */
SKF_INLINE uint64_t skf_chance(const skf_coins *coins, double score) {
  double scaled = score * coins->power * coins->factor;
  if (scaled >= (double)SKF_CERTAIN) return SKF_CERTAIN;
  return scaled >= 1 ? (uint64_t)(int64_t)scaled : score > 0;
}

SKF_INLINE void skf_add_chance(skf_chance_sums *sums, uint64_t chance) {
  sums->certain += chance == SKF_CERTAIN;
  for (int limb = 0; limb < SKF_LIMBS; limb++)
    sums->limbs[limb] += chance >> (limb * SKF_LIMB_BITS) & ((1U << SKF_LIMB_BITS) - 1);
}

/* A walk over the segments from `at` up to `end`. */
typedef struct {
  int64_t at, end, segment_end;
  uint64_t bound;
  int levels;
} skf_walk;

/* Entry k is the chance, out of 2^64, of a candidate among 2^k outcomes. */
typedef uint64_t skf_jump_table[SKF_LONGEST_SEGMENT_BITS + 1];

/* The chance of either of two independent events. */
SKF_INLINE uint64_t skf_either(uint64_t first, uint64_t second) {
  return first + skf_high_product(~first, second);
}

SKF_INLINE void skf_enter_segment(const skf_coins *coins, const skf_score_index *index,
                                  skf_walk *walk, uint64_t *jumps) {
  walk->segment_end = skf_min(walk->at + (INT64_C(1) << coins->segment_bits), walk->end);
  uint64_t bound = coins->bound;
  if (!bound)
    bound = skf_chance(coins, skf_score_ceiling(index->tiles[walk->at / SKF_TILE].exponent));
  if (bound >= SKF_CERTAIN / 2) bound = SKF_CERTAIN; /* jumping would not repay */
  if (bound == walk->bound) return;
  walk->bound = bound;
  walk->levels = bound == SKF_CERTAIN ? 0 : coins->segment_bits + 1;
  uint64_t within = 2 * bound;
  for (int level = 0; level < walk->levels; level++) {
    jumps[level] = within;
    within = skf_either(within, within);
  }
}

/* Takes one step, given the random bits that belong to walk->at. Gives the outcome kept, or -1. */
SKF_INLINE int64_t skf_walk_on(const skf_coins *coins, const skf_score_index *index, skf_walk *walk,
                               uint64_t *jumps, uint64_t jump_bits, uint64_t coin_bits) {
  if (walk->at == walk->segment_end) skf_enter_segment(coins, index, walk, jumps);
  /* Inverts the geometric distribution, one binary digit at a time from the leading one. */
  int digits = 0;
  while (digits < walk->levels && jumps[digits] <= jump_bits) digits++;
  int64_t candidate = walk->at + ((INT64_C(1) << digits) >> 1);
  uint64_t passed = digits ? jumps[digits - 1] : 0;
  for (int level = candidate < walk->segment_end ? digits - 2 : -1; level >= 0; level--) {
    uint64_t further = skf_either(passed, jumps[level]);
    uint64_t empty = further <= jump_bits;
    passed += (further - passed) & -empty;
    candidate += (int64_t)(empty << level);
  }
  walk->at = skf_min(candidate + 1, walk->segment_end);
  if (candidate >= walk->segment_end) return -1;
  double score = index->scores.data ? skf_value(&index->scores, candidate) : 1;
  return skf_high_product(coin_bits, walk->bound) < skf_chance(coins, score) ? candidate : -1;
}

#endif
