/* Hands the chosen columns of a table to the library, a block at a time. */
#ifndef CLI_FIT_FEED_H
#define CLI_FIT_FEED_H

#include <sketchfit/regression.h>

#include "io/table.h"
#include "progress.h"

/* Describes rows that were read, with a column for each slot. The names are the table's. */
bool describe_rows(const table *t, const double *values, int64_t rows, buffer *columns,
                   skf_table *part, failure *why);

/* Set the first two, and the rest to zeros. */
typedef struct {
  table *table;
  failure *why;
  parsed rows;
  buffer columns;
  progress bar;
  int passes;
  int64_t rows_read; /* in this pass */
} feed;

/* An skf_table_reader. A failure is in the feed's `why`. */
int feed_block(void *user, int64_t index, skf_table *part);

void feed_free(feed *f);

#endif
