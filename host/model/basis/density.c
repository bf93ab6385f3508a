#include "model/basis/density.h"

#include <float.h>

#include "lstsq/algebra.h"
#include "lstsq/solve.h"

const skf_input *skf_unbounded_input(const skf_terms *terms) {
  for (int j = 0; j < terms->inputs; j++) {
    skf_law law = terms->space.inputs[j].law;
    if (law == SKF_LAW_NORMAL || law == SKF_LAW_LOGNORMAL || law == SKF_LAW_GAMMA)
      return &terms->space.inputs[j];
  }
  return NULL;
}

skf_status skf_open_density(skf_context *ctx, const skf_terms *terms, skf_density *density) {
  *density = (skf_density){0};
  for (int32_t term = 0; terms->space.kind == SKF_BASIS_PRODUCT && term < terms->count; term++)
    density->levels = skf_max(density->levels, terms->levels[term] + 1);
  return skf_scratch_doubles(ctx, density->levels, &density->by_level);
}

void skf_add_batch(const skf_terms *terms, skf_point_rule rule, int64_t count,
                   skf_density *density) {
  if (rule == SKF_DRAW_FROM_LAWS) density->flat += (double)count;
  if (rule == SKF_DRAW_ARCSINE) density->arcsine += (double)count;
  for (int64_t level = 0; rule == SKF_DRAW_FROM_TERMS && level < density->levels; level++)
    density->by_level[level] += (double)count / terms->count;
}

/* sums = (the squared terms) coefficients, where those two are on the host. */
static skf_status sum_squares(skf_engine *engine, const skf_terms *terms, skf_matrix points,
                              skf_matrix coefficients, skf_matrix sums) {
  skf_evaluator evaluator;
  skf_combination how = {.squared = true};
  SKF_TRY(skf_open_evaluator(engine, terms, &evaluator));
  SKF_TRY(skf_in_memory(engine->ctx, engine->ops->memory, coefficients, &how.coefficients));
  return skf_combine_terms(&evaluator, 1, points, how, sums);
}

static skf_status add_arcsine(skf_context *ctx, const skf_terms *terms, skf_matrix points,
                              double times, double *sums) {
  skf_standard_law *laws;
  SKF_TRY(SKF_TAKE(ctx, terms->inputs, &laws));
  SKF_TRY(skf_on_host(ctx, points, &points));
  for (int j = 0; j < terms->inputs; j++) laws[j] = skf_standard_law_of(&terms->space.inputs[j]);
#pragma omp parallel for if (points.rows * points.cols > 10000)
  for (int64_t row = 0; row < points.rows; row++) {
    double product = times;
    for (int j = 0; j < terms->inputs; j++) {
      double t = skf_standard_form(&terms->axes[j], skf_real_entry(points, row, j));
      product *= skf_arcsine_density(&laws[j], t);
    }
    sums[row] += product;
  }
  return SKF_OK;
}

skf_status skf_weigh_points(skf_engine *engine, const skf_terms *terms, const skf_density *density,
                            skf_matrix points, double *weights) {
  bool by_terms = false;
  for (int64_t level = 0; level < density->levels; level++)
    by_terms |= density->by_level[level] != 0;
  if (by_terms) {
    double *coefficients;
    SKF_TRY(SKF_TAKE(engine->ctx, terms->count, &coefficients));
    for (int32_t term = 0; term < terms->count; term++)
      coefficients[term] = density->by_level[terms->levels[term]];
    SKF_TRY(sum_squares(engine, terms, points, skf_as_column(coefficients, terms->count),
                        skf_as_column(weights, points.rows)));
  } else {
    SKF_TRY(skf_set_zero(&engine->ctx->cpu, skf_as_column(weights, points.rows)));
  }
  if (density->arcsine != 0)
    SKF_TRY(add_arcsine(engine->ctx, terms, points, density->arcsine, weights));
  double flat = density->flat;
  for (int64_t row = 0; row < points.rows; row++) weights[row] = 1 / (weights[row] + flat);
  return SKF_OK;
}

/* Columns for the flat part, the arcsine law and levels 1 and up, with the integral of each. */
static skf_status tabulate_parts(skf_engine *engine, const skf_terms *terms, skf_matrix points,
                                 skf_matrix parts, double *integrals) {
  skf_context *ctx = engine->ctx;
  SKF_TRY(skf_set_zero(&ctx->cpu, parts));
  integrals[0] = integrals[1] = 1;
  for (int64_t row = 0; row < points.rows; row++) skf_set(parts, row, 0, 1);
  if (!skf_unbounded_input(terms))
    SKF_TRY(add_arcsine(ctx, terms, points, 1, skf_address(parts, 0, 1)));
  if (parts.cols == 2) return SKF_OK;
  skf_matrix members;
  SKF_TRY(skf_work_matrix(&ctx->cpu, terms->count, parts.cols - 2, SKF_FLOAT64, &members));
  SKF_TRY(skf_set_zero(&ctx->cpu, members));
  for (int32_t term = 0; term < terms->count; term++) {
    if (!terms->levels[term]) continue;
    skf_set(members, term, terms->levels[term] - 1, 1);
    integrals[1 + terms->levels[term]]++;
  }
  return sum_squares(engine, terms, points, members, skf_col_range(parts, 2, members.cols));
}

