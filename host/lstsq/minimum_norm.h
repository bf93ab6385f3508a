/* Of a deficient problem's equally good fits, the shortest in the user's units. */
#ifndef SKF_LSTSQ_MINIMUM_NORM_H
#define SKF_LSTSQ_MINIMUM_NORM_H

#include "lstsq/null_space.h"
#include "lstsq/solution.h"

/* x is the solution's, on the host, and is shortest in scaled units. Each column is replaced unless
 * that moves the fit, which clears *minimal. The solution's errors grow, and *space is the last
 * one tried. */
skf_status skf_minimise_norm(const skf_solution *solution, const double *units, skf_dtype dtype,
                             skf_matrix x, skf_null_space *space, bool *minimal);

#endif
