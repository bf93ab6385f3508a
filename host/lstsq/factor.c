#include "lstsq/factor.h"

#include <math.h>

#include "lstsq/algebra.h"

skf_status skf_open_factor(skf_engine *engine, int64_t n, skf_dtype dtype, skf_factor *factor) {
  *factor = (skf_factor){.engine = engine};
  SKF_TRY(skf_work_matrix(engine, n, n, dtype, &factor->r));
  SKF_TRY(skf_scratch_doubles(engine->ctx, n, &factor->lengths));
  return skf_scratch_doubles(engine->ctx, n, &factor->dead);
}

skf_status skf_normalise_factor(skf_factor *factor, skf_matrix triangle) {
  SKF_TRY(SKF_RUN(factor->engine, column_norms, triangle, factor->lengths));
  return skf_divide(factor->engine, NULL, triangle, factor->lengths, factor->r);
}

skf_status skf_measure_factor(skf_factor *factor) {
  SKF_TRY(skf_estimate_norm(factor->engine, factor->r, &factor->norm));
  return skf_estimate_inverse_norm(factor->engine, factor->r, &factor->inverse_norm);
}

/* Keeps the singular values above the tolerance. The SVD is LAPACK's on every engine. */
static skf_status truncate(skf_factor *factor, double tolerance) {
  skf_engine *engine = factor->engine;
  skf_context *ctx = engine->ctx;
  int64_t n = factor->r.cols, kept = 0;
  skf_matrix right, u, v;
  SKF_TRY(skf_scratch_like(ctx, engine->ops->memory, factor->r, &factor->left));
  SKF_TRY(skf_scratch_like(ctx, engine->ops->memory, factor->r, &factor->pseudo_inverse));
  SKF_TRY(skf_scratch_like(ctx, engine->ops->memory, factor->r, &right));
  skf_mark mark = skf_scratch_mark(ctx);
  double *values, *keep;
  SKF_TRY(skf_scratch_doubles(ctx, n, &values));
  SKF_TRY(skf_scratch_doubles(ctx, n, &keep));
  SKF_TRY(skf_clone(ctx, SKF_HOST, factor->r, &u));
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, factor->r, &v));
  SKF_TRY(skf_cpu_svd(&ctx->services, u, values, v));
  while (kept < n && values[kept] > tolerance * values[0]) kept++;
  factor->nullity = n - kept;
  factor->norm = values[0];
  factor->inverse_norm = kept ? 1 / values[kept - 1] : INFINITY;

  /* A dead column's share in a null vector is rounding, and its units mean nothing. */
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = kept; j < n && factor->dead[i]; j++) skf_set(v, i, j, 0);
  SKF_TRY(skf_copy(ctx, u, factor->left));
  SKF_TRY(skf_copy(ctx, v, right));
  factor->null = skf_col_range(right, kept, factor->nullity);
  for (int64_t j = 0; j < kept; j++) keep[j] = 1;
  SKF_TRY(SKF_RUN(engine, rescale, NULL, factor->left, keep, NULL, factor->left));
  for (int64_t j = 0; j < kept; j++) keep[j] = 1 / values[j];
  SKF_TRY(SKF_RUN(engine, rescale, NULL, right, keep, NULL, factor->pseudo_inverse));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

skf_status skf_reveal_rank(skf_factor *factor, double tolerance) {
  const double margin = 8; /* the norms are estimates */
  factor->nullity = 0;
  if (!(margin * factor->norm * factor->inverse_norm * tolerance <= 1))
    SKF_TRY(truncate(factor, tolerance));
  factor->rank = factor->r.cols - factor->nullity;
  for (int64_t j = 0; j < factor->r.cols; j++) factor->rank -= factor->dead[j] != 0;
  return SKF_OK;
}

skf_status skf_solve_factor(const skf_factor *factor, skf_matrix z, skf_matrix y) {
  skf_engine *engine = factor->engine;
  if (!factor->nullity) {
    SKF_TRY(SKF_RUN(engine, copy, z, y));
    return SKF_RUN(engine, triangular, SKF_TRIANGLE_SOLVE, 1, factor->r, y);
  }
  SKF_TRY(SKF_RUN(engine, multiply, 1, factor->left, true, z, 0, y));
  SKF_TRY(SKF_RUN(engine, copy, y, z));
  return SKF_RUN(engine, multiply, 1, factor->pseudo_inverse, false, z, 0, y);
}

skf_status skf_solve_factor_adjoint(const skf_factor *factor, skf_matrix g, skf_matrix z) {
  skf_engine *engine = factor->engine;
  if (!factor->nullity) {
    SKF_TRY(SKF_RUN(engine, copy, g, z));
    return SKF_RUN(engine, triangular, SKF_TRIANGLE_SOLVE_ADJOINT, 1, factor->r, z);
  }
  skf_mark mark = skf_scratch_mark(engine->ctx);
  skf_matrix coordinates;
  SKF_TRY(skf_scratch_like(engine->ctx, g.memory, g, &coordinates));
  SKF_TRY(SKF_RUN(engine, multiply, 1, factor->pseudo_inverse, true, g, 0, coordinates));
  SKF_TRY(SKF_RUN(engine, multiply, 1, factor->left, false, coordinates, 0, z));
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

skf_status skf_subtract_null_part(const skf_factor *factor, skf_matrix from, skf_matrix to) {
  if (!factor->nullity) return SKF_OK;
  skf_engine *engine = factor->engine;
  skf_mark mark = skf_scratch_mark(engine->ctx);
  skf_matrix coordinates;
  SKF_TRY(skf_work_matrix(engine, factor->nullity, from.cols, from.dtype, &coordinates));
  SKF_TRY(SKF_RUN(engine, multiply, 1, factor->null, true, from, 0, coordinates));
  SKF_TRY(SKF_RUN(engine, multiply, -1, factor->null, false, coordinates, 1, to));
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

double skf_null_noise(const skf_factor *factor, skf_dtype dtype) {
  return fmin(8 * skf_epsilon(dtype) * factor->norm * factor->inverse_norm, 1e-3);
}
