/* An array of up to three dimensions, as a file held it. Start from zeros. */
#ifndef CLI_IO_ARRAY_H
#define CLI_IO_ARRAY_H

#include <complex.h>
#include <sketchfit/sketchfit.h>

#include "io/blocks.h"

enum { MOST_DIMENSIONS = 3 };

typedef struct {
  char kind; /* NumPy's letter: b, i, u, f or c */
  int bytes;
  bool swapped; /* not in this machine's byte order */
} element;

typedef struct {
  const char *name; /* for messages */
  char *data;
  element element;
  int dimensions;
  int64_t shape[MOST_DIMENSIONS]; /* 1 beyond `dimensions` */
  bool fortran_order;
  int64_t gap;       /* entries between the columns of a mapped block, in Fortran's order */
  int64_t first_row; /* of a block, in its file */

  /* What a text file had. One column of text is a vector. */
  bool from_text, has_header;
  char delimiter, decimal_mark;
  place first_gap;

  /* See sparse.h. */
  struct {
    uint64_t allowance; /* 0 unless keep_sparse was called */
    buffer offsets, columns;
    int64_t entries;
    bool wide; /* the indices have 64 bits */
  } sparse;

  buffer memory; /* `data` lies here, or in the mapping */
  void *mapping;
  size_t mapped_bytes;
} array;

element element_of(skf_dtype dtype);

/* For an array that is one of the solver's four types. */
skf_dtype array_dtype(const array *a);

/* Zeros in C order. */
bool array_create(array *a, element type, int dimensions, const int64_t *shape, failure *why);

/* Gives `a` the doubles in its memory as a matrix, or as a vector if there is one column. */
void array_adopt_text(array *a, int64_t rows, int64_t cols, skf_dtype dtype, bool fortran_order);

void array_free(array *a);

/* The same entries of a dense array, which freeing the copy leaves alone. */
array array_borrowed(const array *a);

bool array_is_sparse(const array *a);

/* How many entries `data` holds. */
int64_t array_size(const array *a);

/* In entries. */
int64_t array_stride(const array *a, int axis);

/* The entry that lies `offset` entries into the data. */
double complex array_entry(const array *a, int64_t offset);

bool array_has_dtype(const array *a, skf_dtype dtype);

/* Copies only if the type changes. Complex entries must stay complex. */
bool array_convert(array *a, skf_dtype dtype, failure *why);

/* Whether single precision holds every value of this type exactly. */
bool fits_single_precision(element type);

/* A vector or matrix for the solver. */
skf_matrix array_view(const array *a);

/* "(4, 3)" */
excerpt shape_text(const array *a);

/* "[2, 1]" */
excerpt index_text(const array *a, int64_t offset);

#endif
