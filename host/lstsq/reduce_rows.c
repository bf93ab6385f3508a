#include "lstsq/reduce_rows.h"

#include <float.h>

#include "common/cpu_algebra.h"
#include "lstsq/algebra.h"
#include "lstsq/gram.h"
#include "lstsq/passes.h"

/* Repeated values bias the long sums in a Householder factorisation, so its blocks are kept short.
 * A GPU splits each sum among many threads, and can take more. */
enum { CPU_SUM_ROWS = 2048, GPU_SUM_ROWS = 65536 };

/* On the CPU a guided block is not copied, so it may grow to this many ordinary ones. */
enum { BLOCKS_IN_A_STRIDE = 256 };

/* With this many rows for each column, independent ones look well conditioned. */
enum { AIMING_ROWS = 5 };

typedef struct {
  skf_source *source;
  skf_engine *algebra;
  const skf_history *history; /* NULL unless blocks are to be guided */
  bool householder;
  bool carry_waits; /* it is not in the levels yet, so that a lone block is never copied */
  int64_t block_rows, longest_stride;
  int depth;
  skf_triangle carry, levels[SKF_MOST_LEVELS];
} merger;

double skf_reflection_error(const skf_triangle *triangle) {
  return 4 * DBL_EPSILON * sqrt(fmax((double)triangle->longest_sum / CPU_SUM_ROWS, 1));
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
  return skf_take_triangle(self->algebra, factor.r, &self->carry);
}

/* Reduces a block into `carry`, with no help from earlier rows. */
static skf_status reduce_block(merger *self, const skf_rows *block) {
  skf_engine *engine = self->source->engine;
  skf_triangle *carry = &self->carry;
  int64_t n = self->source->unknowns, rows = block->a.rows, width = skf_width(block);
  carry->used_rows = carry->longest_sum = 0;
  SKF_TRY(skf_inspect_block(self->source, block, carry->maxima, &carry->used_rows));
  double *scale;
  SKF_TRY(skf_scratch_doubles(engine->ctx, width, &scale));
  for (int64_t j = 0; j < width; j++) scale[j] = skf_scale_for(carry->maxima[j]);
  /* A close fit makes [M T] ill conditioned, and Cholesky QR would then take several passes. */
  bool on_cpu = engine == &engine->ctx->cpu;
  bool reflects = self->householder || rows < 4 * width || (on_cpu && self->history);
  if (reflects) carry->longest_sum = rows;
  if (reflects && on_cpu) {
    carry->filled = true;
    return skf_cpu_reduce_block(engine->state, block, scale, carry->top, carry->residuals);
  }
  skf_matrix packed;
  SKF_TRY(skf_work_matrix(engine, skf_max(rows, n), width, self->source->dtype, &packed));
  SKF_TRY(SKF_RUN(engine, pack, block, NULL, scale, skf_row_range(packed, 0, rows)));
  if (rows < n) SKF_TRY(skf_set_zero(engine, skf_row_range(packed, rows, n - rows)));
  if (!reflects) return reduce_by_cholesky(self, packed);
  SKF_TRY(SKF_RUN(engine, householder, packed, n));
  return skf_take_triangle(engine, packed, carry);
}

/* The first of the fewest equal parts with at most `most` rows. */
static skf_rows leading_part(skf_rows rows, int64_t most) {
  return skf_rows_range(rows, 0, skf_ceil_div(rows.a.rows, skf_ceil_div(rows.a.rows, most)));
}

static skf_status keep_carry(merger *self) {
  int level;
  self->carry_waits = false;
  SKF_TRY(skf_carry_triangle(self->algebra, self->levels, self->depth, &self->carry, &level));
  return skf_settle_triangle(self->algebra, &self->carry, self->levels, level);
}

/* Moves the guide's sums to the levels if it is full, and aims it if it needs that. */
static skf_status tend_guide(merger *self) {
  skf_guide *guide = self->history->guide;
  skf_triangle *carry = &self->carry;
  if (skf_guide_is_full(guide)) {
    carry->filled = false;
    SKF_TRY(skf_merge_guided(self->algebra, guide, carry));
    SKF_TRY(keep_carry(self));
    guide->blocks = guide->used_rows = 0;
  }
  if (guide->ready) return SKF_OK;
  carry->filled = false;
  SKF_TRY(skf_merge_levels(self->algebra, self->levels, carry));
  SKF_TRY(skf_merge_levels(self->algebra, self->history->levels, carry));
  return skf_aim_guide(self->algebra, carry, self->source->dtype, guide);
}

/* Gives the guide some leading rows if it can take them. Strides lengthen while it does, and close
 * in on the rows that it cannot take. */
