/* Subtotals cut a table into runs, each of which ends in its own sum. Any data has such a row now
 * and then, so each is weighed by the chance of that, and only an unlikely series is reported. */
#include "model/regression/totals.h"

enum { MOST_RUNS = 16 };

skf_grain skf_grain_of(const skf_totals_watch *watch, int column) {
  const int64_t sampled = skf_min(watch->kept, 64);
  const double rounding = 1e-6;
  skf_grain grain = {.step = INFINITY};
  for (int64_t i = 0; i < sampled; i++) {
    double size = fabs(watch->first[i].values[column]);
    for (int64_t k = 0; size > 0 && k <= i; k++) {
      double gap = k < i ? fabs(size - fabs(watch->first[k].values[column])) : size;
      if (gap > rounding * size)
        grain.step = gap < grain.step ? gap : grain.step;
      else
        grain.repeats = true;
    }
  }
  return grain;
}

/* The kept rows, in either direction, and the column that leads the search. */
typedef struct {
  const skf_totals_watch *watch;
  bool upward;
  int column;
} search;

static int64_t row_at(search along, int64_t step) {
  return along.upward ? along.watch->kept - 1 - step : step;
}

static double value_at(search along, int64_t step, int column) {
  return along.watch->first[row_at(along, step)].values[column];
}

/* Roughly, that a row of data comes so near the sum of the run before it. A sum of one sign soon
 * outgrows the data, while one of both signs has a chance at every row. */
static double chance_of_match(search along, int column, double value, const skf_column_sum *run) {
  double miss = fmax(fabs(value - run->sum), skf_grain_of(along.watch, column).step);
  double width = 4 * miss / fabs(value);
  if (run->positive && run->negative) return fmin(width, 4) * run->nonzeros;
  return fmin(width, 1) * run->largest / fabs(value);
}

/* The same with the help of another column, unless that is only a multiple of the leader. */
static double chance_of_row(search along, int64_t first, int64_t end, const skf_column_sum *run) {
  double share = run->largest / fabs(run->sum), other = 1;
  for (int j = 0; j < along.watch->count; j++) {
    skf_column_sum beside = {0};
    for (int64_t i = first; i < end; i++) skf_add_to_sum(&beside, value_at(along, i, j));
    double value = value_at(along, end, j);
    if (beside.nonzeros < 2 || !skf_is_near_sum(value, &beside)) continue;
    if (fabs(beside.largest / fabs(value) - share) > share / 20)
      other = fmin(other, chance_of_match(along, j, value, &beside));
  }
  return other * chance_of_match(along, along.column, value_at(along, end, along.column), run);
}

/* A repeated pattern says nothing new, and a series that only grows, as Fibonacci's does, has no
 * subtotals. */
static bool is_evidence(search along, int64_t step, const double *earlier, int count) {
  double value = value_at(along, step, along.column);
  for (int i = 0; i < count; i++)
    if (earlier[i] == value) return false;
  double next = step + 1 < along.watch->kept ? value_at(along, step + 1, along.column) : 0;
  return fabs(next) < fabs(value) || next * value < 0;
}

/* A run may have a single row, which its subtotal repeats, but that is no evidence. */
static int64_t follow_runs(search along) {
  const double beyond_chance = 1e-5;
  double chance = 1, totals[MOST_RUNS];
  int count = 0;
  int64_t first = 0, found = -1;
  skf_column_sum run = {0};
  for (int64_t step = 0; step < along.watch->kept && count < MOST_RUNS; step++) {
    double value = value_at(along, step, along.column);
    if (!skf_is_near_sum(value, &run) || (run.nonzeros < 2 && value != run.sum)) {
      skf_add_to_sum(&run, value);
      continue;
    }
    if (run.nonzeros > 1) {
      double own = chance_of_row(along, first, step, &run);
      chance *= is_evidence(along, step, totals, count) ? own : fmax(own, 1);
      totals[count++] = value;
      if (found < 0 && along.watch->first[row_at(along, step)].counts) found = row_at(along, step);
      if (found >= 0 && count > 1 && chance < beyond_chance) return found;
    }
    run = (skf_column_sum){0};
    first = step + 1;
  }
  return -1;
}

/* A pivot table has each subtotal above its run, which is found from the end. */
int64_t skf_find_subtotal(const skf_totals_watch *watch, int *column) {
  for (int upward = 0; upward <= (watch->kept == watch->rows); upward++)
    for (*column = 0; *column < watch->count; ++*column) {
      int64_t row = follow_runs((search){watch, upward, *column});
      if (row >= 0) return row;
    }
  return -1;
}
