#include "model/regression/tiles.h"

#include <math.h>
#include <string.h>

/* In place if they have no gaps, and otherwise copied to `room`. */
static const double *values_of(const skf_column *input, const skf_tile_rows *t, double *room) {
  const double *from = input->values + t->first * input->step;
  int64_t step = input->step, rows = t->rows;
  if (step == 1) return from;
  for (int64_t i = 0; i < rows; i++) room[i] = from[i * step];
  return room;
}

static void copy_values(const skf_column *input, skf_tile_rows *t, double *restrict to) {
  const double *from = input->values + t->first * input->step;
  int64_t step = input->step, rows = t->rows;
  for (int64_t i = 0; i < rows; i++) {
    to[i] = from[i * step];
    t->alarms[i] += 0 * to[i];
  }
}

/* Products are kept in extended precision, so each power is rounded to double only once. */
static void write_powers(const skf_column *input, skf_tile_rows *t, skf_matrix to) {
  double *values = to.data;
  copy_values(input, t, values);
  for (int64_t i = 0; to.cols > 1 && i < t->rows; i++) {
    long double power = values[i];
    for (int64_t k = 1; k < to.cols; k++) {
      power *= values[i];
      values[i + k * to.ld] = (double)power;
    }
    t->alarms[i] += 0 * (double)power;
  }
}

/* Each row has at most one term that is not zero. Its offset is -1 if there is none. */
typedef struct {
  double values[SKF_TILE_ROWS];
  int64_t offsets[SKF_TILE_ROWS];
} products;

static void find_products(const skf_expansion *self, const skf_effect *effect, skf_tile_rows *t,
                          products *restrict found) {
  int64_t rows = t->rows, first = t->first, coded = self->terms->coded;
  for (int64_t i = 0; i < rows; i++) {
    found->values[i] = 1;
    found->offsets[i] = 0;
  }
  for (int f = 0; f < effect->count; f++) {
    const skf_column input = self->inputs[effect->factors[f]];
    const int32_t *codes = self->codes[effect->factors[f]];
    int64_t width = skf_factor_width(self->terms, effect->factors[f]);
    for (int64_t i = 0; !codes && i < rows; i++)
      found->values[i] *= skf_value_in_row(&input, first + i);
    for (int64_t i = 0; codes && i < rows; i++) {
      int64_t level = skf_level_in_row(&input, first + i), code = level < 0 ? -1 : codes[level];
      if (code < 0) t->alarms[i] = NAN;
      int64_t none = -(int64_t)((code < coded) | (found->offsets[i] < 0) | !width);
      found->offsets[i] = (found->offsets[i] * width + code - coded) | none;
    }
  }
}

/* Levels come in no order, so a row with no term writes a zero, without a branch. */
static void write_products(const skf_expansion *self, const skf_effect *effect, skf_tile_rows *t,
                           skf_matrix to) {
  products found;
  find_products(self, effect, t, &found);
  for (int64_t j = 0; j < to.cols; j++) memset(skf_doubles(to, j), 0, t->rows * sizeof(double));
  for (int64_t i = 0; to.cols && i < t->rows; i++) {
    const double choices[] = {found.values[i], 0};
    double value = choices[found.offsets[i] < 0];
    skf_doubles(to, skf_max(found.offsets[i], 0))[i] = value;
    t->alarms[i] += 0 * value;
  }
}

static void write_weights(const skf_expansion *self, skf_tile_rows *t) {
  double *weights = self->weights + t->at;
  if (!self->observed || !self->terms->weighted) {
    for (int64_t i = 0; i < t->rows; i++) weights[i] = 1;
    return;
  }
  copy_values(&self->inputs[self->input_count - 1], t, weights);
  for (int64_t i = 0; i < t->rows; i++) t->alarms[i] = weights[i] > 0 ? t->alarms[i] : NAN;
}

void skf_write_tile(const skf_expansion *self, skf_tile_rows *t) {
  const skf_terms *terms = self->terms;
  for (int64_t e = 0; e < terms->effect_count; e++) {
    const skf_effect *effect = &terms->effects[e];
    skf_matrix to = skf_part(self->x, t->at, effect->first, t->rows, effect->width);
    if (!effect->count)
      for (int64_t i = 0; i < t->rows; i++) skf_doubles(to, 0)[i] = 1;
    else if (skf_has_powers(terms, effect))
      write_powers(&self->inputs[effect->factors[0]], t, to);
    else
      write_products(self, effect, t, to);
  }
  for (int64_t k = 0; k < self->y.cols; k++)
    copy_values(&self->inputs[terms->predictor_count + k], t, skf_doubles(self->y, k) + t->at);
  write_weights(self, t);
}

typedef double tile_sums[SKF_TILE_ROWS];

/* `own` has the effect's rows of the coefficients. Powers are summed by Horner's rule. */
static void add_powers(const skf_column *input, const skf_tile_rows *t, skf_matrix own,
                       tile_sums *restrict sums) {
  double room[SKF_TILE_ROWS], inner[SKF_TILE_ROWS];
  const double *values = values_of(input, t, room);
  int64_t rows = t->rows;
  for (int64_t k = 0; k < own.cols; k++) {
    const double *c = skf_doubles(own, k);
    if (own.rows == 1) {
      for (int64_t i = 0; i < rows; i++) sums[k][i] += c[0] * values[i];
      continue;
    }
    for (int64_t i = 0; i < rows; i++) inner[i] = 0;
    for (int64_t power = own.rows - 1; power >= 0; power--)
      for (int64_t i = 0; i < rows; i++) inner[i] = (inner[i] + c[power]) * values[i];
    for (int64_t i = 0; i < rows; i++) sums[k][i] += inner[i];
  }
}

static void add_products(const skf_expansion *self, const skf_effect *effect, skf_tile_rows *t,
                         skf_matrix own, tile_sums *restrict sums) {
  products found;
  find_products(self, effect, t, &found);
  for (int64_t k = 0; own.rows && k < own.cols; k++)
    for (int64_t i = 0; i < t->rows; i++) {
      const double choices[] = {found.values[i], 0};
      sums[k][i] +=
          choices[found.offsets[i] < 0] * skf_doubles(own, k)[skf_max(found.offsets[i], 0)];
    }
}

bool skf_sum_tile(const skf_expansion *self, skf_tile_rows *t, skf_matrix coefficients,
                  skf_matrix to) {
  const skf_terms *terms = self->terms;
  tile_sums sums[SKF_MOST_SUMMED_TARGETS];
  for (int64_t k = 0; k < coefficients.cols; k++)
    for (int64_t i = 0; i < SKF_TILE_ROWS; i++)
      sums[k][i] = terms->intercept ? skf_doubles(coefficients, k)[0] : 0;
  for (int64_t e = terms->intercept; e < terms->effect_count; e++) {
    const skf_effect *effect = &terms->effects[e];
    skf_matrix own = skf_row_range(coefficients, effect->first, effect->width);
    if (skf_has_powers(terms, effect))
      add_powers(&self->inputs[effect->factors[0]], t, own, sums);
    else
      add_products(self, effect, t, own, sums);
  }
  double any = 0;
  int64_t step = skf_row_step(to);
  for (int64_t k = 0; k < coefficients.cols; k++) {
    double *values = skf_address(to, t->at, k);
#pragma omp simd reduction(+ : any)
    for (int64_t i = 0; i < t->rows; i++) {
      double alarm = t->alarms[i] + 0 * sums[k][i];
      values[i * step] = sums[k][i] + alarm;
      any += alarm;
    }
  }
  return isnan(any);
}
