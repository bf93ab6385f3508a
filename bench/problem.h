/* The data of one case, and sketchfit's calls on it. */
#ifndef BENCH_PROBLEM_H
#define BENCH_PROBLEM_H

#include "group.h"

enum { BENCH_MIXED_SIZES = 5 };

typedef struct {
  bench_machine *machine;
  bench_spec spec;
  bench_group groups[BENCH_MIXED_SIZES]; /* one, unless the sizes are mixed */
  int group_count;

  /* The members of all groups as one batch, shuffled if the sizes are mixed. */
  int64_t count;
  skf_batch a, b, weights, x;
  int32_t *statuses;

  /* Of the last call. */
  skf_status status;
  skf_lstsq_report report;
} bench_problem;

/* The memory belongs to the machine. */
void bench_make_problem(bench_machine *machine, const bench_spec *spec, bench_problem *problem);

/* Each sets problem->status, and returns sketchfit's message if there is no answer. */
const char *bench_solve(bench_problem *problem, skf_method method, bool check);
const char *bench_solve_batch(bench_problem *problem);

#endif
