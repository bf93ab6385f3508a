/* Draws one group, for all replicates. */
#include "cpu/draw/draw.h"

#include "cpu/random.h"
#include "cpu/tasks.h"

enum {
  RUN = 128,      /* draws that go through each step of the search together */
  DRAW_WORK = 200 /* a draw takes as long as this many multiply-adds */
};

static inline void random_bits(const skf_draw_job *job, int64_t replicate, int64_t index,
                               uint64_t *first, uint64_t *second) {
  uint32_t draw = (uint32_t)(job->first_replicate + replicate);
  philox4x32_ctr_t words = skf_random_words(job->seed, index, draw, job->group.purpose);
  *first = skf_join_words(words.v[0], words.v[1]);
  *second = skf_join_words(words.v[2], words.v[3]);
}

/* Draws are numbered through all replicates, so that short replicates still fill a run. */
typedef struct {
  int64_t replicate, draw;
} place;

static inline place next_place(const skf_draw_job *job, place at) {
  return at.draw + 1 < job->group.count ? (place){at.replicate, at.draw + 1}
                                        : (place){at.replicate + 1, 0};
}

static void draw_unscored(const skf_draw_job *job, place at, int64_t count) {
  for (int64_t i = 0; i < count; i++, at = next_place(job, at)) {
    uint64_t high = 0, low = 0;
    if (job->group.rule == SKF_RULE_IID) random_bits(job, at.replicate, at.draw, &high, &low);
    skf_write_unscored(job, at.replicate, at.draw, high, low);
  }
}

static void fetch_leaf(const skf_values *scores, int64_t leaf) {
  int64_t pitch = scores->step * (int64_t)(scores->single ? sizeof(float) : sizeof(double));
  int64_t first = leaf * SKF_LEAF, last = skf_min(first + SKF_LEAF, scores->count) - 1;
  __builtin_prefetch((const char *)scores->data + first * pitch);
  __builtin_prefetch((const char *)scores->data + last * pitch);
}

static void draw_scored(const skf_draw_job *job, place first, int64_t count) {
  const skf_score_index *index = &job->group.index;
  skf_search searches[RUN], *end = searches + count;
  place at = first;
  for (skf_search *search = searches; search < end; search++, at = next_place(job, at)) {
    random_bits(job, at.replicate, at.draw, &search->tile_bits, &search->leaf_bits);
    __builtin_prefetch(index->tile_guide + (search->tile_bits >> index->guide_shift));
  }
  for (skf_search *search = searches; search < end; search++) {
    skf_find_tile(index, search);
    __builtin_prefetch(skf_leaf_guide(index, search));
    __builtin_prefetch(index->tiles + search->tile);
  }
  for (skf_search *search = searches; search < end; search++) {
    skf_narrow_leaves(index, search);
    __builtin_prefetch(index->leaf_ends + search->tile * SKF_TILE_LEAVES + search->low);
    __builtin_prefetch(index->leaf_ends + search->tile * SKF_TILE_LEAVES + search->high);
  }
  for (skf_search *search = searches; search < end; search++) {
    skf_find_leaf(index, search);
    fetch_leaf(&index->scores, search->leaf);
  }
  at = first;
  for (skf_search *search = searches; search < end; search++, at = next_place(job, at)) {
    uint64_t bits[SKF_LEAF];
    skf_read_leaf(&index->scores, search->leaf, bits);
    skf_write_found(job, at.replicate, at.draw, search, bits);
  }
}

static void draw_task(void *argument, int64_t run, int thread) {
  (void)thread;
  const skf_draw_job job = *(const skf_draw_job *)argument; /* a copy cannot alias the outputs */
  int64_t first = run * RUN, count = skf_min(RUN, job.replicates * job.group.count - first);
  place at = {first / job.group.count, first % job.group.count};
  if (job.group.index.scores.data)
    draw_scored(&job, at, count);
  else
    draw_unscored(&job, at, count);
}

static void toss_task(void *argument, int64_t task, int thread) {
  (void)thread;
  const skf_draw_job *job = argument;
  skf_jump_table jumps;
  skf_toss toss = skf_toss_begin(job, task);
  while (toss.walk.at < toss.walk.end) {
    uint64_t jump_bits, coin_bits;
    random_bits(job, toss.replicate, toss.walk.at, &jump_bits, &coin_bits);
    skf_toss_step(job, &toss, jumps, jump_bits, coin_bits);
  }
  skf_toss_end(job, &toss);
}

skf_status skf_cpu_draw(skf_device_state *state, const skf_draw_job *job) {
  (void)state;
  int64_t draws = job->replicates * job->group.count, threads = skf_threads_for(draws * DRAW_WORK);
  if (job->group.rule == SKF_RULE_BERNOULLI)
    skf_run_tasks(toss_task, (void *)job, job->replicates * job->parts, threads);
  else
    skf_run_tasks(draw_task, (void *)job, skf_ceil_div(draws, RUN), threads);
  return SKF_OK;
}
