/* One group's part in a draw: what the back ends are given, and all but their loops. */
#ifndef SKF_DRAW_H
#define SKF_DRAW_H

#include <sketchfit/design.h>

#include "common/draw/coins.h"
#include "common/draw/index.h"

/* The counter of the random words (see rows.h) is the number of the draw, or for coins the outcome
 * that a step starts from; then the replicate; then this, plus 256 times the group. */
enum { SKF_PURPOSE_DRAW = 2 };

/* skf_group, with its arrays in the back end's memory. */
typedef struct skf_draw_group {
  skf_rule rule;
  uint32_t purpose;
  int64_t outcomes, count; /* for SKF_RULE_EVERY they are equal */
  int64_t first_row, block_rows, block_step, row_step;
  const int64_t *blocks;
  double mass;
  skf_values measure;
  int32_t first_relative, next_relative; /* the family, as a list of groups; -1: none */
  skf_coins coins;
  skf_score_index index; /* with absent scores if the group is uniform */
} skf_draw_group;

typedef struct skf_draw_job {
  skf_draw_group group;
  const skf_draw_group *groups; /* the whole design; NULL if it has no families */
  uint64_t seed;
  int64_t first_replicate, replicates;

  /* Each replicate of a Bernoulli group is drawn in `parts` runs of `part_outcomes`, a whole number
   * of segments. Other groups have one part. Part p of replicate r starts at position
   * r * stride + offset + p, or, if there is a table of `places`, at what that entry of it says. */
  int64_t parts, part_outcomes, stride, offset;
  int64_t *places;

  /* With NULL rows, a Bernoulli group writes the length of each part to `places` instead. */
  int64_t *rows;
  void *weights; /* may be NULL */
  bool single;
} skf_draw_job;

SKF_INLINE uint64_t skf_join_words(uint32_t low, uint32_t high) {
  return (uint64_t)high << 32 | low;
}

/* Scales 128 random bits to a number below `count`. */
SKF_INLINE int64_t skf_uniform_outcome(uint64_t high, uint64_t low, int64_t count) {
  return (int64_t)(((__uint128_t)high * (uint64_t)count + skf_high_product(low, count)) >> 64);
}

/* How often one replicate of this group alone is expected to draw the outcome. */
SKF_INLINE double skf_expected_alone(const skf_draw_group *group, int64_t outcome) {
  const skf_score_index *index = &group->index;
  double score = index->scores.data ? skf_value(&index->scores, outcome) : 1;
  if (group->rule == SKF_RULE_BERNOULLI)
    return (double)skf_chance(&group->coins, score) / (double)SKF_CERTAIN;
  if (!index->scores.data) return (double)group->count / (double)group->outcomes;
  skf_score_tile tile = index->tiles[outcome / SKF_TILE];
  uint64_t quantum = skf_quantum(skf_score_bits(score), (int)tile.exponent);
  return skf_expected_of(index, tile, quantum, group->count);
}

/* The same for its whole family, which it must have. */
SKF_INLINE double skf_expected_together(const skf_draw_group *groups, const skf_draw_group *group,
                                        int64_t outcome) {
  double expected = 0;
  for (int32_t at = group->first_relative; at >= 0; at = groups[at].next_relative)
    expected += skf_expected_alone(&groups[at], outcome);
  return expected;
}

SKF_INLINE double skf_mass(const skf_draw_group *group, int64_t outcome) {
  return group->measure.data ? group->mass * skf_value(&group->measure, outcome) : group->mass;
}

/* Row `within` of an outcome's block. */
SKF_INLINE int64_t skf_block_row(const skf_draw_group *group, int64_t outcome, int64_t within) {
  int64_t block = group->blocks ? group->blocks[outcome] : outcome;
  return group->first_row + block * group->block_step + within * group->row_step;
}

SKF_INLINE int64_t skf_part_start(const skf_draw_job *job, int64_t replicate, int64_t part) {
  int64_t at = replicate * job->stride + job->offset + part;
  return job->places ? job->places[at] : at;
}

