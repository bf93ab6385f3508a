#include "io/guess.h"

#include <strings.h>

#include "io/cells.h"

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
  double parts[2];
  if (read_complex(field, '.', parts)) return USE_LEVEL; /* such as the seat 12j */
  if (guess_cell(field) == CELL_NUMBER) return USE_NUMBER;
  if (looks_like_date(field) || names_a_month(field)) return USE_DATE;
  return looks_like_amount(field) ? USE_NUMBER : USE_LEVEL;
}

enum { KEPT_VALUES = 32 };

/* What the first values of a column are. */
typedef struct {
  int uses[USE_LEVEL + 1];
  size_t width;      /* of the first */
  bool uneven;       /* some value has another width */
  bool leading_zero; /* in some value */
  bool other_than_digits, repeats;
  int kept;
  int64_t distinct[KEPT_VALUES]; /* among the first, if they are whole numbers */
} votes;

static void note_whole_number(span field, votes *v) {
  int64_t value;
  for (const char *at = field.start; at < field.end; at++) v->other_than_digits |= !is_digit(*at);
  if (v->other_than_digits || !take_whole_number(&field, &value)) return;
  int at = 0;
  while (at < v->kept && v->distinct[at] != value) at++;
  v->repeats |= at < v->kept;
  if (at == v->kept && at < KEPT_VALUES) v->distinct[v->kept++] = value;
}

/* Words are parted by marks, or by a capital after a small letter. */
static bool is_word_boundary(const char *name, const char *at) {
  if (at == name || !*at || is_one_of(*at, " _-.") || is_one_of(at[-1], " _-.")) return true;
  return *at >= 'A' && *at <= 'Z' && at[-1] >= 'a' && at[-1] <= 'z';
}

/* Returns the end of the last place where it stands, or NULL. */
static const char *find_word(const char *name, const char *word) {
  const char *found = NULL;
  for (const char *at = name; (at = strcasestr(at, word)); at++)
    if (is_word_boundary(name, at) && is_word_boundary(name, at + strlen(word)))
      found = at + strlen(word);
  return found;
}

/* Its last word says so, as in zip, store_id, ProductCode or customerID, and no other makes it an
 * amount, as in lines_of_code, YearsCode or n_id. */
static bool is_named_as_code(const char *name) {
  static const char *const endings[] = {"id", "code", "zip", "zipcode", "postcode", "fips"};
  static const char *const amounts[] = {"of",    "per",  "n",     "num",   "count",
                                        "lines", "days", "hours", "years", "bytes"};
  for (size_t i = 0; i < sizeof amounts / sizeof *amounts; i++)
    if (find_word(name, amounts[i])) return false;
  for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
    if (find_word(name, endings[i]) == name + strlen(name)) return true;
  return false;
}

static void vote(span field, votes *v) {
  v->uses[intended_use(field)]++;
  if (!v->width) v->width = span_length(field);
  v->leading_zero |= *field.start == '0';
  v->uneven |= span_length(field) != v->width;
  note_whole_number(field, v);
}

/* A tie goes against the words, which are then refused: no number silently becomes a label. Months
 * and hours are padded to two digits, so codes have more. Two codes give the same fit as two
 * numbers do. */
static void count_votes(const votes *v, column *c) {
  int numbers = v->uses[USE_NUMBER], dates = v->uses[USE_DATE];
  c->likely_use = dates > numbers ? USE_DATE : USE_NUMBER;
  if (v->uses[USE_LEVEL] > numbers + dates) c->likely_use = USE_LEVEL;
  if (v->other_than_digits) return;
  c->padded = v->leading_zero && !v->uneven && v->width > 2;
  c->coded = v->repeats && v->kept > 2 && is_named_as_code(c->name);
}

/* Unlike the rows of a sample, one that starts with a label such as #f00 counts. */
static bool take_data_row(const table *t, span *text, record *r) {
  failure ignored;
  while (text->start < text->end)
    if (take_record(text, t->dialect.delimiter, r, &ignored) && !is_comment_among_data(t, r))
      return true;
  return false;
}

/* Looks at the next bytes, for the columns that have had no value yet. */
static bool guess_from(table *t, size_t bytes, failure *why) {
  span sample;
  buffer memory = {0};
  record r = {0};
  TRY(peek_lines(t->in, bytes, &sample, why));
  TRY(buffer_zeros(&memory, (double)t->column_count * sizeof(votes), why));
  votes *all = (votes *)memory.data;
  t->guessed_bytes = bytes;
  while (take_data_row(t, &sample, &r))
    for (int64_t i = 0; i < r.filled && i < t->column_count; i++)
      if (!t->columns[i].likely_use && guess_cell(record_field(&r, i)) != CELL_MISSING)
        vote(record_field(&r, i), &all[i]);
  for (int64_t i = 0; i < t->column_count; i++)
    if (all[i].width) count_votes(&all[i], &t->columns[i]);
  record_free(&r);
  buffer_free(&memory);
  return true;
}

bool table_guess_uses(table *t, failure *why) { return guess_from(t, FIRST_SAMPLE, why); }

bool table_guess_late_use(table *t, int64_t index, failure *why) {
  column *c = &t->columns[index];
  while (!c->likely_use && !t->in->ended && t->guessed_bytes < LONGEST_LINE)
    TRY(guess_from(t, 4 * t->guessed_bytes, why));
  if (!c->likely_use) c->likely_use = USE_NUMBER;
  return true;
}
