/* Copies a few runs by a few columns to a tile, a row at a time, and lets every band gather from
 * that. So a vector is part of one row, however short the runs are. */
#include <string.h>

#include "cpu/reader.h"
#include "cpu/sketch/patch.h"

enum { PANEL = 32 /* columns */, LISTED_LINES = 4096 };

typedef struct {
  skf_patch *part;
  int64_t first_run, runs;
  int64_t start, low, high; /* the tile starts at this row of the view, which has some of its own */
  double *numbers, *factors, *roots;
  int32_t *shifts; /* by band, then run */
  skf_lookahead ahead;
} tiling;

/* Divides the room, or with none finds its size. */
static int64_t lay_out(const skf_sketching *job, char *room, tiling *self) {
  int64_t rows = skf_round_up(job->tile_runs * job->sketch.run + 1, SKF_STRIP);
  int64_t row_numbers = skf_round_up(skf_min(job->width, PANEL), SKF_LINE_NUMBERS);
  int64_t lengths[] = {rows * row_numbers * skf_parts(job->to.dtype), 2 * rows, rows,
                       LISTED_LINES + 1, job->tile_runs * job->sketch.bands};
  void *arrays[5];
  int64_t bytes = 0;
  for (int i = 0; i < 5; i++) {
    arrays[i] = room ? room + bytes : NULL;
    bytes += skf_round_up(lengths[i] * 8, SKF_LINE);
  }
  *self = (tiling){.numbers = arrays[0],
                   .factors = arrays[1],
                   .roots = arrays[2],
                   .ahead.lines = arrays[3],
                   .shifts = arrays[4]};
  return bytes;
}

int64_t skf_tiled_bytes(const skf_sketching *job) { return lay_out(job, NULL, &(tiling){0}); }

static void draw_shifts(const tiling *self) {
  const skf_sketching *job = self->part->job;
  int64_t total = self->runs * job->sketch.bands, run = 0;
  int32_t band = 0, bands[SKF_COUNTERS];
  skf_counters counters;
  for (int64_t first = 0; first < total; first += SKF_COUNTERS) {
    int count = (int)skf_min(total - first, SKF_COUNTERS);
    for (int i = 0; i < count; i++) {
      skf_set_counter(&counters, i, self->first_run + run, bands[i] = band);
      band += ++run == self->runs;
      run = run == self->runs ? 0 : run;
    }
    job->leaves->draw_words(job->sketch.seed, SKF_PURPOSE_SHIFTS, count, &counters);
    for (int i = 0; i < count; i++)
      self->shifts[first + i] = skf_band_shift(job->sketch, bands[i], counters.words[0][i]);
  }
}

/* Also for the rows that the view lacks, and for the row of zeros. */
static void find_factors(const tiling *self) {
  const skf_sketching *job = self->part->job;
  skf_reader reader = {.leaves = job->leaves,
                       .block = job->block,
                       .first = self->start + self->low,
                       .count = self->high - self->low,
                       .ahead = &(skf_lookahead){0}};
  skf_read_weights(&reader, self->roots);
  for (int64_t row = 0; row <= self->runs * job->sketch.run; row++) {
    bool weighted = reader.roots && row >= self->low && row < self->high;
    self->factors[2 * row] = weighted ? reader.roots[row - self->low] : 1;
    self->factors[2 * row + 1] = -self->factors[2 * row];
  }
}

/* Lists the panel that comes after the one at column `left`. */
static void expect_next(tiling *self, int64_t left) {
  const skf_patch *part = self->part;
  const skf_sketching *job = part->job;
  bool last = left + PANEL >= part->width;
  int64_t rows = job->tile_runs * job->sketch.run, next = last ? 0 : left + PANEL;
  skf_rows view = {.a = job->from, .b = skf_col_range(job->from, 0, 0)};
  skf_reader reader = {.block = &view, .first = self->start + (last ? self->high : self->low)};
  reader.count = skf_min(rows, job->from.rows - reader.first);
  int64_t lines = skf_list_lines(&reader, part->left + next, skf_min(PANEL, part->width - next),
                                 self->ahead.lines, LISTED_LINES);
  int64_t numbers = skf_min(PANEL, part->width - left) * skf_parts(job->to.dtype);
  skf_pace_lookahead(&self->ahead, lines,
                     rows * numbers * (SKF_WORK_TO_LOAD + 4 * (int64_t)job->sketch.bands));
}

static void add_panel(tiling *self, int64_t left, const uint64_t *signs) {
  const skf_patch *part = self->part;
  const skf_sketching *job = part->job;
  int64_t cols = skf_min(PANEL, part->width - left), parts = skf_parts(job->to.dtype);
  int64_t numbers = skf_round_up(cols, SKF_LINE_NUMBERS), step = parts * numbers;
  int64_t rows = self->runs * job->sketch.run, present = self->high - self->low;
  skf_matrix panel = skf_part(job->from, self->start + self->low, part->left + left, present, cols);
  expect_next(self, left);
  memset(self->numbers, 0, self->low * step * sizeof(double));
  memset(self->numbers + self->high * step, 0, (rows + 1 - self->high) * step * sizeof(double));
  job->leaves->load(skf_transposed(panel), NULL, job->scale ? part->scale + left : NULL,
                    (skf_tile){self->numbers + self->low * step, numbers, present * parts, numbers},
                    &self->ahead);
  for (int32_t band = 0; band < job->sketch.bands; band++)
    for (int64_t half = 0; half < parts; half++) {
      int64_t top = skf_band_start(job->sketch, band);
      skf_signed_band terms = {.rows = {self->numbers + half * numbers, numbers, rows + 1, step},
                               .factors = self->factors,
                               .runs = self->runs,
                               .run = job->sketch.run,
                               .length = skf_band_length(job->sketch, band),
                               .shifts = self->shifts + band * self->runs,
                               .signs = signs + top,
                               .bit = (int)(self->first_run % SKF_SIGN_BITS)};
      job->leaves->add_band(&terms, part->sums + top * job->row_step + half * job->part_step + left,
                            job->row_step, &self->ahead);
    }
}

/* The runs of a tile have their signs in one word. */
void skf_add_runs_by_tiles(skf_patch *part, int64_t run, int64_t end_run, char *room) {
  const skf_sketching *job = part->job;
  tiling self;
  lay_out(job, room, &self);
  self.part = part;
  for (; run < end_run; run += self.runs) {
    self.first_run = run;
    self.runs = skf_min(job->tile_runs - run % job->tile_runs, end_run - run);
    self.start = run * job->sketch.run - job->block->first_row;
    self.low = skf_max(-self.start, 0);
    self.high = skf_min(self.runs * job->sketch.run, job->from.rows - self.start);
    draw_shifts(&self);
    find_factors(&self);
    const uint64_t *signs = skf_patch_signs(part, run);
    for (int64_t left = 0; left < part->width; left += PANEL) add_panel(&self, left, signs);
  }
}
