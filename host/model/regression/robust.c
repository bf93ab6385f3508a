/* White's sandwich. An accumulator reduces X, weighted by the squared residuals, to a triangle.
 * That gives the filling in the orthonormal basis X root, where its condition depends only on how
 * uneven the residuals are, and not on X. */
#include <inttypes.h>
#include <sketchfit/stream.h>

#include "lstsq/algebra.h"
#include "model/regression/fitting.h"

/* A leverage this close to 1 is 1: the row's residual is rounding. */
static const double leverage_gap = 1e-10;

/* What each squared residual is multiplied by, in place of the leverages. */
static skf_status find_corrections(skf_fitting *self, double *leverages) {
  const skf_expansion *rows = &self->expansion;
  skf_error_kind kind = self->options.errors;
  double plain = (double)self->rows.counted / (double)self->fit->summary.residual_df;
  for (int64_t i = 0; i < rows->x.rows; i++) {
    double gap = 1 - rows->weights[i] * leverages[i];
    if (kind >= SKF_ERRORS_HC2 && gap < leverage_gap)
      return skf_fail(self->ctx, SKF_INVALID_ARGUMENT,
                      "%s is undefined, because row %" PRId64 " of the data has leverage 1, as "
                      "the only row of a level does; use hc1",
                      skf_error_kind_name(kind), self->first_row + i);
    if (kind < SKF_ERRORS_HC2)
      leverages[i] = kind == SKF_ERRORS_HC0 ? 1 : plain;
    else
      leverages[i] = 1 / (kind == SKF_ERRORS_HC2 ? gap : gap * gap);
  }
  return SKF_OK;
}

typedef struct {
  skf_accumulator **accumulators; /* one for each target */
  skf_pool pool;                  /* lasts for one stretch of rows */
} fillings;

static skf_status add_to_fillings(skf_fitting *self, void *state) {
  fillings *f = state;
  skf_context *ctx = self->ctx;
  const skf_regression *fit = self->fit;
  const skf_expansion *rows = &self->expansion;
  int64_t count = rows->x.rows;
  double *corrections, *factors;
  skf_pool_empty(&f->pool);
  SKF_TRY(SKF_TAKE(ctx, &f->pool, count, corrections));
  SKF_TRY(SKF_TAKE(ctx, &f->pool, count, factors));
  if (self->options.errors >= SKF_ERRORS_HC2)
    SKF_TRY(skf_product_squares(ctx, rows->x, fit->root, corrections));
  SKF_TRY(find_corrections(self, corrections));
  SKF_TRY(SKF_RUN(&ctx->cpu, multiply, -1, rows->x, false, fit->coefficients, 1, rows->y));
  for (int64_t k = 0; k < rows->y.cols; k++) {
    double deviation = fit->targets[k].residual_norm / sqrt((double)fit->summary.residual_df);
    for (int64_t i = 0; deviation > 0 && i < count; i++) {
      double factor = skf_doubles(rows->y, k)[i] / deviation * rows->weights[i];
      factors[i] = factor * factor * corrections[i];
    }
    skf_matrix weights = skf_as_column(factors, count), residuals = skf_col_range(rows->y, k, 1);
    if (deviation > 0)
      SKF_TRY(skf_accumulator_add(ctx, f->accumulators[k], &rows->x, &residuals, &weights));
  }
  return SKF_OK;
}

static skf_status take_filling(skf_fitting *self, fillings *f, int64_t k) {
  skf_context *ctx = self->ctx;
  const skf_regression *fit = self->fit;
  int64_t n = fit->terms.count, rank = fit->root.cols;
  skf_matrix triangle, turned;
  if (fit->targets[k].residual_norm == 0) return SKF_OK;
  skf_pool_empty(&f->pool);
  SKF_TRY(skf_pool_matrix(ctx, &f->pool, n, n, &triangle));
  SKF_TRY(skf_pool_matrix(ctx, &f->pool, n, rank, &turned));
  SKF_TRY(skf_accumulator_triangle(ctx, f->accumulators[k], &triangle, NULL, NULL));
  SKF_TRY(skf_host_product(ctx, triangle, fit->root, turned));
  return SKF_RUN(&ctx->cpu, multiply, 1, turned, true, turned, 0,
                 skf_col_range(fit->sandwiches, k * rank, rank));
}

