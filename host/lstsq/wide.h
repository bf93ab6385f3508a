/* Problems with fewer rows than unknowns, solved by factoring the transpose. */
#ifndef SKF_LSTSQ_WIDE_H
#define SKF_LSTSQ_WIDE_H

#include "lstsq/check.h"

/* Where a few large columns hide the rank, each of these only sets problem->as_tall. */

/* As skf_solve_source, for a wide problem. */
skf_status skf_solve_wide(skf_engine *engine, skf_problem *problem, skf_matrix x,
                          skf_outcome *outcome);

/* Solves again by Householder QR on the CPU, and measures x against that. */
skf_status skf_compare_wide(skf_context *ctx, skf_problem *problem, skf_matrix x,
                            skf_comparison *comparison);

#endif
