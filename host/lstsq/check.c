#include "lstsq/check.h"

#include <inttypes.h>

#include "common/cpu_algebra.h"
#include "lstsq/algebra.h"
#include "lstsq/answer.h"
#include "lstsq/merge.h"
#include "lstsq/sparse_source.h"
#include "lstsq/wide.h"

/* The user's x as y, in new host scratch. */
static skf_status scaled_answer(const skf_solution *solution, skf_matrix x, skf_matrix *y) {
  skf_context *ctx = solution->factor.engine->ctx;
  SKF_TRY(skf_on_host(ctx, x, &x));
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, solution->x, y));
  for (int64_t j = 0; j < x.cols; j++)
    for (int64_t i = 0; i < x.rows; i++)
      skf_set(*y, i, j,
              solution->factor.lengths[i] *
                  skf_times_power(skf_get(x, i, j), -skf_user_exponent(solution, i, j)));
  return SKF_OK;
}

/* The Karlson-Walden estimate. The triangle has all that it needs: M^H r = R^H (Q^H b - R y). */
static skf_status backward_error(const skf_solution *merged, skf_matrix y, double *worst) {
  skf_engine *cpu = merged->factor.engine;
  skf_context *ctx = cpu->ctx;
  skf_matrix u, v, gap, rotated;
  double *values;
  SKF_TRY(skf_clone(ctx, SKF_HOST, merged->factor.r, &u));
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, u, &v));
  SKF_TRY(skf_scratch_doubles(ctx, u.cols, &values));
  SKF_TRY(skf_cpu_svd(&ctx->services, u, values, v));
  SKF_TRY(skf_clone(ctx, SKF_HOST, merged->x, &gap));
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, gap, &rotated));
  SKF_TRY(SKF_RUN(cpu, multiply, -1, merged->factor.r, false, y, 1, gap));
  SKF_TRY(SKF_RUN(cpu, multiply, 1, u, true, gap, 0, rotated));
  for (int64_t j = 0; j < y.cols; j++) {
    double residual = hypot(skf_column_length(gap, j), merged->residuals[j]);
    double target = hypot(skf_column_length(merged->x, j), merged->residuals[j]);
    double size = hypot(skf_column_length(y, j), target / values[0]), sum = 0;
    for (int64_t i = 0; i < y.rows && size > 0; i++)
      sum += pow(cabs(skf_get(rotated, i, j)) *
                     skf_relative(values[i], hypot(values[i], residual / size)),
                 2);
    skf_raise(worst, skf_relative(sqrt(sum), size * values[0]));
  }
  return SKF_OK;
}

static skf_status compare_tall(skf_context *ctx, const skf_problem *problem, skf_matrix x,
                               skf_comparison *comparison) {
  skf_matrix_source rows;
  skf_ridge_source with_ridge;
  skf_source *source = &rows.source;
  SKF_TRY(skf_open_rows(&ctx->cpu, problem->rows, problem->sparse, ctx->tuning.budget / 4, &rows));
  source->shared_rows = problem->shared_rows;
  SKF_TRY(skf_add_ridge(problem->ridge, problem->rows.lead, &with_ridge, &source));
  skf_solution solution;
  skf_matrix y;
  SKF_TRY(skf_open_solution(source, &solution));
  SKF_TRY(skf_merge_rows(source, true, &solution));
  SKF_TRY(scaled_answer(&solution, x, &y));
  SKF_TRY(backward_error(&solution, y, &comparison->backward_error));

  SKF_TRY(skf_solve_merged(source->dtype, &solution));
  skf_record_tall_factor(problem, &solution, &comparison->reference);
  skf_matrix difference = solution.x;
  SKF_TRY(SKF_RUN(&ctx->cpu, rescale, solution.factor.lengths, solution.x, NULL, NULL, difference));
  /* The estimate for an answer of zeros is relative to b, which is then all residual. */
  for (int64_t j = 0; j < x.cols; j++)
    if (skf_column_length(difference, j) == 0 && skf_column_length(y, j) > 0)
      solution.errors[j] *= solution.residuals[j] / solution.factor.norm / skf_column_length(y, j);
  SKF_TRY(SKF_RUN(&ctx->cpu, add, -1, y, difference));
  SKF_TRY(skf_subtract_null_part(&solution.factor, difference, difference));
  for (int64_t j = 0; j < x.cols; j++) {
    double length = fmax(skf_column_length(y, j), skf_column_length(difference, j));
    skf_raise(&comparison->difference, skf_relative(skf_column_length(difference, j), length));
    skf_raise(&comparison->reference.error_estimate, solution.errors[j]);
  }
  SKF_TRY(SKF_RUN(&ctx->cpu, triangular, SKF_TRIANGLE_MULTIPLY, 1, solution.factor.r, difference));
  for (int64_t j = 0; j < x.cols; j++) {
    double size = solution.factor.norm * skf_column_length(y, j) + solution.residuals[j];
    skf_raise(&comparison->excess, skf_excess(source->dtype, skf_column_length(difference, j),
                                              solution.residuals[j], size));
  }
  return SKF_OK;
}

