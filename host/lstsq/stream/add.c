/* Rows and other accumulators going in. All the work is done in scratch, and the accumulator
 * changes only in a last step that cannot fail half-way. */
#include <inttypes.h>
#include <string.h>

#include "core/arguments.h"
#include "lstsq/algebra.h"
#include "lstsq/call.h"
#include "lstsq/stream/accumulator.h"

/* Waiting rows are reduced once there are so many that a merge costs little beside them. */
static int64_t enough_rows(const skf_context *ctx, const skf_accumulator *self) {
  const int64_t cached_bytes = 512 << 10;
  int64_t bytes = skf_min(cached_bytes, ctx->tuning.budget / 16);
  return skf_max(bytes / skf_waiting_row_bytes(self), 4 * (skf_accumulator_unknowns(self) + 1));
}

/* Host rows cross the bus in a few pieces, so that copying overlaps with arithmetic. */
static int64_t budget_for(const skf_engine *engine, const skf_rows *rows) {
  const int64_t least = 32 << 20;
  int64_t budget = engine->ctx->tuning.budget;
  if (rows->a.memory == engine->ops->memory) return budget;
  int64_t row_bytes = skf_width(rows) * skf_entry_bytes(rows->a.dtype);
  return skf_min(budget,
                 skf_max(skf_max(rows->a.rows, 128 * skf_unknowns(rows)) * row_bytes, least));
}

static skf_status open_carry(skf_context *ctx, const skf_accumulator *self, skf_triangle *carry) {
  return skf_open_triangle(&ctx->cpu, skf_accumulator_unknowns(self), self->targets, self->dtype,
                           carry);
}

/* Shares the rows between `carry`, which is new scratch on the host, and `guide`. That is set to
 * the accumulator's own, or to a copy in scratch if it is to change. */
static skf_status reduce(skf_engine *engine, const skf_accumulator *self, skf_rows rows,
                         skf_guide *guide, skf_triangle *carry) {
  skf_source shape = skf_accumulator_source(engine, self);
  *guide = self->guide;
  if (!rows.a.rows) return open_carry(engine->ctx, self, carry);
  bool householder = self->method == SKF_METHOD_QR;
  bool guided = !householder && skf_suits_guide(shape.unknowns, self->targets);
  skf_history history = {self->levels, guide};
  skf_matrix_source source;
  if (guided) {
    SKF_TRY(skf_open_guide(&shape, guide));
    skf_copy_guide(&self->guide, guide);
  }
  SKF_TRY(skf_open_matrix_source(engine, rows, budget_for(engine, &rows), &source));
  SKF_TRY(skf_reduce_rows(&source.source, householder, guided ? &history : NULL, carry));
  if (carry->top.memory == SKF_HOST) return SKF_OK;
  skf_triangle reduced = *carry;
  SKF_TRY(open_carry(engine->ctx, self, carry));
  return skf_merge_triangle(engine, &reduced, carry);
}

skf_status skf_accumulated_triangle(skf_engine *engine, const skf_accumulator *self, bool waiting,
                                    skf_triangle *whole) {
  skf_rows rows = skf_waiting_rows(self, 0, waiting ? self->waiting_rows : 0);
  skf_guide guide;
  SKF_TRY(open_carry(engine->ctx, self, whole));
  skf_engine *algebra = skf_algebra_engine(engine, whole->top.rows);
  skf_mark mark = skf_scratch_mark(engine->ctx);
  skf_triangle carry;
  SKF_TRY(reduce(engine, self, rows, &guide, &carry));
  SKF_TRY(skf_merge_triangle(algebra, &carry, whole));
  SKF_TRY(skf_merge_guided(algebra, &guide, whole));
  skf_scratch_rewind(engine->ctx, mark);
  return skf_merge_levels(algebra, self->levels, whole);
}

static skf_status make_room_for_guide(skf_context *ctx, skf_accumulator *self) {
  int64_t n = skf_accumulator_unknowns(self);
  double *room = NULL;
  if (self->guide.maxima) return SKF_OK;
  SKF_TRY(skf_resize(ctx, skf_guide_bytes(n, self->targets, self->dtype), &room));
  self->guide = skf_place_guide(room, n, self->targets, self->dtype);
  return SKF_OK;
}

