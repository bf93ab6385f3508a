/* One small use of each feature, on host data that any number of threads may share. */
#ifndef STRESS_FEATURES_H
#define STRESS_FEATURES_H

#include "support/harness.h"

enum { FEATURE_OUTPUTS = 1024 };

typedef struct {
  double values[FEATURE_OUTPUTS];
} feature_result;

typedef struct {
  const char *name;
  skf_status (*run)(skf_context *ctx, double *values);
} feature;

extern const feature features[];
extern const int feature_count;

/* Makes the data, which lasts as the tests' matrices do. `rows` is the height of the tall
 * problems, and a multiple of 64. */
void prepare_features(int64_t rows);

/* Clears the result first. */
skf_status run_feature(int index, skf_context *ctx, feature_result *result);

/* Relative. */
double result_difference(const feature_result *got, const feature_result *wanted);

#endif
