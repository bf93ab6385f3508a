/* One row of delimited text: where it ends, its fields, and what each field holds. */
#ifndef CLI_IO_RECORD_H
#define CLI_IO_RECORD_H

#include <csv.h>

#include "io/buffer.h"
#include "io/text.h"

enum { MOST_COLUMNS = 100000 };

/* Start from zeros, and reuse it from row to row. */
typedef struct {
  span source;    /* without the last line ending */
  int64_t count;  /* of fields */
  int64_t filled; /* fields up to the last that is not empty */
  struct csv_parser parser;
  bool has_parser;
  buffer text, fields;
} record;

/* Takes the first row off `text`, and splits it. A delimiter of ' ' means any run of blanks. On
 * failure it takes one line, and the message starts with ": ". */
bool take_record(span *text, char delimiter, record *r, failure *why);

/* Without quotes and stray spaces; empty past the last field. */
span record_field(const record *r, int64_t index);

void record_free(record *r);

/* The end of the last whole row in some whole lines, which a quoted field may run beyond. */
const char *end_of_whole_records(span lines, char delimiter);

typedef enum { CELL_MISSING, CELL_NUMBER, CELL_TEXT } cell_kind;

/* `value` is NaN unless the cell is a number, which may be infinite. */
cell_kind read_cell(span field, char decimal_mark, double *value);

/* Reads a number with an imaginary part, as NumPy, Python, MATLAB, R and Julia write one: 1-2j,
 * (1-2j), 2j, 1-2i or 1 - 2im. */
bool read_complex(span field, char decimal_mark, double parts[2]);

/* Whether the mark in a number could as well be grouping thousands, as in 12.345. */
bool may_group_thousands(span number, char mark);

#endif
