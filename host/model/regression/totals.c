#include "model/regression/totals.h"

#include <cblas.h>
#include <inttypes.h>
#include <string.h>

#include "common/blas_threads.h"

enum { FEWEST_PARTS = 3, MOST_COPIES = 2 };

#define ADVICE "; remove such rows, or set keep_totals if they are data"

static void add_row(const skf_totals_watch *watch, const skf_watched_row *row,
                    skf_column_sum *sums) {
  for (int j = 0; j < watch->count; j++) skf_add_to_sum(&sums[j], row->values[j]);
}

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
  for (; first < end && (gaps || to->nonzeros < MOST_COPIES * FEWEST_PARTS); first++)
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
    add_row(watch, kept, watch->between);
    read_row(rows, watch, i, kept);
  }
  watch->rows += count;
  return SKF_OK;
}

/* The column that shows the row to be a total of the others, or NULL. Under subtotals, those add up
 * to twice as much. One match could be chance, so the value must also stand far out, or most
 * columns must match. Small counts, and their like in other units, match too easily, and a multiple
 * of another column adds nothing. */
static const char *shows_total(const skf_totals_watch *watch, const skf_watched_row *row,
                               const skf_column_sum *others) {
  for (int copies = 1; row->counts && copies <= MOST_COPIES; copies++) {
    int telling = 0, matches = 0;
    const char *shown = NULL;
    double last_share = 0;
    for (int j = 0; j < watch->count; j++) {
      double value = row->values[j];
      if (others[j].nonzeros < FEWEST_PARTS * copies || value == 0) continue;
      telling++;
      if (!skf_is_near_sum(copies * value, &others[j])) continue;
      if (fabs(value) > 3 * others[j].largest) return watch->names[j];
      skf_grain grain = skf_grain_of(watch, j);
      if (grain.repeats && fabs(value) < 10 * grain.step) continue;
      double share = others[j].largest / fabs(value);
      if (fabs(share - last_share) < 1e-9) continue;
      last_share = share;
      if (!matches++) shown = watch->names[j];
    }
    if (matches > 1 && 2 * matches > telling && (copies == 1 || matches == telling)) return shown;
  }
  return NULL;
}

skf_status skf_refuse_totals(skf_context *ctx, const skf_totals_watch *watch) {
  if (!watch->rows) return SKF_OK;
  skf_column_sum above[SKF_WATCHED_COLUMNS], below[SKF_WATCHED_COLUMNS];
  memcpy(above, watch->between, sizeof above);
  memcpy(below, watch->between, sizeof below);
  add_row(watch, watch->first, above);
  for (int64_t i = skf_max(watch->rows - SKF_WATCHED_LAST_ROWS, 1); i < watch->rows; i++) {
    const skf_watched_row *row = &watch->last[i % SKF_WATCHED_LAST_ROWS];
    const char *name = shows_total(watch, row, above);
    if (name)
      return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                      "row %" PRId64 " of %" PRId64
                      " holds the total of \"%.80s\" in the rows above it" ADVICE,
                      i + 1, watch->rows, name);
    add_row(watch, row, above);
    add_row(watch, row, below);
  }
  const char *name = shows_total(watch, watch->first, below);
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
