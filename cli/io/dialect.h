/* Works out the delimiter and the decimal mark of a table from its first lines. */
#ifndef CLI_IO_DIALECT_H
#define CLI_IO_DIALECT_H

#include "io/record.h"

/* At most this many rows are looked at. */
enum { SAMPLE_ROWS = 200 };

typedef struct {
  char delimiter; /* ' ': any run of blanks */
  char decimal_mark;
  bool mark_in_doubt; /* nothing says whether 1.234 is a little over one, or over a thousand */
  int64_t fields;     /* in a typical row of data */
  int64_t filled;     /* the same, without empty ones at its end */
} dialect;

/* Set the delimiter and the mark first, each to 0 unless the user has named it. */
void detect_dialect(span sample, dialect *d);

/* Whether a line above the data is a comment. A spreadsheet's #N/A is not. */
bool is_comment(span line);

/* What a field is, with either decimal mark. A complex number is a number. */
cell_kind guess_cell(span field);

/* Takes the next row that is neither blank nor a comment. False if there is none. A row that
 * cannot be split has no fields. */
bool take_sample_row(span *sample, char delimiter, record *r);

#endif
