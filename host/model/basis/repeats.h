/* Finds the rows that are the same point. */
#ifndef SKF_MODEL_BASIS_REPEATS_H
#define SKF_MODEL_BASIS_REPEATS_H

#include "model/basis/terms.h"

/* Sets firsts[row] to the first row with that point, which may be the row itself. Rows of weight 0
 * are ignored, and get -1. Everything is on the host. */
skf_status skf_find_repeats(skf_context *ctx, skf_matrix points, const double *weights,
                            int64_t *firsts);

#endif
