/* Least squares for an operator, by LSMR, with an error estimate that the status rests on. */
#ifndef SKETCHFIT_ITERATIVE_H
#define SKETCHFIT_ITERATIVE_H

#include <sketchfit/lstsq.h>
#include <sketchfit/operator.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  uint64_t size; /* sizeof(skf_iterative_options) */
  /* The relative error wanted in scaled x; default 1e-10, or 1e-5 in single precision. Where
   * rounding allows less, an answer is as accurate as it allows, and its estimate says so. */
  double tolerance;
  /* For each right-hand side, and as many for the probe; default 10,000. */
  int64_t most_iterations;
  /* A bound on the scaled condition number, which is taken on trust and saves the probe. */
  double condition;
  int64_t *iterations; /* output in host memory: how many were made in all */
  int32_t unscaled;    /* nonzero: do not scale the columns, so that the shortest x is found */
  int32_t reserved;    /* 0 */
} skf_iterative_options;

/* skf_lstsq for an operator, in the dtype of B and X. It takes weights, ridge and an intercept, but
 * gives no standard errors and no check; options->method is SKF_METHOD_EXACT or SKF_METHOD_LSMR.
 * Columns are scaled to about unit length, unless A is wide.
 *
 * A small gradient does not show that x is accurate. So LSMR first recovers a known random vector,
 * the probe, which bounds the smallest singular value or finds a null vector. The bound is wrong
 * with a probability of about 2e-5. The result is then:
 *
 *   SKF_OK              the report's error_estimate covers x, and meets the tolerance
 *   SKF_RANK_DEFICIENT  the same, for the shortest scaled x; the rank is below the shorter side
 *   SKF_NOT_CONVERGED   x is the last iterate; the estimate is infinite if the probe failed too
 *
 * In the report, `condition` is an upper bound, `reads` counts products with A or its adjoint, and
 * `rank` and `residual_df` are -1 unless the result is SKF_OK. `iterative` may be NULL. */
SKF_API skf_status skf_lstsq_operator(skf_context *ctx, const skf_operator *a, const skf_matrix *b,
                                      const skf_lstsq_options *options,
                                      const skf_iterative_options *iterative, skf_matrix *x,
                                      skf_lstsq_report *report);

#ifdef __cplusplus
}
#endif
#endif
