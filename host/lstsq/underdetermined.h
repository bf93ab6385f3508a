/* The error of a problem with fewer rows than unknowns that was solved as a tall one. */
#ifndef SKF_LSTSQ_UNDERDETERMINED_H
#define SKF_LSTSQ_UNDERDETERMINED_H

#include "lstsq/null_space.h"

/* The tall routes estimate the error of the solution that is shortest with unit columns. The one
 * that is shortest in the user's units is more sensitive, the more those differ. This raises each
 * estimate to cover the unscaled x too. `x` is that solution, on the host and in the solver's
 * units; `space` is NULL if the factor has full rank, as a ridge can give it. */
void skf_cover_unscaled(const skf_factor *factor, const double *units, const skf_null_space *space,
                        skf_dtype dtype, skf_matrix x, double *errors);

#endif
