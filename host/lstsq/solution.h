/* What each route through a tall problem produces, before it is turned into the user's answer. */
#ifndef SKF_LSTSQ_SOLUTION_H
#define SKF_LSTSQ_SOLUTION_H

#include "lstsq/factor.h"
#include "lstsq/passes.h"
#include "lstsq/triangle.h"

/* Everything is in the units of the scaled [M T]. "y" is diag(factor.lengths) x. */
typedef struct {
  skf_columns columns;
  skf_factor factor; /* with its rank revealed */
  skf_matrix x;      /* in the factor's engine; y has no part in the null space */
  double *residuals; /* for each target */
  double *errors;    /* for each target, an estimate of the relative error in y */
  int64_t used_rows;
  double reflection_error;  /* merged routes only: their backward error */
  const skf_triangle *data; /* optional: the rows without any ridge, in place of a further read */
  int reads;
  bool converged;
  bool approximate; /* the factor is that of a sketch or sample, so it gives no standard errors */
} skf_solution;

skf_status skf_open_solution(const skf_source *source, skf_solution *solution);

/* Lengths that describe one target's solution. */
typedef struct {
  double y, residual;
  double size; /* |M| |y| + |b|, against which backward errors are measured */
  double slip; /* predicted backward error times size, beyond that of rounding the data */
} skf_fit_lengths;

/* The relative error in y. */
double skf_error_estimate(const skf_factor *factor, skf_dtype dtype, skf_fit_lengths fit);

/* (squared residual / the best one) - 1, where the residual is the best one plus an orthogonal
 * part of length `avoidable`. A part that is mere rounding counts as none. */
double skf_excess(skf_dtype dtype, double avoidable, double best, double size);

/* Records the residual and the error estimate of one target. */
void skf_certify(skf_solution *solution, skf_dtype dtype, int64_t target, skf_fit_lengths fit);

#endif
