/* Writes CSV that a spreadsheet shows as it was meant. */
#ifndef CLI_IO_CSV_OUTPUT_H
#define CLI_IO_CSV_OUTPUT_H

#include "io/failure.h"
#include "io/text.h"

/* The delimiter that the path's extension stands for: .csv or .tsv, with or without .gz. Refuses
 * any other, and a path that cannot be written. */
bool check_csv_output(const char *path, char *delimiter, failure *why);

/* Whether a spreadsheet would take this text for a formula. */
bool looks_like_formula(const char *text);

/* A name that looks like a formula gets an apostrophe before it, which table_find sees through.
 * Control characters are written as \xNN. */
void write_csv_header(FILE *file, const char *const *names, int64_t count, char delimiter);

/* Row-major values, in the shortest digits that read back exactly. NaN is a blank. */
void write_csv_rows(FILE *file, const double *values, int64_t rows, int64_t cols, char delimiter);

#endif
