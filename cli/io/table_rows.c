/* Reads the rows of a table. A plain row is read where it lies, and fastest if it is tight; any
 * other goes through libcsv, and that path alone decides what is wrong with one. */
#include <inttypes.h>
#include <math.h>
#include <sketchfit/regression.h>
#include <string.h>

#include "io/cells.h"
#include "io/number.h"
#include "io/scan.h"

static const char *skip_blanks(const char *at, char delimiter) {
  while (is_blank(*at) && (*at != delimiter || delimiter == ' ')) at++;
  return at;
}

static const char *skip_field(const char *at, char delimiter, bool quoted) {
  char stop = quoted ? '"' : delimiter, other = stop == ' ' ? '\t' : stop;
  while (*at != stop && *at != other && !is_line_end(*at)) at++;
  return at;
}

/* Returns where the field ends, or NULL unless it is sound. A missing value is NaN. */
static const char *read_plain_value(const table *t, const column *c, span text, bool quoted,
                                    double *value) {
  const dialect *d = &t->dialect;
  if (c->use == USE_NUMBER || c->use == USE_WEIGHT) {
    const char *end = parse_number(text.start, text.end, d->decimal_mark, value);
    if (end && isfinite(*value)) {
      bool negative_weight = c->use == USE_WEIGHT && *value < 0;
      return negative_weight || is_in_doubt(d, (span){text.start, end}) ? NULL : end;
    }
  }
  const char *end = skip_field(text.start, d->delimiter, quoted);
  span field = trimmed((span){text.start, end});
  if (c->use == USE_COMPLEX)
    return read_complex(field, d->decimal_mark, value) && isfinite(value[0] + value[1]) ? end
                                                                                        : NULL;
  if (c->use == USE_LEVEL) {
    *value = (double)levels_find(c->levels, field);
    if (*value >= 0) return end;
  } else if (c->use == USE_DATE) {
    *value = skf_parse_date(field.start, span_length(field));
    if (!isnan(*value)) return end;
  }
  return is_missing(c->use, field, value) ? end : NULL;
}

/* Returns the row's line ending, or NULL unless it is one line, not blank, with nothing wrong. The
 * text ends in a line ending, which stops every loop. `gap` is the first column, from 1, whose
 * value is missing. */
