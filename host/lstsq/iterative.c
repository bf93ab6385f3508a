/* A probe bounds |S^+|. Each target is then solved, and corrected from its true residual until a
 * correction is small: only that, and not LSMR's recurrences, shows what rounding has done. */
#include "lstsq/iterative.h"

#include <inttypes.h>

#include "core/arguments.h"
#include "lstsq/algebra.h"
#include "lstsq/answer.h"
#include "lstsq/lsmr.h"

enum { MOST_RUNS = 6 };

skf_status skf_read_iterative(skf_context *ctx, const skf_iterative_options *given, skf_dtype dtype,
                              skf_iterative_options *options) {
  const int64_t usual_iterations = 10000;
  SKF_TRY(skf_read_options(ctx, "skf_iterative_options", given, options, sizeof *options));
  if (!(options->tolerance >= 0 && options->tolerance < 1))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "tolerance is %g, but must lie between 0 and 1",
                    options->tolerance);
  if (options->most_iterations < 0)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the limit on iterations is %" PRId64 ", but must be positive",
                    options->most_iterations);
  if (options->condition != 0 && !(options->condition >= 1 && isfinite(options->condition)))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "condition is %g, but must be finite and at least 1",
                    options->condition);
  if (options->tolerance == 0) options->tolerance = skf_is_single(dtype) ? 1e-5 : 1e-10;
  if (!options->most_iterations) options->most_iterations = usual_iterations;
  return SKF_OK;
}

typedef struct {
  const skf_problem *problem;
  const skf_iterative_options *options;
  skf_scaled_system system;
  skf_lsmr lsmr;
  /* If not 0, this is only an attempt, whose probe has so many iterations. */
  int64_t attempt;
  bool bounded, deficient; /* what the probe found */
  skf_matrix b, y, step;
  int64_t iterations;
} solver;

/* LSMR for a target of zero, from standard normal numbers on the shorter side. They have at least
 * 2 * vanished along the weakest direction, but for a chance of about that size. So if they vanish,
 * that part was halved, which bounds its singular value: see skf_lsmr_result. What stays, though S
 * takes it to rounding, is a null vector. */
static skf_status probe(solver *self, double *norm, double *inverse_norm) {
  const double vanished = self->attempt ? 1e-8 : 1e-5;
  const int64_t unused_number = 64; /* not one that the columns' norms were estimated with */
  skf_scaled_system *system = &self->system;
  skf_engine *engine = system->engine;
  skf_lsmr lsmr;
  skf_matrix x;
  SKF_TRY(skf_open_lsmr(system, system->wide, &lsmr));
  SKF_TRY(skf_scratch_like(engine->ctx, engine->ops->memory, lsmr.v, &x));
  SKF_TRY(skf_write_probe(engine, unused_number, x));
  skf_sum used = {{{.x = x, .factor = 1, .diagonal = system->used}}};
  if (system->wide) SKF_TRY(SKF_VECTORS(engine, combine, &used, x, NULL));
  lsmr.iterations_left = self->attempt ? self->attempt : self->options->most_iterations;
  double inverse_squares = 0;
  for (int runs = 0;; runs++) {
    skf_lsmr_goal goal = {.vanished = vanished};
    double residual;
    SKF_TRY(skf_block_norms(engine, x, &goal.length));
    self->bounded = goal.length < vanished;
    if (self->bounded) break;
    SKF_TRY(skf_apply_system(system, system->wide, -1, x, 0, (skf_matrix){0}, lsmr.u, &residual));
    self->bounded = self->deficient =
        residual <= 16 * skf_epsilon(x.dtype) * lsmr.norm * goal.length;
    if (self->bounded || runs == MOST_RUNS || !lsmr.iterations_left) break;
    const double slow_start = 30;
    if (self->attempt)
      goal.pace = pow(slow_start * goal.length / vanished, 1.0 / (double)lsmr.iterations_left);
    skf_lsmr_result run;
    SKF_TRY(skf_run_lsmr(&lsmr, residual, goal, x, &run));
    inverse_squares += run.inverse_squares;
    self->iterations += run.iterations;
  }
  self->deficient |= !system->used_rows;
  *norm = lsmr.norm;
  *inverse_norm = fmax(sqrt(2 * inverse_squares), 1 / lsmr.norm);
  return SKF_OK;
}

/* With a wrong adjoint, LSMR can converge to a wrong answer that passes every test. This compares
 * u^H (S v) with (S^H u)^H v, where u is S v. Half the digits are left for rounding. */
