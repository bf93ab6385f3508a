/* l1 minimisation. The proximal iteration follows the penalised problem's solution as the penalty
 * falls: to the one asked for, to the one whose residual is the noise level, or for basis pursuit
 * towards zero.
 *
 * The unknowns are x times the lengths of the columns, which makes the plain sum the weighted one.
 */
#include "recover/l1.h"

#include <float.h>

#include "core/numbers.h"
#include "lstsq/algebra.h"
#include "recover/fit.h"
#include "recover/twins.h"

enum { USUAL_ITERATIONS = 10000, STEPS_BETWEEN_TESTS = 4 };

static skf_status shrink(void *user, int64_t iteration, double step, skf_matrix v) {
  (void)iteration;
  const skf_l1_path *self = user;
  return SKF_SELECT(self->problem->engine, shrink, step * self->penalty, v);
}

/* With equal factors, the scaling costs no sweep over the unknowns. */
static skf_status descend(void *user, double step, skf_matrix from, skf_matrix to) {
  const skf_l1_path *self = user;
  const skf_map *map = self->problem->map;
  SKF_TRY(skf_map_apply(map, from, self->residual));
  SKF_TRY(skf_add_scaled(map->engine, self->common_factor, self->residual, -1, self->run.b,
                         self->residual));
  SKF_TRY(skf_map_adjoint(map, self->residual, to));
  return skf_add_scaled(map->engine, 1, from, -step * self->common_factor, to, to);
}

/* The last step's length bounds the error in the optimality conditions. If it went against the
 * momentum, that starts afresh. If steps stop shrinking, they are too bold. */
static skf_status test_step(skf_l1_path *self, double accuracy, bool *converged) {
  enum { STEP, SIZE, ALONG_NEW, ALONG_OLD, READINGS };
  skf_engine *engine = self->problem->engine;
  skf_proximal *run = &self->run;
  double readings[READINGS];
  SKF_TRY(skf_add_scaled(engine, 1, run->x, -1, run->ahead, run->ahead));
  SKF_TRY(SKF_VECTORS(engine, maxima, run->ahead, self->readings + STEP));
  SKF_TRY(SKF_VECTORS(engine, maxima, run->x, self->readings + SIZE));
  SKF_TRY(SKF_VECTORS(engine, dots, run->ahead, run->x, self->readings + ALONG_NEW, NULL));
  SKF_TRY(SKF_VECTORS(engine, dots, run->ahead, run->previous, self->readings + ALONG_OLD, NULL));
  SKF_TRY(skf_fetch_scalars(engine, self->readings, READINGS, readings));
  if (!isfinite(readings[STEP])) return skf_fail_on_products(self->problem);
  if (readings[ALONG_NEW] < readings[ALONG_OLD]) run->momentum_steps = 0;
  *converged =
      readings[STEP] <= accuracy * run->step * self->penalty + 8 * DBL_EPSILON * readings[SIZE];
  if (readings[STEP] > 0.99 * self->last_length) run->step = fmax(0.8 * run->step, self->safe_step);
  self->last_length = readings[STEP];
  return SKF_OK;
}

static skf_status measure_residual(skf_l1_path *self) {
  skf_engine *engine = self->problem->engine;
  SKF_TRY(skf_map_apply(&self->scaled, self->run.x, self->residual));
  SKF_TRY(skf_add_scaled(engine, 1, self->run.b, -1, self->residual, self->residual));
  return skf_block_norms(engine, self->residual, &self->member->residual);
}

skf_status skf_solve_stage(skf_l1_path *self, double penalty, double accuracy) {
  int64_t limit = skf_iteration_limit(self->problem, USUAL_ITERATIONS);
  bool converged = false;
  self->penalty = penalty;
  self->last_length = INFINITY;
  while (!converged && self->run.iteration < limit) {
    SKF_TRY(
        skf_proximal_steps(&self->run, skf_min(STEPS_BETWEEN_TESTS, limit - self->run.iteration)));
    SKF_TRY(test_step(self, accuracy, &converged));
  }
  self->exhausted = !converged;
  return measure_residual(self);
}

static skf_status reach_penalty(skf_l1_path *self) {
  double goal = self->problem->options.penalty * self->top_penalty;
  while (self->penalty > goal && !self->exhausted) {
    double next = fmax(SKF_L1_FALL * self->penalty, goal);
    SKF_TRY(skf_solve_stage(self, next, next > goal ? SKF_L1_ROUGH : SKF_L1_SHARP));
  }
  self->member->stop = self->exhausted ? SKF_RECOVER_LIMIT : SKF_RECOVER_OPTIMAL;
  return SKF_OK;
}

