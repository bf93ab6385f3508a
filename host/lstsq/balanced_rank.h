/* The rank of a wide matrix, whatever the sizes of its columns. */
#ifndef SKF_LSTSQ_BALANCED_RANK_H
#define SKF_LSTSQ_BALANCED_RANK_H

#include "lstsq/sparse_source.h"

/* Reads A^T once, and counts its singular values that are well above the rank rule's limit once
 * each column of A has a size of 1. Rows of A whose `roots` are 0 are left out. `sparse`
 * is A, or NULL if it is dense. */
skf_status skf_balanced_rank(skf_source *transposed, const skf_sparse *sparse, const double *roots,
                             bool intercept, int64_t *rank);

#endif
