#include "model/regression/expansion.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A tile of a row-major table stays in the cache while its columns are read one by one. */
enum { TILE_ROWS = 128, STRETCH_BYTES = 8 << 20, PARALLEL_FROM = 1 << 15 };

void skf_match_levels(skf_expansion *self) {
  for (int64_t i = 0; i < self->terms->predictor_count; i++) {
    const skf_column *known = &self->terms->columns[i], *input = &self->inputs[i];
    for (int64_t level = 0; self->codes[i] && level < input->level_count; level++) {
      const char *const *found = NULL;
      if (known->level_count)
        found = bsearch(&input->levels[level], known->levels, known->level_count,
                        sizeof *known->levels, skf_compare_texts);
      self->codes[i][level] = found ? (int32_t)(found - known->levels) : -1;
    }
  }
}

static skf_status bind_column(skf_expansion *self, const skf_table *table, int64_t i) {
  skf_context *ctx = self->ctx;
  const skf_column *known = &self->terms->columns[i];
  skf_column *input = &self->inputs[i];
  int64_t index;
  SKF_TRY(skf_find_column(ctx, table->columns, table->column_count, known->name, &index));
  *input = table->columns[index];
  if (!input->step) input->step = 1;
  bool categorical = known->type == SKF_CATEGORIES;
  if (categorical != (input->type == SKF_CATEGORIES))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the column \"%.80s\" must hold %s", known->name,
                    categorical ? "categories, not numbers" : "numbers, not categories");
  if (!categorical) return SKF_OK;
  for (int64_t level = 0; level < input->level_count; level++)
    if (!input->levels[level])
      return skf_fail(ctx, SKF_INVALID_ARGUMENT, "a level of \"%.80s\" is NULL", known->name);
  return SKF_TAKE(ctx, &self->binding, input->level_count, self->codes[i]);
}

skf_status skf_bind_table(skf_expansion *self, const skf_table *table) {
  skf_pool_empty(&self->binding);
  self->rows = table->rows;
  self->input_count = self->observed ? skf_column_count(self->terms) : self->terms->predictor_count;
  SKF_TRY(SKF_TAKE(self->ctx, &self->binding, self->input_count, self->inputs));
  SKF_TRY(SKF_TAKE(self->ctx, &self->binding, self->input_count, self->codes));
  for (int64_t i = 0; i < self->input_count; i++) SKF_TRY(bind_column(self, table, i));
  skf_match_levels(self);
  return SKF_OK;
}

int64_t skf_level_in_row(const skf_column *input, int64_t row) {
  double value = skf_value_in_row(input, row);
  if (!(value >= 0 && value < (double)input->level_count)) return -1;
  return (double)(int64_t)value == value ? (int64_t)value : -1;
}

static bool is_weight(const skf_expansion *self, int64_t input) {
  return input == self->terms->predictor_count + self->terms->target_count;
}

static skf_row_state judge_value(const skf_expansion *self, int64_t input, int64_t row) {
  double value = skf_value_in_row(&self->inputs[input], row);
  if (!isfinite(value)) return isnan(value) ? SKF_ROW_MISSING : SKF_ROW_INFINITE;
  if (self->codes[input]) {
    int64_t level = skf_level_in_row(&self->inputs[input], row);
    if (level < 0) return SKF_ROW_NO_LEVEL;
    return self->codes[input][level] < 0 ? SKF_ROW_UNSEEN : SKF_ROW_SOUND;
  }
  if (value > 0 || !is_weight(self, input)) return SKF_ROW_SOUND;
  return value < 0 ? SKF_ROW_NEGATIVE_WEIGHT : SKF_ROW_WEIGHTLESS;
}

static skf_row_state judge_row(const skf_expansion *self, int64_t row) {
  skf_row_state worst = SKF_ROW_SOUND;
  for (int64_t i = 0; i < self->input_count; i++) {
    skf_row_state state = judge_value(self, i, row);
    if (state > worst) worst = state;
  }
  return worst;
}

