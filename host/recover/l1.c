/* l1 minimisation. The proximal iteration follows the penalised problem's solution as the penalty
 * falls: to the one asked for, to the one whose residual is the noise level, or for basis pursuit
 * until the support holds an exact fit, which least squares then finds to rounding.
 *
 * The unknowns are x times the lengths of the columns, which makes the plain sum the weighted one.
 */
#include <float.h>

#include "lstsq/algebra.h"
#include "recover/fit.h"
#include "recover/proximal.h"
#include "recover/sparsity.h"

enum { USUAL_ITERATIONS = 10000, STEPS_BETWEEN_TESTS = 4 };

/* Each stage lowers the penalty by at most FALL. Its optimality conditions then hold to within
 * ROUGH times the penalty, or at the end SHARP times. */
static const double FALL = 0.25, ROUGH = 0.05, SHARP = 1e-7;

typedef struct {
  const skf_recovery *problem;
  skf_map scaled;
  const double *factors; /* that scale it, in the engine's memory */
  double common_factor;  /* if they are all equal, and otherwise 0 */
  double safe_step;

  /* The member at hand. */
  skf_case *member;
  skf_proximal run;
  skf_matrix residual;
  double *readings;
  double penalty, top_penalty; /* the latter is the least that gives x = 0 */
  double last_length;          /* of the step at the last test of this stage */
  bool exhausted;
} path;

static skf_status shrink(void *user, int64_t iteration, double step, skf_matrix v) {
  (void)iteration;
  const path *self = user;
  return SKF_SELECT(self->problem->engine, shrink, step * self->penalty, v);
}

/* With equal factors, the scaling costs no sweep over the unknowns. */
static skf_status descend(void *user, double step, skf_matrix from, skf_matrix to) {
  const path *self = user;
  const skf_map *map = self->problem->map;
  SKF_TRY(skf_map_apply(map, from, self->residual));
  SKF_TRY(skf_add_scaled(map->engine, self->common_factor, self->residual, -1, self->run.b,
                         self->residual));
  SKF_TRY(skf_map_adjoint(map, self->residual, to));
  return skf_add_scaled(map->engine, 1, from, -step * self->common_factor, to, to);
}

/* The last step's length bounds the error in the optimality conditions. If it went against the
 * momentum, that starts afresh. If steps stop shrinking, they are too bold. */
