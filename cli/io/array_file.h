/* Arrays in files of any format. */
#ifndef CLI_IO_ARRAY_FILE_H
#define CLI_IO_ARRAY_FILE_H

#include "io/array.h"
#include "io/table.h"

/* With or without .gz after it. */
bool has_extension(const char *path, const char *extension);

/* The content decides the format. The array is never empty. Free it even on failure. */
bool read_array(const char *path, const table_options *options, array *a, failure *why);

/* Refuses a path that cannot be written, or whose extension names no format for such an array. */
bool check_array_output(const char *path, int dimensions, failure *why);

/* The array is in C order, and the extension decides the format. */
bool write_array(const char *path, const array *a, failure *why);

#endif
