/* Plans the sparse sign sketch of each view, and sums up its patches. When those are few the runs
 * are split as well, in a way that does not follow the threads. */
#include <string.h>

#include "cpu/sketch/patch.h"
#include "cpu/tasks.h"

enum {
  LINE = SKF_LINE_NUMBERS,
  WIDEST_PATCH = 1024, /* real numbers */
  PATCH_NUMBERS = 32768,
  WANTED_TASKS = 64
};

static skf_patch open_patch(const skf_sketching *job, int64_t index, int64_t slot) {
  int64_t top = index / job->across * job->height, left = index % job->across * job->width;
  return (skf_patch){.job = job,
                     .top = top,
                     .left = left,
                     .height = skf_min(job->height, job->to.rows - top),
                     .width = skf_min(job->width, job->to.cols - left),
                     .sums = job->sums + slot * job->patch_numbers,
                     .signs_draw = -1};
}

const uint64_t *skf_patch_signs(skf_patch *part, int64_t run) {
  const skf_sketching *job = part->job;
  int64_t draw = run / SKF_SIGNS_IN_A_DRAW;
  uint64_t *early = part->signs, *late = early + job->sign_words;
  skf_counters drawn;
  for (int64_t top = 0; draw != part->signs_draw && top < part->height; top += SKF_COUNTERS) {
    int count = (int)skf_min(part->height - top, SKF_COUNTERS);
    for (int i = 0; i < count; i++) skf_set_counter(&drawn, i, draw, part->top + top + i);
    job->leaves->draw_words(job->sketch.seed, SKF_PURPOSE_SIGNS, count, &drawn);
    for (int i = 0; i < count; i++) {
      int64_t first = (top + i) * job->copies, last = first + job->copies - 1;
      early[first] = early[last] = skf_drawn_bits(&drawn, i, 0);
      late[first] = late[last] = skf_drawn_bits(&drawn, i, 1);
    }
  }
  part->signs_draw = draw;
  return run % SKF_SIGNS_IN_A_DRAW < SKF_SIGN_BITS ? early : late;
}

/* Adds up the splits of a patch, which lie one after the other, into the result. */
static void deliver(const skf_patch *part) {
  const skf_sketching *job = part->job;
  for (int64_t split = 1; split < job->splits; split++) {
    const double *more = part->sums + split * job->patch_numbers;
#pragma omp simd
    for (int64_t i = 0; i < job->patch_numbers; i++) part->sums[i] += more[i];
  }
  int64_t parts = skf_parts(job->to.dtype), step = job->row_step;
  double factor = 1 / sqrt(job->sketch.bands);
  bool add = job->add;
  /* Sums that lie by rows are turned a few at a time, which then stay in the first-level cache. */
  int64_t height = step > job->col_step ? 4 * LINE : part->height;
  for (int64_t top = 0; top < part->height; top += height)
    for (int64_t col = 0; col < part->width; col++) {
      const double *sums = part->sums + col * job->col_step;
      double *out = skf_address(job->to, part->top, part->left + col);
      int64_t end = skf_min(top + height, part->height);
      for (int64_t half = 0; half < parts; half++, out++, sums += job->part_step)
        for (int64_t row = top; row < end; row++)
          out[row * parts] = (add ? out[row * parts] : 0) + factor * sums[row * step];
    }
}

static void sum_patch(void *shared, int64_t task, int thread) {
  const skf_sketching *job = shared;
  skf_patch part = open_patch(job, task / job->splits, job->splits > 1 ? task : thread);
  _Alignas(SKF_LINE) double scale[WIDEST_PATCH + LINE];
  int64_t parts = job->tile_runs ? 1 : skf_parts(job->to.dtype), numbers = part.width * parts;
  for (int64_t i = 0; i < numbers + LINE; i++)
    scale[i] = job->scale && i < numbers ? job->scale[part.left + i / parts] : 1;
  part.scale = scale;
  part.signs = memset(job->rooms + thread * job->room_bytes, 0, 16 * job->sign_words);
  memset(part.sums, 0, job->patch_numbers * sizeof(double));

  int64_t first_run = skf_first_run(job->sketch, job->block), split = task % job->splits;
  int64_t runs = skf_end_run(job->sketch, job->block) - first_run;
  int64_t run = first_run + runs * split / job->splits;
  int64_t end_run = first_run + runs * (split + 1) / job->splits;
  if (job->tile_runs)
    skf_add_runs_by_tiles(&part, run, end_run, (char *)(part.signs + 2 * job->sign_words));
  else
    skf_add_runs_directly(&part, run, end_run);
  if (job->splits == 1) deliver(&part);
}

static void deliver_splits(void *shared, int64_t index, int thread) {
  (void)thread;
  const skf_sketching *job = shared;
  skf_patch part = open_patch(job, index, index * job->splits);
  deliver(&part);
}

/* The size of the fewest equal parts no larger than `most`, rounded up to a multiple of `unit`. */
static int64_t even_part(int64_t whole, int64_t most, int64_t unit) {
  return skf_min(skf_round_up(skf_ceil_div(whole, skf_ceil_div(whole, most)), unit), whole);
}