/* Writes an outcome's rows and weights from `position` on. `expected` is skf_expected_alone. */
SKF_INLINE void skf_write_outcome(const skf_draw_job *job, int64_t position, int64_t outcome,
                                  double expected) {
  const skf_draw_group *group = &job->group;
  if (group->first_relative >= 0) expected = skf_expected_together(job->groups, group, outcome);
  double weight = skf_mass(group, outcome) / expected;
  for (int64_t within = 0; within < group->block_rows; within++) {
    job->rows[position + within] = skf_block_row(group, outcome, within);
    if (!job->weights) continue;
    if (job->single)
      ((float *)job->weights)[position + within] = (float)weight;
    else
      ((double *)job->weights)[position + within] = weight;
  }
}

/* Where draw number `draw` of a replicate goes, in a group that is not Bernoulli. */
SKF_INLINE int64_t skf_draw_position(const skf_draw_job *job, int64_t replicate, int64_t draw) {
  return skf_part_start(job, replicate, 0) + draw * job->group.block_rows;
}

/* A whole draw of a group that is not Bernoulli and has no scores. */
SKF_INLINE void skf_write_unscored(const skf_draw_job *job, int64_t replicate, int64_t draw,
                                   uint64_t high_bits, uint64_t low_bits) {
  const skf_draw_group *group = &job->group;
  int64_t outcome = group->rule == SKF_RULE_EVERY
                        ? draw
                        : skf_uniform_outcome(high_bits, low_bits, group->outcomes);
  skf_write_outcome(job, skf_draw_position(job, replicate, draw), outcome,
                    (double)group->count / (double)group->outcomes);
}

/* The last step of a draw with scores, given the bits of those in its leaf. */
SKF_INLINE void skf_write_found(const skf_draw_job *job, int64_t replicate, int64_t draw,
                                const skf_search *search, const uint64_t *bits) {
  uint64_t quanta[SKF_LEAF];
  for (int i = 0; i < SKF_LEAF; i++) quanta[i] = skf_quantum(bits[i], (int)search->sums.exponent);
  int64_t outcome = skf_find_outcome(search, quanta);
  double score = skf_value(&job->group.index.scores, outcome);
  uint64_t quantum = skf_quantum(skf_score_bits(score), (int)search->sums.exponent);
  skf_write_outcome(job, skf_draw_position(job, replicate, draw), outcome,
                    skf_expected_of(&job->group.index, search->sums, quantum, job->group.count));
}

/* One part of one replicate of a Bernoulli group. Take steps while walk.at < walk.end. */
typedef struct {
  skf_walk walk;
  int64_t replicate, part, position;
} skf_toss;

/* `task` is below replicates * parts. */
SKF_INLINE skf_toss skf_toss_begin(const skf_draw_job *job, int64_t task) {
  skf_toss toss;
  toss.replicate = task / job->parts;
  toss.part = task % job->parts;
  toss.position = job->rows ? skf_part_start(job, toss.replicate, toss.part) : 0;
  toss.walk.at = toss.walk.segment_end = toss.part * job->part_outcomes;
  toss.walk.end = skf_min(toss.walk.at + job->part_outcomes, job->group.outcomes);
  toss.walk.bound = 0;
  toss.walk.levels = 0;
  return toss;
}

SKF_INLINE void skf_toss_step(const skf_draw_job *job, skf_toss *toss, uint64_t *jumps,
                              uint64_t jump_bits, uint64_t coin_bits) {
  const skf_draw_group *group = &job->group;
  int64_t kept =
      skf_walk_on(&group->coins, &group->index, &toss->walk, jumps, jump_bits, coin_bits);
  if (kept < 0) return;
  if (job->rows) skf_write_outcome(job, toss->position, kept, skf_expected_alone(group, kept));
  toss->position += group->block_rows;
}

SKF_INLINE void skf_toss_end(const skf_draw_job *job, const skf_toss *toss) {
  if (!job->rows)
    job->places[toss->replicate * job->stride + job->offset + toss->part] = toss->position;
}

#endif
