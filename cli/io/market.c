#include "io/market.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "io/number.h"
#include "io/output.h"
#include "io/sparse.h"

typedef enum { GENERAL, SYMMETRIC, SKEW_SYMMETRIC, HERMITIAN } symmetry;

typedef struct {
  bool sparse;
  int parts; /* numbers in a value: 0 for a pattern, 2 if complex */
  symmetry symmetry;
  int64_t rows, cols;
  double entries; /* that the file should list */
} banner;

bool is_matrix_market(span start) {
  while (start.start < start.end && (is_blank(*start.start) || is_line_end(*start.start)))
    start.start++;
  return span_starts(start, "%%MatrixMarket") || span_starts(start, "%MatrixMarket");
}

/* Takes the next line that is not blank, nor a comment if those are to be skipped. */
static bool next_line(input *in, bool skip_comments, span *line, failure *why) {
  do {
    span lines;
    TRY(peek_lines(in, 1, &lines, why));
    if (!span_length(lines)) return REFUSE(why, "the file is truncated: it has no line of sizes");
    *line = trimmed(take_line(&lines));
    input_skip_lines(in, lines.start);
  } while (!span_length(*line) || (skip_comments && *line->start == '%'));
  return true;
}

/* `choices` ends with NULL. */
static bool take_choice(span *line, const char *const *choices, int *choice, failure *why) {
  span word = take_word(line);
  for (*choice = 0; choices[*choice]; ++*choice)
    if (span_is(word, choices[*choice])) return true;
  return REFUSE(why, "the Matrix Market banner has \"%s\" where a word such as \"%s\" belongs",
                excerpt_of(word).text, choices[0]);
}

static bool read_banner(input *in, banner *m, failure *why) {
  static const char *const objects[] = {"matrix", NULL};
  static const char *const formats[] = {"array", "coordinate", NULL};
  static const char *const fields[] = {"real",    "double",  "integer", "unsigned-integer",
                                       "complex", "pattern", NULL};
  static const int parts[] = {1, 1, 1, 1, 2, 0};
  static const char *const symmetries[] = {"general", "symmetric", "skew-symmetric", "hermitian",
                                           NULL};
  span line;
  int object, format, field, kind;
  TRY(next_line(in, false, &line, why));
  if (!span_ends(take_word(&line), "%MatrixMarket"))
    return REFUSE(why, "the words of the Matrix Market banner must have plain spaces between them");
  TRY(take_choice(&line, objects, &object, why) && take_choice(&line, formats, &format, why));
  TRY(take_choice(&line, fields, &field, why) && take_choice(&line, symmetries, &kind, why));
  *m = (banner){.sparse = format == 1, .parts = parts[field], .symmetry = kind};
  return m->sparse || m->parts || REFUSE(why, "a pattern must be in coordinate format");
}

static bool take_count(span *line, int64_t *count) {
  span word = take_word(line);
  return take_whole_number(&word, count) && !span_length(word);
}

static bool read_sizes(input *in, banner *m, failure *why) {
  span line;
  TRY(next_line(in, true, &line, why));
  span rest = line;
  int64_t listed = 0;
  if (!take_count(&rest, &m->rows) || !take_count(&rest, &m->cols) ||
      (m->sparse && !take_count(&rest, &listed)) || span_length(rest))
    return REFUSE(why, "line %" PRId64 ": \"%s\" should be the numbers of %s", in->lines,
                  excerpt_of(line).text,
                  m->sparse ? "rows, columns and entries" : "rows and columns");
  if (!m->rows || !m->cols)
    return REFUSE(why, "it is empty: its shape is (%" PRId64 ", %" PRId64 ")", m->rows, m->cols);
  if (m->symmetry != GENERAL && m->rows != m->cols)
    return REFUSE(why, "line %" PRId64 ": a matrix with a symmetry must be square", in->lines);
  double rows = (double)m->rows;
  if (m->sparse)
    m->entries = (double)listed;
  else if (m->symmetry == GENERAL)
    m->entries = rows * (double)m->cols;
  else
    m->entries = rows * (m->symmetry == SKEW_SYMMETRIC ? rows - 1 : rows + 1) / 2;
  return true;
}

/* An entry is kept as doubles: its row and column if sparse, then its value. */
static int entry_width(const banner *m) { return 2 * m->sparse + m->parts; }

static const char *skip_blanks(const char *at) {
  while (is_blank(*at)) at++;
  return at;
}

