/* The rank of a wide matrix, whatever the sizes of its columns. */
#ifndef SKF_LSTSQ_BALANCED_RANK_H
#define SKF_LSTSQ_BALANCED_RANK_H

#include "lstsq/source.h"

/* Reads A^T once, and counts its singular values that are well above the rank rule's limit once
 * each column of A has a largest entry of 1. Rows of A whose `roots` are 0 are left out. */
skf_status skf_balanced_rank(skf_source *transposed, const double *roots, bool intercept,
                             int64_t *rank);

#endif
