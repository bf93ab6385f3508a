#include "lstsq/factor.h"

#include <math.h>

#include "lstsq/algebra.h"
#include "lstsq/truncation.h"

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
  SKF_TRY(skf_power_steps(factor->engine, factor->r, SKF_OF_TRIANGLE, SKF_ROUGH_PRODUCTS,
                          &factor->norm));
  skf_raise(&factor->norm, 1);
  return skf_estimate_inverse_norm(factor->engine, factor->r, &factor->inverse_norm);
}

static skf_status form_null_space(skf_factor *factor) {
  skf_context *ctx = factor->engine->ctx;
  int64_t n = factor->r.cols, kept = factor->cut->kept;
  skf_matrix null;
  SKF_TRY(skf_work_matrix(&ctx->cpu, n, factor->nullity, factor->r.dtype, &null));
  SKF_TRY(skf_set_zero(&ctx->cpu, skf_row_range(null, 0, kept)));
  SKF_TRY(skf_set_identity(&ctx->cpu, 1, skf_row_range(null, kept, factor->nullity)));
  SKF_TRY(skf_apply_right(factor->cut, false, null));
  /* A dead column's share in a null vector is rounding, and its units mean nothing. */
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j < null.cols && factor->dead[i]; j++) skf_set(null, i, j, 0);
  return skf_in_memory(ctx, factor->r.memory, null, &factor->null);
}

/* Keeps the singular values above the tolerance. This is done on the CPU for every engine. */
static skf_status truncate(skf_factor *factor, double tolerance) {
  skf_context *ctx = factor->engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_truncation *cut;
  skf_matrix r;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, sizeof *cut, (void **)&cut));
  SKF_TRY(skf_on_host(ctx, factor->r, &r));
  SKF_TRY(skf_truncate(ctx, r, factor->norm, tolerance, cut));
  factor->nullity = r.cols - cut->kept;
  if (!factor->nullity) {
    skf_raise(&factor->inverse_norm, cut->inverse_norm);
    skf_scratch_rewind(ctx, mark);
    return SKF_OK;
  }
  factor->cut = cut;
  factor->inverse_norm = cut->inverse_norm;
  return form_null_space(factor);
}

skf_status skf_reveal_rank(skf_factor *factor, double tolerance) {
  const double margin = 8; /* the norms are estimates */
  factor->nullity = 0;
  factor->pseudo_inverse = (skf_matrix){0};
  if (!(margin * factor->norm * factor->inverse_norm * tolerance <= 1))
    SKF_TRY(truncate(factor, tolerance));
  factor->rank = factor->r.cols - factor->nullity;
  for (int64_t j = 0; j < factor->r.cols; j++) factor->rank -= factor->dead[j] != 0;
  return SKF_OK;
}

typedef skf_status cut_action(const skf_truncation *cut, bool adjoint, skf_matrix m);

static skf_status drop_cut_rows(const skf_truncation *cut, skf_matrix m) {
  return skf_set_zero(&cut->ctx->cpu, skf_row_range(m, cut->kept, m.rows - cut->kept));
}

/* Acts on the kept coordinates only, of an m in any memory. */
static skf_status act_on_host(const skf_truncation *cut, cut_action *action, bool adjoint,
                              skf_matrix m) {
  skf_mark mark = skf_scratch_mark(cut->ctx);
  skf_matrix host;
  SKF_TRY(skf_on_host(cut->ctx, m, &host));
  if (!adjoint) SKF_TRY(drop_cut_rows(cut, host));
  SKF_TRY(action(cut, adjoint, host));
  if (adjoint) SKF_TRY(drop_cut_rows(cut, host));
  if (m.memory != SKF_HOST) SKF_TRY(skf_copy(cut->ctx, host, m));
  skf_scratch_rewind(cut->ctx, mark);
  return SKF_OK;
}

static skf_triangle_action solving(bool adjoint) {
  return adjoint ? SKF_TRIANGLE_SOLVE_ADJOINT : SKF_TRIANGLE_SOLVE;
}

static skf_status whiten_kept_part(const skf_truncation *cut, bool adjoint, skf_matrix m) {
  if (adjoint) SKF_TRY(skf_apply_right(cut, true, m));
  SKF_TRY(SKF_RUN(&cut->ctx->cpu, triangular, solving(adjoint), 1, cut->core,
                  skf_row_range(m, 0, cut->kept)));
  return adjoint ? SKF_OK : skf_apply_right(cut, false, m);
}

skf_status skf_whiten(const skf_factor *factor, bool adjoint, skf_matrix m) {
  if (factor->nullity) return act_on_host(factor->cut, whiten_kept_part, adjoint, m);
  return SKF_RUN(factor->engine, triangular, solving(adjoint), 1, factor->r, m);
}

skf_status skf_rotate(const skf_factor *factor, bool adjoint, skf_matrix m) {
  return factor->nullity ? act_on_host(factor->cut, skf_apply_left, adjoint, m) : SKF_OK;
}

skf_status skf_form_pseudo_inverse(skf_factor *factor) {
  skf_engine *engine = factor->engine;
  skf_matrix *w = &factor->pseudo_inverse;
  if (w->data) return SKF_OK;
  SKF_TRY(skf_scratch_like(engine->ctx, factor->r.memory, factor->r, w));
  int64_t kept = w->cols - factor->nullity;
  SKF_TRY(skf_set_identity(engine, 1, skf_col_range(*w, 0, kept)));
  SKF_TRY(skf_set_zero(engine, skf_col_range(*w, kept, factor->nullity)));
  return skf_whiten(factor, false, skf_col_range(*w, 0, kept));
}

skf_status skf_solve_factor(const skf_factor *factor, skf_matrix z, skf_matrix y) {
  SKF_TRY(skf_rotate(factor, true, z));
  SKF_TRY(SKF_RUN(factor->engine, copy, z, y));
  return skf_whiten(factor, false, y);
}

skf_status skf_solve_factor_adjoint(const skf_factor *factor, skf_matrix g, skf_matrix z) {
  SKF_TRY(SKF_RUN(factor->engine, copy, g, z));
  SKF_TRY(skf_whiten(factor, true, z));
  return skf_rotate(factor, false, z);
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
  return fmin(SKF_NULL_NOISE * skf_epsilon(dtype) * factor->norm * factor->inverse_norm, 1e-3);
}
