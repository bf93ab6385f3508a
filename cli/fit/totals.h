/* Finds a row of totals at either end of a table. It goes by the arithmetic, so the row's label may
 * be in any language, or in a column that is not read. */
#ifndef CLI_FIT_TOTALS_H
#define CLI_FIT_TOTALS_H

#include "io/table.h"

enum { WATCHED_COLUMNS = 4, WATCHED_LAST_ROWS = 4 };

/* Some rows of one column, without their missing values. */
typedef struct {
  double sum, largest; /* the latter in magnitude */
  int64_t nonzeros;
} column_sum;

typedef struct {
  double values[WATCHED_COLUMNS];
  bool complete;
} watched_row;

/* Start from zeros. */
typedef struct {
  const column *columns[WATCHED_COLUMNS]; /* those of numbers with the last slots */
  int count;
  int64_t rows;
  watched_row first, last[WATCHED_LAST_ROWS]; /* a ring of the rows after the first */
  column_sum between[WATCHED_COLUMNS];
} totals_watch;

void watch_rows(totals_watch *w, const table *t, const double *values, int64_t rows);

/* After the last row. */
bool check_for_totals(const totals_watch *w, failure *why);

#endif
