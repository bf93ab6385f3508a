/* Basis pursuit: follows the l1 path until the support holds an exact fit, which least squares then
 * finds to rounding. Data that were rounded have no sparse exact fit, but a sparse close one. */
#include <float.h>
#include <stdlib.h>

#include "recover/fit.h"
#include "recover/l1.h"
#include "recover/sparsity.h"
#include "recover/twins.h"

typedef struct {
  skf_l1_path *path;
  double accuracy; /* of the stages to come */
  bool slow;       /* the last one took so many steps that fits cost little beside it */
  bool finished;   /* the path's x is an exact fit */
  /* The closest fit so far that is sparse but not exact. Its data is NULL while there is none. */
  skf_matrix close_fit, room;
  double close_residual;
} pursuit;

/* Refits the nonzeros to b, and writes them to `x` among zeros. `left` is the residual norm. */
static skf_status refit(const skf_l1_path *self, const skf_nonzeros *kept, skf_matrix b,
                        double reduction, skf_matrix x, double *left) {
  const skf_recovery *problem = self->problem;
  skf_engine *engine = problem->engine;
  skf_picking picking = {0};
  skf_matrix values, residual;
  skf_map part;
  skf_mark mark = skf_scratch_mark(problem->ctx);
  SKF_TRY(skf_new_block(engine, b.rows, 1, b.dtype, &residual));
  SKF_TRY(skf_place_array(engine, kept->rows, kept->values.rows * (int64_t)sizeof *kept->rows,
                          &picking.indices));
  SKF_TRY(skf_clone(problem->ctx, x.memory, kept->values, &values));
  SKF_TRY(skf_open_submap(problem->map, picking.indices, values.rows, self->factors, &part));
  SKF_TRY(skf_refine_fit(&part, b, (skf_refinement){.reduction = reduction}, values, residual,
                         &(double){0}));
  SKF_TRY(SKF_VECTORS(engine, scatter, picking, values, x));
  SKF_TRY(skf_block_norms(engine, residual, left));
  skf_scratch_rewind(problem->ctx, mark);
  return SKF_OK;
}

/* A support so large fits anything. */
static bool is_crowded(const skf_l1_path *path, const skf_nonzeros *kept) {
  return (double)kept->values.rows > 0.9 * (double)path->problem->measurements;
}

/* The size above which lie few enough nonzeros not to be crowded. */
static skf_status find_thinning(const skf_l1_path *path, const skf_nonzeros *kept, double *size) {
  const int64_t count = kept->values.rows,
                most = (int64_t)(0.85 * (double)path->problem->measurements);
  double *sizes;
  SKF_TRY(skf_scratch_doubles(path->problem->ctx, count, &sizes));
  for (int64_t at = 0; at < count; at++) sizes[at] = skf_magnitude(skf_get(kept->values, at, 0));
  qsort(sizes, count, sizeof *sizes, skf_by_first_double);
  *size = sizes[count - most - 1];
  return SKF_OK;
}

/* Fits the current support by least squares, or with `thinned` the larger entries of a crowded
 * one. It drops what is left of its false entries, and fits again. The result is in `x`. `left`,
 * its residual, is infinite unless it has the least sum that such a fit can, which the penalised
 * problem's dual tells. */
static skf_status fit_support(const pursuit *self, bool thinned, skf_nonzeros *kept, skf_matrix x,
                              double *left) {
  const double slack = 1e-3, least_fall = 0.1, clear_fall = 1e-2;
  const skf_l1_path *path = self->path;
  const skf_recovery *problem = path->problem;
  const skf_case *member = path->member;
  double residual, smallest;
  *left = INFINITY;
  SKF_TRY(skf_find_nonzeros(problem->ctx, path->lasso.run.x, 0, kept));
  if (!kept->values.rows || (thinned && !is_crowded(path, kept))) return SKF_OK;
  double least_sum = kept->sum + member->residual * member->residual / path->lasso.penalty;
  if (thinned) {
    SKF_TRY(find_thinning(path, kept, &smallest));
    SKF_TRY(skf_find_nonzeros(problem->ctx, path->lasso.run.x, smallest, kept));
    if (!kept->values.rows) return SKF_OK;
  }
  SKF_TRY(refit(path, kept, path->lasso.b, self->slow ? 1e-6 : clear_fall / 100, x, &residual));
  if (residual > least_fall * member->residual) return SKF_OK;
  /* Without a clear fall the fit is at best close, and need not be sharp. */
  double reduction = !self->slow && residual > clear_fall * member->residual ? 1e-2 : DBL_EPSILON;
  /* The entries that were false are now no larger than the error of that fit. */
  for (int pass = 0; pass < 2; pass++) {
    double negligible = fmin(pass ? problem->options.tolerance * member->norm / 4 : INFINITY,
                             fmax(residual, 32 * DBL_EPSILON * member->norm));
    int64_t before = kept->values.rows;
    SKF_TRY(skf_find_nonzeros(problem->ctx, x, negligible, kept));
    if (!kept->values.rows) return SKF_OK;
    if (!pass || kept->values.rows < before)
      SKF_TRY(refit(path, kept, path->lasso.b, reduction, x, &residual));
  }
  if (kept->sum <= (1 + slack) * least_sum) *left = residual;
  return SKF_OK;
}

