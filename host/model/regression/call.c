/* The public calls that fit: they check the options, take the steps and fill in the report. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/arguments.h"
#include "core/peers.h"
#include "jobs/approximate.h"
#include "lstsq/call.h"
#include "model/regression/fitting.h"

static skf_status read_options(skf_context *ctx, const skf_regression_options *given,
                               skf_regression_options *options) {
  SKF_TRY(skf_read_options(ctx, "skf_regression_options", given, options, sizeof *options));
  if ((unsigned)options->method > SKF_METHOD_SAMPLE)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the method must be exact, qr, sketch or sample");
  if (!(options->ridge >= 0) || isinf(options->ridge))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "ridge must be finite and not negative, not %g",
                    options->ridge);
  if (!(options->confidence >= 0 && options->confidence < 1))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "confidence is %g, but must lie between 0 and 1",
                    options->confidence);
  if (options->most_levels < 0 || options->most_levels > SKF_REGRESSION_MOST_TERMS)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the limit on levels must lie from 1 to %d",
                    SKF_REGRESSION_MOST_TERMS);
  if ((unsigned)options->errors > SKF_ERRORS_HC3)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%d is not an skf_error_kind", (int)options->errors);
  if (options->errors && !skf_allows_inference(options->ridge, options->method))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "robust errors need an exact fit, without ridge, sketch or sample");
  if (options->confidence == 0) options->confidence = 0.95;
  skf_approximation unused;
  return skf_read_approximation(
      ctx, &(skf_lstsq_options){.method = options->method, .count = options->count}, &unused);
}

static void write_report(const skf_fitting *self) {
  const skf_regression_summary *summary = &self->fit->summary;
  skf_lstsq_report *report = self->report;
  report->rows = summary->rows_used;
  report->cols = summary->term_count;
  report->rank = summary->rank;
  report->residual_df = summary->residual_df;
  report->condition = self->outcome.condition;
  report->error_estimate = self->outcome.error_estimate;
  report->minimum_norm = self->outcome.minimum_norm;
  report->residual_norm = 0;
  for (int64_t k = 0; k < summary->target_count; k++)
    report->residual_norm = hypot(report->residual_norm, summary->targets[k].residual_norm);
}

/* All that follows the solve. */
static skf_status describe(skf_fitting *self, bool trusted) {
  const skf_regression_options *options = &self->options;
  if (trusted && options->count) SKF_TRY(skf_fit_drawn_rows(self));
  skf_measure_fit(self);
  if (!trusted) self->fit->summary.errors = SKF_ERRORS_CLASSICAL;
  if (self->fit->summary.errors && self->fit->summary.residual_df)
    SKF_TRY(skf_find_robust_errors(self));
  SKF_TRY(skf_complete_summary(self->ctx, self->fit));
  write_report(self);
  return SKF_OK;
}

static bool has_fit(skf_status status) {
  return skf_has_answer(status) || status == SKF_NOT_CONVERGED || status == SKF_CHECK_FAILED;
}

static skf_status regress(skf_fitting *self) {
  double start = skf_now();
  const skf_regression_options *options = &self->options;
  skf_regression_summary *summary = &self->fit->summary;
  *summary = (skf_regression_summary){.ridge = options->ridge,
                                      .confidence = options->confidence,
                                      .errors = options->errors,
                                      .method = options->method};
  self->report->method = options->method == SKF_METHOD_QR ? SKF_METHOD_QR : SKF_METHOD_EXACT;
  SKF_TRY(skf_reduce_table(self, self->report->method, &self->reduced));
  summary->rows_dropped = self->rows.dropped;
  summary->rows_used = self->rows.all - self->rows.dropped;

  skf_status status = skf_solve_reduced(self);
  if (status == SKF_OK && options->check) {
    double paused = skf_now();
    status = skf_check_regression(self);
    start += skf_now() - paused;
  }
  if (!has_fit(status)) return status;
  SKF_TRY(describe(self, status == SKF_OK));
  self->report->seconds = skf_now() - start;
  skf_outcome counts = {.rank = summary->rank, .used_rows = self->rows.counted};
  return status == SKF_OK ? skf_outcome_status(&counts, summary->term_count) : status;
}

static skf_status start(skf_fitting *self, const skf_regression_options *options,
                        skf_regression **fit) {
  skf_context *ctx = self->ctx;
  SKF_TRY(skf_refuse_if_shared(ctx));
  if (!self->reader || !fit)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the table's reader or the result is NULL");
  SKF_TRY(read_options(ctx, options, &self->options));
  self->fit = calloc(1, sizeof *self->fit);
  if (!self->fit) return skf_fail(ctx, SKF_OUT_OF_MEMORY, "out of memory for the regression");
  self->expansion = (skf_expansion){.ctx = ctx, .terms = &self->fit->terms, .observed = true};
  return regress(self);
}

skf_status skf_regress_blocks(skf_context *ctx, skf_table_reader reader, void *user,
                              const skf_regression_options *options, skf_regression **fit,
                              skf_lstsq_report *report) {
  if (fit) *fit = NULL;
  SKF_TRY(skf_call_begin(ctx));
  SKF_TRY(skf_check_size(ctx, "skf_lstsq_report", report));
  skf_lstsq_report filled = skf_empty_report();
  filled.device = SKF_DEVICE_CPU;
  filled.excess = 0;
  skf_fitting self = {.ctx = ctx, .reader = reader, .user = user, .report = &filled};
  filled.status = skf_call_end(ctx, start(&self, options, fit), true);
  skf_close_expansion(&self.expansion);
  skf_pool_empty(&self.totals.pool);
  skf_pool_empty(&self.pool);
  if (fit && has_fit(filled.status))
    *fit = self.fit;
  else
    skf_regression_destroy(self.fit);
  skf_write_report(&filled, sizeof filled, report);
  return filled.status;
}

static int read_whole_table(void *table, int64_t index, skf_table *block) {
  if (!index) *block = *(const skf_table *)table;
  return 0;
}

skf_status skf_regress(skf_context *ctx, const skf_table *table,
                       const skf_regression_options *options, skf_regression **fit,
                       skf_lstsq_report *report) {
  return skf_regress_blocks(ctx, table ? read_whole_table : NULL, (void *)table, options, fit,
                            report);
}
