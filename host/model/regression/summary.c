/* Standard errors, tests and intervals, for a fit that was just made or loaded. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/distributions.h"
#include "model/regression/regression.h"

const char *skf_error_kind_name(skf_error_kind errors) {
  static const char *const names[] = {"classical", "hc0", "hc1", "hc2", "hc3"};
  return (unsigned)errors <= SKF_ERRORS_HC3 ? names[errors] : "unknown";
}

const skf_regression_summary *skf_regression_summarise(const skf_regression *fit) {
  return fit ? &fit->summary : NULL;
}

void skf_regression_destroy(skf_regression *fit) {
  if (fit) skf_pool_empty(&fit->pool);
  free(fit);
}

skf_status skf_host_product(skf_context *ctx, skf_matrix a, skf_matrix b, skf_matrix product) {
  return SKF_RUN(&ctx->cpu, multiply, 1, a, false, b, 0, product);
}

bool skf_is_upper_triangle(skf_matrix m) {
  for (int64_t j = 0; m.rows == m.cols && j < m.cols; j++)
    for (int64_t i = j + 1; i < m.rows; i++)
      if (skf_doubles(m, j)[i] != 0) return false;
  return m.rows == m.cols;
}

skf_status skf_product_squares(skf_context *ctx, skf_matrix a, skf_matrix b, double *squares) {
  skf_rows rows = {.a = a, .b = skf_col_range(a, 0, 0)};
  if (b.cols)
    return SKF_RUN(&ctx->cpu, row_squares, &rows, NULL, b, skf_is_upper_triangle(b),
                   ctx->tuning.budget / 4, squares);
  memset(squares, 0, a.rows * sizeof *squares);
  return SKF_OK;
}

skf_status skf_covariance_root(skf_context *ctx, const skf_regression *fit, int64_t target,
                               skf_matrix *root) {
  int64_t rank = fit->root.cols;
  *root = fit->root;
  if (!fit->sandwiches.cols) return SKF_OK;
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, root->rows, rank, SKF_FLOAT64, root));
  return skf_host_product(ctx, fit->root, skf_col_range(fit->sandwiches, target * rank, rank),
                          *root);
}

skf_status skf_open_regression(skf_context *ctx, skf_regression *fit) {
  const skf_terms *terms = &fit->terms;
  skf_regression_summary *summary = &fit->summary;
  const char **names;
  if (!terms->count)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "there is nothing to fit: no intercept, and no predictor gives a term");
  SKF_TRY(skf_name_terms(ctx, &fit->pool, terms, &names));
  SKF_TRY(SKF_TAKE(ctx, &fit->pool, terms->target_count, fit->targets));
  SKF_TRY(SKF_TAKE(ctx, &fit->pool, terms->count, fit->determined));
  SKF_TRY(SKF_TAKE(ctx, &fit->pool, terms->count, fit->lengths));
  SKF_TRY(skf_pool_matrix(ctx, &fit->pool, terms->count, terms->target_count, &fit->coefficients));
  summary->term_count = terms->count;
  summary->terms = names;
  summary->determined = fit->determined;
  summary->target_count = terms->target_count;
  summary->targets = fit->targets;
  summary->predictor_count = terms->predictor_count;
  summary->predictors = terms->columns;
  summary->weights = terms->weighted ? terms->columns[skf_column_count(terms) - 1].name : NULL;
  summary->intercept = terms->intercept;
  for (int64_t k = 0; k < terms->target_count; k++) {
    fit->targets[k].name = terms->columns[terms->predictor_count + k].name;
    fit->targets[k].coefficients = skf_doubles(fit->coefficients, k);
  }
  return SKF_OK;
}

/* The standard errors for a residual_sd of 1. The terms may have any units, so squares are summed
 * in extended precision. */
static skf_status unit_errors(skf_context *ctx, const skf_regression *fit, int64_t target,
                              double *errors) {
  skf_mark mark = skf_scratch_mark(ctx);
  skf_matrix root;
  SKF_TRY(skf_covariance_root(ctx, fit, target, &root));
  for (int64_t i = 0; i < root.rows; i++) {
    long double squares = 0;
    for (int64_t j = 0; j < root.cols; j++)
      squares += (long double)skf_doubles(root, j)[i] * skf_doubles(root, j)[i];
    errors[i] = fit->determined[i] && fit->summary.has_inference ? (double)sqrtl(squares) : NAN;
  }
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

static skf_status complete_target(skf_context *ctx, skf_regression *fit, const double *units,
                                  double width, skf_target_summary *target) {
  const skf_regression_summary *summary = &fit->summary;
  int64_t n = summary->term_count;
  double df = (double)summary->residual_df, *errors;
  SKF_TRY(SKF_TAKE(ctx, &fit->pool, 5 * n, errors));
  double *t = errors + n, *p = t + n, *lower = p + n, *upper = lower + n;
  target->residual_sd = df > 0 ? target->residual_norm / sqrt(df) : NAN;
  if (!summary->has_inference || !summary->model_df) target->f_value = NAN;
  target->f_p_value = skf_f_tail(target->f_value, (double)summary->model_df, df);
  for (int64_t i = 0; i < n; i++) {
    errors[i] = target->residual_sd * units[i];
    t[i] = target->coefficients[i] / errors[i];
    p[i] = skf_t_tails(t[i], df);
    lower[i] = target->coefficients[i] - width * errors[i];
    upper[i] = target->coefficients[i] + width * errors[i];
  }
  target->standard_errors = errors;
  target->t_values = t;
  target->p_values = p;
  target->lower = lower;
  target->upper = upper;
  return SKF_OK;
}

skf_status skf_complete_summary(skf_context *ctx, skf_regression *fit) {
  skf_regression_summary *summary = &fit->summary;
  summary->model_df = skf_max(summary->rank - summary->intercept, 0);
  summary->has_inference =
      summary->residual_df > 0 && skf_allows_inference(summary->ridge, summary->method);
  double width = skf_t_width(summary->confidence, (double)summary->residual_df), *units;
  SKF_TRY(skf_scratch_doubles(ctx, summary->term_count, &units));
  for (int64_t k = 0; k < summary->target_count; k++) {
    if (!k || fit->sandwiches.cols) SKF_TRY(unit_errors(ctx, fit, k, units));
    SKF_TRY(complete_target(ctx, fit, units, width, &fit->targets[k]));
  }
  return SKF_OK;
}
