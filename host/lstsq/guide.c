#include "lstsq/guide.h"

#include <float.h>

#include "lstsq/algebra.h"
#include "lstsq/factor.h"
#include "lstsq/passes.h"

/* The largest |H|, and the average share of H in each direction that calls for a new guide. */
static const double most_gain = 16, most_spent = 4;

/* Damping makes P invertible. It enters the error as eps times its square, so far below eps^2. */
static const double damping = 0x1p-36;

static skf_status measure_condition(skf_engine *algebra, skf_matrix r, double *condition) {
  skf_factor factor;
  SKF_TRY(skf_open_factor(algebra, r.cols, r.dtype, &factor));
  SKF_TRY(skf_normalise_factor(&factor, r));
  SKF_TRY(skf_measure_factor(&factor));
  *condition = factor.norm * factor.inverse_norm;
  return SKF_OK;
}

skf_status skf_aim_guide(skf_engine *algebra, const skf_triangle *seen, skf_guide *guide) {
  skf_context *ctx = algebra->ctx;
  guide->ready = false;
  if (!seen->filled) return SKF_OK;
  skf_mark mark = skf_scratch_mark(ctx);
  int64_t n = seen->top.rows, width = seen->top.cols;
  skf_matrix stack;
  double *diagonal;
  SKF_TRY(skf_work_matrix(algebra, 2 * width, width, seen->top.dtype, &stack));
  SKF_TRY(skf_scratch_doubles(ctx, width, &diagonal));
  SKF_TRY(skf_copy(ctx, seen->top, skf_row_range(stack, 0, n)));
  SKF_TRY(SKF_RUN(algebra, column_norms, skf_row_range(stack, 0, n), diagonal));
  bool in_range = true;
  for (int64_t j = 0; j < width; j++) {
    double residual = j < n ? 0 : seen->residuals[j - n];
    diagonal[j] = seen->maxima[j] == 0 ? 1 : hypot(diagonal[j], residual);
    in_range &= skf_squares_in_range(diagonal[j] * diagonal[j]);
    diagonal[j] = hypot(damping * diagonal[j], residual);
    guide->maxima[j] = seen->maxima[j];
  }
  if (in_range) {
    SKF_TRY(skf_set_zero(algebra, skf_row_range(stack, n, width - n)));
    SKF_TRY(skf_set_diagonal(algebra, diagonal, skf_row_range(stack, width, width)));
    SKF_TRY(skf_reflect_stacked(algebra, stack));
    SKF_TRY(skf_copy(ctx, skf_row_range(stack, 0, width), guide->p));
    SKF_TRY(measure_condition(algebra, skf_part(stack, 0, 0, n, n), &guide->condition));
  }
  guide->ready = in_range;
  guide->spent = 0;
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

/* Sums of squares cannot tell zeros from tiny entries, so columns of zeros cost a look. */
static skf_status check_dead_columns(const skf_source *source, const skf_guide *guide,
                                     const skf_rows *block, bool *still_dead) {
  bool any = false;
  for (int64_t j = 0; j < guide->p.cols; j++) any |= guide->maxima[j] == 0;
  *still_dead = true;
  if (!any) return SKF_OK;
  double *maxima;
  int64_t used_rows = 0;
  SKF_TRY(skf_scratch_doubles(source->engine->ctx, guide->p.cols, &maxima));
  SKF_TRY(skf_inspect_block(source, block, maxima, &used_rows));
  for (int64_t j = 0; j < guide->p.cols; j++) *still_dead &= guide->maxima[j] != 0 || !maxima[j];
  return SKF_OK;
}

/* The block as a source with these sizes. */
static skf_matrix_source source_of(const skf_source *source, const skf_rows *block,
                                   int64_t unknowns, int64_t targets) {
  skf_matrix_source rows = skf_work_source(source->engine, block->a, source->budget / 3);
  rows.whole = *block;
  rows.source.unknowns = unknowns;
  rows.source.targets = targets;
  return rows;
}

/* With M well conditioned, P^-1 can be applied to the sums, which halves the work. Only the fit is
 * taken out of T row by row, so that its residual does not cancel. For one target, on the host. */
static skf_status sum_plainly(const skf_source *source, const skf_guide *guide,
                              const skf_rows *block, skf_pass pass) {
  skf_engine *cpu = &source->engine->ctx->cpu;
  int64_t n = source->unknowns;
  skf_matrix h = pass.gram, p, sums;
  double squares;
  SKF_TRY(skf_clone(cpu->ctx, SKF_HOST, guide->p, &p));
  SKF_TRY(skf_scratch_like(cpu->ctx, SKF_HOST, h, &sums));
  pass.x = skf_part(p, 0, n, n, 1);
  pass.gram = skf_part(sums, 0, 0, n, n);
  pass.gradient = skf_part(sums, 0, n, n, 1);
  pass.squares = &squares;
  SKF_TRY(SKF_RUN(cpu, triangular, SKF_TRIANGLE_SOLVE, 1, skf_part(p, 0, 0, n, n), pass.x));
  skf_matrix_source rows = source_of(source, block, n, 1);
  SKF_TRY(skf_run_pass(&rows.source, pass));

  for (int64_t j = 0; j < n; j++) skf_set(sums, n, j, conj(skf_get(sums, j, n)));
  skf_set(sums, n, n, squares);
  SKF_TRY(skf_set_zero(cpu, pass.x));
  SKF_TRY(SKF_RUN(cpu, triangular, SKF_TRIANGLE_SOLVE_ADJOINT, 1, p, sums));
  for (int64_t j = 0; j <= n; j++)
    for (int64_t i = 0; i <= n; i++) skf_set(h, i, j, conj(skf_get(sums, j, i)));
  return SKF_RUN(cpu, triangular, SKF_TRIANGLE_SOLVE_ADJOINT, 1, p, h);
}

/* The CPU's pass takes T as further columns of M where it lies. A GPU needs them side by side. */
static skf_status sum_preconditioned(const skf_source *source, const skf_guide *guide,
                                     const skf_rows *block, skf_pass pass) {
  skf_engine *engine = source->engine;
  int64_t width = guide->p.cols, *used_rows = pass.used_rows;
  pass.preconditioner = guide->p;
  pass.x = pass.gradient = skf_col_range(pass.gram, 0, 0);
  skf_matrix_source rows = source_of(source, block, width, 0);
  if (engine == &engine->ctx->cpu) return skf_run_pass(&rows.source, pass);
  skf_matrix packed;
  double *maxima;
  SKF_TRY(skf_work_matrix(engine, block->a.rows, width, source->dtype, &packed));
  SKF_TRY(SKF_RUN(engine, pack, block, NULL, pass.scale, packed));
  rows = skf_work_source(engine, packed, source->budget / 3);
  pass.scale = NULL;
  SKF_TRY(skf_run_pass(&rows.source, pass));
  if (!block->weights.data) return SKF_OK;
  *used_rows = 0;
  SKF_TRY(skf_scratch_doubles(engine->ctx, width, &maxima));
  return skf_inspect_block(source, block, maxima, used_rows);
}

/* Plain sums lose the square of the condition, which single-precision data can afford. */
static skf_status sum_gram(const skf_source *source, const skf_guide *guide, const skf_rows *block,
                           skf_pass pass) {
  double *scale;
  SKF_TRY(skf_scratch_doubles(source->engine->ctx, guide->p.cols, &scale));
  for (int64_t j = 0; j < guide->p.cols; j++) {
    scale[j] = skf_scale_for(guide->maxima[j]);
    if (scale[j] != 1) pass.scale = scale;
  }
  bool plain = source->targets == 1 && pass.gram.memory == SKF_HOST &&
               guide->condition <= (skf_is_single(source->dtype) ? 1000 : 4);
  return (plain ? sum_plainly : sum_preconditioned)(source, guide, block, pass);
}

/* Any Cholesky factorisation that succeeds is accurate enough. A shift only adds as tiny a weight
 * to the earlier rows. */
static skf_status factor_gram(skf_engine *algebra, skf_matrix h, double largest, skf_matrix c) {
  double *shifts;
  SKF_TRY(skf_scratch_doubles(algebra->ctx, h.cols, &shifts));
  double shift = 0;
  while (shift < most_gain) {
    bool factored = true;
    for (int64_t j = 0; j < h.cols; j++) shifts[j] = shift;
    SKF_TRY(SKF_RUN(algebra, rescale, NULL, h, NULL, shifts, c));
    SKF_TRY(SKF_RUN(algebra, cholesky, c, &factored));
    if (factored) return SKF_OK;
    shift = fmax(4 * shift, fmax(DBL_EPSILON * largest, 0x1p-200));
  }
  return skf_fail(algebra->ctx, SKF_DEVICE_ERROR, "a Gram matrix could not be factored");
}

static skf_status write_triangle(skf_engine *algebra, const skf_guide *guide, skf_matrix h,
                                 double largest, skf_triangle *into) {
  skf_matrix c;
  double *alive;
  SKF_TRY(skf_scratch_like(algebra->ctx, h.memory, h, &c));
  SKF_TRY(skf_scratch_doubles(algebra->ctx, h.cols, &alive));
  SKF_TRY(factor_gram(algebra, h, largest, c));
  for (int64_t j = 0; j < h.cols; j++) {
    alive[j] = guide->maxima[j] != 0;
    into->maxima[j] = guide->maxima[j];
  }
  SKF_TRY(skf_copy(algebra->ctx, guide->p, h));
  SKF_TRY(SKF_RUN(algebra, rescale, alive, h, alive, NULL, h));
  SKF_TRY(SKF_RUN(algebra, triangular, SKF_TRIANGLE_MULTIPLY, 1, c, h));
  into->longest_sum = 0;
  return skf_take_triangle(algebra, h, into);
}

skf_status skf_reduce_guided(const skf_source *source, skf_guide *guide, const skf_rows *block,
                             skf_triangle *into) {
  skf_engine *algebra = skf_algebra_engine(source->engine, source->unknowns);
  int64_t width = guide->p.cols;
  bool still_dead;
  into->filled = false;
  SKF_TRY(check_dead_columns(source, guide, block, &still_dead));
  if (!still_dead) return SKF_OK;

  skf_matrix h;
  double *squares, trace = 0, largest = 0;
  SKF_TRY(skf_work_matrix(algebra, width, width, source->dtype, &h));
  SKF_TRY(skf_scratch_doubles(algebra->ctx, width, &squares));
  SKF_TRY(sum_gram(source, guide, block, (skf_pass){.gram = h, .used_rows = &into->used_rows}));
  SKF_TRY(skf_read_diagonal(algebra->ctx, h, squares));
  for (int64_t j = 0; j < width; j++) {
    trace += squares[j];
    skf_raise(&largest, fabs(squares[j]));
  }
  if (!(largest <= most_gain)) return SKF_OK;
  double norm = trace;
  if (trace > most_gain) SKF_TRY(skf_estimate_norm(algebra, h, &norm));
  if (!(norm <= most_gain)) return SKF_OK;

  SKF_TRY(write_triangle(algebra, guide, h, largest, into));
  guide->spent += trace;
  guide->ready = guide->spent < most_spent * (double)width;
  return SKF_OK;
}
