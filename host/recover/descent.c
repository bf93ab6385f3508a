/* Each step's length comes from the curvature along the last move, and is halved until the residual
 * falls. */
#include "recover/descent.h"

#include "recover/fit.h"

enum { MOST_HALVINGS = 30 };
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

static skf_status iterate(skf_descent *run, double progress, int64_t limit) {
  const skf_recovery *problem = run->problem;
  skf_engine *engine = problem->engine;
  workspace work;
  double step = 0, readings[READINGS];
  SKF_TRY(new_workspace(run, &work));
  run->exhausted = false;
  for (bool first = true; run->iterations < limit; first = false) {
    double before = run->residual_norm;
    SKF_TRY(skf_map_adjoint(problem->map, run->residual, work.gradient));
    SKF_TRY(skf_scale_block(engine, run->problem->gain, work.gradient, work.gradient));
    if (first) SKF_TRY(first_step(run, &work, &step));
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
        run->residual_norm > (1 - progress) * before)
      return SKF_OK;
    if (readings[IMAGE] > 0) step = readings[MOVE] / readings[IMAGE];
  }
  run->exhausted = true;
  return SKF_OK;
}

skf_status skf_descend(skf_descent *run, double progress, int64_t limit) {
  skf_mark mark = skf_scratch_mark(run->problem->ctx);
  SKF_TRY(iterate(run, progress, limit));
  skf_scratch_rewind(run->problem->ctx, mark);
  return SKF_OK;
}

skf_status skf_descent_begin(skf_descent *run, const skf_case *member, skf_matrix b) {
  const skf_recovery *problem = run->problem;
  run->member = member;
  run->unit = problem->gain / member->scale;
  run->b = b;
  run->residual_norm = INFINITY; /* so that the first step, into the class, is always taken */
  run->iterations = 0;
  SKF_TRY(skf_new_block(problem->engine, problem->map->cols, 1, b.dtype, &run->x));
  SKF_TRY(skf_set_zero(problem->engine, run->x));
  return skf_clone(problem->ctx, b.memory, b, &run->residual);
}

skf_status skf_descent_write(const skf_descent *run, skf_case *member, skf_matrix x) {
  member->residual = run->residual_norm;
  member->iterations = run->iterations;
  return skf_scale_block(run->problem->engine, run->unit, run->x, x);
}

/* How far the run is from `x`, and how far its residual is from `residual`. */
static skf_status measure_gap(const skf_descent *run, skf_matrix x, skf_matrix residual,
                              double *distance, double *seen) {
  skf_engine *engine = run->problem->engine;
  skf_matrix gap, image;
  SKF_TRY(skf_new_block(engine, x.rows, 1, x.dtype, &gap));
  SKF_TRY(skf_new_block(engine, residual.rows, 1, x.dtype, &image));
  SKF_TRY(skf_add_scaled(engine, 1, run->x, -1, x, gap));
  SKF_TRY(skf_add_scaled(engine, 1, run->residual, -1, residual, image));
  SKF_TRY(skf_block_norms(engine, gap, distance));
  return skf_block_norms(engine, image, seen);
}

skf_status skf_look_for_rival(skf_descent *run, bool *found) {
  const double push = 0.05, faint = 1e-2;
  const int64_t fewest_iterations = 50;
  const skf_recovery *problem = run->problem;
  skf_engine *engine = problem->engine;
  skf_matrix x, residual, normals;
  double size, distances[2], seen[2];
  SKF_TRY(skf_clone(problem->ctx, run->x.memory, run->x, &x));
  SKF_TRY(skf_clone(problem->ctx, run->x.memory, run->residual, &residual));
  SKF_TRY(skf_block_norms(engine, x, &size));
  SKF_TRY(skf_new_normals(problem, problem->map->cols, 1, &normals));
  SKF_TRY(skf_add_scaled(engine, 1, x, push * size / sqrt((double)x.rows), normals, run->x));
  SKF_TRY(run->project(run->user, run->unit, run->x));
  SKF_TRY(skf_map_apply(problem->map, run->x, run->residual));
  SKF_TRY(skf_add_scaled(engine, 1, run->b, -problem->gain, run->residual, run->residual));
  SKF_TRY(skf_block_norms(engine, run->residual, &run->residual_norm));
  SKF_TRY(measure_gap(run, x, residual, &distances[0], &seen[0]));
  SKF_TRY(skf_descend(run, SKF_LEAST_PROGRESS, run->iterations * 3 / 2 + fewest_iterations));
  SKF_TRY(measure_gap(run, x, residual, &distances[1], &seen[1]));
  *found = distances[1] > sqrt(problem->options.tolerance) * size * push &&
           seen[1] * distances[0] <= faint * seen[0] * distances[1];
  return SKF_OK;
}
