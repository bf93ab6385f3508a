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

/* With the filling U^T U, the fit and the column of ones are measured in the basis that makes its
 * noise white. Wald's statistic is the part of the fit that the ones leave over. */
static skf_status find_wald_f(skf_fitting *self, int64_t k, skf_matrix u) {
  const double most_condition = 1e6;
  skf_context *ctx = self->ctx;
  skf_engine *cpu = &ctx->cpu;
  const skf_regression *fit = self->fit;
  int64_t n = fit->terms.count, rank = u.cols, first = fit->terms.intercept;
  double norm, inverse_norm;
  SKF_TRY(skf_estimate_norm(cpu, u, &norm));
  SKF_TRY(skf_estimate_inverse_norm(cpu, u, &inverse_norm));
  fit->targets[k].f_value = NAN;
  if (!(norm * inverse_norm < most_condition)) return SKF_OK;

  skf_matrix both, basis, white;
  SKF_TRY(skf_work_matrix(cpu, n, 2, SKF_FLOAT64, &both));
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, fit->root, &basis));
  SKF_TRY(skf_work_matrix(cpu, rank, 2, SKF_FLOAT64, &white));
  double deviation = fit->targets[k].residual_norm / sqrt((double)fit->summary.residual_df);
  for (int64_t i = 0; i < n; i++) {
    skf_doubles(both, 0)[i] = i < first ? 0 : skf_doubles(self->reduced, n + k)[i] / deviation;
    skf_doubles(both, 1)[i] = i < first;
  }
  SKF_TRY(skf_copy(ctx, fit->root, basis));
  SKF_TRY(SKF_RUN(cpu, triangular, SKF_TRIANGLE_MULTIPLY, 1, skf_part(self->reduced, 0, 0, n, n),
                  basis));
  SKF_TRY(SKF_RUN(cpu, multiply, 1, basis, true, both, 0, white));
  SKF_TRY(SKF_RUN(cpu, triangular, SKF_TRIANGLE_SOLVE_ADJOINT, 1, u, white));
  long double squares = 0, cross = 0, ones = 0;
  for (int64_t j = 0; j < rank; j++) {
    long double fitted = skf_doubles(white, 0)[j], one = skf_doubles(white, 1)[j];
    squares += fitted * fitted;
    cross += fitted * one;
    ones += one * one;
  }
  if (first) squares -= cross * cross / ones;
  fit->targets[k].f_value = (double)(fmaxl(squares, 0) / (rank - first));
  return SKF_OK;
}

/* Sets a target's sandwich to U^T. The product is triangular already if the root is. */
static skf_status factor_filling(skf_fitting *self, fillings *f, int64_t k) {
  skf_context *ctx = self->ctx;
  const skf_regression *fit = self->fit;
  int64_t n = fit->terms.count, rank = fit->root.cols;
  skf_matrix triangle, turned;
  skf_pool_empty(&f->pool);
  SKF_TRY(skf_pool_matrix(ctx, &f->pool, n, n, &triangle));
  if (fit->targets[k].residual_norm > 0)
    SKF_TRY(skf_accumulator_triangle(ctx, f->accumulators[k], &triangle, NULL, NULL));
  skf_mark mark = skf_scratch_mark(ctx);
  SKF_TRY(skf_clone(ctx, SKF_HOST, fit->root, &turned));
  SKF_TRY(SKF_RUN(&ctx->cpu, triangular, SKF_TRIANGLE_MULTIPLY, 1, triangle, turned));
  for (int64_t j = 0; j < rank; j++)
    if (!isfinite(skf_column_length(turned, j)))
      return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the robust errors overflow; rescale the columns");
  if (!skf_is_upper_triangle(turned)) SKF_TRY(SKF_RUN(&ctx->cpu, householder, turned, rank));
  for (int64_t j = 0; j < rank; j++)
    for (int64_t i = 0; i <= j; i++)
      skf_doubles(fit->sandwiches, k * rank + i)[j] = skf_doubles(turned, j)[i];
  SKF_TRY(find_wald_f(self, k, skf_row_range(turned, 0, rank)));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

static skf_status find_sandwiches(skf_fitting *self, fillings *f) {
  const skf_terms *terms = &self->fit->terms;
  for (int64_t k = 0; k < terms->target_count; k++)
    SKF_TRY(
        skf_accumulator_create(self->ctx, terms->count, 1, SKF_FLOAT64, NULL, &f->accumulators[k]));
  SKF_TRY(skf_pass_over_table(self, NULL, add_to_fillings, f));
  for (int64_t k = 0; k < terms->target_count; k++) SKF_TRY(factor_filling(self, f, k));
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
