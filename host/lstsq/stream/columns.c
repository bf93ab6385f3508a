/* Changes an accumulator's columns, by building another and exchanging the two. */
#include <inttypes.h>
#include <string.h>

#include "lstsq/algebra.h"
#include "lstsq/stream/accumulator.h"

static skf_status check_sources(skf_context *ctx, const skf_accumulator *self, int64_t cols,
                                const int64_t *sources) {
  if (cols && !sources) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "sources is NULL");
  for (int64_t j = 0; j < cols; j++)
    if (sources[j] < -1 || sources[j] >= self->cols)
      return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                      "sources[%" PRId64 "] is %" PRId64 ", but A has %" PRId64 " columns", j,
                      sources[j], self->cols);
  return SKF_OK;
}

static skf_status select_waiting(skf_context *ctx, const skf_accumulator *old,
                                 const int64_t *sources, skf_accumulator *made) {
  int64_t entry = skf_entry_bytes(old->dtype);
  SKF_TRY(skf_reserve_waiting(ctx, made, old->waiting_rows));
  made->waiting_rows = old->waiting_rows;
  for (int64_t i = 0; i < old->waiting_rows; i++) {
    const char *from = old->waiting + i * skf_waiting_row_bytes(old);
    char *to = made->waiting + i * skf_waiting_row_bytes(made);
    memset(to, 0, made->cols * entry);
    for (int64_t j = 0; j < made->cols; j++)
      if (sources[j] >= 0) memcpy(to + j * entry, from + sources[j] * entry, entry);
    memcpy(to + made->cols * entry, from + old->cols * entry, (old->targets + 1) * entry);
  }
  return SKF_OK;
}

/* The old column of [M T] that becomes column j, or -1. */
static int64_t source_of(const skf_accumulator *old, const skf_accumulator *made,
                         const int64_t *sources, int64_t j) {
  int64_t lead = old->lead != SKF_LEAD_NONE;
  if (j < lead) return j;
  if (j >= lead + made->cols) return j - made->cols + old->cols;
  return sources[j - lead] < 0 ? -1 : lead + sources[j - lead];
}

static skf_status select_levels(skf_context *ctx, const skf_accumulator *old,
                                const int64_t *sources, skf_accumulator *made) {
  skf_engine *cpu = &ctx->cpu;
  int64_t n = skf_accumulator_unknowns(made), old_n = skf_accumulator_unknowns(old);
  skf_triangle before, after;
  skf_matrix moved;
  SKF_TRY(skf_accumulated_triangle(cpu, old, false, &before));
  SKF_TRY(skf_open_triangle(cpu, n, made->targets, made->dtype, &after));
  SKF_TRY(skf_work_matrix(cpu, skf_max(n, old_n), after.top.cols, made->dtype, &moved));
  SKF_TRY(skf_set_zero(cpu, moved));
  for (int64_t j = 0; j < moved.cols; j++) {
    int64_t from = source_of(old, made, sources, j);
    if (from < 0) continue;
    after.maxima[j] = before.maxima[from];
    SKF_TRY(skf_copy(ctx, skf_col_range(before.top, from, 1), skf_part(moved, 0, j, old_n, 1)));
  }
  SKF_TRY(SKF_RUN(cpu, householder, moved, n));
  SKF_TRY(skf_take_triangle(cpu, moved, &after));
  for (int64_t j = 0; j < made->targets; j++)
    after.residuals[j] = hypot(after.residuals[j], before.residuals[j]);
  after.used_rows = before.used_rows;
  after.longest_sum = before.longest_sum;
  return skf_keep_triangle(ctx, made, &after, skf_top_level(old));
}

/* On success *made is left with the old contents. */
static skf_status select_columns(skf_context *ctx, skf_accumulator *self, int64_t cols,
                                 const int64_t *sources, skf_accumulator **made) {
  skf_accumulator old = *self, model = *self;
  model.cols = cols;
  SKF_TRY(skf_new_accumulator(ctx, &model, made));
  SKF_TRY(check_sources(ctx, self, cols, sources));
  SKF_TRY(select_waiting(ctx, self, sources, *made));
  if (skf_top_level(self) >= 0) SKF_TRY(select_levels(ctx, self, sources, *made));
  *self = **made;
  self->weighted = old.weighted;
  self->rows = old.rows;
  self->used_rows = old.used_rows;
  self->note = old.note;
  self->note_bytes = old.note_bytes;
  old.note = NULL;
  **made = old;
  return SKF_OK;
}

skf_status skf_accumulator_select_columns(skf_context *ctx, skf_accumulator *self, int64_t cols,
                                          const int64_t *sources) {
  SKF_TRY(skf_accumulator_begin(ctx, self));
  skf_accumulator *spare = NULL;
  skf_status status = select_columns(ctx, self, cols, sources, &spare);
  skf_accumulator_destroy(spare);
  return skf_call_end(ctx, status, true);
}
