#include "io/header.h"

#include <inttypes.h>
#include <string.h>

/* What one row holds. Numbers, words and names are counted only in the columns of numbers. */
typedef struct {
  span source;
  int64_t fields, filled, values; /* values: the fields that are not empty */
  int64_t numbers, words, names;  /* names: the words that are no mistyped number */
  int64_t word_column;            /* of the first word */
  excerpt word;
} row_kind;

/* x1 and 2nd_floor are names; 1.5x, O.5, 12kg, "about 3", n/a and ? are values gone wrong. */
static bool is_name(span word) {
  if (*word.start == '#' || span_is(word, "n/a") || span_is(word, "none")) return false;
  int64_t letters = 0, digits = 0;
  bool apart = false;
  for (const char *at = word.start; at < word.end; at++) {
    /* Outside ASCII, all but the blocks of signs, currencies and full-width digits. */
    unsigned char byte = *at;
    letters += is_letter(*at) || (byte >= 0xc3 && byte != 0xe2 && byte != 0xef);
    digits += is_digit(*at);
    if (is_digit(*at) && at > word.start) apart |= is_one_of(at[-1], " .,");
  }
  if (!digits) return letters > 0;
  if (apart) return false;
  return is_digit(*word.start) ? letters > 3 : letters > 0;
}

static bool has_table_width(const table_top *top, const row_kind *row) {
  return row->fields >= top->dialect.filled && row->filled <= top->dialect.fields;
}

static row_kind classify(const table_top *top, const record *r) {
  row_kind row = {.source = r->source, .fields = r->count, .filled = r->filled};
  if (!r->count) {
    row.words = row.names = 1;
    row.word = excerpt_of(r->source);
  }
  bool aligned_with_data = has_table_width(top, &row);
  int64_t lettered = 0;
  for (int64_t i = 0; i < r->filled; i++) {
    span field = record_field(r, i);
    row.values += span_length(field) > 0;
    if (aligned_with_data && !top->numeric[i]) continue;
    cell_kind kind = guess_cell(field);
    row.numbers += kind == CELL_NUMBER;
    if (kind != CELL_TEXT) continue;
    row.names += is_name(field);
    lettered += is_letter(*field.start);
    if (row.words++) continue;
    row.word_column = i;
    row.word = excerpt_of(field);
  }
  /* One "Var 1" could be a slip, but not a row of them. */
  if (lettered > 1 && lettered == row.words) row.names = lettered;
  return row;
}

static bool could_be_header(const table_top *top, const row_kind *row) {
  return has_table_width(top, row) && row->names && !row->numbers;
}

static int64_t line_of(const table_top *top, const char *at) {
  return top->lines_above + count_line_ends((span){top->sample.start, at}) + 1;
}

static const char *after(const table_top *top, const row_kind *row) {
  return after_line_end(row->source.end, top->sample.end);
}

static bool refuse_two_headers(const table_top *top, const row_kind *upper, failure *why) {
  int64_t line = line_of(top, upper->source.start);
  return REFUSE(why,
                "line %" PRId64 " and the next could each be the header; use --skip %" PRId64
                " if the first is a title, or --header=2 if the second holds units",
                line, line);
}

static bool refuse_units(const table_top *top, const row_kind *row, failure *why) {
  return REFUSE(why,
                "line %" PRId64 ", column %" PRId64 ": \"%s\" is not a number; correct it, or "
                "use --header=2 if the line holds units",
                line_of(top, row->source.start), row->word_column + 1, row->word.text);
}

static bool refuse_first_row(const table_top *top, const row_kind *row, failure *why) {
  int64_t line = line_of(top, row->source.start);
  if (has_table_width(top, row))
    return REFUSE(why,
                  "line %" PRId64 ", column %" PRId64 ": \"%s\" is not a number, and the line may "
                  "be a header or a mistyped row; correct it, or use --header or --skip %" PRId64,
                  line, row->word_column + 1, row->word.text, line);
  bool split_decimals = top->dialect.delimiter == ',' && row->fields == 1;
  return REFUSE(why,
                "line %" PRId64 " has %" PRId64 " field%s, but the rows below have %" PRId64
                "; correct it, or use --skip %" PRId64 " if it is a title%s",
                line, row->fields, plural(row->fields), top->dialect.fields, line,
                split_decimals ? ", or --decimal , if the commas are decimal marks" : "");
}

/* NumPy and gnuplot put the names in the last comment. */
static span names_in_comment(const table_top *top, const char *data, record *r) {
  span above = {top->sample.start, data}, last = {0};
  while (above.start < above.end) {
    span line = trimmed(take_line(&above));
    if (span_length(line)) last = line;
  }
  if (!last.start || *last.start != '#') return (span){0};
  last.start++;
  span rest = last;
  failure ignored;
  if (!take_record(&rest, top->dialect.delimiter, r, &ignored)) return (span){0};
  row_kind row = classify(top, r);
  return could_be_header(top, &row) && row.values >= top->dialect.filled - 1 ? last : (span){0};
}

