#include "jobs/plan_spectrum.h"

#include <inttypes.h>

#include "common/draw.h"
#include "core/arguments.h"
#include "lstsq/algebra.h"
#include "lstsq/merge.h"
#include "lstsq/sparse_route.h"

/* The rows are Q r diag(lengths). The columns of r have unit length, or are zero. */
typedef struct {
  skf_matrix r;
  double *lengths;
} triangle;

static skf_status find_triangle(skf_engine *engine, skf_rows rows, const skf_sparse *sparse,
                                triangle *found) {
  skf_context *ctx = engine->ctx;
  int64_t n = rows.a.cols;
  SKF_TRY(skf_work_matrix(&ctx->cpu, n, n, rows.a.dtype, &found->r));
  SKF_TRY(skf_constant_vector(ctx, n, 1, &found->lengths));
  if (!rows.a.rows) return skf_set_zero(&ctx->cpu, found->r);
  skf_mark mark = skf_scratch_mark(ctx);
  skf_matrix_source source;
  skf_solution solution;
  rows.b = skf_col_range(rows.a, 0, 0);
  SKF_TRY(skf_open_rows(engine, rows, sparse, ctx->tuning.budget, &source));
  SKF_TRY(skf_open_solution(&source.source, &solution));
  if (skf_follows_entries(&source.source))
    SKF_TRY(skf_factor_by_entries(&source.source, SKF_SHARP_CONDITION, &solution));
  if (!solution.converged) SKF_TRY(skf_merge_rows(&source.source, true, &solution));
  SKF_TRY(skf_copy(ctx, solution.factor.r, found->r));
  for (int64_t col = 0; col < n; col++)
    if (solution.columns.dead[col])
      SKF_TRY(skf_set_zero(&ctx->cpu, skf_col_range(found->r, col, 1)));
    else
      found->lengths[col] = solution.factor.lengths[col] / solution.columns.scale[col];
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

/* Of a square work matrix on the host, which it spoils. */
static skf_status decompose(skf_context *ctx, skf_matrix m, double **values, skf_matrix *v) {
  for (int64_t col = 0; col < m.cols; col++)
    for (int64_t row = 0; row < m.rows; row++)
      if (!isfinite(skf_magnitude(skf_get(m, row, col))))
        return skf_fail(ctx, SKF_NON_FINITE, "the weighted rows are beyond the range of float64");
  SKF_TRY(skf_scratch_doubles(ctx, m.cols, values));
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, m, v));
  return skf_cpu_svd(&ctx->services, m, *values, *v);
}

skf_status skf_orthonormalise(skf_engine *engine, skf_rows rows, const skf_sparse *sparse,
                              double tolerance, skf_matrix *w) {
  triangle found;
  double *values;
  SKF_TRY(find_triangle(engine, rows, sparse, &found));
  SKF_TRY(decompose(engine->ctx, found.r, &values, w));
  while (w->cols && values[w->cols - 1] <= tolerance * values[0]) w->cols--;
  return skf_divide(&engine->ctx->cpu, found.lengths, *w, values, *w);
}

skf_status skf_norm_basis(skf_engine *engine, skf_matrix a, const skf_sparse *sparse,
                          skf_matrix masses, bool orthonormal, skf_matrix *w) {
  *w = (skf_matrix){0};
  if (orthonormal) return SKF_OK;
  SKF_TRY(skf_orthonormalise(engine, (skf_rows){.a = a, .weights = masses}, sparse,
                             skf_rank_tolerance(a.dtype), w));
  return w->cols ? SKF_OK
                 : skf_fail(engine->ctx, SKF_INVALID_ARGUMENT, "A is zero in the design's rows");
}

static skf_distortion distortion_of(double smallest, double largest) {
  return (skf_distortion){smallest, largest, fmax(fabs(smallest - 1), fabs(largest - 1))};
}

/* Judged on unit columns: later, W may have stretched rounding into something larger. */
static skf_status find_rank(skf_context *ctx, skf_matrix r, double tolerance, int64_t *rank) {
  skf_matrix copy, v;
  double *values;
  SKF_TRY(skf_clone(ctx, SKF_HOST, r, &copy));
  SKF_TRY(decompose(ctx, copy, &values, &v));
  for (*rank = 0; *rank < r.cols && values[*rank] > tolerance * values[0];) ++*rank;
  return SKF_OK;
}

skf_status skf_measure_rows(skf_engine *engine, skf_rows rows, const skf_sparse *sparse,
                            skf_matrix w, skf_distortion *result) {
  skf_context *ctx = engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  triangle found;
  skf_matrix stretched, v;
  double *values;
  int64_t rank, dimension = w.data ? w.cols : rows.a.cols;
  SKF_TRY(find_triangle(engine, rows, sparse, &found));
  SKF_TRY(find_rank(ctx, found.r, skf_rank_tolerance(rows.a.dtype), &rank));
  SKF_TRY(SKF_RUN(&ctx->cpu, rescale, NULL, found.r, found.lengths, NULL, found.r));
  stretched = found.r;
  if (w.data) {
    SKF_TRY(skf_scratch_like(ctx, SKF_HOST, found.r, &stretched));
    SKF_TRY(skf_set_zero(&ctx->cpu, stretched));
    SKF_TRY(
        SKF_RUN(&ctx->cpu, multiply, 1, found.r, false, w, 0, skf_col_range(stretched, 0, w.cols)));
  }
  SKF_TRY(decompose(ctx, stretched, &values, &v));
  double least = rank < dimension ? 0 : values[dimension - 1];
  *result = distortion_of(least * least, values[0] * values[0]);
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

skf_status skf_read_planned_rows(skf_context *ctx, const skf_matrix *given, skf_matrix *a,
                                 skf_engine **engine) {
  SKF_TRY(skf_read_view(ctx, "A", given, a));
  if (!a->rows || !a->cols)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "A is empty: it is %" PRId64 " x %" PRId64, a->rows,
                    a->cols);
  SKF_TRY(skf_choose_engine(ctx, a->memory == SKF_DEVICE, 0, 0, engine));
  if (a->memory == SKF_HOST) *engine = &ctx->cpu;
  return skf_check_reachable(ctx, "A", *a);
}

double skf_family_expects(const skf_sampler *sampler, int64_t group, int64_t outcome) {
  const skf_draw_group *own = &sampler->prepared[group];
  return own->first_relative < 0 ? skf_expected_alone(own, outcome)
                                 : skf_expected_together(sampler->prepared, own, outcome);
}

skf_status skf_row_masses(const skf_sampler *sampler, skf_matrix a, bool drawable,
                          skf_matrix *masses) {
  skf_context *ctx = sampler->engine->ctx;
  SKF_TRY(skf_check_rows_exist(sampler, "A", a.rows));
  double *sums;
  SKF_TRY(skf_scratch_doubles(ctx, a.rows, &sums));
  for (int64_t at = 0; at < sampler->count; at++) {
    const skf_draw_group *group = &sampler->prepared[at];
    if (group->first_relative >= 0 && group->first_relative != at) continue;
    for (int64_t outcome = 0; outcome < group->outcomes; outcome++) {
      if (drawable && skf_family_expects(sampler, at, outcome) == 0) continue;
      for (int64_t within = 0; within < group->block_rows; within++)
        sums[skf_block_row(group, outcome, within)] += skf_mass(group, outcome);
    }
  }
  *masses = skf_as_column(sums, a.rows);
  if (!skf_is_single(a.dtype)) return SKF_OK;
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, a.rows, 1, SKF_FLOAT32, masses));
  return skf_store(ctx, skf_as_column(sums, a.rows), *masses);
}
