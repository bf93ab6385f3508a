#include "io/array_file.h"

#include <math.h>

#include "io/array_reader.h"
#include "io/market.h"
#include "io/npy.h"
#include "io/number.h"
#include "io/output.h"

bool has_extension(const char *path, const char *extension) {
  span name = span_of(path);
  if (span_ends(name, ".gz")) name.end -= 3;
  return span_ends(name, extension);
}

bool read_array(const char *path, const table_options *options, array *a, failure *why) {
  array_reader r;
  bool succeeded = reader_open(&r, path, options, a, why) && reader_load(&r, why);
  reader_close(&r);
  return succeeded;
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
