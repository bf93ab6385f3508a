/* What `fit` regresses on what: its options, and the columns of the table that they choose. */
#ifndef CLI_FIT_REQUEST_H
#define CLI_FIT_REQUEST_H

#include <sketchfit/regression.h>

#include "options.h"

typedef struct {
  const char *targets, *columns, *excluded, *categorical, *numeric, *interactions, *weights, *save,
      *plot;
  int64_t degree, most_levels;
  double confidence;
  skf_error_kind errors;
  bool no_intercept, keep_totals, keep_spellings;
} fit_options;

/* Start from zeros. The names in `options` point into the table. */
typedef struct {
  skf_regression_options options;
  buffer targets, interactions, factors;
} request;

/* Gives slots to the predictors, in the order of their terms, then to the targets and the weights.
 * Free the request even on failure. */
bool make_request(const settings *s, table *t, request *r, failure *why);
void request_free(request *r);

#endif
