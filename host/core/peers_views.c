/* Combines matrices across the ranks, entry by entry. */
#include <string.h>

#include "core/matrix.h"
#include "core/peers.h"

typedef struct {
  skf_combination how;
  size_t words;
} combiner;

static void combine_words(void *state, const void *earlier, void *later) {
  const combiner *self = state;
  const double *from = earlier;
  double *to = later;
  switch (self->how) {
  case SKF_COMBINE_SUM:
    for (size_t i = 0; i < self->words; i++) to[i] += from[i];
    break;
  case SKF_COMBINE_LARGEST:
    for (size_t i = 0; i < self->words; i++) to[i] = fmax(to[i], from[i]);
    break;
  case SKF_COMBINE_FILL:
    for (size_t i = 0; i < self->words * sizeof(double); i++)
      ((unsigned char *)later)[i] |= ((const unsigned char *)earlier)[i];
    break;
  case SKF_COMBINE_FIRST: memcpy(later, earlier, self->words * sizeof(double)); break;
  }
}

static size_t words_of(skf_matrix view) {
  if (!view.data) return 0;
  return skf_ceil_div(view.rows * view.cols * skf_entry_bytes(view.dtype), sizeof(double));
}

/* Copies between the views and the record, which is column-major whatever they are. */
static skf_status move_views(skf_context *ctx, const skf_matrix *views, int count, double *record,
                             bool into_record) {
  for (const skf_matrix *view = views; view < views + count; record += words_of(*view++)) {
    if (!words_of(*view)) continue;
    skf_matrix packed = skf_view(record, view->rows, view->cols, SKF_COLUMN_MAJOR, view->dtype);
    skf_matrix from = into_record ? *view : packed, to = into_record ? packed : *view;
    if (view->layout == SKF_COLUMN_MAJOR) {
      SKF_TRY(skf_copy(ctx, from, to));
    } else {
      SKF_TRY(skf_on_host(ctx, from, &from));
      SKF_TRY(skf_store(ctx, from, to));
    }
  }
  return SKF_OK;
}

skf_status skf_peers_combine(skf_context *ctx, const char *text, skf_combination how,
                             const skf_matrix *views, int count) {
  skf_mark mark = skf_scratch_mark(ctx);
  combiner self = {.how = how};
  double *record;
  for (int i = 0; i < count; i++) self.words += words_of(views[i]);
  SKF_TRY(skf_scratch_doubles(ctx, (int64_t)self.words, &record));
  SKF_TRY(move_views(ctx, views, count, record, true));
  SKF_TRY(skf_peers_reduce(ctx, text, record, self.words * sizeof *record, combine_words, &self));
  SKF_TRY(move_views(ctx, views, count, record, false));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

skf_status skf_peers_gather(skf_context *ctx, int64_t first, int64_t total, skf_matrix *views,
                            int count) {
  for (skf_matrix *view = views; view < views + count; view++) {
    skf_matrix own = *view;
    if (!own.cols) continue;
    SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, total, own.cols, own.dtype, view));
    memset(view->data, 0, total * own.cols * skf_entry_bytes(own.dtype));
    if (!own.rows) continue;
    SKF_TRY(skf_on_host(ctx, own, &own));
    SKF_TRY(skf_store(ctx, own, skf_row_range(*view, first, own.rows)));
  }
  return skf_peers_combine(ctx, "rows to gather", SKF_COMBINE_FILL, views, count);
}
