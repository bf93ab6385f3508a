/* Draws one group, for all replicates. */
#include "cpu/draw/draw.h"

#include "cpu/random.h"
#include "cpu/tasks.h"

enum {
  RUN = SKF_COUNTERS, /* draws that go through each step of the search together */
  DRAW_WORK = 200     /* a draw takes as long as this many multiply-adds */
};

typedef struct {
  skf_draw_job job;
  const skf_leaves *leaves;
} drawing;

/* Draws are numbered through all replicates, so that short replicates still fill a run. */
typedef struct {
  int64_t replicate, draw;
} place;

static inline place next_place(const skf_draw_job *job, place at) {
  return at.draw + 1 < job->group.count ? (place){at.replicate, at.draw + 1}
                                        : (place){at.replicate + 1, 0};
}

static void draw_bits(const drawing *self, place at, int count, skf_counters *drawn) {
  const skf_draw_job *job = &self->job;
  for (int i = 0; i < count; i++, at = next_place(job, at))
    skf_set_counter(drawn, i, at.draw, (uint32_t)(job->first_replicate + at.replicate));
  self->leaves->draw_words(job->seed, job->group.purpose, count, drawn);
}

static void draw_unscored(const skf_draw_job *job, place at, int count, const skf_counters *drawn) {
  for (int i = 0; i < count; i++, at = next_place(job, at))
    skf_write_unscored(job, at.replicate, at.draw, skf_drawn_bits(drawn, i, 0),
                       skf_drawn_bits(drawn, i, 1));
}

static void fetch_leaf(const skf_values *scores, int64_t leaf) {
  int64_t pitch = scores->step * (int64_t)(scores->single ? sizeof(float) : sizeof(double));
  int64_t first = leaf * SKF_LEAF, last = skf_min(first + SKF_LEAF, scores->count) - 1;
  __builtin_prefetch((const char *)scores->data + first * pitch);
  __builtin_prefetch((const char *)scores->data + last * pitch);
}

/* skf_write_found for a run of searches, a step at a time, so that most of it is in vectors. */
static void write_found(const skf_draw_job *job, place at, int count, const skf_search *searches) {
  const skf_score_index *index = &job->group.index;
  uint64_t quanta[RUN * SKF_LEAF];
  int exponents[RUN * SKF_LEAF];
  int64_t outcomes[RUN];
  double expected[RUN];
  for (int64_t i = 0; i < count; i++) {
    skf_read_leaf(&index->scores, searches[i].leaf, quanta + i * SKF_LEAF);
    for (int j = 0; j < SKF_LEAF; j++) exponents[i * SKF_LEAF + j] = (int)searches[i].sums.exponent;
  }
  /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the loop above has set as many. */
  for (int i = 0; i < count * SKF_LEAF; i++) quanta[i] = skf_quantum(quanta[i], exponents[i]);
  for (int64_t i = 0; i < count; i++) {
    outcomes[i] = skf_find_outcome(&searches[i], quanta + i * SKF_LEAF);
    uint64_t quantum = quanta[i * SKF_LEAF + (outcomes[i] & (SKF_LEAF - 1))];
    expected[i] = skf_expected_of(index, searches[i].sums, quantum, job->group.count);
  }
  for (int i = 0; i < count; i++, at = next_place(job, at))
    skf_write_outcome(job, skf_draw_position(job, at.replicate, at.draw), outcomes[i], expected[i]);
}

static void draw_scored(const skf_draw_job *job, place at, int count, const skf_counters *drawn) {
  const skf_score_index *index = &job->group.index;
  skf_search searches[RUN], *end = searches + count;
  for (int i = 0; i < count; i++) {
    skf_search *search = &searches[i];
    search->tile_bits = skf_drawn_bits(drawn, i, 0);
    search->leaf_bits = skf_drawn_bits(drawn, i, 1);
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
  write_found(job, at, count, searches);
}

static void draw_task(void *argument, int64_t run, int thread) {
  (void)thread;
  const skf_draw_job job = ((const drawing *)argument)->job; /* a copy cannot alias the outputs */
  int64_t first = run * RUN;
  int count = (int)skf_min(RUN, job.replicates * job.group.count - first);
  place at = {first / job.group.count, first % job.group.count};
  skf_counters drawn;
  if (job.group.rule == SKF_RULE_IID)
    draw_bits(argument, at, count, &drawn);
  else
    drawn = (skf_counters){0};
  if (job.group.index.scores.data)
    draw_scored(&job, at, count, &drawn);
  else
    draw_unscored(&job, at, count, &drawn);
}

SKF_TASK_IN_VECTORS(draw_task)

/* The words for the outcomes from `first` up to `end`. */
typedef struct {
  skf_counters drawn;
  int64_t first, end;
} window;

/* Where candidates are close, drawing for all outcomes in vectors is quicker than for them alone.
 */
static void open_window(const drawing *self, const skf_toss *toss, window *words) {
  const skf_draw_job *job = &self->job;
  uint32_t draw = (uint32_t)(job->first_replicate + toss->replicate);
  int64_t first = words->first = toss->walk.at;
  bool close = toss->walk.bound >= SKF_CERTAIN / 16;
  words->end = close ? skf_min(first + RUN, toss->walk.end) : first + 1;
  if (!close) {
    philox4x32_ctr_t own = skf_random_words(job->seed, first, draw, job->group.purpose);
    for (int i = 0; i < 4; i++) words->drawn.words[i][0] = own.v[i];
    return;
  }
  for (int i = 0; i < words->end - first; i++) skf_set_counter(&words->drawn, i, first + i, draw);
  self->leaves->draw_words(job->seed, job->group.purpose, (int)(words->end - first), &words->drawn);
}

static void toss_task(void *argument, int64_t task, int thread) {
  (void)thread;
  const skf_draw_job *job = &((const drawing *)argument)->job;
  skf_jump_table jumps;
  skf_toss toss = skf_toss_begin(job, task);
  window words;
  words.first = words.end = 0;
  while (toss.walk.at < toss.walk.end) {
    if (toss.walk.at >= words.end) open_window(argument, &toss, &words);
    int at = (int)(toss.walk.at - words.first);
    skf_toss_step(job, &toss, jumps, skf_drawn_bits(&words.drawn, at, 0),
                  skf_drawn_bits(&words.drawn, at, 1));
  }
  skf_toss_end(job, &toss);
}

skf_status skf_cpu_draw(skf_device_state *state, const skf_draw_job *job) {
  drawing self = {*job, state->leaves};
  int64_t draws = job->replicates * job->group.count, threads = skf_threads_for(draws * DRAW_WORK);
  if (job->group.rule == SKF_RULE_BERNOULLI)
    skf_run_tasks(toss_task, &self, job->replicates * job->parts, threads);
  else
    skf_run_tasks(SKF_BEST_TASK(state, draw_task), &self, skf_ceil_div(draws, RUN), threads);
  return SKF_OK;
}
