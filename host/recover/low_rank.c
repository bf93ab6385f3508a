/* Matrices and tensors of low rank. The projection truncates one side after another, and finds each
 * side's subspace by subspace iteration from the last one, so that no SVD leaves the device. */
#include "operator/operator.h"
#include "recover/descent.h"

enum { FIRST_SWEEPS = 6, RICHER_ITERATIONS = 30 };

typedef struct {
  const skf_recovery *problem;
  int64_t *ranks;
  skf_matrix *bases; /* for each side, with room for one more column than its rank */
  int sweeps;        /* of the next projection */
} truncation;

/* In `entries`, side `side` varies fastest. Its adjoint times that side's basis has the next side
 * varying fastest, and is truncated in turn. */
static skf_status truncate_sides(const truncation *self, int64_t side, skf_matrix entries) {
  skf_engine *engine = self->problem->engine;
  skf_matrix basis = skf_col_range(self->bases[side], 0, self->ranks[side]), core, adjoint;
  skf_matrix unfolded = skf_reshaped(entries, basis.rows);
  SKF_TRY(skf_new_block(engine, unfolded.cols, basis.cols, basis.dtype, &core));
  SKF_TRY(skf_new_block(engine, basis.cols, unfolded.cols, basis.dtype, &adjoint));
  for (int sweep = 0; sweep < self->sweeps; sweep++) {
    SKF_TRY(SKF_RUN(engine, multiply, 1, unfolded, true, basis, 0, core));
    SKF_TRY(SKF_RUN(engine, multiply, 1, unfolded, false, core, 0, basis));
    SKF_TRY(SKF_SELECT(engine, orthonormalise, basis));
  }
  SKF_TRY(SKF_RUN(engine, multiply, 1, unfolded, true, basis, 0, core));
  /* One side settles the rank of a matrix. */
  if (side && self->problem->model.parts > 2) SKF_TRY(truncate_sides(self, side - 1, core));
  SKF_TRY(SKF_VECTORS(engine, convert, skf_transposed(core), true, adjoint));
  return SKF_RUN(engine, multiply, 1, basis, false, adjoint, 0, unfolded);
}

static skf_status truncate_all(void *user, double unit, skf_matrix v) {
  (void)unit;
  truncation *self = user;
  skf_mark mark = skf_scratch_mark(self->problem->ctx);
  SKF_TRY(truncate_sides(self, self->problem->model.parts - 1, v));
  self->sweeps = 1;
  skf_scratch_rewind(self->problem->ctx, mark);
  return SKF_OK;
}

/* A curved class counts as many flat pieces. */
static skf_freedom freedom_of(const truncation *self) {
  const skf_model *model = &self->problem->model;
  double core = 1, spans = 0;
  for (int64_t side = 0; side < model->parts; side++) {
    core *= (double)self->ranks[side];
    spans += (double)self->ranks[side] * (double)(model->sizes[side] - self->ranks[side]);
  }
  double parts = (double)skf_parts(self->problem->map->dtype);
  return (skf_freedom){parts * (core + spans), parts * spans};
}

/* Where A sees only some entries, repeats of those add nothing. */
static void count_seen_entries(const skf_recovery *self, skf_evidence *evidence) {
  int64_t seen = 0;
  for (int64_t col = 0; col < self->map->cols; col++) seen += self->lengths[col] > 0;
  if (seen < self->map->cols)
    evidence->measurements =
        fmin(evidence->measurements, (double)(seen * skf_parts(self->map->dtype)));
}

