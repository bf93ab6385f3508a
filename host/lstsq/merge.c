#include "lstsq/merge.h"

#include <float.h>
#include <math.h>

#include "lstsq/algebra.h"
#include "lstsq/gram.h"

enum { MOST_LEVELS = 40 };

/* Repeated values bias the long sums in a Householder factorisation, so its blocks are kept short.
 * A GPU splits each sum among many threads, and can take more. */
enum { CPU_SUM_ROWS = 2048, GPU_SUM_ROWS = 65536 };

/* Some rows, reduced. Each column is scaled by skf_scale_for(maxima[j]). */
typedef struct {
  skf_matrix top;    /* [R Q^H T] */
  double *residuals; /* lengths of the rest of T */
  double *maxima;
  bool filled;
} triangle;

/* Level i holds 2^i blocks, as in a binary counter, so that rounding grows with the logarithm of
 * their number. The last level takes whatever reaches it. */
typedef struct {
  skf_source *source;
  skf_engine *algebra;
  bool householder;
  int64_t block_rows, used_rows, longest_sum;
  int depth;
  triangle carry, levels[MOST_LEVELS];
} merger;

static skf_status open_triangle(const merger *self, triangle *opened) {
  const skf_source *source = self->source;
  int64_t width = source->unknowns + source->targets;
  opened->filled = false;
  SKF_TRY(skf_work_matrix(self->algebra, source->unknowns, width, source->dtype, &opened->top));
  SKF_TRY(skf_scratch_doubles(self->algebra->ctx, source->targets, &opened->residuals));
  return skf_scratch_doubles(self->algebra->ctx, width, &opened->maxima);
}

/* Takes the triangle from a matrix whose first n columns are already reduced. */
static skf_status take_triangle(skf_engine *engine, skf_matrix reduced, triangle *into) {
  int64_t n = into->top.rows;
  into->filled = true;
  SKF_TRY(skf_copy(engine->ctx, skf_row_range(reduced, 0, n), into->top));
  return SKF_RUN(engine, column_norms, skf_part(reduced, n, n, reduced.rows - n, reduced.cols - n),
                 into->residuals);
}

/* Copies a triangle into `to` in the scales that `maxima` call for, and adds its residuals. */
static skf_status stack_triangle(skf_engine *engine, const triangle *from, const double *maxima,
                                 skf_matrix to, double *residuals) {
  double *ratios;
  SKF_TRY(skf_scratch_doubles(engine->ctx, to.cols, &ratios));
  for (int64_t j = 0; j < to.cols; j++) {
    ratios[j] = skf_scale_for(maxima[j]) / skf_scale_for(from->maxima[j]);
    if (j >= to.rows)
      residuals[j - to.rows] =
          hypot(residuals[j - to.rows], ratios[j] * from->residuals[j - to.rows]);
  }
  return SKF_RUN(engine, rescale, NULL, from->top, ratios, NULL, to);
}

