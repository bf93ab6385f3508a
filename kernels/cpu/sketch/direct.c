/* Adds stretches of a few runs at a time straight from the view, to sums in its layout. */
#include "cpu/random.h"
#include "cpu/reader.h"
#include "cpu/sketch/patch.h"

enum { WEIGHTED_ROWS = 512 }; /* whose roots are taken together */

static int64_t shift_of(skf_sparse_sign sketch, int64_t run, int32_t band) {
  return skf_band_shift(sketch, band,
                        skf_random_words(sketch.seed, run, band, SKF_PURPOSE_SHIFTS).v[0]);
}

/* The roots of some rows' weights, in the form of skf_signed_runs. */
static const double *read_roots(const skf_sketching *job, int64_t first, int64_t count,
                                double *room) {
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
static void add_to_band(skf_patch *part, int32_t band, int64_t first_run, int count) {
  const skf_sketching *job = part->job;
  _Alignas(SKF_LINE) double room[SKF_RUNS_AT_ONCE][2 * WEIGHTED_ROWS];
  bool weighted = job->block->weights.data;
  int64_t run_rows = job->sketch.run, length = skf_band_length(job->sketch, band);
  int64_t start = first_run * run_rows - job->block->first_row; /* in the block */
  int64_t low = skf_max(-start, 0), high = skf_min(run_rows, job->from.rows - start);
  int64_t row = skf_band_start(job->sketch, band);
  int64_t end = row + skf_min(length, part->height), indices[SKF_RUNS_AT_ONCE];
  for (int i = 0; i < count; i++)
    indices[i] = part->top + shift_of(job->sketch, first_run + i, band);
  const uint64_t *signs = skf_patch_signs(part, first_run);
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
      runs.bit = (int)((first_run + present[done]) % SKF_SIGN_BITS);
      for (int k = 0; k < runs.count; k++) {
        int64_t first = start + present[done + k] * run_rows + indices[present[done + k]];
        runs.first[k] = skf_address(panel, first, 0);
        if (weighted) runs.roots[k] = read_roots(job, first, rows, room[k]);
      }
      job->leaves->add_signed(&runs, part->scale, part->sums + row * job->row_step,
                              skf_max(job->row_step, job->col_step));
    }
    for (int i = 0; i < count; i++) indices[i] += rows;
    row += rows;
  }
}

/* Runs that are taken together must have their signs in one word. */
void skf_add_runs_directly(skf_patch *part, int64_t run, int64_t end_run) {
  const skf_sketching *job = part->job;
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
