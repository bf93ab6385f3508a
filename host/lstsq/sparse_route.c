/* The Gram matrix squares the condition number, but an exact one has the digits to spare. Rounded
 * to double it serves up to a condition of 1e6, with refinement against the exact one. Beyond that,
 * Cholesky in twice the precision gives the factor that Householder QR would. */
#include "lstsq/sparse_route.h"

#include "lstsq/algebra.h"
#include "lstsq/correction.h"
#include "lstsq/merge.h"
#include "lstsq/sparse_gram.h"

static const double refinable_condition = 1e6;

typedef struct {
  skf_solution *solution;
  skf_exact_gram exact;
  skf_gram rounded;
} route;

static skf_status open_route(skf_source *source, skf_solution *solution, route *self) {
  self->solution = solution;
  SKF_TRY(skf_survey_sparse(source, &solution->columns));
  SKF_TRY(skf_sum_exact_gram(source, skf_pass_scale(&solution->columns), &self->exact));
  solution->reads += 2;
  solution->used_rows = self->exact.used_rows;
  solution->reflection_error = skf_fixed_point_error(&self->exact);
  return SKF_OK;
}

/* The sums are kept by rows, and a column of a Hermitian matrix is the conjugate of its row. */
static void round_gram(skf_extended_matrix sums, skf_matrix to) {
  for (int64_t j = 0; j < to.cols; j++)
    for (int64_t part = 0; part < sums.parts; part++) {
      const double *row = skf_high_word(sums, j, 0, part);
      double *column = (double *)skf_address(to, 0, j) + part, sign = part ? -1 : 1;
      for (int64_t i = 0; i < to.rows; i++) column[i * sums.parts] = sign * row[i];
    }
}

static void round_upper(skf_extended_matrix sums, int64_t first, skf_matrix to) {
  const int64_t tile = 16;
  for (int64_t start = 0; start < to.cols; start += tile)
    for (int64_t i = 0; i < to.rows; i++)
      for (int64_t j = start; j < skf_min(start + tile, to.cols); j++)
        for (int64_t part = 0; part < sums.parts; part++)
          ((double *)to.data)[(i + j * to.ld) * sums.parts + part] =
              i <= first + j ? *skf_high_word(sums, i, first + j, part) : 0;
}

/* Rounds columns of the sums, from `first` on and with zeros below the diagonal, to a work matrix
 * in any memory; or with `whole`, all of M^H M. */
