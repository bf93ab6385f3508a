/* The one-read route: from the triangle of all the rows to a solution. */
#ifndef SKF_LSTSQ_MERGE_H
#define SKF_LSTSQ_MERGE_H

#include "lstsq/reduce_rows.h"
#include "lstsq/solve.h"

/* skf_reduce_rows for the whole problem, which must have some rows. */
skf_status skf_whole_triangle(skf_source *source, bool householder, skf_triangle *whole);

/* In one read of the source, sets an open solution's columns, used rows, reads, factor (unmeasured)
 * and residuals (the part of T beyond M's columns), and leaves Q^H T in x. */
skf_status skf_merge_rows(skf_source *source, bool householder, skf_solution *solution);

/* Completes a solution that skf_merge_rows began. */
skf_status skf_solve_merged(skf_dtype dtype, skf_solution *solution);

/* As skf_solve_source, ridge included, from the triangle of the data in any memory. The source only
 * describes the problem, and is not read. Nothing in it is collective. */
skf_status skf_solve_triangle(skf_source *source, const skf_triangle *data,
                              const skf_problem *problem, skf_matrix x, skf_outcome *outcome);

#endif
