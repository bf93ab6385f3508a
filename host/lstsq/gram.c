#include "lstsq/gram.h"

#include <float.h>
#include <math.h>

#include "lstsq/algebra.h"
#include "lstsq/deflate.h"
#include "lstsq/passes.h"

skf_status skf_open_gram(const skf_factor *factor, skf_gram *gram) {
  skf_context *ctx = factor->engine->ctx;
  *gram = (skf_gram){0};
  SKF_TRY(skf_scratch_like(ctx, factor->r.memory, factor->r, &gram->p));
  SKF_TRY(skf_scratch_like(ctx, factor->r.memory, factor->r, &gram->h));
  SKF_TRY(skf_scratch_like(ctx, factor->r.memory, factor->r, &gram->c));
  SKF_TRY(skf_scratch_doubles(ctx, factor->r.cols, &gram->squares));
  return skf_scratch_doubles(ctx, factor->r.cols, &gram->lengths);
}

skf_status skf_gram_pass(skf_source *source, skf_gram *gram, skf_pass pass) {
  pass.gram = gram->h;
  if (gram->preconditioned) pass.preconditioner = gram->p;
  SKF_TRY(skf_run_pass(source, pass));
  return skf_read_diagonal(source->engine->ctx, gram->h, gram->squares);
}

/* Sets inverse_norm to infinity if the shifted matrix is not positive definite. */
static skf_status try_cholesky(skf_engine *engine, skf_gram *gram) {
  skf_mark mark = skf_scratch_mark(engine->ctx);
  double *shifts;
  bool factored = true;
  SKF_TRY(skf_constant_vector(engine->ctx, gram->h.cols, gram->shift, &shifts));
  SKF_TRY(SKF_RUN(engine, rescale, NULL, gram->h, NULL, shifts, gram->c));
  skf_scratch_rewind(engine->ctx, mark);
  SKF_TRY(SKF_RUN(engine, cholesky, gram->c, &factored));
  gram->inverse_norm = INFINITY;
  return factored ? skf_estimate_inverse_norm(engine, gram->c, &gram->inverse_norm) : SKF_OK;
}

/* Cholesky can succeed on rounding alone, so its smallest eigenvalue must clear the shift too. */
static skf_status shifted_cholesky(skf_engine *engine, skf_gram *gram) {
  double h_norm;
  SKF_TRY(skf_estimate_norm(engine, gram->h, &h_norm));
  gram->norm = sqrt(h_norm);
  double least = 4 * DBL_EPSILON * h_norm;
  for (gram->shift = 0; gram->shift < h_norm; gram->shift = fmax(4 * gram->shift, least)) {
    SKF_TRY(try_cholesky(engine, gram));
    double floor = gram->shift > 0 ? gram->shift / 2 : least;
    if (floor * gram->inverse_norm * gram->inverse_norm < 1) return SKF_OK;
  }
  return skf_fail(engine->ctx, SKF_DEVICE_ERROR, "a Gram matrix could not be factored");
}

