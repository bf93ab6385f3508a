/* The answer of `solve`, and how it is found and shown. */
#ifndef CLI_SOLVE_SOLUTION_H
#define CLI_SOLVE_SOLUTION_H

#include <sketchfit/stream.h>

#include "report.h"
#include "solve/problem.h"

/* Arrays are in C order, and have no data where they do not apply. Start from zeros. */
typedef struct {
  skf_status status; /* of the call; unless it has an answer, skf_message explains */
  json_t *facts;     /* what holds for the problem as a whole */
  array x, standard_errors;
  array statuses, ranks, conditions, residual_norms, error_estimates; /* by member */
  array minimum_norms;                     /* likewise, from the batch solver */
  int64_t deficient, failed, not_shortest; /* members */
  failure first_failure;                   /* if set, it explains in place of skf_message */
} solution;

/* True once there is something to report, even if it is a failure. */
bool find_solution(skf_context *ctx, const settings *s, problem *p, solution *found, failure *why);
void solution_free(solution *found);

/* The same for the rows in an accumulator. */
bool solve_accumulated(skf_context *ctx, const settings *s, const problem *p,
                       const skf_accumulator *accumulator, solution *found, failure *why);

/* Parts of find_solution: zeros in the arrays that apply, and the counts of members as facts. */
bool create_outputs(const settings *s, const problem *p, solution *found, failure *why);
void add_member_counts(const problem *p, const solution *found);

/* Another: one problem, with a right-hand side for each member. Its rows are in the accumulator, if
 * there is one. found->status stays SKF_OK if it fails before it calls the library. */
bool solve_together(skf_context *ctx, const settings *s, const problem *p,
                    const skf_accumulator *accumulator, solution *found, failure *why);

/* json_of_solve, without what varies from member to member. */
json_t *json_of_members(const skf_lstsq_report *report, bool checked);

/* As accept_status, but names the file of a bad entry. */
bool explain_status(skf_context *ctx, const problem *p, skf_status status, failure *why);

/* Writes and prints what was found, and fails unless it is sound. */
bool deliver_solution(skf_context *ctx, const settings *s, const problem *p, const solution *found,
                      failure *why);

/* x is left out if it has gone to a file. */
bool print_solution(const settings *s, const problem *p, const solution *found, failure *why);

#endif