/* The density is linear in its few coefficients, and weight times density is 1 at every point. */
skf_status skf_add_existing(skf_engine *engine, const skf_terms *terms, skf_matrix points,
                            const double *weights, skf_density *density, bool *found) {
  skf_context *ctx = engine->ctx;
  int64_t count = points.rows, unknowns = 1 + skf_max(density->levels, 1);
  *found = false;
  if (count < unknowns + 4 || unknowns > 2 + SKF_MOST_BASIS_DEGREE) return SKF_OK;
  skf_matrix parts;
  double *integrals, *ones, *shares;
  SKF_TRY(skf_work_matrix(&ctx->cpu, count, unknowns, SKF_FLOAT64, &parts));
  SKF_TRY(skf_scratch_doubles(ctx, unknowns, &integrals));
  SKF_TRY(skf_scratch_doubles(ctx, unknowns, &shares));
  SKF_TRY(skf_constant_vector(ctx, count, 1, &ones));
  SKF_TRY(tabulate_parts(engine, terms, points, parts, integrals));
  SKF_TRY(SKF_RUN(&ctx->cpu, rescale, weights, parts, NULL, NULL, parts));
  skf_problem problem = {.rows = {.a = parts, .b = skf_as_column(ones, count)}};
  skf_outcome outcome;
  skf_status status =
      skf_solve_problem(ctx, &ctx->cpu, &problem, skf_as_column(shares, unknowns), &outcome);
  if (!skf_has_answer(status)) return status;
  double misfit = outcome.residual_norm / sqrt((double)count) + DBL_EPSILON, total = 0;
  for (int64_t part = 0; part < unknowns; part++) total += shares[part] * integrals[part];
  *found = misfit * outcome.condition < 1e-4 && total > 0;
  if (!*found) return SKF_OK;
  double scale = (double)count / total;
  density->flat += scale * shares[0];
  density->arcsine += scale * shares[1];
  for (int64_t level = 1; level < density->levels; level++)
    density->by_level[level] += scale * shares[1 + level];
  return SKF_OK;
}

/* The largest weighted square of factor 0 and of each other, on a grid that includes both ends. */
static void find_peaks(const skf_terms *terms, int input, skf_point_rule rule, double *factors,
                       double *own_peak, double *peaks) {
  const skf_axis *axis = &terms->axes[input];
  skf_standard_law law = skf_standard_law_of(&terms->space.inputs[input]);
  int steps = 16 * (axis->count + 1);
  for (int step = 0; step <= steps; step++) {
    double t = cos(M_PI * step / steps);
    double weight = rule == SKF_DRAW_ARCSINE ? 1 / skf_arcsine_density(&law, t) : 1;
    skf_fill_factors(axis, terms->steps + axis->first, axis->centre + t / axis->gain, factors, 1);
    *own_peak = fmax(*own_peak, weight);
    for (int k = 0; k < axis->count; k++)
      peaks[k] = fmax(peaks[k], weight * factors[k] * factors[k]);
  }
}

skf_status skf_bound_variation(skf_context *ctx, const skf_terms *terms, skf_point_rule rule,
                               double *variation) {
  double *factors, *peaks, *own_peaks, all_own = 1;
  SKF_TRY(skf_scratch_doubles(ctx, terms->entries, &factors));
  SKF_TRY(skf_scratch_doubles(ctx, terms->entries, &peaks));
  SKF_TRY(skf_scratch_doubles(ctx, terms->inputs, &own_peaks));
  for (int j = 0; j < terms->inputs; j++) {
    find_peaks(terms, j, rule, factors, &own_peaks[j], peaks + terms->axes[j].first);
    all_own *= own_peaks[j];
  }
  *variation = 0;
  for (int32_t term = 0; term < terms->count; term++) {
    double peak = all_own;
    for (int32_t at = terms->starts[term]; at < terms->starts[term + 1]; at++)
      peak *= peaks[terms->factors[at]] / own_peaks[terms->input_of[terms->factors[at]]];
    *variation += peak;
  }
  return SKF_OK;
}
