/* Each step's length comes from the curvature along the last move, and is halved until the residual
 * falls. */
#include "recover/descent.h"

#include <float.h>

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
    SKF_TRY(skf_scale_block(engine, problem->gain, run->residual, work.image));
    SKF_TRY(skf_map_adjoint(problem->map, work.image, work.gradient));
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
    if (run->residual_norm <= run->goal || run->residual_norm > (1 - progress) * before)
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
  run->goal = problem->options.tolerance * member->norm;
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

static skf_status measure_distance(const skf_descent *run, skf_matrix x, double *distance) {
  skf_engine *engine = run->problem->engine;
  skf_mark mark = skf_scratch_mark(engine->ctx);
  skf_matrix gap;
  SKF_TRY(skf_new_block(engine, x.rows, 1, x.dtype, &gap));
  SKF_TRY(skf_add_scaled(engine, 1, run->x, -1, x, gap));
  SKF_TRY(skf_block_norms(engine, gap, distance));
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

/* It descends on the answer's own data, which have no noise, until even the share of the push that
 * one unseen direction would take stands out. */
skf_status skf_look_for_rival(const skf_descent *run, bool *found) {
  const double push = 0.05, faint = 1e-2;
  const int64_t fewest_iterations = 50;
  const skf_recovery *problem = run->problem;
  const double slight = 1e-2 / sqrt((double)skf_min(run->x.rows, run->b.rows));
  skf_engine *engine = problem->engine;
  skf_mark mark = skf_scratch_mark(problem->ctx);
  skf_descent rival = *run;
  double size, distances[2], seen;
  SKF_TRY(skf_new_block(engine, run->b.rows, 1, run->b.dtype, &rival.b));
  SKF_TRY(skf_new_block(engine, run->b.rows, 1, run->b.dtype, &rival.residual));
  SKF_TRY(skf_add_scaled(engine, 1, run->b, -1, run->residual, rival.b));
  SKF_TRY(skf_block_norms(engine, run->x, &size));
  SKF_TRY(skf_new_normals(problem, problem->map->cols, 1, &rival.x));
  SKF_TRY(
      skf_add_scaled(engine, 1, run->x, push * size / sqrt((double)run->x.rows), rival.x, rival.x));
  SKF_TRY(run->project(run->user, run->unit, rival.x));
  SKF_TRY(skf_map_apply(problem->map, rival.x, rival.residual));
  SKF_TRY(skf_add_scaled(engine, 1, rival.b, -problem->gain, rival.residual, rival.residual));
  SKF_TRY(skf_block_norms(engine, rival.residual, &seen));
  SKF_TRY(measure_distance(&rival, run->x, &distances[0]));
  rival.residual_norm = seen;
  rival.goal = faint * slight * seen;
  SKF_TRY(skf_descend(&rival, SKF_LEAST_PROGRESS, run->iterations * 3 / 2 + fewest_iterations));
  SKF_TRY(measure_distance(&rival, run->x, &distances[1]));
  *found = distances[1] > sqrt(DBL_EPSILON) * push * size &&
           rival.residual_norm * distances[0] <= faint * seen * distances[1];
  skf_scratch_rewind(problem->ctx, mark);
  return SKF_OK;
}
