#include "lstsq/triangle.h"

#include <string.h>

#include "lstsq/algebra.h"
#include "lstsq/passes.h"

static int64_t targets_of(const skf_triangle *triangle) {
  return triangle->top.cols - triangle->top.rows;
}

skf_status skf_open_triangle(skf_engine *engine, int64_t unknowns, int64_t targets, skf_dtype dtype,
                             skf_triangle *opened) {
  *opened = (skf_triangle){0};
  SKF_TRY(skf_work_matrix(engine, unknowns, unknowns + targets, dtype, &opened->top));
  SKF_TRY(skf_scratch_doubles(engine->ctx, targets, &opened->residuals));
  return skf_scratch_doubles(engine->ctx, unknowns + targets, &opened->maxima);
}

skf_status skf_open_triangle_like(skf_engine *engine, const skf_triangle *model,
                                  skf_triangle *opened) {
  return skf_open_triangle(engine, model->top.rows, targets_of(model), model->top.dtype, opened);
}

skf_status skf_take_triangle(skf_engine *engine, skf_matrix reduced, skf_triangle *into) {
  int64_t n = into->top.rows;
  into->filled = true;
  SKF_TRY(skf_copy(engine->ctx, skf_row_range(reduced, 0, n), into->top));
  return SKF_RUN(engine, column_norms, skf_part(reduced, n, n, reduced.rows - n, reduced.cols - n),
                 into->residuals);
}

