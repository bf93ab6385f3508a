/* What `fit` regresses on what: the chosen columns of a table, and the terms made from them. */
#ifndef CLI_FIT_MODEL_H
#define CLI_FIT_MODEL_H

#include <jansson.h>

#include "options.h"

enum { MOST_TERMS = MOST_COLUMNS };

/* A row read from the table holds the predictors, then the target, then any weight. */
typedef struct {
  int64_t predictors, degree;
  bool intercept, weighted;
  /* The names of the coefficients, in order: the intercept, then each predictor's powers. */
  json_t *terms;
} model;

/* Chooses the table's columns. Free the model even on failure. */
bool choose_model(const settings *s, table *t, model *m, failure *why);
void model_free(model *m);

#endif
