/* What a field, and from that a column, was meant to hold. */
#ifndef CLI_IO_GUESS_H
#define CLI_IO_GUESS_H

#include "io/table.h"

/* USE_NUMBER, USE_DATE or USE_LEVEL, for a field that is not missing: $1,200 is a number and
 * 01/02/2024 a date, although neither can be read. */
column_use intended_use(span field);

#endif
