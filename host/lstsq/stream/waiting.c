/* Short blocks, which are copied and checked as they come, and reduced later. */
#include <string.h>

#include "core/matrix.h"
#include "lstsq/passes.h"
#include "lstsq/stream/accumulator.h"

skf_status skf_reserve_waiting(skf_context *ctx, skf_accumulator *self, int64_t count) {
  int64_t needed = self->waiting_rows + count;
  if (needed <= self->waiting_room) return SKF_OK;
  int64_t room = skf_max(needed, self->waiting_room + self->waiting_room / 2);
  SKF_TRY(skf_resize(ctx, (double)room * (double)skf_waiting_row_bytes(self), &self->waiting));
  self->waiting_room = room;
  return SKF_OK;
}

skf_rows skf_waiting_rows(const skf_accumulator *self, int64_t first, int64_t count) {
  int64_t width = self->cols + self->targets;
  skf_matrix all =
      skf_view(self->waiting, self->waiting_room, width + 1, SKF_ROW_MAJOR, self->dtype);
  skf_rows rows = {.a = skf_part(all, first, 0, count, self->cols),
                   .b = skf_part(all, first, self->cols, count, self->targets),
                   .lead = self->lead};
  if (!self->weighted) return rows;
  rows.weights = skf_part(all, first, width, count, 1);
  rows.weights.dtype = skf_real_dtype(self->dtype);
  rows.weights.ld *= skf_parts(self->dtype);
  return rows;
}

static inline __attribute__((always_inline)) void transpose_entries(skf_matrix from, skf_matrix to,
                                                                    int64_t bytes) {
  const int64_t band = 16; /* rows that stay in the cache */
  for (int64_t first = 0; first < from.rows; first += band)
    for (int64_t col = 0; col < from.cols; col++)
      for (int64_t row = first; row < skf_min(first + band, from.rows); row++)
        memcpy((char *)to.data + (row * to.ld + col) * bytes,
               (const char *)from.data +
                   (row * skf_row_step(from) + col * skf_col_step(from)) * bytes,
               bytes);
}

static skf_status copy_to_rows(skf_context *ctx, skf_matrix from, skf_matrix to) {
  const int64_t long_row = 8;
  if (!from.cols) return SKF_OK;
  SKF_TRY(skf_on_host(ctx, from, &from));
  if (from.layout == SKF_ROW_MAJOR && from.cols >= long_row) return skf_copy(ctx, from, to);
  switch (skf_entry_bytes(from.dtype)) {
  case 4: transpose_entries(from, to, 4); break;
  case 8: transpose_entries(from, to, 8); break;
  default: transpose_entries(from, to, 16);
  }
  return SKF_OK;
}

/* Whether the numbers are finite, and so small that their products are too. It works on the words
 * that hold their exponents, which compilers vectorise. */
static bool are_ordinary(const char *numbers, int64_t count, bool single) {
  uint64_t carries = 0;
  if (single) {
    uint32_t narrow = 0;
    for (int64_t i = 0; i < count; i++) {
      uint32_t bits;
      memcpy(&bits, numbers + i * sizeof bits, sizeof bits);
      narrow |= (bits & INT32_MAX) + (1 << 23);
    }
    return !(narrow >> 31);
  }
  for (int64_t i = 0; i < count; i++) {
    uint64_t bits;
    memcpy(&bits, numbers + i * sizeof bits, sizeof bits);
    carries |= (bits & INT64_MAX) + (UINT64_C(512) << 52);
  }
  return !(carries >> 63);
}

static skf_status inspect(skf_context *ctx, const skf_accumulator *self, const skf_rows *copy) {
  skf_source source = skf_accumulator_source(&ctx->cpu, self);
  double *maxima;
  int64_t used_rows = 0;
  SKF_TRY(skf_scratch_doubles(ctx, skf_width(copy), &maxima));
  SKF_TRY(skf_inspect_block(&source, copy, maxima, &used_rows));
  for (int64_t j = 0; j < skf_width(copy); j++)
    if (isinf(maxima[j])) return skf_reject_range(&source);
  return SKF_OK;
}

skf_status skf_stage_rows(skf_context *ctx, skf_accumulator *self, skf_rows rows,
                          int64_t *used_rows) {
  int64_t count = rows.a.rows;
  SKF_TRY(skf_reserve_waiting(ctx, self, count));
  skf_rows copy = skf_waiting_rows(self, self->waiting_rows, count);
  skf_matrix weights = skf_part(copy.b, 0, self->targets, count, 1);
  for (int64_t i = 0; i < count; i++) skf_set(weights, i, 0, 1);
  SKF_TRY(copy_to_rows(ctx, rows.a, copy.a));
  SKF_TRY(copy_to_rows(ctx, rows.b, copy.b));
  SKF_TRY(copy_to_rows(ctx, rows.weights, copy.weights));
  bool ordinary =
      are_ordinary(self->waiting + self->waiting_rows * skf_waiting_row_bytes(self),
                   count * weights.ld * skf_parts(self->dtype), skf_is_single(self->dtype));
  *used_rows = count;
  for (int64_t i = 0; rows.weights.data && i < count; i++) {
    double weight = creal(skf_get(weights, i, 0));
    ordinary &= weight >= 0;
    *used_rows -= weight == 0;
  }
  copy.first_row = rows.first_row;
  return ordinary ? SKF_OK : inspect(ctx, self, &copy);
}
