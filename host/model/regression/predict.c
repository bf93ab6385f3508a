/* Predictions, their intervals, and the diagnostics of fitted rows. */
#include <string.h>

#include "common/determined.h"
#include "core/arguments.h"
#include "core/matrix.h"
#include "model/distributions.h"
#include "model/regression/regression.h"
#include "model/regression/tiles.h"

enum { VALUES, LOWER, UPPER, RESIDUALS, STANDARDISED, LEVERAGE, OUTPUTS };

typedef struct {
  skf_context *ctx;
  const skf_regression *fit;
  skf_matrix outputs[OUTPUTS]; /* data is NULL for those that are not wanted */
  skf_prediction_report report;
  skf_expansion rows;
  double width;              /* of an interval, in standard errors */
  bool with_noise;           /* the interval is for a new observation */
  const skf_column *weights; /* of those observations, or NULL */
} predicting;

static skf_status read_outputs(predicting *self, const skf_prediction_outputs *wanted,
                               int64_t rows) {
  static const char *const names[OUTPUTS] = {"values",    "lower",        "upper",
                                             "residuals", "standardised", "leverage"};
  const skf_matrix *given[OUTPUTS] = {wanted->values,    wanted->lower,        wanted->upper,
                                      wanted->residuals, wanted->standardised, wanted->leverage};
  for (int i = 0; i < OUTPUTS; i++) {
    if (!given[i]) continue;
    SKF_TRY(skf_read_view(self->ctx, names[i], given[i], &self->outputs[i]));
    SKF_TRY(skf_check_shape(self->ctx, names[i], self->outputs[i], rows,
                            i == LEVERAGE ? 1 : self->fit->terms.target_count, SKF_FLOAT64));
    if (self->outputs[i].memory != SKF_HOST)
      return skf_fail(self->ctx, SKF_INVALID_ARGUMENT, "%s must be in host memory", names[i]);
    self->rows.observed |= i >= RESIDUALS;
  }
  return SKF_OK;
}

static skf_status plan_intervals(predicting *self, const skf_prediction_outputs *wanted,
                                 const skf_table *table) {
  const skf_regression_summary *summary = &self->fit->summary;
  if (!(wanted->confidence >= 0 && wanted->confidence < 1) ||
      (unsigned)wanted->interval > SKF_INTERVAL_CONFIDENCE)
    return skf_fail(self->ctx, SKF_INVALID_ARGUMENT,
                    "an interval needs a known kind, and a confidence between 0 and 1");
  if (!wanted->lower && !wanted->upper) return SKF_OK;
  if (!summary->has_inference)
    return skf_fail(self->ctx, SKF_INVALID_ARGUMENT, "the model gives no intervals, because %s",
                    summary->residual_df ? "it was fitted with ridge, sketch or sample"
                                         : "it has no residual degrees of freedom");
  self->width = skf_t_width(wanted->confidence ? wanted->confidence : summary->confidence,
                            (double)summary->residual_df);
  self->with_noise = wanted->interval == SKF_INTERVAL_PREDICTION;
  for (int64_t i = 0; summary->weights && i < table->column_count; i++)
    if (strcmp(table->columns[i].name, summary->weights) == 0 &&
        table->columns[i].type != SKF_CATEGORIES)
      self->weights = &table->columns[i];
  return SKF_OK;
}

/* These count rows from the start of the table. */
static void note_unseen_level(predicting *self, int64_t row) {
  const skf_expansion *rows = &self->rows;
  for (int64_t i = 0; i < rows->input_count && !self->report.unseen_level; i++) {
    int64_t level = rows->codes[i] ? skf_level_in_row(&rows->inputs[i], row) : -1;
    if (level < 0 || rows->codes[i][level] >= 0) continue;
    self->report.unseen_column = rows->inputs[i].name;
    self->report.unseen_level = rows->inputs[i].levels[level];
  }
}

static skf_status count_flaw(predicting *self, int64_t row) {
  skf_row_state state = skf_judge_row(&self->rows, row);
  if (state >= SKF_ROW_NEGATIVE_WEIGHT)
    return skf_reject_row(&self->rows, row - self->rows.first, row);
  if (state == SKF_ROW_UNSEEN) note_unseen_level(self, row);
  self->report.unseen += state == SKF_ROW_UNSEEN;
  self->report.missing += state != SKF_ROW_UNSEEN;
  return SKF_OK;
}