static bool refuse_line(const banner *m, span rest, failure *why) {
  const char *value = m->parts == 2 ? "a real and an imaginary part" : "one number";
  const char *indices = m->parts ? "a row, a column and " : "a row and a column";
  return REFUSE(why, ": \"%s\" should be %s%s", excerpt_of(trimmed(take_line(&rest))).text,
                m->sparse ? indices : "", m->parts ? value : "");
}

static bool is_index(double index, int64_t size) {
  return index >= 1 && index <= (double)size && index <= 0x1p53 && index == (double)(int64_t)index;
}

/* Returns where a field of a few digits ends, or NULL if it is anything else. */
static const char *parse_index(const char *start, double *value) {
  const char *at = start;
  int64_t sum = 0;
  for (; is_digit(*at) && at - start < DBL_DIG; at++) sum = 10 * sum + (*at - '0');
  *value = (double)sum;
  return at > start && is_blank(*at) ? at : NULL;
}

/* Moves `rest` to the line's ending. */
static bool parse_entry(const banner *m, span *rest, block *b) {
  double *entry = (double *)(b->result.values.data + b->result.values.size);
  const char *at = rest->start;
  for (int i = 0; i < entry_width(m); i++) {
    const char *end = m->sparse && i < 2 ? parse_index(at, &entry[i]) : NULL;
    at = end ? end : parse_number(at, rest->end, '.', &entry[i]);
    if (!at || !(is_blank(*at) || is_line_end(*at))) return refuse_line(m, *rest, &b->why);
    if (!isfinite(entry[i]) && !b->result.first_gap.line)
      b->result.first_gap = (place){b->lines + 1, i + 1};
    at = skip_blanks(at);
  }
  if (!is_line_end(*at)) return refuse_line(m, *rest, &b->why);
  if (m->sparse && !(is_index(entry[0], m->rows) && is_index(entry[1], m->cols)))
    return REFUSE(&b->why,
                  ": there is no entry (%.15g, %.15g) in a matrix of %" PRId64 " x %" PRId64
                  "; Matrix Market counts from 1",
                  entry[0], entry[1], m->rows, m->cols);
  b->result.values.size += entry_width(m) * sizeof *entry;
  rest->start = at;
  return true;
}

static bool parse_entries(const void *format, block *b) {
  const banner *m = format;
  /* A number takes two characters at least; the rest is for a line that turns out short. */
  if (!buffer_reserve(&b->result.values, (span_length(b->text) / 2 + 4) * sizeof(double), &b->why))
    return FAILED_IN(&b->why, "");
  for (span rest = b->text; rest.start < rest.end; b->lines++) {
    rest.start = skip_blanks(rest.start);
    if (*rest.start != '%' && !is_line_end(*rest.start)) TRY(parse_entry(m, &rest, b));
    take_line(&rest);
  }
  return true;
}

static bool read_entries(input *in, const banner *m, parsed *entries, failure *why) {
  size_t count = 0;
  while (!input_is_spent(in) && (double)count <= m->entries) {
    TRY(read_blocks(in, (block_parser){.parse = parse_entries, .format = m}, entries, why));
    count = entries->values.size / sizeof(double) / entry_width(m);
  }
  if ((double)count > m->entries)
    return REFUSE(why, "it has more than the %.0f entries that its header calls for", m->entries);
  if ((double)count < m->entries)
    return REFUSE(why,
                  "the file is truncated: its header calls for %.0f entries, but there are %zu",
                  m->entries, count);
  return true;
}

/* Takes the value at one place, counted from 0. */
typedef void entry_sink(array *a, int64_t row, int64_t col, const double *value);

static void add_to_dense(array *a, int64_t row, int64_t col, const double *value) {
  int parts = a->element.kind == 'c' ? 2 : 1;
  for (int part = 0; part < parts; part++)
    ((double *)a->data)[(row + col * a->shape[0]) * parts + part] += value[part];
}

static void count_entry(array *a, int64_t row, int64_t col, const double *value) {
  (void)col;
  (void)value;
  sparse_count(a, row);
}

