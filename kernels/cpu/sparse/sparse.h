/* The CPU's operations on sparse matrices, as skf_sparse_ops describes them. */
#ifndef SKF_CPU_SPARSE_H
#define SKF_CPU_SPARSE_H

#include <complex.h>

#include "common/sparse.h"
#include "cpu/state.h"
#include "cpu/tasks.h"

extern const skf_sparse_ops skf_cpu_sparse_ops;

skf_status skf_cpu_sparse_multiply(skf_device_state *state, const skf_sparse_product *product);
skf_status skf_cpu_sparse_scatter(skf_device_state *state, const skf_sparse_product *product);
skf_status skf_cpu_sparse_round_trip(skf_device_state *state, const skf_round_trip *trip);
skf_status skf_cpu_sparse_expand(skf_device_state *state, const skf_csr *a, int64_t first,
                                 skf_matrix to);
skf_status skf_cpu_sparse_gram(skf_device_state *state, const skf_sparse_rows *rows,
                               const double *units, int64_t budget, skf_cell *cells);
skf_status skf_cpu_sparse_survey(skf_device_state *state, const skf_sparse_rows *rows,
                                 double *maxima, skf_findings *found);
skf_status skf_cpu_sparse_row_squares(skf_device_state *state, const skf_sparse_rows *rows,
                                      const double *scale, const skf_real_basis *basis,
                                      double *squares);
skf_status skf_cpu_sparse_signs(skf_device_state *state, skf_sparse_sign sketch,
                                const skf_sparse_rows *rows, const double *scale, skf_matrix to);
skf_status skf_cpu_sparse_picks(skf_device_state *state, skf_picks picks,
                                const skf_sparse_rows *rows, const double *scale, skf_matrix to);

/* An entry reached through an index costs as much as several multiply-adds. */
static inline int64_t skf_sparse_threads(int64_t entries) { return skf_threads_for(16 * entries); }

/* The first row of one of `parts` stretches of about equal work. `part` may be `parts`. */
int64_t skf_stretch_start(const skf_csr *a, int64_t part, int64_t parts);

/* Calls function(a, ...) with a copy of `matrix` whose types the compiler knows. */
#define SKF_WITH_TYPES(function, matrix, ...)                                                      \
  do {                                                                                             \
    if ((matrix).index_type == SKF_INDEX32)                                                        \
      SKF_WITH_DTYPE(function, matrix, SKF_INDEX32, __VA_ARGS__);                                  \
    else                                                                                           \
      SKF_WITH_DTYPE(function, matrix, SKF_INDEX64, __VA_ARGS__);                                  \
  } while (0)

#define SKF_WITH_DTYPE(function, matrix, index_type, ...)                                          \
  ((matrix).dtype == SKF_FLOAT64                                                                   \
       ? function(skf_typed(matrix, index_type, SKF_FLOAT64), __VA_ARGS__)                         \
   : (matrix).dtype == SKF_FLOAT32                                                                 \
       ? function(skf_typed(matrix, index_type, SKF_FLOAT32), __VA_ARGS__)                         \
   : (matrix).dtype == SKF_COMPLEX128                                                              \
       ? function(skf_typed(matrix, index_type, SKF_COMPLEX128), __VA_ARGS__)                      \
       : function(skf_typed(matrix, index_type, SKF_COMPLEX64), __VA_ARGS__))

SKF_SPECIALISED skf_csr skf_typed(skf_csr a, skf_index_type index_type, skf_dtype dtype) {
  a.index_type = index_type;
  a.dtype = dtype;
  return a;
}

/* Asks for the entries some way beyond a short row: scattered sums distract the hardware. */
SKF_SPECIALISED void skf_prefetch_entries(const skf_csr *a, int64_t first, int64_t end) {
  const int64_t ahead = 256, bytes = skf_entry_bytes(a->dtype), middle = (first + end) / 2;
  if (end + ahead > a->entries) return;
  const char *values = (const char *)a->values + ahead * bytes;
  const char *columns = (const char *)a->columns + ahead * skf_index_bytes(a->index_type);
  __builtin_prefetch(values + first * bytes);
  __builtin_prefetch(values + middle * bytes);
  __builtin_prefetch(columns + first * skf_index_bytes(a->index_type));
}

/* The most additions that a plain sum along a row takes. */
enum { SKF_PLAIN_RUN = 256 };

/* Kahan's summation. */
static inline void skf_absorb(double term, double *total, double *lost) {
  double added = term + *lost, sum = *total + added;
  *lost = added - (sum - *total);
  *total = sum;
}

double complex skf_sum_long_row(const skf_sparse_product *product, int64_t first, int64_t end,
                                const void *x);

/* One row of the product with one of its vectors. `a`, `dtype` and `stride` are the product's. */
SKF_SPECIALISED void skf_multiply_row(const skf_csr *a, const skf_sparse_product *product,
                                      int64_t row, const void *x, skf_dtype dtype, int64_t stride,
                                      double sum[2]) {
  int64_t first = skf_row_start(a, row), end = skf_row_start(a, row + 1);
  sum[0] = sum[1] = 0;
  skf_prefetch_entries(a, first, end);
  if (end - first <= SKF_PLAIN_RUN) {
    skf_add_products(a, product->conjugate, first, end, 1, x, dtype, stride, sum);
    return;
  }
  double complex total = skf_sum_long_row(product, first, end, x);
  sum[0] = creal(total);
  sum[1] = cimag(total);
}

#endif
