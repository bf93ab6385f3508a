/* Arrays that stay sparse. Their data is the values of compressed rows. */
#ifndef CLI_IO_SPARSE_H
#define CLI_IO_SPARSE_H

#include <sketchfit/sparse.h>

#include "io/array.h"

/* Call it before reading `a`, to have a Matrix Market coordinate file kept sparse. `memory` is that
 * of --memory, or 0; it bounds what empty rows and columns may cost. */
void keep_sparse(array *a, uint64_t memory);

/* For a sparse array that is one of the solver's four types. */
skf_csr array_csr(const array *a);

/* Gives an array that has its shape and element the same entries twice, in any order: first to
 * sparse_count, and then to sparse_place. Indices start at 0, and `most` bounds the count. */
bool sparse_begin(array *a, double most, failure *why);
void sparse_count(array *a, int64_t row);
bool sparse_make_room(array *a, failure *why);
void sparse_place(array *a, int64_t row, int64_t col, const double *value);

#endif