/* Finite entries and weights can still have products that no scaling keeps in range. */
static skf_status check_range(const skf_source *source, const skf_triangle *triangle) {
  bool finite = true;
  for (int64_t j = 0; j < triangle->top.cols; j++)
    finite &= isfinite(triangle->maxima[j]) && isfinite(skf_column_length(triangle->top, j));
  for (int64_t j = 0; j < source->targets; j++) finite &= isfinite(triangle->residuals[j]) != 0;
  return finite ? SKF_OK : skf_reject_range(source);
}

static skf_status keep_carry(const skf_source *source, skf_accumulator *self, skf_triangle *carry) {
  skf_engine *algebra = skf_algebra_engine(source->engine, source->unknowns);
  int level, depth = skf_affordable_levels(carry, source->budget);
  SKF_TRY(check_range(source, carry));
  SKF_TRY(skf_carry_triangle(algebra, self->levels, depth, carry, &level));
  return skf_keep_triangle(algebra->ctx, self, carry, level);
}

/* Reduces `rows`, which may be none, and takes in the reduced rows of `other`, which may be NULL.
 * *used_rows is set to those among `rows`. */
static skf_status absorb(skf_engine *engine, skf_accumulator *self, skf_rows rows,
                         const skf_accumulator *other, int64_t *used_rows) {
  skf_source source = skf_accumulator_source(engine, self);
  skf_engine *algebra = skf_algebra_engine(engine, source.unknowns);
  skf_guide guide;
  skf_triangle carry;
  SKF_TRY(reduce(engine, self, rows, &guide, &carry));
  bool guided = guide.maxima != self->guide.maxima;
  *used_rows = (carry.filled ? carry.used_rows : 0) + guide.used_rows - self->guide.used_rows;
  if (guided) SKF_TRY(make_room_for_guide(engine->ctx, self));
  if (other) {
    SKF_TRY(skf_merge_guided(algebra, &other->guide, &carry));
    SKF_TRY(skf_merge_levels(algebra, other->levels, &carry));
  }
  if (carry.filled) SKF_TRY(keep_carry(&source, self, &carry));
  if (guided) skf_copy_guide(&guide, &self->guide);
  return SKF_OK;
}

/* Starting a GPU repays once the rows so far would have. */
static skf_status engine_for_rows(skf_context *ctx, const skf_accumulator *self, skf_rows rows,
                                  skf_engine **engine) {
  int64_t count = rows.a.rows + (ctx->cuda.state ? 0 : self->rows);
  return skf_engine_for_problem(ctx, &(skf_problem){.rows = rows}, count, (skf_matrix){0}, engine);
}

/* Makes the `count` rows that lie after the waiting ones count, together with other's levels. */
static skf_status admit_waiting(skf_context *ctx, skf_accumulator *self, int64_t count,
                                const skf_accumulator *other) {
  int64_t waiting = self->waiting_rows + count, used_rows;
  bool full = waiting >= enough_rows(ctx, self);
  if (full || other) {
    skf_rows rows = skf_waiting_rows(self, 0, full ? waiting : 0);
    skf_engine *engine;
    SKF_TRY(engine_for_rows(ctx, self, rows, &engine));
    SKF_TRY(absorb(engine, self, rows, other, &used_rows));
  }
  self->waiting_rows = full ? 0 : waiting;
  return SKF_OK;
}

static skf_status add_few_rows(skf_context *ctx, skf_accumulator *self, skf_rows rows,
                               int64_t *used_rows) {
  skf_engine *engine;
  if (ctx->options.device == SKF_DEVICE_CUDA || rows.a.memory != SKF_HOST ||
      rows.b.memory != SKF_HOST || rows.weights.memory != SKF_HOST)
    SKF_TRY(engine_for_rows(ctx, self, rows, &engine)); /* checks where the views lie */
  SKF_TRY(skf_stage_rows(ctx, self, rows, used_rows));
  return admit_waiting(ctx, self, rows.a.rows, NULL);
}

