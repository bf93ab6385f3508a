#include "lstsq/answer.h"

#include <math.h>
#include <string.h>

#include "common/cpu_algebra.h"
#include "common/determined.h"
#include "lstsq/algebra.h"
#include "lstsq/minimum_norm.h"
#include "lstsq/underdetermined.h"

skf_unit_change skf_unit_change_for(int exponent, skf_dtype dtype) {
  if (!exponent) return (skf_unit_change){1, 1, 1, 1, skf_is_single(dtype)};
  double twice = ldexp(1, exponent / 3), once = ldexp(1, exponent - 2 * (exponent / 3));
  return (skf_unit_change){twice, once, 1 / twice, 1 / once, skf_is_single(dtype)};
}

void skf_record_target(const skf_problem *problem, int64_t target, double residual, double error,
                       skf_outcome *outcome) {
  if (problem->residual_norms) problem->residual_norms[target] = residual;
  if (problem->error_estimates) problem->error_estimates[target] = error;
  outcome->residual_norm = hypot(outcome->residual_norm, residual);
  skf_raise(&outcome->error_estimate, error);
}

void skf_record_factor(const skf_factor *factor, int64_t used_rows, int reads,
                       skf_outcome *outcome) {
  outcome->rank = factor->rank;
  outcome->used_rows = used_rows;
  outcome->condition = factor->norm * factor->inverse_norm;
  outcome->reads += reads;
}

void skf_record_tall_factor(const skf_problem *problem, const skf_solution *solution,
                            skf_outcome *outcome) {
  int64_t used_rows = solution->used_rows;
  skf_record_factor(&solution->factor, used_rows, solution->reads, outcome);
  /* Ridge gives the factor full rank, but a wide problem's is at most its rows. */
  if (problem->as_tall) outcome->rank = skf_min(outcome->rank, used_rows);
}

skf_status skf_fail_out_of_range(skf_context *ctx, skf_dtype dtype) {
  return skf_fail(ctx, SKF_NOT_CONVERGED, "the solution is outside the range of %s: rescale A or B",
                  skf_dtype_name(dtype));
}

skf_status skf_fail_to_converge(skf_context *ctx, int reads) {
  return skf_fail(ctx, SKF_NOT_CONVERGED, "QR's accuracy was not reached in %d reads of A", reads);
}

int skf_user_exponent(const skf_solution *solution, int64_t row, int64_t target) {
  const double *scale = solution->columns.scale;
  if (!solution->columns.rescaled) return 0;
  return ilogb(scale[row]) - ilogb(scale[solution->x.rows + target]);
}

/* The columns' lengths in the user's units, times a constant that centres their range. */
static skf_status user_lengths(const skf_solution *solution, double **units) {
  const skf_factor *factor = &solution->factor;
  const double *scale = solution->columns.scale;
  int64_t n = factor->r.cols;
  int *exponents;
  SKF_TRY(skf_scratch_doubles(factor->engine->ctx, n, units));
  SKF_TRY(skf_scratch(factor->engine->ctx, SKF_HOST, n * sizeof(int), (void **)&exponents));
  for (int64_t i = 0; i < n; i++) {
    (*units)[i] = factor->lengths[i];
    exponents[i] = -ilogb(scale[i]);
  }
  skf_centre_units(n, exponents, *units);
  return SKF_OK;
}

/* A ridge too small to show in the factor still leaves the intercept out of the norm. So it gets a
 * unit in which it is negligible. */
static skf_status free_intercept(const skf_solution *solution, double **units) {
  const double negligible = 0x1p-64;
  SKF_TRY(user_lengths(solution, units));
  for (int64_t i = 1; i < solution->x.rows; i++)
    if (!solution->factor.dead[i]) skf_raise(*units, (*units)[i] / negligible);
  return SKF_OK;
}

/* Chooses among equally good fits, and gives the errors to report. */
static skf_status settle_solution(const skf_problem *problem, const skf_solution *solution,
                                  skf_dtype dtype, skf_matrix x, bool *minimal, double **errors) {
  const skf_factor *factor = &solution->factor;
  int64_t rows = solution->used_rows;
  bool underdetermined = rows < x.rows && factor->rank >= rows;
  *errors = solution->errors;
  if (!factor->nullity && !underdetermined) return SKF_OK;
  double *units;
  skf_null_space space;
  SKF_TRY(user_lengths(solution, &units));
  if (factor->nullity) {
    double *norm_units = units;
    if (problem->ridge > 0 && problem->rows.lead) SKF_TRY(free_intercept(solution, &norm_units));
    SKF_TRY(skf_minimise_norm(solution, norm_units, dtype, x, &space, minimal));
  }
  if (!underdetermined) return SKF_OK;
  SKF_TRY(skf_scratch_doubles(factor->engine->ctx, x.cols, errors));
  memcpy(*errors, solution->errors, x.cols * sizeof **errors);
  skf_cover_unscaled(factor, units, factor->nullity ? &space : NULL, dtype, x, *errors);
  return SKF_OK;
}

