/* Accelerated proximal gradient steps. Their length follows the curvature that they meet, since
 * the few columns of a sparse iterate have a far smaller norm than all of them. With a dense or
 * sparse matrix in host memory, the steps run on a copy of those columns, and the whole only checks
 * the result. */
#include "recover/lasso.h"

#include <float.h>

#include "recover/fit.h"

enum { STEPS_BETWEEN_TESTS = 4, FEWEST_COPIED_ENTRIES = 4096, SPARSE_DISCOUNT = 8 };
enum { STEP, SIZE, ALONG_NEW, ALONG_OLD, MOVE, IMAGE, RESIDUAL, READINGS };
static const double boldest_step = 0.6;

static int64_t count_above(skf_matrix host, double negligible, skf_nonzeros *found) {
  const int64_t parts = skf_parts(host.dtype);
  const double *values = host.data;
  int64_t count = 0;
  for (int64_t row = 0; row < host.rows; row++) {
    double re = values[parts * row], im = parts == 2 ? values[2 * row + 1] : 0;
    bool kept = !(fabs(re) <= negligible && fabs(im) <= negligible);
    if (found && kept) {
      found->sum += sqrt(re * re + im * im);
      found->rows[count] = row;
      skf_set(found->values, count, 0, skf_get(host, row, 0));
    }
    count += kept;
  }
  return count;
}

skf_status skf_find_nonzeros(skf_context *ctx, skf_matrix x, double negligible,
                             skf_nonzeros *found) {
  SKF_TRY(skf_on_host(ctx, x, &x));
  int64_t count = count_above(x, negligible, NULL);
  found->sum = 0;
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, count, 1, x.dtype, &found->values));
  SKF_TRY(skf_scratch_indices(ctx, count, &found->rows));
  count_above(x, negligible, found);
  return SKF_OK;
}

static skf_status find_residual(const skf_lasso *self, skf_matrix x) {
  SKF_TRY(skf_map_apply(self->map, x, self->residual));
  return skf_add_scaled(self->run.engine, 1, self->b, -self->factor, self->residual,
                        self->residual);
}

/* The residual ahead follows from the last two, with no product. */
static skf_status descend(void *user, double step, skf_matrix from, skf_matrix to) {
  const skf_lasso *self = user;
  const double momentum = self->run.momentum;
  SKF_TRY(skf_add_scaled(self->run.engine, 1 + momentum, self->residual, -momentum,
                         momentum > 0 ? self->previous_residual : (skf_matrix){0},
                         self->ahead_residual));
  SKF_TRY(skf_map_adjoint(self->map, self->ahead_residual, to));
  return skf_add_scaled(self->run.engine, 1, from, step * self->factor, to, to);
}

static skf_status shrink(void *user, int64_t iteration, double step, skf_matrix v) {
  (void)iteration;
  skf_lasso *self = user;
  skf_matrix spare = self->previous_residual;
  self->previous_residual = self->residual;
  self->residual = spare;
  SKF_TRY(SKF_SELECT(self->run.engine, shrink, step * self->penalty, v));
  return find_residual(self, v);
}

skf_status skf_begin_lasso(skf_lasso *self) {
  skf_engine *engine = self->problem->engine;
  const skf_matrix b = self->b;
  self->run = (skf_proximal){engine, boldest_step, shrink, descend, .user = self};
  SKF_TRY(skf_new_block(engine, self->map->cols, 1, b.dtype, &self->run.x));
  SKF_TRY(skf_new_block(engine, self->map->cols, 1, b.dtype, &self->tested));
  SKF_TRY(skf_new_block(engine, b.rows, 1, b.dtype, &self->previous_residual));
  SKF_TRY(skf_new_block(engine, b.rows, 1, b.dtype, &self->ahead_residual));
  SKF_TRY(skf_clone(engine->ctx, b.memory, b, &self->residual));
  SKF_TRY(skf_new_scalars(engine, READINGS, &self->readings));
  SKF_TRY(skf_set_zero(engine, self->run.x));
  return skf_proximal_begin(&self->run);
}

/* Of the last step, which was from `ahead`. That vector and its residual are spoilt. */
static skf_status measure_step(const skf_lasso *self, double readings[READINGS]) {
  const skf_proximal *run = &self->run;
  skf_engine *engine = run->engine;
  skf_sum move = {{{.x = run->x, .factor = 1}, {.x = run->ahead, .factor = -1}}};
  skf_sum image = {{{.x = self->residual, .factor = 1}, {.x = self->ahead_residual, .factor = -1}}};
  SKF_TRY(SKF_VECTORS(engine, combine, &move, run->ahead, self->readings + MOVE));
  SKF_TRY(SKF_VECTORS(engine, combine, &image, self->ahead_residual, self->readings + IMAGE));
  SKF_TRY(SKF_VECTORS(engine, maxima, run->ahead, self->readings + STEP));
  SKF_TRY(SKF_VECTORS(engine, maxima, run->x, self->readings + SIZE));
  SKF_TRY(SKF_VECTORS(engine, dots, run->ahead, run->x, self->readings + ALONG_NEW, NULL));
  SKF_TRY(SKF_VECTORS(engine, dots, run->ahead, run->previous, self->readings + ALONG_OLD, NULL));
  SKF_TRY(
      SKF_VECTORS(engine, dots, self->residual, self->residual, self->readings + RESIDUAL, NULL));
  SKF_TRY(skf_fetch_scalars(engine, self->readings, READINGS, readings));
  return isfinite(readings[STEP] + readings[RESIDUAL]) ? SKF_OK
                                                       : skf_fail_on_products(self->problem);
}