/* Goes on with each rank one higher, to see if that gains more than it could on noise. */
static skf_status try_higher_rank(truncation *self, skf_descent *run, skf_evidence *evidence) {
  const skf_model *model = &self->problem->model;
  int64_t most = model->parts == 2 ? skf_min(model->sizes[0], model->sizes[1]) : INT64_MAX;
  for (int64_t side = 0; side < model->parts; side++)
    self->ranks[side] = skf_min(self->ranks[side] + 1, skf_min(model->sizes[side], most));
  double extra = freedom_of(self).dimension - evidence->freedom.dimension;
  double before = run->member->residual;
  self->sweeps = FIRST_SWEEPS;
  /* Steps that gain far less than the new rank would on noise change no verdict. */
  double progress = fmax(extra / evidence->measurements / 100, SKF_LEAST_PROGRESS);
  SKF_TRY(skf_descend(run, progress, run->iterations + RICHER_ITERATIONS));
  evidence->unexplained =
      skf_beats_chance(evidence->measurements - evidence->freedom.dimension,
                       (skf_freedom){extra, extra}, run->residual_norm / before);
  return SKF_OK;
}

static skf_status start_bases(truncation *self) {
  const skf_recovery *problem = self->problem;
  const skf_model *model = &problem->model;
  SKF_TRY(skf_scratch(problem->ctx, SKF_HOST, model->parts * sizeof *self->ranks,
                      (void **)&self->ranks));
  SKF_TRY(skf_scratch(problem->ctx, SKF_HOST, model->parts * sizeof *self->bases,
                      (void **)&self->bases));
  for (int64_t side = 0; side < model->parts; side++) {
    SKF_TRY(skf_new_block(problem->engine, model->sizes[side], model->ranks[side] + 1,
                          problem->map->dtype, &self->bases[side]));
    SKF_TRY(SKF_RUN(problem->engine, draw_normals, SKF_INNER_SEED + side, 0, self->bases[side]));
  }
  return SKF_OK;
}

/* Small singular values are lost in the error of the large ones until those are fitted, so the
 * ranks rise in stages. They stop short if the fit is already exact. */
static skf_status raise_ranks(truncation *self, skf_descent *run) {
  const double stage_progress = 1e-3;
  const skf_model *model = &self->problem->model;
  int64_t limit = skf_iteration_limit(self->problem, SKF_DESCENT_ITERATIONS);
  for (int64_t rank = 1;; rank += 1 + rank / 4) {
    bool last = true;
    for (int64_t side = 0; side < model->parts; side++) {
      self->ranks[side] = skf_min(rank, model->ranks[side]);
      last &= rank >= model->ranks[side];
    }
    self->sweeps = FIRST_SWEEPS;
    if (last) return skf_descend(run, SKF_LEAST_PROGRESS, limit);
    SKF_TRY(skf_descend(run, stage_progress, run->iterations + (limit - run->iterations) / 2));
    if (skf_fits_exactly(self->problem, run->member, run->residual_norm)) return SKF_OK;
  }
}

static skf_status solve_member(void *solver, int64_t index, skf_matrix b, skf_matrix x) {
  const skf_recovery *problem = solver;
  skf_case *member = &problem->cases[index];
  truncation self = {.problem = problem};
  skf_descent run = {.problem = problem, .project = truncate_all, .user = &self};
  SKF_TRY(start_bases(&self));
  SKF_TRY(skf_descent_begin(&run, member, b));
  SKF_TRY(raise_ranks(&self, &run));
  SKF_TRY(skf_descent_write(&run, member, x));
  skf_evidence evidence = skf_first_evidence(problem, freedom_of(&self));
  evidence.exhausted = run.exhausted;
  count_seen_entries(problem, &evidence);
  SKF_TRY(skf_find_scarcity(problem, &problem->model, &evidence.scarce));
  if (skf_stop_status(skf_judge(problem, member, &evidence)) == SKF_OK)
    SKF_TRY(skf_look_for_rival(&run, &evidence.ambiguous));
  if (skf_judge(problem, member, &evidence) == SKF_RECOVER_SETTLED)
    SKF_TRY(try_higher_rank(&self, &run, &evidence));
  skf_conclude(problem, member, &evidence);
  return SKF_OK;
}

skf_status skf_recover_low_rank(const skf_recovery *self) {
  return skf_solve_members(self, solve_member, (void *)self);
}
