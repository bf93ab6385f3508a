/* A union of subspaces: the batch kernels fit every piece to a group of members, and each member
 * keeps its best. */
#include "core/arguments.h"
#include "recover/fit.h"

typedef struct {
  const skf_recovery *problem;
  skf_matrix vectors; /* the pieces' bases */
  int64_t most;       /* members in a group */

  /* The group at hand. Its fits' `a` is A times the bases. */
  int64_t first;
  skf_fits fits;
  double *norms; /* a host copy of the fits' residual norms, and after those their statuses */
} pieces;

static skf_status fit_group(pieces *self, int64_t first) {
  const skf_recovery *problem = self->problem;
  const int64_t count = problem->model.pieces;
  skf_fits *fits = &self->fits;
  self->first = first;
  fits->b.cols = fits->joint = skf_min(self->most, problem->count - first);
  fits->x.cols = count * fits->joint;
  fits->statuses = (int32_t *)(fits->residual_norms + fits->x.cols);
  SKF_TRY(skf_load_members(problem, first, fits->b));
  for (int64_t at = 0; at < fits->joint; at++)
    if (problem->cases[first + at].scale == 0)
      SKF_TRY(skf_set_zero(problem->engine, skf_col_range(fits->b, at, 1)));
  SKF_TRY(skf_fit_together(problem->engine, fits));
  return skf_fetch_scalars(problem->engine, fits->residual_norms, fits->x.cols + count,
                           self->norms);
}

/* Of a member's fit by a piece, among the group's. */
static int64_t place_of(const pieces *self, int64_t index, int64_t piece) {
  return piece * self->fits.joint + index - self->first;
}

static skf_status write_fit(const pieces *self, int64_t index, int64_t piece, skf_matrix x) {
  int64_t dimension = self->problem->model.dimension;
  return SKF_RUN(self->problem->engine, multiply, 1 / self->problem->cases[index].scale,
                 skf_col_range(self->vectors, piece * dimension, dimension), false,
                 skf_col_range(self->fits.x, place_of(self, index, piece), 1), 0, x);
}

/* Pieces that meet may share the answer, which is then no rival. */
static skf_status differs(const pieces *self, int64_t index, int64_t piece, skf_matrix x,
                          bool *different) {
  const skf_recovery *problem = self->problem;
  skf_matrix other;
  SKF_TRY(skf_new_block(problem->engine, x.rows, 1, x.dtype, &other));
  SKF_TRY(write_fit(self, index, piece, other));
  return skf_tell_apart(problem, x, other, sqrt(problem->options.tolerance), different);
}

static skf_status solve_member(void *solver, int64_t index, skf_matrix b, skf_matrix x) {
  pieces *self = solver;
  const skf_recovery *problem = self->problem;
  skf_case *member = &problem->cases[index];
  int64_t count = problem->model.pieces, dimension = problem->model.dimension, best = 0;
  if (index >= self->first + self->fits.joint) SKF_TRY(fit_group(self, index));
  member->residual = INFINITY;
  for (int64_t piece = 0; piece < count; piece++) {
    double norm = self->norms[place_of(self, index, piece)];
    if (!isfinite(norm)) return skf_fail_on_products(problem);
    if (norm < member->residual) best = piece;
    member->residual = fmin(member->residual, norm);
  }
  SKF_TRY(write_fit(self, index, best, x));
  member->iterations = 1;

  skf_freedom freedom = {(double)(dimension * skf_parts(b.dtype)), log((double)count)};
  skf_evidence evidence = skf_first_evidence(problem, freedom);
  evidence.ambiguous = ((const int32_t *)(self->norms + self->fits.x.cols))[best] != SKF_OK;
  for (int64_t piece = 0; piece < count && !evidence.ambiguous; piece++) {
    skf_mark mark = skf_scratch_mark(problem->ctx);
    if (piece != best &&
        skf_fits_exactly(problem, member, self->norms[place_of(self, index, piece)]))
      SKF_TRY(differs(self, index, piece, x, &evidence.ambiguous));
    skf_scratch_rewind(problem->ctx, mark);
  }
  skf_conclude(problem, member, &evidence);
  return skf_write_parameters(
      problem, index, skf_view(&(double){(double)best}, 1, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64));
}

/* The members of a group share the factors, but each adds a column that the kernels carry. */
static skf_status open_groups(pieces *self) {
  const int64_t most_members = 16;
  const skf_recovery *problem = self->problem;
  const skf_map *map = problem->map;
  const int64_t count = problem->model.pieces, dimension = problem->model.dimension;
  skf_engine *engine = problem->engine;
  int64_t spare = SKF_RUN(engine, batch_width, map->dtype) - dimension;
  self->most = skf_min(spare > 0 ? skf_min(spare, most_members) : most_members, problem->count);
  SKF_TRY(skf_new_block(engine, map->rows, self->vectors.cols, map->dtype, &self->fits.a));
  SKF_TRY(skf_new_block(engine, map->rows, self->most, map->dtype, &self->fits.b));
  SKF_TRY(skf_new_block(engine, dimension, count * self->most, map->dtype, &self->fits.x));
  SKF_TRY(skf_new_scalars(engine, count * (self->most + 1), &self->fits.residual_norms));
  SKF_TRY(skf_scratch_doubles(problem->ctx, count * (self->most + 1), &self->norms));
  return skf_map_apply(map, self->vectors, self->fits.a);
}

skf_status skf_recover_union(const skf_recovery *problem) {
  const char *name = "the model's vectors";
  const skf_map *map = problem->map;
  pieces self = {.problem = problem};
  int64_t cols;
  if (__builtin_mul_overflow(problem->model.pieces, problem->model.dimension, &cols))
    cols = INT64_MAX;
  SKF_TRY(skf_check_parameters(problem, 1, false));
  SKF_TRY(
      skf_load_finite(problem->engine, name, problem->model.vectors, map->dtype, &self.vectors));
  SKF_TRY(skf_check_shape(problem->ctx, name, self.vectors, map->cols, cols, map->dtype));
  SKF_TRY(open_groups(&self));
  return skf_solve_members(problem, solve_member, &self);
}
