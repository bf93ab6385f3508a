/* Products of a sparse matrix, or of its transpose, with dense vectors. */
#include <string.h>

#include "cpu/sparse/sparse.h"

/* The most additions that a plain sum takes. */
enum { RUN = 256 };

/* Kahan's summation. */
static inline void absorb(double term, double *total, double *lost) {
  double added = term + *lost, sum = *total + added;
  *lost = added - (sum - *total);
  *total = sum;
}

typedef struct {
  const skf_sparse_product *product;
  int64_t parts;
  /* Only for the transpose. */
  int64_t vector;
  double *sums; /* for each part: the running sums, their totals and what those have lost */
} product_job;

static void sum_long_row(const skf_sparse_product *product, int64_t first, int64_t end,
                         const void *x, double total[2]) {
  double lost[2] = {0, 0};
  for (; first < end; first += RUN) {
    double sum[2] = {0, 0};
    skf_add_products(&product->a, product->conjugate, first, skf_min(first + RUN, end), 1, x,
                     product->x.dtype, skf_product_stride(product->x), sum);
    for (int part = 0; part < 2; part++) absorb(sum[part], &total[part], &lost[part]);
  }
}

SKF_SPECIALISED void multiply_rows(skf_csr a, skf_dtype dtype, const skf_sparse_product *product,
                                   int64_t vector, int64_t first, int64_t end) {
  const void *x = skf_product_vector(&a, product->x, vector);
  void *y = skf_product_vector(&a, product->y, vector);
  int64_t x_stride = skf_product_stride(product->x), y_stride = skf_product_stride(product->y);
  for (int64_t row = first; row < end; row++) {
    int64_t start = skf_row_start(&a, row), stop = skf_row_start(&a, row + 1);
    double sum[2] = {0, 0};
    if (stop - start <= RUN) {
      skf_add_products(&a, product->conjugate, start, stop, 1, x, dtype, x_stride, sum);
    } else {
      double total[2] = {0, 0};
      sum_long_row(product, start, stop, x, total);
      memcpy(sum, total, sizeof sum);
    }
    skf_set_real(y, dtype, row * y_stride, sum[0]);
    if (skf_is_complex(a.dtype)) skf_set_real(y, dtype, row * y_stride + 1, sum[1]);
  }
}

static void multiply_part(void *user, int64_t part, int thread) {
  (void)thread;
  const product_job *job = user;
  const skf_sparse_product *product = job->product;
  int64_t first = skf_stretch_start(&product->a, part, job->parts);
  int64_t end = skf_stretch_start(&product->a, part + 1, job->parts);
  for (int64_t vector = 0; vector < skf_product_vectors(product); vector++) {
    if (skf_is_single(product->x.dtype))
      SKF_WITH_TYPES(multiply_rows, product->a, SKF_FLOAT32, product, vector, first, end);
    else
      SKF_WITH_TYPES(multiply_rows, product->a, SKF_FLOAT64, product, vector, first, end);
  }
}

skf_status skf_cpu_sparse_multiply(skf_device_state *state, const skf_sparse_product *product) {
  (void)state;
  const int64_t part_size = 1 << 15;
  int64_t work = product->a.entries + product->a.rows;
  product_job job = {.product = product, .parts = 1 + work / part_size};
  skf_run_tasks(multiply_part, &job, job.parts, skf_sparse_threads(work * product->x.cols));
  return SKF_OK;
}

SKF_SPECIALISED void scatter_rows(skf_csr a, const product_job *job, int64_t first, int64_t end,
                                  double *restrict sums) {
  skf_matrix vectors = job->product->x;
  const void *x = skf_product_vector(&a, vectors, job->vector);
  int64_t stride = skf_product_stride(vectors);
  double sign = job->product->conjugate ? -1 : 1;
  for (int64_t row = first; row < end; row++) {
    double real = skf_real_at(x, vectors.dtype, row * stride);
    for (int64_t at = skf_row_start(&a, row), stop = skf_row_start(&a, row + 1); at < stop; at++) {
      double *sum = sums + skf_entry_column(&a, at) * skf_parts(a.dtype);
      sum[0] += skf_entry_part(&a, at, 0) * real;
      if (!skf_is_complex(a.dtype)) continue;
      double imaginary = skf_real_at(x, vectors.dtype, row * stride + 1);
      sum[0] -= sign * skf_entry_part(&a, at, 1) * imaginary;
      sum[1] += sign * skf_entry_part(&a, at, 1) * real + skf_entry_part(&a, at, 0) * imaginary;
    }
  }
}

/* The running sums are emptied as often as costs little beside the entries. */
static void scatter_part(void *user, int64_t part, int thread) {
  (void)thread;
  const product_job *job = user;
  const skf_csr *a = &job->product->a;
  int64_t width = a->cols * skf_parts(a->dtype), end = skf_stretch_start(a, part + 1, job->parts);
  double *sums = job->sums + 3 * width * part, *totals = sums + width, *lost = totals + width;
  int64_t step = skf_max(4 * RUN, (int64_t)(16.0 * a->cols * a->rows / (a->entries + 1)));
  memset(sums, 0, 3 * width * sizeof *sums);
  for (int64_t first = skf_stretch_start(a, part, job->parts); first < end; first += step) {
    SKF_WITH_TYPES(scatter_rows, *a, job, first, skf_min(first + step, end), sums);
    for (int64_t j = 0; j < width; j++) absorb(sums[j], &totals[j], &lost[j]);
    memset(sums, 0, width * sizeof *sums);
  }
}

skf_status skf_cpu_sparse_scatter(skf_device_state *state, const skf_sparse_product *product) {
  /* The parts depend on the shape alone, so that the threads do not change the rounding. */
  const int64_t most_parts = 64, least_entries = 1 << 14;
  const skf_csr *a = &product->a;
  int64_t parts = skf_parts(a->dtype), width = a->cols * parts;
  int64_t fitting = a->entries / skf_max(16 * a->cols, least_entries);
  product_job job = {.product = product, .parts = skf_max(skf_min(fitting, most_parts), 1)};
  skf_mark mark = skf_cpu_mark(state);
  SKF_TRY(skf_cpu_scratch(state, job.parts * 3 * width * sizeof(double), &job.sums));
  for (job.vector = 0; job.vector < skf_product_vectors(product); job.vector++) {
    skf_run_tasks(scatter_part, &job, job.parts, skf_sparse_threads(a->entries + a->rows));
    double *totals = job.sums + width;
    for (int64_t part = 1; part < job.parts; part++)
      for (int64_t j = 0; j < width; j++) totals[j] += totals[3 * width * part + j];
    void *y = skf_product_vector(a, product->y, job.vector);
    for (int64_t col = 0; col < a->cols; col++)
      for (int64_t part = 0; part < parts; part++)
        skf_set_real(y, product->y.dtype, col * skf_product_stride(product->y) + part,
                     totals[col * parts + part]);
  }
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}