skf_status skf_rescale_triangle(skf_engine *engine, const skf_triangle *from, const double *scale,
                                skf_matrix to, double *residuals) {
  skf_mark mark = skf_scratch_mark(engine->ctx);
  double *ratios;
  skf_matrix top;
  SKF_TRY(skf_scratch_doubles(engine->ctx, to.cols, &ratios));
  for (int64_t j = 0; j < to.cols; j++) {
    ratios[j] = scale[j] / skf_scale_for(from->maxima[j]);
    if (j >= to.rows) residuals[j - to.rows] = ratios[j] * from->residuals[j - to.rows];
  }
  SKF_TRY(skf_in_memory(engine->ctx, to.memory, from->top, &top));
  SKF_TRY(SKF_RUN(engine, rescale, NULL, top, ratios, NULL, to));
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

static skf_status copy_triangle(skf_context *ctx, const skf_triangle *from, skf_triangle *to) {
  memcpy(to->residuals, from->residuals, targets_of(from) * sizeof(double));
  memcpy(to->maxima, from->maxima, from->top.cols * sizeof(double));
  to->used_rows = from->used_rows;
  to->longest_sum = from->longest_sum;
  to->filled = true;
  return skf_copy(ctx, from->top, to->top);
}

skf_status skf_merge_triangle(skf_engine *engine, const skf_triangle *from, skf_triangle *into) {
  skf_context *ctx = engine->ctx;
  if (!from->filled) return SKF_OK;
  if (!into->filled) return copy_triangle(ctx, from, into);
  skf_mark mark = skf_scratch_mark(ctx);
  int64_t n = into->top.rows, width = into->top.cols, targets = width - n;
  skf_matrix stack;
  double *scale, *residuals;
  SKF_TRY(skf_work_matrix(engine, 2 * n, width, into->top.dtype, &stack));
  SKF_TRY(skf_scratch_doubles(ctx, width, &scale));
  SKF_TRY(skf_scratch_doubles(ctx, 2 * targets, &residuals));
  for (int64_t j = 0; j < width; j++)
    scale[j] = skf_scale_for(fmax(from->maxima[j], into->maxima[j]));
  SKF_TRY(skf_rescale_triangle(engine, from, scale, skf_row_range(stack, 0, n), residuals));
  SKF_TRY(
      skf_rescale_triangle(engine, into, scale, skf_row_range(stack, n, n), residuals + targets));
  SKF_TRY(skf_reflect_stacked(engine, stack));
  SKF_TRY(skf_take_triangle(engine, stack, into));
  for (int64_t j = 0; j < width; j++) into->maxima[j] = fmax(from->maxima[j], into->maxima[j]);
  for (int64_t j = 0; j < targets; j++)
    into->residuals[j] = hypot(into->residuals[j], hypot(residuals[j], residuals[targets + j]));
  into->used_rows += from->used_rows;
  into->longest_sum = skf_max(into->longest_sum, from->longest_sum);
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

skf_status skf_add_diagonal(skf_engine *engine, const double *diagonal, bool scaled,
                            skf_triangle *whole) {
  bool any = false;
  for (int64_t j = 0; j < whole->top.rows; j++) any |= diagonal[j] != 0;
  if (!any) return SKF_OK;
  skf_mark mark = skf_scratch_mark(engine->ctx);
  skf_triangle rows;
  double *entries;
  SKF_TRY(skf_open_triangle_like(engine, whole, &rows));
  SKF_TRY(skf_scratch_doubles(engine->ctx, whole->top.rows, &entries));
  for (int64_t j = 0; j < whole->top.rows; j++) {
    rows.maxima[j] = scaled ? diagonal[j] : 0;
    entries[j] = diagonal[j] * skf_scale_for(rows.maxima[j]);
  }
  rows.filled = true;
  SKF_TRY(skf_set_diagonal(engine, entries, rows.top));
  SKF_TRY(skf_merge_triangle(engine, &rows, whole));
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

/* A flat triangle starts with these. The maxima, the residuals and the columns of `top` follow. */
enum { FILLED, USED_ROWS, LONGEST_SUM, COUNTS };

int64_t skf_triangle_doubles(int64_t unknowns, int64_t targets, skf_dtype dtype) {
  return COUNTS + (1 + unknowns * skf_parts(dtype)) * (unknowns + targets) + targets;
}

skf_triangle skf_flat_triangle(double *flat, int64_t unknowns, int64_t targets, skf_dtype dtype) {
  double *maxima = flat + COUNTS, *residuals = maxima + unknowns + targets;
  return (skf_triangle){.top = skf_view(residuals + targets, unknowns, unknowns + targets,
                                        SKF_COLUMN_MAJOR, skf_work_dtype(dtype)),
                        .residuals = residuals,
                        .maxima = maxima,
                        .used_rows = (int64_t)flat[USED_ROWS],
                        .longest_sum = (int64_t)flat[LONGEST_SUM],
                        .filled = flat[FILLED] != 0};
}

skf_status skf_flatten_triangle(skf_context *ctx, const skf_triangle *from, double *flat) {
  skf_matrix top = from->top;
  memset(flat, 0, skf_triangle_doubles(top.rows, targets_of(from), top.dtype) * sizeof *flat);
  if (!from->filled) return SKF_OK;
  flat[FILLED] = 1;
  flat[USED_ROWS] = (double)from->used_rows;
  flat[LONGEST_SUM] = (double)from->longest_sum;
  skf_triangle view = skf_flat_triangle(flat, top.rows, targets_of(from), top.dtype);
  return copy_triangle(ctx, from, &view);
}

bool skf_is_flat_triangle(const double *flat, int64_t count, int64_t rows) {
  for (int64_t i = 0; i < count; i++)
    if (!isfinite(flat[i]) || (i < COUNTS && (flat[i] < 0 || flat[i] > (double)rows))) return false;
  return flat[FILLED] == 1;
}

int skf_affordable_levels(const skf_triangle *model, int64_t budget) {
  int64_t bytes = model->top.rows * model->top.cols * skf_entry_bytes(model->top.dtype);
  return (int)skf_max(skf_min(budget / 8 / bytes, SKF_MOST_LEVELS), 1);
}

skf_status skf_carry_triangle(skf_engine *engine, const skf_triangle *levels, int depth,
                              skf_triangle *carry, int *level) {
  for (*level = 0; levels[*level].filled; ++*level) {
    SKF_TRY(skf_merge_triangle(engine, &levels[*level], carry));
    if (*level + 1 == depth) break;
  }
  return SKF_OK;
}

skf_status skf_settle_triangle(skf_engine *engine, const skf_triangle *carry, skf_triangle *levels,
                               int level) {
  for (int i = 0; i <= level; i++) levels[i].filled = false;
  return skf_merge_triangle(engine, carry, &levels[level]);
}

skf_status skf_merge_levels(skf_engine *engine, const skf_triangle *levels, skf_triangle *whole) {
  for (int i = 0; i < SKF_MOST_LEVELS; i++) SKF_TRY(skf_merge_triangle(engine, &levels[i], whole));
  return SKF_OK;
}