static skf_status judge(skf_context *ctx, skf_dtype dtype, int64_t full_rank,
                        const skf_outcome *ours, const skf_comparison *comparison) {
  const skf_outcome *theirs = &comparison->reference;
  double tolerance = skf_rank_tolerance(dtype);
  /* Cutting the rank changes A by up to the tolerance, and shortening x by twice that. */
  double allowed = 32 * skf_epsilon(dtype) + (ours->rank < full_rank ? 4 * tolerance : 0);
  /* A singular value at the tolerance may fall on either side of it. */
  bool borderline = fmax(ours->condition, theirs->condition) * tolerance > 0.25;
  if (ours->rank != theirs->rank)
    return borderline ? SKF_OK
                      : skf_fail(ctx, SKF_CHECK_FAILED,
                                 "the check failed: LAPACK finds rank %" PRId64 ", not %" PRId64,
                                 theirs->rank, ours->rank);
  if (!(comparison->backward_error <= allowed))
    return skf_fail(ctx, SKF_CHECK_FAILED,
                    "the check failed: the backward error is %.2g, above %.2g",
                    comparison->backward_error, allowed);
  allowed = (ours->rank < full_rank ? 32 : 2) * (ours->error_estimate + theirs->error_estimate);
  if (!(comparison->difference <= allowed))
    return skf_fail(ctx, SKF_CHECK_FAILED,
                    "the check failed: x differs from LAPACK's by %.2g, above %.2g",
                    comparison->difference, allowed);
  return SKF_OK;
}

static skf_status compare(skf_context *ctx, const skf_problem *problem, skf_matrix x,
                          skf_comparison *comparison) {
  int64_t most = skf_targets_at_once(ctx, problem);
  for (int64_t first = 0; first < x.cols; first += most) {
    skf_matrix columns = skf_col_range(x, first, skf_min(most, x.cols - first));
    skf_problem part = skf_problem_targets(problem, first, columns.cols);
    part.method = SKF_METHOD_QR;
    skf_mark mark = skf_scratch_mark(ctx);
    if (skf_is_wide(&part)) SKF_TRY(skf_compare_wide(ctx, &part, columns, comparison));
    if (!skf_is_wide(&part)) SKF_TRY(compare_tall(ctx, &part, columns, comparison));
    skf_scratch_rewind(ctx, mark);
  }
  return SKF_OK;
}

skf_status skf_compare_answer(skf_context *ctx, const skf_problem *problem, skf_matrix x,
                              skf_comparison *comparison) {
  *comparison = (skf_comparison){0};
  skf_cpu_reflect_by_lapack(ctx->cpu.state, true);
  skf_status status = compare(ctx, problem, x, comparison);
  skf_cpu_reflect_by_lapack(ctx->cpu.state, false);
  return status;
}

skf_status skf_check_answer(skf_context *ctx, const skf_problem *problem, skf_matrix x,
                            const skf_outcome *outcome, skf_comparison *comparison) {
  SKF_TRY(skf_compare_answer(ctx, problem, x, comparison));
  int64_t full_rank = problem->shared_rows ? x.rows : skf_min(problem->rows.a.rows, x.rows);
  return judge(ctx, problem->rows.a.dtype, full_rank, outcome, comparison);
}