static skf_status measure_on_triangle(skf_engine *cpu, skf_solution *solution, skf_matrix x) {
  skf_matrix top;
  SKF_TRY(skf_scratch_like(cpu->ctx, SKF_HOST, solution->data->top, &top));
  SKF_TRY(
      skf_rescale_triangle(cpu, solution->data, solution->columns.scale, top, solution->residuals));
  skf_matrix misfit = skf_col_range(top, x.rows, x.cols);
  SKF_TRY(SKF_RUN(cpu, multiply, -1, skf_col_range(top, 0, x.rows), false, x, 1, misfit));
  for (int64_t j = 0; j < x.cols; j++)
    solution->residuals[j] = hypot(solution->residuals[j], skf_column_length(misfit, j));
  return SKF_OK;
}

/* Takes the penalty out of the residuals, or reads the data again if that would cancel. */
static skf_status remove_penalty(skf_source *data, const skf_problem *problem,
                                 skf_solution *solution, skf_matrix x) {
  if (solution->data) return measure_on_triangle(&data->engine->ctx->cpu, solution, x);
  const double *scale = solution->columns.scale;
  bool cancels = false;
  for (int64_t j = 0; j < x.cols; j++) {
    double total = solution->residuals[j] * solution->residuals[j], left = total;
    for (int64_t i = problem->rows.lead != SKF_LEAD_NONE; i < x.rows; i++)
      left -= pow(sqrt(problem->ridge) * scale[i] * cabs(skf_get(x, i, j)), 2);
    cancels |= left < total / 16;
    solution->residuals[j] = left < 0 ? 0 : sqrt(left);
  }
  SKF_TRY(skf_follow_first_rank(data, "a residual to judge", &cancels));
  if (!cancels) return SKF_OK;
  skf_pass pass = {.kind = SKF_PASS_GRADIENT,
                   .scale = skf_pass_scale(&solution->columns),
                   .x = x,
                   .squares = solution->residuals};
  SKF_TRY(skf_scratch_like(data->engine->ctx, SKF_HOST, x, &pass.gradient));
  SKF_TRY(skf_run_pass(data, pass));
  solution->reads++;
  for (int64_t j = 0; j < x.cols; j++) solution->residuals[j] = sqrt(solution->residuals[j]);
  return SKF_OK;
}

static skf_status invert_for_deviations(const skf_factor *factor, double *deviations) {
  skf_engine *engine = factor->engine;
  skf_matrix inverse;
  SKF_TRY(skf_clone(engine->ctx, factor->r.memory, factor->r, &inverse));
  if (engine == &engine->ctx->cpu) {
    SKF_TRY(skf_cpu_invert_triangle(engine->state, inverse));
    return skf_row_norms(engine->ctx, inverse, deviations);
  }
  SKF_TRY(skf_set_identity(engine, 1, inverse));
  SKF_TRY(skf_whiten(factor, true, inverse));
  return SKF_RUN(engine, column_norms, inverse, deviations);
}

/* The roots of the diagonal of (r^H r)^+, and NaN for coefficients that are not determined. */
static skf_status unit_deviations(skf_factor factor, skf_dtype dtype, double *deviations) {
  skf_engine *engine = factor.engine;
  if (!factor.nullity) return invert_for_deviations(&factor, deviations);
  SKF_TRY(skf_form_pseudo_inverse(&factor));
  SKF_TRY(skf_row_norms(engine->ctx, factor.pseudo_inverse, deviations));
  double *shares;
  SKF_TRY(skf_scratch_doubles(engine->ctx, factor.r.rows, &shares));
  SKF_TRY(skf_row_norms(engine->ctx, factor.null, shares));
  for (int64_t i = 0; i < factor.r.rows; i++)
    if (!skf_is_determined(dtype, factor.norm, deviations[i], shares[i])) deviations[i] = NAN;
  return SKF_OK;
}

