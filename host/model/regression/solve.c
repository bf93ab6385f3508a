/* Solves the reduced problem, which is small, on the CPU. */
#include <cblas.h>
#include <string.h>

#include "common/blas_threads.h"
#include "lstsq/algebra.h"
#include "lstsq/answer.h"
#include "lstsq/check.h"
#include "model/regression/fitting.h"

skf_status skf_with_penalty(skf_fitting *self, skf_matrix both, skf_rows *rows) {
  const skf_terms *terms = &self->fit->terms;
  int64_t n = terms->count, penalised = self->options.ridge > 0 ? n - terms->intercept : 0;
  skf_matrix all;
  SKF_TRY(skf_pool_matrix(self->ctx, &self->pool, both.rows + penalised, both.cols, &all));
  for (int64_t i = 0; i < penalised; i++)
    skf_doubles(all, terms->intercept + i)[both.rows + i] = sqrt(self->options.ridge);
  *rows = (skf_rows){.a = skf_col_range(all, 0, n), .b = skf_col_range(all, n, both.cols - n)};
  return skf_copy(self->ctx, both, skf_row_range(all, 0, both.rows));
}

/* Packs the columns that are not zero, and says which they were. */
static skf_status keep_live_columns(skf_fitting *self, skf_matrix *a, int64_t **live) {
  SKF_SECURE_BLAS_THREADS;
  int64_t count = 0;
  SKF_TRY(SKF_TAKE(self->ctx, &self->pool, a->cols, *live));
  for (int64_t j = 0; j < a->cols; j++) {
    const double *column = skf_doubles(*a, j);
    double *length = &self->fit->lengths[j];
    *length = cblas_dnrm2((int)a->rows, column, 1);
    if (*length == 0) continue;
    memmove(skf_doubles(*a, count), column, a->rows * sizeof *column);
    (*live)[count++] = j;
  }
  a->cols = count;
  return SKF_OK;
}

/* Turns rows for the live columns at unit length into rows for all terms, in their own units. */
static skf_status in_term_units(skf_fitting *self, const int64_t *live, skf_matrix from,
                                skf_matrix *to) {
  skf_regression *fit = self->fit;
  SKF_TRY(skf_pool_matrix(self->ctx, &fit->pool, fit->terms.count, from.cols, to));
  for (int64_t j = 0; j < from.cols; j++)
    for (int64_t i = 0; i < from.rows; i++)
      skf_doubles(*to, j)[live[i]] = skf_doubles(from, j)[i] / fit->lengths[live[i]];
  return SKF_OK;
}

/* The most by which a fitted row can break a dependency without raising the rank. A row of next to
 * no weight could break it by any amount, and must not excuse all others. */
static double null_slack(const skf_row_tally *rows, double norm) {
  const double negligible = 1e-8;
  double weight = fmax(rows->lightest, negligible * rows->heaviest);
  return 2 * skf_rank_tolerance(SKF_FLOAT64) * norm / sqrt(weight);
}

static skf_status describe_design(skf_fitting *self, const int64_t *live, skf_factor *factor) {
  skf_context *ctx = self->ctx;
  skf_matrix inverse = factor->pseudo_inverse, null = {0};
  if (factor->nullity) {
    SKF_TRY(skf_on_host(ctx, factor->null, &null));
    self->fit->norm = factor->norm;
    self->fit->null_slack = null_slack(&self->rows, factor->norm);
  } else {
    SKF_TRY(skf_scratch_like(ctx, SKF_HOST, factor->r, &inverse));
    SKF_TRY(skf_set_identity(&ctx->cpu, 1, inverse));
    SKF_TRY(SKF_RUN(&ctx->cpu, triangular, SKF_TRIANGLE_SOLVE, 1, factor->r, inverse));
  }
  SKF_TRY(in_term_units(self, live, skf_col_range(inverse, 0, factor->rank), &self->fit->root));
  return in_term_units(self, live, null, &self->fit->null);
}