/* Empties `from` into `into`. */
static skf_status merge_triangles(skf_engine *engine, triangle *from, triangle *into) {
  if (!from->filled) return SKF_OK;
  if (!into->filled) {
    triangle empty = *into;
    *into = *from;
    *from = empty;
    return SKF_OK;
  }
  skf_mark mark = skf_scratch_mark(engine->ctx);
  int64_t n = into->top.rows, width = into->top.cols;
  skf_matrix stack;
  double *maxima, *residuals;
  SKF_TRY(skf_work_matrix(engine, 2 * n, width, into->top.dtype, &stack));
  SKF_TRY(skf_scratch_doubles(engine->ctx, width, &maxima));
  SKF_TRY(skf_scratch_doubles(engine->ctx, width - n, &residuals));
  for (int64_t j = 0; j < width; j++) maxima[j] = fmax(from->maxima[j], into->maxima[j]);
  SKF_TRY(stack_triangle(engine, from, maxima, skf_row_range(stack, 0, n), residuals));
  SKF_TRY(stack_triangle(engine, into, maxima, skf_row_range(stack, n, n), residuals));
  SKF_TRY(SKF_RUN(engine, householder, stack, n));
  SKF_TRY(take_triangle(engine, stack, into));
  for (int64_t j = 0; j < width; j++) into->maxima[j] = maxima[j];
  for (int64_t j = 0; j < width - n; j++)
    into->residuals[j] = hypot(into->residuals[j], residuals[j]);
  from->filled = false;
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

static skf_status reduce_by_cholesky(merger *self, skf_matrix packed) {
  skf_matrix_source rows = skf_work_source(self->source->engine, packed, self->source->budget / 3);
  skf_factor factor;
  bool usable;
  int passes = 0;
  SKF_TRY(skf_open_factor(self->algebra, packed.cols, packed.dtype, &factor));
  SKF_TRY(skf_cholesky_qr(&rows.source, NULL, SKF_ACCURATE_CONDITION, &factor, &usable, &passes));
  if (!usable) return skf_reject_range(self->source);
  for (int64_t j = 0; j < packed.cols; j++) factor.lengths[j] *= !factor.dead[j];
  SKF_TRY(SKF_RUN(self->algebra, rescale, NULL, factor.r, factor.lengths, NULL, factor.r));
  return take_triangle(self->algebra, factor.r, &self->carry);
}

/* Reduces a block into `carry`. */
static skf_status reduce_block(merger *self, const skf_rows *block) {
  skf_engine *engine = self->source->engine;
  int64_t n = self->source->unknowns, rows = block->a.rows, width = skf_width(block);
  SKF_TRY(skf_inspect_block(self->source, block, self->carry.maxima, &self->used_rows));
  double *scale;
  SKF_TRY(skf_scratch_doubles(engine->ctx, width, &scale));
  for (int64_t j = 0; j < width; j++) scale[j] = skf_scale_for(self->carry.maxima[j]);
  skf_matrix packed;
  SKF_TRY(skf_work_matrix(engine, skf_max(rows, n), width, self->source->dtype, &packed));
  SKF_TRY(SKF_RUN(engine, pack, block, NULL, scale, skf_row_range(packed, 0, rows)));
  if (rows < n) SKF_TRY(skf_set_zero(engine, skf_row_range(packed, rows, n - rows)));
  if (!self->householder && rows >= 4 * width) return reduce_by_cholesky(self, packed);
  self->longest_sum = skf_max(self->longest_sum, rows);
  SKF_TRY(SKF_RUN(engine, householder, packed, n));
  return take_triangle(engine, packed, &self->carry);
}

static skf_status absorb_carry(merger *self) {
  int level = 0;
  while (level + 1 < self->depth && self->levels[level].filled)
    SKF_TRY(merge_triangles(self->algebra, &self->levels[level++], &self->carry));
  return merge_triangles(self->algebra, &self->carry, &self->levels[level]);
}

static skf_status add_rows(void *user, const skf_rows *rows) {
  merger *self = user;
  skf_context *ctx = self->algebra->ctx;
  if (!rows->a.rows) return SKF_OK;
  int64_t count = skf_ceil_div(rows->a.rows, skf_ceil_div(rows->a.rows, self->block_rows));
  for (int64_t first = 0; first < rows->a.rows; first += count) {
    skf_rows block = skf_rows_range(*rows, first, skf_min(count, rows->a.rows - first));
    skf_mark mark = skf_scratch_mark(ctx);
    SKF_TRY(reduce_block(self, &block));
    skf_scratch_rewind(ctx, mark);
    SKF_TRY(absorb_carry(self));
  }
  return SKF_OK;
}

/* On the CPU a block should fit in the cache, but it must be tall enough for merging to cost
 * little. */
static int64_t block_rows_for(const skf_source *source, bool householder, int64_t row_bytes) {
  const skf_context *ctx = source->engine->ctx;
  int64_t n = source->unknowns, wanted = householder ? GPU_SUM_ROWS : INT64_MAX;
  if (source->engine == &ctx->cpu)
    wanted = skf_min(ctx->tuning.householder_bytes / row_bytes, CPU_SUM_ROWS);
  int64_t affordable = source->budget * 2 / 3 / row_bytes;
  return skf_max(skf_min(affordable, skf_max(wanted, 32 * n)), 4 * n);
}

static skf_status open_merger(skf_source *source, bool householder, merger *self) {
  int64_t n = source->unknowns;
  int64_t row_bytes = (n + source->targets) * skf_entry_bytes(skf_work_dtype(source->dtype));
  self->source = source;
  self->algebra = skf_algebra_engine(source->engine, n);
  self->householder = householder;
  self->block_rows = block_rows_for(source, householder, row_bytes);
  self->used_rows = self->longest_sum = 0;
  int64_t deepest = skf_min(source->budget / 8 / (n * row_bytes), MOST_LEVELS);
  for (self->depth = 1; self->depth < deepest; self->depth++)
    if (source->rows && source->rows >> self->depth < self->block_rows) break;
  for (int i = 0; i < self->depth; i++) SKF_TRY(open_triangle(self, &self->levels[i]));
  return open_triangle(self, &self->carry);
}

/* Gives each dead column a row of its own. `spare` is an empty triangle. */
static skf_status isolate_dead_columns(skf_engine *engine, const double *dead, triangle *spare,
                                       triangle *whole) {
  int64_t n = whole->top.rows;
  for (int64_t j = 0; j < whole->top.cols; j++) spare->maxima[j] = 0;
  for (int64_t j = 0; j < whole->top.cols - n; j++) spare->residuals[j] = 0;
  for (int64_t j = 0; j < n; j++) spare->filled |= dead[j] != 0;
  if (spare->filled) SKF_TRY(skf_set_diagonal(engine, dead, spare->top));
  return merge_triangles(engine, spare, whole);
}

skf_status skf_merge_rows(skf_source *source, bool householder, skf_solution *solution) {
  skf_context *ctx = source->engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  merger self;
  SKF_TRY(open_merger(source, householder, &self));
  SKF_TRY(source->read(source, add_rows, &self));
  triangle *whole = &self.carry;
  for (int i = 0; i < self.depth; i++)
    SKF_TRY(merge_triangles(self.algebra, &self.levels[i], whole));
  if (!whole->filled) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "there are no rows");
  solution->reads++;
  solution->used_rows = self.used_rows;
  solution->reflection_error =
      4 * DBL_EPSILON * sqrt(fmax((double)self.longest_sum / CPU_SUM_ROWS, 1));
  SKF_TRY(skf_adopt_maxima(source, whole->maxima, &solution->columns));
  SKF_TRY(isolate_dead_columns(self.algebra, solution->columns.dead, &self.levels[0], whole));

  int64_t n = source->unknowns;
  SKF_TRY(skf_normalise_factor(&solution->factor, skf_col_range(whole->top, 0, n)));
  SKF_TRY(SKF_RUN(self.algebra, copy, skf_col_range(whole->top, n, source->targets), solution->x));
  for (int64_t j = 0; j < n + source->targets; j++) {
    if (!isfinite(j < n ? solution->factor.lengths[j] : whole->residuals[j - n]))
      return skf_reject_range(source);
    if (j >= n) solution->residuals[j - n] = whole->residuals[j - n];
  }
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

skf_status skf_solve_merged(skf_dtype dtype, skf_solution *solution) {
  enum { Y, TARGET, UNREACHED, VECTORS };
  skf_factor *factor = &solution->factor;
  skf_engine *engine = factor->engine;
  int64_t targets = solution->x.cols;
  SKF_TRY(skf_measure_factor(factor));
  SKF_TRY(skf_reveal_rank(factor, skf_rank_tolerance(dtype)));

  skf_matrix all, v[VECTORS];
  double *lengths;
  SKF_TRY(skf_work_matrix(engine, solution->x.rows, VECTORS * targets, dtype, &all));
  SKF_TRY(skf_scratch_doubles(engine->ctx, all.cols, &lengths));
  for (int i = 0; i < VECTORS; i++) v[i] = skf_col_range(all, i * targets, targets);
  SKF_TRY(SKF_RUN(engine, copy, solution->x, v[TARGET]));
  SKF_TRY(skf_solve_factor(factor, solution->x, v[Y]));
  if (factor->nullity) {
    SKF_TRY(SKF_RUN(engine, copy, v[TARGET], v[UNREACHED]));
    SKF_TRY(SKF_RUN(engine, multiply, -1, factor->left, false, solution->x, 1, v[UNREACHED]));
  } else {
    all.cols -= targets;
  }
  SKF_TRY(SKF_RUN(engine, column_norms, all, lengths));
  for (int64_t j = 0; j < targets; j++) {
    skf_fit_lengths fit = {.y = lengths[Y * targets + j]};
    fit.residual = hypot(solution->residuals[j], lengths[UNREACHED * targets + j]);
    fit.size = factor->norm * fit.y + hypot(lengths[TARGET * targets + j], solution->residuals[j]);
    /* Householder's own backward error, which acts on the residual too. */
    fit.slip = solution->reflection_error *
               (fit.size + factor->norm * factor->inverse_norm * fit.residual);
    skf_certify(solution, dtype, j, fit);
  }
  solution->converged = true;
  return skf_divide(engine, factor->lengths, v[Y], NULL, solution->x);
}
