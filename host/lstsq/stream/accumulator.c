/* An accumulator's life and memory. */
#include "lstsq/stream/accumulator.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/arguments.h"
#include "core/peers.h"

skf_status skf_accumulator_begin(skf_context *ctx, const skf_accumulator *self) {
  SKF_TRY(skf_call_begin(ctx));
  if (!self) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the accumulator is NULL");
  skf_admit_local_call(ctx);
  return SKF_OK;
}

skf_status skf_resize(skf_context *ctx, double bytes, void *memory) {
  void **pointer = memory;
  void *resized = bytes < 0x1p60 ? realloc(*pointer, (size_t)bytes + 1) : NULL;
  if (!resized)
    return skf_fail(ctx, SKF_OUT_OF_MEMORY, "out of host memory: could not allocate %.0f bytes",
                    bytes);
  *pointer = resized;
  return SKF_OK;
}

skf_status skf_new_accumulator(skf_context *ctx, const skf_accumulator *model,
                               skf_accumulator **made) {
  const int64_t most_columns = 1 << 28; /* so that a triangle's bytes can be counted */
  if (model->cols < 0 || model->cols > most_columns || !skf_accumulator_unknowns(model) ||
      model->targets < 1 || model->targets > most_columns)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "A has %" PRId64 " columns and B %" PRId64 ", but each needs 1 to %" PRId64,
                    model->cols, model->targets, most_columns);
  if ((unsigned)model->dtype > SKF_COMPLEX64)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%d is not an skf_dtype", (int)model->dtype);
  if (model->method != SKF_METHOD_EXACT && model->method != SKF_METHOD_QR)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "an accumulator's method is exact or qr, not %d",
                    (int)model->method);
  *made = NULL;
  SKF_TRY(skf_resize(ctx, sizeof **made, made));
  **made = (skf_accumulator){.cols = model->cols,
                             .targets = model->targets,
                             .dtype = model->dtype,
                             .method = model->method,
                             .lead = model->lead};
  return SKF_OK;
}

skf_status skf_accumulator_create(skf_context *ctx, int64_t cols, int64_t targets, skf_dtype dtype,
                                  const skf_accumulator_options *given, skf_accumulator **created) {
  if (created) *created = NULL;
  SKF_TRY(skf_call_begin(ctx));
  if (!created) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "there is nowhere to put the result");
  skf_accumulator_options options;
  SKF_TRY(skf_read_options(ctx, "skf_accumulator_options", given, &options, sizeof options));
  skf_accumulator model = {.cols = cols,
                           .targets = targets,
                           .dtype = dtype,
                           .method = options.method,
                           .lead = options.intercept ? SKF_LEAD_ONES : SKF_LEAD_NONE};
  return skf_new_accumulator(ctx, &model, created);
}

void skf_accumulator_destroy(skf_accumulator *self) {
  if (!self) return;
  for (int i = 0; i < SKF_MOST_LEVELS; i++) free(self->level_memory[i]);
  free(self->guide.maxima);
  free(self->waiting);
  free(self->note);
  free(self);
}

skf_source skf_accumulator_source(skf_engine *engine, const skf_accumulator *self) {
  return (skf_source){.engine = engine,
                      .rows = self->rows,
                      .unknowns = skf_accumulator_unknowns(self),
                      .targets = self->targets,
                      .dtype = self->dtype,
                      .budget = engine->ctx->tuning.budget,
                      .weighted = self->weighted};
}

skf_status skf_keep_triangle(skf_context *ctx, skf_accumulator *self, const skf_triangle *triangle,
                             int level) {
  int64_t n = skf_accumulator_unknowns(self);
  double **memory = &self->level_memory[level];
  if (!*memory) {
    int64_t bytes = skf_triangle_doubles(n, self->targets, self->dtype) * (int64_t)sizeof(double);
    SKF_TRY(skf_resize(ctx, (double)bytes, memory));
    memset(*memory, 0, bytes);
    self->levels[level] = skf_flat_triangle(*memory, n, self->targets, self->dtype);
  }
  return skf_settle_triangle(&ctx->cpu, triangle, self->levels, level);
}

int skf_top_level(const skf_accumulator *self) {
  int level = SKF_MOST_LEVELS - 1;
  while (level >= 0 && !self->levels[level].filled) level--;
  return level;
}

skf_status skf_accumulator_describe(skf_context *ctx, const skf_accumulator *self,
                                    skf_accumulator_info *info) {
  SKF_TRY(skf_accumulator_begin(ctx, self));
  skf_status status = info ? skf_check_size(ctx, "skf_accumulator_info", info)
                           : skf_fail(ctx, SKF_INVALID_ARGUMENT, "info is NULL");
  skf_accumulator_info found = {.rows = self->rows,
                                .used_rows = self->used_rows,
                                .cols = self->cols,
                                .targets = self->targets,
                                .note = self->note,
                                .note_bytes = self->note_bytes,
                                .dtype = self->dtype,
                                .method = self->method,
                                .intercept = self->lead != SKF_LEAD_NONE};
  if (status == SKF_OK) skf_write_report(&found, sizeof found, info);
  return skf_call_end(ctx, status, true);
}

skf_status skf_replace_note(skf_context *ctx, skf_accumulator *self, const void *note,
                            uint64_t bytes) {
  if (bytes && !note) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the note is NULL");
  void *copy = NULL;
  if (bytes) {
    SKF_TRY(skf_resize(ctx, (double)bytes, &copy));
    memcpy(copy, note, bytes);
  }
  free(self->note);
  self->note = copy;
  self->note_bytes = bytes;
  return SKF_OK;
}

skf_status skf_accumulator_set_note(skf_context *ctx, skf_accumulator *self, const void *note,
                                    uint64_t bytes) {
  SKF_TRY(skf_accumulator_begin(ctx, self));
  return skf_call_end(ctx, skf_replace_note(ctx, self, note, bytes), true);
}
