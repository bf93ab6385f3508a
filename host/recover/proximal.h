/* The accelerated proximal gradient iteration, for |A x - b|^2 / 2 plus a penalty. */
#ifndef SKF_RECOVER_PROXIMAL_H
#define SKF_RECOVER_PROXIMAL_H

#include "operator/map.h"

/* Vectors are blocks with no gaps. Their columns share one momentum. */
typedef struct {
  skf_engine *engine;
  double step; /* at most about 1 / |A|^2 */
  /* Replaces v by its proximal point for the penalty times `step`. */
  skf_status (*shrink)(void *user, int64_t iteration, double step, skf_matrix v);
  /* to = from - step A^H (A from - b). */
  skf_status (*descend)(void *user, double step, skf_matrix from, skf_matrix to);
  void *user;

  /* The iterate: the caller's start. It trades places with `previous` at each step, so read the
   * result through this field. */
  skf_matrix x;

  /* The rest is set by skf_proximal_begin. */
  skf_matrix previous;
  skf_matrix ahead; /* where the last gradient was taken */
  double momentum;  /* ahead = x + momentum (x - previous), during a step */
  int64_t iteration;
  int64_t momentum_steps; /* i in the momentum i / (i + 3); set it to 0 to restart */
} skf_proximal;

/* Takes scratch for the iteration. */
skf_status skf_proximal_begin(skf_proximal *run);

/* Takes `count` steps, with no wait for the device. */
skf_status skf_proximal_steps(skf_proximal *run, int64_t count);

#endif
