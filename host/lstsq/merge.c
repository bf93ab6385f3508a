#include "lstsq/merge.h"

#include "lstsq/algebra.h"
#include "lstsq/answer.h"
#include "lstsq/shared.h"

skf_status skf_whole_triangle(skf_source *source, bool householder, skf_triangle *whole) {
  skf_context *ctx = source->engine->ctx;
  SKF_TRY(source->shared_rows ? skf_reduce_shared_rows(source, householder, whole)
                              : skf_reduce_rows(source, householder, NULL, whole));
  return whole->filled ? SKF_OK : skf_fail(ctx, SKF_INVALID_ARGUMENT, "there are no rows");
}

/* Fills the solution as skf_merge_rows promises, without reading the source. The triangle must lie
 * in the factor's engine, and is changed if it has a column of zeros. */
static skf_status adopt_triangle(const skf_source *source, skf_triangle *whole,
                                 skf_solution *solution) {
  skf_engine *algebra = solution->factor.engine;
  int64_t n = source->unknowns;
  solution->reads += 1 + source->spare_reads;
  solution->used_rows = whole->used_rows;
  solution->reflection_error = skf_reflection_error(whole);
  SKF_TRY(skf_adopt_maxima(source, whole->maxima, &solution->columns));
  /* Each dead column gets a row of its own. */
  SKF_TRY(skf_add_diagonal(algebra, solution->columns.dead, false, whole));
  SKF_TRY(skf_normalise_factor(&solution->factor, skf_col_range(whole->top, 0, n)));
  SKF_TRY(SKF_RUN(algebra, copy, skf_col_range(whole->top, n, source->targets), solution->x));
  for (int64_t j = 0; j < n + source->targets; j++) {
    if (!isfinite(j < n ? solution->factor.lengths[j] : whole->residuals[j - n]))
      return skf_reject_range(source);
    if (j >= n) solution->residuals[j - n] = whole->residuals[j - n];
  }
  return SKF_OK;
}

skf_status skf_merge_rows(skf_source *source, bool householder, skf_solution *solution) {
  skf_context *ctx = source->engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_triangle whole;
  SKF_TRY(skf_whole_triangle(source, householder, &whole));
  SKF_TRY(adopt_triangle(source, &whole, solution));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

skf_status skf_solve_merged(skf_dtype dtype, skf_solution *solution) {
  enum { Y, TARGET, UNREACHED, VECTORS };
  skf_factor *factor = &solution->factor;
  skf_engine *engine = factor->engine;
  int64_t targets = solution->x.cols;
  SKF_TRY(skf_measure_factor(factor));
  SKF_TRY(skf_reveal_rank(factor, skf_rank_tolerance(dtype)));

  skf_matrix all, v[VECTORS];
  double *lengths;
  SKF_TRY(skf_work_matrix(engine, solution->x.rows, VECTORS * targets, dtype, &all));
  SKF_TRY(skf_scratch_doubles(engine->ctx, all.cols, &lengths));
  for (int i = 0; i < VECTORS; i++) v[i] = skf_col_range(all, i * targets, targets);
  SKF_TRY(SKF_RUN(engine, copy, solution->x, v[TARGET]));
  SKF_TRY(skf_solve_factor(factor, solution->x, v[Y]));
  if (factor->nullity) {
    SKF_TRY(SKF_RUN(engine, copy, v[TARGET], v[UNREACHED]));
    SKF_TRY(SKF_RUN(engine, multiply, -1, factor->r, false, v[Y], 1, v[UNREACHED]));
  } else {
    all.cols -= targets;
  }
  SKF_TRY(SKF_RUN(engine, column_norms, all, lengths));
  for (int64_t j = 0; j < targets; j++) {
    skf_fit_lengths fit = {.y = lengths[Y * targets + j]};
    fit.residual = hypot(solution->residuals[j], lengths[UNREACHED * targets + j]);
    fit.size = factor->norm * fit.y + hypot(lengths[TARGET * targets + j], solution->residuals[j]);
    /* Householder's own backward error, which acts on the residual too. */
    fit.slip = solution->reflection_error *
               (fit.size + factor->norm * factor->inverse_norm * fit.residual);
    skf_certify(solution, dtype, j, fit);
  }
  solution->converged = true;
  return skf_divide(engine, factor->lengths, v[Y], NULL, solution->x);
}

static skf_status add_penalty(skf_engine *engine, const skf_problem *problem, skf_triangle *whole) {
  double *roots;
  SKF_TRY(skf_constant_vector(engine->ctx, whole->top.rows, sqrt(problem->ridge), &roots));
  if (problem->rows.lead) roots[0] = 0;
  return skf_add_diagonal(engine, roots, true, whole);
}

skf_status skf_solve_triangle(skf_source *source, const skf_triangle *data,
                              const skf_problem *problem, skf_matrix x, skf_outcome *outcome) {
  skf_context *ctx = source->engine->ctx;
  skf_solution solution;
  SKF_TRY(skf_open_solution(source, &solution));
  skf_engine *algebra = solution.factor.engine;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_triangle whole = *data;
  bool changes = problem->ridge > 0;
  for (int64_t j = 0; j < source->unknowns; j++) changes |= data->maxima[j] == 0;
  if (changes || !data->filled || data->top.memory != algebra->ops->memory) {
    SKF_TRY(skf_open_triangle_like(algebra, data, &whole));
    SKF_TRY(skf_merge_triangle(algebra, data, &whole));
  }
  if (problem->ridge > 0) SKF_TRY(add_penalty(algebra, problem, &whole));
  SKF_TRY(adopt_triangle(source, &whole, &solution));
  skf_scratch_rewind(ctx, mark);
  SKF_TRY(skf_solve_merged(source->dtype, &solution));
  solution.data = data;
  return skf_write_answer(source, problem, &solution, x, outcome);
}
