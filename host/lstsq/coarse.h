/* The route for many columns: a Gram matrix in low precision, which is several times cheaper, and
 * refinement against the true residual. It suits only well-conditioned problems. */
#ifndef SKF_LSTSQ_COARSE_H
#define SKF_LSTSQ_COARSE_H

#include "lstsq/solution.h"

/* Sets solution->converged if it succeeds. Otherwise only the reads that it spent are recorded. */
skf_status skf_try_coarse_route(skf_source *source, uint64_t seed, skf_solution *solution);

#endif
