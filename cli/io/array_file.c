#include "io/array_file.h"

#include <math.h>

#include "io/market.h"
#include "io/npy.h"
#include "io/number.h"
#include "io/output.h"

static bool has_extension(const char *path, const char *extension) {
  span name = span_of(path);
  if (span_ends(name, ".gz")) name.end -= 3;
  return span_ends(name, extension);
}

static bool read_columns(table *t, array *a, failure *why) {
  if (t->has_row_labels)
    print_message("%s: the first column has no name, so it is taken as row labels", a->name);
  for (int64_t i = t->has_row_labels; i < t->column_count; i++) table_choose(t, i, USE_NUMBER);
  t->text_advice = "; an array holds only real numbers, but `fit` can choose a table's columns";
  parsed rows = {0};
  bool succeeded = table_read_all(t, &rows, why);
  a->memory = rows.values;
  array_adopt_text(a, rows.values.size / sizeof(double) / t->slots, t->slots, SKF_FLOAT64, false);
  a->first_gap = rows.first_gap;
  a->has_header = t->header_line > 0;
  a->delimiter = t->dialect.delimiter;
  a->decimal_mark = t->dialect.decimal_mark;
  return succeeded && (a->shape[0] || REFUSE(why, "it is empty: it has no rows of numbers"));
}

static bool read_delimited(input *in, const table_options *options, array *a, failure *why) {
  table t;
  bool succeeded = table_open(&t, in, options, why) && read_columns(&t, a, why);
  table_close(&t);
  return succeeded;
}

static bool read_any(input *in, const table_options *options, array *a, failure *why) {
  span start;
  a->name = in->name;
  TRY(skip_byte_order_mark(in, why) && input_peek(in, 256, &start, why));
  if (!span_length(start)) return REFUSE(why, "the file is empty");
  if (span_starts(start, NPY_MAGIC)) return read_npy(in, a, why);
  if (is_matrix_market(start)) return read_matrix_market(in, a, why);
  if (has_extension(in->name, ".npy"))
    return REFUSE(why, "it does not start as a .npy file does; it is truncated, or another format");
  if (has_extension(in->name, ".mtx"))
    return REFUSE(why, "line 1 is not a banner such as %%%%MatrixMarket matrix array real general");
  return read_delimited(in, options, a, why);
}

bool read_array(const char *path, const table_options *options, array *a, failure *why) {
  input in;
  bool succeeded = input_open(&in, path, why) && read_any(&in, options, a, why);
  input_close(&in);
  return succeeded || FAILED_IN(why, in.name);
}

typedef struct {
  const array *a;
  char delimiter;
} delimited;

/* A complex number is written as Python does: 1-2j. */
static char *format_cell(char *text, const void *content, int64_t index) {
  const delimited *d = content;
  double complex value = array_entry(d->a, index);
  text = format_number(text, creal(value));
  if (d->a->element.kind == 'c') {
    if (!signbit(cimag(value)) || isnan(cimag(value))) *text++ = '+';
    text = format_number(text, cimag(value));
    *text++ = 'j';
  }
  *text++ = (index + 1) % d->a->shape[1] ? d->delimiter : '\n';
  return text;
}

static void write_commas(FILE *file, const void *a) {
  write_items(file, array_size(a), format_cell, &(delimited){a, ','});
}

static void write_tabs(FILE *file, const void *a) {
  write_items(file, array_size(a), format_cell, &(delimited){a, '\t'});
}

static void write_spaces(FILE *file, const void *a) {
  write_items(file, array_size(a), format_cell, &(delimited){a, ' '});
}

static bool find_writer(const char *path, int dimensions, file_writer **writer, failure *why) {
  static const struct {
    const char *extension;
    file_writer *writer;
  } formats[] = {{".npy", write_npy},
                 {".mtx", write_matrix_market},
                 {".csv", write_commas},
                 {".tsv", write_tabs},
                 {".txt", write_spaces}};
  for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
    if (!has_extension(path, formats[i].extension)) continue;
    *writer = formats[i].writer;
    return dimensions < 3 || *writer == write_npy ||
           REFUSE(why, "%s: the result has three dimensions, which only .npy can hold", path);
  }
  return REFUSE(why, "%s: end the name in .npy, .mtx, .csv, .tsv or .txt, with or without .gz",
                path);
}

bool check_array_output(const char *path, int dimensions, failure *why) {
  file_writer *writer;
  return find_writer(path, dimensions, &writer, why) && check_writable(path, why);
}

bool write_array(const char *path, const array *a, failure *why) {
  file_writer *writer;
  return find_writer(path, a->dimensions, &writer, why) && write_file(path, writer, a, why);
}
