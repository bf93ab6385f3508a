/* One correction of x from a pass's gradient: the step that all the Gram routes share. */
#ifndef SKF_LSTSQ_CORRECTION_H
#define SKF_LSTSQ_CORRECTION_H

#include "lstsq/gram.h"
#include "lstsq/solution.h"

typedef struct {
  skf_matrix gradient; /* from the pass */
  double *squares;     /* from the pass */

  /* Lengths, one for each column of x, in the factor's units. */
  double *start, *y, *step; /* y before, y after, and their difference dy */
  double *explained;        /* |r dy|, the part of the pass's residual that the step removes */
  double *moved;            /* |p dy| */
  double *fitted;           /* |r y| */
} skf_correction;

skf_status skf_open_correction(const skf_factor *factor, int64_t targets, skf_correction *step);

/* Adds to x the step that the gradient calls for, and measures it. */
skf_status skf_correct(const skf_gram *gram, const skf_factor *factor, skf_correction *step,
                       skf_matrix x);

/* Of one target after the step, with no slip yet. */
skf_fit_lengths skf_corrected_fit(const skf_factor *factor, const skf_correction *step,
                                  int64_t target);

#endif
