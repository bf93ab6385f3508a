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

static cell_kind kind_with_mark(span field, char mark) {
  double parts[2];
  cell_kind kind = read_cell(field, mark, parts);
  return kind == CELL_TEXT && read_complex(field, mark, parts) ? CELL_NUMBER : kind;
}

cell_kind guess_cell(span field) {
  cell_kind kind = kind_with_mark(field, '.');
  return kind == CELL_TEXT && field.end[-1] != ',' ? kind_with_mark(field, ',') : kind;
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
  /* That lie in numbers, in the later rows, where no title is. The right delimiter finds most. */
  int64_t digits;
  int rows, wordless_rows; /* among those with `fields` fields */
} survey;

/* A tie goes to the later value, since odd rows come first. */
static int64_t commonest(const int64_t *values, const bool *votes, int count) {
  int64_t best = 0;
  for (int i = 0, most = 1; i < count; i++) {
    int equal = 0;
    for (int j = 0; j < count; j++) equal += votes[j] && values[j] == values[i];
    if (!votes[i] || equal < most) continue;
    most = equal;
    best = values[i];
  }
  return best;
}

/* Such as 1.234,5, which is refused later, but shows where the fields part. */
static bool is_digits_and_marks(span field) {
  for (const char *at = field.start; at < field.end; at++)
    if (!is_digit(*at) && !is_one_of(*at, at == field.start ? "+-.," : ".,")) return false;
  return span_length(field) <= NUMBER_CHARS && is_digit(field.end[-1]);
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

/* A blank row of a spreadsheet. Every delimiter must skip it, or they would judge different rows.
 */
static bool is_padding(span line) {
  while (line.start < line.end && is_one_of(*line.start, ",;|\t ")) line.start++;
  return line.start == line.end;
}

/* Rows with no number, such as titles, have no say in the width, unless they are all there is. */
static survey survey_rows(span sample, char delimiter, record *r) {
  int64_t fields[SAMPLE_ROWS], filled[SAMPLE_ROWS], digits[SAMPLE_ROWS] = {0};
  bool votes[SAMPLE_ROWS], wordless[SAMPLE_ROWS], any_digits = false;
  int rows = 0;
  while (rows < SAMPLE_ROWS && take_sample_row(&sample, delimiter, r)) {
    if (is_padding(r->source)) continue;
    wordless[rows] = !survey_row(r, &digits[rows]);
    any_digits |= digits[rows] > 0;
    fields[rows] = r->count;
    filled[rows++] = r->filled;
  }
  for (int i = 0; i < rows; i++) votes[i] = digits[i] || !any_digits;
  survey s = {.fields = commonest(fields, votes, rows), .filled = commonest(filled, votes, rows)};
  for (int i = 0; i < rows; i++) {
    if (i >= rows / 2) s.digits += digits[i];
    if (fields[i] != s.fields) continue;
    s.rows++;
    s.wordless_rows += wordless[i];
  }
  return s;
}

static void detect_delimiter(span sample, dialect *d, record *r) {
  /* One column is read as if tabs could part it from others. Blanks occur in text, and commas in
   * numbers, so those lose a tie. */
  survey best = survey_rows(sample, '\t', r);
  d->delimiter = '\t';
  for (const char *candidate = ";|, "; *candidate; candidate++) {
    bool blanks = *candidate == ' ';
    if (!memchr(sample.start, *candidate, span_length(sample))) continue;
    survey s = survey_rows(sample, *candidate, r);
    bool better = s.digits > best.digits;
    if (best.fields < 2 && *candidate != d->decimal_mark) better |= s.digits == best.digits;
    if (blanks && best.fields > 1 && best.digits)
      better &= (2 * s.wordless_rows >= s.rows && 2 * s.rows > best.rows) || s.rows > best.rows;
    if (s.fields < 2 || !better) continue;
    best = s;
    d->delimiter = *candidate;
  }
  d->fields = best.fields;
  d->filled = best.filled;
}

static bool shows_mark(span field, char mark) {
  return memchr(field.start, mark, span_length(field)) && !may_group_thousands(field, mark) &&
         kind_with_mark(field, mark) == CELL_NUMBER;
}

static void detect_decimal_mark(span sample, dialect *d, record *r) {
  int64_t points = 0, commas = 0;
  bool from_spreadsheet = (d->delimiter == '\t' && d->fields > 1) || d->delimiter == ';';
  for (int row = 0; take_sample_row(&sample, d->delimiter, r); row++) {
    if (row >= SAMPLE_ROWS && (points || commas || !from_spreadsheet)) break;
    for (int64_t i = 0; i < r->filled; i++) {
      points += shows_mark(record_field(r, i), '.');
      commas += shows_mark(record_field(r, i), ',');
    }
  }
  d->decimal_mark = commas > points ? ',' : '.';
  d->mark_in_doubt = !points && !commas && from_spreadsheet;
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
