#include "model/regression/totals.h"

#include <cblas.h>
#include <inttypes.h>
#include <string.h>

#include "common/blas_threads.h"

enum { MOST_COPIES = 2, COUNTED_PARTS = 16 };

#define ADVICE "; remove such rows, or set keep_totals if they are data"

static void choose_columns(const skf_terms *terms, skf_totals_watch *watch) {
  for (int64_t i = skf_column_count(terms) - 1; i >= 0 && watch->count < SKF_WATCHED_COLUMNS; i--) {
    if (terms->columns[i].type != SKF_NUMBERS) continue;
    watch->names[watch->count] = terms->columns[i].name;
    watch->columns[watch->count++] = i;
  }
}

static void read_row(const skf_expansion *rows, const skf_totals_watch *watch, int64_t row,
                     skf_watched_row *to) {
  to->counts = rows->states[row] == SKF_ROW_SOUND;
  for (int j = 0; j < watch->count; j++) {
    double value = skf_value_in_row(&rows->inputs[watch->columns[j]], rows->first + row);
    to->values[j] = isnan(value) ? 0 : value;
  }
}

/* The room doubles, since most tables are short. */
static skf_status keep_first_rows(const skf_expansion *rows, skf_totals_watch *watch) {
  int64_t old = watch->kept, kept = skf_min(old + rows->both.rows, SKF_WATCHED_FIRST_ROWS);
  if (kept > watch->room) {
    const skf_watched_row *earlier = watch->first;
    watch->room = skf_max(kept, 2 * old);
    SKF_TRY(SKF_TAKE(rows->ctx, &watch->pool, watch->room, watch->first));
    if (old) memcpy(watch->first, earlier, old * sizeof *earlier);
  }
  for (int64_t i = old; i < kept; i++) read_row(rows, watch, i - old, &watch->first[i]);
  watch->kept = kept;
  return SKF_OK;
}

/* The expanded copy is quicker to read, but has zeros in rows that do not count. */
static skf_column stretch_of(const skf_expansion *rows, int64_t input) {
  const skf_terms *terms = rows->terms;
  const skf_column *given = &rows->inputs[input];
  int64_t target = input - terms->predictor_count;
  if (rows->flawed)
    return (skf_column){.values = given->values + rows->first * given->step, .step = given->step};
  skf_column copy = {.values = rows->weights, .step = 1};
  if (target < 0)
    copy.values = skf_doubles(rows->x, terms->effects[terms->intercept + input].first);
  else if (target < terms->target_count)
    copy.values = skf_doubles(rows->y, target);
  return copy;
}

/* Without gaps the step is 1. After a few nonzeros, only the sum and the largest matter. */
static void add_column(skf_column input, int64_t first, int64_t end, bool gaps,
                       skf_column_sum *to) {
  for (; first < end && (gaps || to->nonzeros < COUNTED_PARTS); first++)
    if (!isnan(skf_value_in_row(&input, first)))
      skf_add_to_sum(to, skf_value_in_row(&input, first));
  if (first >= end) return;
  const double *values = input.values + first;
  int count = (int)(end - first);
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int i = 0; i < count; i++) sum += values[i];
  to->sum += sum;
  to->largest = fmax(to->largest, fabs(values[cblas_idamax(count, values, 1)]));
}

skf_status skf_watch_totals(const skf_expansion *rows, skf_totals_watch *watch) {
  SKF_SECURE_BLAS_THREADS;
  if (!watch->rows) choose_columns(rows->terms, watch);
  SKF_TRY(keep_first_rows(rows, watch));
  int64_t count = rows->both.rows, first = !watch->rows;
  int64_t end = skf_max(count - SKF_WATCHED_LAST_ROWS, first);
  for (int j = 0; j < watch->count; j++)
    add_column(stretch_of(rows, watch->columns[j]), first, end, rows->flawed, &watch->between[j]);
  for (int64_t i = end; i < count; i++) {
    skf_watched_row *kept = &watch->last[(watch->rows + i) % SKF_WATCHED_LAST_ROWS];
    skf_add_watched_row(kept, watch->between);
    read_row(rows, watch, i, kept);
  }
  watch->rows += count;
  return SKF_OK;
}

/* The column that shows the row to be a total, or NULL. One that is neither first nor last, or is
 * under subtotals, is rarer and so needs more evidence. */
static const char *shows_total(skf_totals_watch *watch, skf_suspect suspect) {
  const double beyond_chance = 1e-4, rarity = 10;
  double bar = suspect.at && suspect.at < watch->rows - 1 ? beyond_chance / rarity : beyond_chance;
  for (suspect.copies = 1; suspect.row->counts && suspect.copies <= MOST_COPIES; suspect.copies++) {
    int column;
    if (skf_chance_of_total(watch, suspect, &column) < bar) return watch->names[column];
    bar /= rarity;
  }
  return NULL;
}

skf_status skf_refuse_totals(skf_context *ctx, skf_totals_watch *watch) {
  if (!watch->rows) return SKF_OK;
  skf_column_sum above[SKF_WATCHED_COLUMNS], below[SKF_WATCHED_COLUMNS];
  memcpy(above, watch->between, sizeof above);
  memcpy(below, watch->between, sizeof below);
  skf_add_watched_row(watch->first, above);
  for (int64_t i = skf_max(watch->rows - SKF_WATCHED_LAST_ROWS, 1); i < watch->rows; i++) {
    const skf_watched_row *row = &watch->last[i % SKF_WATCHED_LAST_ROWS];
    const char *name = shows_total(
        watch, (skf_suspect){.row = row, .at = i, .count = i, .side = -1, .parts = above});
    if (name)
      return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                      "row %" PRId64 " of %" PRId64
                      " holds the total of \"%.80s\" in the rows above it" ADVICE,
                      i + 1, watch->rows, name);
    skf_add_watched_row(row, above);
    skf_add_watched_row(row, below);
  }
  const char *name = shows_total(
      watch,
      (skf_suspect){.row = watch->first, .count = watch->rows - 1, .side = 1, .parts = below});
  if (name)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the first row holds the total of \"%.80s\" in the rows below it" ADVICE, name);
  int column;
  int64_t row = skf_find_subtotal(watch, &column);
  if (row < 0) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                  "subtotals of \"%.80s\" stand among the data, as in row %" PRId64
                  " of %" PRId64 ADVICE,
                  watch->names[column], row + 1, watch->rows);
}
