/* Opens array files, and reads them whole. */
#include "io/array_reader.h"

#include <math.h>
#include <unistd.h>

#include "io/array_file.h"
#include "io/market.h"
#include "io/npy.h"

static void adopt_text(array_reader *r, int64_t rows) {
  const table *t = &r->text;
  array_adopt_text(r->whole, rows, t->column_count - t->has_row_labels,
                   t->has_complex ? SKF_COMPLEX128 : SKF_FLOAT64, false);
}

static bool open_text(array_reader *r, const table_options *options, failure *why) {
  table *t = &r->text;
  array *a = r->whole;
  r->kind = READ_TEXT;
  TRY(table_open(t, &r->in, options, why));
  if (t->has_row_labels)
    print_message("%s: the first column has no name, so it is taken as row labels", a->name);
  for (int64_t i = t->has_row_labels; i < t->column_count; i++)
    table_choose(t, i, t->has_complex ? USE_COMPLEX : USE_NUMBER);
  t->text_advice = "; an array holds only numbers, but `fit` can choose a table's columns";
  t->complex_advice =
      ", unlike the first rows; for a complex array, write its first number as in 1+0j";
  adopt_text(r, 0);
  a->has_header = t->header_line > 0;
  a->delimiter = t->dialect.delimiter;
  a->decimal_mark = t->dialect.decimal_mark;
  return true;
}

static bool open_any(array_reader *r, const table_options *options, failure *why) {
  input *in = &r->in;
  span start;
  r->whole->name = in->name;
  TRY(skip_byte_order_mark(in, why) && input_peek(in, 256, &start, why));
  if (!span_length(start)) return REFUSE(why, "the file is empty");
  if (span_starts(start, NPY_MAGIC)) {
    r->kind = in->mappable_bytes ? READ_FILE : READ_PIPE;
    r->descriptor = in->descriptor;
    return read_npy_header(in, r->whole, &r->offset, why);
  }
  r->kind = READ_HELD;
  if (is_matrix_market(start)) return read_matrix_market(in, r->whole, why);
  if (has_extension(in->name, ".npy"))
    return REFUSE(why, "it does not start as a .npy file does; it is truncated, or another format");
  if (has_extension(in->name, ".mtx"))
    return REFUSE(why, "line 1 is not a banner such as %%%%MatrixMarket matrix array real general");
  return open_text(r, options, why);
}

bool reader_open(array_reader *r, const char *path, const table_options *options, array *whole,
                 failure *why) {
  *r = (array_reader){.whole = whole};
  return (input_open(&r->in, path, why) && open_any(r, options, why)) || FAILED_IN(why, r->in.name);
}

void reader_close(array_reader *r) {
  if (r->kind == READ_FILE && r->descriptor != r->in.descriptor) close(r->descriptor);
  table_close(&r->text);
  buffer_free(&r->rows.values);
  input_close(&r->in);
  r->kind = READ_NOTHING;
}

static bool try_text(array_reader *r, double bytes, failure *why) {
  array *a = r->whole;
  while (!input_is_spent(&r->in) && (double)r->rows.values.size <= bytes)
    TRY(table_read(&r->text, &r->rows, why));
  if (!input_is_spent(&r->in)) return true;
  r->kind = READ_HELD;
  a->memory = r->rows.values;
  adopt_text(r, table_row_count(&r->text, &r->rows));
  a->first_gap = r->rows.first_gap;
  r->rows.values = (buffer){0};
  return a->shape[0] || REFUSE(why, "it is empty: it has no rows of numbers");
}

bool reader_try_text(array_reader *r, double bytes, failure *why) {
  return r->kind != READ_TEXT || try_text(r, bytes, why) || FAILED_IN(why, r->in.name);
}

bool reader_load(array_reader *r, failure *why) {
  if (r->kind != READ_FILE && r->kind != READ_PIPE) return reader_try_text(r, INFINITY, why);
  r->kind = READ_HELD;
  return read_npy_data(&r->in, r->offset, r->whole, why) || FAILED_IN(why, r->in.name);
}

double reader_entries(const array_reader *r) {
  const int64_t *shape = r->whole->shape;
  if (r->kind == READ_TEXT) return (double)r->rows.values.size / r->whole->element.bytes;
  return (double)shape[0] * (double)shape[1] * (double)shape[2];
}

bool reader_maps(const array_reader *r) {
  return r->kind == READ_FILE && r->offset % r->whole->element.bytes == 0;
}
