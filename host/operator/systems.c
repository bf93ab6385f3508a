/* Random rows, and systems of functions: dense matrices whose bounds are known. */
#include <inttypes.h>

#include "core/arguments.h"
#include "operator/operator.h"

enum { PANEL_ENTRIES = 1 << 18 };

/* Row i of the operator comes from the normal numbers for row i of a sketch's data. */
static skf_status fill_random(skf_context *ctx, skf_random_rows kind, uint64_t seed, skf_matrix a) {
  bool paired = kind == SKF_RANDOM_GAUSSIAN && skf_is_complex(a.dtype);
  int64_t length = a.cols << paired, group = skf_min(skf_ceil_div(PANEL_ENTRIES, length), a.rows);
  double scale = 1 / sqrt((double)(a.rows << paired));
  skf_matrix normals;
  SKF_TRY(skf_new_block(&ctx->cpu, length, group, SKF_FLOAT64, &normals));
  double *values = normals.data;
  for (int64_t first = 0; first < a.rows; first += group) {
    normals.cols = skf_min(group, a.rows - first);
    SKF_TRY(SKF_RUN(&ctx->cpu, draw_normals, seed, first, normals));
    for (int64_t i = 0; i < length * normals.cols; i++)
      values[i] = kind == SKF_RANDOM_SIGNS ? copysign(scale, values[i]) : scale * values[i];
    skf_matrix rows = {values, normals.cols,  a.cols,
                       a.cols, SKF_ROW_MAJOR, .dtype = paired ? SKF_COMPLEX128 : SKF_FLOAT64};
    SKF_TRY(skf_transfer(&ctx->cpu, rows, skf_row_range(a, first, rows.rows)));
  }
  return SKF_OK;
}

static skf_status make_random(skf_context *ctx, skf_random_rows kind, skf_matrix a, uint64_t seed,
                              skf_operator **op) {
  if ((unsigned)kind > SKF_RANDOM_SIGNS || (unsigned)a.dtype > SKF_COMPLEX64)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the kind of random rows or the dtype is unknown");
  double bytes = (double)a.rows * (double)a.cols * (double)skf_entry_bytes(a.dtype);
  SKF_TRY(skf_make_dense(ctx, a, bytes, op));
  (*op)->info.alpha = (*op)->info.beta = 1;
  return fill_random(ctx, kind, seed, *(const skf_matrix *)(*op)->own);
}

skf_status skf_operator_random(skf_context *ctx, skf_random_rows kind, int64_t rows, int64_t cols,
                               skf_dtype dtype, uint64_t seed, skf_operator **op) {
  SKF_TRY(skf_begin_operator(ctx, op));
  skf_matrix a = {NULL, rows, cols, cols, SKF_ROW_MAJOR, .dtype = dtype};
  return skf_end_operator(ctx, make_random(ctx, kind, a, seed, op), op);
}

/* From the singular values of a triangle that absorbs the weighted rows, a panel at a time. */
static skf_status compute_bounds(skf_context *ctx, skf_matrix values, const double *weights,
                                 skf_operator_info *info) {
  skf_engine *cpu = &ctx->cpu;
  int64_t n = values.cols, group = skf_min(skf_max(PANEL_ENTRIES / n, n), values.rows);
  skf_matrix stack, vectors;
  double *roots, *singular;
  SKF_TRY(skf_new_block(cpu, n + group, n, skf_work_dtype(values.dtype), &stack));
  SKF_TRY(skf_new_block(cpu, n, n, stack.dtype, &vectors));
  SKF_TRY(skf_scratch_doubles(ctx, group, &roots));
  SKF_TRY(skf_scratch_doubles(ctx, n, &singular));
  SKF_TRY(skf_set_zero(cpu, stack));
  skf_engine *mover = values.memory == SKF_DEVICE ? &ctx->cuda : cpu;
  for (int64_t first = 0; first < values.rows; first += group) {
    skf_matrix panel = skf_row_range(stack, n, skf_min(group, values.rows - first));
    SKF_TRY(skf_transfer(mover, skf_row_range(values, first, panel.rows), panel));
    skf_status finite = skf_check_finite(cpu, "values", panel, NULL);
    if (finite == SKF_NON_FINITE)
      return skf_fail(ctx, SKF_NON_FINITE, "the system's values hold NaN or infinity");
    SKF_TRY(finite);
    for (int64_t row = 0; row < panel.rows; row++) roots[row] = sqrt(weights[first + row]);
    SKF_TRY(SKF_RUN(cpu, rescale, roots, panel, NULL, NULL, panel));
    SKF_TRY(SKF_RUN(cpu, householder, skf_row_range(stack, 0, n + panel.rows), n));
  }
  SKF_TRY(skf_cpu_svd(&ctx->services, skf_row_range(stack, 0, n), singular, vectors));
  info->alpha = values.rows < n ? 0 : singular[n - 1] * singular[n - 1];
  info->beta = singular[0] * singular[0];
  info->norm = singular[0];
  return SKF_OK;
}

static skf_status read_weights(skf_context *ctx, const skf_matrix *given, int64_t points,
                               double **weights) {
  SKF_TRY(skf_scratch_doubles(ctx, points, weights));
  if (!given) {
    for (int64_t i = 0; i < points; i++) (*weights)[i] = 1 / (double)points;
    return SKF_OK;
  }
  skf_matrix view;
  SKF_TRY(skf_read_view(ctx, "weights", given, &view));
  SKF_TRY(skf_check_shape(ctx, "weights", view, points, 1, skf_real_dtype(view.dtype)));
  SKF_TRY(skf_reach_view(ctx, "weights", view));
  SKF_TRY(skf_on_host(ctx, view, &view));
  for (int64_t i = 0; i < points; i++) (*weights)[i] = creal(skf_get(view, i, 0));
  return SKF_OK;
}

/* parts[0] is the matrix, and parts[1] its rows' weights. */
static skf_status make_system(skf_context *ctx, const skf_matrix *given,
                              const skf_matrix *given_weights, double alpha, double beta,
                              skf_operator *parts[2], skf_operator **op) {
  skf_matrix values;
  double *weights;
  SKF_TRY(skf_read_view(ctx, "values", given, &values));
  SKF_TRY(skf_make_dense(ctx, values, 0, &parts[0]));
  SKF_TRY(read_weights(ctx, given_weights, values.rows, &weights));
  SKF_TRY(skf_make_entries(ctx, values.rows, values.rows, NULL, weights, &parts[1]));
  SKF_TRY(skf_make_product(ctx, parts[1], parts[0], op));
  if (alpha != 0 || beta != 0) return skf_set_bounds(ctx, *op, alpha, beta);
  SKF_TRY(skf_reach_view(ctx, "values", values));
  return compute_bounds(ctx, values, weights, &(*op)->info);
}

skf_status skf_operator_system(skf_context *ctx, const skf_matrix *values,
                               const skf_matrix *weights, double alpha, double beta,
                               skf_operator **op) {
  SKF_TRY(skf_begin_operator(ctx, op));
  skf_operator *parts[2] = {NULL, NULL};
  skf_status status = make_system(ctx, values, weights, alpha, beta, parts, op);
  skf_operator_destroy(parts[0]);
  skf_operator_destroy(parts[1]);
  return skf_end_operator(ctx, status, op);
}
