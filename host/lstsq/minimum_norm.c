#include "lstsq/minimum_norm.h"

#include <string.h>

#include "lstsq/algebra.h"

typedef skf_status space_move(const skf_null_space *space, skf_matrix x);

static skf_status move_scaled(const skf_null_space *space, space_move *move, skf_matrix y) {
  skf_engine *cpu = &space->ctx->cpu;
  SKF_TRY(skf_divide(cpu, space->units, y, NULL, y));
  SKF_TRY(move(space, y));
  return SKF_RUN(cpu, rescale, space->units, y, NULL, NULL, y);
}

typedef struct {
  double magnification; /* of an error in y, where that is more than copies of a column cause */
  double tilt;          /* of the space's vectors, away from the null space of r */
} shortening;

/* Tries it on an irregular vector. */
static skf_status probe_shortening(const skf_null_space *space, skf_matrix r, shortening *found) {
  skf_engine *cpu = &space->ctx->cpu;
  double usual = sqrt((double)space->basis.cols);
  skf_matrix probe, move;
  SKF_TRY(skf_work_matrix(cpu, r.rows, 1, r.dtype, &probe));
  SKF_TRY(skf_set_irregular(cpu, probe));
  SKF_TRY(skf_clone(space->ctx, SKF_HOST, probe, &move));
  SKF_TRY(move_scaled(space, skf_shorten, move));
  SKF_TRY(SKF_RUN(cpu, add, -1, probe, move));
  double length = fmax(skf_column_length(move, 0), usual);
  found->magnification = fmax(length / usual / 2, 1);
  SKF_TRY(SKF_RUN(cpu, triangular, SKF_TRIANGLE_MULTIPLY, 1, r, move));
  found->tilt = skf_column_length(move, 0) / length;
  return SKF_OK;
}

/* Clearing its noise tilts a null vector. This takes what lies outside the true null space from the
 * move, and keeps the pivots, which must be exact. */
static skf_status straighten(const skf_factor *factor, const skf_null_space *space, skf_matrix move,
                             skf_matrix best) {
  skf_context *ctx = space->ctx;
  skf_matrix tilt;
  SKF_TRY(skf_in_memory(ctx, factor->r.memory, move, &tilt));
  SKF_TRY(skf_subtract_null_part(factor, tilt, tilt));
  SKF_TRY(skf_on_host(ctx, tilt, &tilt));
  SKF_TRY(move_scaled(space, skf_clear_pivots, tilt));
  return SKF_RUN(&ctx->cpu, add, -1, tilt, best);
}

/* Replaces each column that is not yet `shortest`, if some straightening keeps its fit. */
static skf_status try_shortening(const skf_solution *solution, const skf_null_space *space,
                                 skf_dtype dtype, skf_matrix x, bool *shortest) {
  const int most_rounds = 5;
  const skf_factor *factor = &solution->factor;
  skf_context *ctx = space->ctx;
  skf_engine *cpu = &ctx->cpu;
  double *lengths, *changes, *tilts;
  shortening probed;
  skf_matrix y, best, move, change, r;
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, x, &y));
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, x, &move));
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, x, &change));
  SKF_TRY(skf_scratch_doubles(ctx, x.cols, &lengths));
  SKF_TRY(skf_scratch_doubles(ctx, x.cols, &changes));
  SKF_TRY(skf_scratch_doubles(ctx, x.cols, &tilts));
  SKF_TRY(skf_on_host(ctx, factor->r, &r));
  SKF_TRY(SKF_RUN(cpu, rescale, factor->lengths, x, NULL, NULL, y));
  SKF_TRY(SKF_RUN(cpu, column_norms, y, lengths));
  SKF_TRY(skf_clone(ctx, SKF_HOST, y, &best));
  SKF_TRY(move_scaled(space, skf_shorten, best));
  SKF_TRY(probe_shortening(space, r, &probed));
  for (int round = 0; round < most_rounds && memchr(shortest, false, x.cols); round++) {
    if (round) SKF_TRY(straighten(factor, space, move, best));
    SKF_TRY(SKF_RUN(cpu, copy, best, move));
    SKF_TRY(SKF_RUN(cpu, add, -1, y, move));
    SKF_TRY(SKF_RUN(cpu, copy, move, change));
    SKF_TRY(SKF_RUN(cpu, triangular, SKF_TRIANGLE_MULTIPLY, 1, r, change));
    SKF_TRY(SKF_RUN(cpu, column_norms, change, changes));
    for (int64_t j = 0; j < x.cols; j++) {
      double allowed =
          factor->norm * skf_allowed_shift(dtype, lengths[j], skf_column_length(best, j));
      if (!round) tilts[j] = fmax(skf_relative(changes[j], lengths[j]), probed.tilt);
      if (shortest[j] || !(changes[j] <= allowed)) continue;
      shortest[j] = true;
      SKF_TRY(skf_divide(cpu, factor->lengths, skf_col_range(best, j, 1), NULL,
                         skf_col_range(x, j, 1)));
      /* Cutting the rank changes A by up to its limit, the move changes the fit, and the pivots
       * came from tilted vectors. */
      double cut = skf_rank_tolerance(dtype) * factor->norm;
      solution->errors[j] +=
          factor->inverse_norm * (cut + skf_relative(changes[j], lengths[j])) + tilts[j];
      solution->errors[j] *= probed.magnification;
    }
  }
  return SKF_OK;
}

/* If the spectrum has no gap, only the uncleaned null vectors may keep the fit, or none may. */
skf_status skf_minimise_norm(const skf_solution *solution, const double *units, skf_dtype dtype,
                             skf_matrix x, skf_null_space *space, bool *minimal) {
  skf_context *ctx = solution->factor.engine->ctx;
  const double noises[] = {skf_null_noise(&solution->factor, dtype), 0};
  bool *shortest, all = false;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, x.cols * sizeof *shortest, (void **)&shortest));
  memset(shortest, 0, x.cols * sizeof *shortest);
  skf_mark mark = skf_scratch_mark(ctx);
  for (int i = 0; i < 2 && !all; i++) {
    skf_scratch_rewind(ctx, mark);
    SKF_TRY(skf_open_null_space(&solution->factor, units, noises[i], space));
    if (space->usable) SKF_TRY(try_shortening(solution, space, dtype, x, shortest));
    all = !memchr(shortest, false, x.cols);
  }
  *minimal &= all;
  return SKF_OK;
}
