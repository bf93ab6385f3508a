/* The one reader of delimited text. Open a table, choose columns, then read its rows. */
#ifndef CLI_IO_TABLE_H
#define CLI_IO_TABLE_H

#include "io/blocks.h"
#include "io/header.h"
#include "io/levels.h"

enum { FIRST_SAMPLE = 64 << 10 };

#define ENCODING_ADVICE "name its encoding, as in --encoding windows-1252"

/* What the user has said about the text. Zero leaves a matter to the reader. */
typedef struct {
  char delimiter, decimal_mark;
  int64_t skip;         /* lines at the top */
  int64_t skip_last;    /* lines at the end, not counting blank ones */
  int64_t header_rows;  /* or HEADER_NONE */
  const char *encoding; /* a name that iconv knows; NULL for UTF-8 */
} table_options;

typedef enum {
  USE_NOTHING = 0,
  USE_NUMBER,
  USE_WEIGHT, /* a number, not negative */
  USE_DATE,   /* days from 1970 */
  USE_LEVEL,  /* the number of its text among the column's levels */
  USE_PLACE,  /* a value that means nothing, so that rows can be counted */
  USE_COMPLEX /* a number in two slots */
} column_use;

typedef struct {
  const char *name; /* without a header, its index from 0 */
  bool numeric;     /* going by the first rows */
  column_use use;
  int64_t slot;          /* where its value goes in each row that is read */
  column_use likely_use; /* set by table_guess_uses */
  bool padded;           /* its first values are codes such as 02138 */
  bool coded;            /* its name says that it is a code, and so do its first values */
  bool guessed;          /* its use was not the user's choice, and --categorical can change it */
  level_set *levels;
} column;

typedef struct {
  input *in;
  dialect dialect;
  int64_t header_line;              /* 0 if there is no header */
  int64_t lines_above, lines_below; /* the data */
  size_t guessed_bytes;             /* how far the guesses have looked */
  int64_t column_count;
  column *columns;
  bool has_row_labels; /* the first column has no name, as R and pandas write it */
  bool has_complex;    /* some number in the first rows has an imaginary part */
  int64_t slots;       /* values in a row that is read */
  /* Set before reading. A missing value is always NaN. If the caller drops such rows, messages say
   * so, and an infinite value is refused. */
  bool caller_drops_missing;
  bool keep_empty_rows;       /* ",," is a row of missing values, not a blank line */
  const char *text_advice;    /* what to do about a chosen column of text */
  const char *complex_advice; /* the same for a complex number among real ones */
  buffer column_memory, name_memory;
} table;

/* Reads up to the first row of data. Close it even on failure. Messages from here leave out the
 * file's name. */
bool table_open(table *t, input *in, const table_options *options, failure *why);
void table_close(table *t);

/* Gives a column the next slot. */
void table_choose(table *t, int64_t index, column_use use);

/* The same for USE_LEVEL. */
bool table_choose_levels(table *t, int64_t index, int64_t most_levels, failure *why);

int64_t table_column_in_slot(const table *t, int64_t slot);

/* Before reading, sets each column's likely_use from most of its first values. */
bool table_guess_uses(table *t, failure *why);

/* The same for a column whose likely_use is still USE_NOTHING, since it was empty so far. If it
 * stays empty for long, it is taken as numbers. */
bool table_guess_late_use(table *t, int64_t index, failure *why);

/* Goes back to the first row of data. The input must be rereadable. */
bool table_rewind(table *t, failure *why);

/* Adds the next rows to `rows`, as `slots` doubles each. Call it until the input is spent. */
bool table_read(const table *t, parsed *rows, failure *why);

/* Reads all that is left. */
bool table_read_all(const table *t, parsed *rows, failure *why);

int64_t table_row_count(const table *t, const parsed *rows);

#endif
