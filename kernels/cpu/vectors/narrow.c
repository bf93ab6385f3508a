/* Products in double precision with a matrix in single, which BLAS lacks. A complex matrix is read
 * as a real one of twice the height, and meets two real vectors for each complex one. */
#include <string.h>

#include "cpu/bands.h"
#include "cpu/vectors/vectors.h"

/* GROUP columns are read together. A task of a plain product has at most BAND numbers of each. */
enum { GROUP = 4, LANES = 4, BAND = 2048, CACHE_LINE_NUMBERS = 16, ENTRY_WORK = 8 };

typedef double lanes __attribute__((vector_size(LANES * sizeof(double)), aligned(8), may_alias));
#define WIDENED(numbers) ((lanes){(numbers)[0], (numbers)[1], (numbers)[2], (numbers)[3]})
#define INLINED static inline __attribute__((always_inline))

typedef struct {
  skf_matrix a, x, y;
  int64_t parts, height; /* the latter counts the numbers in a column of `a` */
  int64_t band;          /* 0 for a transposed product */
  double *vectors;       /* for that: `height` numbers for each part of each result */
} product;

/* The last column stands in for any past the end. */
INLINED void find_group(const product *job, int64_t first, int64_t top, const float **columns) {
  for (int64_t k = 0; k < GROUP; k++)
    columns[k] = (const float *)skf_address(job->a, 0, skf_min(first + k, job->a.cols - 1)) + top;
}

/* A constant `parts` keeps the sums in registers. */
INLINED void dot_group(const product *job, int64_t first, int64_t col, int parts) {
  const int64_t height = job->height, whole = height / LANES * LANES;
  const double *in = job->vectors + col * parts * height;
  double *to = skf_address(job->y, first, col);
  const float *columns[GROUP];
  lanes sums[GROUP][2] = {0};
  find_group(job, first, 0, columns);
  for (int64_t i = 0; i < whole; i += LANES)
    for (int k = 0; k < GROUP; k++)
      for (int part = 0; part < parts; part++)
        sums[k][part] += WIDENED(columns[k] + i) * *(const lanes *)(in + part * height + i);
  for (int k = 0; k < GROUP; k++)
    for (int part = 0; part < parts; part++) {
      const lanes all = sums[k][part];
      double sum = (all[0] + all[1]) + (all[2] + all[3]);
      for (int64_t i = whole; i < height; i++) sum += columns[k][i] * in[part * height + i];
      if (first + k < job->a.cols) to[k * parts + part] = sum;
    }
}

/* Columns that meet only zeros are not read. */
INLINED void add_group(const product *job, const double *x, int64_t first, int64_t top,
                       int64_t height, double sums[2][BAND], int parts) {
  const int64_t whole = height / LANES * LANES;
  const float *columns[GROUP];
  double factors[GROUP][2];
  bool any = false;
  for (int k = 0; k < GROUP; k++)
    for (int part = 0; part < parts; part++) {
      factors[k][part] = first + k < job->a.cols ? x[(first + k) * parts + part] : 0;
      any |= factors[k][part] != 0;
    }
  if (!any) return;
  find_group(job, first, top, columns);
  for (int64_t i = 0; i < whole; i += LANES) {
    lanes entries[GROUP];
    for (int k = 0; k < GROUP; k++) entries[k] = WIDENED(columns[k] + i);
    for (int part = 0; part < parts; part++)
      for (int k = 0; k < GROUP; k++) *(lanes *)&sums[part][i] += entries[k] * factors[k][part];
  }
  for (int64_t i = whole; i < height; i++)
    for (int part = 0; part < parts; part++)
      for (int k = 0; k < GROUP; k++) sums[part][i] += columns[k][i] * factors[k][part];
}

INLINED void add_band(const product *job, int64_t top, int64_t col, int parts) {
  const int64_t height = skf_min(job->band, job->height - top);
  double sums[2][BAND], *to = (double *)skf_address(job->y, 0, col) + top;
  for (int part = 0; part < parts; part++) memset(sums[part], 0, height * sizeof *to);
  for (int64_t first = 0; first < job->a.cols; first += GROUP)
    add_group(job, skf_address(job->x, 0, col), first, top, height, sums, parts);
  memcpy(to, sums[0], height * sizeof *to);
  for (int64_t i = 0; parts == 2 && i < height; i += 2) {
    to[i] -= sums[1][i + 1];
    to[i + 1] += sums[1][i];
  }
}

INLINED void run_task(const product *job, int64_t task, int parts) {
  for (int64_t col = 0; col < job->y.cols; col++)
    if (job->band)
      add_band(job, task * job->band, col, parts);
    else
      dot_group(job, task * GROUP, col, parts);
}

#define DEFINE_TASK(name, TARGET)                                                                  \
  TARGET static void name(void *shared, int64_t task, int thread) {                                \
    (void)thread;                                                                                  \
    const product job = *(const product *)shared;                                                  \
    if (job.parts == 1)                                                                            \
      run_task(&job, task, 1);                                                                     \
    else                                                                                           \
      run_task(&job, task, 2);                                                                     \
  }
DEFINE_TASK(portable_task, )
DEFINE_TASK(wide_task, SKF_WIDE)

/* The real vectors whose products with a column are the parts of its product with x. */
static void write_vectors(const product *job, bool conjugate) {
  const double sign = conjugate ? 1 : -1;
  for (int64_t col = 0; col < job->x.cols; col++) {
    const double *x = skf_address(job->x, 0, col);
    double *real = job->vectors + col * job->parts * job->height, *imaginary = real + job->height;
    memcpy(real, x, job->height * sizeof *x);
    for (int64_t i = 0; job->parts == 2 && i < job->height; i += 2) {
      real[i + 1] = sign * x[i + 1];
      imaginary[i] = x[i + 1];
      imaginary[i + 1] = -sign * x[i];
    }
  }
}

skf_status skf_cpu_multiply_narrow(skf_device_state *state, skf_matrix a, skf_form form,
                                   skf_matrix x, skf_matrix y) {
  const int64_t parts = skf_parts(a.dtype);
  product job = {a, x, y, parts, .height = a.rows * parts};
  if (!y.rows || !y.cols) return SKF_OK;
  const int64_t threads = skf_threads_for(job.height * a.cols * y.cols * ENTRY_WORK);
  skf_task *task = skf_runs_wide(state) ? wide_task : portable_task;
  if (form == SKF_PLAIN) {
    const int64_t bands = skf_round_up(skf_ceil_div(job.height, BAND), threads);
    job.band = skf_round_up(skf_ceil_div(job.height, bands), CACHE_LINE_NUMBERS);
    skf_run_bands(task, &job, skf_ceil_div(job.height, job.band), threads);
    return SKF_OK;
  }
  skf_mark mark = skf_cpu_mark(state);
  SKF_TRY(skf_cpu_scratch(state, x.cols * parts * job.height * sizeof(double), &job.vectors));
  write_vectors(&job, form == SKF_ADJOINT);
  skf_run_bands(task, &job, skf_ceil_div(a.cols, GROUP), threads);
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}
