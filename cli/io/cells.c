#include "io/cells.h"

#include <inttypes.h>
#include <math.h>
#include <sketchfit/regression.h>
#include <strings.h>

#include "io/number.h"

static bool refuse_cell(const table *t, int64_t index, span field, const char *fault,
                        const char *advice, failure *why) {
  if (!t->header_line)
    return REFUSE(why, ", column %" PRId64 ": \"%s\" %s%s", index + 1, excerpt_of(field).text,
                  fault, advice);
  return REFUSE(why, ", column %" PRId64 " (%s): \"%s\" %s%s", index + 1,
                excerpt_of(span_of(t->columns[index].name)).text, excerpt_of(field).text, fault,
                advice);
}

static const char *advice_to_correct(const table *t) {
  return t->caller_drops_missing ? "; correct it, or write NA to drop the row" : "; correct it";
}

static const char *advice_on_text(const table *t, const column *c, span field) {
  double value;
  char other_mark = t->dialect.decimal_mark == '.' ? ',' : '.';
  if (read_cell(field, other_mark, &value) == CELL_NUMBER)
    return other_mark == ',' ? "; use --decimal , if the comma is a decimal mark, or remove it if "
                               "it groups thousands"
                             : " where the decimal mark is a comma; use one mark throughout, and "
                               "none for thousands, or name it with --decimal";
  if (intended_use(field) == USE_NUMBER)
    return "; write numbers plainly, as in -1234.5, without units or thousands marks";
  if (!c->numeric) return t->text_advice;
  return c->guessed ? "; correct it, write NA to drop the row, or use --categorical if the "
                      "column holds labels"
                    : advice_to_correct(t);
}

static bool read_number(const table *t, int64_t index, span field, double *value, failure *why) {
  const column *c = &t->columns[index];
  if (read_cell(field, t->dialect.decimal_mark, value) == CELL_TEXT)
    return refuse_cell(t, index, field, "is not a number", advice_on_text(t, c, field), why);
  if (is_in_doubt(&t->dialect, field))
    return refuse_cell(t, index, field, "may have a decimal point or a thousands mark",
                       "; use --decimal . for the first, or remove the marks", why);
  if (c->use == USE_WEIGHT && *value < 0)
    return refuse_cell(t, index, field, "is a negative weight", "", why);
  if (t->caller_drops_missing && isinf(*value))
    return refuse_cell(t, index, field, "is infinite", advice_to_correct(t), why);
  return true;
}

static bool read_date(const table *t, int64_t index, span field, double *value, failure *why) {
  *value = skf_parse_date(field.start, span_length(field));
  if (!isnan(*value)) return true;
  return refuse_cell(t, index, field, "is not a date such as 2024-02-29 or 2024-02-29T13:45:00",
                     t->columns[index].guessed
                         ? "; write dates so, or use --categorical if the column holds labels"
                         : advice_to_correct(t),
                     why);
}

static bool read_level(const table *t, int64_t index, span field, double *value, failure *why) {
  level_set *levels = t->columns[index].levels;
  bool is_number = guess_cell(field) == CELL_NUMBER && !is_letter(field.end[-1]);
  if (!levels->declared && (is_number || !isnan(skf_parse_date(field.start, span_length(field)))))
    return refuse_cell(t, index, field, is_number ? "is a number" : "is a date",
                       ", but most of the column's first rows are words; use --categorical if it "
                       "holds labels, or replace the words by NA",
                       why);
  /* A number has the same name with either decimal mark. */
  excerpt spelling = excerpt_of(field);
  char *mark = strchr(spelling.text, t->dialect.decimal_mark);
  if (is_number && mark && span_length(field) < sizeof spelling.text) {
    *mark = '.';
    field = span_of(spelling.text);
  }
  int64_t number = levels_find(levels, field);
  if (number < 0 && !span_is_utf8(field))
    return refuse_cell(t, index, field, "is not UTF-8 text", "; " ENCODING_ADVICE, why);
  if (number < 0) TRY(levels_add(levels, field, &number, why) || FAILED_IN(why, ""));
  *value = number < 0 ? NAN : (double)number;
  if (number >= 0 || levels->lenient) return true;
  return REFUSE(why,
                ": the column \"%s\" has more levels than the limit of %" PRId64 ", as an "
                "identifier would; leave it out with --columns or --exclude, or raise --max-levels",
                excerpt_of(span_of(t->columns[index].name)).text, levels->most);
}

bool read_value(const table *t, int64_t index, span field, double *value, failure *why) {
  column_use use = t->columns[index].use;
  if (use == USE_NUMBER || use == USE_WEIGHT) return read_number(t, index, field, value, why);
  *value = 0;
  if (use == USE_PLACE || read_cell(field, '.', value) == CELL_MISSING) return true;
  return (use == USE_DATE ? read_date : read_level)(t, index, field, value, why);
}

/* Three runs of digits with the same sign between them, and perhaps a time after that. */
static bool looks_like_date(span field) {
  int64_t parts[3];
  if (!take_whole_number(&field, &parts[0]) || !span_length(field)) return false;
  char sign = *field.start;
  for (int i = 1; i < 3; i++)
    if (!span_length(field) || *field.start++ != sign || !take_whole_number(&field, &parts[i]))
      return false;
  bool ends = !span_length(field) || is_one_of(*field.start, " T");
  return ends && is_one_of(sign, "-/.") && parts[1] <= 31 && (parts[0] <= 31 || parts[2] <= 31) &&
         (sign != '.' || parts[0] > 999 || parts[2] > 9);
}

/* A day, a year and the English name of a month, in any order. */
static bool names_a_month(span field) {
  static const char months[] = "janfebmaraprmayjunjulaugsepoctnovdec";
  int numbers = 0;
  bool named = false;
  for (const char *at = field.start; at < field.end; at++) {
    char before = at > field.start ? at[-1] : ' ';
    numbers += is_digit(*at) && !is_digit(before);
    if (!is_letter(*at) || is_letter(before) || field.end - at < 3) continue;
    for (const char *month = months; *month; month += 3) named |= strncasecmp(at, month, 3) == 0;
  }
  return named && numbers >= 2 && span_length(field) <= 32;
}

/* Digits among marks, signs, brackets and symbols of currency; or a decimal with a unit. */
static bool looks_like_amount(span field) {
  bool digits = false, decimal = false;
  for (const char *at = field.start; at < field.end; at++) {
    unsigned char byte = *at;
    bool symbol = byte == 0xc2 || byte == 0xe2 || (byte & 0xc0) == 0x80;
    if (digits && byte == 0xe2 && at + 2 < field.end && at[1] == '\x80' && at[2] != '\xaf' &&
        at[2] != '\x89' && at[2] != '\x99')
      return false; /* a dash, but no narrow space or apostrophe */
    if (*at == '-' && digits && at + 1 < field.end) return false;
    if (*at == '+' && digits) return false;
    if (!is_digit(*at) && !symbol && !is_one_of(*at, "+-.,' $%()")) return decimal;
    decimal |= digits && is_digit(*at) && is_one_of(at[-1], ".,");
    digits |= is_digit(*at);
  }
  return digits;
}

column_use intended_use(span field) {
  if (guess_cell(field) == CELL_NUMBER) return USE_NUMBER;
  if (looks_like_date(field) || names_a_month(field)) return USE_DATE;
  return looks_like_amount(field) ? USE_NUMBER : USE_LEVEL;
}
