#include "io/csv_output.h"

#include <math.h>

#include "io/number.h"
#include "io/output.h"

bool check_csv_output(const char *path, char *delimiter, failure *why) {
  span name = span_of(path);
  if (span_ends(name, ".gz")) name.end -= 3;
  if (!span_ends(name, ".csv") && !span_ends(name, ".tsv"))
    return REFUSE(why, "%s: end the name in .csv or .tsv, with or without .gz", path);
  *delimiter = span_ends(name, ".csv") ? ',' : '\t';
  return check_writable(path, why);
}

bool looks_like_formula(const char *text) { return is_one_of(text[strspn(text, " ")], "=+-@"); }

static void write_name(FILE *file, const char *name) {
  bool quoted = strpbrk(name, ",;|\" #%") != NULL;
  if (quoted) fputc('"', file);
  if (looks_like_formula(name)) fputc('\'', file);
  for (span rest = span_of(name); rest.start < rest.end;) {
    const char *quote = strchrnul(rest.start, '"');
    print_span_safely(file, (span){rest.start, quote});
    if (*quote) fputs("\"\"", file);
    rest.start = quote + (*quote != '\0');
  }
  if (quoted) fputc('"', file);
}

void write_csv_header(FILE *file, const char *const *names, int64_t count, char delimiter) {
  for (int64_t i = 0; i < count; i++) {
    write_name(file, names[i]);
    fputc(i + 1 < count ? delimiter : '\n', file);
  }
}

typedef struct {
  const double *values;
  int64_t cols;
  char delimiter;
} cells;

/* A lone blank is quoted, because readers skip an empty line. */
static char *format_cell(char *text, const void *content, int64_t index) {
  const cells *all = content;
  if (!isnan(all->values[index]))
    text = format_number(text, all->values[index]);
  else if (all->cols == 1)
    text = stpcpy(text, "\"\"");
  *text++ = (index + 1) % all->cols ? all->delimiter : '\n';
  return text;
}

void write_csv_rows(FILE *file, const double *values, int64_t rows, int64_t cols, char delimiter) {
  write_items(file, rows * cols, format_cell, &(cells){values, cols, delimiter});
}