static const char *read_plain_row(const table *t, span text, double *row, int64_t *gap) {
  const dialect d = t->dialect;
  const char *at = skip_blanks(text.start, d.delimiter);
  *gap = 0;
  if (*at == '#' || d.decimal_mark == d.delimiter) return NULL;
  bool filled = false;
  for (const column *c = t->columns, *last = c + t->column_count - 1;; c++) {
    bool quoted = *at == '"';
    const char *start = at + quoted;
    if (c->use == USE_NOTHING) {
      at = skip_field(start, d.delimiter, quoted);
    } else {
      at = read_plain_value(t, c, (span){start, text.end}, quoted, &row[c->slot]);
      if (!at) return NULL;
      if (isnan(row[c->slot]) && !*gap) *gap = c - t->columns + 1;
    }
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

/* A whole field, perhaps in quotes, that is not a short decimal. */
static __attribute__((noinline)) bool read_tight_field(const table *t, const column *c, span field,
                                                       char mark, double *value) {
  bool quoted = *field.start == '"';
  if (quoted) {
    field.start++;
    if (field.start == field.end || *--field.end != '"') return false;
    if (c->use == USE_NUMBER && read_short_decimal(field, mark, value)) return true;
  }
  if (c->use == USE_NOTHING)
    return quoted ? !memchr(field.start, '"', span_length(field)) : !is_blank(*field.start);
  if (c->use == USE_LEVEL) {
    *value = (double)levels_find(c->levels, field);
    if (*value >= 0) return !memchr(field.start, '"', span_length(field));
  }
  return read_plain_value(t, c, field, quoted, value) == field.end;
}

/* As read_plain_row, for a row with no stray blanks and no delimiter in quotes. */
static const char *read_tight_row(const table *t, const char *start, double *row, int64_t *gap) {
  const dialect d = t->dialect;
  if (*start == '#' || d.delimiter == ' ' || d.decimal_mark == d.delimiter) return NULL;
  scanner stops = scan_from(start, d.delimiter);
  int64_t missing = 0;
  char mark = d.mark_in_doubt ? d.delimiter : d.decimal_mark; /* in doubt, only whole numbers */
  for (const column *c = t->columns, *last = c + t->column_count - 1;; c++) {
    span field = {start, next_stop(&stops)};
    if ((*field.end == d.delimiter) == (c == last)) return NULL;
    double *value = &row[c->slot];
    if (c->use != USE_NUMBER || !read_short_decimal(field, mark, value)) {
      if (!read_tight_field(t, c, field, mark, value)) return NULL;
      if (c->use != USE_NOTHING && isnan(*value) && !missing++) *gap = c - t->columns + 1;
    }
    if (c == last) return missing < t->slots ? field.end : NULL;
    start = field.end + 1;
  }
}

static bool refuse_width(const table *t, const record *r, failure *why) {
  const char *advice = "; correct the row, or name the right --delimiter";
  if (r->count > t->column_count && t->dialect.delimiter == ',')
    advice = "; put quotes round a value that holds a comma, or name the right --delimiter";
  if (t->dialect.delimiter == ' ')
    advice = "; between blanks, write NA for a missing value and put quotes round one with spaces";
  if (r->count == 1)
    advice = "; correct the row, or use --skip-last N if it is among the notes at the end";
  return REFUSE(why, " has %" PRId64 " field%s, but the table has %" PRId64 " column%s%s", r->count,
                plural(r->count), t->column_count, plural(t->column_count), advice);
}

/* Such as ",," or a pair of quotes. */
static bool is_empty_row(const table *t, const record *r) {
  return t->keep_empty_rows && r->count >= t->column_count && span_length(r->source) &&
         (r->count > 1 || span_length(trimmed(r->source)));
}

/* `is_row` says whether the record gave one, and `gap` is as above. */
static bool read_record(const table *t, const record *r, double *row, bool *is_row, int64_t *gap,
                        failure *why) {
  *is_row = r->filled ? !is_comment_among_data(t, r) : is_empty_row(t, r);
  *gap = 0;
  if (!*is_row) return true;
  if (!fits_table(t, r)) return refuse_width(t, r, why);
  for (int64_t i = 0; i < t->column_count; i++) {
    const column *c = &t->columns[i];
    if (c->use == USE_NOTHING) continue;
    TRY(read_value(t, i, record_field(r, i), &row[c->slot], why));
    if (!isfinite(row[c->slot]) && !*gap) *gap = i + 1;
  }
  return true;
}

static bool read_rows(const table *t, record *r, block *b) {
  buffer *values = &b->result.values;
  size_t row_bytes = t->slots * sizeof(double);
  for (span rest = b->text; rest.start < rest.end;) {
    if (values->capacity - values->size < row_bytes && !buffer_reserve(values, row_bytes, &b->why))
      return FAILED_IN(&b->why, "");
    double *row = (double *)(values->data + values->size);
    bool is_row = true;
    int64_t gap = 0, line = b->lines + 1;
    const char *end = read_tight_row(t, rest.start, row, &gap);
    if (!end) end = read_plain_row(t, rest, row, &gap);
    if (end) {
      rest.start = after_line_end(end, rest.end);
    } else {
      TRY(take_record(&rest, t->dialect.delimiter, r, &b->why));
      TRY(read_record(t, r, row, &is_row, &gap, &b->why));
      b->lines += count_line_ends(r->source);
    }
    b->lines++;
    if (gap && !b->result.first_gap.line) b->result.first_gap = (place){line, gap};
    if (is_row) values->size += row_bytes;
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
  return read_blocks(t->in, (block_parser){whole_rows, parse_block, t, t->lines_below}, rows, why);
}

bool table_read_all(const table *t, parsed *rows, failure *why) {
  while (!input_is_spent(t->in)) TRY(table_read(t, rows, why));
  return true;
}

int64_t table_row_count(const table *t, const parsed *rows) {
  return (int64_t)(rows->values.size / sizeof(double)) / t->slots;
}
