/* The data of one case, and sketchfit's calls on it. */
#ifndef BENCH_PROBLEM_H
#define BENCH_PROBLEM_H

#include "group.h"

enum { BENCH_MIXED_SIZES = 5 };

/* What the work in sampling/ needs. Indices of rows are int64_t, in stacks of float64. */
typedef struct {
  bench_stack output;    /* of each method in turn */
  bench_stack host_data; /* A or the scores, for the check */
  bench_sparse sketch, host_sketch;
  bench_stack scores, sums;
  bench_stack rows, weights; /* that were drawn */
  bench_stack gathered_a, gathered_b;
  skf_distribution *distribution;
} bench_sampling;

typedef struct {
  bench_machine *machine;
  bench_spec spec;
  bench_group groups[BENCH_MIXED_SIZES]; /* one, unless the sizes are mixed */
  int group_count;

  /* The members of all groups as one batch, shuffled if the sizes are mixed. */
  int64_t count;
  skf_batch a, b, weights, x;
  int32_t *statuses;

  bench_sampling sampling;

  /* Of the last call. */
  skf_status status;
  skf_lstsq_report report;
} bench_problem;

/* A call returns NULL, or its reason for refusing. A check judges what the call left. */
typedef const char *bench_call(bench_problem *problem);
typedef bench_errors bench_check(bench_problem *problem);

/* The memory belongs to the machine. */
void bench_make_problem(bench_machine *machine, const bench_spec *spec, bench_problem *problem);

skf_matrix bench_view(bench_stack stack, int64_t member);

/* sketchfit's message, if problem->status says that there is no answer. */
const char *bench_complaint(const bench_problem *problem);

/* Each sets problem->status, and returns the complaint. The options' size and weights are set. */
const char *bench_solve(bench_problem *problem, skf_lstsq_options options);
const char *bench_solve_batch(bench_problem *problem);

#endif
