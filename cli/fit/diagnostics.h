/* The plot of a regression: residuals against fitted values, normal quantiles and leverage. */
#ifndef CLI_FIT_DIAGNOSTICS_H
#define CLI_FIT_DIAGNOSTICS_H

#include "fit/feed.h"

/* Each target has a row of panels. */
enum { MOST_PLOTTED_TARGETS = 12 };

/* Reads the table once more. */
bool plot_regression(skf_context *ctx, const skf_regression *fit, feed *rows, const char *path,
                     failure *why);

#endif
