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
  double steps[SKF_WATCHED_COLUMNS];           /* the columns' resolutions; 0 until needed */
} skf_totals_watch;

/* Takes note of the rows that were just expanded. */
skf_status skf_watch_totals(const skf_expansion *rows, skf_totals_watch *watch);

/* After the last row. */
skf_status skf_refuse_totals(skf_context *ctx, skf_totals_watch *watch);

/* subtotals.c. The first of several rows that each hold the total of a run of rows, or -1. Sets
 * *column to the watched column that shows it. */
int64_t skf_find_subtotal(skf_totals_watch *watch, int *column);

/* A row that may hold the total of the rows on one side of it. */
typedef struct {
  const skf_watched_row *row;
  int64_t at, count;           /* its place in the table, and how many those are */
  int side;                    /* -1 if those are above it, or 1 */
  int copies;                  /* 2 if they include their own subtotals, or 1 */
  const skf_column_sum *parts; /* by watched column */
} skf_suspect;

/* coincidence.c. Roughly, the chance that a row of data would match those sums as well. Sets
 * *column to the watched column that matches best, if any does. */
double skf_chance_of_total(skf_totals_watch *watch, skf_suspect suspect, int *column);

static inline void skf_add_to_sum(skf_column_sum *to, double value) {
  to->sum += value;
  to->largest = fabs(value) > to->largest ? fabs(value) : to->largest;
  to->nonzeros += value != 0 && to->nonzeros < SKF_WATCHED_FIRST_ROWS;
}

static inline void skf_add_watched_row(const skf_watched_row *row, skf_column_sum *sums) {
  for (int j = 0; j < SKF_WATCHED_COLUMNS; j++) skf_add_to_sum(&sums[j], row->values[j]);
}

/* A spreadsheet saves values rounded as it shows them, so their sum is a little off. */
static inline bool skf_is_near_sum(double value, const skf_column_sum *others) {
  return value != 0 && fabs(value - others->sum) <= 2e-3 * fabs(others->sum);
}

#endif
