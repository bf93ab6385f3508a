#include "lstsq/solve.h"

#include <math.h>

#include "lstsq/answer.h"
#include "lstsq/coarse.h"
#include "lstsq/ladder.h"
#include "lstsq/merge.h"
#include "lstsq/sparse_route.h"
#include "lstsq/sparse_source.h"
#include "lstsq/wide.h"

bool skf_prefers_householder(const skf_source *source, skf_method method) {
  const skf_context *ctx = source->engine->ctx;
  if (method == SKF_METHOD_QR) return true;
  if (source->engine != &ctx->cpu || !source->rows) return false;
  /* In single precision one Gram pass nearly always does, so it repays with fewer rows. */
  int64_t rows = skf_is_single(source->dtype) ? 2 * source->rows : source->rows;
  return source->rows * source->unknowns <= ctx->tuning.householder_entries ||
         rows < ctx->tuning.householder_aspect * source->unknowns;
}

typedef enum { BY_ENTRIES, BY_HOUSEHOLDER, BY_MERGING, BY_PASSES } route;

/* Merging makes sure that host data crosses the bus once. With many columns its algebra would
 * hold up the bus, while the pilot nearly always gives one read too. */
static route dense_route(const skf_source *source, skf_method method) {
  const int64_t merged_width = 130;
  if (skf_prefers_householder(source, method)) return BY_HOUSEHOLDER;
  bool merges = !source->rereadable || source->shared_rows ||
                (source->crosses_bus && source->unknowns + source->targets <= merged_width);
  return merges ? BY_MERGING : BY_PASSES;
}

static route first_route(const skf_source *source, skf_method method) {
  return method != SKF_METHOD_QR && skf_follows_entries(source) ? BY_ENTRIES
                                                                : dense_route(source, method);
}

/* Each route that can fail hands over to the next. */
static skf_status follow_route(route way, skf_source *source, const skf_problem *problem,
                               skf_solution *solution) {
  SKF_TRY(skf_open_solution(source, solution));
  bool statistics = problem->sharp_factor || problem->triangle.data ||
                    (problem->standard_errors.data && !problem->ridge);
  if (way == BY_ENTRIES) {
    SKF_TRY(skf_solve_by_entries(source, statistics, solution));
    if (solution->converged) return SKF_OK;
    way = dense_route(source, problem->method);
  }
  if (way == BY_PASSES) {
    if (!statistics) SKF_TRY(skf_try_coarse_route(source, problem->seed, solution));
    skf_mark mark = skf_scratch_mark(source->engine->ctx);
    if (!solution->converged)
      SKF_TRY(skf_climb_ladder(source, problem->seed, statistics, solution));
    if (solution->converged) return SKF_OK;
    skf_scratch_rewind(source->engine->ctx, mark);
  }
  SKF_TRY(skf_merge_rows(source, way != BY_MERGING, solution));
  return skf_solve_merged(source->dtype, solution);
}

skf_status skf_find_solution(skf_source *source, const skf_problem *problem,
                             skf_solution *solution) {
  SKF_TRY(follow_route(first_route(source, problem->method), source, problem, solution));
  return solution->factor.nullity ? skf_form_pseudo_inverse(&solution->factor) : SKF_OK;
}

skf_status skf_solve_source(skf_source *data, const skf_problem *problem, skf_matrix x,
                            skf_outcome *outcome) {
  route way = first_route(data, problem->method);
  /* A ridge joins a triangle more cheaply than it joins the rows. */
  if (way == BY_HOUSEHOLDER || way == BY_MERGING) {
    skf_triangle whole;
    SKF_TRY(skf_whole_triangle(data, way == BY_HOUSEHOLDER, &whole));
    return skf_solve_triangle(data, &whole, problem, x, outcome);
  }
  skf_source *source = data;
  skf_ridge_source with_ridge;
  SKF_TRY(skf_add_ridge(problem->ridge, problem->rows.lead, &with_ridge, &source));
  skf_solution solution;
  SKF_TRY(follow_route(way, source, problem, &solution));
  return skf_write_answer(data, problem, &solution, x, outcome);
}

skf_problem skf_problem_targets(const skf_problem *problem, int64_t first, int64_t count) {
  skf_problem part = *problem;
  part.first_target += first;
  part.rows.b = skf_col_range(problem->rows.b, first, count);
  part.standard_errors = skf_col_range(problem->standard_errors, first, count);
  if (part.residual_norms) part.residual_norms += first;
  if (part.error_estimates) part.error_estimates += first;
  return part;
}

/* Taking at least as many as the shorter side keeps the repeated factorisations a minor cost. */
int64_t skf_targets_at_once(const skf_context *ctx, const skf_problem *problem) {
  const int64_t bytes_for_each_entry = 1024; /* some twenty vectors, in a tenth of the budget */
  if (problem->shared_rows) return skf_max(problem->rows.b.cols, 1); /* one exchange for all */
  int64_t side = skf_min(problem->rows.a.rows, skf_unknowns(&problem->rows));
  return skf_max(side, ctx->tuning.budget / (bytes_for_each_entry * side));
}

static skf_status solve_targets(skf_engine *engine, skf_problem *problem, skf_matrix x,
                                skf_outcome *outcome) {
  if (skf_is_wide(problem)) {
    skf_mark mark = skf_scratch_mark(engine->ctx);
    skf_status status = skf_solve_wide(engine, problem, x, outcome);
    if (status != SKF_OK || !problem->as_tall) return status;
    skf_scratch_rewind(engine->ctx, mark);
  }
  skf_matrix_source rows;
  SKF_TRY(skf_open_rows(engine, problem->rows, problem->sparse, engine->ctx->tuning.budget, &rows));
  rows.source.first_target = problem->first_target;
  rows.source.shared_rows = problem->shared_rows;
  return skf_solve_source(&rows.source, problem, x, outcome);
}

skf_status skf_solve_problem(skf_context *ctx, skf_engine *engine, const skf_problem *problem,
                             skf_matrix x, skf_outcome *outcome) {
  *outcome = (skf_outcome){.minimum_norm = true};
  skf_status result = SKF_OK;
  int64_t most = skf_targets_at_once(ctx, problem);
  for (int64_t first = 0; first < x.cols; first += most) {
    int64_t count = skf_min(most, x.cols - first);
    skf_problem part = skf_problem_targets(problem, first, count);
    skf_mark mark = skf_scratch_mark(ctx);
    skf_status status = solve_targets(engine, &part, skf_col_range(x, first, count), outcome);
    skf_scratch_rewind(ctx, mark);
    if (status != SKF_OK && status != SKF_NOT_CONVERGED) return status;
    if (status != SKF_OK) result = status;
  }
  return result == SKF_OK ? skf_outcome_status(outcome, x.rows) : result;
}

skf_status skf_outcome_status(const skf_outcome *outcome, int64_t unknowns) {
  int64_t full_rank = skf_max(skf_min(outcome->used_rows, unknowns), 1);
  return outcome->rank < full_rank ? SKF_RANK_DEFICIENT : SKF_OK;
}
