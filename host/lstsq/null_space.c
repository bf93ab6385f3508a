#include "lstsq/null_space.h"

#include <math.h>

#include "lstsq/algebra.h"

/* A plain projection would magnify the rounding in a null vector by the ratio of the units, and so
 * move the fit. In echelon form, rounding can be told from a dependency and set to zero. */

typedef struct {
  double complex *entries; /* column-major */
  int64_t rows, cols;
} basis;

static void drop_noise(double complex *vector, int64_t rows, double noise) {
  double largest = 0;
  for (int64_t i = 0; i < rows; i++)
    if (skf_magnitude(vector[i]) > largest) largest = skf_magnitude(vector[i]);
  for (int64_t i = 0; i < rows; i++)
    if (skf_magnitude(vector[i]) < noise * largest) vector[i] = 0;
}

static int64_t largest_entry(const double complex *vector, int64_t rows, const double *units) {
  int64_t best = 0;
  double best_size = 0;
  for (int64_t i = 0; i < rows; i++) {
    double size = units ? skf_magnitude(vector[i]) / units[i] : skf_magnitude(vector[i]);
    if (size > best_size) {
      best = i;
      best_size = size;
    }
  }
  return best;
}

/* Gauss-Jordan. Each pivot is its vector's largest entry; given units, the largest in those, and
 * `pivots` comes from an earlier call. */
static void eliminate(basis null, const double *units, double noise, int64_t *pivots) {
  for (int64_t j = 0; j < null.cols; j++) {
    double complex *vector = null.entries + j * null.rows;
    int64_t pivot = largest_entry(vector, null.rows, units);
    /* An earlier pivot that is nearly as good costs nothing to keep. */
    if (units && 4 * skf_magnitude(vector[pivots[j]]) / units[pivots[j]] >=
                     skf_magnitude(vector[pivot]) / units[pivot])
      pivot = pivots[j];
    pivots[j] = pivot;
    double complex reciprocal = 1 / vector[pivot];
    for (int64_t i = 0; i < null.rows; i++) vector[i] *= reciprocal;
    vector[pivot] = 1;
    for (int64_t k = 0; k < null.cols; k++) {
      double complex *other = null.entries + k * null.rows, multiple = other[pivot];
      if (k == j || multiple == 0) continue;
      for (int64_t i = 0; i < null.rows; i++) other[i] -= multiple * vector[i];
      if (noise > 0) drop_noise(other, null.rows, noise);
    }
  }
}

void skf_centre_units(int64_t count, const int *exponents, double *units) {
  int64_t low = INT32_MAX, high = INT32_MIN;
  for (int64_t i = 0; i < count; i++) {
    low = skf_min(low, ilogb(units[i]) + exponents[i]);
    high = skf_max(high, ilogb(units[i]) + exponents[i]);
  }
  for (int64_t i = 0; i < count; i++)
    units[i] = ldexp(units[i], exponents[i] - (int)(low + high) / 2);
}

skf_status skf_open_null_space(const skf_factor *factor, const double *units, double noise,
                               skf_null_space *space) {
  skf_context *ctx = space->ctx = factor->engine->ctx;
  space->units = units;
  int64_t n = factor->null.rows, nullity = factor->nullity;
  SKF_TRY(skf_clone(ctx, SKF_HOST, factor->null, &space->basis));
  SKF_TRY(skf_scratch(ctx, SKF_HOST, nullity * sizeof(int64_t), (void **)&space->pivots));
  SKF_TRY(skf_work_matrix(&ctx->cpu, nullity, nullity, factor->null.dtype, &space->cholesky));
  skf_mark mark = skf_scratch_mark(ctx);
  skf_matrix promoted;
  SKF_TRY(skf_work_matrix(&ctx->cpu, n, nullity, SKF_COMPLEX128, &promoted));
  SKF_TRY(skf_store(ctx, space->basis, promoted));

  /* First any stable echelon form, in which noise shows; then the one whose dependent columns are
   * the smallest, as those take the smallest share of the shortest solution's fit. */
  basis null = {promoted.data, n, nullity};
  eliminate(null, NULL, 0, space->pivots);
  for (int64_t j = 0; j < nullity; j++) drop_noise(null.entries + j * n, n, noise);
  eliminate(null, units, noise, space->pivots);
  for (int64_t j = 0; j < nullity; j++)
    for (int64_t i = 0; i < n; i++) {
      double complex entry = null.entries[i + j * n];
      skf_set(space->basis, i, j, entry == 0 ? 0 : entry * (units[space->pivots[j]] / units[i]));
    }
  skf_scratch_rewind(ctx, mark);
  SKF_TRY(SKF_RUN(&ctx->cpu, multiply, 1, space->basis, true, space->basis, 0, space->cholesky));
  space->usable = true;
  return SKF_RUN(&ctx->cpu, cholesky, space->cholesky, &space->usable);
}

skf_status skf_shorten(const skf_null_space *space, skf_matrix x) {
  if (!space->usable) return SKF_OK;
  skf_engine *cpu = &space->ctx->cpu;
  skf_mark mark = skf_scratch_mark(space->ctx);
  skf_matrix amounts;
  SKF_TRY(skf_work_matrix(cpu, space->basis.cols, x.cols, x.dtype, &amounts));
  /* Clearing the pivots first removes the huge entries exactly, so that nothing cancels later. */
  for (int64_t col = 0; col < x.cols; col++)
    for (int64_t j = 0; j < amounts.rows; j++)
      skf_set(amounts, j, col, skf_get(x, space->pivots[j], col));
  SKF_TRY(SKF_RUN(cpu, multiply, -1, space->basis, false, amounts, 1, x));
  SKF_TRY(SKF_RUN(cpu, multiply, 1, space->basis, true, x, 0, amounts));
  SKF_TRY(SKF_RUN(cpu, triangular, SKF_TRIANGLE_SOLVE_ADJOINT, 1, space->cholesky, amounts));
  SKF_TRY(SKF_RUN(cpu, triangular, SKF_TRIANGLE_SOLVE, 1, space->cholesky, amounts));
  SKF_TRY(SKF_RUN(cpu, multiply, -1, space->basis, false, amounts, 1, x));
  skf_scratch_rewind(space->ctx, mark);
  return SKF_OK;
}
