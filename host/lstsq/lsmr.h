/* LSMR (Fong and Saunders, 2011) on a scaled system or its adjoint. Every test is relative. */
#ifndef SKF_LSTSQ_LSMR_H
#define SKF_LSTSQ_LSMR_H

#include "lstsq/scaled_system.h"

/* "S" below is the adjoint if that is asked for. */
typedef struct {
  skf_scaled_system *system;
  bool adjoint;
  skf_matrix u;              /* the caller puts the residual here, and a run spoils it */
  skf_matrix v, h, averaged; /* of x's length */
  double *x_squares;         /* in the engine's memory */

  double norm;         /* |S|, from below: it grows with each run */
  double inverse_norm; /* |S^+|, from above, by the caller; 0 while that is unknown */
  double condition;    /* if not 0, inverse_norm is this over the norm */
  int64_t iterations_left;
} skf_lsmr;

skf_status skf_open_lsmr(skf_scaled_system *system, bool adjoint, skf_lsmr *lsmr);

/* A run also stops once the residual or the gradient is mere rounding. */
typedef struct {
  double tolerance; /* stop at this error, relative to the larger of |x| and `length` */
  double angle;     /* unless 0, that also needs a gradient below this times the residual */
  double length;    /* of the solution so far, if x is only a correction to it */
  double target;    /* |b| */
  double vanished;  /* stop if |x| falls below this */
  double pace;      /* if not 0, give up once that needs |x| to fall by more than this each step */
  bool thorough;    /* go on a little beyond rounding, to be as accurate as a factorisation */
} skf_lsmr_goal;

typedef struct {
  int64_t iterations;
  bool stopped; /* by a test, and not for want of iterations */
  /* By the recurrences, which rounding can fool, but exact after no iterations. */
  double residual, error;
  /* The sum of 1 / s^2 over the singular values s of the bidiagonal matrix. Whatever part of the
   * error lay along a singular value t of S, at least 1 - t^2 times this sum of it is left. */
  double inverse_squares;
} skf_lsmr_result;

/* Adds to x the solution for the residual in lsmr->u, whose norm is given. */
skf_status skf_run_lsmr(skf_lsmr *lsmr, double residual, skf_lsmr_goal goal, skf_matrix x,
                        skf_lsmr_result *result);

#endif