/* pandas names the columns of a bare array 0, 1, 2 and so on. */
static bool counts_columns(const table_top *top, span rest, record *r) {
  if (!take_sample_row(&rest, top->dialect.delimiter, r) || r->filled < 2) return false;
  bool labelled = !span_length(record_field(r, 0));
  for (int64_t i = labelled; i < r->filled; i++) {
    char index[24];
    snprintf(index, sizeof index, "%" PRId64, i - labelled);
    if (!span_is(record_field(r, i), index)) return false;
  }
  if (labelled) return true;
  if (!take_sample_row(&rest, top->dialect.delimiter, r)) return false;
  for (int64_t i = 0; i < r->filled; i++) {
    span field = record_field(r, i);
    if (!memchr(field.start, top->dialect.decimal_mark, span_length(field))) return false;
  }
  return true;
}

/* With no header above `data`, only titles that a blank line sets apart may come before it. */
static bool check_headless(const table_top *top, const char *data, record *r, failure *why) {
  span above = {top->sample.start, data};
  row_kind last = {0};
  while (take_sample_row(&above, top->dialect.delimiter, r)) {
    last = classify(top, r);
    bool mistyped = has_table_width(top, &last) && last.values == top->dialect.filled;
    if (mistyped || !last.names || last.numbers > last.words)
      return refuse_first_row(top, &last, why);
  }
  if (last.source.start && after(top, &last) == data) return refuse_first_row(top, &last, why);
  if (!counts_columns(top, (span){data, top->sample.end}, r)) return true;
  return REFUSE(why,
                "line %" PRId64 " may be data or may number the columns; use --header or "
                "--no-header",
                line_of(top, data));
}

/* A spreadsheet pads a title to the table's width, and its words may lie over a column of text. */
static bool could_be_padded_title(const table_top *top, const row_kind *row) {
  return has_table_width(top, row) && !row->words &&
         (!row->numbers || 2 * row->values <= top->dialect.fields);
}

static bool detect_header(const table_top *top, record *r, header *found, failure *why) {
  span rest = top->sample;
  row_kind names = {0};
  const char *data = rest.end;
  for (int i = 0; i < SAMPLE_ROWS && take_sample_row(&rest, top->dialect.delimiter, r); i++) {
    row_kind row = classify(top, r);
    bool named = names.source.start != NULL;
    if (could_be_header(top, &row)) {
      if (named && after(top, &names) == row.source.start && names.fields == row.fields &&
          names.values >= row.values)
        return refuse_two_headers(top, &names, why);
      names = row;
    } else if (!named && could_be_padded_title(top, &row)) {
      if (row.source.start < data) data = row.source.start;
    } else if (!row.words ||
               (named && 2 * names.values > top->dialect.filled && has_table_width(top, &row))) {
      if (!named && !has_table_width(top, &row)) return refuse_first_row(top, &row, why);
      if (named && row.words && !row.numbers && after(top, &names) == row.source.start)
        return refuse_units(top, &row, why);
      if (row.source.start < data) data = row.source.start;
      break;
    }
  }
  if (names.source.start) {
    *found = (header){.names = names.source, .data = after(top, &names)};
    return true;
  }
  *found = (header){.names = names_in_comment(top, data, r), .data = data};
  return check_headless(top, data, r, why);
}

/* The first row that is about as full as the data is the header. */
static void take_header(const table_top *top, int64_t rows, record *r, header *found) {
  span rest = top->sample;
  *found = (header){.data = rest.end};
  while (!found->names.start && take_sample_row(&rest, top->dialect.delimiter, r)) {
    row_kind row = classify(top, r);
    if (!row.words && row.numbers) found->names = names_in_comment(top, row.source.start, r);
    if (found->names.start)
      rest.start = row.source.start;
    else if (2 * row.filled > top->dialect.filled)
      found->names = row.source;
  }
  while (--rows && take_sample_row(&rest, top->dialect.delimiter, r)) continue;
  found->data = rest.start;
}

static bool starts_with_value(const record *r) {
  span field = record_field(r, 0);
  return span_length(field) && (guess_cell(field) != CELL_TEXT || !is_name(field));
}

/* R's write.table quotes names and row labels, and gives the labels no name. Between commas, one
 * more field in each row is more likely a number that was split. */
static bool take_r_header(const table_top *top, record *r, header *found) {
  const dialect *d = &top->dialect;
  span rest = top->sample;
  if (d->delimiter == ',' || d->fields < 3 || !take_sample_row(&rest, d->delimiter, r))
    return false;
  header made = {r->source, rest.start, true};
  if (r->count != d->fields - 1 || *r->source.start != '"' || r->source.end[-1] != '"')
    return false;
  if (!take_sample_row(&rest, d->delimiter, r) || r->count != d->fields || *r->source.start != '"')
    return false;
  *found = made;
  return true;
}

bool find_header(const table_top *top, int64_t header_rows, header *found, failure *why) {
  record r = {0};
  span rest = top->sample;
  const char *first =
      take_sample_row(&rest, top->dialect.delimiter, &r) ? r.source.start : rest.end;
  /* With no column of numbers to go by, the first field decides. */
  if (header_rows == HEADER_UNKNOWN && !memchr(top->numeric, true, top->dialect.fields))
    header_rows = starts_with_value(&r) ? HEADER_NONE : 1;
  *found = (header){.data = first};
  bool taken = (header_rows == HEADER_UNKNOWN || header_rows == 1) && take_r_header(top, &r, found);
  if (!taken && header_rows > 0) take_header(top, header_rows, &r, found);
  bool succeeded = taken || header_rows != HEADER_UNKNOWN || detect_header(top, &r, found, why);
  record_free(&r);
  return succeeded;
}
