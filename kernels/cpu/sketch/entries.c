/* The operations that work an entry at a time. Each task takes a few rows, or one column. */
#include "cpu/reader.h"
#include "cpu/sketch/sketch.h"
#include "cpu/tasks.h"

enum { TASK_ROWS = SKF_STRIP, NORMAL_WORK = 60, ENTRY_WORK = 20 };

typedef struct {
  skf_reader reader; /* of no rows yet */
  skf_picks picks;
  skf_matrix to;
} picking;

static void add_some_picks(void *shared, int64_t task, int thread) {
  (void)thread;
  enum { COLUMNS = 16 };
  const picking *job = shared;
  _Alignas(SKF_LINE) double numbers[TASK_ROWS * 2 * COLUMNS], roots[TASK_ROWS];
  double factors[TASK_ROWS];
  int64_t rows[TASK_ROWS], places[TASK_ROWS], parts = skf_parts(job->to.dtype);
  skf_reader reader = job->reader;
  int64_t count = 0;
  for (int64_t k = task * TASK_ROWS; k < skf_min((task + 1) * TASK_ROWS, job->picks.count); k++) {
    int64_t row = job->picks.rows[k] - reader.block->first_row;
    if (row < 0 || row >= reader.block->a.rows) continue;
    rows[count] = row;
    factors[count] = sqrt(job->picks.weights[k]);
    places[count++] = k;
  }
  if (!count) return;
  reader.picks = rows;
  reader.count = count;
  skf_read_weights(&reader, roots);
  for (int64_t left = 0; left < job->to.cols; left += COLUMNS) {
    skf_tile tile = {numbers, TASK_ROWS, skf_min(COLUMNS, job->to.cols - left) * parts, TASK_ROWS};
    skf_read_columns(&reader, left, tile);
    for (int64_t col = 0; col < tile.cols; col++) {
      double *out = skf_cpu_column(job->to, left + col / parts) + col % parts;
      for (int64_t i = 0; i < count; i++)
        out[places[i] * parts] += factors[i] * numbers[col * tile.ld + i];
    }
  }
}

skf_status skf_cpu_add_picks(skf_device_state *state, skf_picks picks, const skf_rows *rows,
                             const double *scale, skf_matrix to) {
  picking job = {{.leaves = state->leaves, .block = rows, .scale = scale}, picks, to};
  skf_run_tasks(add_some_picks, &job, skf_ceil_div(picks.count, TASK_ROWS),
                skf_threads_for(picks.count * to.cols * ENTRY_WORK));
  return SKF_OK;
}

typedef struct {
  const skf_leaves *leaves;
  uint64_t seed;
  int64_t first_row;
  skf_matrix to;
  int64_t pairs; /* in a column */
} drawing;

/* Pairs are numbered through all the columns. */
static void draw_pairs(void *shared, int64_t task, int thread) {
  (void)thread;
  const drawing job = *(const drawing *)shared;
  int64_t first = task * SKF_COUNTERS, parts = skf_parts(job.to.dtype);
  int count = (int)skf_min(job.pairs * job.to.cols - first, SKF_COUNTERS);
  _Alignas(SKF_LINE) double normals[2][SKF_COUNTERS];
  double *entries[SKF_COUNTERS];
  bool whole[SKF_COUNTERS];
  skf_counters drawn;
  for (int64_t i = 0, col = first / job.pairs, pair = first % job.pairs; i < count; i++) {
    skf_set_counter(&drawn, (int)i, job.first_row + col, pair);
    entries[i] = (double *)job.to.data + (col * job.to.ld + 2 * pair) * parts;
    whole[i] = 2 * pair + 1 < job.to.rows;
    col += ++pair == job.pairs;
    pair = pair == job.pairs ? 0 : pair;
  }
  job.leaves->draw_words(job.seed, SKF_PURPOSE_NORMALS, count, &drawn);
  job.leaves->make_normals(&drawn, count, normals[0], normals[1]);
  for (int i = 0; i < count; i++)
    for (int member = 0; member <= whole[i]; member++) {
      entries[i][member * parts + parts - 1] = 0;
      entries[i][member * parts] = normals[member][i];
    }
}

skf_status skf_cpu_draw_normals(skf_device_state *state, uint64_t seed, int64_t first_row,
                                skf_matrix to) {
  drawing job = {state->leaves, seed, first_row, to, skf_ceil_div(to.rows, 2)};
  skf_run_tasks(draw_pairs, &job, skf_ceil_div(job.pairs * to.cols, SKF_COUNTERS),
                skf_threads_for(to.rows * to.cols * NORMAL_WORK));
  return SKF_OK;
}