static skf_status test_step(path *self, double accuracy, bool *converged) {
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

static skf_status measure_residual(path *self) {
  skf_engine *engine = self->problem->engine;
  SKF_TRY(skf_map_apply(&self->scaled, self->run.x, self->residual));
  SKF_TRY(skf_add_scaled(engine, 1, self->run.b, -1, self->residual, self->residual));
  return skf_block_norms(engine, self->residual, &self->member->residual);
}

static skf_status solve_stage(path *self, double penalty, double accuracy) {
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

static skf_status reach_penalty(path *self) {
  double goal = self->problem->options.penalty * self->top_penalty;
  while (self->penalty > goal && !self->exhausted) {
    double next = fmax(FALL * self->penalty, goal);
    SKF_TRY(solve_stage(self, next, next > goal ? ROUGH : SHARP));
  }
  self->member->stop = self->exhausted ? SKF_RECOVER_LIMIT : SKF_RECOVER_OPTIMAL;
  return SKF_OK;
}

/* Secant steps on the logarithms. The residual grows with the penalty, but no faster. */
static skf_status reach_noise(path *self, double noise) {
  const double window = 1e-3, flattest = 0.05;
  skf_case *member = self->member;
  double slope = 1, accuracy = ROUGH, goal = (1 - window / 2) * noise;
  member->stop = SKF_RECOVER_STALLED;
  while (!self->exhausted && self->penalty > DBL_EPSILON * self->top_penalty) {
    double before = member->residual, gap = log(goal / before);
    if (fabs(gap) < window / 2 && accuracy <= window / 2) {
      member->stop = SKF_RECOVER_OPTIMAL;
      return SKF_OK;
    }
    double change = fmax(fmin(gap / slope, -log(FALL)), log(FALL));
    accuracy = fmin(accuracy, fmax(fabs(gap), window) / 10);
    SKF_TRY(solve_stage(self, self->penalty * exp(change), accuracy));
    if (fabs(change) > 10 * accuracy)
      slope = fmax(fmin(log(member->residual / before) / change, 1), flattest);
  }
  if (self->exhausted) member->stop = SKF_RECOVER_LIMIT;
  return SKF_OK;
}

/* The nonzero entries of a vector, in host memory. */
typedef struct {
  int64_t *rows;
  skf_matrix values;
  double sum; /* of their magnitudes */
} nonzeros;

static skf_status find_nonzeros(skf_context *ctx, skf_matrix x, double negligible,
                                nonzeros *found) {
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

/* Refits the nonzeros to b, and writes them to `x` among zeros. `left` is the residual norm. */
static skf_status refit(const path *self, const nonzeros *kept, skf_matrix b, double reduction,
                        skf_matrix x, double *left) {
  const skf_recovery *problem = self->problem;
  skf_engine *engine = problem->engine;
  skf_picking picking = {0};
  skf_matrix values;
  skf_map part;
  SKF_TRY(skf_place_array(engine, kept->rows, kept->values.rows * (int64_t)sizeof *kept->rows,
                          &picking.indices));
  SKF_TRY(skf_clone(problem->ctx, x.memory, kept->values, &values));
  SKF_TRY(skf_open_submap(problem->map, picking.indices, values.rows, self->factors, &part));
  SKF_TRY(skf_refine_fit(&part, b, reduction, values, self->residual));
  SKF_TRY(SKF_VECTORS(engine, scatter, picking, values, x));
  return skf_block_norms(engine, self->residual, left);
}

/* Fits the current support by least squares, drops what is left of its false entries, and fits
 * again. It keeps the result if that is exact and has the least sum that an exact fit can, which
 * the penalised problem's dual tells. A support as large as the data fits anything, so that needs a
 * sharper dual: it lowers *accuracy, for the stages to come. */
static skf_status polish(path *self, double *accuracy, bool *finished) {
  const double slack = 1e-3, clear_fall = 1e-2, crowded = 0.9, sharper = 1e-4;
  const skf_recovery *problem = self->problem;
  skf_case *member = self->member;
  skf_matrix x;
  nonzeros kept;
  double left;
  SKF_TRY(skf_new_block(problem->engine, self->run.x.rows, 1, self->run.x.dtype, &x));
  SKF_TRY(find_nonzeros(problem->ctx, self->run.x, 0, &kept));
  if (!kept.values.rows) return SKF_OK;
  double least_sum = kept.sum + member->residual * member->residual / self->penalty;
  SKF_TRY(refit(self, &kept, self->run.b, clear_fall / 100, x, &left));
  if (left > clear_fall * member->residual) return SKF_OK;
  /* The entries that were false are now no larger than the error of that fit. */
  for (int pass = 0; pass < 2; pass++) {
    double negligible = fmin(pass ? problem->options.tolerance * member->norm / 4 : INFINITY,
                             fmax(left, 32 * DBL_EPSILON * member->norm));
    int64_t before = kept.values.rows;
    SKF_TRY(find_nonzeros(problem->ctx, x, negligible, &kept));
    if (!kept.values.rows) return SKF_OK;
    if (!pass || kept.values.rows < before)
      SKF_TRY(refit(self, &kept, self->run.b, DBL_EPSILON, x, &left));
  }
  *finished = skf_fits_exactly(problem, member, left) && kept.sum <= (1 + slack) * least_sum;
  if (*finished && *accuracy > sharper &&
      (double)kept.values.rows > crowded * (double)self->run.b.rows) {
    *accuracy = sharper;
    *finished = false;
  }
  if (!*finished) return SKF_OK;
  member->residual = left;
  return skf_copy(problem->ctx, x, self->run.x);
}

static skf_status judge_exact_fit(path *self, const nonzeros *kept) {
  const skf_recovery *problem = self->problem;
  skf_evidence evidence =
      skf_first_evidence(problem, skf_block_freedom(problem, kept->values.rows));
  evidence.unexplained = true; /* without a noise level, only an exact fit is a solution */
  evidence.exhausted = self->exhausted;
  if (kept->values.rows && skf_judge(problem, self->member, &evidence) == SKF_RECOVER_EXACT) {
    skf_matrix decoy, x;
    SKF_TRY(skf_new_block(problem->engine, self->run.b.rows, 1, self->run.b.dtype, &decoy));
    SKF_TRY(skf_new_block(problem->engine, self->run.x.rows, 1, self->run.x.dtype, &x));
    SKF_TRY(skf_make_decoy(problem, decoy));
    SKF_TRY(skf_set_zero(&problem->ctx->cpu, kept->values));
    /* A rough fit is enough to see that most of the decoy is out of reach. */
    SKF_TRY(refit(self, kept, decoy, 1e-2, x, &evidence.decoy));
    if (evidence.decoy < 0.3) SKF_TRY(refit(self, kept, decoy, DBL_EPSILON, x, &evidence.decoy));
  }
  self->member->stop = skf_judge(problem, self->member, &evidence);
  return SKF_OK;
}

/* On a support that holds an exact fit, the residual is proportional to the penalty. */
static skf_status reach_exact_fit(path *self) {
  const double proportional = 0.02;
  skf_context *ctx = self->problem->ctx;
  double accuracy = ROUGH;
  bool finished = false;
  while (!finished && !self->exhausted && self->penalty > DBL_EPSILON * self->top_penalty) {
    double before = self->member->residual;
    SKF_TRY(solve_stage(self, FALL * self->penalty, accuracy));
    if (fabs(self->member->residual / (FALL * before) - 1) > proportional) continue;
    skf_mark mark = skf_scratch_mark(ctx);
    SKF_TRY(polish(self, &accuracy, &finished));
    skf_scratch_rewind(ctx, mark);
  }
  return SKF_OK;
}

static skf_status begin_member(path *self, skf_matrix b) {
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
    skf_raise(&square, creal(value) * creal(value) + cimag(value) * cimag(value));
  }
  if (!isfinite(square)) return skf_fail_on_products(problem);
  self->penalty = self->top_penalty = sqrt(square);
  self->exhausted = false;
  return skf_set_zero(engine, self->run.x);
}

static skf_status solve_member(void *solver, int64_t index, skf_matrix b, skf_matrix x) {
  path *self = solver;
  const skf_recovery *problem = self->problem;
  skf_case *member = self->member = &problem->cases[index];
  double noise = problem->options.noise * member->scale;
  bool penalised = problem->options.penalty > 0, noisy = !skf_fits_exactly(problem, member, noise);
  nonzeros kept;
  SKF_TRY(begin_member(self, b));
  if (penalised)
    SKF_TRY(reach_penalty(self));
  else if (noisy && noise >= member->norm)
    member->stop = SKF_RECOVER_OPTIMAL;
  else
    SKF_TRY(noisy ? reach_noise(self, noise) : reach_exact_fit(self));
  SKF_TRY(find_nonzeros(problem->ctx, self->run.x, 0, &kept));
  if (!penalised && !noisy) SKF_TRY(judge_exact_fit(self, &kept));
  member->sparsity = kept.values.rows;
  member->iterations = self->run.iteration;
  SKF_TRY(skf_to_callers_units(&self->scaled, self->run.x));
  return skf_scale_block(problem->engine, 1 / member->scale, self->run.x, x);
}

skf_status skf_recover_l1(const skf_recovery *problem) {
  const skf_map *map = problem->map;
  path self = {.problem = problem, .factors = problem->placed_reciprocals};
  double shortest = problem->longest, norm, *equal;
  for (int64_t col = 0; col < map->cols; col++) shortest = fmin(shortest, problem->lengths[col]);
  if (problem->options.unweighted || shortest >= (1 - SHARP) * problem->longest) {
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
  return skf_solve_members(problem, solve_member, &self);
}