bool skf_row_counts(const skf_expansion *self, int64_t row) {
  return judge_row(self, row) <= SKF_ROW_UNSEEN;
}

/* Rows from `first` of the table, which go to row `at` of the matrices. */
typedef struct {
  int64_t first, at, rows;
  double alarms[TILE_ROWS]; /* NaN for a row that needs a closer look, and otherwise 0 */
} tile;

static void copy_values(const skf_column *input, tile *t, double *restrict to) {
  const double *from = input->values + t->first * input->step;
  int64_t step = input->step, rows = t->rows;
  for (int64_t i = 0; i < rows; i++) to[i] = from[i * step];
  for (int64_t i = 0; i < rows; i++) t->alarms[i] += 0 * to[i];
}

/* Products are kept in extended precision, so each power is rounded to double only once. */
static void write_powers(const skf_column *input, tile *t, skf_matrix to) {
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

/* Each row has at most one term that is not zero. */
static void write_products(const skf_expansion *self, const skf_effect *effect, tile *t,
                           skf_matrix to) {
  double products[TILE_ROWS];
  int64_t offsets[TILE_ROWS] = {0};
  for (int64_t i = 0; i < t->rows; i++) products[i] = 1;
  for (int f = 0; f < effect->count; f++) {
    const skf_column *input = &self->inputs[effect->factors[f]];
    const int32_t *codes = self->codes[effect->factors[f]];
    int64_t width = skf_factor_width(self->terms, effect->factors[f]);
    for (int64_t i = 0; !codes && i < t->rows; i++)
      products[i] *= skf_value_in_row(input, t->first + i);
    for (int64_t i = 0; codes && i < t->rows; i++) {
      int64_t level = skf_level_in_row(input, t->first + i), code = level < 0 ? -1 : codes[level];
      if (code < 0) t->alarms[i] = NAN;
      code -= self->terms->coded;
      offsets[i] = code < 0 || offsets[i] < 0 || !width ? -1 : offsets[i] * width + code;
    }
  }
  for (int64_t j = 0; j < to.cols; j++) memset(skf_doubles(to, j), 0, t->rows * sizeof(double));
  for (int64_t i = 0; i < t->rows; i++) {
    if (offsets[i] < 0) continue;
    skf_doubles(to, offsets[i])[i] = products[i];
    t->alarms[i] += 0 * products[i];
  }
}

static void write_weights(const skf_expansion *self, tile *t) {
  double *weights = self->weights + t->at;
  if (self->observed && self->terms->weighted)
    copy_values(&self->inputs[self->input_count - 1], t, weights);
  else
    for (int64_t i = 0; i < t->rows; i++) weights[i] = 1;
  for (int64_t i = 0; i < t->rows; i++) t->alarms[i] = weights[i] > 0 ? t->alarms[i] : NAN;
}

/* Returns how many rows are flawed. */
static int64_t expand_tile(const skf_expansion *self, tile *t) {
  const skf_terms *terms = self->terms;
  for (int64_t e = 0; e < terms->effect_count; e++) {
    const skf_effect *effect = &terms->effects[e];
    skf_matrix to = skf_part(self->x, t->at, effect->first, t->rows, effect->width);
    if (skf_has_powers(terms, effect))
      write_powers(&self->inputs[effect->factors[0]], t, to);
    else
      write_products(self, effect, t, to);
  }
  for (int64_t k = 0; k < self->y.cols; k++)
    copy_values(&self->inputs[terms->predictor_count + k], t, skf_doubles(self->y, k) + t->at);
  write_weights(self, t);

  int64_t flawed = 0;
  memset(self->states + t->at, SKF_ROW_SOUND, skf_max(t->rows, 0));
  for (int64_t i = 0; i < t->rows; i++) {
    if (t->alarms[i] == 0) continue;
    skf_row_state state = judge_row(self, t->first + i);
    self->states[t->at + i] = state ? state : SKF_ROW_OVERFLOW;
    self->weights[t->at + i] = 0;
    for (int64_t j = 0; state && j < self->both.cols; j++)
      skf_doubles(self->both, j)[t->at + i] = 0;
    flawed++;
  }
  return flawed;
}

/* A stretch stays in the last cache if it can, but is tall enough to repay its factorisation. */
static skf_status make_room(skf_expansion *self, int64_t rows_left) {
  int64_t terms = self->terms->count, targets = self->observed ? self->terms->target_count : 0;
  int64_t width = terms + targets, row_bytes = (width + 1) * (int64_t)sizeof(double);
  int64_t wanted = skf_max(STRETCH_BYTES / row_bytes, 8 * width);
  int64_t most = skf_max(skf_min(wanted, self->ctx->tuning.budget / 4 / row_bytes), 1);
  int64_t rows = skf_ceil_div(rows_left, skf_ceil_div(rows_left, most));
  int64_t ld = skf_round_up(rows, 8) | 8; /* no power of two, which would crowd the cache */
  if (ld * width > self->capacity || rows > self->row_capacity) {
    double *entries;
    skf_pool_empty(&self->storage);
    self->capacity = self->row_capacity = 0;
    int64_t roomy = ld + ld / 4;
    SKF_TRY(SKF_TAKE(self->ctx, &self->storage, roomy * width, entries));
    SKF_TRY(SKF_TAKE(self->ctx, &self->storage, roomy, self->weights));
    SKF_TRY(SKF_TAKE(self->ctx, &self->storage, roomy, self->states));
    self->both.data = entries;
    self->capacity = roomy * width;
    self->row_capacity = roomy;
  }
  self->both = (skf_matrix){.data = self->both.data, .rows = rows, .cols = width, .ld = ld};
  self->x = skf_col_range(self->both, 0, terms);
  self->y = skf_col_range(self->both, terms, targets);
  return SKF_OK;
}

skf_status skf_expand_rows(skf_expansion *self, int64_t first) {
  SKF_TRY(make_room(self, self->rows - first));
  int64_t rows = self->both.rows, flawed = 0;
#pragma omp parallel for reduction(+ : flawed) if (rows * self->both.cols >= PARALLEL_FROM)
  for (int64_t at = 0; at < rows; at += TILE_ROWS) {
    tile t = {.first = first + at, .at = at, .rows = skf_min(TILE_ROWS, rows - at)};
    flawed += expand_tile(self, &t);
  }
  self->first = first;
  self->flawed = flawed;
  return SKF_OK;
}

static skf_status reject_overflow(skf_expansion *self, int64_t row) {
  const char **names;
  SKF_TRY(skf_name_terms(self->ctx, &self->binding, self->terms, &names));
  int64_t term = 0;
  while (term + 1 < self->x.cols && isfinite(skf_doubles(self->x, term)[row])) term++;
  return skf_fail(self->ctx, SKF_INVALID_ARGUMENT,
                  "the term %.200s overflows; lower the degree, or rescale the column",
                  names[term]);
}

skf_status skf_reject_row(skf_expansion *self, int64_t row, int64_t shown) {
  static const char *const faults[] = {[SKF_ROW_UNSEEN] = "was not there in the first pass",
                                       [SKF_ROW_INFINITE] = "is infinite",
                                       [SKF_ROW_NEGATIVE_WEIGHT] = "is a negative weight",
                                       [SKF_ROW_NO_LEVEL] = "is not the index of a level"};
  skf_row_state state = self->states[row];
  if (state == SKF_ROW_OVERFLOW) return reject_overflow(self, row);
  int64_t input = 0;
  while (input + 1 < self->input_count && judge_value(self, input, self->first + row) != state)
    input++;
  return skf_fail(self->ctx, state == SKF_ROW_INFINITE ? SKF_NON_FINITE : SKF_INVALID_ARGUMENT,
                  "row %" PRId64 " of \"%.80s\" %s (%g)", shown, self->inputs[input].name,
                  faults[state], skf_value_in_row(&self->inputs[input], self->first + row));
}

void skf_close_expansion(skf_expansion *self) {
  skf_pool_empty(&self->binding);
  skf_pool_empty(&self->storage);
}
