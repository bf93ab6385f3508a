/* Each step's length comes from the curvature along the last move, and is halved until the residual
 * falls. */
#include "recover/descent.h"

#include <float.h>

#include "recover/fit.h"

enum { MOST_HALVINGS = 30 };
enum { RESIDUAL, MOVE, IMAGE, READINGS }; /* squares that the stopping test reads */

/* to = first + factor second, with its squared norm. */
static skf_status add_and_measure(const skf_descent *run, skf_matrix first, double factor,
                                  skf_matrix second, skf_matrix to, double *square) {
  skf_sum sum = {{{.x = first, .factor = 1}, {.x = second, .factor = factor}}};
  return SKF_VECTORS(run->problem->engine, combine, &sum, to, square);
}

/* The step that minimises the residual along the gradient; 0 if that is zero. */
static skf_status first_step(const skf_descent *run, const skf_descent_room *work, double *step) {
  skf_engine *engine = run->problem->engine;
  double along, image;
  SKF_TRY(skf_map_apply(run->problem->map, work->gradient, work->image));
  SKF_TRY(skf_scale_block(engine, run->problem->gain, work->image, work->image));
  SKF_TRY(skf_block_norms(engine, work->gradient, &along));
  SKF_TRY(skf_block_norms(engine, work->image, &image));
  *step = image == 0 ? 0 : along / image * along / image;
  return SKF_OK;
}

static skf_status try_step(const skf_descent *run, const skf_descent_room *work, double step,
                           double *readings) {
  SKF_TRY(add_and_measure(run, run->x, step, work->gradient, work->x, NULL));
  SKF_TRY(run->project(run->user, run->unit, work->x));
  SKF_TRY(skf_apply_to_iterate(run->problem->map, work->x, work->image));
  SKF_TRY(add_and_measure(run, run->b, -run->problem->gain, work->image, work->residual,
                          work->readings + RESIDUAL));
  SKF_TRY(add_and_measure(run, work->x, -1, run->x, work->move, work->readings + MOVE));
  SKF_TRY(
      add_and_measure(run, run->residual, -1, work->residual, work->image, work->readings + IMAGE));
  SKF_TRY(skf_fetch_scalars(run->problem->engine, work->readings, READINGS, readings));
  return isfinite(readings[RESIDUAL]) ? SKF_OK : skf_fail_on_products(run->problem);
}

/* The trial becomes the iterate, and leaves its own vectors for the next. */
static void accept_trial(skf_descent *run) {
  const skf_matrix x = run->x, residual = run->residual;
  run->x = run->room.x;
  run->residual = run->room.residual;
  run->room.x = x;
  run->room.residual = residual;
}

skf_status skf_descend(skf_descent *run, double progress, int64_t limit) {
  const skf_recovery *problem = run->problem;
  const skf_descent_room *work = &run->room;
  double step = 0, readings[READINGS];
  run->exhausted = false;
  for (bool first = true; run->iterations < limit; first = false) {
    double before = run->residual_norm;
    SKF_TRY(skf_scale_block(problem->engine, problem->gain, run->residual, work->image));
    SKF_TRY(skf_map_adjoint(problem->map, work->image, work->gradient));
    if (first) SKF_TRY(first_step(run, work, &step));
    run->iterations++;
    for (int halvings = 0;; halvings++) {
      if (halvings > MOST_HALVINGS) return SKF_OK;
      SKF_TRY(try_step(run, work, ldexp(step, -halvings), readings));
      if (sqrt(readings[RESIDUAL]) < before) break;
      /* Shorter steps would change the residual still less. */
      if (readings[IMAGE] < SKF_LEAST_PROGRESS * SKF_LEAST_PROGRESS * before * before)
        return SKF_OK;
    }
    accept_trial(run);
    run->residual_norm = sqrt(readings[RESIDUAL]);
    if (run->residual_norm <= run->goal || run->residual_norm > (1 - progress) * before)
      return SKF_OK;
    if (readings[IMAGE] > 0) step = readings[MOVE] / readings[IMAGE];
  }
  run->exhausted = true;
  return SKF_OK;
}