/* With a guide, the CPU takes a fairly short block in less time than it would copy it. */
static bool should_wait(const skf_context *ctx, const skf_accumulator *self, const skf_rows *rows) {
  const int64_t fewest_entries = 4096;
  int64_t count = rows->a.rows, width = skf_width(rows);
  bool on_cpu = ctx->options.device != SKF_DEVICE_CUDA && !ctx->cuda.state;
  if (on_cpu && self->guide.ready && count >= 2 * width && count * width >= fewest_entries)
    return false;
  return 2 * count < enough_rows(ctx, self);
}

static skf_status add_rows(skf_context *ctx, skf_accumulator *self, const skf_matrix *a,
                           const skf_matrix *b, const skf_matrix *weights) {
  skf_rows rows = {.lead = self->lead, .first_row = self->rows};
  SKF_TRY(skf_read_view(ctx, "A", a, &rows.a));
  SKF_TRY(skf_check_shape(ctx, "A", rows.a, a->rows, self->cols, self->dtype));
  SKF_TRY(skf_read_targets(ctx, b, weights, &rows));
  SKF_TRY(skf_check_shape(ctx, "B", rows.b, a->rows, self->targets, self->dtype));
  if (!a->rows) return SKF_OK;
  self->weighted |= weights != NULL;
  int64_t used_rows = 0;
  if (should_wait(ctx, self, &rows)) {
    SKF_TRY(add_few_rows(ctx, self, rows, &used_rows));
  } else {
    skf_engine *engine;
    SKF_TRY(engine_for_rows(ctx, self, rows, &engine));
    SKF_TRY(absorb(engine, self, rows, NULL, &used_rows));
  }
  self->rows += a->rows;
  self->used_rows += used_rows;
  return SKF_OK;
}

static skf_status undo_if_failed(skf_accumulator *self, bool was_weighted, skf_status status) {
  if (status != SKF_OK) self->weighted = was_weighted;
  return status;
}

skf_status skf_accumulator_add(skf_context *ctx, skf_accumulator *self, const skf_matrix *a,
                               const skf_matrix *b, const skf_matrix *weights) {
  SKF_TRY(skf_accumulator_begin(ctx, self));
  bool was_weighted = self->weighted;
  skf_status status;
  SKF_RETRY(ctx, status, undo_if_failed(self, was_weighted, add_rows(ctx, self, a, b, weights)));
  return skf_call_end(ctx, status, true);
}

static skf_status check_alike(skf_context *ctx, const skf_accumulator *self,
                              const skf_accumulator *other) {
  if (!other || other == self)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the accumulator to merge is %s",
                    other ? "the same one" : "NULL");
  if (self->cols == other->cols && self->targets == other->targets && self->dtype == other->dtype &&
      self->lead == other->lead)
    return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                  "the accumulators differ: one has %" PRId64 " + %" PRId64 " columns of %s%s, and "
                  "the other %" PRId64 " + %" PRId64 " of %s%s",
                  self->cols, self->targets, skf_dtype_name(self->dtype),
                  self->lead ? " and an intercept" : "", other->cols, other->targets,
                  skf_dtype_name(other->dtype), other->lead ? " and an intercept" : "");
}

static skf_status merge(skf_context *ctx, skf_accumulator *self, const skf_accumulator *other) {
  SKF_TRY(check_alike(ctx, self, other));
  int64_t row_bytes = skf_waiting_row_bytes(self);
  SKF_TRY(skf_reserve_waiting(ctx, self, other->waiting_rows));
  if (other->waiting_rows)
    memcpy(self->waiting + self->waiting_rows * row_bytes, other->waiting,
           other->waiting_rows * row_bytes);
  self->weighted |= other->weighted;
  SKF_TRY(admit_waiting(ctx, self, other->waiting_rows, skf_top_level(other) < 0 ? NULL : other));
  self->rows += other->rows;
  self->used_rows += other->used_rows;
  return SKF_OK;
}

skf_status skf_accumulator_merge(skf_context *ctx, skf_accumulator *self,
                                 const skf_accumulator *other) {
  SKF_TRY(skf_accumulator_begin(ctx, self));
  bool was_weighted = self->weighted;
  skf_status status;
  SKF_RETRY(ctx, status, undo_if_failed(self, was_weighted, merge(ctx, self, other)));
  return skf_call_end(ctx, status, true);
}
