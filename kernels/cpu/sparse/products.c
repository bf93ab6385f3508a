/* Products of a sparse matrix with dense vectors. */

#include "cpu/sparse/sparse.h"

typedef struct {
  const skf_sparse_product *product;
  int64_t parts;
} product_job;

/* Two sums, since each addition waits for the last. */
SKF_SPECIALISED void add_run(skf_csr a, const skf_sparse_product *product, int64_t first,
                             int64_t end, const void *x, int64_t stride, double total[2]) {
  double even[2] = {0, 0}, odd[2] = {0, 0};
  skf_dtype dtype = product->x.dtype;
  for (; first + 1 < end; first += 2) {
    skf_add_products(&a, product->conjugate, first, first + 1, 1, x, dtype, stride, even);
    skf_add_products(&a, product->conjugate, first + 1, first + 2, 1, x, dtype, stride, odd);
  }
  skf_add_products(&a, product->conjugate, first, end, 1, x, dtype, stride, even);
  for (int part = 0; part < 2; part++) total[part] = even[part] + odd[part];
}

double complex skf_sum_long_row(const skf_sparse_product *product, int64_t first, int64_t end,
                                const void *x) {
  double total[2] = {0, 0}, lost[2] = {0, 0};
  for (; first < end; first += SKF_PLAIN_RUN) {
    double sum[2] = {0, 0};
    int64_t stop = skf_min(first + SKF_PLAIN_RUN, end), stride = skf_product_stride(product->x);
    SKF_WITH_TYPES(add_run, product->a, product, first, stop, x, stride, sum);
    for (int part = 0; part < 2; part++) skf_absorb(sum[part], &total[part], &lost[part]);
  }
  return total[0] + total[1] * I;
}

SKF_SPECIALISED void multiply_rows(skf_csr a, skf_dtype dtype, const skf_sparse_product *product,
                                   int64_t vector, int64_t first, int64_t end) {
  const void *x = skf_product_vector(&a, product->x, vector);
  void *y = skf_product_vector(&a, product->y, vector);
  int64_t x_stride = skf_product_stride(product->x), y_stride = skf_product_stride(product->y);
  for (int64_t row = first; row < end; row++) {
    double sum[2];
    skf_multiply_row(&a, product, row, x, dtype, x_stride, sum);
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
