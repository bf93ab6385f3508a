/* Reads the rows of a table. A plain row is read where it lies; any other goes through libcsv,
 * and that path alone decides what is wrong with one. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "io/number.h"
#include "io/table.h"

static const char *skip_blanks(const char *at, char delimiter) {
  while (is_blank(*at) && (*at != delimiter || delimiter == ' ')) at++;
  return at;
}

static const char *skip_field(const char *at, char delimiter, bool quoted) {
  char stop = quoted ? '"' : delimiter, other = stop == ' ' ? '\t' : stop;
  while (*at != stop && *at != other && !is_line_end(*at)) at++;
  return at;
}

static bool is_in_doubt(const dialect *d, span number) {
  return d->mark_in_doubt && may_group_thousands(number, d->decimal_mark);
}

/* Returns where the field ends, or NULL unless it is sound. A missing value clears `kept`. */
static const char *read_plain_value(const table *t, const column *c, span text, bool quoted,
                                    double *value, bool *kept) {
  const dialect *d = &t->dialect;
  const char *end = parse_number(text.start, text.end, d->decimal_mark, value);
  if (end && isfinite(*value)) {
    bool negative_weight = c->use == USE_WEIGHT && *value < 0;
    return negative_weight || is_in_doubt(d, (span){text.start, end}) ? NULL : end;
  }
  end = skip_field(text.start, d->delimiter, quoted);
  *kept = false;
  bool missing = read_cell((span){text.start, end}, d->decimal_mark, value) == CELL_MISSING;
  return missing && t->drop_missing ? end : NULL;
}

/* Returns the row's line ending, or NULL unless it is one line, not blank, with nothing wrong. The
 * text ends in a line ending, which stops every loop. */
static const char *read_plain_row(const table *t, span text, double *row, bool *kept) {
  const dialect d = t->dialect;
  const char *at = skip_blanks(text.start, d.delimiter);
  if (*at == '#' || d.decimal_mark == d.delimiter) return NULL;
  bool filled = false;
  for (const column *c = t->columns, *last = c + t->column_count - 1;; c++) {
    bool quoted = *at == '"';
    const char *start = at + quoted;
    if (c->use == USE_NOTHING)
      at = skip_field(start, d.delimiter, quoted);
    else
      at = read_plain_value(t, c, (span){start, text.end}, quoted, &row[c->slot], kept);
    if (!at) return NULL;
    filled |= at > start && (signed char)*start > ' ';
    if (quoted && *at++ != '"') return NULL;
    const char *field_end = at;
    at = skip_blanks(at, d.delimiter);
    bool parted = d.delimiter == ' ' ? at > field_end && !is_line_end(*at) : *at == d.delimiter;
    if (parted && d.delimiter != ' ') at = skip_blanks(at + 1, d.delimiter);
    if (c == last) return filled && is_line_end(*at) ? at : NULL;
    if (!parted) return NULL;
  }
}

static bool refuse_cell(const table *t, int64_t index, span field, const char *fault,
                        const char *advice, failure *why) {
  if (!t->header_line)
    return REFUSE(why, ", column %" PRId64 ": \"%s\" %s%s", index + 1, excerpt_of(field).text,
                  fault, advice);
  return REFUSE(why, ", column %" PRId64 " (%s): \"%s\" %s%s", index + 1,
                excerpt_of(span_of(t->columns[index].name)).text, excerpt_of(field).text, fault,
                advice);
}

static const char *advice_on_text(const table *t, const column *c, span field) {
  double value;
  char other_mark = t->dialect.decimal_mark == '.' ? ',' : '.';
  if (read_cell(field, other_mark, &value) == CELL_NUMBER)
    return other_mark == ',' ? "; use --decimal , if the comma is a decimal mark, or remove it if "
                               "it groups thousands"
                             : " where the decimal mark is a comma; use one mark throughout, and "
                               "none for thousands, or name it with --decimal";
  bool digits = false, letters = false;
  for (const char *at = field.start; at < field.end; at++) {
    digits |= is_digit(*at);
    letters |= is_letter(*at);
  }
  if (!c->numeric && (letters || !digits)) return t->text_advice;
  if (!c->numeric && t->drop_missing)
    return "; write numbers plainly, as in -1234.5, or leave the column out with --columns";
  if (!letters && digits) return "; write numbers plainly, as in -1234.5";
  return t->drop_missing ? "; correct it, or write NA to drop the row" : "; correct it";
}

