/* Operators that the caller applies. */
#include <inttypes.h>
#include <string.h>

#include "core/arguments.h"
#include "core/callbacks.h"
#include "operator/operator.h"

static skf_status open_callbacks(skf_map *map) {
  skf_dtype dtype = map->op->info.dtype;
  if (skf_is_complex(dtype) || !skf_is_complex(map->dtype)) return SKF_OK;
  return skf_fail(map->engine->ctx, SKF_INVALID_ARGUMENT,
                  "the operator's callbacks take %s, but the vectors are complex",
                  skf_dtype_name(dtype));
}

static skf_status call(skf_context *ctx, const skf_callbacks *callbacks, bool adjoint, skf_matrix x,
                       skf_matrix y) {
  skf_product_callback product = adjoint ? callbacks->adjoint : callbacks->apply;
  skf_before_callback(ctx);
  int result = product(callbacks->user, &x, &y, ctx->options.stream);
  skf_after_callback(ctx);
  if (result == 0) return SKF_OK;
  return skf_fail(ctx, SKF_CALLBACK_FAILED, "the operator's %s callback failed, returning %d",
                  adjoint ? "adjoint" : "apply", result);
}

static skf_status apply(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y) {
  const skf_callbacks *callbacks = map->op->own;
  skf_context *ctx = map->engine->ctx;
  if (callbacks->memory == x.memory && callbacks->dtype == x.dtype)
    return call(ctx, callbacks, adjoint, x, y);
  skf_matrix in, out;
  SKF_TRY(skf_scratch_matrix(ctx, callbacks->memory, x.rows, x.cols, callbacks->dtype, &in));
  SKF_TRY(skf_scratch_matrix(ctx, callbacks->memory, y.rows, y.cols, callbacks->dtype, &out));
  SKF_TRY(skf_transfer(map->engine, x, in));
  SKF_TRY(call(ctx, callbacks, adjoint, in, out));
  return skf_transfer(map->engine, out, y);
}

static skf_status column_norms(const skf_map *map, double *norms, bool *found) {
  const skf_callbacks *callbacks = map->op->own;
  *found = callbacks->column_norms != NULL;
  if (*found) memcpy(norms, callbacks->column_norms, map->cols * sizeof *norms);
  return SKF_OK;
}

static const skf_operator_kind callbacks_kind = {
    .open = open_callbacks, .apply = apply, .column_norms = column_norms};

static skf_status make(skf_context *ctx, const skf_callbacks *given, skf_operator **op) {
  skf_callbacks callbacks;
  SKF_TRY(skf_read_options(ctx, "skf_callbacks", given, &callbacks, sizeof callbacks));
  if (!callbacks.apply || !callbacks.adjoint)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "an operator needs both callbacks, apply and adjoint");
  if ((unsigned)callbacks.dtype > SKF_COMPLEX64 || (unsigned)callbacks.memory > SKF_PINNED)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the callbacks have an unknown dtype or memory");
  if (callbacks.memory == SKF_PINNED) callbacks.memory = SKF_HOST;
  double norms_bytes = callbacks.column_norms ? (double)callbacks.cols * sizeof(double) : 0;
  SKF_TRY(skf_new_operator(ctx, &callbacks_kind, callbacks.rows, callbacks.cols, NULL, 0,
                           sizeof callbacks + norms_bytes, op));
  SKF_TRY(skf_set_bounds(ctx, *op, callbacks.alpha, callbacks.beta));
  skf_callbacks *kept = (*op)->own;
  *kept = callbacks;
  if (callbacks.column_norms)
    kept->column_norms = memcpy(kept + 1, callbacks.column_norms, (size_t)norms_bytes);
  for (int64_t col = 0; callbacks.column_norms && col < callbacks.cols; col++)
    if (!(callbacks.column_norms[col] >= 0 && isfinite(callbacks.column_norms[col])))
      return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                      "column_norms[%" PRId64 "] is negative or not finite", col);
  (*op)->info.dtype = callbacks.dtype;
  (*op)->info.memory = callbacks.memory;
  (*op)->prefers_host = callbacks.memory == SKF_HOST;
  /* Nothing is known of their cost, but that each call is dear. */
  (*op)->flops = fmax(1e7, (double)(callbacks.rows + callbacks.cols));
  return SKF_OK;
}

skf_status skf_operator_callbacks(skf_context *ctx, const skf_callbacks *callbacks,
                                  skf_operator **op) {
  SKF_TRY(skf_begin_operator(ctx, op));
  return skf_end_operator(ctx, make(ctx, callbacks, op), op);
}
