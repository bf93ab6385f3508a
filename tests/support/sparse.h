/* Sparse matrices for tests. Their arrays have exactly their size, and last as matrices do. */
#ifndef TEST_SPARSE_H
#define TEST_SPARSE_H

#include <sketchfit/sparse.h>

#include "support/matrices.h"

/* A dense host matrix with about `per_row` normal entries in each row, and zeros elsewhere. */
skf_matrix thin_matrix(int64_t rows, int64_t cols, double per_row, skf_dtype dtype);

/* How a matrix is stored. With `jumbled`, rows are backwards and some entries come in two halves.
 */
typedef struct {
  bool wide_indices, from_one, jumbled, on_host;
} csr_form;

csr_form random_csr_form(void);

/* The nonzeros of a host matrix, in the memory of the back end under test unless `on_host`. */
skf_csr compressed(skf_matrix dense, csr_form form);

/* A copy of a host matrix in the memory of the back end under test. */
skf_csr placed_csr(skf_csr host);

#endif
