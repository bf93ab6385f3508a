/* A union of subspaces: the batch kernels fit every piece, and the best is kept. */
#include "core/arguments.h"
#include "recover/fit.h"

typedef struct {
  const skf_recovery *problem;
  skf_matrix vectors, images; /* the pieces' bases, and A times those */
} pieces;

static skf_status write_fit(const pieces *self, const skf_fits *fits, int64_t piece, double scale,
                            skf_matrix x) {
  int64_t dimension = self->problem->model.dimension;
  return SKF_RUN(self->problem->engine, multiply, 1 / scale,
                 skf_col_range(self->vectors, piece * dimension, dimension), false,
                 skf_col_range(fits->x, piece, 1), 0, x);
}

/* Pieces that meet may share the answer, which is then no rival. */
static skf_status differs(const pieces *self, const skf_fits *fits, int64_t piece, double scale,
                          skf_matrix x, bool *different) {
  const skf_recovery *problem = self->problem;
  skf_matrix other;
  SKF_TRY(skf_new_block(problem->engine, x.rows, 1, x.dtype, &other));
  SKF_TRY(write_fit(self, fits, piece, scale, other));
  return skf_tell_apart(problem, x, other, sqrt(problem->options.tolerance), different);
}

static skf_status solve_member(void *solver, int64_t index, skf_matrix b, skf_matrix x) {
  const pieces *self = solver;
  const skf_recovery *problem = self->problem;
  skf_case *member = &problem->cases[index];
  int64_t count = problem->model.pieces, dimension = problem->model.dimension, best = 0;
  skf_fits fits = {.a = self->images, .b = b, .joint = 1};
  double *norms;
  SKF_TRY(skf_new_block(problem->engine, dimension, count, b.dtype, &fits.x));
  SKF_TRY(skf_new_scalars(problem->engine, 2 * count, &fits.residual_norms));
  SKF_TRY(skf_scratch_doubles(problem->ctx, 2 * count, &norms));
  fits.statuses = (int32_t *)(fits.residual_norms + count);
  SKF_TRY(skf_fit_together(problem->engine, &fits));
  SKF_TRY(skf_fetch_scalars(problem->engine, fits.residual_norms, 2 * count, norms));
  for (int64_t piece = 0; piece < count; piece++) {
    if (!isfinite(norms[piece])) return skf_fail_on_products(problem);
    if (norms[piece] < norms[best]) best = piece;
  }
  SKF_TRY(write_fit(self, &fits, best, member->scale, x));
  member->residual = norms[best];
  member->iterations = 1;

  skf_freedom freedom = {(double)(dimension * skf_parts(b.dtype)), log((double)count)};
  skf_evidence evidence = skf_first_evidence(problem, freedom);
  evidence.ambiguous = ((const int32_t *)(norms + count))[best] != SKF_OK;
  for (int64_t piece = 0; piece < count && !evidence.ambiguous; piece++) {
    skf_mark mark = skf_scratch_mark(problem->ctx);
    if (piece != best && skf_fits_exactly(problem, member, norms[piece]))
      SKF_TRY(differs(self, &fits, piece, member->scale, x, &evidence.ambiguous));
    skf_scratch_rewind(problem->ctx, mark);
  }
  skf_conclude(problem, member, &evidence);
  return skf_write_parameters(
      problem, index, skf_view(&(double){(double)best}, 1, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64));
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
  SKF_TRY(skf_new_block(problem->engine, map->rows, cols, map->dtype, &self.images));
  SKF_TRY(skf_map_apply(map, self.vectors, self.images));
  return skf_solve_members(problem, solve_member, &self);
}