static skf_status check_adjoint(solver *self) {
  const skf_matrix none = {0};
  const int64_t unused_number = 65;
  skf_engine *engine = self->system.engine;
  skf_lsmr *lsmr = &self->lsmr;
  double image, back, product;
  SKF_TRY(skf_write_probe(engine, unused_number, self->y));
  SKF_TRY(skf_apply_system(&self->system, false, 1, self->y, 0, none, lsmr->u, &image));
  SKF_TRY(skf_apply_system(&self->system, true, 1, lsmr->u, 0, none, lsmr->v, &back));
  SKF_TRY(SKF_VECTORS(engine, dots, lsmr->v, self->y, lsmr->x_squares, NULL));
  SKF_TRY(skf_fetch_scalars(engine, lsmr->x_squares, 1, &product));
  if (fabs(product - image * image) <= sqrt(skf_epsilon(self->y.dtype)) * fmax(back, image * image))
    return SKF_OK;
  return skf_fail(engine->ctx, SKF_INVALID_ARGUMENT,
                  "the operator's adjoint does not match it in %s: |A x|^2 is %.9g for some x, but "
                  "x^H A^H A x is %.9g",
                  skf_dtype_name(self->y.dtype), image * image, product);
}

static skf_status open_solver(skf_engine *engine, const skf_operator *a, solver *self) {
  skf_context *ctx = engine->ctx;
  SKF_TRY(skf_open_scaled_system(engine, a, self->problem, self->options->unscaled, &self->system));
  SKF_TRY(skf_open_lsmr(&self->system, false, &self->lsmr));
  SKF_TRY(skf_scratch_like(ctx, engine->ops->memory, self->lsmr.v, &self->y));
  if (!self->problem->sparse) SKF_TRY(check_adjoint(self));
  skf_mark mark = skf_scratch_mark(ctx);
  self->lsmr.condition = self->options->condition;
  self->bounded = self->options->condition > 0;
  if (!self->bounded) SKF_TRY(probe(self, &self->lsmr.norm, &self->lsmr.inverse_norm));
  skf_scratch_rewind(ctx, mark);
  SKF_TRY(skf_scratch_like(ctx, engine->ops->memory, self->lsmr.u, &self->b));
  return skf_scratch_like(ctx, engine->ops->memory, self->lsmr.v, &self->step);
}

static skf_status clear(const solver *self, skf_matrix vector) {
  return SKF_VECTORS(self->system.engine, combine, &(skf_sum){0}, vector, NULL);
}

static skf_status find_residual(solver *self, double *residual) {
  return skf_apply_system(&self->system, false, -1, self->y, 1, self->b, self->lsmr.u, residual);
}

/* Leaves the solution for b in y, and its residual in the vector u. *error is relative. */
static skf_status iterate(solver *self, double *error, bool *converged) {
  skf_engine *engine = self->system.engine;
  skf_lsmr *lsmr = &self->lsmr;
  /* The first run's error is counted in full, beside the second's and rounding. */
  skf_lsmr_goal goal = {.tolerance = self->options->tolerance / 4, .thorough = self->attempt > 0};
  SKF_TRY(skf_block_norms(engine, self->b, &goal.target));
  SKF_TRY(skf_copy(engine->ctx, self->b, lsmr->u));
  SKF_TRY(clear(self, self->y));
  lsmr->iterations_left = self->options->most_iterations;
  double residual = goal.target;
  for (int runs = 1;; runs++) {
    skf_lsmr_result run;
    double moved;
    SKF_TRY(clear(self, self->step));
    SKF_TRY(skf_run_lsmr(lsmr, residual, goal, self->step, &run));
    self->iterations += run.iterations;
    SKF_TRY(skf_add_scaled(engine, 1, self->y, 1, self->step, self->y));
    SKF_TRY(skf_block_norms(engine, self->step, &moved));
    SKF_TRY(skf_block_norms(engine, self->y, &goal.length));
    SKF_TRY(find_residual(self, &residual));

    skf_factor bounds = {.norm = lsmr->norm, .inverse_norm = lsmr->inverse_norm};
    skf_fit_lengths fit = {goal.length, residual, .size = lsmr->norm * goal.length + goal.target};
    double rounding = skf_error_estimate(&bounds, self->y.dtype, fit);
    fit.slip = (run.error + moved) / lsmr->inverse_norm;
    *error = skf_error_estimate(&bounds, self->y.dtype, fit);
    bool confirmed = runs > 1 || !run.iterations;
    *converged = confirmed && *error <= fmax(self->options->tolerance, 32 * rounding);
    if (*converged || runs == MOST_RUNS || !run.iterations) return SKF_OK;
  }
}

