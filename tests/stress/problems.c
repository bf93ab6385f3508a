#include "stress/problems.h"

#include <stdio.h>

#include "support/families.h"

enum { NORMAL, FADING, ONE_WEAK, PAIRS, POWERS, TRIANGULAR, OFFSET, LEVELS, THIN, ENTRY_KINDS };
enum { PLAIN, GRADED_COLUMNS, GRADED_ROWS, FEW_HUGE_ROWS, EXTREME, EXTREME_COLUMNS, SCALINGS };
enum { UNWEIGHTED, MILD, MASK, MOSTLY_MASKED, SPREAD, SHIFTED, WEIGHTINGS };

static double between(double low, double high) { return low + (high - low) * random_uniform(); }

static double decades(double low, double high) { return pow(10, between(low, high)); }

static void scale_column(skf_matrix m, int64_t col, double factor) {
  for (int64_t i = 0; i < m.rows; i++) skf_set(m, i, col, factor * skf_get(m, i, col));
}

static void reflect_rows_at_random(skf_matrix a) {
  skf_matrix v = random_matrix(a.cols, 1, a.dtype);
  scale_column(v, 0, M_SQRT2 / frobenius_norm(v));
  for (int64_t i = 0; i < a.rows; i++) {
    double complex product = 0;
    for (int64_t j = 0; j < a.cols; j++) product += skf_get(a, i, j) * skf_get(v, j, 0);
    for (int64_t j = 0; j < a.cols; j++)
      skf_set(a, i, j, skf_get(a, i, j) - product * conj(skf_get(v, j, 0)));
  }
}

/* Replaces one row of normal entries. */
static void shape_row(skf_matrix a, int64_t i, int kind, double condition) {
  double complex earlier = 0, sum = 0, point = random_uniform();
  double c = 1 - pow(condition, -0.5 / (double)a.cols), fading = 1;
  for (int64_t j = 0; j < a.cols; j++) {
    double complex entry = skf_get(a, i, j), own = fading * entry;
    if (kind == PAIRS && j % 3 == 1) entry = earlier + entry / condition;
    if (kind == POWERS) entry = j ? earlier * point : 1;
    if (kind == TRIANGULAR) entry = own - c * sum; /* like Kahan's */
    if (kind == OFFSET) entry += condition;
    if (kind == LEVELS) entry = 0.1 * (j % 2 ? one_in(1 + j * j) : (double)random_integer(1, 3));
    if (kind == THIN && j != i % a.cols && !one_in(5)) entry = 0;
    sum += own;
    fading *= 1 - c;
    skf_set(a, i, j, earlier = entry);
  }
}

/* At least as tall as wide. */
static skf_matrix tall_entries(int64_t rows, int64_t cols, skf_dtype dtype, int kind,
                               double condition) {
  skf_matrix a = random_matrix(rows, cols, dtype);
  for (int64_t j = 1; j < cols && kind == FADING; j++)
    scale_column(a, j, pow(condition, -(double)j / (double)(cols - 1)));
  if (kind == ONE_WEAK) scale_column(a, 0, 1 / condition);
  for (int turn = 0; turn < 2 && (kind == FADING || kind == ONE_WEAK); turn++)
    reflect_rows_at_random(a);
  for (int64_t i = 0; i < rows && kind >= PAIRS; i++) shape_row(a, i, kind, condition);
  return a;
}

/* `digits` is the precision and `range` the safe exponent of the data's type, both decimal. */
typedef struct {
  double digits, range;
} limits;

static void rescale(skf_matrix a, int scaling, limits type) {
  double spread = between(0, type.digits), whole = decades(-type.range, type.range);
  for (int64_t j = 0; j < a.cols; j++) {
    if (scaling == GRADED_COLUMNS) scale_column(a, j, decades(-spread, spread));
    if (scaling == EXTREME) scale_column(a, j, whole);
    if (scaling == EXTREME_COLUMNS) scale_column(a, j, decades(-type.range / 2, type.range / 2));
  }
  for (int64_t i = 0; i < a.rows; i++) {
    if (scaling == GRADED_ROWS) scale_row(a, i, decades(-spread, spread));
    if (scaling == FEW_HUGE_ROWS && one_in(a.rows)) scale_row(a, i, pow(10, spread));
  }
}

static skf_matrix random_weights(int64_t rows, skf_dtype dtype, int weighting, limits type) {
  if (weighting == UNWEIGHTED) return (skf_matrix){0};
  skf_matrix weights =
      padded_matrix(rows, 1, skf_real_dtype(dtype), random_integer(0, 1), random_integer(0, 1));
  double spread = between(0, 2 * type.digits), shift = decades(-type.range, type.range);
  for (int64_t i = 0; i < rows; i++) {
    double weight = weighting == SPREAD ? decades(-spread, spread) : decades(-1, 1);
    if (weighting == MASK) weight = !one_in(4);
    if (weighting == MOSTLY_MASKED && !one_in(5)) weight = 0;
    skf_set(weights, i, 0, weighting == SHIFTED ? shift * weight : weight);
  }
  return weights;
}

