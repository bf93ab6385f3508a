/* The least-squares problem that a model makes of some rows. */
#ifndef CLI_FIT_DESIGN_H
#define CLI_FIT_DESIGN_H

#include "fit/model.h"

/* Row-major views of doubles, into the rows or into `memory`. Start from zeros. */
typedef struct {
  skf_matrix a, b, weights; /* weights.data is NULL if there are none */
  bool intercept;           /* for the solver to put before `a` */
  bool centred;             /* the model has an intercept, there or in `a` */
  buffer memory;
} design;

/* The rows must outlive the design. */
bool build_design(const model *m, const buffer *rows, design *d, failure *why);

/* The share of the target's weighted sum of squares that x explains, about the mean if the model
 * has an intercept. NaN if that sum is zero. */
double r_squared(const design *d, const double *x);

#endif