/* The problem has a row to spare, so the solver gives an error to every term that is determined. */
static skf_status solve_live_columns(skf_fitting *self, skf_problem *problem, const int64_t *live) {
  skf_context *ctx = self->ctx;
  skf_regression *fit = self->fit;
  skf_matrix_source rows;
  skf_solution solution;
  skf_matrix x;
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, problem->rows.a.cols, problem->rows.b.cols, SKF_FLOAT64,
                             &x));
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, x, &problem->standard_errors));
  SKF_TRY(skf_open_matrix_source(&ctx->cpu, problem->rows, ctx->tuning.budget, &rows));
  SKF_TRY(skf_find_solution(&rows.source, problem, &solution));
  SKF_TRY(describe_design(self, live, &solution.factor));
  skf_status status = skf_write_answer(&rows.source, problem, &solution, x, &self->outcome);
  if (status != SKF_OK && status != SKF_NOT_CONVERGED) return status;
  for (int64_t i = 0; i < x.rows; i++) {
    fit->determined[live[i]] = !isnan(skf_doubles(problem->standard_errors, 0)[i]);
    for (int64_t k = 0; k < x.cols; k++)
      skf_doubles(fit->coefficients, k)[live[i]] = skf_doubles(x, k)[i] + 0.0; /* never -0 */
  }
  return status;
}

skf_status skf_solve_reduced(skf_fitting *self) {
  skf_regression *fit = self->fit;
  skf_problem problem = {.method = SKF_METHOD_QR, .as_tall = true};
  int64_t *live;
  SKF_TRY(skf_with_penalty(self, self->reduced, &problem.rows));
  SKF_TRY(keep_live_columns(self, &problem.rows.a, &live));
  if (!problem.rows.a.cols)
    return skf_fail(self->ctx, SKF_INVALID_ARGUMENT,
                    "there is nothing to fit: every term is zero in every row");
  SKF_TRY(SKF_TAKE(self->ctx, &self->pool, fit->terms.target_count, problem.residual_norms));
  self->outcome = (skf_outcome){.minimum_norm = true};
  skf_status status = solve_live_columns(self, &problem, live);
  for (int64_t k = 0; k < fit->terms.target_count; k++)
    fit->targets[k].residual_norm = problem.residual_norms[k];
  fit->summary.rank = skf_min(self->outcome.rank, self->rows.counted);
  fit->summary.residual_df = self->rows.counted - fit->summary.rank;
  return status;
}

/* Below its first row, the reduced problem is that of the data less its means. There, with y the
 * target and f the fit, the explained sum is that of f (2 y - f), which keeps its digits when it is
 * small. In the first row only a drawn fit leaves more than rounding. */
static void measure_target(skf_fitting *self, int64_t k) {
  const skf_regression_summary *summary = &self->fit->summary;
  skf_target_summary *target = &self->fit->targets[k];
  int64_t n = summary->term_count;
  long double total = 0, explained = 0, left = 0;
  for (int64_t i = summary->intercept && !self->report->count; i <= n; i++) {
    long double y = skf_doubles(self->reduced, n + k)[i], f = 0;
    for (int64_t j = i; j < n; j++)
      f += (long double)skf_doubles(self->reduced, j)[i] * target->coefficients[j];
    bool is_mean = i < summary->intercept;
    total += is_mean ? 0 : y * y;
    explained += is_mean ? -(y - f) * (y - f) : f * (2 * y - f);
    left += (y - f) * (y - f);
  }
  if (summary->ridge > 0 || self->report->count)
    target->residual_norm = (double)sqrtl(left);
  else
    left = (long double)target->residual_norm * target->residual_norm;
  if (!self->report->count) explained = fmaxl(explained, 0);
  long double variance = summary->residual_df ? left / summary->residual_df : NAN;
  if (total == 0) total = explained = NAN;
  target->r_squared = (double)(left < total / 2 ? 1 - left / total : explained / total);
  target->adjusted_r_squared =
      (double)(1 - variance * (self->rows.counted - summary->intercept) / total);
  target->f_value = (double)(explained / (summary->rank - summary->intercept) / variance);
}

void skf_measure_fit(skf_fitting *self) {
  for (int64_t k = 0; k < self->fit->terms.target_count; k++) measure_target(self, k);
}

skf_status skf_check_regression(skf_fitting *self) {
  skf_matrix again;
  skf_problem problem = {.as_tall = true};
  skf_comparison comparison;
  SKF_TRY(skf_reduce_table(self, SKF_METHOD_QR, &again));
  self->report->reads--;
  SKF_TRY(skf_with_penalty(self, again, &problem.rows));
  skf_status status =
      skf_check_answer(self->ctx, &problem, self->fit->coefficients, &self->outcome, &comparison);
  if (status == SKF_OK || status == SKF_CHECK_FAILED) {
    self->report->check_difference = comparison.difference;
    self->report->check_backward_error = comparison.backward_error;
  }
  return status;
}