static skf_status equilibrate(skf_engine *engine, skf_gram *gram, const double *dead) {
  skf_mark mark = skf_scratch_mark(engine->ctx);
  double *factors;
  SKF_TRY(skf_scratch_doubles(engine->ctx, gram->h.cols, &factors));
  for (int64_t j = 0; j < gram->h.cols; j++) {
    gram->lengths[j] = gram->squares[j] > 0x1p-900 ? sqrt(gram->squares[j]) : 1;
    factors[j] = dead[j] ? 0 : 1 / gram->lengths[j];
  }
  SKF_TRY(SKF_RUN(engine, rescale, factors, gram->h, factors, dead, gram->h));
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

/* Moving the column lengths of M P^-1 into P is what rescues a P from a misleading sample. */
static skf_status multiply_factors(skf_gram *gram, skf_factor *factor) {
  skf_engine *engine = factor->engine;
  SKF_TRY(SKF_RUN(engine, rescale, gram->lengths, gram->p, NULL, NULL, gram->p));
  SKF_TRY(SKF_RUN(engine, copy, gram->p, factor->r));
  SKF_TRY(SKF_RUN(engine, triangular, SKF_TRIANGLE_MULTIPLY, 1, gram->c, factor->r));
  SKF_TRY(skf_normalise_factor(factor, factor->r));
  SKF_TRY(skf_divide(engine, NULL, gram->p, factor->lengths, gram->p));
  skf_mark mark = skf_scratch_mark(engine->ctx);
  double *ratios;
  SKF_TRY(skf_scratch_doubles(engine->ctx, gram->p.cols, &ratios));
  SKF_TRY(SKF_RUN(engine, column_norms, gram->p, ratios));
  for (int64_t j = 0; j < gram->p.cols; j++)
    gram->growth = ratios[j] > 0 ? fmax(gram->growth, ratios[j]) : INFINITY;
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

skf_status skf_factor_gram(skf_gram *gram, skf_factor *factor) {
  SKF_TRY(equilibrate(factor->engine, gram, factor->dead));
  SKF_TRY(shifted_cholesky(factor->engine, gram));
  gram->growth = 1;
  if (gram->preconditioned) return multiply_factors(gram, factor);
  for (int64_t j = 0; j < gram->c.cols; j++) factor->lengths[j] = gram->lengths[j];
  factor->norm = gram->norm;
  factor->inverse_norm = gram->inverse_norm;
  return SKF_RUN(factor->engine, copy, gram->c, factor->r);
}

double skf_gram_noise(const skf_gram *gram) {
  return DBL_EPSILON * gram->norm * gram->norm + gram->shift;
}

skf_status skf_precondition(skf_gram *gram, const skf_factor *factor) {
  gram->preconditioned = true;
  SKF_TRY(SKF_RUN(factor->engine, copy, factor->r, gram->p));
  SKF_TRY(skf_deflate(factor->engine->ctx, gram->p));
  return SKF_RUN(factor->engine, rescale, NULL, gram->p, factor->lengths, NULL, gram->p);
}

static skf_status factor_by_passes(skf_source *source, const double *scale, double limit,
                                   int most_passes, skf_factor *factor, bool *usable, int *reads) {
  skf_mark mark = skf_scratch_mark(factor->engine->ctx);
  skf_gram gram;
  SKF_TRY(skf_open_gram(factor, &gram));
  skf_matrix none = skf_col_range(gram.c, 0, 0);
  skf_pass pass = {.kind = SKF_PASS_GRAM, .scale = scale, .x = none, .gradient = none};
  *usable = true;
  for (int passes = 1;; passes++) {
    SKF_TRY(skf_gram_pass(source, &gram, pass));
    ++*reads;
    for (int64_t j = 0; j < source->unknowns; j++) {
      if (passes == 1) factor->dead[j] = gram.squares[j] == 0;
      *usable &= passes == 1 ? factor->dead[j] || skf_squares_in_range(gram.squares[j])
                             : isfinite(gram.squares[j]) != 0;
    }
    if (!*usable) break;
    SKF_TRY(skf_factor_gram(&gram, factor));
    bool accurate = gram.shift == 0 && gram.norm * gram.inverse_norm < limit;
    if (most_passes == 1) *usable = accurate;
    if (accurate || passes == most_passes) break;
    SKF_TRY(skf_precondition(&gram, factor));
  }
  skf_scratch_rewind(factor->engine->ctx, mark);
  return SKF_OK;
}

skf_status skf_cholesky_qr(skf_source *source, const double *scale, double limit,
                           skf_factor *factor, bool *usable, int *reads) {
  return factor_by_passes(source, scale, limit, 3, factor, usable, reads);
}

skf_status skf_plain_cholesky(skf_source *source, double limit, skf_factor *factor, bool *usable) {
  return factor_by_passes(source, NULL, limit, 1, factor, usable, &(int){0});
}
