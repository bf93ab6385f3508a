/* The inside of a fitted regression. */
#ifndef SKF_REGRESSION_REGRESSION_H
#define SKF_REGRESSION_REGRESSION_H

#include "model/regression/terms.h"

/* The matrices are column-major with no gaps. X is the weighted design. */
struct skf_regression {
  skf_pool pool; /* holds all that the rest points to */
  skf_terms terms;
  skf_regression_summary summary;
  skf_target_summary *targets;
  int32_t *determined;
  skf_matrix coefficients; /* terms x targets */
  /* Terms x rank. X root has orthonormal columns (with ridge, together with the penalty's rows), so
   * the classical covariance is residual_sd^2 root root^T. */
  skf_matrix root;
  /* With robust errors, a square C of the rank for each target, side by side, and root C takes the
   * place of root in that covariance. Otherwise it has no columns. */
  skf_matrix sandwiches;
  /* A row x is determined if it is 0 wherever `lengths`, those of X's columns, are, and if |x null|
   * exceeds null_slack by no more than that row's rounding. `norm` is that of X / lengths. */
  double *lengths;
  skf_matrix null;
  double null_slack, norm;
};

/* Once the terms are final: names them, and makes room for all but root, sandwiches and null. */
skf_status skf_open_regression(skf_context *ctx, skf_regression *fit);

/* Completes the summary from the matrices, the counts, and each target's residual_norm, r_squared,
 * adjusted_r_squared and f_value. */
skf_status skf_complete_summary(skf_context *ctx, skf_regression *fit);

/* Whether the options leave standard errors with a meaning. */
static inline bool skf_allows_inference(double ridge, skf_method method) {
  return ridge == 0 && method <= SKF_METHOD_QR;
}

/* product = a b, on the CPU. */
skf_status skf_host_product(skf_context *ctx, skf_matrix a, skf_matrix b, skf_matrix product);

bool skf_is_upper_triangle(skf_matrix m);

/* The squared length of each row of a b. With the root as b, that is the leverage that a row would
 * have with a weight of 1. */
skf_status skf_product_squares(skf_context *ctx, skf_matrix a, skf_matrix b, double *squares);

/* The root of a target's covariance, over its residual_sd. With robust errors it is new scratch. */
skf_status skf_covariance_root(skf_context *ctx, const skf_regression *fit, int64_t target,
                               skf_matrix *root);

#endif