skf_status skf_descent_begin(skf_descent *run, const skf_case *member, skf_matrix b) {
  const skf_recovery *problem = run->problem;
  run->member = member;
  run->goal = problem->options.tolerance * member->norm;
  run->unit = problem->gain / member->scale;
  run->b = b;
  run->residual_norm = INFINITY; /* so that the first step, into the class, is always taken */
  run->iterations = 0;
  skf_matrix *unknowns[] = {&run->x, &run->room.gradient, &run->room.x, &run->room.move};
  for (int at = 0; at < 4; at++)
    SKF_TRY(skf_new_block(problem->engine, problem->map->cols, 1, b.dtype, unknowns[at]));
  SKF_TRY(skf_new_block(problem->engine, b.rows, 1, b.dtype, &run->room.residual));
  SKF_TRY(skf_new_block(problem->engine, b.rows, 1, b.dtype, &run->room.image));
  SKF_TRY(skf_new_scalars(problem->engine, READINGS, &run->room.readings));
  SKF_TRY(skf_set_zero(problem->engine, run->x));
  return skf_clone(problem->ctx, b.memory, b, &run->residual);
}

skf_status skf_descent_write(const skf_descent *run, skf_case *member, skf_matrix x) {
  member->residual = run->residual_norm;
  member->iterations = run->iterations;
  return skf_scale_block(run->problem->engine, run->unit, run->x, x);
}

static skf_status measure_distance(const skf_descent *run, skf_matrix x, double *distance) {
  SKF_TRY(skf_add_scaled(run->problem->engine, 1, run->x, -1, x, run->room.move));
  return skf_block_norms(run->problem->engine, run->room.move, distance);
}

/* It descends on the answer's own data, which have no noise, until even the share of the push that
 * one unseen direction would take stands out. */
skf_status skf_look_for_rival(const skf_descent *run, bool *found) {
  const double push = 0.05, faint = 1e-2;
  const int64_t fewest_iterations = 50;
  const skf_recovery *problem = run->problem;
  const double slight = 2e-2 / sqrt((double)skf_min(run->x.rows, problem->measurements));
  skf_engine *engine = problem->engine;
  skf_mark mark = skf_scratch_mark(problem->ctx);
  skf_descent rival = *run;
  double size, distances[2], seen;
  SKF_TRY(skf_new_block(engine, run->b.rows, 1, run->b.dtype, &rival.b));
  SKF_TRY(skf_new_block(engine, run->b.rows, 1, run->b.dtype, &rival.residual));
  SKF_TRY(skf_add_scaled(engine, 1, run->b, -1, run->residual, rival.b));
  SKF_TRY(skf_block_norms(engine, run->x, &size));
  SKF_TRY(skf_new_probes(problem, problem->map->cols, 1, &rival.x));
  SKF_TRY(
      skf_add_scaled(engine, 1, run->x, push * size / sqrt((double)run->x.rows), rival.x, rival.x));
  SKF_TRY(run->project(run->user, run->unit, rival.x));
  SKF_TRY(skf_apply_to_iterate(problem->map, rival.x, rival.residual));
  SKF_TRY(skf_add_scaled(engine, 1, rival.b, -problem->gain, rival.residual, rival.residual));
  SKF_TRY(skf_block_norms(engine, rival.residual, &seen));
  SKF_TRY(measure_distance(&rival, run->x, &distances[0]));
  rival.residual_norm = seen;
  const int64_t limit = run->iterations * 3 / 2 + fewest_iterations;
  for (int stage = 0; stage < 2; stage++) {
    rival.goal = (stage ? faint : 0.3) * slight * seen;
    SKF_TRY(skf_descend(&rival, SKF_LEAST_PROGRESS, limit));
    SKF_TRY(measure_distance(&rival, run->x, &distances[1]));
    if (distances[1] <= slight * distances[0]) break;
  }
  *found = distances[1] > fmax(slight * distances[0], sqrt(DBL_EPSILON) * push * size) &&
           rival.residual_norm * distances[0] <= faint * seen * distances[1];
  skf_scratch_rewind(problem->ctx, mark);
  return SKF_OK;
}