/* Keeps the support's fit if it is exact, or else close. A crowded one needs a sharper dual. */
static skf_status polish(pursuit *self) {
  const double sharper = 1e-4, coarsest_rounding = 1e-3;
  skf_l1_path *path = self->path;
  skf_context *ctx = path->problem->ctx;
  skf_nonzeros kept = {0};
  skf_matrix x;
  double left = INFINITY;
  SKF_TRY(
      skf_new_block(path->problem->engine, path->lasso.run.x.rows, 1, path->lasso.run.x.dtype, &x));
  if (self->slow) SKF_TRY(fit_support(self, true, &kept, x, &left));
  if (!skf_fits_exactly(path->problem, path->member, left))
    SKF_TRY(fit_support(self, false, &kept, x, &left));
  if (!skf_fits_exactly(path->problem, path->member, left)) {
    if (left > coarsest_rounding * path->member->norm || is_crowded(path, &kept)) return SKF_OK;
    self->close_fit = self->room;
    self->close_residual = left;
    return skf_copy(ctx, x, self->close_fit);
  }
  if (self->accuracy > sharper && is_crowded(path, &kept)) {
    self->accuracy = sharper;
    return SKF_OK;
  }
  self->finished = true;
  path->member->residual = left;
  return skf_copy(ctx, x, path->lasso.run.x);
}

/* On a support that holds an exact fit, the residual is proportional to the penalty. Past a close
 * fit, a crowded support shows that the path has only rounding left to fit. */
static skf_status follow_path(pursuit *self) {
  const int64_t many_steps = 40;
  skf_l1_path *path = self->path;
  skf_context *ctx = path->problem->ctx;
  while (!self->finished && !path->exhausted &&
         path->lasso.penalty > DBL_EPSILON * path->top_penalty) {
    double before = path->member->residual;
    int64_t start = path->lasso.run.iteration;
    SKF_TRY(skf_solve_stage(path, SKF_L1_FALL * path->lasso.penalty, self->accuracy));
    self->slow = path->lasso.run.iteration - start >= many_steps;
    skf_mark mark = skf_scratch_mark(ctx);
    if (self->close_fit.data) {
      skf_nonzeros kept;
      SKF_TRY(skf_find_nonzeros(ctx, path->lasso.run.x, 0, &kept));
      if (is_crowded(path, &kept)) break;
    }
    skf_scratch_rewind(ctx, mark);
    if (fabs(path->member->residual / (SKF_L1_FALL * before) - 1) <= (self->slow ? 0.15 : 0.02))
      SKF_TRY(polish(self));
    skf_scratch_rewind(ctx, mark);
  }
  return SKF_OK;
}

/* The close fit stands for the solution if the rest of the path moved x by little more than its
 * residual. Columns that are alike fail this. */
static skf_status adopt_close_fit(const pursuit *self, bool *adopted) {
  const double widest_move = 10;
  skf_l1_path *path = self->path;
  skf_engine *engine = path->problem->engine;
  double move;
  *adopted = false;
  if (self->finished || path->exhausted || !self->close_fit.data) return SKF_OK;
  SKF_TRY(skf_add_scaled(engine, 1, path->lasso.run.x, -1, self->close_fit, path->lasso.run.ahead));
  SKF_TRY(skf_block_norms(engine, path->lasso.run.ahead, &move));
  if (move > widest_move * self->close_residual) return SKF_OK;
  *adopted = true;
  path->member->residual = self->close_residual;
  return skf_copy(engine->ctx, self->close_fit, path->lasso.run.x);
}

static skf_status judge_fit(const pursuit *self, bool close) {
  const skf_l1_path *path = self->path;
  const skf_recovery *problem = path->problem;
  skf_nonzeros kept;
  SKF_TRY(skf_find_nonzeros(problem->ctx, path->lasso.run.x, 0, &kept));
  skf_model model = problem->model;
  model.sparsity = kept.values.rows;
  skf_evidence evidence = skf_first_evidence(problem, skf_block_freedom(problem, model.sparsity));
  evidence.unexplained = !close;
  evidence.ambiguous = skf_any_twin(path->twins, kept.rows, kept.values.rows);
  evidence.exhausted = path->exhausted;
  if (close) SKF_TRY(skf_find_scarcity(problem, &model, &evidence.scarce));
  if (model.sparsity && skf_stop_status(skf_judge(problem, path->member, &evidence)) == SKF_OK) {
    skf_matrix decoy;
    SKF_TRY(skf_new_block(problem->engine, path->lasso.b.rows, 1, path->lasso.b.dtype, &decoy));
    SKF_TRY(skf_make_decoy(problem, decoy));
    SKF_TRY(skf_set_zero(&problem->ctx->cpu, kept.values));
    /* A rough fit is enough to see that most of the decoy is out of reach. */
    SKF_TRY(refit(path, &kept, decoy, 1e-2, self->room, &evidence.decoy));
    if (evidence.decoy < 0.3)
      SKF_TRY(refit(path, &kept, decoy, DBL_EPSILON, self->room, &evidence.decoy));
  }
  skf_conclude(problem, path->member, &evidence);
  return SKF_OK;
}

skf_status skf_pursue_basis(skf_l1_path *path) {
  pursuit self = {.path = path, .accuracy = SKF_L1_ROUGH};
  bool close;
  SKF_TRY(skf_new_block(path->problem->engine, path->lasso.run.x.rows, 1, path->lasso.run.x.dtype,
                        &self.room));
  SKF_TRY(follow_path(&self));
  SKF_TRY(adopt_close_fit(&self, &close));
  return judge_fit(&self, close);
}
