/* Opens a table: everything above its first row of data. */
#include "io/table.h"

#include <inttypes.h>
#include <string.h>

/* The sample grows until it has this many lines that are neither blank nor comments. */
enum { FEWEST_LINES = 8, LARGEST_SAMPLE = 2 * LONGEST_LINE };

static bool check_is_text(input *in, failure *why) {
  span start;
  TRY(input_peek(in, 64, &start, why));
  span line = take_line(&(span){start.start, start.end});
  if (span_starts(start, "PK\3\4"))
    return REFUSE(why,
                  "this is a zip archive, such as .xlsx or .npz; save the data as CSV or .npy");
  if (span_starts(start, "\x93NUMPY") || span_starts(start, "%%MatrixMarket"))
    return REFUSE(why, "this is an array, not a table of delimited text; `solve` takes arrays");
  if (span_starts(start, "\xff\xfe") || span_starts(start, "\xfe\xff") ||
      memchr(line.start, 0, span_length(line)))
    return REFUSE(why, "this is not UTF-8 text; if it is UTF-16, use --encoding utf-16");
  return skip_byte_order_mark(in, why);
}

static bool skip_lines(input *in, int64_t count, failure *why) {
  while (in->lines < count && !input_is_spent(in)) {
    span lines;
    TRY(peek_lines(in, FIRST_SAMPLE, &lines, why));
    for (int64_t line = in->lines; line < count && lines.start < lines.end; line++)
      take_line(&lines);
    input_skip_lines(in, lines.start);
  }
  return true;
}

static bool peek_sample(input *in, span *sample, failure *why) {
  for (size_t bytes = FIRST_SAMPLE;; bytes *= 2) {
    TRY(peek_lines(in, bytes, sample, why));
    int lines = 0;
    for (span rest = *sample; rest.start < rest.end && lines < FEWEST_LINES;) {
      span line = trimmed(take_line(&rest));
      lines += span_length(line) && !is_comment(line);
    }
    if (lines == FEWEST_LINES || in->ended || bytes >= LARGEST_SAMPLE) return true;
  }
}

/* Excel takes the delimiter from a first line such as "sep=;". */
static void take_separator_line(input *in, span *sample, dialect *d) {
  span rest = *sample, line = take_line(&rest);
  if (span_length(line) != 5 || !span_starts(line, "sep=") || !is_one_of(line.end[-1], ",;|\t "))
    return;
  if (!d->delimiter) d->delimiter = line.end[-1];
  input_skip_lines(in, rest.start);
  *sample = rest;
}

/* A header is one word among a column's numbers, so a tie goes to the numbers. Titles and rows of
 * units, which hold no number at all, have no say. */
static bool find_numeric_columns(const table_top *top, record *r, buffer *numeric, failure *why) {
  int64_t fields = top->dialect.fields;
  buffer memory = {0};
  TRY(buffer_zeros(numeric, (double)fields, why));
  TRY(buffer_zeros(&memory, 2.0 * fields * sizeof(int), why));
  int *numbers = (int *)memory.data, *words = numbers + fields;
  bool started = false;
  span rest = top->sample;
  for (int row = 0; row < SAMPLE_ROWS && take_sample_row(&rest, top->dialect.delimiter, r); row++) {
    if (r->count < top->dialect.filled || r->filled > fields) continue;
    if (!started) memset(words, 0, fields * sizeof *words);
    for (int64_t i = 0; i < r->filled; i++) {
      cell_kind kind = guess_cell(record_field(r, i));
      numbers[i] += kind == CELL_NUMBER;
      words[i] += kind == CELL_TEXT;
      started |= kind == CELL_NUMBER;
    }
  }
  for (int64_t i = 0; i < fields; i++) numeric->data[i] = started && numbers[i] >= words[i];
  buffer_free(&memory);
  return true;
}

/* A name is a C string, so a NUL in it ends it. `names` is empty if there is no header. */
static bool make_columns(table *t, const table_top *top, const record *names, bool shifted,
                         failure *why) {
  int64_t count = names->filled > t->dialect.filled ? names->filled : t->dialect.filled;
  TRY(buffer_zeros(&t->column_memory, (double)count * sizeof(column), why));
  TRY(buffer_zeros(&t->name_memory, (double)names->text.size + 8.0 * count, why));
  t->columns = (column *)t->column_memory.data;
  t->column_count = count;
  char *name = t->name_memory.data;
  for (int64_t i = 0; i < count; i++) {
    t->columns[i] = (column){.name = name, .numeric = i >= t->dialect.fields || top->numeric[i]};
    span field = i < shifted ? span_of("") : record_field(names, i - shifted);
    if (t->header_line)
      name = (char *)mempcpy(name, field.start, span_length(field)) + 1;
    else
      name += snprintf(name, 8, "%d", (int)(i % MOST_COLUMNS)) + 1;
  }
  t->has_row_labels = count > 1 && !*t->columns[0].name && *t->columns[1].name;
  return true;
}

