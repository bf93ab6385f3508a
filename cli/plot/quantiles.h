/* A normal quantile plot of any number of values of about unit size, in fixed memory. */
#ifndef CLI_PLOT_QUANTILES_H
#define CLI_PLOT_QUANTILES_H

#include "io/buffer.h"
#include "plot/figure.h"

typedef struct {
  range values;
  int64_t count;
  buffer bins;
} quantiles;

/* Free it even on failure. */
bool quantiles_open(quantiles *q, failure *why);
void quantiles_free(quantiles *q);

/* Ignores a value that is not finite. */
void quantiles_add(quantiles *q, double value);

/* Draws the next panel. The extremes are exact, and the rest right to a fraction of a pixel. */
void figure_quantiles(figure *f, const char *title, const char *label, const quantiles *q);

#endif
