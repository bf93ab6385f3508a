#include "lstsq/null_space.h"

#include <math.h>

#include "common/cpu_algebra.h"
#include "common/vectors.h"
#include "lstsq/algebra.h"

/* A plain projection would magnify the rounding in a null vector by the ratio of the units, and so
 * move the fit. In echelon form, rounding can be told from a dependency and set to zero. */

static double magnitude(const double *vector, int64_t row, int64_t parts) {
  return parts == 1 ? fabs(vector[row]) : fabs(vector[2 * row]) + fabs(vector[2 * row + 1]);
}

/* Rounding moves a row of the null vectors in proportion to the length of that row of the
 * pseudo-inverse, which a few products estimate. So ill-conditioning among other columns hides no
 * dependency. But the rows that take part in one pass their noise on to each other. */
static skf_status find_noise(const skf_factor *factor, double most, double *noise) {
  enum { PROBES = 4 };
  skf_engine *engine = factor->engine;
  skf_mark mark = skf_scratch_mark(engine->ctx);
  int64_t n = factor->r.cols;
  skf_matrix probes;
  double *shares, passed = 0;
  SKF_TRY(skf_scratch_doubles(engine->ctx, n, &shares));
  SKF_TRY(skf_work_matrix(engine, n * PROBES, 1, factor->r.dtype, &probes));
  SKF_TRY(skf_set_irregular(engine, probes));
  probes.rows = probes.ld = n;
  probes.cols = PROBES;
  SKF_TRY(skf_whiten(factor, false, probes));
  SKF_TRY(skf_row_norms(engine->ctx, probes, noise));
  SKF_TRY(skf_row_norms(engine->ctx, factor->null, shares));
  for (int64_t i = 0; i < n; i++) {
    noise[i] = most * fmin(PROBES * (noise[i] + 1) / factor->inverse_norm, 1);
    if (shares[i] > noise[i]) passed = fmax(passed, noise[i]);
  }
  for (int64_t i = 0; i < n; i++)
    if (shares[i] > noise[i]) noise[i] = passed;
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

static void drop_noise(skf_matrix null, int64_t col, const double *noise) {
  double *vector = skf_address(null, 0, col), largest = 0;
  int64_t parts = skf_parts(null.dtype);
#pragma omp simd reduction(max : largest)
  for (int64_t i = 0; i < null.rows; i++) {
    double size = magnitude(vector, i, parts);
    largest = size > largest ? size : largest;
  }
  for (int64_t i = 0; i < null.rows; i++) {
    double keep = magnitude(vector, i, parts) < noise[i] * largest ? 0 : 1;
    vector[parts * i] *= keep;
    if (parts == 2) vector[2 * i + 1] *= keep;
  }
}

/* Column `to` = keep times itself + factor times column `from`, which may be the same. */
static void combine(skf_matrix null, double keep, int64_t to, double complex factor, int64_t from) {
  const double *in = skf_address(null, 0, from);
  double *out = skf_address(null, 0, to), real = creal(factor), imaginary = cimag(factor);
  if (!skf_is_complex(null.dtype)) {
    for (int64_t i = 0; i < null.rows; i++) out[i] = keep * out[i] + real * in[i];
    return;
  }
  for (int64_t i = 0; i < 2 * null.rows; i += 2) {
    double first = in[i], second = in[i + 1];
    out[i] = keep * out[i] + (real * first - imaginary * second);
    out[i + 1] = keep * out[i + 1] + (real * second + imaginary * first);
  }
}

/* A vector's largest entry in these units, unless its pivot is nearly as good. */
static int64_t better_pivot(skf_matrix null, int64_t col, int64_t pivot, const double *units) {
  const double *vector = skf_address(null, 0, col);
  int64_t parts = skf_parts(null.dtype);
  double best = 4 * magnitude(vector, pivot, parts) / units[pivot];
  for (int64_t i = 0; i < null.rows; i++) {
    double size = magnitude(vector, i, parts) / units[i];
    if (!(size > best)) continue;
    pivot = i;
    best = size;
  }
  return pivot;
}

/* Steps of Gauss-Jordan, from one echelon form to another. */
static skf_status exchange_pivots(const skf_null_space *space, const double *noise) {
  skf_matrix null = space->basis;
  for (int64_t j = 0; j < null.cols; j++) {
    int64_t pivot = better_pivot(null, j, space->pivots[j], space->units);
    if (pivot == space->pivots[j]) continue;
    SKF_TRY(skf_poll(space->ctx));
    space->pivots[j] = pivot;
    combine(null, 0, j, 1 / skf_get(null, pivot, j), j);
    skf_set(null, pivot, j, 1);
    for (int64_t other = 0; other < null.cols; other++) {
      double complex multiple = skf_get(null, pivot, other);
      if (other == j || multiple == 0) continue;
      combine(null, 1, other, -multiple, j);
      drop_noise(null, other, noise);
    }
  }
  return SKF_OK;
}

static void gather_rows(skf_matrix from, const int64_t *rows, skf_matrix to) {
  int shift = skf_is_complex(to.dtype);
  for (int64_t col = 0; col < to.cols; col++) {
    const double *in = skf_address(from, 0, col);
    double *out = skf_address(to, 0, col);
    for (int64_t i = 0; i < to.rows << shift; i++)
      out[i] = in[(rows[i >> shift] << shift) + (i & shift)];
  }
}

static skf_status gather_rest(skf_null_space *space) {
  skf_matrix basis = space->basis;
  int64_t count = 0, *others;
  SKF_TRY(skf_scratch(space->ctx, SKF_HOST, basis.rows * sizeof *others, (void **)&others));
  for (int64_t i = 0; i < basis.rows; i++) others[i] = i;
  for (int64_t j = 0; j < basis.cols; j++) others[space->pivots[j]] = -1;
  for (int64_t i = 0; i < basis.rows; i++)
    if (others[i] >= 0) others[count++] = i;
  space->others = others;
  SKF_TRY(skf_work_matrix(&space->ctx->cpu, count, basis.cols, basis.dtype, &space->rest));
  gather_rows(basis, others, space->rest);
  return SKF_OK;
}

static bool is_wide(skf_matrix m) { return m.rows < m.cols; }

static skf_status factor_rest(skf_null_space *space) {
  skf_engine *cpu = &space->ctx->cpu;
  skf_matrix tall = space->rest;
  int64_t side = skf_min(tall.rows, tall.cols);
  SKF_TRY(skf_work_matrix(cpu, side, side, tall.dtype, &space->cholesky));
  skf_mark mark = skf_scratch_mark(space->ctx);
  if (is_wide(space->rest)) {
    SKF_TRY(skf_work_matrix(cpu, tall.cols, side, tall.dtype, &tall));
    SKF_TRY(cpu->ops->vectors->convert(cpu->state, skf_transposed(space->rest), true, tall));
  }
  SKF_TRY(skf_set_identity(cpu, 1, space->cholesky));
  SKF_TRY(SKF_RUN(cpu, multiply, 1, tall, true, tall, 1, space->cholesky));
  skf_scratch_rewind(space->ctx, mark);
  return SKF_RUN(cpu, cholesky, space->cholesky, &space->usable);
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

skf_status skf_open_null_space(const skf_factor *factor, const double *units, double most_noise,
                               skf_null_space *space) {
  skf_context *ctx = space->ctx = factor->engine->ctx;
  space->units = units;
  int64_t n = factor->null.rows, nullity = factor->nullity;
  SKF_TRY(skf_clone(ctx, SKF_HOST, factor->null, &space->basis));
  SKF_TRY(skf_scratch(ctx, SKF_HOST, nullity * sizeof(int64_t), (void **)&space->pivots));
  double *noise;
  SKF_TRY(skf_scratch_doubles(ctx, n, &noise));
  if (most_noise > 0) SKF_TRY(find_noise(factor, most_noise, noise));

  /* First any stable echelon form, in which noise shows; then the one whose dependent columns are
   * the smallest, as those take the smallest share of the shortest solution's fit. */
  SKF_TRY(skf_cpu_echelon(ctx->cpu.state, space->basis, space->pivots));
  for (int64_t j = 0; j < nullity; j++) drop_noise(space->basis, j, noise);
  SKF_TRY(exchange_pivots(space, noise));
  int shift = skf_is_complex(space->basis.dtype);
  for (int64_t j = 0; j < nullity; j++) {
    double *vector = skf_address(space->basis, 0, j);
    for (int64_t i = 0; i < n << shift; i++)
      if (vector[i] != 0) vector[i] *= units[space->pivots[j]] / units[i >> shift];
  }
  SKF_TRY(gather_rest(space));
  return factor_rest(space);
}

static skf_status solve_by_cholesky(const skf_null_space *space, skf_matrix m) {
  skf_engine *cpu = &space->ctx->cpu;
  SKF_TRY(SKF_RUN(cpu, triangular, SKF_TRIANGLE_SOLVE_ADJOINT, 1, space->cholesky, m));
  return SKF_RUN(cpu, triangular, SKF_TRIANGLE_SOLVE, 1, space->cholesky, m);
}

skf_status skf_clear_pivots(const skf_null_space *space, skf_matrix x) {
  skf_engine *cpu = &space->ctx->cpu;
  skf_mark mark = skf_scratch_mark(space->ctx);
  skf_matrix amounts;
  SKF_TRY(skf_work_matrix(cpu, space->basis.cols, x.cols, x.dtype, &amounts));
  gather_rows(x, space->pivots, amounts);
  SKF_TRY(SKF_RUN(cpu, multiply, -1, space->basis, false, amounts, 1, x));
  skf_scratch_rewind(space->ctx, mark);
  return SKF_OK;
}

skf_status skf_shorten(const skf_null_space *space, skf_matrix x) {
  if (!space->usable) return SKF_OK;
  skf_engine *cpu = &space->ctx->cpu;
  skf_mark mark = skf_scratch_mark(space->ctx);
  skf_matrix amounts, rest;
  SKF_TRY(skf_work_matrix(cpu, space->basis.cols, x.cols, x.dtype, &amounts));
  SKF_TRY(skf_work_matrix(cpu, space->rest.rows, x.cols, x.dtype, &rest));
  /* Clearing the pivots first removes the huge entries exactly, so that nothing cancels later. */
  SKF_TRY(skf_clear_pivots(space, x));
  gather_rows(x, space->others, rest);
  if (is_wide(space->rest)) SKF_TRY(solve_by_cholesky(space, rest));
  SKF_TRY(SKF_RUN(cpu, multiply, 1, space->rest, true, rest, 0, amounts));
  if (!is_wide(space->rest)) SKF_TRY(solve_by_cholesky(space, amounts));
  SKF_TRY(SKF_RUN(cpu, multiply, -1, space->basis, false, amounts, 1, x));
  skf_scratch_rewind(space->ctx, mark);
  return SKF_OK;
}
