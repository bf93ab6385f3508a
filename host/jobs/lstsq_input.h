/* What the public solves do for an A that is sparse or an operator. */
#ifndef SKF_JOBS_LSTSQ_INPUT_H
#define SKF_JOBS_LSTSQ_INPUT_H

#include "lstsq/input.h"
#include "lstsq/iterative.h"

/* Says whether LSMR is to run, and refuses the options that it cannot meet. */
skf_status skf_choose_iteration(skf_context *ctx, const skf_input *input,
                                const skf_lstsq_options *options, bool *iterate);

/* skf_solve_iteratively, for a sparse A too. */
skf_status skf_iterate_on_input(skf_engine *engine, const skf_input *input,
                                const skf_problem *problem, skf_matrix x, skf_outcome *outcome);

/* Solves an exact problem by LSMR, if it is sparse and that turns out quicker than factoring it. */
skf_status skf_try_iterating(skf_engine *engine, const skf_problem *problem, skf_matrix x,
                             skf_outcome *outcome, bool *solved);

#endif