/* With the filling V diag(values) V^T, the fit and the column of ones are measured in the basis
 * that makes its noise white. Wald's statistic is the part of the fit that the ones leave over. */
static skf_status find_wald_f(skf_fitting *self, int64_t k, skf_matrix vectors,
                              const double *values) {
  skf_context *ctx = self->ctx;
  const skf_regression *fit = self->fit;
  int64_t n = fit->terms.count, rank = fit->root.cols, first = fit->terms.intercept;
  skf_matrix turned, basis;
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, fit->root, &turned));
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, fit->root, &basis));
  SKF_TRY(skf_host_product(ctx, fit->root, vectors, turned));
  SKF_TRY(skf_host_product(ctx, skf_part(self->reduced, 0, 0, n, n), turned, basis));
  double deviation = fit->targets[k].residual_norm / sqrt((double)fit->summary.residual_df);
  long double squares = 0, cross = 0, ones = 0;
  for (int64_t j = 0; j < rank; j++) {
    const double *column = skf_doubles(basis, j), *target = skf_doubles(self->reduced, n + k);
    long double fitted = 0;
    for (int64_t i = first; i < n; i++) fitted += column[i] * (target[i] / deviation);
    squares += fitted * fitted / values[j];
    cross += fitted * column[0] / values[j];
    ones += column[0] * column[0] / values[j];
  }
  if (first) squares -= cross * cross / ones;
  bool singular = !(values[rank - 1] > 1e-12 * values[0]);
  fit->targets[k].f_value = singular ? NAN : (double)(fmaxl(squares, 0) / (rank - first));
  return SKF_OK;
}

/* Replaces a target's filling by a root of it. */
static skf_status factor_filling(skf_fitting *self, int64_t k) {
  skf_context *ctx = self->ctx;
  int64_t rank = self->fit->root.cols;
  skf_matrix filling = skf_col_range(self->fit->sandwiches, k * rank, rank), right;
  double *values;
  for (int64_t j = 0; j < rank; j++)
    if (!isfinite(skf_doubles(filling, j)[j]))
      return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the robust errors overflow; rescale the columns");
  SKF_TRY(skf_scratch_doubles(ctx, rank, &values));
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, filling, &right));
  SKF_TRY(skf_cpu_svd(&ctx->services, filling, values, right));
  SKF_TRY(find_wald_f(self, k, filling, values));
  for (int64_t j = 0; j < rank; j++) values[j] = sqrt(values[j]);
  return SKF_RUN(&ctx->cpu, rescale, NULL, filling, values, NULL, filling);
}

static skf_status find_sandwiches(skf_fitting *self, fillings *f) {
  const skf_terms *terms = &self->fit->terms;
  for (int64_t k = 0; k < terms->target_count; k++)
    SKF_TRY(
        skf_accumulator_create(self->ctx, terms->count, 1, SKF_FLOAT64, NULL, &f->accumulators[k]));
  SKF_TRY(skf_pass_over_table(self, NULL, add_to_fillings, f));
  for (int64_t k = 0; k < terms->target_count; k++) {
    SKF_TRY(take_filling(self, f, k));
    skf_mark mark = skf_scratch_mark(self->ctx);
    SKF_TRY(factor_filling(self, k));
    skf_scratch_rewind(self->ctx, mark);
  }
  return SKF_OK;
}

skf_status skf_find_robust_errors(skf_fitting *self) {
  skf_regression *fit = self->fit;
  int64_t rank = fit->root.cols, targets = fit->terms.target_count;
  fillings f = {0};
  SKF_TRY(skf_pool_matrix(self->ctx, &fit->pool, rank, rank * targets, &fit->sandwiches));
  f.accumulators = skf_pool_zeros(self->ctx, &self->pool, targets, sizeof(skf_accumulator *));
  if (!f.accumulators) return SKF_OUT_OF_MEMORY;
  skf_status status = find_sandwiches(self, &f);
  for (int64_t k = 0; k < targets; k++) skf_accumulator_destroy(f.accumulators[k]);
  skf_pool_empty(&f.pool);
  return status;
}
