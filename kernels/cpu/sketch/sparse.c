/* The sparse sign sketch, of one view at a time. The result is cut into patches whose sums, in the
 * view's layout, stay in the cache. A task gathers one patch's terms from a few runs at a time.
 * When patches are few the runs are split as well, in a way that does not follow the threads. */
#include <string.h>

#include "cpu/random.h"
#include "cpu/reader.h"
#include "cpu/sketch/sketch.h"
#include "cpu/tasks.h"

enum {
  LINE = SKF_LINE / sizeof(double),
  WEIGHTED_ROWS = 512, /* whose roots are taken together */
  WIDEST_PATCH = 1024, /* real numbers */
  PATCH_NUMBERS = 32768,
  WANTED_TASKS = 64,
  SIGN_BITS = 64 /* runs that one word of signs serves */
};

typedef struct {
  skf_sparse_sign sketch;
  const skf_leaves *leaves;
  const skf_rows *block;
  bool add;

  skf_matrix from, to; /* one of the block's views, and its columns of the result */
  const double *scale;

  int64_t height, width; /* of a patch; with several bands it has all the rows */
  int64_t across, patches, splits;
  bool grouped;   /* runs are long enough to be taken SKF_RUNS_AT_ONCE at a time */
  int64_t ahead;  /* see skf_signed_runs */
  int64_t copies; /* of each row's factor: see there too */

  int64_t ld, patch_numbers, sign_words;
  double *sums;    /* a patch for each task if there are splits, or else for each thread */
  uint64_t *signs; /* twice sign_words for each thread */
} sketching;

typedef struct {
  const sketching *job;
  int64_t top, left, height, width;
  double *sums;
  const double *scale;
  uint64_t *signs;
  int64_t signs_draw; /* which signs those are */
} patch;

static patch open_patch(const sketching *job, int64_t index, int64_t slot) {
  int64_t top = index / job->across * job->height, left = index % job->across * job->width;
  return (patch){.job = job,
                 .top = top,
                 .left = left,
                 .height = skf_min(job->height, job->to.rows - top),
                 .width = skf_min(job->width, job->to.cols - left),
                 .sums = job->sums + slot * job->patch_numbers,
                 .signs_draw = -1};
}

/* Real numbers from one row of a patch's sums to the next. */
static int64_t row_step(const sketching *job) {
  return job->from.layout == SKF_ROW_MAJOR ? job->ld : job->copies;
}

static int64_t shift_of(skf_sparse_sign sketch, int64_t run, int32_t band) {
  return skf_band_shift(sketch, band,
                        skf_random_words(sketch.seed, run, band, SKF_PURPOSE_SHIFTS).v[0]);
}

/* The words of the patch's rows, of which bit run % SIGN_BITS is for this run. */
static const uint64_t *signs_of(patch *part, int64_t run) {
  int64_t draw = run / SKF_SIGNS_IN_A_DRAW, copies = part->job->copies;
  uint64_t *early = part->signs, *late = early + part->job->sign_words;
  for (int64_t row = 0; draw != part->signs_draw && row < part->height; row++) {
    philox4x32_ctr_t words =
        skf_random_words(part->job->sketch.seed, draw, part->top + row, SKF_PURPOSE_SIGNS);
    int64_t first = row * copies, last = first + copies - 1;
    early[first] = early[last] = (uint64_t)words.v[1] << 32 | words.v[0];
    late[first] = late[last] = (uint64_t)words.v[3] << 32 | words.v[2];
  }
  part->signs_draw = draw;
  return run % SKF_SIGNS_IN_A_DRAW < SIGN_BITS ? early : late;
}

/* The roots of some rows' weights, in the form of skf_signed_runs. */
static const double *read_roots(const sketching *job, int64_t first, int64_t count, double *room) {
  skf_reader reader = {.leaves = job->leaves,
                       .block = job->block,
                       .first = first,
                       .count = count,
                       .ahead = &(skf_lookahead){0}};
  skf_read_weights(&reader, room);
  for (int64_t row = count - 1; job->copies == 2 && row >= 0; row--)
    room[2 * row] = room[2 * row + 1] = room[row];
  return room;
}

/* The places of one band that lie in the patch take their terms from `count` runs, which the block
 * has whole unless there is just one. A stretch ends wherever one of the runs wraps around. */
