/* Opening and applying maps. */
#include "core/arguments.h"
#include "operator/transforms.h"

skf_status skf_engine_for_operator(skf_context *ctx, const skf_operator *op, double products,
                                   const char *const *names, const skf_matrix *views, int inputs,
                                   int count, skf_engine **engine) {
  if (!op) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the operator is NULL");
  /* Products are bound by memory, and reach about a tenth of the rate of factorisations. */
  double flops = op->prefers_host ? 0 : 10 * products * op->flops, bytes = op->host_bytes;
  for (int i = 0; i < count; i++)
    bytes += (double)views[i].rows * (double)(views[i].cols * skf_entry_bytes(views[i].dtype));
  SKF_TRY(skf_engine_for_views(ctx, names, views, inputs, count, flops,
                               op->prefers_host ? 0 : bytes, engine));
  if (op->info.memory == SKF_DEVICE) return skf_choose_engine(ctx, true, 0, 0, engine);
  if (!op->needs_fourier || skf_prepare_fourier(*engine) == SKF_OK) return SKF_OK;
  /* Without FFTW, any GPU is faster. */
  ctx->message[0] = '\0';
  return skf_choose_engine(ctx, false, INFINITY, 0, engine);
}

static skf_status check_dtype(skf_context *ctx, skf_dtype entries, skf_dtype vectors) {
  if (!skf_is_complex(entries) || skf_is_complex(vectors)) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                  "the operator is complex, so the vectors must be too, but they are %s",
                  skf_dtype_name(vectors));
}

skf_status skf_map_open(skf_engine *engine, const skf_operator *op, skf_dtype dtype, skf_map *map) {
  SKF_TRY(check_dtype(engine->ctx, op->info.dtype, dtype));
  *map = (skf_map){engine, op->info.rows, op->info.cols, dtype, .op = op, .kind = op->kind};
  if (op->part_count)
    SKF_TRY(skf_scratch(engine->ctx, SKF_HOST, op->part_count * sizeof *map, (void **)&map->parts));
  for (int64_t i = 0; i < op->part_count; i++)
    SKF_TRY(skf_map_open(engine, op->parts[i], dtype, &map->parts[i]));
  return op->kind->open ? op->kind->open(map) : SKF_OK;
}

skf_status skf_map_of_matrix(skf_engine *engine, skf_matrix a, skf_dtype dtype, skf_map *map) {
  SKF_TRY(check_dtype(engine->ctx, a.dtype, dtype));
  *map = (skf_map){engine, a.rows, a.cols, .dtype = dtype};
  return skf_open_matrix(map, a);
}

skf_status skf_map_run(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y) {
  if (!y.cols) return SKF_OK;
  SKF_TRY(skf_poll(map->engine->ctx));
  skf_mark mark = skf_scratch_mark(map->engine->ctx);
  SKF_TRY(map->kind->apply(map, adjoint, x, y));
  skf_scratch_rewind(map->engine->ctx, mark);
  return SKF_OK;
}

skf_status skf_map_apply(const skf_map *map, skf_matrix x, skf_matrix y) {
  return skf_map_run(map, false, x, y);
}

skf_status skf_map_adjoint(const skf_map *map, skf_matrix x, skf_matrix y) {
  return skf_map_run(map, true, x, y);
}
