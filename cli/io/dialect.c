#include "io/dialect.h"

#include <string.h>

#include "io/number.h"

static bool is_spreadsheet_error(span line) {
  static const char *const errors[] = {"#N/A",   "#DIV/0!", "#VALUE!", "#REF!",
                                       "#NAME?", "#NUM!",   "#NULL!",  "#SPILL!"};
  for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
    if (span_starts(line, errors[i])) return true;
  return false;
}

bool is_comment(span line) {
  line = trimmed(line);
  return span_starts(line, "% ") || span_starts(line, "%%") || span_is(line, "%") ||
         (span_starts(line, "#") && !is_spreadsheet_error(line));
}

cell_kind guess_cell(span field) {
  double value;
  cell_kind kind = read_cell(field, '.', &value);
  return kind == CELL_TEXT && field.end[-1] != ',' ? read_cell(field, ',', &value) : kind;
}

bool take_sample_row(span *sample, char delimiter, record *r) {
  while (sample->start < sample->end) {
    span rest = *sample;
    failure ignored;
    if (is_comment(take_line(&rest)))
      *sample = rest;
    else if (!take_record(sample, delimiter, r, &ignored) || r->filled)
      return true;
  }
  return false;
}

/* The rows as one delimiter splits them. */
typedef struct {
  int64_t fields, filled;
  int64_t digits; /* that lie in numbers: the right delimiter accounts for the most */
  bool consistent, all_numbers;
} survey;

static int64_t commonest(const int64_t *values, int count, int *times) {
  int64_t best = 0;
  *times = 0;
  for (int i = 0; i < count; i++) {
    int equal = 0;
    for (int j = 0; j < count; j++) equal += values[j] == values[i];
    if (equal <= *times) continue;
    *times = equal;
    best = values[i];
  }
  return best;
}

/* Such as 1.234,5, which is refused later, but shows where the fields part. */
static bool is_digits_and_marks(span field) {
  for (const char *at = field.start; at < field.end; at++)
    if (!is_digit(*at) && !is_one_of(*at, "+-.,")) return false;
  return span_length(field) <= NUMBER_CHARS;
}

/* Returns how many fields are text. */
static int64_t survey_row(const record *r, int64_t *digits) {
  int64_t words = 0;
  for (int64_t i = 0; i < r->filled; i++) {
    span field = record_field(r, i);
    bool is_word = guess_cell(field) == CELL_TEXT;
    words += is_word;
    if (is_word && !is_digits_and_marks(field)) continue;
    for (const char *at = field.start; at < field.end; at++) *digits += is_digit(*at);
  }
  return words;
}

/* Titles and headers have no say, unless no row has a number. */
static survey survey_rows(span sample, char delimiter, record *r) {
  survey s = {0};
  int64_t fields[SAMPLE_ROWS], filled[SAMPLE_ROWS];
  int rows = 0, kept = 0, wordless = 0, times;
  for (; rows < SAMPLE_ROWS && take_sample_row(&sample, delimiter, r); rows++) {
    int64_t before = s.digits;
    wordless += !survey_row(r, &s.digits) && r->filled;
    if (s.digits && s.digits == before) continue;
    if (s.digits && !before) kept = 0;
    fields[kept] = r->count;
    filled[kept++] = r->filled;
  }
  s.filled = commonest(filled, kept, &times);
  s.fields = commonest(fields, kept, &times);
  s.consistent = s.fields > 1;
  s.all_numbers = 2 * wordless > kept;
  return s;
}

static void detect_delimiter(span sample, dialect *d, record *r) {
  /* One column is read as if tabs could part it from others. Blanks occur in text, and commas in
   * numbers, so those lose a tie. */
  survey single = survey_rows(sample, '\t', r), best = single;
  d->delimiter = '\t';
  for (const char *candidate = ";|, "; *candidate; candidate++) {
    bool blanks = *candidate == ' ';
    if (!memchr(sample.start, *candidate, span_length(sample))) continue;
    survey s = survey_rows(sample, *candidate, r);
    bool better = s.digits > best.digits;
    if (!best.consistent && *candidate != d->decimal_mark) better |= s.digits == best.digits;
    if (blanks && best.consistent && best.digits) better &= s.all_numbers;
    if (!s.consistent || !better) continue;
    best = s;
    d->delimiter = *candidate;
  }
  d->fields = best.fields;
  d->filled = best.filled;
}

static bool shows_mark(span field, char mark) {
  double value;
  return memchr(field.start, mark, span_length(field)) && !may_group_thousands(field, mark) &&
         read_cell(field, mark, &value) == CELL_NUMBER;
}

static void detect_decimal_mark(span sample, dialect *d, record *r) {
  int64_t points = 0, commas = 0;
  bool rarely_commas = d->delimiter != ';';
  for (int row = 0; take_sample_row(&sample, d->delimiter, r); row++) {
    if (row >= SAMPLE_ROWS && (points || commas || rarely_commas)) break;
    for (int64_t i = 0; i < r->filled; i++) {
      points += shows_mark(record_field(r, i), '.');
      commas += shows_mark(record_field(r, i), ',');
    }
  }
  d->decimal_mark = commas > points ? ',' : '.';
  d->mark_in_doubt = !points && !commas && !rarely_commas;
}

void detect_dialect(span sample, dialect *d) {
  record r = {0};
  if (d->delimiter) {
    survey s = survey_rows(sample, d->delimiter, &r);
    d->fields = s.fields;
    d->filled = s.filled;
  } else {
    detect_delimiter(sample, d, &r);
  }
  if (!d->decimal_mark) detect_decimal_mark(sample, d, &r);
  record_free(&r);
}
