/* A caller's sparse matrix: its checks, its copies and its products. All copies are scratch. */
#ifndef SKF_OPERATOR_CSR_H
#define SKF_OPERATOR_CSR_H

#include "common/sparse.h"
#include "core/context.h"

/* Calls one sparse operation of an engine. */
#define SKF_SPARSE(engine, operation, ...)                                                         \
  ((engine)->ops->sparse->operation((engine)->state, __VA_ARGS__))

/* Validates all but what the arrays hold, and returns the view in the library's form. */
skf_status skf_read_csr(skf_context *ctx, const char *name, const skf_csr *given, skf_csr *a);

/* The three arrays as columns of real numbers, to copy them or to pass to skf_engine_for_views. */
enum { SKF_CSR_ARRAYS = 3 };
void skf_csr_arrays(const skf_csr *a, skf_matrix arrays[SKF_CSR_ARRAYS]);

/* A matrix in an engine's memory, with valid indices and rising columns. */
typedef struct skf_sparse {
  skf_engine *engine;
  skf_csr csr;
  skf_structure structure;
} skf_sparse;

/* Brings `a`, from skf_read_csr, to the engine. Fails naming the first bad index. */
skf_status skf_open_sparse(skf_engine *engine, const char *name, skf_csr a, skf_sparse *opened);

/* The transpose, without conjugation, on the same engine. It is formed on the host. */
skf_status skf_transpose_sparse(const skf_sparse *a, skf_sparse *transposed);

/* y = A x or conj(A) x, as in skf_sparse_product, for views in the engine's memory. */
skf_status skf_sparse_multiply(const skf_sparse *a, bool conjugate, skf_matrix x, skf_matrix y);

/* A matrix that is ready for products from both sides. */
typedef struct {
  skf_sparse a;
  skf_sparse transposed; /* its engine is NULL if `a` serves for both */
} skf_sparse_pair;

skf_status skf_open_sparse_pair(const skf_sparse *a, skf_sparse_pair *pair);

/* y = A^H x. */
skf_status skf_sparse_multiply_adjoint(const skf_sparse_pair *pair, skf_matrix x, skf_matrix y);

/* The one of the two that can make a round trip with vectors of this dtype, or NULL. */
const skf_sparse *skf_round_tripper(const skf_sparse_pair *pair, skf_dtype dtype);

/* The lengths of the columns of diag(roots) A, at any scale. Both arrays are in host memory, and
 * `roots` may be NULL. */
skf_status skf_sparse_column_norms(const skf_sparse *a, const double *roots, double *norms);

/* What a map applies, or NULL unless that is a sparse matrix. */
struct skf_map;
const skf_sparse_pair *skf_sparse_of_map(const struct skf_map *map);

/* Of such a map in host memory: a map of a copy of `count` distinct columns, each times its entry
 * of `factors`, unless that is NULL. */
skf_status skf_open_sparse_columns(const struct skf_map *map, const int64_t *indices, int64_t count,
                                   const double *factors, struct skf_map *part);

/* ---- Copies. */

/* `a` itself if it lies in `memory`, and otherwise a copy. */
skf_status skf_csr_in_memory(skf_context *ctx, skf_memory memory, skf_csr a, skf_csr *view);

/* Uninitialised arrays for a matrix like `model`, in its memory. */
skf_status skf_scratch_csr(skf_context *ctx, skf_csr model, skf_csr *a);

/* Of a host matrix with valid indices: a copy with rising columns, where repeated ones are added in
 * their given order; and the transpose. Both have base 0. */
skf_status skf_sort_csr(skf_context *ctx, skf_csr a, skf_csr *sorted);
skf_status skf_transpose_csr(skf_context *ctx, skf_csr a, skf_csr *transposed);

/* For filling the arrays of a host copy. */
static inline void skf_set_index(const void *indices, skf_index_type type, int64_t at,
                                 int64_t value) {
  if (type == SKF_INDEX64)
    ((int64_t *)indices)[at] = value;
  else
    ((int32_t *)indices)[at] = (int32_t)value;
}

#endif