/* The last step's length bounds the error in the optimality conditions. If it went against the
 * momentum, that starts afresh. Steps that are too bold for the momentum are shortened, and those
 * that are too bold even without it are taken back. */
static skf_status take_steps(skf_lasso *self, int64_t count, double accuracy, bool *converged) {
  const double with_momentum = 1.25, without = 2, rounding = 1e3 * DBL_EPSILON;
  skf_proximal *run = &self->run;
  double readings[READINGS];
  SKF_TRY(skf_copy(run->engine->ctx, run->x, self->tested));
  SKF_TRY(skf_proximal_steps(run, count));
  SKF_TRY(measure_step(self, readings));
  self->residual_norm = sqrt(readings[RESIDUAL]);
  if (readings[ALONG_NEW] < readings[ALONG_OLD]) run->momentum_steps = 0;
  *converged =
      readings[STEP] <= accuracy * run->step * self->penalty + 8 * DBL_EPSILON * readings[SIZE];
  double boldness = run->step * readings[IMAGE] / readings[MOVE];
  if (*converged || !(boldness > with_momentum) ||
      sqrt(readings[IMAGE]) <= rounding * (1 + readings[SIZE]))
    return SKF_OK;
  run->step /= boldness;
  run->momentum_steps = 0;
  if (boldness <= without) return SKF_OK;
  SKF_TRY(skf_copy(run->engine->ctx, self->tested, run->x));
  SKF_TRY(find_residual(self, run->x));
  return skf_block_norms(run->engine, self->residual, &self->residual_norm);
}

static bool may_narrow(const skf_lasso *self) {
  const skf_map *a = self->whole;
  return skf_can_copy_columns(a) && a->engine->ops->memory == SKF_HOST &&
         a->rows * a->cols >=
             (a->matrix.data ? 1 : SPARSE_DISCOUNT) * (int64_t)FEWEST_COPIED_ENTRIES;
}

/* Solves on the columns of the nonzeros alone. */
static skf_status solve_narrowed(skf_lasso *self, double accuracy, int64_t limit) {
  skf_context *ctx = self->problem->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_nonzeros kept;
  skf_map columns;
  skf_lasso part = {self->problem, &columns, 1, &columns, .b = self->b, .penalty = self->penalty};
  SKF_TRY(skf_find_nonzeros(ctx, self->run.x, 0, &kept));
  SKF_TRY(skf_open_submap(self->whole, kept.rows, kept.values.rows, self->factors, &columns));
  SKF_TRY(skf_begin_lasso(&part));
  SKF_TRY(skf_copy(ctx, kept.values, part.run.x));
  SKF_TRY(skf_copy(ctx, self->residual, part.residual));
  part.run.iteration = self->run.iteration;
  part.run.step = self->run.step;
  SKF_TRY(skf_solve_lasso(&part, accuracy, limit, &(bool){false}));
  SKF_TRY(SKF_VECTORS(self->run.engine, scatter, (skf_picking){.indices = kept.rows}, part.run.x,
                      self->run.x));
  SKF_TRY(skf_copy(ctx, part.residual, self->residual));
  self->residual_norm = part.residual_norm;
  self->run.iteration = part.run.iteration;
  self->run.momentum_steps = 0;
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

/* One step brings in every column that breaks the optimality conditions. */
skf_status skf_solve_lasso(skf_lasso *self, double accuracy, int64_t limit, bool *converged) {
  const double growth = 1.2;
  skf_proximal *run = &self->run;
  int64_t steps = may_narrow(self) && self->factors ? 1 : STEPS_BETWEEN_TESTS;
  run->step = fmin(growth * run->step, boldest_step);
  for (*converged = false; !*converged && run->iteration < limit;) {
    SKF_TRY(take_steps(self, skf_min(steps, limit - run->iteration), accuracy, converged));
    int64_t nonzeros = !*converged && may_narrow(self) ? count_above(run->x, 0, NULL) : 0;
    bool narrowing = nonzeros && 3 * nonzeros <= run->x.rows && run->iteration < limit;
    if (narrowing) SKF_TRY(solve_narrowed(self, accuracy / 2, limit));
    steps = narrowing ? 1 : STEPS_BETWEEN_TESTS;
  }
  return SKF_OK;
}
