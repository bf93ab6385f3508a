#include "lstsq/solution.h"

#include "lstsq/algebra.h"

skf_status skf_open_solution(const skf_source *source, skf_solution *solution) {
  skf_engine *engine = skf_algebra_engine(source->engine, source->unknowns);
  *solution = (skf_solution){0};
  SKF_TRY(skf_open_columns(source, &solution->columns));
  SKF_TRY(skf_open_factor(engine, source->unknowns, source->dtype, &solution->factor));
  solution->factor.dead = solution->columns.dead;
  SKF_TRY(skf_work_matrix(engine, source->unknowns, source->targets, source->dtype, &solution->x));
  SKF_TRY(skf_scratch_doubles(engine->ctx, source->targets, &solution->residuals));
  return skf_scratch_doubles(engine->ctx, source->targets, &solution->errors);
}

/* The first-order perturbation bound. An error in y = 0 is measured against the length of b. */
double skf_error_estimate(const skf_factor *factor, skf_dtype dtype, skf_fit_lengths fit) {
  double condition = factor->norm * factor->inverse_norm;
  double change = skf_epsilon(dtype) * (fit.size + condition * fit.residual) + fit.slip;
  return skf_relative(factor->inverse_norm * change, fit.y > 0 ? fit.y : fit.size / factor->norm);
}

double skf_excess(skf_dtype dtype, double avoidable, double best, double size) {
  return avoidable <= 32 * skf_epsilon(dtype) * size ? 0 : pow(avoidable / best, 2);
}

void skf_certify(skf_solution *solution, skf_dtype dtype, int64_t target, skf_fit_lengths fit) {
  solution->residuals[target] = fit.residual;
  solution->errors[target] = skf_error_estimate(&solution->factor, dtype, fit);
}