static void add_to_band(patch *part, int32_t band, int64_t first_run, int count) {
  const sketching *job = part->job;
  _Alignas(SKF_LINE) double room[SKF_RUNS_AT_ONCE][2 * WEIGHTED_ROWS];
  bool weighted = job->block->weights.data;
  int64_t run_rows = job->sketch.run, length = skf_band_length(job->sketch, band);
  int64_t start = first_run * run_rows - job->block->first_row; /* in the block */
  int64_t low = skf_max(-start, 0), high = skf_min(run_rows, job->from.rows - start);
  int64_t row = skf_band_start(job->sketch, band);
  int64_t end = row + skf_min(length, part->height), indices[SKF_RUNS_AT_ONCE];
  for (int i = 0; i < count; i++)
    indices[i] = part->top + shift_of(job->sketch, first_run + i, band);
  const uint64_t *signs = signs_of(part, first_run);
  skf_matrix panel = skf_col_range(job->from, part->left, part->width);

  while (row < end) {
    int64_t rows = weighted ? skf_min(end - row, WEIGHTED_ROWS) : end - row;
    int present[SKF_RUNS_AT_ONCE], found = 0;
    for (int i = 0; i < count; i++) {
      if (indices[i] >= length) indices[i] -= length;
      int64_t index = indices[i];
      rows = skf_min(rows, (index < low ? low : index < high ? high : length) - index);
      if (index >= low && index < high) present[found++] = i;
    }
    skf_signed_runs runs = {.count = found == SKF_RUNS_AT_ONCE ? found : 1,
                            .model = skf_row_range(panel, 0, rows),
                            .signs = signs + row * job->copies,
                            .ahead = job->ahead};
    for (int done = 0; done < found; done += runs.count) {
      runs.bit = (int)((first_run + present[done]) % SIGN_BITS);
      for (int k = 0; k < runs.count; k++) {
        int64_t first = start + present[done + k] * run_rows + indices[present[done + k]];
        runs.first[k] = skf_address(panel, first, 0);
        if (weighted) runs.roots[k] = read_roots(job, first, rows, room[k]);
      }
      job->leaves->add_signed(&runs, part->scale, part->sums + row * row_step(job), job->ld);
    }
    for (int i = 0; i < count; i++) indices[i] += rows;
    row += rows;
  }
}

/* Runs that are taken together must have their signs in one word. */
static void add_runs(patch *part, int64_t run, int64_t end_run) {
  const sketching *job = part->job;
  while (run < end_run) {
    int64_t start = run * job->sketch.run - job->block->first_row;
    bool together = job->grouped && run % SKF_RUNS_AT_ONCE == 0 &&
                    run + SKF_RUNS_AT_ONCE <= end_run && start >= 0 &&
                    start + (int64_t)SKF_RUNS_AT_ONCE * job->sketch.run <= job->from.rows;
    int count = together ? SKF_RUNS_AT_ONCE : 1;
    for (int32_t band = 0; band < job->sketch.bands; band++) add_to_band(part, band, run, count);
    run += count;
  }
}

/* Adds up the splits of a patch, which lie one after the other, into the result. */
static void deliver(const patch *part) {
  const sketching *job = part->job;
  for (int64_t split = 1; split < job->splits; split++) {
    const double *more = part->sums + split * job->patch_numbers;
#pragma omp simd
    for (int64_t i = 0; i < job->patch_numbers; i++) part->sums[i] += more[i];
  }
  int64_t parts = skf_parts(job->to.dtype), step = row_step(job);
  int64_t col_step = job->from.layout == SKF_ROW_MAJOR ? parts : job->ld;
  double factor = 1 / sqrt(job->sketch.bands);
  bool add = job->add;
  for (int64_t col = 0; col < part->width; col++)
    for (int64_t half = 0; half < parts; half++) {
      const double *sums = part->sums + col * col_step + half;
      double *out = (double *)skf_address(job->to, part->top, part->left + col) + half;
      for (int64_t row = 0; row < part->height; row++)
        out[row * parts] = (add ? out[row * parts] : 0) + factor * sums[row * step];
    }
}

static void sum_patch(void *shared, int64_t task, int thread) {
  const sketching *job = shared;
  patch part = open_patch(job, task / job->splits, job->splits > 1 ? task : thread);
  _Alignas(SKF_LINE) double scale[WIDEST_PATCH + LINE];
  int64_t parts = skf_parts(job->to.dtype), numbers = part.width * parts;
  for (int64_t i = 0; i < numbers + LINE; i++)
    scale[i] = job->scale && i < numbers ? job->scale[part.left + i / parts] : 1;
  part.scale = scale;
  part.signs = job->signs + 2 * job->sign_words * thread;
  memset(part.sums, 0, job->patch_numbers * sizeof(double));

  int64_t first_run = skf_first_run(job->sketch, job->block), split = task % job->splits;
  int64_t runs = skf_end_run(job->sketch, job->block) - first_run;
  add_runs(&part, first_run + runs * split / job->splits,
           first_run + runs * (split + 1) / job->splits);
  if (job->splits == 1) deliver(&part);
}

static void deliver_splits(void *shared, int64_t index, int thread) {
  (void)thread;
  const sketching *job = shared;
  patch part = open_patch(job, index, index * job->splits);
  deliver(&part);
}

/* The size of the fewest equal parts no larger than `most`, rounded up to a multiple of `unit`. */
static int64_t even_part(int64_t whole, int64_t most, int64_t unit) {
  return skf_min(skf_round_up(skf_ceil_div(whole, skf_ceil_div(whole, most)), unit), whole);
}