static skf_status try_guide(merger *self, skf_rows rows, skf_rows *block, bool *taken) {
  skf_guide *guide = self->history->guide;
  skf_context *ctx = self->algebra->ctx;
  SKF_TRY(tend_guide(self));
  while (guide->ready && !*taken) {
    guide->stride = skf_min(skf_max(guide->stride, self->block_rows), self->longest_stride);
    *block = leading_part(rows, guide->stride);
    skf_mark mark = skf_scratch_mark(ctx);
    SKF_TRY(skf_sum_guided(self->source, guide, block, taken));
    skf_scratch_rewind(ctx, mark);
    if (*taken) {
      guide->stride = skf_max(guide->stride, 2 * block->a.rows);
    } else {
      guide->stride = block->a.rows / 4;
      guide->ready = block->a.rows > self->block_rows;
    }
  }
  return SKF_OK;
}

/* The first rows of all are only there to aim a guide by, and a few will do for that. */
static int64_t unguided_rows(const merger *self) {
  const int64_t fewest = 512;
  bool first = self->history && self->source->engine == &self->algebra->ctx->cpu;
  for (int i = 0; first && i < SKF_MOST_LEVELS; i++)
    first = !self->levels[i].filled && !self->history->levels[i].filled;
  int64_t enough = skf_max(fewest, AIMING_ROWS * self->source->unknowns);
  return first ? skf_min(enough, self->block_rows) : self->block_rows;
}

static skf_status add_rows(void *user, const skf_rows *given) {
  merger *self = user;
  skf_context *ctx = self->algebra->ctx;
  for (skf_rows rows = *given; rows.a.rows;) {
    skf_rows block = rows;
    bool taken = false;
    if (self->carry_waits) SKF_TRY(keep_carry(self));
    if (self->history) SKF_TRY(try_guide(self, rows, &block, &taken));
    if (!taken) {
      skf_mark mark = skf_scratch_mark(ctx);
      block = leading_part(rows, unguided_rows(self));
      SKF_TRY(reduce_block(self, &block));
      skf_scratch_rewind(ctx, mark);
      self->carry_waits = true;
    }
    rows = skf_rows_range(rows, block.a.rows, rows.a.rows - block.a.rows);
  }
  return SKF_OK;
}

/* On the CPU a block should fit in the cache, but it must be tall enough for merging to cost
 * little, or else to aim a guide by. */
static int64_t block_rows_for(const skf_source *source, bool householder, bool guided) {
  const skf_context *ctx = source->engine->ctx;
  int64_t n = source->unknowns, wanted = householder ? GPU_SUM_ROWS : INT64_MAX;
  int64_t row_bytes = (n + source->targets) * skf_entry_bytes(skf_work_dtype(source->dtype));
  if (source->engine == &ctx->cpu)
    wanted = skf_min(ctx->tuning.householder_bytes / row_bytes, CPU_SUM_ROWS);
  int64_t affordable = source->budget * 2 / 3 / row_bytes;
  return skf_max(skf_min(affordable, skf_max(wanted, (guided ? AIMING_ROWS : 32) * n)), 4 * n);
}

static skf_status read_source(merger *self) {
  skf_source *source = self->source;
  skf_context *ctx = self->algebra->ctx;
  self->block_rows = block_rows_for(source, self->householder, self->history);
  self->longest_stride = self->block_rows * (source->engine == &ctx->cpu ? BLOCKS_IN_A_STRIDE : 1);
  int deepest = skf_affordable_levels(&self->carry, source->budget);
  for (self->depth = 1; self->depth < deepest; self->depth++)
    if (source->rows && source->rows >> self->depth < self->block_rows) break;

  skf_mark mark = skf_scratch_mark(ctx);
  for (int i = 0; i < self->depth; i++)
    SKF_TRY(skf_open_triangle_like(self->algebra, &self->carry, &self->levels[i]));
  SKF_TRY(source->read(source, add_rows, self));
  self->carry.filled = self->carry_waits;
  SKF_TRY(skf_merge_levels(self->algebra, self->levels, &self->carry));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

skf_status skf_reduce_rows(skf_source *source, bool householder, const skf_history *history,
                           skf_triangle *whole) {
  merger self = {.source = source,
                 .algebra = skf_algebra_engine(source->engine, source->unknowns),
                 .history = householder ? NULL : history,
                 .householder = householder};
  SKF_TRY(skf_open_triangle(self.algebra, source->unknowns, source->targets, source->dtype,
                            &self.carry));
  SKF_TRY(read_source(&self));
  *whole = self.carry;
  return SKF_OK;
}