/* The values alone, of a few targets, need no design matrix unless some rows are not determined. */
static bool can_sum_tiles(const predicting *self) {
  const skf_regression *fit = self->fit;
  return self->outputs[VALUES].data && self->width == 0 && !self->rows.observed &&
         fit->root.cols == fit->terms.count && fit->coefficients.cols <= SKF_MOST_SUMMED_TARGETS;
}

static skf_status sum_tiles(predicting *self) {
  enum { PARALLEL_FROM = 1 << 16, VALUES_BETWEEN_POLLS = 1 << 26 };
  skf_matrix values = self->outputs[VALUES];
  int64_t work = (self->fit->terms.effect_count + 2) * values.cols;
  for (int64_t first = 0, end; first < values.rows; first = end) {
    SKF_TRY(skf_poll(self->ctx));
    end = skf_min(first + VALUES_BETWEEN_POLLS / work, values.rows);
    bool flawed = false;
#pragma omp parallel for reduction(| : flawed) if ((end - first) * work >= PARALLEL_FROM)
    for (int64_t at = first; at < end; at += SKF_TILE_ROWS) {
      skf_tile_rows tile = {.first = at, .at = at, .rows = skf_min(SKF_TILE_ROWS, end - at)};
      flawed |= skf_sum_tile(&self->rows, &tile, self->fit->coefficients, values);
    }
    for (int64_t row = first; flawed && row < end; row++)
      if (isnan(*(const double *)skf_address(values, row, 0))) SKF_TRY(count_flaw(self, row));
  }
  return SKF_OK;
}

static skf_status new_squares(skf_context *ctx, skf_matrix a, skf_matrix b, double **squares) {
  SKF_TRY(skf_scratch_doubles(ctx, a.rows, squares));
  return skf_product_squares(ctx, a, b, *squares);
}

/* Takes the weight from rows whose prediction would depend on which solution was chosen. Each is
 * judged as a coefficient is, by its own rounding. That takes the costly product with the root,
 * which rows like the fitted ones do not need. */
static skf_status drop_undetermined(predicting *self) {
  const skf_regression *fit = self->fit;
  skf_expansion *rows = &self->rows;
  double *outside, *sizes, *inside = NULL;
  SKF_TRY(new_squares(self->ctx, rows->x, fit->null, &outside));
  SKF_TRY(skf_scratch_doubles(self->ctx, rows->x.rows, &sizes));
  for (int64_t j = 0; j < rows->x.cols; j++)
    for (int64_t i = 0; i < rows->x.rows; i++) {
      double value = skf_doubles(rows->x, j)[i];
      if (fit->lengths[j] > 0)
        sizes[i] += pow(value / fit->lengths[j], 2);
      else if (value != 0)
        outside[i] = NAN;
    }
  for (int64_t i = 0; i < rows->x.rows; i++) {
    double excess = sqrt(outside[i]) - fit->null_slack, size = sqrt(sizes[i]);
    if (rows->states[i] || excess <= 0) continue;
    if (!inside) SKF_TRY(new_squares(self->ctx, rows->x, fit->root, &inside));
    if (skf_is_determined(SKF_FLOAT64, fit->norm, sqrt(inside[i]) / size, excess / size)) continue;
    rows->weights[i] = 0;
    self->report.undetermined++;
  }
  return SKF_OK;
}

static inline void put(const predicting *self, int output, int64_t row, int64_t k, double value) {
  const skf_matrix *to = &self->outputs[output];
  if (!to->data) return;
  int64_t at = (self->rows.first + row) * skf_row_step(*to) + k * skf_col_step(*to);
  ((double *)to->data)[at] = self->rows.weights[row] > 0 && isfinite(value) ? value : NAN;
}

