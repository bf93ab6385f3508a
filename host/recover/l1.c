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

enum { USUAL_ITERATIONS = 10000 };

/* While its support holds, the path is about straight, so the last two stages point to the next. */
static skf_status extrapolate(skf_l1_path *self, double penalty) {
  skf_lasso *lasso = &self->lasso;
  const double last = lasso->penalty - self->earlier_penalty;
  const double ratio = last == 0 ? 0 : fmax(fmin((penalty - lasso->penalty) / last, 1), -1);
  skf_matrix *latest[2] = {&lasso->run.x, &lasso->residual};
  for (int at = 0; at < 2; at++) {
    const skf_matrix next = self->earlier[at];
    SKF_TRY(skf_add_scaled(lasso->run.engine, 1 + ratio, *latest[at], -ratio, next, next));
    self->earlier[at] = *latest[at];
    *latest[at] = next;
  }
  self->earlier_penalty = lasso->penalty;
  lasso->penalty = penalty;
  lasso->run.momentum_steps = 0;
  return SKF_OK;
}

skf_status skf_solve_stage(skf_l1_path *self, double penalty, double accuracy) {
  bool converged;
  const int64_t limit = skf_iteration_limit(self->problem, USUAL_ITERATIONS);
  if (self->lasso.run.iteration < limit) SKF_TRY(extrapolate(self, penalty));
  SKF_TRY(skf_solve_lasso(&self->lasso, accuracy, limit, &converged));
  self->exhausted = !converged;
  self->member->residual = self->lasso.residual_norm;
  return SKF_OK;
}

static skf_status reach_penalty(skf_l1_path *self) {
  const skf_recover_options *options = &self->problem->options;
  double goal = options->penalty * self->top_penalty,
         sharp = fmax(SKF_L1_SHARP, options->tolerance);
  while (self->lasso.penalty > goal && !self->exhausted) {
    double next = fmax(SKF_L1_FALL * self->lasso.penalty, goal);
    SKF_TRY(skf_solve_stage(self, next, next > goal ? SKF_L1_ROUGH : sharp));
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
  while (!self->exhausted && self->lasso.penalty > DBL_EPSILON * self->top_penalty) {
    double before = member->residual, gap = log(goal / before);
    if (fabs(gap) < window / 2 && accuracy <= window / 2) {
      member->stop = SKF_RECOVER_OPTIMAL;
      return SKF_OK;
    }
    double change = fmax(fmin(gap / slope, -log(SKF_L1_FALL)), log(SKF_L1_FALL));
    accuracy = fmin(accuracy, fmax(fabs(gap), window) / 10);
    SKF_TRY(skf_solve_stage(self, self->lasso.penalty * exp(change), accuracy));
    if (fabs(change) > 10 * accuracy)
      slope = fmax(fmin(log(member->residual / before) / change, 1), flattest);
  }
  if (self->exhausted) member->stop = SKF_RECOVER_LIMIT;
  return SKF_OK;
}

static skf_status begin_member(skf_l1_path *self, skf_matrix b) {
  const skf_recovery *problem = self->problem;
  skf_lasso *lasso = &self->lasso;
  skf_matrix host;
  lasso->b = b;
  SKF_TRY(skf_begin_lasso(lasso));
  SKF_TRY(skf_map_adjoint(&self->scaled, b, lasso->run.ahead));
  SKF_TRY(skf_on_host(problem->ctx, lasso->run.ahead, &host));
  double square = 0;
  for (int64_t row = 0; row < host.rows; row++)
    skf_raise(&square, skf_abs_square(skf_get(host, row, 0)));
  if (!isfinite(square)) return skf_fail_on_products(problem);
  lasso->penalty = self->earlier_penalty = self->top_penalty = sqrt(square);
  self->exhausted = false;
  SKF_TRY(skf_clone(problem->ctx, b.memory, lasso->run.x, &self->earlier[0]));
  return skf_clone(problem->ctx, b.memory, b, &self->earlier[1]);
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
  SKF_TRY(skf_find_nonzeros(problem->ctx, self->lasso.run.x, 0, &kept));
  member->sparsity = kept.values.rows;
  if (member->stop == SKF_RECOVER_OPTIMAL && skf_any_twin(self->twins, kept.rows, member->sparsity))
    member->stop = SKF_RECOVER_AMBIGUOUS;
  member->iterations = self->lasso.run.iteration;
  SKF_TRY(skf_to_callers_units(&self->scaled, self->lasso.run.x));
  return skf_scale_block(problem->engine, 1 / member->scale, self->lasso.run.x, x);
}

skf_status skf_recover_l1(const skf_recovery *problem) {
  const skf_map *map = problem->map;
  skf_l1_path self = {.problem = problem, .factors = problem->placed_reciprocals};
  double shortest = problem->longest, *equal;
  for (int64_t col = 0; col < map->cols; col++) shortest = fmin(shortest, problem->lengths[col]);
  self.lasso = (skf_lasso){problem, &self.scaled, .factor = 1};
  if (problem->options.unweighted || shortest >= (1 - SKF_L1_SHARP) * problem->longest) {
    /* With equal factors, the scaling costs no sweep over the unknowns. */
    self.lasso = (skf_lasso){problem, map, .factor = 1 / problem->longest};
    SKF_TRY(skf_constant_vector(problem->ctx, map->cols, self.lasso.factor, &equal));
    SKF_TRY(
        skf_place_array(problem->engine, equal, map->cols * (int64_t)sizeof *equal, &self.factors));
  }
  self.lasso.whole = map;
  self.lasso.factors = self.factors;
  SKF_TRY(skf_open_submap(map, NULL, map->cols, self.factors, &self.scaled));
  SKF_TRY(skf_find_twins(problem, &self.twins));
  return skf_solve_members(problem, solve_member, &self);
}