/* Writes y in the user's units, and says whether that lost more than `error` of it. */
static skf_status store_solution(const solver *self, int exponent, double error, skf_matrix x,
                                 bool *lost) {
  skf_context *ctx = self->system.engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_matrix host;
  double largest = 0, changed = 0;
  SKF_TRY(skf_clone(ctx, SKF_HOST, self->y, &host));
  for (int64_t i = 0; i < host.rows; i++) {
    double complex value = skf_get(host, i, 0);
    double scale = self->system.host_scale[i];
    skf_unit_change change = skf_unit_change_for(exponent, x.dtype);
    double changes[2], real = skf_in_user_units(change, creal(value) * scale, &changes[0]);
    double imaginary = skf_in_user_units(change, cimag(value) * scale, &changes[1]);
    skf_set(host, i, 0, __builtin_complex(real, imaginary));
    skf_raise(&largest, skf_magnitude(value));
    skf_raise(&changed, (changes[0] + changes[1]) / scale);
  }
  *lost = !(changed <= fmax(error, skf_epsilon(x.dtype)) * largest);
  SKF_TRY(skf_store(ctx, host, x));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

static skf_status solve_target(solver *self, int64_t target, skf_matrix x, skf_outcome *outcome,
                               bool *converged, bool *lost) {
  int exponent;
  double error, residual;
  SKF_TRY(skf_system_target(&self->system, skf_col_range(self->problem->rows.b, target, 1), self->b,
                            &exponent));
  SKF_TRY(iterate(self, &error, converged));
  skf_matrix data_rows = skf_row_range(self->lsmr.u, 0, self->system.a.rows);
  SKF_TRY(skf_block_norms(self->system.engine, data_rows, &residual));
  SKF_TRY(store_solution(self, exponent, error, skf_col_range(x, target, 1), lost));
  skf_record_target(self->problem, target, ldexp(residual, exponent),
                    self->bounded && !*lost ? error : INFINITY, outcome);
  return SKF_OK;
}

static skf_status explain_failure(const solver *self, const skf_outcome *outcome) {
  skf_context *ctx = self->system.engine->ctx;
  if (self->bounded)
    return skf_fail(ctx, SKF_NOT_CONVERGED,
                    "after %" PRId64 " iterations the error in x may still be %.2g, above %.2g",
                    self->iterations, outcome->error_estimate, self->options->tolerance);
  return skf_fail(ctx, SKF_NOT_CONVERGED,
                  "%" PRId64
                  " iterations found no bound on the error in x: allow more, unless A is "
                  "too ill-conditioned to iterate on",
                  self->iterations);
}

static skf_status solve_targets(solver *self, skf_matrix x, skf_outcome *outcome) {
  *outcome = (skf_outcome){.rank = -1,
                           .used_rows = self->system.used_rows,
                           .minimum_norm = self->system.uniform || !self->deficient};
  bool all_converged = self->bounded, any_lost = false;
  for (int64_t target = 0; target < x.cols; target++) {
    bool converged, lost;
    SKF_TRY(solve_target(self, target, x, outcome, &converged, &lost));
    all_converged &= converged;
    any_lost |= lost;
  }
  outcome->condition = self->bounded ? self->lsmr.norm * self->lsmr.inverse_norm : INFINITY;
  outcome->reads = (int)skf_min(self->system.products, INT32_MAX);
  if (self->options->iterations) *self->options->iterations = self->iterations;
  if (!all_converged) return explain_failure(self, outcome);
  if (any_lost) return skf_fail_out_of_range(self->system.engine->ctx, x.dtype);
  if (self->deficient) return SKF_RANK_DEFICIENT;
  outcome->rank = skf_min(outcome->used_rows, x.rows);
  return SKF_OK;
}

skf_status skf_solve_iteratively(skf_engine *engine, const skf_operator *a,
                                 const skf_problem *problem, const skf_iterative_options *options,
                                 skf_matrix x, skf_outcome *outcome) {
  solver self = {.problem = problem, .options = options};
  SKF_TRY(open_solver(engine, a, &self));
  return solve_targets(&self, x, outcome);
}

/* Iterations gain digits at about one rate: 8 and more in the probe, and all of them in a solve. */
static int64_t probe_share(double iterations, skf_matrix x) {
  const double probed = 9, solved = skf_is_single(x.dtype) ? 8 : 17;
  return (int64_t)(iterations * probed / (probed + (double)x.cols * solved));
}

skf_status skf_attempt_iteration(skf_engine *engine, const skf_operator *a,
                                 const skf_problem *problem, double iterations, skf_matrix x,
                                 skf_outcome *outcome) {
  const int64_t fewest = 6;
  /* Far below what the rank rule drops, even in single precision. */
  const double most_condition = 1e4;
  int64_t attempt = probe_share(iterations, x);
  if (attempt < fewest) return SKF_NOT_CONVERGED;
  skf_iterative_options options = {.tolerance = skf_epsilon(x.dtype),
                                   .most_iterations = 4 * attempt};
  solver self = {.problem = problem, .options = &options, .attempt = attempt};
  SKF_TRY(open_solver(engine, a, &self));
  outcome->reads = (int)self.system.products;
  bool promising =
      self.bounded && !self.deficient && self.lsmr.norm * self.lsmr.inverse_norm <= most_condition;
  /* A wide problem with a ridge has its rank judged in another way. */
  promising &= problem->ridge == 0 || self.system.used_rows >= x.rows;
  return promising ? solve_targets(&self, x, outcome) : SKF_NOT_CONVERGED;
}
