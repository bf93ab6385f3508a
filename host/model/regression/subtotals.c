/* Subtotals cut a table into runs, each of which ends in its own sum. Only an unlikely series of
 * such rows is reported. */
#include "model/regression/totals.h"

enum { MOST_RUNS = 16 };

/* The kept rows, in either direction, and the column that leads the search. */
typedef struct {
  skf_totals_watch *watch;
  bool upward;
  int column;
} search;

static int64_t row_at(search along, int64_t step) {
  return along.upward ? along.watch->kept - 1 - step : step;
}

static double value_at(search along, int64_t step) {
  return along.watch->first[row_at(along, step)].values[along.column];
}

/* Any of the run's rows might have been the one to match. */
static double chance_of_run(search along, int64_t first, int64_t end) {
  const double margin = 4;
  const skf_watched_row *rows = along.watch->first;
  skf_column_sum parts[SKF_WATCHED_COLUMNS] = {0};
  for (int64_t step = first; step < end; step++)
    skf_add_watched_row(&rows[row_at(along, step)], parts);
  int64_t at = row_at(along, end);
  skf_suspect suspect = {.row = &rows[at],
                         .at = at,
                         .count = end - first,
                         .side = along.upward ? 1 : -1,
                         .copies = 1,
                         .parts = parts};
  int best;
  return margin * parts[along.column].nonzeros * skf_chance_of_total(along.watch, suspect, &best);
}

/* A repeated pattern says nothing new, and a series that only grows has no subtotals. */
static bool is_evidence(search along, int64_t step, const double *earlier, int count) {
  double value = value_at(along, step);
  for (int i = 0; i < count; i++)
    if (fabs(fabs(earlier[i] / value) - 1) < 1e-6) return false;
  double next = step + 1 < along.watch->kept ? value_at(along, step + 1) : 0;
  return fabs(next) < fabs(value) || next * value < 0;
}

/* A run may have a single row, which its subtotal repeats, but that is no evidence. Nor may one
 * run settle it alone. */
static int64_t follow_runs(search along) {
  const double beyond_chance = 1e-6, most_from_one = 1e-4;
  double chance = 1, totals[MOST_RUNS];
  int count = 0;
  int64_t first = 0, found = -1;
  skf_column_sum run = {0};
  for (int64_t step = 0; step < along.watch->kept && count < MOST_RUNS; step++) {
    double value = value_at(along, step);
    if (!skf_is_near_sum(value, &run) || (run.nonzeros < 2 && value != run.sum)) {
      skf_add_to_sum(&run, value);
      continue;
    }
    if (run.nonzeros > 1) {
      double least = is_evidence(along, step, totals, count) ? most_from_one : 1;
      chance *= fmax(chance_of_run(along, first, step), least);
      totals[count++] = value;
      if (found < 0 && along.watch->first[row_at(along, step)].counts) found = row_at(along, step);
      if (found >= 0 && chance < beyond_chance) return found;
    }
    run = (skf_column_sum){0};
    first = step + 1;
  }
  return -1;
}

/* A pivot table has each subtotal above its run, which is found from the end. */
int64_t skf_find_subtotal(skf_totals_watch *watch, int *column) {
  for (int upward = 0; upward <= (watch->kept == watch->rows); upward++)
    for (*column = 0; *column < watch->count; ++*column) {
      int64_t row = follow_runs((search){watch, upward, *column});
      if (row >= 0) return row;
    }
  return -1;
}