static skf_status write_intervals(predicting *self, int64_t k, const double *fitted,
                                  double *variances) {
  const skf_regression *fit = self->fit;
  skf_mark mark = skf_scratch_mark(self->ctx);
  if (fit->sandwiches.cols) {
    skf_matrix root;
    SKF_TRY(skf_covariance_root(self->ctx, fit, k, &root));
    SKF_TRY(new_squares(self->ctx, self->rows.x, root, &variances));
  }
  const skf_column *given = self->weights;
  for (int64_t i = 0; i < self->rows.x.rows; i++) {
    double weight = given ? given->values[(self->rows.first + i) * (given->step ?: 1)] : 1;
    double noise = !self->with_noise ? 0 : weight > 0 ? 1 / weight : NAN;
    double half = self->width * fit->targets[k].residual_sd * sqrt(variances[i] + noise);
    put(self, LOWER, i, k, fitted[i] - half);
    put(self, UPPER, i, k, fitted[i] + half);
  }
  skf_scratch_rewind(self->ctx, mark);
  return SKF_OK;
}

static void write_diagnostics(predicting *self, int64_t k, const double *fitted,
                              const double *squares) {
  const skf_expansion *rows = &self->rows;
  for (int64_t i = 0; i < rows->x.rows; i++) {
    double residual = sqrt(rows->weights[i]) * (skf_doubles(rows->y, k)[i] - fitted[i]);
    double leverage = rows->weights[i] * squares[i];
    double deviation = leverage < 1 - 1e-10 ? sqrt(1 - leverage) : NAN;
    put(self, RESIDUALS, i, k, residual);
    put(self, STANDARDISED, i, k, residual / (self->fit->targets[k].residual_sd * deviation));
    if (!k) put(self, LEVERAGE, i, 0, leverage);
  }
}

static skf_status predict_stretch(predicting *self) {
  skf_context *ctx = self->ctx;
  const skf_regression *fit = self->fit;
  skf_matrix x = self->rows.x, fitted;
  double *squares = NULL;
  for (int64_t i = 0; self->rows.flawed && i < x.rows; i++)
    if (self->rows.states[i]) SKF_TRY(count_flaw(self, self->rows.first + i));
  if (fit->root.cols < x.cols) SKF_TRY(drop_undetermined(self));
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, x.rows, fit->coefficients.cols, SKF_FLOAT64, &fitted));
  SKF_TRY(skf_host_product(ctx, x, fit->coefficients, fitted));
  if (self->width > 0 || self->rows.observed) SKF_TRY(new_squares(ctx, x, fit->root, &squares));
  for (int64_t k = 0; k < fitted.cols; k++) {
    const double *values = skf_doubles(fitted, k);
    for (int64_t i = 0; i < x.rows; i++) put(self, VALUES, i, k, values[i]);
    if (squares && self->width > 0) SKF_TRY(write_intervals(self, k, values, squares));
    if (squares && self->rows.observed) write_diagnostics(self, k, values, squares);
  }
  return SKF_OK;
}

static skf_status predict(predicting *self, const skf_table *table,
                          const skf_prediction_outputs *given) {
  skf_context *ctx = self->ctx;
  skf_prediction_outputs wanted;
  if (!self->fit) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the regression is NULL");
  self->rows = (skf_expansion){.ctx = ctx, .terms = &self->fit->terms};
  SKF_TRY(skf_check_table(ctx, table));
  SKF_TRY(skf_read_options(ctx, "skf_prediction_outputs", given, &wanted, sizeof wanted));
  SKF_TRY(read_outputs(self, &wanted, table->rows));
  SKF_TRY(plan_intervals(self, &wanted, table));
  SKF_TRY(skf_bind_table(&self->rows, table));
  if (can_sum_tiles(self)) return sum_tiles(self);
  for (int64_t first = 0; first < table->rows; first += self->rows.x.rows) {
    skf_mark mark = skf_scratch_mark(ctx);
    SKF_TRY(skf_expand_rows(&self->rows, first));
    SKF_TRY(predict_stretch(self));
    skf_scratch_rewind(ctx, mark);
  }
  return SKF_OK;
}

skf_status skf_regression_predict(skf_context *ctx, const skf_regression *fit,
                                  const skf_table *table, const skf_prediction_outputs *outputs,
                                  skf_prediction_report *report) {
  SKF_TRY(skf_call_begin(ctx));
  SKF_TRY(skf_check_size(ctx, "skf_prediction_report", report));
  predicting self = {.ctx = ctx, .fit = fit};
  skf_status status = skf_call_end(ctx, predict(&self, table, outputs), false);
  skf_close_expansion(&self.rows);
  skf_write_report(&self.report, sizeof self.report, report);
  return status;
}
