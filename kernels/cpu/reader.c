#include "cpu/reader.h"

#include <string.h>

/* One part of an entry of any view. */
static inline double part_at(skf_matrix m, int64_t row, int64_t col, int64_t part) {
  const void *entry = skf_address(m, row, col);
  return skf_is_single(m.dtype) ? ((const float *)entry)[part] : ((const double *)entry)[part];
}

/* The columns of `m` among the `count` from `first`, when m's own start at column `start`. */
static skf_matrix overlap(skf_matrix m, int64_t start, int64_t first, int64_t count) {
  int64_t from = skf_max(first - start, 0), end = skf_min(first + count - start, m.cols);
  return from < end ? skf_col_range(m, from, end - from) : skf_col_range(m, 0, 0);
}

static void gather(const skf_reader *reader, skf_matrix from, const double *scale, skf_tile to) {
  int64_t parts = skf_parts(from.dtype);
  for (int64_t col = 0; col < from.cols; col++)
    for (int64_t part = 0; part < parts; part++) {
      double *out = to.data + (col * parts + part) * to.ld, factor = scale ? scale[col] : 1;
      for (int64_t i = 0; i < reader->count; i++)
        out[i] = part_at(from, reader->picks[i], col, part) * factor;
      for (int64_t i = 0; reader->roots && i < reader->count; i++) out[i] *= reader->roots[i];
      for (int64_t i = reader->count; i < to.rows; i++) out[i] = 0;
    }
}

static void read_view(const skf_reader *reader, skf_matrix from, const double *scale, skf_tile to) {
  if (reader->picks)
    gather(reader, from, scale, to);
  else
    reader->leaves->load(skf_row_range(from, reader->first, reader->count), scale, reader->roots,
                         to, reader->ahead);
}

int64_t skf_read_weights(skf_reader *reader, double *room) {
  int64_t used = reader->count, rows = skf_reader_rows(reader);
  reader->roots = NULL;
  if (reader->block->weights.data) {
    skf_tile column = {.rows = rows, .cols = 1, .ld = rows};
    column.data = room;
    read_view(reader, reader->block->weights, NULL, column);
    used = reader->leaves->take_roots(column);
    reader->roots = room;
  }
  return reader->block->penalty ? 0 : used;
}

static void clear_columns(skf_tile tile, int64_t first, int64_t end) {
  for (int64_t col = first; col < end; col++)
    memset(tile.data + col * tile.ld, 0, tile.rows * sizeof(double));
}

static void read_lead(const skf_reader *reader, double *column) {
  double value = reader->block->lead == SKF_LEAD_ZEROS ? 0 : reader->scale ? reader->scale[0] : 1;
  for (int64_t i = 0; i < reader->count; i++)
    column[i] = reader->roots ? value * reader->roots[i] : value;
}

void skf_read_columns(const skf_reader *reader, int64_t first, skf_tile to) {
  const skf_rows *block = reader->block;
  int64_t parts = skf_parts(block->a.dtype), count = to.cols / parts, done = 0;
  int64_t lead = block->lead != SKF_LEAD_NONE;
  if (first < lead && count) {
    clear_columns(to, 0, parts);
    read_lead(reader, to.data);
    done = 1;
  }
  skf_matrix views[] = {overlap(block->a, lead, first, count),
                        overlap(block->b, skf_unknowns(block), first, count)};
  for (int i = 0; i < 2; i++) {
    if (!views[i].cols) continue;
    read_view(reader, views[i], reader->scale ? reader->scale + first + done : NULL,
              skf_tile_columns(to, done * parts, views[i].cols * parts));
    done += views[i].cols;
  }
  clear_columns(to, done * parts, to.cols);
}

static int64_t list_view(skf_matrix view, const char **lines, int64_t room) {
  if (!view.data || !view.rows || !view.cols) return 0;
  if (view.layout == SKF_ROW_MAJOR) view = skf_transposed(view);
  int64_t entry = skf_entry_bytes(view.dtype), run = view.rows * entry, stride = view.ld * entry;
  if (stride - run < SKF_LINE) {
    run += (view.cols - 1) * stride;
    view.cols = 1;
  }
  int64_t listed = 0;
  for (int64_t col = 0; col < view.cols && listed < room; col++) {
    const char *start = (const char *)view.data + col * stride;
    int64_t before = (int64_t)((uintptr_t)start % SKF_LINE);
    int64_t count = skf_min(skf_ceil_div(before + run, SKF_LINE), room - listed);
#pragma GCC unroll 4
    for (int64_t line = 0; line < count; line++) lines[listed + line] = start + line * SKF_LINE;
    listed += count;
  }
  return listed;
}

int64_t skf_list_lines(const skf_reader *reader, int64_t first, int64_t count, const char **lines,
                       int64_t room) {
  skf_rows rows = skf_rows_range(*reader->block, reader->first, reader->count);
  skf_matrix a = overlap(rows.a, rows.lead != SKF_LEAD_NONE, first, count);
  skf_matrix b = overlap(rows.b, skf_unknowns(&rows), first, count);
  int64_t listed = first == 0 ? list_view(rows.weights, lines, room) : 0;
  listed += list_view(a, lines + listed, room - listed);
  listed += list_view(b, lines + listed, room - listed);
  lines[listed] = (const char *)lines;
  return listed;
}
