#include "model/basis/source.h"

#include <float.h>

#include "jobs/scores_basis.h"
#include "lstsq/algebra.h"
#include "lstsq/answer.h"
#include "lstsq/gram.h"
#include "lstsq/passes.h"

skf_status skf_pool_rows(skf_engine *engine, skf_matrix pool, skf_slab_rows *slab) {
  skf_context *ctx = engine->ctx;
  double *roots;
  *slab = (skf_slab_rows){.parts = 1, .targets = {.rows = pool.rows, .ld = pool.rows}};
  slab->targets.memory = engine->ops->memory;
  SKF_TRY(skf_constant_vector(ctx, pool.rows, 1 / sqrt((double)pool.rows), &roots));
  SKF_TRY(skf_in_memory(ctx, engine->ops->memory, skf_as_column(roots, pool.rows), &slab->factors));
  return skf_in_memory(ctx, engine->ops->memory, pool, &slab->points);
}

skf_status skf_generate_rows(const skf_basis_source *source, int64_t slab, int64_t first,
                             skf_matrix to) {
  const skf_slab_rows *rows = &source->slabs[slab];
  for (int64_t part = 0; part < rows->parts; part++)
    SKF_TRY(skf_evaluate_terms(&source->evaluators[slab][part],
                               skf_row_range(rows->points, first, to.rows),
                               skf_address(rows->factors, first, part), part > 0, to));
  return SKF_OK;
}

static skf_status read_generated(skf_source *source, skf_visitor visit, void *user) {
  const skf_basis_source *self = (skf_basis_source *)source;
  int64_t done = 0;
  for (int64_t slab = 0; slab < self->slab_count; slab++) {
    skf_matrix targets = self->slabs[slab].targets;
    for (int64_t first = 0; first < targets.rows; first += self->buffer.rows) {
      int64_t count = skf_min(self->buffer.rows, targets.rows - first);
      skf_rows block = {.a = skf_row_range(self->buffer, 0, count),
                        .b = skf_row_range(targets, first, count),
                        .first_row = done + first};
      if (!targets.cols) block.b = skf_col_range(block.a, 0, 0);
      SKF_TRY(skf_generate_rows(self, slab, first, block.a));
      SKF_TRY(visit(user, &block));
    }
    done += targets.rows;
  }
  return SKF_OK;
}

skf_status skf_open_basis_source(skf_engine *engine, const skf_terms *terms,
                                 const skf_slab_rows *slabs, int64_t count,
                                 skf_basis_source *opened) {
  skf_source source = {.engine = engine,
                       .unknowns = terms->count,
                       .targets = slabs->targets.cols,
                       .dtype = SKF_FLOAT64,
                       .budget = engine->ctx->tuning.budget / 2,
                       .rereadable = true,
                       .read = read_generated};
  *opened =
      (skf_basis_source){.source = source, .terms = terms, .slabs = slabs, .slab_count = count};
  skf_evaluator plain;
  SKF_TRY(skf_open_evaluator(engine, terms, &plain));
  SKF_TRY(skf_scratch(engine->ctx, SKF_HOST, count * sizeof(skf_evaluator *),
                      (void **)&opened->evaluators));
  for (int64_t slab = 0; slab < count; slab++) {
    opened->source.rows += slabs[slab].points.rows;
    SKF_TRY(SKF_TAKE(engine->ctx, slabs[slab].parts, &opened->evaluators[slab]));
    for (int64_t part = 0; part < slabs[slab].parts; part++)
      SKF_TRY(skf_derive_evaluator(&plain, slabs[slab].orders ? slabs[slab].orders[part] : NULL,
                                   &opened->evaluators[slab][part]));
  }
  return SKF_OK;
}

/* Adds to x the solution of the normal equations for this gradient, which is overwritten. */
static skf_status correct(const skf_factor *factor, skf_matrix gradient, skf_matrix x) {
  skf_engine *engine = factor->engine;
  SKF_TRY(skf_divide(engine, factor->lengths, gradient, NULL, gradient));
  SKF_TRY(SKF_RUN(engine, triangular, SKF_TRIANGLE_SOLVE_ADJOINT, 1, factor->r, gradient));
  SKF_TRY(SKF_RUN(engine, triangular, SKF_TRIANGLE_SOLVE, 1, factor->r, gradient));
  SKF_TRY(skf_divide(engine, factor->lengths, gradient, NULL, gradient));
  return SKF_RUN(engine, add, 1, gradient, x);
}

/* A good design makes the columns nearly orthonormal, and then one Gram pass is as accurate as QR.
 * The general solver would read again for a sharp residual, which leave-one-out finds anyway. With
 * a poorer design the error is epsilon times the squared condition number, and one step of
 * refinement squares that. Without targets the factor itself is wanted, and must be sharp. */
