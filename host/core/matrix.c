#include "core/matrix.h"

#include "common/vectors.h"

skf_status skf_copy(skf_context *ctx, skf_matrix from, skf_matrix to) {
  bool on_host = from.memory == SKF_HOST && to.memory == SKF_HOST;
  return SKF_RUN(on_host ? &ctx->cpu : &ctx->cuda, copy, from, to);
}

skf_status skf_set_zero(skf_engine *engine, skf_matrix m) {
  return engine->ops->vectors->combine(engine->state, &(skf_sum){0}, m, NULL);
}

skf_status skf_scratch_like(skf_context *ctx, skf_memory memory, skf_matrix model, skf_matrix *m) {
  if (model.layout == SKF_COLUMN_MAJOR)
    return skf_scratch_matrix(ctx, memory, model.rows, model.cols, model.dtype, m);
  SKF_TRY(skf_scratch_matrix(ctx, memory, model.cols, model.rows, model.dtype, m));
  *m = skf_transposed(*m);
  return SKF_OK;
}

skf_status skf_clone(skf_context *ctx, skf_memory memory, skf_matrix from, skf_matrix *copy) {
  SKF_TRY(skf_scratch_like(ctx, memory, from, copy));
  return skf_copy(ctx, from, *copy);
}

skf_status skf_in_memory(skf_context *ctx, skf_memory memory, skf_matrix from, skf_matrix *view) {
  *view = from;
  return from.memory == memory ? SKF_OK : skf_clone(ctx, memory, from, view);
}

skf_status skf_on_host(skf_context *ctx, skf_matrix from, skf_matrix *host) {
  return skf_in_memory(ctx, SKF_HOST, from, host);
}

skf_status skf_store(skf_context *ctx, skf_matrix from, skf_matrix to) {
  skf_mark mark = skf_scratch_mark(ctx);
  skf_matrix host = to;
  if (to.memory != SKF_HOST) SKF_TRY(skf_scratch_like(ctx, SKF_HOST, to, &host));
  SKF_TRY(ctx->cpu.ops->vectors->convert(ctx->cpu.state, from, false, host));
  if (to.memory != SKF_HOST) SKF_TRY(skf_copy(ctx, host, to));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}
