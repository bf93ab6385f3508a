#include "draw/coins.h"

#include <math.h>

enum { QUANTUM_BIAS = 1075, CHANCE_BITS = 63 };

/* fraction * 2^exponent, in units of chance. */
typedef struct {
  double fraction;
  int exponent;
} constant;

static constant times(constant c, double factor) {
  int grown;
  double fraction = frexp(c.fraction * factor, &grown);
  return (constant){fraction, c.exponent + grown};
}

static void set_constant(skf_coins *coins, constant c) {
  coins->power = ldexp(1, c.exponent / 2);
  coins->factor = ldexp(c.fraction, c.exponent - c.exponent / 2);
}

static uint64_t largest_chance(const skf_draw_group *group) {
  const skf_score_index *index = &group->index;
  return skf_chance(&group->coins,
                    index->scores.data ? skf_score_ceiling(index->summary.top_exponent) : 1);
}

/* Newton's method on the sum of the chances. That is concave and piecewise linear in the constant,
 * so steps from below never overshoot, and the first that caps no more chances is exact. */
static skf_status redistribute(skf_engine *engine, skf_draw_group *group, constant c) {
  double count = (double)group->count;
  /* Each chance is within one unit of its true value. */
  double rounding = ldexp((double)group->index.summary.positives, -CHANCE_BITS);
  for (;;) {
    skf_chance_sums sums;
    SKF_TRY(SKF_RUN(engine, sum_chances, &group->index.scores, &group->coins, &sums));
    double uncapped = 0, wanted = count - (double)sums.certain;
    for (int limb = 0; limb < SKF_LIMBS; limb++)
      uncapped += ldexp((double)sums.limbs[limb], limb * SKF_LIMB_BITS - CHANCE_BITS);
    if (wanted - uncapped <= 0x1p-48 * wanted + 4 * rounding) return SKF_OK;
    c = times(c, wanted / (uncapped + rounding));
    set_constant(&group->coins, c);
  }
}

static skf_status find_constant(skf_engine *engine, skf_draw_group *group) {
  const skf_score_summary *summary = &group->index.summary;
  bool scored = group->index.scores.data;
  if (group->count >= (scored ? summary->positives : group->outcomes)) {
    set_constant(&group->coins, (constant){1, QUANTUM_BIAS + CHANCE_BITS});
    return SKF_OK;
  }
  constant c = {(double)group->count, CHANCE_BITS};
  if (scored) c.exponent += QUANTUM_BIAS - (int)summary->shares.exponent;
  c = times(c, 1 / (scored ? (double)summary->shares.total : (double)group->outcomes));
  set_constant(&group->coins, c);
  return scored && largest_chance(group) == SKF_CERTAIN ? redistribute(engine, group, c) : SKF_OK;
}

/* A segment with about 16 candidates wastes few steps on its end, and leaves work for all threads.
 */
static int32_t segment_bits(uint64_t chance, int64_t most) {
  return (int32_t)skf_min(CHANCE_BITS + 5 - skf_bit_length(chance), most);
}

skf_status skf_choose_coins(skf_engine *engine, skf_draw_group *group) {
  SKF_TRY(find_constant(engine, group));
  skf_coins *coins = &group->coins;
  coins->bound = largest_chance(group);
  coins->segment_bits = segment_bits(coins->bound, SKF_LONGEST_SEGMENT_BITS);
  /* Visiting every tile is cheaper than meeting several candidates in each. */
  if (group->index.scores.data && coins->bound > 2 * (SKF_CERTAIN / SKF_TILE)) {
    coins->bound = 0;
    coins->segment_bits = segment_bits(SKF_CERTAIN / group->outcomes * group->count, SKF_TILE_BITS);
  }
  return SKF_OK;
}
