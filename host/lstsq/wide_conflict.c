#include "lstsq/wide_conflict.h"

#include <float.h>

#include "lstsq/algebra.h"
#include "lstsq/null_space.h"

/* Takes from b what some z reaches, where the rest is to be shortest in the space's units. */
static skf_status keep_unreached(const skf_null_space *space, skf_matrix b) {
  skf_engine *cpu = &space->ctx->cpu;
  skf_mark mark = skf_scratch_mark(space->ctx);
  skf_matrix reached;
  SKF_TRY(skf_scratch_like(space->ctx, SKF_HOST, b, &reached));
  SKF_TRY(SKF_RUN(cpu, rescale, space->units, b, NULL, NULL, reached));
  SKF_TRY(skf_shorten(space, reached));
  SKF_TRY(skf_divide(cpu, space->units, reached, NULL, reached));
  SKF_TRY(SKF_RUN(cpu, add, -1, reached, b));
  skf_scratch_rewind(space->ctx, mark);
  return SKF_OK;
}

/* Clearing the noise from a null vector can tilt it, and then even a b that can be fitted seems to
 * conflict. Where the conflict and b differ in the true null space, only b's part there is used. */
static skf_status correct_conflict(const skf_null_space *space, skf_dtype dtype,
                                   skf_wide_system *system) {
  skf_engine *cpu = &space->ctx->cpu;
  skf_matrix b = system->b, null = system->factor.null, reached, shares;
  SKF_TRY(skf_clone(cpu->ctx, SKF_HOST, b, &reached));
  SKF_TRY(skf_work_matrix(cpu, null.cols, b.cols, b.dtype, &shares));
  SKF_TRY(SKF_RUN(cpu, add, -1, system->conflict, reached));
  SKF_TRY(SKF_RUN(cpu, multiply, 1, null, true, reached, 0, shares));
  for (int64_t j = 0; j < b.cols; j++) {
    if (skf_column_length(shares, j) <= skf_rank_tolerance(dtype) * skf_column_length(b, j))
      continue;
    skf_matrix share = skf_col_range(shares, j, 1);
    skf_matrix conflict = skf_col_range(system->conflict, j, 1);
    SKF_TRY(SKF_RUN(cpu, multiply, 1, null, true, skf_col_range(b, j, 1), 0, share));
    SKF_TRY(SKF_RUN(cpu, multiply, 1, null, false, share, 0, conflict));
    SKF_TRY(keep_unreached(space, conflict));
  }
  return SKF_OK;
}

/* Units that are alike do not magnify the noise in a null vector, so it is then left there. */
static double noise_to_clear(const skf_factor *factor, skf_dtype dtype, const double *units) {
  const double alike = 4;
  double least = INFINITY, most = 0;
  for (int64_t i = 0; i < factor->r.cols; i++) {
    least = fmin(least, units[i]);
    most = fmax(most, units[i]);
  }
  return most <= alike * least ? 0 : skf_null_noise(factor, dtype);
}

static skf_status measure_magnification(const skf_null_space *space, skf_wide_system *system) {
  skf_engine *cpu = &space->ctx->cpu;
  skf_matrix null = system->factor.null, shares, probe;
  SKF_TRY(skf_work_matrix(cpu, null.cols, 1, null.dtype, &shares));
  SKF_TRY(skf_work_matrix(cpu, null.rows, 1, null.dtype, &probe));
  SKF_TRY(skf_set_irregular(cpu, shares));
  SKF_TRY(SKF_RUN(cpu, multiply, 1, null, false, shares, 0, probe));
  SKF_TRY(keep_unreached(space, probe));
  skf_raise(&system->magnification, skf_column_length(probe, 0) / skf_column_length(shares, 0));
  return SKF_OK;
}

static void measure_fragility(const skf_null_space *space, skf_wide_system *system) {
  const double *units = space->units;
  int64_t m = system->b.rows;
  double lightest = INFINITY;
  for (int64_t j = 0; j < space->basis.cols; j++)
    for (int64_t i = 0; i < m; i++)
      if (skf_get(space->basis, i, j) != 0) lightest = fmin(lightest, units[i]);
  for (int64_t j = 0; j < system->b.cols; j++)
    for (int64_t i = 0; i < m; i++) {
      double entry = cabs(skf_get(system->conflict, i, j));
      if (entry > 4 * DBL_EPSILON * cabs(skf_get(system->b, i, j)))
        system->fragility[j] = hypot(system->fragility[j], entry * pow(units[i] / lightest, 2));
    }
}

skf_status skf_find_conflict(skf_dtype dtype, skf_wide_system *system) {
  skf_context *ctx = system->factor.engine->ctx;
  int64_t m = system->b.rows;
  int *exponents;
  double *units;
  SKF_TRY(skf_scratch_doubles(ctx, m, &units));
  SKF_TRY(skf_scratch(ctx, SKF_HOST, m * sizeof(int), (void **)&exponents));
  for (int64_t i = 0; i < m; i++) {
    units[i] = system->factor.dead[i] ? 1 : system->roots[i] * skf_row_mantissa(system, i);
    exponents[i] = skf_row_exponent(system, i);
  }
  skf_centre_units(m, exponents, units);
  skf_null_space space;
  double noise = noise_to_clear(&system->factor, dtype, units);
  SKF_TRY(skf_open_null_space(&system->factor, units, noise, &space));
  SKF_TRY(skf_clone(ctx, SKF_HOST, system->b, &system->conflict));
  SKF_TRY(keep_unreached(&space, system->conflict));
  if (noise > 0) SKF_TRY(correct_conflict(&space, dtype, system));
  measure_fragility(&space, system);
  return measure_magnification(&space, system);
}
