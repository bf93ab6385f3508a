/* Solves a problem whose A is an operator, inside an open call. */
#ifndef SKF_LSTSQ_ITERATIVE_H
#define SKF_LSTSQ_ITERATIVE_H

#include <sketchfit/iterative.h>

#include "lstsq/solve.h"

/* Validates the options, which may be NULL, and fills in their defaults. */
skf_status skf_read_iterative(skf_context *ctx, const skf_iterative_options *given, skf_dtype dtype,
                              skf_iterative_options *options);

/* As skf_solve_problem, where problem->rows.a gives only the shape. An unknown rank is -1. */
skf_status skf_solve_iteratively(skf_engine *engine, const skf_operator *a,
                                 const skf_problem *problem, const skf_iterative_options *options,
                                 skf_matrix x, skf_outcome *outcome);

/* The same to the accuracy of a factorisation, if A proves to have full rank and that takes no more
 * than about so many iterations. Otherwise it fails early, perhaps with no message, and
 * outcome->reads may count the products that it spent. */
skf_status skf_attempt_iteration(skf_engine *engine, const skf_operator *a,
                                 const skf_problem *problem, double iterations, skf_matrix x,
                                 skf_outcome *outcome);

#endif
