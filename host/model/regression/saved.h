/* The words that storing and loading a regression share. */
#ifndef SKF_REGRESSION_SAVED_H
#define SKF_REGRESSION_SAVED_H

#include <sketchfit/regression.h>

#define SKF_REGRESSION_KIND "regression"

static inline const char *skf_column_type_name(skf_column_type type) {
  return type == SKF_NUMBERS ? "numbers" : type == SKF_CATEGORIES ? "categories" : "dates";
}

#endif
