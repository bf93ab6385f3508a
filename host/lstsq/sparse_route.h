/* The route for a sparse source that satisfies skf_follows_entries: two reads, at any condition. */
#ifndef SKF_LSTSQ_SPARSE_ROUTE_H
#define SKF_LSTSQ_SPARSE_ROUTE_H

#include "lstsq/solution.h"

/* Both add to the solution's reads. If they leave it unconverged, another route must take over. */

/* With `sharp`, the factor is as accurate as QR's, and not only x. */
skf_status skf_solve_by_entries(skf_source *source, bool sharp, skf_solution *solution);

/* Sets only the columns and a sharp, unmeasured factor. */
skf_status skf_factor_by_entries(skf_source *source, skf_solution *solution);

#endif