/* No row of the sample could be split, so the first has the reason. */
static bool refuse_sample(const table_top *top, record *r, failure *why) {
  span rest = top->sample;
  if (!take_sample_row(&rest, top->dialect.delimiter, r)) return REFUSE(why, "it holds no data");
  rest.start = r->source.start;
  int64_t line = top->lines_above + count_line_ends((span){top->sample.start, rest.start}) + 1;
  if (take_record(&rest, top->dialect.delimiter, r, why))
    return REFUSE(why,
                  "most rows from line %" PRId64 " cannot be split; check their quotes, and "
                  "that they have at most %d fields",
                  line, MOST_COLUMNS);
  return REFUSE(why, "line %" PRId64 "%s", line, why->message);
}

static bool has_complex_cell(span rows, const dialect *d, record *r) {
  double parts[2];
  for (int row = 0; row < SAMPLE_ROWS && take_sample_row(&rows, d->delimiter, r); row++)
    for (int64_t i = 0; i < r->filled; i++)
      if (read_complex(record_field(r, i), d->decimal_mark, parts)) return true;
  return false;
}

static bool read_top(table *t, const table_options *options, record *r, buffer *numeric,
                     failure *why) {
  input *in = t->in;
  table_top top = {
      .dialect = {.delimiter = options->delimiter, .decimal_mark = options->decimal_mark}};
  if (options->encoding) TRY(input_decode(in, options->encoding, why));
  TRY(check_is_text(in, why));
  TRY(skip_lines(in, options->skip, why));
  TRY(peek_sample(in, &top.sample, why));
  take_separator_line(in, &top.sample, &top.dialect);
  top.lines_above = in->lines;
  detect_dialect(top.sample, &top.dialect);
  t->dialect = top.dialect;
  if (!top.dialect.filled) return refuse_sample(&top, r, why);
  TRY(find_numeric_columns(&top, r, numeric, why));
  top.numeric = (const bool *)numeric->data;

  header found;
  TRY(find_header(&top, options->header_rows, &found, why));
  t->has_complex = has_complex_cell((span){found.data, top.sample.end}, &top.dialect, r);
  record_free(r);
  if (found.names.start) {
    t->header_line = in->lines + count_line_ends((span){top.sample.start, found.names.start}) + 1;
    if (!take_record(&found.names, top.dialect.delimiter, r, why))
      return REFUSE(why, "line %" PRId64 "%s", t->header_line, why->message);
  }
  input_skip_lines(in, found.data);
  t->lines_above = in->lines;
  return make_columns(t, &top, r, found.lacks_first_name, why);
}

bool table_open(table *t, input *in, const table_options *options, failure *why) {
  *t =
      (table){.in = in, .lines_below = options->skip_last, .text_advice = "", .complex_advice = ""};
  record r = {0};
  buffer numeric = {0};
  bool succeeded = read_top(t, options, &r, &numeric, why);
  record_free(&r);
  buffer_free(&numeric);
  return succeeded;
}

void table_close(table *t) {
  for (int64_t i = 0; i < t->column_count; i++) levels_destroy(t->columns[i].levels);
  buffer_free(&t->column_memory);
  buffer_free(&t->name_memory);
}

void table_choose(table *t, int64_t index, column_use use) {
  t->columns[index].use = use;
  t->columns[index].slot = t->slots;
  t->slots += use == USE_COMPLEX ? 2 : 1;
}

bool table_choose_levels(table *t, int64_t index, int64_t most_levels, failure *why) {
  table_choose(t, index, USE_LEVEL);
  t->columns[index].levels = levels_create(most_levels);
  return t->columns[index].levels || FAIL(why, "not enough memory for the levels");
}

int64_t table_column_in_slot(const table *t, int64_t slot) {
  int64_t index = 0;
  while (!t->columns[index].use || t->columns[index].slot != slot) index++;
  return index;
}

bool table_rewind(table *t, failure *why) {
  TRY(input_rewind(t->in, why) && skip_byte_order_mark(t->in, why));
  return skip_lines(t->in, t->lines_above, why);
}
