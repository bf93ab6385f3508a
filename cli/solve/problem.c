#include "solve/problem.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

hint header_hint(const array *a, const array *other) {
  hint made = {""};
  if (a->from_text && other->from_text && a->has_header != other->has_header)
    snprintf(made.text, sizeof made.text, " (a header was found in %s only)",
             (a->has_header ? a : other)->name);
  return made;
}

static bool refuse_shape(const problem *p, const array *other, const char *rule, failure *why) {
  const array *a = &p->a;
  return REFUSE(why, "the shapes do not match: %s is %s and %s is %s, but %s%s", a->name,
                shape_text(a).text, other->name, shape_text(other).text, rule,
                header_hint(a, other).text);
}

/* A vector may be typed on one line. */
static void stand_upright(array *a, int64_t length) {
  if (!a->from_text || a->shape[0] != 1 || a->shape[1] != length) return;
  a->dimensions = 1;
  a->shape[0] = length;
  a->shape[1] = 1;
}

static bool has_shape(const array *a, int64_t rows, int64_t cols) {
  return a->shape[0] == rows && a->shape[1] == cols && a->shape[2] == 1;
}

static bool match_batch(problem *p, failure *why) {
  array *b = &p->b, *w = &p->weights;
  p->form = BATCH;
  p->members = p->a.shape[0];
  p->rows = p->a.shape[1];
  p->cols = p->a.shape[2];
  if (b->shape[0] != p->members || b->shape[1] != p->rows)
    return refuse_shape(p, b, "with A (batch, m, n), B must be (batch, m) or (batch, m, k)", why);
  p->member_weights = w->dimensions && has_shape(w, p->members, p->rows);
  if (!w->dimensions || p->member_weights) return true;
  stand_upright(w, p->rows);
  return has_shape(w, p->rows, 1) ||
         refuse_shape(p, w, "with A (batch, m, n), the weights must be (batch, m) or (m)", why);
}

static bool match_matrix(problem *p, failure *why) {
  array *b = &p->b, *w = &p->weights;
  p->rows = p->a.shape[0];
  p->cols = p->a.shape[1];
  stand_upright(b, p->rows);
  if (b->dimensions && (b->dimensions == 3 || b->shape[0] != p->rows))
    return refuse_shape(p, b, "B must be a vector or matrix with as many rows as A", why);
  p->members = b->shape[1];
  p->form = p->members > 1 ? SHARED_DESIGN : SINGLE_PROBLEM;
  if (!w->dimensions) return true;
  stand_upright(w, p->rows);
  p->member_weights = p->members > 1 && has_shape(w, p->rows, p->members);
  return p->member_weights || has_shape(w, p->rows, 1) ||
         refuse_shape(p, w, "there must be one weight for each row of A, or for each entry of B",
                      why);
}

/* Alone, lines such as 1,5 are two columns. Beside a file with decimal commas they may be one. */
static bool check_commas(const problem *p, const settings *s, failure *why) {
  const array *arrays[] = {&p->a, &p->b, &p->weights}, *decimal = NULL, *split = NULL;
  for (int i = 0; i < 3; i++) {
    if (arrays[i]->decimal_mark == ',')
      decimal = arrays[i];
    else if (arrays[i]->delimiter == ',' && arrays[i]->shape[1] == 2)
      split = arrays[i];
  }
  if (!decimal || !split || s->table.delimiter) return true;
  return REFUSE(why,
                "%s has decimal commas, so %s may have one column or two; use --decimal , for "
                "one, or save both files alike",
                decimal->name, split->name);
}

/* Single precision only if the data came in it, and nothing else needs more. */
void note_elements(dtype_needs *needs, element a, element b, element weights) {
  needs->came_single |= a.bytes >= 4 || b.bytes >= 4;
  needs->needs_double |=
      !fits_single_precision(a) || !fits_single_precision(b) || !fits_single_precision(weights);
  needs->is_complex |= a.kind == 'c' || b.kind == 'c';
}

skf_dtype dtype_for(dtype_needs needs) {
  bool single = needs.came_single && !needs.needs_double;
  if (needs.is_complex) return single ? SKF_COMPLEX64 : SKF_COMPLEX128;
  return single ? SKF_FLOAT32 : SKF_FLOAT64;
}

skf_dtype input_dtype(const problem *p, int index) {
  dtype_needs needs = {0};
  note_elements(&needs, p->a.element, p->b.element, p->weights.element);
  if (index == INPUT_WEIGHTS) needs.is_complex = false;
  return dtype_for(needs);
}

bool match_shapes(const settings *s, problem *p, failure *why) {
  TRY(check_commas(p, s, why));
  TRY(p->a.dimensions == 3 ? match_batch(p, why) : match_matrix(p, why));
  return p->weights.element.kind != 'c' || REFUSE(why, "%s: weights must be real", p->weights.name);
}

array *problem_input(problem *p, int index) {
  return index == INPUT_A ? &p->a : index == INPUT_B ? &p->b : &p->weights;
}

