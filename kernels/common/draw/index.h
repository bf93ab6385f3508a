/* Scores as integers, and the search that turns random bits into an outcome.
 *
 * A tile of 2,048 scores shares the exponent of its largest, which leaves each a 53-bit integer
 * "quantum". The tiles' sums are scaled in the same way to "shares", which add up to about 2^63. A
 * draw takes 64 bits to pick a tile and 64 more to pick within it, so that
 *
 *   probability = (share / sum of shares) (quantum / sum of the tile's quanta).
 *
 * Integer sums do not depend on their order, and no positive score becomes 0. Since each tile has
 * its own exponent, one read of the scores is enough. Running sums are kept only for leaves of 8
 * scores, and a guide table at each level narrows its binary search to a step or two. */
#ifndef SKF_DRAW_INDEX_H
#define SKF_DRAW_INDEX_H

#include <string.h>

#include "common/view.h"

enum {
  SKF_LEAF = 8,
  SKF_TILE_LEAVES = 256,
  SKF_TILE_BITS = 11,
  SKF_TILE = SKF_LEAF * SKF_TILE_LEAVES,
  SKF_LEAF_GUIDE_SHIFT = 56, /* leaves as many values as a tile has leaves */
  SKF_MANTISSA_BITS = 52,
  SKF_BAD_EXPONENT = 2047 /* and above: infinity, NaN, or a sign bit */
};

/* A real vector. Absent if data is NULL. */
typedef struct skf_values {
  const void *data;
  int64_t count, step;
  bool single;
} skf_values;

/* Exponents are as a double stores them. A quantum of 1 stands for 2^(exponent - 1075). */
typedef struct __attribute__((aligned(16))) {
  uint64_t total;
  int64_t exponent;
} skf_score_tile;

typedef struct {
  int64_t positives;
  int64_t top_exponent;  /* of the largest score */
  uint64_t rough_total;  /* of the shares, under skf_rough_exponent */
  skf_score_tile shares; /* their total and exponent */
} skf_score_summary;

typedef struct skf_score_index {
  skf_values scores;
  int64_t tile_count;
  int32_t guide_shift; /* tile_guide has 2^(64 - guide_shift) entries */

  /* Written by index_scores. "Ends" are running sums; a guide gives skf_guide_entry. */
  uint64_t *leaf_ends; /* SKF_TILE_LEAVES for each tile, starting afresh in each */
  uint8_t *leaf_guide; /* likewise */
  skf_score_tile *tiles;
  uint64_t *tile_ends;
  uint32_t *tile_guide;
  skf_score_summary summary;
} skf_score_index;

SKF_INLINE uint64_t skf_high_product(uint64_t a, uint64_t b) {
  return (uint64_t)((__uint128_t)a * b >> 64);
}

SKF_INLINE int skf_bit_length(uint64_t value) {
  int length = 0;
  for (int step = 32; step; step /= 2)
    if (value >> (length + step)) length += step;
  return length + (value != 0);
}

SKF_INLINE double skf_value(const skf_values *values, int64_t at) {
  at *= values->step;
  return values->single ? ((const float *)values->data)[at] : ((const double *)values->data)[at];
}

/* Scores are ordered as these are. Adding 0 removes the sign of -0. */
SKF_INLINE uint64_t skf_score_bits(double score) {
  uint64_t bits;
  score += 0.0;
  memcpy(&bits, &score, sizeof bits);
  return bits;
}

SKF_INLINE int skf_score_exponent(uint64_t bits) {
  int stored = (int)(bits >> SKF_MANTISSA_BITS);
  return stored ? stored : 1;
}

/* The largest number with this exponent. */
SKF_INLINE double skf_score_ceiling(int64_t exponent) {
  uint64_t bits = ((uint64_t)(exponent + 1) << SKF_MANTISSA_BITS) - 1;
  double ceiling;
  memcpy(&ceiling, &bits, sizeof ceiling);
  return ceiling;
}

/* value / 2^shift, but 0 only if value is. */
SKF_INLINE uint64_t skf_shrink(uint64_t value, int shift) {
  uint64_t shrunk = value >> (shift < 63 ? shift : 63);
  return shrunk | ((shrunk == 0) & (value != 0));
}

SKF_INLINE uint64_t skf_quantum(uint64_t bits, int tile_exponent) {
  int exponent = skf_score_exponent(bits);
  uint64_t mantissa = bits - ((uint64_t)(exponent - 1) << SKF_MANTISSA_BITS);
  return skf_shrink(mantissa, tile_exponent - exponent);
}

/* Scores past the end count as 0. */
SKF_INLINE void skf_read_leaf(const skf_values *scores, int64_t leaf, uint64_t *bits) {
  if (scores->step == 1 && (leaf + 1) * SKF_LEAF <= scores->count) {
    for (int i = 0; scores->single && i < SKF_LEAF; i++)
      bits[i] = skf_score_bits(((const float *)scores->data)[leaf * SKF_LEAF + i]);
    for (int i = 0; !scores->single && i < SKF_LEAF; i++)
      bits[i] = skf_score_bits(((const double *)scores->data)[leaf * SKF_LEAF + i]);
    return;
  }
  for (int i = 0; i < SKF_LEAF; i++) {
    int64_t at = leaf * SKF_LEAF + i;
    bits[i] = at < scores->count ? skf_score_bits(skf_value(scores, at)) : 0;
  }
}

SKF_INLINE uint64_t skf_share(skf_score_tile tile, int64_t share_exponent) {
  int shift = (int)(share_exponent - tile.exponent);
  return shift >= 0 ? skf_shrink(tile.total, shift) : tile.total << -shift;
}

