/* Work other than an exact solve. Each kind has a file here, with its data, sketchfit's call, the
 * peer's, and checks that use neither. */
#ifndef BENCH_SAMPLING_H
#define BENCH_SAMPLING_H

#include "problem.h"

/* These fill in the defaults in problem->spec, and make problem->sampling. */
void bench_make_leverage(bench_problem *problem);
void bench_make_sketch(bench_problem *problem);
void bench_make_draws(bench_problem *problem);
void bench_make_jobs(bench_problem *problem);
void bench_plan_approximation(bench_problem *problem);

bench_call bench_our_leverage, bench_lapack_leverage;
bench_call bench_our_sketch, bench_sketch_by_columns, bench_sketch_by_rows;
bench_call bench_our_draws, bench_scan_and_search;
bench_call bench_our_jobs, bench_gather_and_solve;
bench_call bench_forced_approximation, bench_unforced_approximation;

/* The worst error in the scores of evenly spaced rows, over the mean score. */
bench_check bench_check_scores, bench_check_basis;
/* The relative error in evenly spaced rows of S A. */
bench_check bench_check_sketch;
/* The largest gap between the cumulative shares of the draws and of the scores. */
bench_check bench_check_draws;
/* The errors of the worst replicate. Both methods solve the same draws, so theirs should agree. */
bench_check bench_check_our_jobs, bench_check_gathered_jobs;

/* Draws a replicate for each member of `rows`, with the weights in problem->sampling. */
const char *bench_draw(bench_problem *problem, skf_group group, bench_stack rows);

/* A step that visits a few hundred of `rows`, or all if there are no more. */
static inline int64_t bench_checked_step(int64_t rows) { return rows / 509 + 1; }

/* Matrices of float64 on the device, for problem->sampling. */
static inline bench_stack bench_new_doubles(bench_machine *machine, int64_t count, int64_t rows,
                                            int64_t cols) {
  bench_stack model = {.count = count, .layout = SKF_COLUMN_MAJOR, .dtype = SKF_FLOAT64};
  return bench_new_stack(machine, model, rows, cols, machine->device->memory);
}

#endif
