/* Cuts each step into pieces of a fixed size, and adds their results up in a fixed order. */
#include "cpu/vectors/vectors.h"

#include <string.h>

#include "cpu/bands.h"

/* A real number that is only streamed costs about as much as this many multiply-adds, less what a
 * second thread would lose by fetching it from the first one's cache. */
enum { PIECE_ROWS = 1024, STREAM_WORK = 4, SCATTER_WORK = 16 };

typedef struct {
  int64_t first, count, col;
  double *results; /* two places, if the step has any */
} piece;

typedef struct step {
  skf_matrix from, to, diagonals;
  const skf_sum *sum;
  skf_picking picking;

  double *results[2]; /* a number for each column, or NULL */
  bool greatest;      /* pieces' results are compared, not added */

  /* Set by `run`. */
  void (*body)(const struct step *job, piece where);
  int64_t rows, pieces;
  double *partial;
} step;

typedef void step_body(const step *job, piece where);

#define SKF_COPIED_FILE "cpu/vectors/pieces.inc"
#include "cpu/copies.inc"

static void run_piece(void *shared, int64_t task, int thread) {
  (void)thread;
  const step *job = shared;
  int64_t first = task % job->pieces * PIECE_ROWS;
  piece where = {first, skf_min(PIECE_ROWS, job->rows - first), task / job->pieces,
                 job->partial ? job->partial + 2 * task : NULL};
  job->body(job, where);
}

static void run_column(void *shared, int64_t col, int thread) {
  (void)thread;
  const step *job = shared;
  job->body(job, (piece){0, job->from.rows, .col = col});
}

static void gather_results(const step *job, int which, int64_t cols) {
  for (int64_t col = 0; col < cols; col++) {
    double total = 0;
    for (int64_t task = col * job->pieces; task < (col + 1) * job->pieces; task++) {
      double part = job->partial[2 * task + which];
      total = job->greatest ? fmax(total, part) : total + part;
    }
    job->results[which][col] = total;
  }
}

static skf_status run(skf_device_state *state, step_body *body, int64_t rows, step job) {
  skf_mark mark = skf_cpu_mark(state);
  job.body = body;
  job.rows = rows;
  job.pieces = skf_ceil_div(rows, PIECE_ROWS);
  int64_t cols = job.to.cols, tasks = job.pieces * cols;
  if (job.results[0]) SKF_TRY(skf_cpu_scratch(state, 2 * tasks * sizeof(double), &job.partial));
  int64_t reals = rows * cols * skf_parts(job.to.dtype) * skf_max(job.diagonals.cols, 1);
  skf_run_bands(run_piece, &job, tasks, skf_threads_for(reals * STREAM_WORK));
  for (int which = 0; which < 2 && job.results[which]; which++) gather_results(&job, which, cols);
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}

static skf_status combine(skf_device_state *state, const skf_sum *sum, skf_matrix to,
                          double *squares) {
  step job = {.sum = sum, .to = to};
  job.results[0] = squares;
  return run(state, SKF_COPY_FOR(combine, to), to.rows, job);
}

static skf_status dots(skf_device_state *state, skf_matrix x, skf_matrix y, double *real,
                       double *imaginary) {
  step job = {.from = x, .to = y};
  job.results[0] = real;
  job.results[1] = imaginary;
  return run(state, SKF_COPY_FOR(dots, x), x.rows, job);
}

static skf_status find_maxima(skf_device_state *state, skf_matrix x, double *maxima) {
  step job = {.from = x, .to = x, .greatest = true};
  job.results[0] = maxima;
  return run(state, SKF_COPY_FOR(maxima, x), x.rows, job);
}

static skf_status spread(skf_device_state *state, skf_matrix diagonals, skf_matrix one,
                         skf_matrix many) {
  return run(state, SKF_COPY_FOR(spread, one), one.rows,
             (step){.diagonals = diagonals, .from = one, .to = many});
}

static skf_status merge(skf_device_state *state, skf_matrix diagonals, skf_matrix many,
                        skf_matrix one) {
  return run(state, SKF_COPY_FOR(merge, one), one.rows,
             (step){.diagonals = diagonals, .from = many, .to = one});
}

static skf_status gather(skf_device_state *state, skf_picking picking, skf_matrix from,
                         skf_matrix to) {
  return run(state, SKF_COPY_FOR(gather, to), to.rows,
             (step){.picking = picking, .from = from, .to = to});
}

static skf_status scatter(skf_device_state *state, skf_picking picking, skf_matrix from,
                          skf_matrix to) {
  if (picking.firsts || from.rows < to.rows) SKF_TRY(combine(state, &(skf_sum){0}, to, NULL));
  step job = {.picking = picking, .from = from, .to = to};
  if (!picking.firsts) return run(state, SKF_COPY_FOR(scatter, to), from.rows, job);
  /* Rows that repeat are added in their order, so a column is one piece. */
  job.body = SKF_COPY_FOR(scatter, to);
  skf_run_bands(run_column, &job, to.cols, skf_threads_for(from.rows * to.cols * SCATTER_WORK));
  return SKF_OK;
}

const skf_vector_ops skf_cpu_vectors = {.combine = combine,
                                        .dots = dots,
                                        .maxima = find_maxima,
                                        .spread = spread,
                                        .merge = merge,
                                        .gather = gather,
                                        .scatter = scatter,
                                        .convert = skf_cpu_convert,
                                        .multiply = skf_cpu_multiply_blocks};
