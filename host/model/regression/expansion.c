#include "model/regression/expansion.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/regression/tiles.h"

enum { STRETCH_BYTES = 8 << 20, PARALLEL_FROM = 1 << 15 };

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

/* Among columns in the order of their names, with which they start, so that twins are neighbours.
 */
static skf_status find_input(skf_context *ctx, skf_table sorted, const char *name,
                             skf_column *input) {
  const skf_column *found = bsearch((const void *)&name, sorted.columns, sorted.column_count,
                                    sizeof *found, skf_compare_texts);
  int64_t at = found ? found - sorted.columns : 0, first = skf_max(at - 1, 0), index;
  SKF_TRY(skf_find_column(ctx, sorted.columns + first, skf_min(sorted.column_count - first, 3),
                          name, &index));
  *input = sorted.columns[first + index];
  return SKF_OK;
}

static skf_status bind_column(skf_expansion *self, skf_table sorted, int64_t i) {
  skf_context *ctx = self->ctx;
  const skf_column *known = &self->terms->columns[i];
  skf_column *input = &self->inputs[i];
  SKF_TRY(find_input(ctx, sorted, known->name, input));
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
  skf_column *columns;
  SKF_TRY(SKF_TAKE(self->ctx, &self->binding, table->column_count, columns));
  for (int64_t i = 0; i < table->column_count; i++) columns[i] = table->columns[i];
  qsort(columns, table->column_count, sizeof *columns, skf_compare_texts);
  skf_table sorted = {columns, table->column_count, table->rows};
  for (int64_t i = 0; i < self->input_count; i++) SKF_TRY(bind_column(self, sorted, i));
  skf_match_levels(self);
  return SKF_OK;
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

skf_row_state skf_judge_row(const skf_expansion *self, int64_t row) {
  skf_row_state worst = SKF_ROW_SOUND;
  for (int64_t i = 0; i < self->input_count; i++) {
    skf_row_state state = judge_value(self, i, row);
    if (state > worst) worst = state;
  }
  return worst;
}

bool skf_row_counts(const skf_expansion *self, int64_t row) {
  return skf_judge_row(self, row) <= SKF_ROW_UNSEEN;
}

/* Returns how many rows are flawed. */
static int64_t expand_tile(const skf_expansion *self, skf_tile_rows *t) {
  skf_write_tile(self, t);
  int64_t flawed = 0;
  memset(self->states + t->at, SKF_ROW_SOUND, skf_max(t->rows, 0));
  for (int64_t i = 0; i < t->rows; i++) {
    if (t->alarms[i] == 0) continue;
    skf_row_state state = skf_judge_row(self, t->first + i);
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
    skf_pool_empty(&self->storage);
    self->capacity = self->row_capacity = 0;
    int64_t roomy = ld + ld / 4;
    self->weights = skf_pool_room(self->ctx, &self->storage, roomy, row_bytes + 1);
    if (!self->weights) return SKF_OUT_OF_MEMORY;
    self->both.data = self->weights + roomy;
    self->states = (uint8_t *)(self->weights + roomy * (1 + width));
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
  for (int64_t at = 0; at < rows; at += SKF_TILE_ROWS) {
    skf_tile_rows t = {.first = first + at, .at = at, .rows = skf_min(SKF_TILE_ROWS, rows - at)};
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
  skf_row_state state = skf_judge_row(self, self->first + row);
  if (state == SKF_ROW_SOUND) return reject_overflow(self, row);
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
