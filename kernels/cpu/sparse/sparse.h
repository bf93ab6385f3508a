/* The CPU's operations on sparse matrices, as skf_sparse_ops describes them. */
#ifndef SKF_CPU_SPARSE_H
#define SKF_CPU_SPARSE_H

#include "common/sparse.h"
#include "cpu/state.h"
#include "cpu/tasks.h"

extern const skf_sparse_ops skf_cpu_sparse_ops;

skf_status skf_cpu_sparse_multiply(skf_device_state *state, const skf_sparse_product *product);
skf_status skf_cpu_sparse_scatter(skf_device_state *state, const skf_sparse_product *product);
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
       : function(skf_typed(matrix, index_type, (matrix).dtype), __VA_ARGS__))

SKF_SPECIALISED skf_csr skf_typed(skf_csr a, skf_index_type index_type, skf_dtype dtype) {
  a.index_type = index_type;
  a.dtype = dtype;
  return a;
}

#endif