/* Real numbers across a patch, which is long in the direction in which the view is contiguous. */
static int64_t widest_patch(const skf_sketching *job) {
  skf_sparse_sign sketch = job->sketch;
  if (job->tile_runs) return skf_min(skf_max(2 * PATCH_NUMBERS / sketch.rows / 32, 1) * 32, 256);
  if (job->from.layout == SKF_COLUMN_MAJOR) return LINE;
  if (sketch.bands == 1) return WIDEST_PATCH;
  return skf_min(skf_max(32 * PATCH_NUMBERS / sketch.rows / LINE, 4) * LINE, WIDEST_PATCH / 4);
}

/* To the same place in the next group of runs or, if rows are read several times, to a row that is
 * soon needed. */
static int64_t prefetch_distance(const skf_sketching *job) {
  int64_t entry = skf_entry_bytes(job->from.dtype),
          rows = SKF_RUNS_AT_ONCE * (int64_t)job->sketch.run;
  if (job->from.layout == SKF_ROW_MAJOR && job->sketch.bands > 1)
    rows = skf_ceil_div(1024, job->width * entry);
  return skf_min(rows, job->from.rows) * skf_row_step(job->from) * entry;
}

/* How many runs to put in a tile, or 0 if adding them directly is quicker. Copying repays with
 * several bands, and most where the direct way's vectors would run down short columns. */
static int64_t runs_in_a_tile(const skf_sketching *job) {
  const int64_t tile_rows = 256;
  bool down_columns = job->from.layout == SKF_COLUMN_MAJOR && job->from.cols >= LINE;
  if (job->sketch.run >= (job->sketch.bands < 3 ? 16 : down_columns ? 320 : 48)) return 0;
  int64_t runs = 8;
  while (runs < SKF_SIGN_BITS && 2 * runs * job->sketch.run <= tile_rows) runs *= 2;
  return runs;
}

/* An odd number of lines keeps a walk across them from crowding a few sets of the cache. */
static int64_t padded(int64_t numbers) {
  int64_t lines = skf_ceil_div(numbers, LINE);
  return (lines > 8 ? lines | 1 : lines) * LINE;
}

/* Tiles keep the real and imaginary parts of a row apart. */
static void lay_out_sums(skf_sketching *job, bool by_rows) {
  int64_t parts = skf_parts(job->to.dtype);
  job->copies = by_rows ? 1 : parts;
  job->sign_words = skf_round_up(job->height * job->copies + LINE, LINE);
  job->part_step = job->tile_runs ? skf_round_up(job->width, LINE) : 1;
  job->col_step = job->tile_runs ? 1 : by_rows ? parts : padded(job->sign_words);
  job->row_step = by_rows ? padded(parts * skf_max(job->width, job->part_step)) : parts;
  job->patch_numbers = by_rows ? job->row_step * job->height : job->col_step * job->width;
}

static void choose_shapes(skf_sketching *job) {
  int64_t parts = skf_parts(job->to.dtype), rows = job->sketch.rows;
  job->tile_runs = runs_in_a_tile(job);
  bool by_rows = job->from.layout == SKF_ROW_MAJOR || job->tile_runs;
  int64_t unit = job->tile_runs ? LINE : by_rows ? LINE / parts : 1;
  job->width = even_part(job->to.cols, widest_patch(job) / parts, unit);
  int64_t numbers = job->width * parts;
  bool whole = job->sketch.bands > 1 || job->tile_runs;
  job->height = whole ? rows : even_part(rows, PATCH_NUMBERS / numbers, LINE);
  job->grouped = job->sketch.run >= (by_rows ? 16 : 128);
  job->ahead = prefetch_distance(job);
  job->across = skf_ceil_div(job->to.cols, job->width);
  job->patches = job->across * skf_ceil_div(rows, job->height);
  int64_t split_rows = skf_max(32 * rows, 4 * PATCH_NUMBERS / numbers / job->sketch.bands);
  job->splits = skf_max(skf_min(WANTED_TASKS / job->patches, job->from.rows / split_rows), 1);
  lay_out_sums(job, by_rows);
  job->room_bytes = 16 * job->sign_words + (job->tile_runs ? skf_tiled_bytes(job) : 0);
}

/* `job` comes with all the columns of the result, of which the view's start at `first`. */
static skf_status sketch_view(skf_device_state *state, skf_sketching job, skf_matrix view,
                              int64_t first) {
  if (!view.cols) return SKF_OK;
  job.from = view;
  if (view.ld == 1 && view.cols == 1) job.from.layout = SKF_COLUMN_MAJOR;
  job.to = skf_col_range(job.to, first, view.cols);
  if (job.scale) job.scale += first;
  choose_shapes(&job);

  int64_t tasks = job.patches * job.splits;
  int64_t work =
      view.rows * (view.cols + LINE) * SKF_WORK_TO_LOAD * skf_min(job.sketch.bands + 1, 16);
  int64_t threads = skf_min(skf_threads_for(work), tasks);
  int64_t sum_bytes = (job.splits > 1 ? tasks : threads) * job.patch_numbers * sizeof(double);
  skf_mark mark = skf_cpu_mark(state);
  SKF_TRY(skf_cpu_scratch(state, sum_bytes, &job.sums));
  SKF_TRY(skf_cpu_scratch(state, threads * job.room_bytes, &job.rooms));
  skf_run_tasks(sum_patch, &job, tasks, threads);
  if (job.splits > 1) skf_run_tasks(deliver_splits, &job, job.patches, threads);
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}

skf_status skf_cpu_sparse_sketch(skf_device_state *state, skf_sparse_sign sketch,
                                 const skf_rows *rows, const double *scale, bool add,
                                 skf_matrix to) {
  skf_sketching job = {.sketch = sketch,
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