/* Under this the shares cannot overflow, even if every tile is full of the largest score. */
SKF_INLINE int64_t skf_rough_exponent(const skf_score_summary *summary, int64_t tile_count) {
  return summary->top_exponent + skf_bit_length((uint64_t)tile_count);
}

/* Under this they fill 63 bits. Each rough share fell short by less than 1. */
SKF_INLINE int64_t skf_share_exponent(const skf_score_summary *summary, int64_t tile_count) {
  int spare = 63 - skf_bit_length(summary->rough_total + (uint64_t)tile_count);
  return skf_rough_exponent(summary, tile_count) - spare;
}

/* One step of a binary search for the first running sum that is above `target`. A search that has
 * ended stays put, even where none is, as in the empty tiles of a rank's slice. */
SKF_INLINE void skf_halve(const uint64_t *ends, uint64_t target, uint32_t *low, uint32_t *high) {
  uint32_t middle = *low + (*high - *low) / 2;
  /* A mask, since no branch can predict this. */
  uint32_t above = -(uint32_t)((ends[middle] > target) | (middle == *high));
  *low += (middle + 1 - *low) & ~above;
  *high -= (*high - middle) & above;
}

/* The first of ends[low] to ends[high] that is above `target`, or else `high`. */
SKF_INLINE uint32_t skf_first_above(const uint64_t *ends, uint32_t low, uint32_t high,
                                    uint64_t target) {
  while (low < high) skf_halve(ends, target, &low, &high);
  return low;
}

/* The same where a guide has left so few that two steps usually do. Taking
 * both is quicker than finding out how many are needed. */
SKF_INLINE uint32_t skf_first_above_nearby(const uint64_t *ends, uint32_t low, uint32_t high,
                                           uint64_t target) {
  skf_halve(ends, target, &low, &high);
  skf_halve(ends, target, &low, &high);
  return skf_first_above(ends, low, high, target);
}

/* What the least random bits whose top is `bucket` would pick, among `count` running sums. */
SKF_INLINE uint32_t skf_guide_entry(const uint64_t *ends, int64_t count, uint64_t bucket,
                                    int shift) {
  return skf_first_above(ends, 0, (uint32_t)(count - 1),
                         skf_high_product(bucket << shift, ends[count - 1]));
}

/* A search has four steps, each with one read that is likely to miss the cache. A CPU takes many
 * searches through each step together, and fetches ahead what the next step needs. */
typedef struct {
  uint64_t tile_bits, leaf_bits; /* random */
  skf_score_tile sums;
  int64_t tile;
  uint32_t low, high; /* the candidates among the tile's leaves */
  int64_t leaf;       /* counted over all tiles */
  uint64_t rest;      /* from the target up to the leaf's end; at least 1 */
} skf_search;

SKF_INLINE const uint8_t *skf_leaf_guide(const skf_score_index *index, const skf_search *search) {
  return index->leaf_guide + search->tile * SKF_TILE_LEAVES +
         (search->leaf_bits >> SKF_LEAF_GUIDE_SHIFT);
}

SKF_INLINE void skf_find_tile(const skf_score_index *index, skf_search *search) {
  uint64_t bucket = search->tile_bits >> index->guide_shift;
  bool last = bucket == UINT64_MAX >> index->guide_shift;
  uint32_t high = last ? (uint32_t)(index->tile_count - 1) : index->tile_guide[bucket + 1];
  search->tile =
      skf_first_above_nearby(index->tile_ends, index->tile_guide[bucket], high,
                             skf_high_product(search->tile_bits, index->summary.shares.total));
}

SKF_INLINE void skf_narrow_leaves(const skf_score_index *index, skf_search *search) {
  const uint8_t *guide = skf_leaf_guide(index, search);
  bool last = search->leaf_bits >> SKF_LEAF_GUIDE_SHIFT == SKF_TILE_LEAVES - 1;
  search->sums = index->tiles[search->tile];
  search->low = guide[0];
  search->high = last ? SKF_TILE_LEAVES - 1 : guide[1];
}

SKF_INLINE void skf_find_leaf(const skf_score_index *index, skf_search *search) {
  const uint64_t *ends = index->leaf_ends + search->tile * SKF_TILE_LEAVES;
  uint64_t target = skf_high_product(search->leaf_bits, search->sums.total);
  uint32_t leaf = skf_first_above_nearby(ends, search->low, search->high, target);
  search->leaf = search->tile * SKF_TILE_LEAVES + leaf;
  search->rest = ends[leaf] - target;
}

/* Given the quanta of the leaf's scores. */
SKF_INLINE int64_t skf_find_outcome(const skf_search *search, const uint64_t *quanta) {
  uint64_t later = 0;
  int found = SKF_LEAF - 1;
  for (int i = SKF_LEAF - 1; i > 0; i--) {
    later += quanta[i];
    found -= later < search->rest;
  }
  return search->leaf * SKF_LEAF + found;
}

/* `draws` times the probability of a quantum in a tile. It ends in a division, so that no compiler
 * can fuse it with a sum. */
SKF_INLINE double skf_expected_of(const skf_score_index *index, skf_score_tile tile,
                                  uint64_t quantum, int64_t draws) {
  skf_score_tile shares = index->summary.shares;
  if (!quantum) return 0;
  return (double)draws * (double)skf_share(tile, shares.exponent) * (double)quantum /
         ((double)shares.total * (double)tile.total);
}

#endif
