#include "operator/vectors.h"

#include <inttypes.h>

#include "core/numbers.h"

skf_status skf_new_block(skf_engine *engine, int64_t rows, int64_t cols, skf_dtype dtype,
                         skf_matrix *block) {
  return skf_scratch_matrix(engine->ctx, engine->ops->memory, rows, cols, dtype, block);
}

skf_status skf_new_scalars(skf_engine *engine, int64_t count, double **scalars) {
  return skf_scratch(engine->ctx, engine->ops->memory, count * sizeof(double), (void **)scalars);
}

static skf_matrix words_at(const void *data, int64_t bytes, skf_memory memory) {
  int64_t count = bytes / (int64_t)sizeof(float);
  return (skf_matrix){(void *)data, count, 1, skf_max(count, 1), .dtype = SKF_FLOAT32, memory};
}

skf_status skf_fetch_scalars(skf_engine *engine, const double *scalars, int64_t count,
                             double *host) {
  int64_t bytes = count * (int64_t)sizeof *host;
  return skf_copy(engine->ctx, words_at(scalars, bytes, engine->ops->memory),
                  words_at(host, bytes, SKF_HOST));
}

skf_status skf_place_array(skf_engine *engine, const void *host, int64_t bytes, void *placed) {
  skf_matrix words = words_at(host, bytes, SKF_HOST);
  if (host) SKF_TRY(skf_in_memory(engine->ctx, engine->ops->memory, words, &words));
  *(void **)placed = words.data;
  return SKF_OK;
}

/* A single row or column with no gaps is the same in both layouts. */
static skf_matrix by_columns(skf_matrix view) {
  if (view.layout == SKF_ROW_MAJOR && (view.rows == 1 || (view.cols == 1 && view.ld == 1))) {
    view.layout = SKF_COLUMN_MAJOR;
    view.ld = skf_max(view.rows, 1);
  }
  return view;
}

skf_status skf_transfer(skf_engine *engine, skf_matrix from, skf_matrix to) {
  skf_context *ctx = engine->ctx;
  from = by_columns(from);
  to = by_columns(to);
  if (from.dtype == to.dtype && from.layout == to.layout) return skf_copy(ctx, from, to);
  if (from.memory == SKF_HOST && to.memory == SKF_HOST) engine = &ctx->cpu;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_matrix near = to;
  SKF_TRY(skf_in_memory(ctx, engine->ops->memory, from, &from));
  if (to.memory != from.memory) SKF_TRY(skf_scratch_like(ctx, from.memory, to, &near));
  SKF_TRY(SKF_VECTORS(engine, convert, from, false, near));
  if (to.memory != from.memory) SKF_TRY(skf_copy(ctx, near, to));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

bool skf_is_block(const skf_engine *engine, skf_matrix view, skf_dtype dtype) {
  view = by_columns(view);
  return view.data && view.memory == engine->ops->memory && view.dtype == dtype &&
         view.layout == SKF_COLUMN_MAJOR && (view.ld == view.rows || view.cols == 1) &&
         (uintptr_t)view.data % skf_entry_bytes(dtype) == 0;
}

skf_status skf_as_block(skf_engine *engine, skf_matrix view, skf_dtype dtype, skf_matrix *block) {
  if (skf_is_block(engine, view, dtype)) {
    *block = by_columns(view);
    block->ld = skf_max(view.rows, 1);
    return SKF_OK;
  }
  SKF_TRY(skf_new_block(engine, view.rows, view.cols, dtype, block));
  return skf_transfer(engine, view, *block);
}

skf_status skf_add_scaled(skf_engine *engine, double a, skf_matrix x, double b, skf_matrix y,
                          skf_matrix to) {
  skf_sum sum = {{{.x = x, .factor = a}, {.x = y, .factor = b}}};
  return SKF_VECTORS(engine, combine, &sum, to, NULL);
}

skf_status skf_block_norms(skf_engine *engine, skf_matrix block, double *norms) {
  skf_mark mark = skf_scratch_mark(engine->ctx);
  double *squares;
  SKF_TRY(skf_new_scalars(engine, block.cols, &squares));
  SKF_TRY(SKF_VECTORS(engine, dots, block, block, squares, NULL));
  SKF_TRY(skf_fetch_scalars(engine, squares, block.cols, norms));
  for (int64_t col = 0; col < block.cols; col++) norms[col] = sqrt(norms[col]);
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

static skf_status name_bad_entry(skf_context *ctx, const char *name, skf_matrix block,
                                 int64_t col) {
  skf_matrix column;
  SKF_TRY(skf_on_host(ctx, skf_col_range(block, col, 1), &column));
  int64_t row = 0;
  for (; row + 1 < column.rows; row++) {
    double complex value = skf_get(column, row, 0);
    if (!skf_is_finite(value)) break;
  }
  if (block.cols == 1)
    return skf_fail(ctx, SKF_NON_FINITE, "%s has NaN or infinity at entry %" PRId64, name, row);
  return skf_fail(ctx, SKF_NON_FINITE, "%s has NaN or infinity at row %" PRId64 ", column %" PRId64,
                  name, row, col);
}

skf_status skf_check_finite(skf_engine *engine, const char *name, skf_matrix block,
                            double *maxima) {
  skf_mark mark = skf_scratch_mark(engine->ctx);
  double *found;
  if (!maxima) SKF_TRY(skf_scratch_doubles(engine->ctx, block.cols, &maxima));
  SKF_TRY(skf_new_scalars(engine, block.cols, &found));
  SKF_TRY(SKF_VECTORS(engine, maxima, block, found));
  SKF_TRY(skf_fetch_scalars(engine, found, block.cols, maxima));
  for (int64_t col = 0; col < block.cols; col++)
    if (!isfinite(maxima[col])) return name_bad_entry(engine->ctx, name, block, col);
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}
