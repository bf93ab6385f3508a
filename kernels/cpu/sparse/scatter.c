/* Products with the transpose of a sparse matrix, from its rows. Parts of those add into sums of
 * their own, and depend on the shape alone, so that the threads do not change the rounding. */
#include <string.h>

#include "cpu/sparse/sparse.h"

/* Entries for each column in a part, or between two emptyings of the running sums: enough for the
 * sweeps over those to cost little. */
enum { ENTRIES_TO_SWEEP = 64 };

typedef struct {
  const skf_sparse_product *product;
  const skf_round_trip *trip; /* NULL for a lone product with the transpose */
  int64_t vector;             /* of that */
  int64_t parts, width;       /* the last of the sums is that of a round trip's squares */
  double *totals;             /* for each part */
  double *running;            /* for each thread: sums, and what the totals have lost */
} scatter_job;

/* Adds a row, or with `sign` -1 its conjugate, times a number. */
SKF_SPECIALISED void add_row(const skf_csr *a, int64_t row, double sign, double real,
                             double imaginary, double *restrict sums) {
  for (int64_t at = skf_row_start(a, row), stop = skf_row_start(a, row + 1); at < stop; at++) {
    double *sum = sums + skf_entry_column(a, at) * skf_parts(a->dtype);
    double first = skf_entry_part(a, at, 0);
    if (skf_is_complex(a->dtype)) {
      double second = skf_entry_part(a, at, 1);
      sum[0] += first * real + second * (-sign * imaginary);
      sum[1] += first * imaginary + second * (sign * real);
    } else {
      sum[0] += first * real;
    }
  }
}

SKF_SPECIALISED void scatter_rows(skf_csr a, const scatter_job *job, int64_t first, int64_t end,
                                  double *restrict sums) {
  skf_matrix vectors = job->product->x;
  const void *x = skf_product_vector(&a, vectors, job->vector);
  int64_t stride = skf_product_stride(vectors);
  double sign = job->product->conjugate ? -1 : 1;
  for (int64_t row = first; row < end; row++) {
    skf_prefetch_entries(&a, skf_row_start(&a, row), skf_row_start(&a, row + 1));
    add_row(&a, row, sign, skf_real_at(x, vectors.dtype, row * stride),
            skf_is_complex(a.dtype) ? skf_real_at(x, vectors.dtype, row * stride + 1) : 0, sums);
  }
}

SKF_SPECIALISED void travel_rows(skf_csr a, const scatter_job *job, int64_t first, int64_t end,
                                 double *restrict sums) {
  const skf_round_trip trip = *job->trip;
  int64_t parts = skf_parts(a.dtype);
  void *y = trip.out.y.data;
  double squares = 0, sign = trip.out.conjugate ? 1 : -1;
  for (int64_t row = first; row < end; row++) {
    double sum[2], factor = trip.diagonal ? skf_real_at(trip.diagonal, a.dtype, row) : 1;
    skf_multiply_row(&a, &trip.out, row, trip.out.x.data, a.dtype, parts, sum);
    for (int64_t part = 0; part < parts; part++) {
      double kept = trip.keep * skf_real_at(y, a.dtype, row * parts + part);
      skf_set_real(y, a.dtype, row * parts + part, factor * (sum[part] + trip.offset[part]) + kept);
      sum[part] = skf_real_at(y, a.dtype, row * parts + part);
      squares += sum[part] * sum[part];
    }
    add_row(&a, row, sign, factor * sum[0], factor * sum[1], sums);
  }
  sums[job->width - 1] = squares;
}

static int64_t pitch_of(const scatter_job *job) {
  const int64_t line = 16;
  return skf_round_up(job->width, line) + line;
}

static void scatter_part(void *user, int64_t part, int thread) {
  const scatter_job *job = user;
  const skf_csr *a = &job->product->a;
  int64_t pitch = pitch_of(job), end = skf_stretch_start(a, part + 1, job->parts);
  double *totals = job->totals + part * pitch;
  double *sums = job->running + 2 * pitch * thread, *lost = sums + pitch;
  double rows_to_sweep = (double)ENTRIES_TO_SWEEP * a->cols * a->rows / (a->entries + 1);
  int64_t step = skf_max(4 * SKF_PLAIN_RUN, (int64_t)rows_to_sweep);
  int64_t first = skf_stretch_start(a, part, job->parts);
  bool single_run = end - first <= 2 * step;
  memset(totals, 0, job->width * sizeof *totals);
  if (single_run) {
    sums = totals;
    step *= 2;
  } else {
    memset(sums, 0, 2 * pitch * sizeof *sums);
  }
  for (; first < end; first += step) {
    if (job->trip)
      SKF_WITH_TYPES(travel_rows, *a, job, first, skf_min(first + step, end), sums);
    else
      SKF_WITH_TYPES(scatter_rows, *a, job, first, skf_min(first + step, end), sums);
    if (single_run) return;
    for (int64_t j = 0; j < job->width; j++) skf_absorb(sums[j], &totals[j], &lost[j]);
    memset(sums, 0, job->width * sizeof *sums);
  }
}

/* A large matrix accepts some more sweeps, so that more threads can share it. */
static int64_t count_parts(const skf_csr *a) {
  const int64_t most_parts = 64, least = 1 << 13, ample = 1 << 20;
  int64_t wanted = ENTRIES_TO_SWEEP * a->cols, parts = a->entries < 2 * least ? 1 : 2;
  wanted = skf_max(skf_min(wanted, skf_max(wanted / 4, ample)), least);
  while (parts < most_parts && a->entries / (2 * parts) >= wanted) parts *= 2;
  return parts;
}

/* Writes one vector of `to`, and a round trip's squares. */
static skf_status scatter(skf_device_state *state, scatter_job job, skf_matrix to) {

  const skf_csr *a = &job.product->a;
  int64_t parts = skf_parts(a->dtype);
  int64_t work = (a->entries + a->rows) * parts * (job.trip ? 2 : 1);
  job.width = a->cols * parts + 1;
  job.parts = count_parts(a);
  int64_t threads = skf_min(skf_sparse_threads(work), job.parts), pitch = pitch_of(&job);
  skf_mark mark = skf_cpu_mark(state);
  SKF_TRY(skf_cpu_scratch(state, job.parts * pitch * sizeof(double), &job.totals));
  SKF_TRY(skf_cpu_scratch(state, 2 * threads * pitch * sizeof(double), &job.running));
  skf_run_tasks(scatter_part, &job, job.parts, threads);
  for (int64_t part = 1; part < job.parts; part++)
    for (int64_t j = 0; j < job.width; j++) job.totals[j] += job.totals[part * pitch + j];
  void *y = skf_product_vector(a, to, job.vector);
  for (int64_t col = 0, stride = skf_product_stride(to); col < a->cols; col++)
    for (int64_t part = 0; part < parts; part++)
      skf_set_real(y, to.dtype, col * stride + part, job.totals[col * parts + part]);
  if (job.trip) *job.trip->squares = job.totals[job.width - 1];
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}

skf_status skf_cpu_sparse_scatter(skf_device_state *state, const skf_sparse_product *product) {
  for (int64_t vector = 0; vector < skf_product_vectors(product); vector++)
    SKF_TRY(scatter(state, (scatter_job){product, .vector = vector}, product->y));
  return SKF_OK;
}

skf_status skf_cpu_sparse_round_trip(skf_device_state *state, const skf_round_trip *trip) {
  return scatter(state, (scatter_job){&trip->out, .trip = trip}, trip->back);
}
