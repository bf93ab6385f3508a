/* NumPy's .npy format, versions 1 to 3. */
#ifndef CLI_IO_NPY_H
#define CLI_IO_NPY_H

#include "io/array.h"

#define NPY_MAGIC "\x93NUMPY"

/* Sets all but the data, and checks the length of a plain file. */
bool read_npy_header(input *in, array *a, size_t *header_bytes, failure *why);

/* A plain file is mapped, not copied. */
bool read_npy_data(input *in, size_t header_bytes, array *a, failure *why);

/* Refuses a file with `held` bytes of data, unless that is what its shape calls for. */
bool check_npy_length(const array *a, size_t held, failure *why);

/* A file_writer for an array. */
void write_npy(FILE *file, const void *content);

#endif
