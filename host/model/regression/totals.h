/* Finds rows that hold the totals of others. It goes by the arithmetic, so their labels may be in
 * any language, or in a column that is not used. */
#ifndef SKF_REGRESSION_TOTALS_H
#define SKF_REGRESSION_TOTALS_H

#include <math.h>

#include "model/regression/expansion.h"

enum { SKF_WATCHED_COLUMNS = 4, SKF_WATCHED_LAST_ROWS = 4, SKF_WATCHED_FIRST_ROWS = 1 << 14 };

/* Some rows of one column, without their missing values. */
typedef struct {
  double sum, largest; /* the latter in magnitude */
  int nonzeros;        /* up to SKF_WATCHED_FIRST_ROWS */
  bool positive, negative;
} skf_column_sum;

typedef struct {
  double values[SKF_WATCHED_COLUMNS]; /* 0 for a missing one */
  bool counts;                        /* in the fit */
} skf_watched_row;

/* Start from zeros. */
typedef struct {
  skf_pool pool;
  int count;
  int64_t columns[SKF_WATCHED_COLUMNS]; /* the last of the terms' that hold numbers */
  const char *names[SKF_WATCHED_COLUMNS];
  int64_t rows, kept, room;
  skf_watched_row *first;                      /* the first `kept` rows */
  skf_watched_row last[SKF_WATCHED_LAST_ROWS]; /* a ring of the rows after the first */
  skf_column_sum between[SKF_WATCHED_COLUMNS]; /* of the rows between the first and those */
} skf_totals_watch;

/* Takes note of the rows that were just expanded. */
skf_status skf_watch_totals(const skf_expansion *rows, skf_totals_watch *watch);

/* After the last row. */
skf_status skf_refuse_totals(skf_context *ctx, const skf_totals_watch *watch);

/* ---- subtotals.c */

/* How coarse a watched column is, going by its first rows. */
typedef struct {
  double step;  /* the least gap between two magnitudes, or one and zero */
  bool repeats; /* some magnitude */
} skf_grain;

skf_grain skf_grain_of(const skf_totals_watch *watch, int column);

/* The first of several rows that each hold the total of a run of rows, or -1. Sets *column to the
 * watched column that shows it. */
int64_t skf_find_subtotal(const skf_totals_watch *watch, int *column);

static inline void skf_add_to_sum(skf_column_sum *to, double value) {
  to->sum += value;
  to->positive |= value > 0;
  to->negative |= value < 0;
  to->largest = fabs(value) > to->largest ? fabs(value) : to->largest;
  to->nonzeros += value != 0 && to->nonzeros < SKF_WATCHED_FIRST_ROWS;
}

/* A spreadsheet saves values rounded as it shows them, so their sum is a little off. */
static inline bool skf_is_near_sum(double value, const skf_column_sum *others) {
  return value != 0 && fabs(value - others->sum) <= 2e-3 * fabs(others->sum);
}

#endif
