/* The methods sketch and sample, with a forced count. The exact fit is known by now, so it gives
 * the leverage, and the true excess of the drawn one. Dropped rows stay, as zeros. */
#include <sketchfit/sketch.h>

#include "lstsq/algebra.h"
#include "model/regression/fitting.h"

typedef struct {
  skf_sketch sketch;
  skf_matrix drawn; /* S [X Y] */
  double *scores;
} drawing;

/* The leverage of X, plus each target's share of its residual: for one target, that of [X y]. */
static skf_status score_rows(skf_fitting *self, void *state) {
  skf_context *ctx = self->ctx;
  const skf_regression *fit = self->fit;
  const skf_expansion *rows = &self->expansion;
  double *scores = ((drawing *)state)->scores + self->first_row;
  SKF_TRY(skf_product_squares(ctx, rows->x, fit->root, scores));
  SKF_TRY(SKF_RUN(&ctx->cpu, multiply, -1, rows->x, false, fit->coefficients, 1, rows->y));
  for (int64_t i = 0; i < rows->x.rows; i++) {
    scores[i] *= rows->weights[i];
    for (int64_t k = 0; k < rows->y.cols; k++) {
      double share = skf_doubles(rows->y, k)[i] / fit->targets[k].residual_norm;
      if (isfinite(share)) scores[i] += fmin(rows->weights[i] * share * share, 1);
    }
  }
  return SKF_OK;
}

static skf_status sketch_rows(skf_fitting *self, void *state) {
  drawing *d = state;
  skf_expansion *rows = &self->expansion;
  for (int64_t i = 0; i < rows->both.rows; i++) rows->weights[i] = sqrt(rows->weights[i]);
  SKF_TRY(SKF_RUN(&self->ctx->cpu, rescale, rows->weights, rows->both, NULL, NULL, rows->both));
  skf_sketch_options place = {.size = sizeof place,
                              .first_row = self->first_row,
                              .total_rows = self->rows.all,
                              .accumulate = 1};
  return skf_sketch_apply(self->ctx, &d->sketch, &rows->both, &place, &d->drawn);
}

static skf_status sample_table(skf_fitting *self, drawing *d) {
  SKF_TRY(SKF_TAKE(self->ctx, &self->pool, self->rows.all, d->scores));
  SKF_TRY(skf_pass_over_table(self, NULL, score_rows, d));
  skf_matrix scores = skf_as_column(d->scores, self->rows.all);
  skf_distribution *distribution;
  SKF_TRY(skf_distribution_create(self->ctx, &scores, &distribution));
  skf_group group = {.outcomes = self->rows.all,
                     .count = d->sketch.rows,
                     .allow_zeros = 1,
                     .distribution = distribution};
  skf_design design = {&group, 1};
  d->sketch.kind = SKF_SKETCH_SAMPLE;
  d->sketch.design = &design;
  skf_status status = skf_pass_over_table(self, NULL, sketch_rows, d);
  d->sketch.design = NULL;
  skf_distribution_destroy(distribution);
  return status;
}

/* The squared residual, with any penalty, exceeds the best by that of the difference alone. */
static skf_status compare_with_exact(skf_fitting *self, skf_matrix drawn) {
  skf_context *ctx = self->ctx;
  const skf_regression *fit = self->fit;
  skf_rows exact;
  skf_matrix difference;
  SKF_TRY(skf_with_penalty(self, self->reduced, &exact));
  SKF_TRY(skf_clone(ctx, SKF_HOST, drawn, &difference));
  SKF_TRY(SKF_RUN(&ctx->cpu, add, -1, fit->coefficients, difference));
  SKF_TRY(skf_host_product(ctx, exact.a, difference, exact.b));
  for (int64_t k = 0; k < drawn.cols; k++) {
    double avoidable = 0, size = 0, error = 0, best = fit->targets[k].residual_norm;
    for (int64_t i = 0; i < exact.b.rows; i++)
      avoidable = hypot(avoidable, skf_doubles(exact.b, k)[i]);
    for (int64_t i = 0; i < drawn.rows; i++) {
      size = hypot(size, fit->lengths[i] * fit->targets[k].coefficients[i]);
      error = hypot(error, fit->lengths[i] * skf_doubles(difference, k)[i]);
    }
    skf_raise(&self->report->excess, skf_excess(SKF_FLOAT64, avoidable, best, size + best));
    skf_raise(&self->outcome.error_estimate, skf_relative(error, size));
  }
  if (self->options.check) self->report->check_excess = self->report->excess;
  return SKF_OK;
}

skf_status skf_fit_drawn_rows(skf_fitting *self) {
  skf_context *ctx = self->ctx;
  skf_matrix exact = self->fit->coefficients, x;
  drawing d = {
      .sketch = {.size = sizeof d.sketch, .seed = self->options.seed, .rows = self->options.count}};
  SKF_TRY(skf_pool_matrix(ctx, &self->pool, d.sketch.rows, self->reduced.cols, &d.drawn));
  SKF_TRY(self->options.method == SKF_METHOD_SAMPLE
              ? sample_table(self, &d)
              : skf_pass_over_table(self, NULL, sketch_rows, &d));
  skf_rows few;
  SKF_TRY(skf_with_penalty(self, d.drawn, &few));
  SKF_TRY(skf_pool_matrix(ctx, &self->pool, exact.rows, exact.cols, &x));
  skf_lstsq_report solved = {.size = sizeof solved};
  skf_status status = skf_lstsq(ctx, &few.a, &few.b, NULL, &x, &solved);
  /* This status must not pass for one that comes with a finished fit. */
  if (!skf_has_answer(status)) return status == SKF_NOT_CONVERGED ? SKF_INVALID_ARGUMENT : status;
  self->report->count = d.sketch.rows;
  self->report->method = self->options.method;
  SKF_TRY(compare_with_exact(self, x));
  if (solved.rank < self->outcome.rank) self->report->excess = INFINITY;
  return skf_copy(ctx, x, exact);
}
