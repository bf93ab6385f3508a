/* The check: a second solve by LAPACK's Householder QR on the CPU. */
#ifndef SKF_LSTSQ_CHECK_H
#define SKF_LSTSQ_CHECK_H

#include "lstsq/solve.h"

/* For the worst right-hand side. */
typedef struct {
  skf_outcome reference; /* its rank, condition and error estimate */
  double difference, backward_error;
  /* Tall problems only, with any ridge rows: (squared residual of x / the best one) - 1, where an
   * excess at the level of rounding counts as none. */
  double excess;
} skf_comparison;

/* Measures x. */
skf_status skf_compare_answer(skf_context *ctx, const skf_problem *problem, skf_matrix x,
                              skf_comparison *comparison);

/* Measures x, which came with `outcome`, and fails with SKF_CHECK_FAILED if it is off. */
skf_status skf_check_answer(skf_context *ctx, const skf_problem *problem, skf_matrix x,
                            const skf_outcome *outcome, skf_comparison *comparison);

#endif