/* Real numbers across a patch, which is long in the direction in which the view is contiguous. */
static int64_t widest_patch(const sketching *job) {
  skf_sparse_sign sketch = job->sketch;
  if (job->from.layout == SKF_COLUMN_MAJOR) return LINE;
  if (sketch.bands == 1) return WIDEST_PATCH;
  return skf_min(skf_max(32 * PATCH_NUMBERS / sketch.rows / LINE, 4) * LINE, WIDEST_PATCH / 4);
}

/* To the same place in the next group of runs or, if rows are read several times, to a row that is
 * soon needed. */
static int64_t prefetch_distance(const sketching *job) {
  int64_t entry = skf_entry_bytes(job->from.dtype),
          rows = SKF_RUNS_AT_ONCE * (int64_t)job->sketch.run;
  if (job->from.layout == SKF_ROW_MAJOR && job->sketch.bands > 1)
    rows = skf_ceil_div(1024, job->width * entry);
  return skf_min(rows, job->from.rows) * skf_row_step(job->from) * entry;
}

static void choose_shapes(sketching *job) {
  int64_t parts = skf_parts(job->to.dtype), rows = job->sketch.rows;
  bool row_major = job->from.layout == SKF_ROW_MAJOR;
  job->width = even_part(job->to.cols, widest_patch(job) / parts, row_major ? LINE / parts : 1);
  int64_t numbers = job->width * parts;
  job->height = job->sketch.bands > 1 ? rows : even_part(rows, PATCH_NUMBERS / numbers, LINE);
  job->grouped = job->sketch.run >= (row_major ? 16 : 128);
  job->ahead = prefetch_distance(job);
  job->across = skf_ceil_div(job->to.cols, job->width);
  job->patches = job->across * skf_ceil_div(rows, job->height);
  int64_t split_rows = skf_max(32 * rows, 4 * PATCH_NUMBERS / numbers);
  job->splits = skf_max(skf_min(WANTED_TASKS / job->patches, job->from.rows / split_rows), 1);

  /* An odd number of lines keeps a walk across them from crowding a few sets of the cache. */
  job->copies = row_major ? 1 : parts;
  job->sign_words = skf_round_up(job->height * job->copies + LINE, LINE);
  int64_t lines = skf_ceil_div(row_major ? numbers : job->sign_words, LINE);
  job->ld = (lines > 8 ? lines | 1 : lines) * LINE;
  job->patch_numbers = job->ld * (row_major ? job->height : job->width);
}

/* `job` comes with all the columns of the result, of which the view's start at `first`. */
static skf_status sketch_view(skf_device_state *state, sketching job, skf_matrix view,
                              int64_t first) {
  if (!view.cols) return SKF_OK;
  job.from = view;
  if (view.ld == 1 && view.cols == 1) job.from.layout = SKF_COLUMN_MAJOR;
  job.to = skf_col_range(job.to, first, view.cols);
  if (job.scale) job.scale += first;
  choose_shapes(&job);

  int64_t tasks = job.patches * job.splits;
  int64_t work = view.rows * view.cols * SKF_WORK_TO_LOAD * skf_min(job.sketch.bands + 1, 16);
  int64_t threads = skf_min(skf_threads_for(work), tasks);
  int64_t sum_bytes = (job.splits > 1 ? tasks : threads) * job.patch_numbers * sizeof(double);
  int64_t sign_bytes = threads * 2 * job.sign_words * sizeof(uint64_t);
  skf_mark mark = skf_cpu_mark(state);
  SKF_TRY(skf_cpu_scratch(state, sum_bytes, &job.sums));
  SKF_TRY(skf_cpu_scratch(state, sign_bytes, &job.signs));
  memset(job.signs, 0, sign_bytes);
  skf_run_tasks(sum_patch, &job, tasks, threads);
  if (job.splits > 1) skf_run_tasks(deliver_splits, &job, job.patches, threads);
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}

skf_status skf_cpu_sparse_sketch(skf_device_state *state, skf_sparse_sign sketch,
                                 const skf_rows *rows, const double *scale, bool add,
                                 skf_matrix to) {
  sketching job = {.sketch = sketch,
                   .leaves = state->leaves,
                   .block = rows,
                   .add = add,
                   .to = to,
                   .scale = scale};
  double constant[2] = {rows->lead == SKF_LEAD_ONES, 0};
  skf_matrix lead = {.data = constant,
                     .rows = rows->a.rows,
                     .cols = rows->lead != SKF_LEAD_NONE,
                     .ld = 0, /* every row is the same entry */
                     .layout = SKF_ROW_MAJOR,
                     .dtype = to.dtype};
  SKF_TRY(sketch_view(state, job, lead, 0));
  SKF_TRY(sketch_view(state, job, rows->a, lead.cols));
  return sketch_view(state, job, rows->b, skf_unknowns(rows));
}
