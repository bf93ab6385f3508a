/* Dense blocks, scores and sketches of sparse rows. */
#include <string.h>

#include "cpu/random.h"
#include "cpu/sparse/sparse.h"

skf_status skf_cpu_sparse_expand(skf_device_state *state, const skf_csr *a, int64_t first,
                                 skf_matrix to) {
  (void)state;
  for (int64_t row = 0; row < to.rows; row++) {
    memset(skf_address(to, row, 0), 0, to.cols * skf_entry_bytes(to.dtype));
    int64_t end = skf_row_start(a, first + row + 1);
    for (int64_t entry = skf_row_start(a, first + row); entry < end; entry++)
      skf_expand_entry(a, entry, to, row);
  }
  return SKF_OK;
}

typedef struct {
  const skf_leaves *leaves;
  const skf_sparse_rows *rows;
  const double *scale;
  const skf_real_basis *basis;
  double *squares;
  int64_t parts, pitch;
  /* Room for a row's terms, and for their rows of W, for each thread. */
  skf_row_term *terms;
  double *factors;
  const double **mixed;
} squares_job;

/* Apart from the reading of rows, so that it is compiled only once. */
static __attribute__((noinline)) double square_terms(const squares_job *job,
                                                     const skf_sparse_row *row, int thread) {
  const skf_row_term *terms = job->terms + thread * job->pitch;
  double square, *factors = job->factors + thread * job->pitch;
  const double **mixed = job->mixed + thread * job->pitch;
  if (skf_try_row_square(job->rows, row, job->scale, terms, job->basis, &square)) return square;
  for (int64_t at = 0; at < row->terms; at++) {
    factors[at] = terms[at].value;
    mixed[at] = job->basis->w + terms[at].column * job->basis->length;
  }
  return job->leaves->mixture_square(mixed, factors, row->terms, job->basis->length);
}

SKF_SPECIALISED void square_rows(skf_csr a, const squares_job *job, int64_t part, int thread) {
  const skf_sparse_rows rows = {a, job->rows->dense, 0};
  skf_row_term *terms = job->terms + thread * job->pitch;
  int64_t end = skf_stretch_start(&job->rows->a, part + 1, job->parts);
  for (int64_t i = skf_stretch_start(&job->rows->a, part, job->parts); i < end; i++) {
    skf_sparse_row row = skf_open_row(&a, &rows.dense, i);
    for (int64_t at = 0; at < row.terms; at++)
      terms[at] = skf_scaled_term(&rows, &row, job->scale, at);
    job->squares[i] = square_terms(job, &row, thread);
  }
}

static void square_part(void *user, int64_t part, int thread) {
  const squares_job *job = user;
  SKF_WITH_TYPES(square_rows, job->rows->a, job, part, thread);
}

skf_status skf_cpu_sparse_row_squares(skf_device_state *state, const skf_sparse_rows *rows,
                                      const double *scale, const skf_real_basis *basis,
                                      double *squares) {
  const int64_t part_size = 1 << 13, line = 16;
  int64_t work = rows->a.entries + rows->a.rows;
  int64_t threads = skf_sparse_threads(work * (1 + basis->length / 64));
  /* No row is longer than the root of the sum of the squared lengths. */
  int64_t others = skf_width(&rows->dense) - rows->a.cols;
  int64_t most_terms = ((int64_t)sqrt((double)rows->pairs) + 1 + others) * skf_parts(rows->a.dtype);
  squares_job job = {.leaves = state->leaves,
                     .rows = rows,
                     .scale = scale,
                     .basis = basis,
                     .parts = 1 + work / part_size,
                     .pitch = skf_min(skf_real_width(rows), most_terms) + line};
  job.squares = squares;
  skf_mark mark = skf_cpu_mark(state);
  SKF_TRY(skf_cpu_scratch(state, threads * job.pitch * sizeof *job.terms, &job.terms));
  SKF_TRY(skf_cpu_scratch(state, threads * job.pitch * sizeof *job.factors, &job.factors));
  SKF_TRY(skf_cpu_scratch(state, threads * job.pitch * sizeof *job.mixed, &job.mixed));
  skf_run_tasks(square_part, &job, job.parts, threads);
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}

/* A task owns up to this many places of one band. */
enum { PLACES = 256 };

typedef struct {
  const skf_sparse_rows *rows;
  skf_sparse_sign sketch;
  const double *scale;
  skf_matrix to;
  int64_t stretches;      /* of places, in each band */
  int64_t first, end_run; /* runs that share their draws of signs */
} sketch_job;

SKF_SPECIALISED void sketch_runs(skf_csr a, const sketch_job *job, int64_t task) {
  const skf_sparse_rows rows = {a, job->rows->dense, 0};
  skf_sparse_sign sketch = job->sketch;
  int32_t band = (int32_t)(task / job->stretches),
          first = (int32_t)(task % job->stretches * PLACES);
  int32_t count = (int32_t)skf_min(PLACES, skf_band_length(sketch, band) - first);
  double size = 1 / sqrt(sketch.bands);
  philox4x32_ctr_t signs[PLACES];
  for (int32_t i = 0; i < count; i++)
    signs[i] = skf_random_words(sketch.seed, job->first / SKF_SIGNS_IN_A_DRAW,
                                skf_band_start(sketch, band) + first + i, SKF_PURPOSE_SIGNS);
  for (int64_t run = job->first; run < job->end_run; run++) {
    uint32_t word = skf_random_words(sketch.seed, run, band, SKF_PURPOSE_SHIFTS).v[0];
    int32_t shift = skf_band_shift(sketch, band, word);
    for (int32_t i = 0; i < count; i++)
      skf_add_signed_row(&rows, sketch, band, first + i, run, shift, signs[i].v, job->scale, size,
                         job->to);
  }
}

static void sketch_stretch(void *user, int64_t task, int thread) {
  (void)thread;
  const sketch_job *job = user;
  SKF_WITH_TYPES(sketch_runs, job->rows->a, job, task);
}

/* All bands take the same runs before going on, so that the rows are read from memory once. */
skf_status skf_cpu_sparse_signs(skf_device_state *state, skf_sparse_sign sketch,
                                const skf_sparse_rows *rows, const double *scale, skf_matrix to) {
  (void)state;
  sketch_job job = {rows, sketch, scale, to, skf_ceil_div(sketch.run + 1LL, PLACES), 0, 0};
  int64_t end = skf_end_run(sketch, &rows->dense);
  for (job.first = skf_first_run(sketch, &rows->dense); job.first < end; job.first = job.end_run) {
    job.end_run = skf_min(skf_round_up(job.first + 1, SKF_SIGNS_IN_A_DRAW), end);
    int64_t work = (job.end_run - job.first) * sketch.rows * (1 + rows->a.entries / rows->a.rows);
    skf_run_tasks(sketch_stretch, &job, sketch.bands * job.stretches, skf_sparse_threads(work));
  }
  return SKF_OK;
}

skf_status skf_cpu_sparse_picks(skf_device_state *state, skf_picks picks,
                                const skf_sparse_rows *rows, const double *scale, skf_matrix to) {
  (void)state;
  for (int64_t pick = 0; pick < picks.count; pick++)
    skf_add_sparse_pick(rows, picks, pick, scale, to);
  return SKF_OK;
}
