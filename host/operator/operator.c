/* The life of an operator, and the public calls that take any kind. */
#include "operator/operator.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/arguments.h"

enum { DEEPEST = 64 };

skf_status skf_begin_operator(skf_context *ctx, skf_operator **op) {
  if (op) *op = NULL;
  SKF_TRY(skf_call_begin(ctx));
  return op ? SKF_OK : skf_fail(ctx, SKF_INVALID_ARGUMENT, "the place for the operator is NULL");
}

skf_status skf_end_operator(skf_context *ctx, skf_status status, skf_operator **op) {
  status = skf_call_end(ctx, status, true);
  if (status == SKF_OK) return SKF_OK;
  skf_operator_destroy(*op);
  *op = NULL;
  return status;
}

skf_dtype skf_wider_dtype(skf_dtype first, skf_dtype second) {
  bool single = skf_is_single(first) && skf_is_single(second);
  if (skf_is_complex(first) || skf_is_complex(second))
    return single ? SKF_COMPLEX64 : SKF_COMPLEX128;
  return single ? SKF_FLOAT32 : SKF_FLOAT64;
}

skf_operator *skf_hold_operator(const skf_operator *op) {
  skf_operator *held = (skf_operator *)op;
  if (held) atomic_fetch_add(&held->references, 1);
  return held;
}

static void add_part(skf_operator *op, const skf_operator *part) {
  op->parts[op->part_count++] = skf_hold_operator(part);
  op->info.dtype = skf_wider_dtype(op->info.dtype, part->info.dtype);
  if (part->info.memory == SKF_DEVICE) op->info.memory = SKF_DEVICE;
  op->prefers_host |= part->prefers_host;
  op->needs_fourier |= part->needs_fourier;
  op->flops += part->flops;
  op->host_bytes += part->host_bytes;
  op->depth = (int)skf_max(op->depth, part->depth + 1);
}

skf_status skf_new_operator(skf_context *ctx, const skf_operator_kind *kind, int64_t rows,
                            int64_t cols, const skf_operator *const *parts, int64_t part_count,
                            double own_bytes, skf_operator **op) {
  const int64_t alignment = 64, longest = INT64_C(1) << 48;
  if (rows < 1 || cols < 1 || rows > longest || cols > longest)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "an operator cannot be %" PRId64 " x %" PRId64 ": each side is from 1 to 2^48",
                    rows, cols);
  int64_t head = skf_round_up(sizeof **op + part_count * sizeof(skf_operator *), alignment);
  skf_operator *made = own_bytes < 0x1p56 ? calloc(1, head + (size_t)own_bytes) : NULL;
  if (!made)
    return skf_fail(ctx, SKF_OUT_OF_MEMORY, "out of host memory: the operator needs %.0f bytes",
                    own_bytes);
  made->kind = kind;
  made->info = (skf_operator_info){sizeof made->info, rows, cols, .dtype = SKF_FLOAT32};
  made->parts = (skf_operator **)(made + 1);
  made->own = (char *)made + head;
  atomic_init(&made->references, 1);
  for (int64_t i = 0; i < part_count; i++) add_part(made, parts[i]);
  *op = made;
  if (made->depth <= DEEPEST) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "operators may be nested at most %d deep", DEEPEST);
}

void skf_note_entries(skf_operator *op, skf_matrix entries) {
  double count = (double)entries.rows * (double)entries.cols;
  op->info.dtype = entries.dtype;
  op->info.memory = entries.memory;
  op->flops = count * (skf_is_complex(entries.dtype) ? 8 : 2);
  if (entries.memory == SKF_HOST) op->host_bytes = count * (double)skf_entry_bytes(entries.dtype);
}

skf_status skf_set_bounds(skf_context *ctx, skf_operator *op, double alpha, double beta) {
  if (!(alpha >= 0 && (beta >= alpha || beta == 0) && isfinite(alpha + beta)))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "alpha is %g and beta is %g, but they must be finite with 0 <= alpha <= beta",
                    alpha, beta);
  op->info.alpha = alpha;
  op->info.beta = beta;
  return SKF_OK;
}

skf_status skf_reach_view(skf_context *ctx, const char *name, skf_matrix view) {
  skf_engine *engine;
  if (view.memory == SKF_DEVICE) SKF_TRY(skf_choose_engine(ctx, true, 0, 0, &engine));
  return skf_check_reachable(ctx, name, view);
}

void skf_operator_destroy(skf_operator *op) {
  if (!op || atomic_fetch_sub(&op->references, 1) > 1) return;
  for (int64_t i = 0; i < op->part_count; i++) skf_operator_destroy(op->parts[i]);
  free(op);
}

skf_operator_info skf_info_of(const skf_operator *op) { return op->info; }

skf_status skf_operator_describe(skf_context *ctx, const skf_operator *op,
                                 skf_operator_info *info) {
  SKF_TRY(skf_call_begin(ctx));
  if (!op || !info) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the operator or the info is NULL");
  SKF_TRY(skf_check_size(ctx, "skf_operator_info", info));
  skf_write_report(&op->info, sizeof op->info, info);
  return SKF_OK;
}

static skf_status apply(skf_context *ctx, const skf_operator *op, bool adjoint,
                        const skf_matrix *given_x, const skf_matrix *given_y) {
  static const char *const names[] = {"x", "y"};
  skf_matrix views[2], x, y;
  SKF_TRY(skf_read_view(ctx, "x", given_x, &views[0]));
  SKF_TRY(skf_read_view(ctx, "y", given_y, &views[1]));
  skf_engine *engine;
  int64_t count = views[0].cols;
  skf_dtype dtype = views[0].dtype;
  SKF_TRY(skf_engine_for_operator(ctx, op, (double)count, names, views, 1, 2, &engine));
  int64_t sides[] = {op->info.cols, op->info.rows};
  SKF_TRY(skf_check_shape(ctx, "x", views[0], sides[adjoint], count, dtype));
  SKF_TRY(skf_check_shape(ctx, "y", views[1], sides[!adjoint], count, dtype));

  skf_map map;
  SKF_TRY(skf_map_open(engine, op, dtype, &map));
  SKF_TRY(skf_as_block(engine, views[0], dtype, &x));
  bool in_place = skf_is_block(engine, views[1], dtype);
  SKF_TRY(in_place ? skf_as_block(engine, views[1], dtype, &y)
                   : skf_new_block(engine, views[1].rows, count, dtype, &y));
  SKF_TRY(skf_map_run(&map, adjoint, x, y));
  return in_place ? SKF_OK : skf_transfer(engine, y, views[1]);
}

skf_status skf_operator_apply(skf_context *ctx, const skf_operator *op, int adjoint,
                              const skf_matrix *x, skf_matrix *y) {
  SKF_TRY(skf_call_begin(ctx));
  skf_status status;
  SKF_RETRY(ctx, status, apply(ctx, op, adjoint != 0, x, y));
  return skf_call_end(ctx, status, true);
}
