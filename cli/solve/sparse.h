/* The solves of `solve` for an A in memory that may be sparse, or be iterated on. */
#ifndef CLI_SOLVE_SPARSE_H
#define CLI_SOLVE_SPARSE_H

#include "solve/solution.h"

/* Whether A is sparse or to be iterated on, so that it cannot be solved in pieces. */
bool must_be_held(const settings *s, const problem *p);

/* Refuses the options that do not go with that. */
bool check_holding(const settings *s, const problem *p, failure *why);

/* skf_lstsq, skf_lstsq_sparse or skf_lstsq_operator. Only the last sets *iterations. */
skf_status solve_held(skf_context *ctx, const settings *s, const array *a, const skf_matrix *b,
                      const skf_lstsq_options *options, skf_matrix *x, skf_lstsq_report *report,
                      int64_t *iterations);

/* Solves a shared design one member at a time, for what the batch solver does not take. */
bool solve_in_turn(skf_context *ctx, const settings *s, const problem *p, solution *found,
                   failure *why);

#endif