static skf_status try_gram_factor(skf_source *source, skf_solution *solution) {
  const double most_condition = source->targets ? 1e4 : SKF_ACCURATE_CONDITION;
  SKF_TRY(skf_open_solution(source, solution));
  skf_factor *factor = &solution->factor;
  skf_engine *engine = factor->engine;
  skf_mark mark = skf_scratch_mark(engine->ctx);
  skf_gram gram;
  skf_pass pass = {.kind = SKF_PASS_GRAM, .x = solution->x, .squares = solution->residuals};
  SKF_TRY(skf_open_gram(factor, &gram));
  SKF_TRY(skf_scratch_like(engine->ctx, solution->x.memory, solution->x, &pass.gradient));
  SKF_TRY(skf_set_zero(engine, solution->x));
  SKF_TRY(skf_gram_pass(source, &gram, pass));
  for (int64_t j = 0; j < source->unknowns; j++)
    if (!skf_squares_in_range(gram.squares[j])) return SKF_OK;
  for (int64_t j = 0; j < source->targets; j++)
    if (!isfinite(pass.squares[j])) return SKF_OK;
  SKF_TRY(skf_factor_gram(&gram, factor));
  double condition = gram.norm * gram.inverse_norm;
  if (gram.shift > 0 || !(condition < most_condition)) return SKF_OK;
  factor->rank = source->unknowns;
  SKF_TRY(correct(factor, pass.gradient, solution->x));
  if (condition >= SKF_ACCURATE_CONDITION) {
    pass.kind = SKF_PASS_GRADIENT;
    SKF_TRY(skf_run_pass(source, pass));
    SKF_TRY(correct(factor, pass.gradient, solution->x));
  }
  solution->converged = true;
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

static skf_status find_solution(skf_source *source, skf_solution *solution, bool *from_gram) {
  skf_context *ctx = source->engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  SKF_TRY(try_gram_factor(source, solution));
  *from_gram = solution->converged;
  if (solution->converged) return SKF_OK;
  skf_scratch_rewind(ctx, mark);
  skf_status status = skf_find_solution(source, &(skf_problem){.sharp_factor = true}, solution);
  if (status == SKF_NON_FINITE)
    return skf_fail(ctx, status, "the basis is not finite at some of the points");
  SKF_TRY(status);
  return solution->converged ? SKF_OK : skf_fail_to_converge(ctx, solution->reads);
}

skf_status skf_solve_basis(skf_basis_source *self, skf_basis_solution *result) {
  skf_source *source = &self->source;
  skf_context *ctx = source->engine->ctx;
  int64_t n = source->unknowns;
  if (n > SKF_MOST_FACTORED_TERMS)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the space has %d terms, but at most %d can be factored: lower the degree, or "
                    "ask for a sparse fit",
                    self->terms->count, SKF_MOST_FACTORED_TERMS);
  int64_t height = skf_points_at_once(source->engine, source->rows, n);
  SKF_TRY(skf_work_matrix(source->engine, height, n, SKF_FLOAT64, &self->buffer));
  skf_solution solution;
  bool from_gram;
  SKF_TRY(find_solution(source, &solution, &from_gram));

  const skf_factor *factor = &solution.factor;
  skf_engine *engine = factor->engine;
  const double *scale = solution.columns.scale;
  double *units, *lengths, *target_units;
  SKF_TRY(skf_scratch_doubles(ctx, n, &units));
  SKF_TRY(skf_scratch_doubles(ctx, n, &lengths));
  SKF_TRY(skf_scratch_doubles(ctx, source->targets, &target_units));
  for (int64_t j = 0; j < n; j++) {
    units[j] = factor->dead[j] ? 0 : scale[j];
    lengths[j] = factor->dead[j] ? 0 : factor->lengths[j] / scale[j];
  }
  for (int64_t j = 0; j < source->targets; j++) target_units[j] = 1 / scale[n + j];
  SKF_TRY(SKF_RUN(engine, rescale, units, solution.x, target_units, NULL, solution.x));
  skf_matrix w;
  SKF_TRY(skf_work_matrix(engine, n, n - factor->nullity, SKF_FLOAT64, &w));
  SKF_TRY(skf_invert_factor(factor, NULL, w));
  for (int64_t j = 0; j < n; j++) units[j] = factor->dead[j] ? 0 : 1 / lengths[j];
  SKF_TRY(SKF_RUN(engine, rescale, units, w, NULL, NULL, w));
  SKF_TRY(SKF_RUN(engine, rescale, NULL, factor->r, lengths, NULL, factor->r));

  result->null = (skf_matrix){0};
  if (factor->nullity) SKF_TRY(skf_on_host(ctx, factor->null, &result->null));
  result->rank = factor->rank;
  result->norm = factor->norm;
  result->condition = factor->norm * factor->inverse_norm;
  result->leverage_error =
      DBL_EPSILON * result->condition * fmax(256, from_gram ? 16 * result->condition : 0);
  SKF_TRY(skf_on_host(ctx, factor->r, &result->r));
  SKF_TRY(skf_in_memory(ctx, source->engine->ops->memory, solution.x, &result->x));
  return skf_in_memory(ctx, source->engine->ops->memory, w, &result->inverse);
}

skf_status skf_block_leverage(const skf_basis_source *self, const skf_basis_solution *solution,
                              skf_matrix block, double *leverage) {
  skf_rows rows = {.a = block, .b = skf_col_range(block, 0, 0)};
  bool upper = solution->inverse.cols == block.cols;
  return SKF_RUN(self->source.engine, row_squares, &rows, NULL, solution->inverse, upper,
                 self->source.budget, leverage);
}
