#include "recover/marquardt.h"

#include "recover/fit.h"

enum { USUAL_ITERATIONS = 200, MOST_REFUSALS = 20 };

skf_status skf_linearise(const skf_parametric *run, skf_matrix parameters, skf_matrix to) {
  const skf_recovery *problem = run->problem;
  skf_mark mark = skf_scratch_mark(problem->ctx);
  skf_matrix members, fit = skf_col_range(to, 0, 1);
  SKF_TRY(skf_new_block(problem->engine, run->map->cols, to.cols, to.dtype, &members));
  SKF_TRY(run->generate(run->user, parameters, members));
  SKF_TRY(skf_map_apply(run->map, members, to));
  SKF_TRY(skf_scale_block(problem->engine, run->gain, to, to));
  skf_scratch_rewind(problem->ctx, mark);
  return skf_add_scaled(problem->engine, 1, run->b, -1, fit, fit);
}

/* The parameters are real, so a complex measurement is two real ones. */
static skf_matrix as_real(skf_matrix block) {
  block.ld = block.rows *= skf_parts(block.dtype);
  block.dtype = SKF_FLOAT64;
  return block;
}

typedef struct {
  skf_matrix linear; /* the residual, and then the Jacobian */
  skf_matrix trial, trial_residual;
  skf_fits step;
  double *norms;
} workspace;

static skf_status new_workspace(const skf_parametric *run, int64_t count, workspace *work) {
  skf_engine *engine = run->problem->engine;
  double *status;
  SKF_TRY(skf_new_block(engine, run->b.rows, 1 + count, run->b.dtype, &work->linear));
  SKF_TRY(skf_new_block(engine, run->b.rows, 1, run->b.dtype, &work->trial_residual));
  SKF_TRY(skf_new_block(engine, count, 1, SKF_FLOAT64, &work->trial));
  SKF_TRY(skf_new_scalars(engine, 1, &status));
  work->step = (skf_fits){.a = as_real(skf_col_range(work->linear, 1, count)),
                          .b = as_real(skf_col_range(work->linear, 0, 1)),
                          .x = work->trial,
                          .joint = 1,
                          .statuses = (int32_t *)status};
  return skf_scratch_doubles(engine->ctx, 1 + count, &work->norms);
}

/* Raises the damping until a step lowers the residual, and then takes that step. */
static skf_status take_step(skf_parametric *run, workspace *work, skf_matrix parameters) {
  skf_engine *engine = run->problem->engine;
  for (int refusals = 0; refusals < MOST_REFUSALS; refusals++) {
    double residual;
    SKF_TRY(skf_fit_together(engine, &work->step));
    SKF_TRY(skf_add_scaled(engine, 1, parameters, 1, work->trial, work->trial));
    SKF_TRY(skf_linearise(run, work->trial, work->trial_residual));
    SKF_TRY(skf_block_norms(engine, work->trial_residual, &residual));
    if (residual < run->residual) {
      run->residual = residual;
      work->step.ridge /= 3;
      return skf_copy(engine->ctx, work->trial, parameters);
    }
    work->step.ridge *= 4;
  }
  return SKF_OK;
}

static skf_status iterate(skf_parametric *run, skf_matrix parameters) {
  const skf_recovery *problem = run->problem;
  workspace work;
  SKF_TRY(new_workspace(run, parameters.rows, &work));
  SKF_TRY(skf_linearise(run, parameters, work.linear));
  SKF_TRY(skf_block_norms(problem->engine, work.linear, work.norms));
  run->residual = work.norms[0];
  for (int64_t j = 1; j <= parameters.rows; j++)
    work.step.ridge += 1e-3 * work.norms[j] * work.norms[j] / (double)parameters.rows;
  if (!isfinite(run->residual + work.step.ridge)) return skf_fail_on_products(problem);
  run->exhausted = false;
  for (int64_t taken = 0; taken < skf_iteration_limit(problem, USUAL_ITERATIONS); taken++) {
    double before = run->residual;
    if (taken) SKF_TRY(skf_linearise(run, parameters, work.linear));
    run->iterations++;
    SKF_TRY(take_step(run, &work, parameters));
    if (skf_fits_exactly(problem, run->member, run->residual) ||
        run->residual > (1 - SKF_LEAST_PROGRESS) * before)
      return SKF_OK;
  }
  run->exhausted = true;
  return SKF_OK;
}

skf_status skf_marquardt(skf_parametric *run, skf_matrix parameters) {
  skf_mark mark = skf_scratch_mark(run->problem->ctx);
  SKF_TRY(iterate(run, parameters));
  skf_scratch_rewind(run->problem->ctx, mark);
  return SKF_OK;
}
