/* Projected gradient descent, for any class that has a projection. */
#ifndef SKF_RECOVER_DESCENT_H
#define SKF_RECOVER_DESCENT_H

#include "recover/problem.h"

/* It works with A times the problem's gain, so that x is near 1 like b. */
typedef struct {
  const skf_recovery *problem;
  /* Replaces v by a near member of the class. v times `unit` is in the caller's units. */
  skf_status (*project)(void *user, double unit, skf_matrix v);
  void *user;

  /* The rest is set by skf_descend_member. */
  const skf_case *member;
  double unit;
  skf_matrix b, x, residual;
  double residual_norm;
  int64_t iterations;
  bool exhausted; /* the last run ended at its limit */
} skf_descent;

/* Goes on for at most `limit` iterations, until the fit is exact or stalls. */
skf_status skf_descend(skf_descent *run, int64_t limit);

/* Runs a member from zero, which need not be in the class, to the end, writes x in the caller's
 * units, and records its residual and iterations. The run can then go on. */
skf_status skf_descend_member(skf_descent *run, skf_case *member, skf_matrix b, skf_matrix x);

#endif