static bool refuse_width(const table *t, const record *r, failure *why) {
  const char *advice = "; correct the row, or name the right --delimiter";
  if (r->count > t->column_count && t->dialect.delimiter == ',')
    advice = "; put quotes round a value that holds a comma, or name the right --delimiter";
  if (t->dialect.delimiter == ' ')
    advice = "; between blanks, write NA for a missing value and put quotes round one with spaces";
  return REFUSE(why, " has %" PRId64 " field%s, but the table has %" PRId64 " column%s%s", r->count,
                plural(r->count), t->column_count, plural(t->column_count), advice);
}

/* Among the data, # may also start a label or a spreadsheet's error. */
static bool is_comment_among_data(const table *t, const record *r, bool fits) {
  span line = trimmed(r->source);
  if (!span_starts(line, "#") || !is_comment(line)) return false;
  return !fits || (t->columns[0].numeric && (span_length(line) == 1 || is_blank(line.start[1])));
}

/* `kept` says whether the record gave a row. */
static bool read_record(const table *t, const record *r, block *b, double *row, bool *kept) {
  bool fits = r->count >= t->column_count && r->filled <= t->column_count, whole = true;
  *kept = false;
  if (!r->filled || is_comment_among_data(t, r, fits)) return true;
  if (!fits) return refuse_width(t, r, &b->why);
  for (int64_t i = 0; i < t->column_count; i++) {
    const column *c = &t->columns[i];
    if (c->use == USE_NOTHING) continue;
    span field = record_field(r, i);
    double *value = &row[c->slot];
    if (read_cell(field, t->dialect.decimal_mark, value) == CELL_TEXT)
      return refuse_cell(t, i, field, "is not a number", advice_on_text(t, c, field), &b->why);
    if (is_in_doubt(&t->dialect, field))
      return refuse_cell(t, i, field, "may have a decimal point or a thousands mark",
                         "; use --decimal . for the first, or remove the marks", &b->why);
    if (c->use == USE_WEIGHT && *value < 0)
      return refuse_cell(t, i, field, "is a negative weight", "", &b->why);
    if (isfinite(*value)) continue;
    if (t->drop_missing && isinf(*value))
      return refuse_cell(t, i, field, "is infinite", "; correct it, or write NA to drop the row",
                         &b->why);
    if (t->drop_missing)
      whole = false;
    else if (!b->result.first_gap.line)
      b->result.first_gap = (place){b->lines + 1, i + 1};
  }
  b->result.dropped += !whole;
  *kept = whole;
  return true;
}

static bool read_rows(const table *t, record *r, block *b) {
  buffer *values = &b->result.values;
  size_t row_bytes = t->slots * sizeof(double);
  for (span rest = b->text; rest.start < rest.end; b->lines++) {
    if (values->capacity - values->size < row_bytes && !buffer_reserve(values, row_bytes, &b->why))
      return FAILED_IN(&b->why, "");
    double *row = (double *)(values->data + values->size);
    bool kept = true;
    const char *end = read_plain_row(t, rest, row, &kept);
    if (end) {
      b->result.dropped += !kept;
      rest.start = after_line_end(end, rest.end);
    } else {
      TRY(take_record(&rest, t->dialect.delimiter, r, &b->why));
      TRY(read_record(t, r, b, row, &kept));
      b->lines += count_line_ends(r->source);
    }
    if (kept) values->size += row_bytes;
  }
  return true;
}

static bool parse_block(const void *t, block *b) {
  record r = {0};
  bool succeeded = read_rows(t, &r, b);
  record_free(&r);
  return succeeded;
}

static const char *whole_rows(const void *t, span lines) {
  return end_of_whole_records(lines, ((const table *)t)->dialect.delimiter);
}

bool table_read(const table *t, parsed *rows, failure *why) {
  return read_blocks(t->in, (block_parser){whole_rows, parse_block, t}, rows, why);
}

bool table_read_all(const table *t, parsed *rows, failure *why) {
  while (!input_is_spent(t->in)) TRY(table_read(t, rows, why));
  return true;
}
