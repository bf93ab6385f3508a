/* The route for a sparse source that satisfies skf_follows_entries: two reads, at any condition. */
#ifndef SKF_LSTSQ_SPARSE_ROUTE_H
#define SKF_LSTSQ_SPARSE_ROUTE_H

#include "lstsq/solution.h"

/* Up to this condition, a factor of the exact Gram matrix, rounded once, is as good as QR's. */
#define SKF_SHARP_CONDITION 32.0

/* Both add to the solution's reads. If they leave it unconverged, another route must take over. */

/* With `sharp`, the factor is as accurate as QR's, and not only x. */
skf_status skf_solve_by_entries(skf_source *source, bool sharp, skf_solution *solution);

/* Sets only the columns and an unmeasured factor. As in skf_cholesky_qr, that comes from the
 * rounded Gram matrix up to a condition of `limit`, and is sharp beyond. */
skf_status skf_factor_by_entries(skf_source *source, double limit, skf_solution *solution);

#endif
