/* How the collective calls start and end. Each function needs a shared context. */
#ifndef SKF_JOBS_SHARED_H
#define SKF_JOBS_SHARED_H

#include "jobs/approximate.h"
#include "jobs/scores_basis.h"

/* Checks that the ranks agree on `terms` and on the form of their rows, sets rows->first_row, and
 * counts the rows of all. */
skf_status skf_join_rows(skf_context *ctx, const char *terms, skf_rows *rows, int64_t *total);

/* Makes a validated problem the ranks' common one. A wide one is smaller than its triangle would
 * be, so every rank gets all of it, and problem->shared_rows stays 0. */
skf_status skf_join_problem(skf_context *ctx, const skf_lstsq_options *options,
                            const skf_approximation *approximation, skf_problem *problem);

/* Gives every rank the status, message, outputs and report of rank 0, unless `status` is a failure
 * with no outputs. The device, reads and seconds in the report stay this rank's own. */
skf_status skf_share_answer(skf_context *ctx, const skf_lstsq_options *options,
                            const skf_problem *problem, skf_matrix x, skf_status status,
                            skf_lstsq_report *report);

/* skf_find_scores for this rank's rows of a common matrix, which has *total. */
skf_status skf_find_shared_scores(skf_engine *engine, skf_score_request request, skf_matrix scores,
                                  int64_t *total, skf_score_outcome *outcome);

/* Gives every rank the basis and outcome of rank 0. */
skf_status skf_share_basis(const skf_source *source, skf_basis *basis, skf_score_outcome *outcome);

#endif
