/* Copies of a sparse matrix: in another memory, sorted, and transposed. */
#include <stdlib.h>
#include <string.h>

#include "core/matrix.h"
#include "operator/csr.h"

skf_status skf_scratch_csr(skf_context *ctx, skf_csr model, skf_csr *a) {
  skf_matrix arrays[SKF_CSR_ARRAYS];
  skf_csr_arrays(&model, arrays);
  for (int i = 0; i < SKF_CSR_ARRAYS; i++)
    SKF_TRY(skf_scratch_like(ctx, model.memory, arrays[i], &arrays[i]));
  *a = model;
  a->offsets = arrays[0].data;
  a->columns = arrays[1].data;
  a->values = arrays[2].data;
  return SKF_OK;
}

skf_status skf_csr_in_memory(skf_context *ctx, skf_memory memory, skf_csr a, skf_csr *view) {
  *view = a;
  if (a.memory == memory) return SKF_OK;
  skf_matrix from[SKF_CSR_ARRAYS], to[SKF_CSR_ARRAYS];
  view->memory = memory;
  SKF_TRY(skf_scratch_csr(ctx, *view, view));
  skf_csr_arrays(&a, from);
  skf_csr_arrays(view, to);
  for (int i = 0; i < SKF_CSR_ARRAYS; i++) SKF_TRY(skf_copy(ctx, from[i], to[i]));
  return SKF_OK;
}

typedef struct {
  int64_t column, entry;
} place;

static int compare_places(const void *left, const void *right) {
  const place *first = left, *second = right;
  if (first->column != second->column) return first->column < second->column ? -1 : 1;
  return first->entry < second->entry ? -1 : 1;
}

/* Most rows are so short that qsort's calls would cost several times the sort. */
static void sort_places(place *places, int64_t count) {
  const int64_t few = 32;
  if (count > few) {
    qsort(places, count, sizeof *places, compare_places);
    return;
  }
  for (int64_t i = 1; i < count; i++) {
    place moved = places[i];
    int64_t at = i;
    for (; at && places[at - 1].column > moved.column; at--) places[at] = places[at - 1];
    places[at] = moved;
  }
}

/* Appends a row's sorted places to `sorted`, and counts them in its entries. */
static void append_row(const skf_csr *a, const place *places, int64_t count, skf_csr *sorted) {
  int64_t parts = skf_parts(a->dtype);
  for (int64_t first = 0, end = 0; first < count; first = end) {
    while (end < count && places[end].column == places[first].column) end++;
    for (int64_t part = 0; part < parts; part++) {
      double sum = 0;
      for (int64_t at = first; at < end; at++) sum += skf_entry_part(a, places[at].entry, part);
      skf_set_real((void *)sorted->values, a->dtype, sorted->entries * parts + part, sum);
    }
    skf_set_index(sorted->columns, a->index_type, sorted->entries++, places[first].column);
  }
}

skf_status skf_sort_csr(skf_context *ctx, skf_csr a, skf_csr *sorted) {
  int64_t longest = 0;
  for (int64_t row = 0; row < a.rows; row++)
    longest = skf_max(longest, skf_row_start(&a, row + 1) - skf_row_start(&a, row));
  SKF_TRY(skf_scratch_csr(ctx, a, sorted));
  sorted->entries = sorted->base = 0;
  skf_mark mark = skf_scratch_mark(ctx);
  place *places;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, longest * sizeof *places, (void **)&places));
  skf_set_index(sorted->offsets, a.index_type, 0, 0);
  for (int64_t row = 0; row < a.rows; row++) {
    int64_t first = skf_row_start(&a, row), count = skf_row_start(&a, row + 1) - first;
    for (int64_t i = 0; i < count; i++)
      places[i] = (place){skf_entry_column(&a, first + i), first + i};
    sort_places(places, count);
    append_row(&a, places, count, sorted);
    skf_set_index(sorted->offsets, a.index_type, row + 1, sorted->entries);
  }
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

/* A counting sort. */
skf_status skf_transpose_csr(skf_context *ctx, skf_csr a, skf_csr *transposed) {
  bool narrow = a.rows <= INT32_MAX && a.entries <= INT32_MAX;
  skf_index_type type = narrow ? SKF_INDEX32 : SKF_INDEX64;
  skf_csr model = {
      .rows = a.cols, .cols = a.rows, .entries = a.entries, .dtype = a.dtype, .index_type = type};
  SKF_TRY(skf_scratch_csr(ctx, model, transposed));
  skf_mark mark = skf_scratch_mark(ctx);
  int64_t *next, parts = skf_parts(a.dtype);
  SKF_TRY(skf_scratch(ctx, SKF_HOST, (a.cols + 1) * sizeof *next, (void **)&next));
  memset(next, 0, (a.cols + 1) * sizeof *next);
  for (int64_t entry = 0; entry < a.entries; entry++) next[skf_entry_column(&a, entry) + 1]++;
  for (int64_t col = 0; col < a.cols; col++) next[col + 1] += next[col];
  for (int64_t col = 0; col <= a.cols; col++)
    skf_set_index(transposed->offsets, type, col, next[col]);
  void *values = (void *)transposed->values;
  for (int64_t row = 0, entry = 0; row < a.rows; row++)
    for (int64_t end = skf_row_start(&a, row + 1); entry < end; entry++) {
      int64_t at = next[skf_entry_column(&a, entry)]++;
      skf_set_index(transposed->columns, type, at, row);
      for (int64_t part = 0; part < parts; part++)
        skf_set_real(values, a.dtype, at * parts + part, skf_entry_part(&a, entry, part));
    }
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}
