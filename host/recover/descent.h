/* Projected gradient descent, for any class that has a projection. */
#ifndef SKF_RECOVER_DESCENT_H
#define SKF_RECOVER_DESCENT_H

#include "recover/problem.h"

enum { SKF_DESCENT_ITERATIONS = 2000 }; /* unless the options say otherwise */

/* What a step needs besides the iterate. */
typedef struct {
  skf_matrix gradient, x, move, residual, image;
  double *readings;
} skf_descent_room;

/* It works with A times the problem's gain, so that x is near 1 like b. */
typedef struct {
  const skf_recovery *problem;
  /* Replaces v by a near member of the class. v times `unit` is in the caller's units. */
  skf_status (*project)(void *user, double unit, skf_matrix v);
  void *user;

  /* The rest is set by skf_descent_begin. */
  const skf_case *member;
  double unit, goal;         /* the latter is the residual of an exact fit */
  skf_matrix b, x, residual; /* the last two move about */
  skf_descent_room room;
  double residual_norm;
  int64_t iterations;
  bool exhausted; /* the last run ended at its limit */
} skf_descent;

/* Starts from zero, which need not be in the class. Vectors are blocks of one column. */
skf_status skf_descent_begin(skf_descent *run, const skf_case *member, skf_matrix b);

/* Goes on until the fit is exact, or an iteration gains less than the fraction `progress`, or the
 * iterations since the start reach `limit`. */
skf_status skf_descend(skf_descent *run, double progress, int64_t limit);

/* Writes x in the caller's units, and records its residual and iterations. The run can go on. */
skf_status skf_descent_write(const skf_descent *run, skf_case *member, skf_matrix x);

/* Pushes the answer aside and descends again. Sets *found if that ends at another member which A
 * can hardly tell from the first. */
skf_status skf_look_for_rival(const skf_descent *run, bool *found);

#endif
