#include "lstsq/correction.h"

#include <math.h>

#include "lstsq/algebra.h"

/* The vectors lie side by side, so that one operation measures them all. */
enum { START, Y, STEP, EXPLAINED, MOVED, FITTED, VECTORS };

skf_status skf_open_correction(const skf_factor *factor, int64_t targets, skf_correction *step) {
  skf_engine *engine = factor->engine;
  SKF_TRY(skf_work_matrix(engine, factor->r.cols, targets, factor->r.dtype, &step->gradient));
  SKF_TRY(skf_scratch_doubles(engine->ctx, targets, &step->squares));
  SKF_TRY(skf_scratch_doubles(engine->ctx, VECTORS * targets, &step->start));
  step->y = step->start + Y * targets;
  step->step = step->start + STEP * targets;
  step->explained = step->start + EXPLAINED * targets;
  step->moved = step->start + MOVED * targets;
  step->fitted = step->start + FITTED * targets;
  return SKF_OK;
}

skf_status skf_correct(const skf_gram *gram, const skf_factor *factor, skf_correction *step,
                       skf_matrix x) {
  skf_engine *engine = factor->engine;
  skf_mark mark = skf_scratch_mark(engine->ctx);
  skf_matrix all, v[VECTORS];
  SKF_TRY(skf_work_matrix(engine, x.rows, VECTORS * x.cols, x.dtype, &all));
  for (int i = 0; i < VECTORS; i++) v[i] = skf_col_range(all, i * x.cols, x.cols);

  SKF_TRY(skf_divide(engine, gram->lengths, step->gradient, NULL, v[EXPLAINED]));
  SKF_TRY(SKF_RUN(engine, triangular, SKF_TRIANGLE_SOLVE_ADJOINT, 1, gram->c, v[EXPLAINED]));
  SKF_TRY(skf_solve_factor(factor, v[EXPLAINED], v[STEP]));
  SKF_TRY(SKF_RUN(engine, copy, v[STEP], v[MOVED]));
  if (gram->preconditioned)
    SKF_TRY(SKF_RUN(engine, triangular, SKF_TRIANGLE_MULTIPLY, 1, gram->p, v[MOVED]));

  SKF_TRY(SKF_RUN(engine, rescale, factor->lengths, x, NULL, NULL, v[START]));
  SKF_TRY(skf_subtract_null_part(factor, v[START], v[STEP]));
  SKF_TRY(skf_divide(engine, factor->lengths, v[STEP], NULL, v[Y]));
  SKF_TRY(SKF_RUN(engine, add, 1, v[Y], x));
  SKF_TRY(SKF_RUN(engine, rescale, factor->lengths, x, NULL, NULL, v[Y]));
  SKF_TRY(SKF_RUN(engine, multiply, 1, factor->r, false, v[Y], 0, v[FITTED]));
  SKF_TRY(SKF_RUN(engine, column_norms, all, step->start));
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

skf_fit_lengths skf_corrected_fit(const skf_factor *factor, const skf_correction *step,
                                  int64_t target) {
  double explained = step->explained[target];
  double residual = sqrt(fmax(step->squares[target] - explained * explained, 0));
  double size = factor->norm * step->y[target] + hypot(step->fitted[target], residual);
  return (skf_fit_lengths){.y = step->y[target], .residual = residual, .size = size};
}