static skf_status write_standard_errors(const skf_problem *problem, const skf_solution *solution,
                                        skf_dtype dtype) {
  const skf_factor *factor = &solution->factor;
  skf_context *ctx = factor->engine->ctx;
  int64_t freedom = solution->used_rows - factor->rank;
  double *deviations;
  skf_matrix errors;
  SKF_TRY(skf_constant_vector(ctx, solution->x.rows, NAN, &deviations));
  if (freedom > 0 && problem->ridge == 0 && !solution->approximate)
    SKF_TRY(unit_deviations(*factor, dtype, deviations));
  SKF_TRY(
      skf_scratch_matrix(ctx, SKF_HOST, solution->x.rows, solution->x.cols, SKF_FLOAT64, &errors));
  for (int64_t i = 0; i < errors.rows; i++)
    deviations[i] = factor->dead[i] ? NAN : deviations[i] / factor->lengths[i];
  for (int64_t j = 0; j < errors.cols; j++) {
    double *column = skf_address(errors, 0, j);
    double noise = solution->residuals[j] / sqrt((double)freedom);
    for (int64_t i = 0; i < errors.rows; i++) column[i] = noise * deviations[i];
    for (int64_t i = 0; solution->columns.rescaled && i < errors.rows; i++)
      column[i] = ldexp(column[i], skf_user_exponent(solution, i, j));
  }
  return skf_store(ctx, errors, problem->standard_errors);
}

static skf_status write_triangle(const skf_solution *solution, skf_matrix triangle) {
  const skf_factor *factor = &solution->factor;
  skf_context *ctx = factor->engine->ctx;
  skf_matrix r;
  double *units;
  SKF_TRY(skf_clone(ctx, SKF_HOST, factor->r, &r));
  SKF_TRY(skf_scratch_doubles(ctx, r.cols, &units));
  for (int64_t j = 0; j < r.cols; j++)
    units[j] = factor->dead[j] ? 0 : factor->lengths[j] / solution->columns.scale[j];
  SKF_TRY(SKF_RUN(&ctx->cpu, rescale, NULL, r, units, NULL, r));
  return skf_store(ctx, r, triangle);
}

/* Converts one column of x, and says whether that lost more than rounding would. */
static bool convert_column(const skf_solution *solution, int64_t target, skf_dtype dtype,
                           skf_matrix x) {
  const skf_factor *factor = &solution->factor;
  int shift = skf_is_complex(x.dtype);
  double *column = skf_address(x, 0, target), largest = 0, lost = 0;
  skf_unit_change change = skf_unit_change_for(0, dtype);
  for (int64_t i = 0; i < x.rows << shift; i++) {
    int64_t row = i >> shift;
    if (solution->columns.rescaled)
      change = skf_unit_change_for(skf_user_exponent(solution, row, target), dtype);
    double value = factor->dead[row] ? 0 : column[i], dropped;
    column[i] = skf_in_user_units(change, value, &dropped);
    skf_raise(&largest, factor->lengths[row] * fabs(value));
    skf_raise(&lost, factor->lengths[row] * dropped);
  }
  return !isfinite(lost) || lost > fmax(solution->errors[target], skf_epsilon(dtype)) * largest;
}

skf_status skf_write_answer(skf_source *data, const skf_problem *problem, skf_solution *solution,
                            skf_matrix x, skf_outcome *outcome) {
  skf_context *ctx = data->engine->ctx;
  skf_matrix host;
  double *errors;
  SKF_TRY(skf_on_host(ctx, solution->x, &host));
  SKF_TRY(settle_solution(problem, solution, data->dtype, host, &outcome->minimum_norm, &errors));
  if (problem->ridge > 0) SKF_TRY(remove_penalty(data, problem, solution, host));
  if (problem->standard_errors.data) SKF_TRY(write_standard_errors(problem, solution, data->dtype));
  if (problem->triangle.data) SKF_TRY(write_triangle(solution, problem->triangle));

  bool out_of_range = false;
  for (int64_t j = 0; j < x.cols; j++) {
    bool lost = convert_column(solution, j, x.dtype, host);
    double residual = solution->residuals[j] / solution->columns.scale[x.rows + j];
    skf_record_target(problem, j, residual, lost ? INFINITY : errors[j], outcome);
    out_of_range |= lost;
  }
  SKF_TRY(skf_store(ctx, host, x));
  skf_record_tall_factor(problem, solution, outcome);
  if (!solution->converged) return skf_fail_to_converge(ctx, solution->reads);
  return out_of_range ? skf_fail_out_of_range(ctx, x.dtype) : SKF_OK;
}
