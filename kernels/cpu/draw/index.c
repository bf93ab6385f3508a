/* Sums over scores: the search index, and the chances of a Bernoulli group. */
#include "cpu/draw/draw.h"
#include "cpu/tasks.h"

enum { SCORE_WORK = 16 }; /* a score takes as long as this many multiply-adds */

/* skf_guide_entry for a whole tile. Each leaf marks the first bucket that lies past it, which is at
 * most two above a rough quotient. */
static inline void write_guide(const uint64_t *ends, uint8_t *guide) {
  enum { BUCKETS = SKF_TILE_LEAVES };
  uint64_t total = ends[SKF_TILE_LEAVES - 1], targets[BUCKETS + 1];
  uint8_t marks[BUCKETS + 2] = {0};
  for (uint64_t bucket = 0; bucket <= BUCKETS; bucket++)
    targets[bucket] = total / BUCKETS * bucket + total % BUCKETS * bucket / BUCKETS;
  int halving = (int)(total >> 63); /* signed numbers convert faster */
  double scale = total ? BUCKETS * (1 - 0x1p-40) / (double)(total >> halving) : 0;
  for (int leaf = 0; leaf < SKF_TILE_LEAVES - 1; leaf++) {
    int bucket = (int)((double)(int64_t)(ends[leaf] >> halving) * scale);
    marks[bucket + (targets[bucket] < ends[leaf]) + (targets[bucket + 1] < ends[leaf])] = leaf + 1;
  }
  for (int bucket = 0, passed = 0; bucket < BUCKETS; bucket++)
    guide[bucket] = passed = marks[bucket] > passed ? marks[bucket] : passed;
}

/* Gives the number of positive scores. */
static inline int64_t index_tile(const skf_score_index *index, int64_t tile) {
  const skf_values scores = index->scores;
  uint64_t bits[SKF_TILE], total = 0;
  int64_t positives = 0;
  int exponent = 0;
  for (int64_t leaf = 0; leaf < SKF_TILE_LEAVES; leaf++)
    skf_read_leaf(&scores, tile * SKF_TILE_LEAVES + leaf, bits + leaf * SKF_LEAF);
  for (int64_t i = 0; i < SKF_TILE; i++) {
    int own = skf_score_exponent(bits[i]);
    exponent = own > exponent ? own : exponent;
    positives += bits[i] != 0;
  }
  for (int64_t i = 0; i < SKF_TILE; i++) bits[i] = skf_quantum(bits[i], exponent);
  uint64_t *ends = index->leaf_ends + tile * SKF_TILE_LEAVES;
  for (int64_t leaf = 0; leaf < SKF_TILE_LEAVES; leaf++) {
    for (int i = 0; i < SKF_LEAF; i++) total += bits[leaf * SKF_LEAF + i];
    ends[leaf] = total;
  }
  write_guide(ends, index->leaf_guide + tile * SKF_TILE_LEAVES);
  index->tiles[tile] = (skf_score_tile){total, exponent};
  return positives;
}

static uint64_t sum_shares(const skf_score_index *index, int64_t exponent) {
  uint64_t total = 0;
  for (int64_t tile = 0; tile < index->tile_count; tile++)
    index->tile_ends[tile] = total += skf_share(index->tiles[tile], exponent);
  return total;
}

typedef struct {
  const skf_score_index *index;
  int64_t positives;
} indexing;

static void index_task(void *argument, int64_t tile, int thread) {
  (void)thread;
  indexing *job = argument;
  __atomic_fetch_add(&job->positives, index_tile(job->index, tile), __ATOMIC_RELAXED);
}

SKF_TASK_IN_VECTORS(index_task)

skf_status skf_cpu_index_scores(skf_device_state *state, skf_score_index *index) {
  int64_t tiles = index->tile_count;
  indexing job = {index, 0};
  skf_run_tasks(SKF_BEST_TASK(state, index_task), &job, tiles,
                skf_threads_for(index->scores.count * SCORE_WORK));
  skf_score_summary *summary = &index->summary;
  *summary = (skf_score_summary){.positives = job.positives};
  for (int64_t tile = 0; tile < tiles; tile++)
    summary->top_exponent = skf_max(summary->top_exponent, index->tiles[tile].exponent);
  summary->rough_total = sum_shares(index, skf_rough_exponent(summary, tiles));
  summary->shares.exponent = skf_share_exponent(summary, tiles);
  summary->shares.total = sum_shares(index, summary->shares.exponent);
  for (uint64_t bucket = 0; bucket <= UINT64_MAX >> index->guide_shift; bucket++)
    index->tile_guide[bucket] =
        skf_guide_entry(index->tile_ends, tiles, bucket, index->guide_shift);
  return SKF_OK;
}

enum { CHANCE_RUN = 16384 };

typedef struct {
  skf_values scores;
  skf_coins coins;
  skf_chance_sums *sums;
} summing;

static void chance_task(void *argument, int64_t run, int thread) {
  (void)thread;
  const summing *job = argument;
  skf_chance_sums own = {0};
  for (int64_t at = run * CHANCE_RUN; at < skf_min((run + 1) * CHANCE_RUN, job->scores.count); at++)
    skf_add_chance(&own, skf_chance(&job->coins, skf_value(&job->scores, at)));
  __atomic_fetch_add(&job->sums->certain, own.certain, __ATOMIC_RELAXED);
  for (int limb = 0; limb < SKF_LIMBS; limb++)
    __atomic_fetch_add(&job->sums->limbs[limb], own.limbs[limb], __ATOMIC_RELAXED);
}

skf_status skf_cpu_sum_chances(skf_device_state *state, const skf_values *scores,
                               const skf_coins *coins, skf_chance_sums *sums) {
  (void)state;
  *sums = (skf_chance_sums){0};
  summing job = {*scores, *coins, sums};
  skf_run_tasks(chance_task, &job, skf_ceil_div(scores->count, CHANCE_RUN),
                skf_threads_for(scores->count * SCORE_WORK));
  return SKF_OK;
}
