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

/* Where A sees only some entries, they are the measurements, and a row or slice with fewer of them
 * than its rank is not determined. */
static skf_status count_seen_entries(const skf_recovery *self, skf_evidence *evidence) {
  const skf_model *model = &self->model;
  int64_t cols = self->map->cols, stride = cols, seen = 0;
  for (int64_t col = 0; col < cols; col++) seen += self->lengths[col] > 0;
  if (seen == cols) return SKF_OK;
  evidence->measurements =
      fmin(evidence->measurements, (double)(seen * skf_parts(self->map->dtype)));
  for (int64_t side = 0; side < model->parts; side++) {
    int64_t size = model->sizes[side];
    double *counts;
    SKF_TRY(skf_scratch_doubles(self->ctx, size, &counts));
    stride /= size;
    for (int64_t col = 0; col < cols; col++) counts[col / stride % size] += self->lengths[col] > 0;
    for (int64_t at = 0; at < size; at++)
      evidence->ambiguous |= counts[at] < (double)model->ranks[side];
  }
  return SKF_OK;
}

/* Goes on with each rank one higher, to see if that gains more than it could on noise. */
static skf_status try_higher_rank(truncation *self, skf_descent *run, skf_evidence *evidence) {
  const skf_model *model = &self->problem->model;
  int64_t most = model->parts == 2 ? skf_min(model->sizes[0], model->sizes[1]) : INT64_MAX;
  for (int64_t side = 0; side < model->parts; side++)
    self->ranks[side] = skf_min(self->ranks[side] + 1, skf_min(model->sizes[side], most));
  double extra = freedom_of(self).dimension - evidence->freedom.dimension;
  double before = run->residual_norm;
  self->sweeps = FIRST_SWEEPS;
  SKF_TRY(skf_descend(run, RICHER_ITERATIONS));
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
    self->ranks[side] = model->ranks[side];
    SKF_TRY(skf_new_block(problem->engine, model->sizes[side], model->ranks[side] + 1,
                          problem->map->dtype, &self->bases[side]));
    SKF_TRY(SKF_RUN(problem->engine, draw_normals, SKF_INNER_SEED + side, 0, self->bases[side]));
  }
  return SKF_OK;
}

static skf_status solve_member(void *solver, int64_t index, skf_matrix b, skf_matrix x) {
  const skf_recovery *problem = solver;
  skf_case *member = &problem->cases[index];
  truncation self = {.problem = problem, .sweeps = FIRST_SWEEPS};
  skf_descent run = {.problem = problem, .project = truncate_all, .user = &self};
  SKF_TRY(start_bases(&self));
  SKF_TRY(skf_descend_member(&run, member, b, x));
  skf_evidence evidence = skf_first_evidence(problem, freedom_of(&self));
  evidence.exhausted = run.exhausted;
  SKF_TRY(count_seen_entries(problem, &evidence));
  SKF_TRY(skf_find_scarcity(problem, &problem->model, &evidence.scarce));
  if (skf_judge(problem, member, &evidence) == SKF_RECOVER_SETTLED)
    SKF_TRY(try_higher_rank(&self, &run, &evidence));
  member->stop = skf_judge(problem, member, &evidence);
  return SKF_OK;
}

skf_status skf_recover_low_rank(const skf_recovery *self) {
  return skf_solve_members(self, solve_member, (void *)self);
}
