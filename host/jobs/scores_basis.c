/* With M = Q R, the best X, and residuals of lengths d,
 *
 *   W = [ R^-1  -X / d ]
 *       [ 0      1 / d ].
 *
 * A solver could not afford this explicit inverse, whose products are not backward stable. Scores
 * need only a forward error of eps times the condition number, which it has. */
#include "jobs/scores_basis.h"

#include "jobs/sketch.h"
#include "lstsq/algebra.h"
#include "lstsq/solve.h"

/* The inverse is upper triangular too, so each panel of columns needs only the top left of r. */
static skf_status invert_triangle(skf_engine *engine, skf_matrix r, skf_matrix identity) {
  int64_t width = skf_max(skf_ceil_div(r.cols, 8), 128);
  for (int64_t first = 0; first < r.cols; first += width) {
    int64_t end = skf_min(first + width, r.cols);
    SKF_TRY(SKF_RUN(engine, triangular, SKF_TRIANGLE_SOLVE, 1, skf_part(r, 0, 0, end, end),
                    skf_part(identity, 0, first, end, end - first)));
  }
  return SKF_OK;
}

skf_status skf_invert_factor(const skf_factor *factor, const uint64_t *projection_seed,
                             skf_matrix inverse) {
  skf_engine *engine = factor->engine;
  int64_t kept = factor->r.cols - factor->nullity;
  skf_matrix start = inverse;
  if (factor->nullity) SKF_TRY(skf_work_matrix(engine, kept, start.cols, start.dtype, &start));
  if (projection_seed)
    SKF_TRY(SKF_RUN(engine, draw_normals, *projection_seed, 0, start));
  else
    SKF_TRY(skf_set_identity(engine, 1, start));
  if (!factor->nullity && !projection_seed) return invert_triangle(engine, factor->r, inverse);
  if (!factor->nullity)
    return SKF_RUN(engine, triangular, SKF_TRIANGLE_SOLVE, 1, factor->r, inverse);
  return SKF_RUN(engine, multiply, 1, skf_col_range(factor->pseudo_inverse, 0, kept), false, start,
                 0, inverse);
}

/* Sets gains[j] to 1 / d, or to 0 for a negligible residual. */
static skf_status weigh_residuals(const skf_solution *solution, skf_dtype dtype, double *gains,
                                  int64_t *kept) {
  const skf_factor *factor = &solution->factor;
  skf_matrix y;
  SKF_TRY(skf_scratch_like(factor->engine->ctx, solution->x.memory, solution->x, &y));
  SKF_TRY(SKF_RUN(factor->engine, rescale, factor->lengths, solution->x, NULL, NULL, y));
  SKF_TRY(SKF_RUN(factor->engine, column_norms, y, gains));
  *kept = 0;
  for (int64_t j = 0; j < y.cols; j++) {
    gains[j] = skf_residual_gain(solution->residuals[j], factor->norm * gains[j], dtype);
    *kept += gains[j] > 0;
  }
  return SKF_OK;
}

