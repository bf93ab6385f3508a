/* Tells the titles, the header and the data apart at the top of a table. */
#ifndef CLI_IO_HEADER_H
#define CLI_IO_HEADER_H

#include "io/dialect.h"

typedef struct {
  span sample;
  int64_t lines_above; /* the sample */
  dialect dialect;
  const bool *numeric; /* for each of dialect.fields: most of its values are numbers */
} table_top;

typedef struct {
  span names;            /* starts at the row of names; NULL if there is none */
  const char *data;      /* where the data starts */
  bool lacks_first_name; /* the names start at the second column */
} header;

/* What the user said about the header, beside a positive number of rows. */
enum { HEADER_UNKNOWN = 0, HEADER_NONE = -1 };

/* Refuses a table whose top can be read in two ways. */
bool find_header(const table_top *top, int64_t header_rows, header *found, failure *why);

#endif
