/* Each step's length comes from the curvature along the last move, and is halved until the residual
 * falls. */
#include "recover/descent.h"

enum { USUAL_ITERATIONS = 2000, MOST_HALVINGS = 30 };
enum { RESIDUAL, MOVE, IMAGE, READINGS }; /* squares that the stopping test reads */

typedef struct {
  skf_matrix gradient, x, move, residual, image;
  double *readings;
} workspace;

static skf_status new_workspace(const skf_descent *run, workspace *work) {
  skf_engine *engine = run->problem->engine;
  skf_matrix *unknowns[] = {&work->gradient, &work->x, &work->move};
  for (int at = 0; at < 3; at++)
    SKF_TRY(skf_new_block(engine, run->x.rows, 1, run->x.dtype, unknowns[at]));
  SKF_TRY(skf_new_block(engine, run->b.rows, 1, run->b.dtype, &work->residual));
  SKF_TRY(skf_new_block(engine, run->b.rows, 1, run->b.dtype, &work->image));
  return skf_new_scalars(engine, READINGS, &work->readings);
}

/* to = first + factor second, with its squared norm. */
static skf_status add_and_measure(const skf_descent *run, skf_matrix first, double factor,
                                  skf_matrix second, skf_matrix to, double *square) {
  skf_sum sum = {{{.x = first, .factor = 1}, {.x = second, .factor = factor}}};
  return SKF_VECTORS(run->problem->engine, combine, &sum, to, square);
}

/* The step that minimises the residual along the gradient; 0 if that is zero. */
static skf_status first_step(const skf_descent *run, const workspace *work, double *step) {
  skf_engine *engine = run->problem->engine;
  double along, image;
  SKF_TRY(skf_map_apply(run->problem->map, work->gradient, work->image));
  SKF_TRY(skf_scale_block(engine, run->problem->gain, work->image, work->image));
  SKF_TRY(skf_block_norms(engine, work->gradient, &along));
  SKF_TRY(skf_block_norms(engine, work->image, &image));
  *step = image == 0 ? 0 : along / image * along / image;
  return SKF_OK;
}

static skf_status try_step(const skf_descent *run, const workspace *work, double step,
                           double *readings) {
  SKF_TRY(add_and_measure(run, run->x, step, work->gradient, work->x, NULL));
  SKF_TRY(run->project(run->user, run->unit, work->x));
  SKF_TRY(skf_map_apply(run->problem->map, work->x, work->image));
  SKF_TRY(add_and_measure(run, run->b, -run->problem->gain, work->image, work->residual,
                          work->readings + RESIDUAL));
  SKF_TRY(add_and_measure(run, work->x, -1, run->x, work->move, work->readings + MOVE));
  SKF_TRY(
      add_and_measure(run, run->residual, -1, work->residual, work->image, work->readings + IMAGE));
  SKF_TRY(skf_fetch_scalars(run->problem->engine, work->readings, READINGS, readings));
  return isfinite(readings[RESIDUAL]) ? SKF_OK : skf_fail_on_products(run->problem);
}

skf_status skf_descend(skf_descent *run, int64_t limit) {
  const skf_recovery *problem = run->problem;
  skf_engine *engine = problem->engine;
  workspace work;
  double step = 0, readings[READINGS];
  SKF_TRY(new_workspace(run, &work));
  run->exhausted = false;
  for (int64_t taken = 0; taken < limit; taken++) {
    double before = run->residual_norm;
    SKF_TRY(skf_map_adjoint(problem->map, run->residual, work.gradient));
    SKF_TRY(skf_scale_block(engine, run->problem->gain, work.gradient, work.gradient));
    if (!taken) SKF_TRY(first_step(run, &work, &step));
    run->iterations++;
    for (int halvings = 0;; halvings++) {
      if (halvings > MOST_HALVINGS) return SKF_OK;
      SKF_TRY(try_step(run, &work, ldexp(step, -halvings), readings));
      if (sqrt(readings[RESIDUAL]) < before) break;
    }
    SKF_TRY(skf_copy(problem->ctx, work.x, run->x));
    SKF_TRY(skf_copy(problem->ctx, work.residual, run->residual));
    run->residual_norm = sqrt(readings[RESIDUAL]);
    if (skf_fits_exactly(problem, run->member, run->residual_norm) ||
        run->residual_norm > (1 - SKF_LEAST_PROGRESS) * before)
      return SKF_OK;
    if (readings[IMAGE] > 0) step = readings[MOVE] / readings[IMAGE];
  }
  run->exhausted = true;
  return SKF_OK;
}

skf_status skf_descend_member(skf_descent *run, skf_case *member, skf_matrix b, skf_matrix x) {
  const skf_recovery *problem = run->problem;
  skf_engine *engine = problem->engine;
  run->member = member;
  run->unit = run->problem->gain / member->scale;
  run->b = b;
  run->residual_norm = INFINITY; /* so that the first step, into the class, is always taken */
  run->iterations = 0;
  SKF_TRY(skf_new_block(engine, x.rows, 1, x.dtype, &run->x));
  SKF_TRY(skf_set_zero(engine, run->x));
  SKF_TRY(skf_clone(problem->ctx, b.memory, b, &run->residual));
  SKF_TRY(skf_descend(run, skf_iteration_limit(problem, USUAL_ITERATIONS)));
  member->residual = run->residual_norm;
  member->iterations = run->iterations;
  return skf_scale_block(engine, run->unit, run->x, x);
}