static bool add_entry(const banner *m, int64_t i, int64_t j, const double *value, entry_sink *take,
                      array *a, failure *why) {
  double given[2] = {m->parts ? value[0] : 1, m->parts == 2 ? value[1] : 0}, mirrored[2];
  take(a, i, j, given);
  if (m->symmetry == GENERAL) return true;
  for (int part = 0; part < 2; part++) {
    bool flips = m->symmetry == SKEW_SYMMETRIC || (m->symmetry == HERMITIAN && part == 1);
    mirrored[part] = flips ? -given[part] : given[part];
    if (i == j && flips && given[part] != 0)
      return REFUSE(why, "entry (%" PRId64 ", %" PRId64 ") must be %s", i + 1, j + 1,
                    m->symmetry == HERMITIAN ? "real in a Hermitian matrix"
                                             : "zero in a skew-symmetric matrix");
  }
  if (i != j) take(a, j, i, mirrored);
  return true;
}

static bool spread_triangle(const banner *m, const double *entry, array *a, failure *why) {
  for (int64_t j = 0; j < m->cols; j++)
    for (int64_t i = j + (m->symmetry == SKEW_SYMMETRIC); i < m->rows; i++, entry += m->parts)
      TRY(add_entry(m, i, j, entry, add_to_dense, a, why));
  return true;
}

static bool spread_coordinates(const banner *m, const double *entry, entry_sink *take, array *a,
                               failure *why) {
  bool below = false, above = false;
  for (int64_t left = (int64_t)m->entries; left; left--, entry += entry_width(m)) {
    int64_t i = (int64_t)entry[0], j = (int64_t)entry[1];
    below |= i > j;
    above |= i < j;
    if (m->symmetry != GENERAL && below && above)
      return REFUSE(why,
                    "entry (%" PRId64 ", %" PRId64 ") lies across the diagonal from earlier "
                    "ones; list one triangle, or call the matrix general",
                    i, j);
    TRY(add_entry(m, i - 1, j - 1, entry + 2, take, a, why));
  }
  return true;
}

static bool make_sparse(const banner *m, const double *entries, array *a, failure *why) {
  return sparse_begin(a, m->symmetry == GENERAL ? m->entries : 2 * m->entries, why) &&
         spread_coordinates(m, entries, count_entry, a, why) && sparse_make_room(a, why) &&
         spread_coordinates(m, entries, sparse_place, a, why);
}

static bool make_dense(const banner *m, const double *entries, array *a, failure *why) {
  if (!buffer_zeros(&a->memory, (double)a->element.bytes * m->rows * m->cols, why))
    return FAIL(why, "%s to hold all %" PRId64 " x %" PRId64 " entries", why->message, m->rows,
                m->cols);
  a->data = a->memory.data;
  return m->sparse ? spread_coordinates(m, entries, add_to_dense, a, why)
                   : spread_triangle(m, entries, a, why);
}

/* Nothing of the declared size is allocated until the file has proved whole. */
static bool read_matrix(input *in, parsed *entries, array *a, failure *why) {
  banner m;
  TRY(read_banner(in, &m, why) && read_sizes(in, &m, why) && read_entries(in, &m, entries, why));
  bool listed_whole = !m.sparse && m.symmetry == GENERAL;
  if (listed_whole) {
    a->memory = entries->values;
    entries->values = (buffer){0};
  }
  array_adopt_text(a, m.rows, m.cols, m.parts == 2 ? SKF_COMPLEX128 : SKF_FLOAT64, true);
  a->first_gap = entries->first_gap;
  if (listed_whole) return true;
  const double *listed = (const double *)entries->values.data;
  return m.sparse && a->sparse.allowance ? make_sparse(&m, listed, a, why)
                                         : make_dense(&m, listed, a, why);
}

bool read_matrix_market(input *in, array *a, failure *why) {
  parsed entries = {0};
  bool succeeded = read_matrix(in, &entries, a, why);
  buffer_free(&entries.values);
  return succeeded;
}

static char *format_entry(char *text, const void *content, int64_t index) {
  const array *a = content;
  double complex value = array_entry(a, index % a->shape[0] * array_stride(a, 0) +
                                            index / a->shape[0] * array_stride(a, 1));
  text = format_number(text, creal(value));
  if (a->element.kind == 'c') {
    *text++ = ' ';
    text = format_number(text, cimag(value));
  }
  *text++ = '\n';
  return text;
}

void write_matrix_market(FILE *file, const void *content) {
  const array *a = content;
  fprintf(file, "%%%%MatrixMarket matrix array %s general\n%" PRId64 " %" PRId64 "\n",
          a->element.kind == 'c' ? "complex" : "real", a->shape[0], a->shape[1]);
  write_items(file, array_size(a), format_entry, a);
}
