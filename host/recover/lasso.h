/* Minimises |A x - b|^2 / 2 plus a penalty times the sum of |x[j]|, from the last solution on. */
#ifndef SKF_RECOVER_LASSO_H
#define SKF_RECOVER_LASSO_H

#include "recover/problem.h"
#include "recover/proximal.h"

typedef struct {
  const skf_recovery *problem;
  const skf_map *map; /* times `factor` is A, whose longest columns have about unit length */
  double factor;
  const skf_map *whole; /* times `factors` is A too, as for skf_open_submap */
  const double *factors;
  skf_matrix b;
  double penalty;

  /* The rest is set by skf_begin_lasso. */
  skf_proximal run;
  skf_matrix residual, previous_residual, ahead_residual; /* b - A times the run's three vectors */
  skf_matrix tested;                                      /* x at the last test */
  double *readings;
  double residual_norm;
} skf_lasso;

/* Starts from x = 0. Until the first step, run.ahead is free. */
skf_status skf_begin_lasso(skf_lasso *self);

/* Goes on until the optimality conditions hold to `accuracy` times the penalty, or until the steps
 * since the start reach `limit`. */
skf_status skf_solve_lasso(skf_lasso *self, double accuracy, int64_t limit, bool *converged);

/* The nonzero entries of a vector, in host memory. */
typedef struct {
  int64_t *rows;
  skf_matrix values;
  double sum; /* of their magnitudes */
} skf_nonzeros;

skf_status skf_find_nonzeros(skf_context *ctx, skf_matrix x, double negligible,
                             skf_nonzeros *found);

#endif
