/* Short forms of the vector steps (see common/vectors.h), and their way to and from the caller. */
#ifndef SKF_OPERATOR_VECTORS_H
#define SKF_OPERATOR_VECTORS_H

#include "common/vectors.h"
#include "core/matrix.h"

/* Calls one step: SKF_VECTORS(engine, dots, x, y, real, NULL). */
#define SKF_VECTORS(engine, step, ...) ((engine)->ops->vectors->step((engine)->state, __VA_ARGS__))

/* An uninitialised block with no gaps, in the engine's scratch. */
skf_status skf_new_block(skf_engine *engine, int64_t rows, int64_t cols, skf_dtype dtype,
                         skf_matrix *block);

/* Uninitialised doubles in the engine's scratch, for sums and coefficients. */
skf_status skf_new_scalars(skf_engine *engine, int64_t count, double **scalars);

/* Uninitialised indices in host scratch. */
static inline skf_status skf_scratch_indices(skf_context *ctx, int64_t count, int64_t **indices) {
  return skf_scratch(ctx, SKF_HOST, count * sizeof **indices, (void **)indices);
}

/* Copies doubles from the engine's memory to the host, which waits for the device. */
skf_status skf_fetch_scalars(skf_engine *engine, const double *scalars, int64_t count,
                             double *host);

/* A host array of 4-byte or 8-byte items, where the engine can read it: itself on the CPU, and
 * otherwise a scratch copy. NULL gives NULL. `placed` is the address of a pointer. */
skf_status skf_place_array(skf_engine *engine, const void *host, int64_t bytes, void *placed);

/* Between views of one shape, and any dtypes, layouts and memories. */
skf_status skf_transfer(skf_engine *engine, skf_matrix from, skf_matrix to);

/* Any view as a block of `dtype` with no gaps, to be read only: itself if it is one already. */
skf_status skf_as_block(skf_engine *engine, skf_matrix view, skf_dtype dtype, skf_matrix *block);

/* Whether skf_as_block would return the view's own data. */
bool skf_is_block(const skf_engine *engine, skf_matrix view, skf_dtype dtype);

/* to = a x + b y. `to` may be either, and y may have NULL data. */
skf_status skf_add_scaled(skf_engine *engine, double a, skf_matrix x, double b, skf_matrix y,
                          skf_matrix to);

/* ---- These return their results in host memory, and so wait for the device. */

/* The Euclidean norm of each column. */
skf_status skf_block_norms(skf_engine *engine, skf_matrix block, double *norms);

/* The largest real or imaginary part of each column, in `maxima` unless that is NULL. NaN or
 * infinity gives SKF_NON_FINITE, with a message that has `name` and the first such place. */
skf_status skf_check_finite(skf_engine *engine, const char *name, skf_matrix block, double *maxima);

#endif
