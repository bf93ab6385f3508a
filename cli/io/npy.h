/* NumPy's .npy format, versions 1 to 3. */
#ifndef CLI_IO_NPY_H
#define CLI_IO_NPY_H

#include "io/array.h"

#define NPY_MAGIC "\x93NUMPY"

/* A plain file is mapped, not copied. */
bool read_npy(input *in, array *a, failure *why);

/* A file_writer for an array. */
void write_npy(FILE *file, const void *content);

#endif
