#include "fit/design.h"

#include <math.h>

/* Fewer entries than this are not worth waking threads for. */
enum { PARALLEL_FROM = 1 << 18 };

static skf_matrix columns_of(const double *first, int64_t rows, int64_t cols, int64_t width) {
  skf_matrix view = skf_view(first, rows, cols, SKF_ROW_MAJOR, SKF_FLOAT64);
  view.ld = width;
  return view;
}

static const double *row_of(skf_matrix matrix, int64_t row) {
  return (const double *)matrix.data + row * matrix.ld;
}

/* Products are kept in extended precision, so each power is rounded to double only once. */
static bool raise_to_powers(const model *m, design *d, failure *why) {
  const skf_matrix plain = d->a;
  int64_t terms = plain.cols * m->degree, overflowed = terms;
  TRY(buffer_zeros(&d->memory, (double)sizeof(double) * plain.rows * terms, why));
  double *powers = (double *)d->memory.data;
#pragma omp parallel for reduction(min : overflowed) if (plain.rows * terms > PARALLEL_FROM)
  for (int64_t i = 0; i < plain.rows; i++)
    for (int64_t j = 0, term = 0; j < plain.cols; j++) {
      long double power = 1;
      for (int k = 0; k < m->degree; k++, term++) {
        power *= row_of(plain, i)[j];
        powers[i * terms + term] = (double)power;
        if (isinf((double)power) && term < overflowed) overflowed = term;
      }
    }
  d->a = columns_of(powers, plain.rows, terms, terms);
  if (overflowed == terms) return true;
  return REFUSE(why, "the term %s overflows; lower --degree, or rescale the column",
                json_string_value(json_array_get(m->terms, m->intercept + overflowed)));
}

static bool use_ones(design *d, failure *why) {
  TRY(buffer_zeros(&d->memory, (double)sizeof(double) * d->b.rows, why));
  double *ones = (double *)d->memory.data;
  for (int64_t i = 0; i < d->b.rows; i++) ones[i] = 1;
  d->a = columns_of(ones, d->b.rows, 1, 1);
  d->intercept = false;
  return true;
}

/* The number of rows if there is none. */
static int64_t first_row_that_counts(const design *d) {
  int64_t row = 0;
  while (d->weights.data && row < d->b.rows && *row_of(d->weights, row) == 0) row++;
  return row;
}

bool build_design(const model *m, const buffer *rows, design *d, failure *why) {
  const double *values = (const double *)rows->data;
  int64_t width = m->predictors + 1 + m->weighted, count = rows->size / sizeof *values / width;
  d->a = columns_of(values, count, m->predictors, width);
  d->b = columns_of(values + m->predictors, count, 1, width);
  if (m->weighted) d->weights = columns_of(values + m->predictors + 1, count, 1, width);
  if (first_row_that_counts(d) == count) return REFUSE(why, "every weight is zero");
  d->intercept = d->centred = m->intercept;
  if (!m->predictors) return use_ones(d, why);
  return m->degree == 1 || raise_to_powers(m, d, why);
}

typedef struct {
  long double weight, total, explained;
  long double shift; /* of the residuals; without an x, of the target */
} sums;

/* With y and the fit f measured from `centre`, the total less the residual sum of squares is the
 * sum of f (2 y - f). Unlike that difference, it keeps its digits when it is small. */
static sums sum_rows(const design *d, const double *x, long double centre, int64_t first,
                     int64_t end) {
  sums s = {0};
  for (int64_t i = first; i < end; i++) {
    long double weight = d->weights.data ? *row_of(d->weights, i) : 1;
    long double target = *row_of(d->b, i) - centre;
    s.weight += weight;
    if (!x) {
      s.shift += weight * target;
      continue;
    }
    const double *row = row_of(d->a, i), *slopes = x + d->intercept;
    long double fit = (d->intercept ? x[0] : 0) - centre;
    for (int64_t j = 0; j < d->a.cols; j++) fit += (long double)slopes[j] * row[j];
    s.shift += weight * (target - fit);
    s.total += weight * target * target;
    s.explained += weight * fit * (2 * target - fit);
  }
  return s;
}

/* The parts are fixed, so that the number of threads does not change the rounding. */
static sums sum_all_rows(const design *d, const double *x, long double centre) {
  enum { PARTS = 256 };
  sums parts[PARTS], all = {0};
  int64_t rows = d->b.rows;
#pragma omp parallel for if (rows * d->a.cols > PARALLEL_FROM)
  for (int i = 0; i < PARTS; i++)
    parts[i] = sum_rows(d, x, centre, rows * i / PARTS, rows * (i + 1) / PARTS);
  for (int i = 0; i < PARTS; i++) {
    all.weight += parts[i].weight;
    all.shift += parts[i].shift;
    all.total += parts[i].total;
    all.explained += parts[i].explained;
  }
  return all;
}

/* Measured from a value that counts, so that the mean of a constant is exact. */
static long double weighted_mean(const design *d) {
  long double origin = *row_of(d->b, first_row_that_counts(d));
  sums s = sum_all_rows(d, NULL, origin);
  return origin + s.shift / s.weight;
}

double r_squared(const design *d, const double *x) {
  sums s = sum_all_rows(d, x, d->centred ? weighted_mean(d) : 0);
  /* The exact intercept leaves residuals of mean zero; a large one, rounded, does not. */
  if (d->centred) s.explained += s.shift * s.shift / s.weight;
  return s.total > 0 ? fmin(fmax((double)(s.explained / s.total), 0), 1) : NAN;
}
