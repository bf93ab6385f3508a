#include "fit/totals.h"

#include <inttypes.h>
#include <math.h>

/* A spreadsheet saves values rounded as it shows them, so their sum is a little off. */
static const double rounding = 2e-3;

static void add_value(column_sum *s, double value) {
  if (isnan(value)) return;
  s->sum += value;
  s->largest = fabs(value) > s->largest ? fabs(value) : s->largest;
  s->nonzeros += value != 0;
}

static void add_row(const totals_watch *w, const watched_row *row, column_sum *sums) {
  for (int j = 0; j < w->count; j++) add_value(&sums[j], row->values[j]);
}

/* The targets have the last slots but for the weights. */
static void choose_columns(totals_watch *w, const table *t) {
  for (int64_t slot = t->slots - 1; slot >= 0 && w->count < WATCHED_COLUMNS; slot--) {
    const column *c = &t->columns[table_column_in_slot(t, slot)];
    if (c->use == USE_NUMBER || c->use == USE_WEIGHT) w->columns[w->count++] = c;
  }
}

static void keep_row(totals_watch *w, const table *t, const double *values) {
  watched_row *kept = w->rows ? &w->last[w->rows % WATCHED_LAST_ROWS] : &w->first;
  add_row(w, kept, w->between);
  kept->complete = true;
  for (int64_t slot = 0; slot < t->slots; slot++) kept->complete &= !isnan(values[slot]);
  for (int j = 0; j < w->count; j++) kept->values[j] = values[w->columns[j]->slot];
  w->rows++;
}

/* One sweep for all the columns, since fetching the rows takes most of the time. */
static void add_many_rows(totals_watch *w, const table *t, const double *values, int64_t rows) {
  enum { PARALLEL_FROM = 1 << 12 };
  int64_t slots[WATCHED_COLUMNS] = {0}, width = t->slots;
  for (int j = 0; j < w->count; j++) slots[j] = w->columns[j]->slot;
#pragma omp parallel firstprivate(slots) if (rows >= PARALLEL_FROM)
  {
    column_sum own[WATCHED_COLUMNS] = {0};
#pragma omp for nowait
    for (int64_t i = 0; i < rows; i++)
      for (int j = 0; j < WATCHED_COLUMNS; j++) add_value(&own[j], values[i * width + slots[j]]);
#pragma omp critical(add_many_rows)
    for (int j = 0; j < w->count; j++) {
      w->between[j].sum += own[j].sum;
      w->between[j].largest = fmax(w->between[j].largest, own[j].largest);
      w->between[j].nonzeros += own[j].nonzeros;
    }
  }
}

void watch_rows(totals_watch *w, const table *t, const double *values, int64_t rows) {
  if (!w->count) choose_columns(w, t);
  int64_t first = rows && !w->rows;
  int64_t end = rows - WATCHED_LAST_ROWS > first ? rows - WATCHED_LAST_ROWS : first;
  if (first) keep_row(w, t, values);
  if (w->count) add_many_rows(w, t, values + first * t->slots, end - first);
  w->rows += end - first;
  for (int64_t i = end; i < rows; i++) keep_row(w, t, values + i * t->slots);
}

/* The column that shows the row to be a total of the others, or NULL. Under subtotals, those add up
 * to twice as much. One match could be chance, so the value must also stand far out, or most
 * columns must match. */
static const column *shows_total(const totals_watch *w, const watched_row *row,
                                 const column_sum *others) {
  for (int copies = 1; row->complete && copies <= 2; copies++) {
    int telling = 0, matches = 0;
    const column *shown = NULL;
    for (int j = 0; j < w->count; j++) {
      double value = row->values[j];
      if (others[j].nonzeros < 3 * copies || value == 0) continue;
      telling++;
      if (fabs(copies * value - others[j].sum) > rounding * fabs(others[j].sum)) continue;
      if (fabs(value) > 3 * others[j].largest) return w->columns[j];
      if (!matches++) shown = w->columns[j];
    }
    if (matches > 1 && 2 * matches > telling && (copies == 1 || matches == telling)) return shown;
  }
  return NULL;
}

bool check_for_totals(const totals_watch *w, failure *why) {
  column_sum above[WATCHED_COLUMNS], below[WATCHED_COLUMNS];
  memcpy(above, w->between, sizeof above);
  memcpy(below, w->between, sizeof below);
  add_row(w, &w->first, above);
  for (int64_t left = w->rows > WATCHED_LAST_ROWS ? WATCHED_LAST_ROWS : w->rows - 1; left > 0;
       left--) {
    const watched_row *row = &w->last[(w->rows - left) % WATCHED_LAST_ROWS];
    const column *c = shows_total(w, row, above);
    if (c)
      return REFUSE(
          why,
          "row %" PRId64 " of %" PRId64 " holds the total of \"%s\" in the rows above it; "
          "use --skip-last %" PRId64 " and remove any subtotals, or --keep-totals if it is data",
          w->rows - left + 1, w->rows, c->name, left);
    add_row(w, row, above);
    add_row(w, row, below);
  }
  const column *c = shows_total(w, &w->first, below);
  return !c || REFUSE(why,
                      "the first row holds the total of \"%s\" in the rows below it; use "
                      "--header=2 and remove any subtotals, or --keep-totals if it is data",
                      c->name);
}
