/* The methods sketch and sample: solve a few random rows, then measure how good that was. */
#ifndef SKF_JOBS_APPROXIMATE_H
#define SKF_JOBS_APPROXIMATE_H

#include "lstsq/check.h"

typedef struct {
  skf_method method;
  double epsilon, failure;
  int64_t forced_count;
  bool full_pass;

  /* Results, as in skf_lstsq_report. */
  int64_t count;
  double excess;
} skf_approximation;

/* Validates the options, and fills in their defaults. */
skf_status skf_read_approximation(skf_context *ctx, const skf_lstsq_options *options,
                                  skf_approximation *approximation);

/* As skf_solve_problem, which it falls back on, and is for the exact methods. */
skf_status skf_solve_approximately(skf_engine *engine, const skf_problem *problem,
                                   skf_approximation *approximation, skf_matrix x,
                                   skf_outcome *outcome);

/* Fails with SKF_CHECK_FAILED if LAPACK finds the excess above what was promised or estimated. */
skf_status skf_check_approximation(skf_context *ctx, const skf_problem *problem,
                                   const skf_approximation *approximation, skf_matrix x,
                                   skf_comparison *comparison);

#endif
