/* Images, masks and k-space in files: any format of arrays, or BART's pair of .cfl and .hdr. */
#ifndef CLI_IMAGE_FILES_H
#define CLI_IMAGE_FILES_H

#include "io/array_file.h"

/* Start from zeros, and free `values`. */
typedef struct {
  array values;  /* (rows, cols) or (coils, rows, cols), in C order and one of the solver's types */
  int flat_axis; /* of BART's three in space, counting from the last: the one that has length 1 */
} picture;

/* BART's pair is named by either extension, or by none. Its first two axes in space that count are
 * the rows and columns, and its fourth axis has the coils. */
bool read_picture(const char *path, const table_options *options, picture *p, failure *why);

/* The coils one above the other. */
skf_matrix picture_view(const picture *p);

bool check_picture_output(const char *path, failure *why);

/* For two dimensions. BART's format needs the extension .cfl or .hdr, and is single precision. */
bool write_picture(const char *path, const picture *p, failure *why);

double largest_magnitude(const array *a);

#endif