static skf_status round_sums(const route *self, int64_t first, bool whole, skf_matrix to) {
  skf_context *ctx = self->exact.source->engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_matrix host = to;
  if (to.memory != SKF_HOST) SKF_TRY(skf_scratch_like(ctx, SKF_HOST, to, &host));
  if (whole)
    round_gram(self->exact.sums, host);
  else
    round_upper(self->exact.sums, first, host);
  if (to.memory != SKF_HOST) SKF_TRY(skf_copy(ctx, host, to));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

static skf_status factor_rounded(route *self, double limit, bool *enough) {
  skf_factor *factor = &self->solution->factor;
  skf_gram *gram = &self->rounded;
  SKF_TRY(skf_open_gram(factor, gram));
  SKF_TRY(round_sums(self, 0, true, gram->h));
  for (int64_t j = 0; j < gram->h.cols; j++)
    gram->squares[j] = *skf_high_word(self->exact.sums, j, j, 0);
  SKF_TRY(skf_factor_gram(gram, factor));
  *enough = gram->shift == 0 && gram->norm * gram->inverse_norm <= limit;
  return SKF_OK;
}

/* Each step shrinks the error by eps times the squared condition number, until x is right to its
 * last bits. Those of a solution of zero are measured against the residual. */
static skf_status refine(route *self) {
  const int most_steps = 10;
  skf_solution *solution = self->solution;
  skf_factor *factor = &solution->factor;
  skf_dtype dtype = self->exact.source->dtype;
  skf_correction step;
  SKF_TRY(skf_reveal_rank(factor, skf_rank_tolerance(dtype)));
  SKF_TRY(skf_open_correction(factor, solution->x.cols, &step));
  SKF_TRY(skf_set_zero(factor->engine, solution->x));
  double condition = factor->norm * factor->inverse_norm;
  for (int steps = 0; steps < most_steps && !solution->converged; steps++) {
    SKF_TRY(skf_exact_gradient(&self->exact, solution->x, step.gradient, step.squares));
    SKF_TRY(skf_correct(&self->rounded, factor, &step, solution->x));
    solution->converged = true;
    for (int64_t j = 0; j < solution->x.cols; j++) {
      skf_fit_lengths fit = skf_corrected_fit(factor, &step, j);
      double noise = DBL_EPSILON * condition * condition * fit.residual;
      solution->converged &= step.step[j] <= 4 * skf_epsilon(dtype) * (fit.y + noise);
      fit.slip = solution->reflection_error * (fit.size + condition * fit.residual);
      skf_certify(solution, dtype, j, fit);
    }
  }
  return SKF_OK;
}

/* What the targets have beyond Z, once the sums hold [R Z]. */
static void find_residuals(const route *self) {
  skf_extended_matrix sums = self->exact.sums;
  for (int64_t j = 0; j < sums.cols - sums.rows; j++) {
    skf_extended left = self->exact.target_sums[j];
    for (int64_t i = 0; i < sums.rows; i++)
      for (int64_t part = 0; part < sums.parts; part++) {
        skf_extended z = skf_extended_entry(sums, i, sums.rows + j, part);
        left = skf_extended_sum(left, skf_extended_product(skf_extended_times(z, -1), z));
      }
    self->solution->residuals[j] = sqrt(fmax(left.high, 0));
  }
}

/* Leaves the solution as skf_merge_rows does. A shift just above the rounding lets a singular
 * matrix through, and shows as singular values of its root: 3 eps at first, and at most 23 eps,
 * which the rank rule still drops. */
static skf_status factor_extended(route *self, bool *factored) {
  const int tries = 3;
  skf_solution *solution = self->solution;
  skf_factor *factor = &solution->factor;
  skf_extended_matrix sums = self->exact.sums;
  double shift = 0x1p-101;
  *factored = false;
  for (int tried = 0; tried < tries && !*factored; tried++) {
    if (tried) {
      shift *= 8;
      skf_restore_sums(&self->exact);
    }
    for (int64_t j = 0; j < sums.rows; j++)
      if (factor->dead[j]) skf_set_extended(sums, j, j, 0, (skf_extended){1, 0});
    SKF_TRY(skf_cpu_extended_cholesky(factor->engine->ctx->cpu.state, sums, shift, factored));
  }
  if (!*factored) return SKF_OK;
  solution->reflection_error += DBL_EPSILON;
  find_residuals(self);
  SKF_TRY(round_sums(self, sums.rows, false, solution->x));
  SKF_TRY(round_sums(self, 0, false, factor->r));
  return skf_normalise_factor(factor, factor->r);
}

skf_status skf_solve_by_entries(skf_source *source, bool sharp, skf_solution *solution) {
  skf_context *ctx = source->engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  route self;
  bool factored;
  SKF_TRY(open_route(source, solution, &self));
  SKF_TRY(factor_rounded(&self, sharp ? SKF_SHARP_CONDITION : refinable_condition, &factored));
  if (factored) SKF_TRY(refine(&self));
  if (solution->converged) return SKF_OK;
  SKF_TRY(factor_extended(&self, &factored));
  skf_scratch_rewind(ctx, mark);
  return factored ? skf_solve_merged(source->dtype, solution) : SKF_OK;
}

skf_status skf_factor_by_entries(skf_source *source, double limit, skf_solution *solution) {
  skf_mark mark = skf_scratch_mark(source->engine->ctx);
  route self;
  SKF_TRY(open_route(source, solution, &self));
  SKF_TRY(factor_rounded(&self, limit, &solution->converged));
  if (!solution->converged) SKF_TRY(factor_extended(&self, &solution->converged));
  skf_scratch_rewind(source->engine->ctx, mark);
  return SKF_OK;
}
