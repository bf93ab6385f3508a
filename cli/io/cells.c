#include "io/cells.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <sketchfit/regression.h>
#include <stdlib.h>

#include "io/guess.h"
#include "io/unicode.h"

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
  if (read_cell(field, t->dialect.decimal_mark, value) == CELL_TEXT) {
    double parts[2];
    if (read_complex(field, t->dialect.decimal_mark, parts))
      return refuse_cell(t, index, field, "is not a real number", t->complex_advice, why);
    return refuse_cell(t, index, field, "is not a number", advice_on_text(t, c, field), why);
  }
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

/* A model's level 2 may come as 2.0, as pandas writes it in a column with gaps. Longer numbers than
 * a double holds are never confused. */
static span known_spelling(const level_set *levels, span name) {
  double wanted, value;
  span found = name;
  int matches = 0;
  if (span_length(name) > DBL_DIG || read_cell(name, '.', &wanted) != CELL_NUMBER) return name;
  for (int64_t i = 0; i < levels->known; i++) {
    span level = span_of(levels->names[i]);
    if (read_cell(level, '.', &value) != CELL_NUMBER || value != wanted) continue;
    found = level;
    matches++;
  }
  return matches == 1 ? found : name;
}

/* A level has the same name however its accents are encoded, and a number with either mark. */
static bool add_level(const table *t, int64_t index, span field, int64_t *number, failure *why) {
  level_set *levels = t->columns[index].levels;
  bool is_number = guess_cell(field) == CELL_NUMBER && !is_letter(field.end[-1]);
  if (!levels->declared && (is_number || !isnan(skf_parse_date(field.start, span_length(field)))))
    return refuse_cell(t, index, field, is_number ? "is a number" : "is a date",
                       ", but most of the column's first rows are words; use --categorical if it "
                       "holds labels, or replace the words by NA",
                       why);
  if (!span_is_utf8(field))
    return refuse_cell(t, index, field, "is not UTF-8 text", "; " ENCODING_ADVICE, why);
  char *name = composed(field);
  if (!name) return FAIL(why, ": not enough memory for a level");
  char *mark = strchr(name, t->dialect.decimal_mark);
  if (is_number && mark) *mark = '.';
  bool succeeded = levels_add(levels, known_spelling(levels, span_of(name)), field, number, why);
  free(name);
  return succeeded || FAILED_IN(why, "");
}

static bool read_level(const table *t, int64_t index, span field, double *value, failure *why) {
  const level_set *levels = t->columns[index].levels;
  int64_t number = levels_find(levels, field);
  if (number < 0) TRY(add_level(t, index, field, &number, why));
  *value = number < 0 ? NAN : (double)number;
  if (number >= 0 || levels->lenient) return true;
  return REFUSE(why,
                ": the column \"%s\" has more levels than the limit of %" PRId64 ", as an "
                "identifier would; leave it out with --columns or --exclude, or raise --max-levels",
                excerpt_of(span_of(t->columns[index].name)).text, levels->most);
}

bool is_missing(column_use use, span field, double *value) {
  bool is_name = span_length(field) > 1 && field.start[0] == 'N' && field.end[-1] >= 'a' &&
                 (span_is(field, "Na") || span_is(field, "Nan"));
  return !(use == USE_LEVEL && is_name) && read_cell(field, '.', value) == CELL_MISSING;
}

bool read_value(const table *t, int64_t index, span field, double *value, failure *why) {
  column_use use = t->columns[index].use;
  if (use == USE_COMPLEX) {
    if (read_complex(field, t->dialect.decimal_mark, value)) return true;
    value[1] = 0;
  }
  if (use == USE_NUMBER || use == USE_WEIGHT || use == USE_COMPLEX)
    return read_number(t, index, field, value, why);
  *value = 0;
  if (use == USE_PLACE || is_missing(use, field, value)) return true;
  return (use == USE_DATE ? read_date : read_level)(t, index, field, value, why);
}

bool is_comment_among_data(const table *t, const record *r) {
  span line = trimmed(r->source);
  if (!span_starts(line, "#") || !is_comment(line)) return false;
  return !fits_table(t, r) ||
         (t->columns[0].numeric && (span_length(line) == 1 || is_blank(line.start[1])));
}
