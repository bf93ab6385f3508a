/* The one-read route: each block of rows becomes a triangle, and Householder reflections merge the
 * triangles. No Gram matrix is summed across blocks, so the result has QR's accuracy. */
#ifndef SKF_LSTSQ_MERGE_H
#define SKF_LSTSQ_MERGE_H

#include "lstsq/solution.h"

/* Reads the source once. Sets the solution's columns, used rows, reads, factor (unmeasured) and
 * residuals (the part of T beyond M's columns), and leaves Q^H T in x. Blocks are factored by
 * Householder reflections too, or else by Cholesky QR, which is faster while they are resident. */
skf_status skf_merge_rows(skf_source *source, bool householder, skf_solution *solution);

/* Completes a solution that skf_merge_rows began. */
skf_status skf_solve_merged(skf_dtype dtype, skf_solution *solution);

#endif