/* Takes from each target its own best fit, so that all of it is residual. */
static void remove_fit(request asked) {
  asked.options.ridge = 0;
  reference best = reference_for(asked, -1);
  int64_t lead = asked.options.intercept;
  for (int64_t target = 0; target < asked.b.cols && !best.wide && best.condition < 1e17; target++)
    for (int64_t i = 0; i < asked.a.rows; i++) {
      const extended *x = best.x + target * (asked.a.cols + lead);
      extended rest = skf_get(asked.b, i, target) - (lead ? x[0] : 0);
      for (int64_t j = 0; j < asked.a.cols; j++) rest -= skf_get(asked.a, i, j) * x[j + lead];
      if (cabsl(rest) < 1e6) skf_set(asked.b, i, target, rest);
    }
}

/* Each is a fit in which all columns take part, plus noise of any size. */
static void fill_targets(request asked, double shift, limits type) {
  if (one_in(4)) remove_fit(asked);
  for (int64_t target = 0; target < asked.b.cols; target++) {
    scale_column(asked.b, target, one_in(6) ? 0 : one_in(3) ? 1 : decades(-type.digits, 4));
    for (int64_t j = 0; j < asked.a.cols; j++) {
      double length = frobenius_norm(skf_col_range(asked.a, j, 1));
      double complex x = length > 0 ? random_normal(asked.b.dtype) : 0;
      for (int64_t i = 0; i < asked.a.rows && length > 0; i++)
        skf_set(asked.b, i, target,
                skf_get(asked.b, i, target) + skf_get(asked.a, i, j) / length * x);
    }
    scale_column(asked.b, target, one_in(50) ? 0 : shift);
  }
}

static void choose_shape(int64_t largest, int64_t *rows, int64_t *cols) {
  int64_t shorter = random_integer(1, one_in(60) ? 80 : one_in(6) ? 24 : 9);
  int64_t longer = one_in(4)   ? shorter + random_integer(0, 2)
                   : one_in(2) ? shorter + random_integer(1, 60)
                               : random_integer(32, 60) * shorter;
  longer = skf_min(longer, largest);
  shorter = skf_min(shorter, longer);
  bool wide = one_in(5);
  *rows = wide ? shorter : longer;
  *cols = wide ? skf_min(longer, shorter + 100) : shorter;
}

static skf_matrix in_any_form(skf_matrix m, skf_dtype dtype) {
  return converted(m, dtype, random_integer(0, 1), one_in(2) * random_integer(1, 3));
}

static void repeat_a_column(problem *made) {
  skf_matrix a = made->asked.a;
  made->copy = random_integer(0, a.cols - 1);
  made->original = (made->copy + random_integer(1, a.cols - 1)) % a.cols;
  made->ratio = one_in(4) ? 0 : -ldexp(1, (int)random_integer(0, 3));
  for (int64_t i = 0; i < a.rows; i++)
    skf_set(a, i, made->copy, made->ratio * skf_get(a, i, made->original));
}

problem random_problem(int64_t largest, bool may_have_intercept) {
  skf_dtype dtype = random_integer(0, 3), work = skf_work_dtype(dtype);
  limits type = skf_is_single(dtype) ? (limits){7, 28} : (limits){16, 280};
  int kind = (int)random_integer(0, ENTRY_KINDS - 1);
  int scaling = one_in(3) ? PLAIN : (int)random_integer(1, SCALINGS - 1);
  int weighting = one_in(2) ? UNWEIGHTED : (int)random_integer(1, WEIGHTINGS - 1);
  double condition = decades(0, one_in(3) ? type.digits + 1 : type.digits / 2);
  int64_t rows, cols;
  choose_shape(largest, &rows, &cols);
  skf_matrix a = tall_entries(skf_max(rows, cols), skf_min(rows, cols), work, kind, condition);
  if (rows < cols) a = skf_view(a.data, rows, cols, SKF_ROW_MAJOR, work);
  rescale(a, scaling, type);

  problem made = {.asked.a = in_any_form(a, dtype), .copy = -1};
  request *asked = &made.asked;
  if (cols > 1 && one_in(10)) repeat_a_column(&made);
  asked->weights = random_weights(rows, dtype, weighting, type);
  asked->options.intercept = may_have_intercept && one_in(4);
  asked->options.seed = random_integer(0, INT32_MAX);
  asked->b = random_matrix(rows, one_in(3) ? random_integer(2, one_in(8) ? 20 : 4) : 1, work);
  double size = frobenius_norm(asked->a);
  double shift = scaling == EXTREME && size > 0 ? size : 1;
  fill_targets(*asked, one_in(8) ? decades(-type.range, type.range) : shift, type);
  asked->b = in_any_form(asked->b, dtype);
  if (one_in(5)) asked->options.ridge = fmin(size * size * decades(-2 * type.digits, 4), 1e300);
  snprintf(made.text, sizeof made.text,
           "%s %dx%dx%d, entries %d, condition %.0e, scaling %d, weights %d, ridge %.0e, intercept "
           "%d, copy %d",
           skf_dtype_name(dtype), (int)rows, (int)cols, (int)asked->b.cols, kind, condition,
           scaling, weighting, asked->options.ridge, asked->options.intercept, (int)made.copy);
  return made;
}
