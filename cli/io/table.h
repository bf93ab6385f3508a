/* The one reader of delimited text. Open a table, choose columns, then read its rows. */
#ifndef CLI_IO_TABLE_H
#define CLI_IO_TABLE_H

#include "io/blocks.h"
#include "io/header.h"

/* What the user has said about the text. Zero leaves a matter to the reader. */
typedef struct {
  char delimiter, decimal_mark;
  int64_t skip;        /* lines at the top */
  int64_t header_rows; /* or HEADER_NONE */
} table_options;

typedef enum { USE_NOTHING = 0, USE_NUMBER, USE_WEIGHT /* a number, not negative */ } column_use;

typedef struct {
  const char *name; /* without a header, its index from 0 */
  bool numeric;     /* going by the first rows */
  column_use use;
  int64_t slot; /* where its value goes in each row that is read */
} column;

typedef struct {
  input *in;
  dialect dialect;
  int64_t header_line; /* 0 if there is no header */
  int64_t column_count;
  column *columns;
  bool has_row_labels; /* the first column has no name, as R and pandas write it */
  int64_t slots;       /* columns chosen */
  /* Set before reading. False: a missing value is NaN. True: its row is dropped, and an infinite
   * value is refused. */
  bool drop_missing;
  const char *text_advice; /* what to do about a chosen column of text */
  buffer column_memory, name_memory;
} table;

/* Reads up to the first row of data. Close it even on failure. Messages from here leave out the
 * file's name. */
bool table_open(table *t, input *in, const table_options *options, failure *why);
void table_close(table *t);

/* Gives a column the next slot. */
void table_choose(table *t, int64_t index, column_use use);

/* Adds the next rows to `rows`, as `slots` doubles each. Call it until the input is spent. */
bool table_read(const table *t, parsed *rows, failure *why);

/* Reads all that is left. */
bool table_read_all(const table *t, parsed *rows, failure *why);

#endif
