#include "lstsq/coarse.h"

#include <math.h>

#include "lstsq/algebra.h"
#include "lstsq/correction.h"
#include "lstsq/pilot.h"

enum { MOST_PASSES = 8 };
static const double largest_condition = 300, slowest_contraction = 1.0 / 30;

/* Some columns of a sample are cheap to factor, and no worse conditioned than all of them. */
static skf_status screen_condition(skf_source *source, skf_matrix sample, bool *promising) {
  /* A sample of four rows a column looks up to three times worse than its source. */
  const double sampling_factor = 3;
  skf_matrix part = skf_col_range(sample, 0, skf_min(source->unknowns, sample.rows / 4));
  skf_matrix_source rows = skf_work_source(source->engine, part, source->budget / 2);
  skf_factor factor;
  skf_gram gram;
  SKF_TRY(skf_open_factor(skf_algebra_engine(source->engine, part.cols), part.cols, part.dtype,
                          &factor));
  SKF_TRY(skf_open_gram(&factor, &gram));
  skf_matrix none = skf_col_range(gram.c, 0, 0);
  SKF_TRY(skf_gram_pass(&rows.source, &gram,
                        (skf_pass){.kind = SKF_PASS_GRAM, .x = none, .gradient = none}));
  SKF_TRY(skf_factor_gram(&gram, &factor));
  *promising = gram.norm * gram.inverse_norm <= sampling_factor * largest_condition;
  return SKF_OK;
}

/* Finds scales that bring typical entries near 1, and whether the route is worth a read. */
static skf_status consult_sample(skf_source *source, uint64_t seed, double *scale,
                                 bool *promising) {
  skf_context *ctx = source->engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  int64_t count = skf_min(ctx->tuning.pilot_rows / 4, source->rows);
  skf_matrix sample;
  SKF_TRY(skf_draw_sample(source, count, seed, NULL, &sample));
  SKF_TRY(SKF_RUN(source->engine, column_norms, sample, scale));
  *promising = true;
  for (int64_t j = 0; j < sample.cols && *promising; j++) {
    *promising = skf_squares_in_range(scale[j] * scale[j]);
    if (*promising) scale[j] = ldexp(1, -ilogb(scale[j] / sqrt((double)count)));
  }
  if (*promising) SKF_TRY(screen_condition(source, sample, promising));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

static bool sums_in_range(const double *squares, int64_t count) {
  for (int64_t j = 0; j < count; j++)
    if (!skf_squares_in_range(squares[j])) return false;
  return true;
}

/* Whether every target is accurate once the next step, `contraction` times the last, is left out.
 */
static bool certify_targets(const skf_source *source, const skf_correction *step,
                            double contraction, skf_solution *solution) {
  bool done = true;
  for (int64_t j = 0; j < source->targets; j++) {
    skf_fit_lengths fit = skf_corrected_fit(&solution->factor, step, j);
    double next_step = contraction * step->explained[j], epsilon = skf_epsilon(source->dtype);
    done &= next_step <= epsilon * fit.size;
    /* The squared residual is a difference, which an inexact step spoils in a close fit. */
    done &= next_step * step->explained[j] <=
            fmax(1e-9 * pow(fit.residual, 2), 4 * pow(epsilon * fit.size, 2));
    fit.slip = 4 * (next_step + epsilon * fit.size);
    skf_certify(solution, source->dtype, j, fit);
  }
  return done;
}

/* The last column of x is a probe: it starts at random with a target of zero, so it is pure error.
 * How fast it shrinks is the rate of convergence. A dependency that rounding hid from the Gram
 * matrix stops it from vanishing. */
static skf_status refine(skf_source *source, const double *scale, skf_solution *solution) {
  skf_factor *factor = &solution->factor;
  int64_t probe = source->targets;
  skf_gram gram;
  skf_correction step;
  skf_matrix x;
  SKF_TRY(skf_open_gram(factor, &gram));
  SKF_TRY(skf_open_correction(factor, probe + 1, &step));
  SKF_TRY(skf_work_matrix(factor->engine, source->unknowns, probe + 1, source->dtype, &x));
  SKF_TRY(skf_set_zero(factor->engine, x));
  SKF_TRY(skf_set_irregular(factor->engine, skf_col_range(x, probe, 1)));
  skf_pass pass = {.kind = SKF_PASS_COARSE,
                   .scale = scale,
                   .x = x,
                   .gradient = step.gradient,
                   .squares = step.squares,
                   .used_rows = &solution->used_rows};
  SKF_TRY(skf_gram_pass(source, &gram, pass));
  solution->reads++;
  if (!sums_in_range(gram.squares, source->unknowns) || !sums_in_range(step.squares, probe + 1))
    return SKF_OK;
  SKF_TRY(skf_factor_gram(&gram, factor));
  if (gram.norm * gram.inverse_norm > largest_condition) return SKF_OK;
  SKF_TRY(skf_reveal_rank(factor, skf_rank_tolerance(source->dtype)));
  SKF_TRY(skf_correct(&gram, factor, &step, x));

  double vanished = 1e-7 * step.start[probe];
  pass.kind = SKF_PASS_GRADIENT;
  for (int passes = 1; passes < MOST_PASSES && !solution->converged; passes++) {
    double before = step.explained[probe];
    SKF_TRY(skf_run_pass(source, pass));
    solution->reads++;
    SKF_TRY(skf_correct(&gram, factor, &step, x));
    double contraction = before > 0 ? step.explained[probe] / before : 0;
    if (!(contraction <= slowest_contraction)) return SKF_OK;
    solution->converged =
        certify_targets(source, &step, 2 * contraction, solution) && step.y[probe] <= vanished;
  }
  return SKF_RUN(factor->engine, copy, skf_col_range(x, 0, probe), solution->x);
}

skf_status skf_try_coarse_route(skf_source *source, uint64_t seed, skf_solution *solution) {
  skf_context *ctx = source->engine->ctx;
  int64_t n = source->unknowns, width = n + source->targets;
  /* The extra reads must cost less than the arithmetic that is saved. */
  if (n * skf_parts(source->dtype) < source->engine->traits.coarse_columns || !source->sample ||
      source->crosses_bus || source->rows < 8 * n || source->targets > 1 + n / 64)
    return SKF_OK;
  skf_mark mark = skf_scratch_mark(ctx);
  double *scale;
  bool promising;
  SKF_TRY(skf_scratch_doubles(ctx, width, &scale));
  SKF_TRY(consult_sample(source, seed, scale, &promising));
  if (promising) SKF_TRY(refine(source, scale, solution));
  for (int64_t j = 0; j < width && solution->converged; j++) solution->columns.scale[j] = scale[j];
  solution->columns.rescaled = solution->converged;
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}
