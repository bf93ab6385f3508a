/* Turns one field into the value that its column's use calls for, or says what is wrong with it. */
#ifndef CLI_IO_CELLS_H
#define CLI_IO_CELLS_H

#include "io/table.h"

/* NaN for a missing value. Called from any thread. The message starts with ", column". */
bool read_value(const table *t, int64_t index, span field, double *value, failure *why);

/* USE_NUMBER, USE_DATE or USE_LEVEL, for what a field that is not missing was meant to be: $1,200
 * is a number and 01/02/2024 a date, although neither can be read. */
column_use intended_use(span field);

static inline bool is_in_doubt(const dialect *d, span number) {
  return d->mark_in_doubt && may_group_thousands(number, d->decimal_mark);
}

#endif