bool check_weights(const array *w, failure *why) {
  for (int64_t i = 0, size = w->data ? array_size(w) : 0; i < size; i++) {
    double weight = creal(array_entry(w, i));
    if (weight < 0)
      return REFUSE(why, "%s: weight %s is negative (%g); indices start at 0", w->name,
                    index_text(w, i).text, weight);
  }
  return true;
}

double machine_bytes(void) {
  return (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

double copy_limit(const settings *s) {
  return s->memory ? (double)s->memory : fmin(machine_bytes() / 4, 0x1p30);
}

/* One program may fill several named pipes in turn, so an array that fits is read before the next
 * pipe is waited for. */
static bool drain_before(const settings *s, const char *path, array_reader *earlier, failure *why) {
  struct stat about;
  if (stat(path, &about) != 0 || !S_ISFIFO(about.st_mode)) return true;
  if (earlier->kind != READ_PIPE) return reader_try_text(earlier, copy_limit(s), why);
  return reader_entries(earlier) * earlier->whole->element.bytes > copy_limit(s) ||
         reader_load(earlier, why);
}

static bool open_arrays(const settings *s, const char *a, const char *b, array_reader *readers,
                        problem *p, failure *why) {
  const char *paths[INPUTS] = {a, b, s->weights};
  int standard = 0;
  for (int i = 0; i < INPUTS; i++) standard += paths[i] && strcmp(paths[i], "-") == 0;
  if (standard > 1) return REFUSE(why, "only one file can come from standard input");
  for (int i = 0, last = 0; i < INPUTS; i++) {
    if (!paths[i]) continue;
    if (i) TRY(drain_before(s, paths[i], &readers[last], why));
    TRY(reader_open(&readers[i], paths[i], &s->table, problem_input(p, i), why));
    last = i;
  }
  return true;
}

bool open_problem(const settings *s, array_reader *readers, problem *p, failure *why) {
  return open_arrays(s, s->operands[0], s->operands[1], readers, p, why);
}

bool load_opened(const settings *s, array_reader *readers, problem *p, failure *why) {
  for (int i = 0; i < INPUTS; i++) TRY(reader_load(&readers[i], why));
  TRY(match_shapes(s, p, why));
  const skf_dtype dtypes[] = {input_dtype(p, INPUT_A), input_dtype(p, INPUT_WEIGHTS)};
  for (int i = 0; i < INPUTS; i++) {
    array *a = problem_input(p, i);
    if (a->data) TRY(array_convert(a, dtypes[i == INPUT_WEIGHTS], why));
  }
  return true;
}

void close_readers(array_reader *readers) {
  for (int i = 0; i < INPUTS; i++) reader_close(&readers[i]);
}

bool load_matrix(const settings *s, const char *path, problem *p, failure *why) {
  array_reader readers[INPUTS] = {0};
  bool succeeded = open_arrays(s, path, s->target, readers, p, why);
  if (succeeded && p->a.dimensions == 3)
    succeeded = REFUSE(why, "%s is %s, but must be a matrix", p->a.name, shape_text(&p->a).text);
  succeeded = succeeded && load_opened(s, readers, p, why);
  close_readers(readers);
  return succeeded;
}

void problem_free(problem *p) {
  array_free(&p->a);
  array_free(&p->b);
  array_free(&p->weights);
}

bool check_finite(const array *a, failure *why) {
  for (int64_t i = 0, size = a->data ? array_size(a) : 0; i < size; i++) {
    double complex value = array_entry(a, i);
    if (isfinite(creal(value)) && isfinite(cimag(value))) continue;
    if (a->first_gap.line)
      return REFUSE(why,
                    "%s: line %" PRId64 ", column %" PRId64 " is missing, NaN or infinite; "
                    "the data must be finite",
                    a->name, a->first_gap.line, a->first_gap.column);
    return REFUSE(why, "%s: entry %s is %s; the data must be finite (indices start at 0)", a->name,
                  index_text(a, i).text,
                  isnan(creal(value)) || isnan(cimag(value)) ? "NaN" : "infinite");
  }
  return true;
}

bool add_column_of_ones(problem *p, failure *why) {
  array *a = &p->a, wider;
  int last = p->form == BATCH ? 2 : 1;
  int64_t shape[] = {a->shape[0], a->shape[1], a->shape[2]};
  shape[last]++;
  TRY(array_create(&wider, a->element, last + 1, shape, why));
  wider.name = a->name;
  wider.first_row = a->first_row;
  wider.fortran_order = a->fortran_order;
  /* In either order, runs of ones alternate with runs of the old entries. */
  size_t bytes = a->element.bytes, ones = array_stride(a, last), old = ones * p->cols * bytes;
  const float single_one[2] = {1};
  const double one[2] = {1};
  char *to = wider.data;
  for (const char *from = a->data, *end = from + array_size(a) * bytes; from < end; from += old) {
    for (size_t i = 0; i < ones; i++)
      to = mempcpy(to, fits_single_precision(a->element) ? (const void *)single_one : one, bytes);
    to = mempcpy(to, from, old);
  }
  array_free(a);
  *a = wider;
  p->cols++;
  return true;
}
