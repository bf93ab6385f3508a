/* Turns one field into the value that its column's use calls for, or says what is wrong with it. */
#ifndef CLI_IO_CELLS_H
#define CLI_IO_CELLS_H

#include "io/table.h"

/* NaN for a missing value. Called from any thread. The message starts with ", column". */
bool read_value(const table *t, int64_t index, span field, double *value, failure *why);

/* If it is, `value` is NaN. Among labels, Na and Nan are names. */
bool is_missing(column_use use, span field, double *value);

/* Among the data, # may also start a label or a spreadsheet's error. */
bool is_comment_among_data(const table *t, const record *r);

static inline bool fits_table(const table *t, const record *r) {
  return r->count >= t->column_count && r->filled <= t->column_count;
}

static inline bool is_in_doubt(const dialect *d, span number) {
  return d->mark_in_doubt && may_group_thousands(number, d->decimal_mark);
}

#endif