/* Secant steps on the logarithms. The residual grows with the penalty, but no faster. */
static skf_status reach_noise(skf_l1_path *self, double noise) {
  const double window = 1e-3, flattest = 0.05;
  skf_case *member = self->member;
  double slope = 1, accuracy = SKF_L1_ROUGH, goal = (1 - window / 2) * noise;
  member->stop = SKF_RECOVER_STALLED;
  while (!self->exhausted && self->penalty > DBL_EPSILON * self->top_penalty) {
    double before = member->residual, gap = log(goal / before);
    if (fabs(gap) < window / 2 && accuracy <= window / 2) {
      member->stop = SKF_RECOVER_OPTIMAL;
      return SKF_OK;
    }
    double change = fmax(fmin(gap / slope, -log(SKF_L1_FALL)), log(SKF_L1_FALL));
    accuracy = fmin(accuracy, fmax(fabs(gap), window) / 10);
    SKF_TRY(skf_solve_stage(self, self->penalty * exp(change), accuracy));
    if (fabs(change) > 10 * accuracy)
      slope = fmax(fmin(log(member->residual / before) / change, 1), flattest);
  }
  if (self->exhausted) member->stop = SKF_RECOVER_LIMIT;
  return SKF_OK;
}

skf_status skf_find_nonzeros(skf_context *ctx, skf_matrix x, double negligible,
                             skf_nonzeros *found) {
  SKF_TRY(skf_clone(ctx, SKF_HOST, x, &found->values));
  SKF_TRY(skf_scratch(ctx, SKF_HOST, x.rows * sizeof *found->rows, (void **)&found->rows));
  int64_t count = 0;
  found->sum = 0;
  for (int64_t row = 0; row < x.rows; row++) {
    double complex value = skf_get(found->values, row, 0);
    if (skf_magnitude(value) <= negligible) continue;
    found->sum += cabs(value);
    found->rows[count] = row;
    skf_set(found->values, count++, 0, value);
  }
  found->values.rows = found->values.ld = count;
  return SKF_OK;
}

static skf_status begin_member(skf_l1_path *self, skf_matrix b) {
  const skf_recovery *problem = self->problem;
  skf_engine *engine = problem->engine;
  skf_matrix host;
  /* The few columns of a sparse iterate have a smaller norm than all of them. */
  double step = fmax(fmin(2 * self->safe_step, 0.6), self->safe_step);
  self->run = (skf_proximal){
      &self->scaled, b, step, shrink, self->common_factor > 0 ? descend : NULL, .user = self};
  SKF_TRY(skf_new_block(engine, problem->map->cols, 1, b.dtype, &self->run.x));
  SKF_TRY(skf_new_block(engine, b.rows, 1, b.dtype, &self->residual));
  SKF_TRY(skf_new_scalars(engine, 4, &self->readings));
  SKF_TRY(skf_proximal_begin(&self->run));
  SKF_TRY(skf_map_adjoint(&self->scaled, b, self->run.x));
  SKF_TRY(skf_on_host(problem->ctx, self->run.x, &host));
  double square = 0;
  for (int64_t row = 0; row < host.rows; row++) {
    double complex value = skf_get(host, row, 0);
    skf_raise(&square, skf_abs_square(value));
  }
  if (!isfinite(square)) return skf_fail_on_products(problem);
  self->penalty = self->top_penalty = sqrt(square);
  self->exhausted = false;
  return skf_set_zero(engine, self->run.x);
}

static skf_status solve_member(void *solver, int64_t index, skf_matrix b, skf_matrix x) {
  skf_l1_path *self = solver;
  const skf_recovery *problem = self->problem;
  skf_case *member = self->member = &problem->cases[index];
  double noise = problem->options.noise * member->scale;
  bool penalised = problem->options.penalty > 0, noisy = !skf_fits_exactly(problem, member, noise);
  skf_nonzeros kept;
  SKF_TRY(begin_member(self, b));
  if (penalised)
    SKF_TRY(reach_penalty(self));
  else if (noisy && noise >= member->norm)
    member->stop = SKF_RECOVER_OPTIMAL;
  else
    SKF_TRY(noisy ? reach_noise(self, noise) : skf_pursue_basis(self));
  SKF_TRY(skf_find_nonzeros(problem->ctx, self->run.x, 0, &kept));
  member->sparsity = kept.values.rows;
  member->iterations = self->run.iteration;
  SKF_TRY(skf_to_callers_units(&self->scaled, self->run.x));
  return skf_scale_block(problem->engine, 1 / member->scale, self->run.x, x);
}

skf_status skf_recover_l1(const skf_recovery *problem) {
  const skf_map *map = problem->map;
  skf_l1_path self = {.problem = problem, .factors = problem->placed_reciprocals};
  double shortest = problem->longest, norm, *equal;
  for (int64_t col = 0; col < map->cols; col++) shortest = fmin(shortest, problem->lengths[col]);
  if (problem->options.unweighted || shortest >= (1 - SKF_L1_SHARP) * problem->longest) {
    self.common_factor = 1 / problem->longest;
    SKF_TRY(skf_constant_vector(problem->ctx, map->cols, self.common_factor, &equal));
    SKF_TRY(
        skf_place_array(problem->engine, equal, map->cols * (int64_t)sizeof *equal, &self.factors));
  }
  SKF_TRY(skf_open_submap(map, NULL, map->cols, self.factors, &self.scaled));
  /* The operator may know its own norm. */
  SKF_TRY(skf_map_norm(self.common_factor > 0 ? map : &self.scaled, &norm));
  if (self.common_factor > 0) norm *= self.common_factor;
  self.safe_step = 1 / (norm * norm);
  if (problem->options.penalty + problem->options.noise == 0)
    SKF_TRY(skf_find_twins(problem, &self.twins));
  return skf_solve_members(problem, solve_member, &self);
}
