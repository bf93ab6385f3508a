#include "io/record.h"

#include <math.h>
#include <string.h>

#include "io/number.h"

/* A quote anywhere but at the start of a field, as in 12" pipe, is an ordinary character. */
static bool opens_field(const char *start, const char *quote, char delimiter) {
  if (delimiter == ' ' && quote > start && is_blank(quote[-1])) return true;
  while (quote > start && is_blank(quote[-1]) && quote[-1] != delimiter) quote--;
  return quote == start || quote[-1] == delimiter || is_line_end(quote[-1]);
}

static const char *closing_quote(const char *quote, const char *end) {
  for (quote++; quote < end; quote++) {
    if (*quote != '"') continue;
    if (quote + 1 == end || quote[1] != '"') return quote;
    quote++;
  }
  return NULL;
}

static bool ends_field(const char *at, const char *end, char delimiter) {
  if (delimiter == ' ' && at < end && is_blank(*at)) return true;
  while (at < end && is_blank(*at) && *at != delimiter) at++;
  return at == end || *at == delimiter || is_line_end(*at);
}

/* The line ending that ends the first row, or NULL if a quote stays open. `sound` is cleared if
 * text follows a closing quote, which libcsv would take as a reason to swallow the next rows. */
static const char *end_of_record(span text, char delimiter, bool *sound) {
  const char *at = text.start;
  for (; at < text.end && !is_line_end(*at); at++) {
    if (*at != '"' || !opens_field(text.start, at, delimiter)) continue;
    at = closing_quote(at, text.end);
    if (!at) return NULL;
    if (!ends_field(at + 1, text.end, delimiter)) *sound = false;
  }
  return at;
}

static bool ends_inside_quotes(span text, char delimiter) {
  /* A last quote that can neither open a field nor be escaped settles it, whatever came before. */
  const char *last = memrchr(text.start, '"', span_length(text));
  if (!last || (!opens_field(text.start, last, delimiter) && last[-1] != '"')) return false;
  for (const char *at = text.start; (at = memchr(at, '"', text.end - at)); at++) {
    if (opens_field(text.start, at, delimiter)) at = closing_quote(at, text.end);
    if (!at) return true;
  }
  return false;
}

const char *end_of_whole_records(span lines, char delimiter) {
  if (!ends_inside_quotes(lines, delimiter)) return lines.end;
  bool sound = true;
  for (const char *end; lines.start < lines.end && (end = end_of_record(lines, delimiter, &sound));)
    lines.start = after_line_end(end, lines.end);
  return lines.start;
}

typedef struct {
  record *r;
  bool aligned, succeeded;
  failure *why;
} splitter;

/* Room for the text was reserved, so earlier fields do not move. */
static bool add_field(record *r, const char *text, size_t length, failure *why) {
  if (r->count == MOST_COLUMNS)
    return REFUSE(why, "the row has more fields than the limit of %d", MOST_COLUMNS);
  const char *copy = r->text.data + r->text.size;
  TRY(buffer_append(&r->text, text, length, why));
  span field = trimmed((span){copy, copy + length});
  r->count++;
  if (span_length(field)) r->filled = r->count;
  return buffer_append(&r->fields, &field, sizeof field, why);
}

static void on_field(void *text, size_t length, void *user) {
  splitter *s = user;
  if (s->succeeded && (text || !s->aligned)) s->succeeded = add_field(s->r, text, length, s->why);
}

static bool split(record *r, char delimiter, failure *why) {
  if (!r->has_parser) csv_init(&r->parser, CSV_EMPTY_IS_NULL);
  r->has_parser = true;
  csv_set_delim(&r->parser, delimiter);
  span rest = r->source;
  csv_set_blk_size(&r->parser, span_length(rest) + 1);
  TRY(buffer_reserve(&r->text, span_length(rest), why));
  splitter s = {r, delimiter == ' ', true, why};
  for (const char *tab; s.aligned && (tab = memchr(rest.start, '\t', span_length(rest)));) {
    csv_parse(&r->parser, rest.start, tab - rest.start, on_field, NULL, &s);
    csv_parse(&r->parser, " ", 1, on_field, NULL, &s);
    rest.start = tab + 1;
  }
  csv_parse(&r->parser, rest.start, span_length(rest), on_field, NULL, &s);
  if (csv_error(&r->parser)) s.succeeded = FAIL(why, "not enough memory for the row");
  csv_fini(&r->parser, on_field, NULL, &s);
  return s.succeeded;
}

bool take_record(span *text, char delimiter, record *r, failure *why) {
  r->count = r->filled = 0;
  r->text.size = r->fields.size = 0;
  bool sound = true;
  const char *end = end_of_record(*text, delimiter, &sound);
  if (!end || !sound) {
    r->source = take_line(text);
    return REFUSE(why, ": a quoted field is not closed where it ends; write a quote inside one as "
                       "\"\", or name the right --delimiter");
  }
  r->source = (span){text->start, end};
  text->start = after_line_end(end, text->end);
  return split(r, delimiter, why) || FAILED_IN(why, "");
}

span record_field(const record *r, int64_t index) {
  return index < r->count ? ((const span *)r->fields.data)[index] : span_of("");
}

void record_free(record *r) {
  if (r->has_parser) csv_free(&r->parser);
  buffer_free(&r->text);
  buffer_free(&r->fields);
  *r = (record){0};
}

cell_kind read_cell(span field, char decimal_mark, double *value) {
  if (parse_number(field.start, field.end, decimal_mark, value) == field.end)
    return isnan(*value) ? CELL_MISSING : CELL_NUMBER;
  *value = NAN;
  bool missing = !span_length(field) || span_is(field, "NA") || span_is(field, "null");
  return missing ? CELL_MISSING : CELL_TEXT;
}

bool read_complex(span field, char decimal_mark, double parts[2]) {
  if (span_length(field) < 2) return false;
  if (*field.start == '(' && field.end[-1] == ')')
    field = trimmed((span){field.start + 1, field.end - 1});
  if (span_length(field) > 2 && field.end[-2] == 'i' && field.end[-1] == 'm') field.end--;
  if (span_length(field) < 2 || (field.end[-1] != 'j' && field.end[-1] != 'i')) return false;
  field.end--;
  field.start = parse_number(field.start, field.end, decimal_mark, &parts[1]);
  parts[0] = 0;
  if (!field.start || field.start == field.end) return field.start != NULL;
  parts[0] = parts[1];
  field = trimmed(field);
  if (!span_length(field) || (*field.start != '+' && *field.start != '-')) return false;
  double sign = *field.start++ == '-' ? -1 : 1;
  field = trimmed(field);
  if (parse_number(field.start, field.end, decimal_mark, &parts[1]) != field.end) return false;
  parts[1] *= sign;
  return true;
}

bool may_group_thousands(span number, char mark) {
  if (span_length(number) < 5 || number.end[-4] != mark) return false;
  if (!is_digit(*number.start)) number.start++;
  size_t length = span_length(number);
  return length >= 5 && length <= 7 && *number.start != '0' && is_digit(number.end[-3]) &&
         is_digit(number.end[-2]);
}
