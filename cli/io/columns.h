/* Finds a table's columns by the names that users type. To read some numbers, with blanks as NaN:
 *
 *   input_open(&in, path, why) && table_open(&t, &in, &s->table, why) &&
 *   table_choose_named(&t, "x", USE_NUMBER, why) && table_read_all(&t, &rows, why)
 */
#ifndef CLI_IO_COLUMNS_H
#define CLI_IO_COLUMNS_H

#include "io/table.h"

/* An exact match wins; failing that, letter case is ignored, in any script. The message suggests
 * what a misspelt name was meant to be. */
bool table_find(const table *t, const char *name, int64_t *index, failure *why);

bool table_has(const table *t, const char *name);

/* These refuse a column that has a slot already. The second gives it the next. */
bool table_find_unused(const table *t, const char *name, int64_t *index, failure *why);
bool table_choose_named(table *t, const char *name, column_use use, failure *why);

/* Start from zeros. */
typedef struct {
  const char **names;
  int64_t count;
  buffer list, text;
} name_list;

/* Splits the value of an option such as --columns. It is itself a row of CSV, so a name with the
 * delimiter in it goes in quotes. Free the list even on failure. */
bool split_names(const char *option, const char *value, char delimiter, name_list *names,
                 failure *why);
void name_list_free(name_list *names);

#endif