/* `source` is what gets factored: the data, or with `sketched` its sketch. */
static skf_status find_basis(skf_source *source, uint64_t seed, bool sketched,
                             skf_solution *solution, skf_basis *basis, skf_score_outcome *outcome) {
  skf_context *ctx = source->engine->ctx;
  SKF_TRY(skf_find_solution(source, &(skf_problem){.seed = seed, .sharp_factor = true}, solution));
  const skf_factor *factor = &solution->factor;
  skf_engine *engine = factor->engine;
  int64_t n = source->unknowns, targets = source->targets, kept = n - factor->nullity;
  bool projected = sketched && kept > SKF_UNPROJECTED_RANK;
  int64_t columns = projected ? SKF_PROJECTED_COLUMNS : kept;
  skf_matrix w;
  double *gains;
  SKF_TRY(skf_work_matrix(engine, n + targets, columns + targets, source->dtype, &w));
  SKF_TRY(
      skf_constant_vector(ctx, w.cols, projected ? 1 / sqrt(SKF_PROJECTED_COLUMNS) : 1, &gains));
  SKF_TRY(weigh_residuals(solution, source->dtype, gains + columns, &outcome->residuals));
  outcome->rank = factor->rank + outcome->residuals;
  outcome->condition = factor->norm * factor->inverse_norm;
  /* The inverse of a sketch's factor is too large by this much, on average. */
  for (int64_t j = 0; sketched && j < w.cols; j++)
    gains[j] *= sqrt(1 - (double)outcome->rank / (double)source->rows);

  skf_matrix inverse = skf_part(w, 0, 0, n, columns);
  SKF_TRY(skf_set_zero(engine, w));
  SKF_TRY(skf_invert_factor(factor, projected ? &seed : NULL, inverse));
  SKF_TRY(skf_divide(engine, factor->lengths, inverse, NULL, inverse));
  SKF_TRY(SKF_RUN(engine, add, -1, solution->x, skf_part(w, 0, columns, n, targets)));
  SKF_TRY(skf_set_identity(engine, 1, skf_part(w, n, columns, targets, targets)));
  SKF_TRY(SKF_RUN(engine, rescale, NULL, w, gains, NULL, w));
  basis->upper = columns == n && !factor->nullity;
  return skf_in_memory(ctx, source->engine->ops->memory, w, &basis->w);
}

skf_status skf_exact_basis(skf_source *source, uint64_t seed, skf_basis *basis,
                           skf_score_outcome *outcome) {
  skf_solution solution;
  SKF_TRY(find_basis(source, seed, false, &solution, basis, outcome));
  basis->scale = skf_pass_scale(&solution.columns);
  outcome->reads += solution.reads;
  return SKF_OK;
}

/* Sketches again if a survey finds that the columns need scaling. */
static skf_status sketch_in_range(skf_source *source, uint64_t seed, skf_columns *columns,
                                  skf_matrix sums, int *reads) {
  const int64_t nonzeros = 8; /* fewer would let rows of high leverage cancel each other */
  skf_sketch sketch = {.seed = seed, .rows = sums.rows, .nonzeros = skf_min(nonzeros, sums.rows)};
  double *lengths;
  SKF_TRY(skf_scratch_doubles(source->engine->ctx, sums.cols, &lengths));
  SKF_TRY(skf_sketch_source(source, sketch, NULL, sums));
  ++*reads;
  SKF_TRY(SKF_RUN(source->engine, column_norms, sums, lengths));
  bool in_range = true;
  for (int64_t j = 0; j < sums.cols; j++) in_range &= skf_squares_in_range(lengths[j] * lengths[j]);
  if (in_range) return SKF_OK;
  SKF_TRY(skf_survey(source, columns));
  *reads += 1 + columns->rescaled;
  return columns->rescaled ? skf_sketch_source(source, sketch, columns->scale, sums) : SKF_OK;
}

skf_status skf_sketched_basis(skf_source *source, int64_t sketch_rows, uint64_t seed,
                              skf_basis *basis, skf_score_outcome *outcome) {
  int64_t n = source->unknowns, width = n + source->targets;
  skf_columns columns;
  skf_matrix sums;
  SKF_TRY(skf_open_columns(source, &columns));
  SKF_TRY(skf_work_matrix(source->engine, sketch_rows, width, source->dtype, &sums));
  SKF_TRY(sketch_in_range(source, seed, &columns, sums, &outcome->reads));

  skf_rows rows = {.a = skf_col_range(sums, 0, n), .b = skf_col_range(sums, n, width - n)};
  skf_matrix_source sketch;
  skf_solution solution;
  SKF_TRY(skf_open_matrix_source(source->engine, rows, source->budget, &sketch));
  sketch.source.dtype = source->dtype; /* the rank rule follows the data's precision */
  SKF_TRY(find_basis(&sketch.source, seed, true, &solution, basis, outcome));
  for (int64_t j = 0; j < width; j++) columns.scale[j] *= solution.columns.scale[j];
  columns.rescaled |= solution.columns.rescaled;
  basis->scale = skf_pass_scale(&columns);
  return SKF_OK;
}
