/* Fits a table with a categorical column, prints the summary, and predicts with an interval. */
#include <math.h>
#include <sketchfit/regression.h>
#include <stdio.h>

static const char *const soils[] = {"sand", "clay"};

static skf_status fit_yields(skf_context *ctx, skf_regression **fit) {
  static const double rain[] = {0, 1, 2, 3, 0, 1, 2, 3, NAN}, soil[] = {1, 1, 1, 1, 0, 0, 0, 0, 0};
  static const double yield[] = {1, 2, 5, 6, 4, 5, 7, 10, 8};
  static const char *const targets[] = {"yield"};
  const skf_column columns[] = {
      {.name = "rain", .values = rain},
      {.name = "soil", .values = soil, .type = SKF_CATEGORIES, .levels = soils, .level_count = 2},
      {.name = "yield", .values = yield}};
  skf_regression_options options = {.size = sizeof options, .targets = targets, .target_count = 1};
  return skf_regress(ctx, &(skf_table){columns, 3, 9}, &options, fit, NULL);
}

static skf_status predict_yield(skf_context *ctx, const skf_regression *fit, double *results) {
  const double rain = 1.5, sand = 0;
  const skf_column columns[] = {
      {.name = "soil", .values = &sand, .type = SKF_CATEGORIES, .levels = soils, .level_count = 2},
      {.name = "rain", .values = &rain}};
  skf_matrix views[3];
  for (int i = 0; i < 3; i++) views[i] = skf_view(results + i, 1, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_prediction_outputs outputs = {
      .size = sizeof outputs, .values = &views[0], .lower = &views[1], .upper = &views[2]};
  return skf_regression_predict(ctx, fit, &(skf_table){columns, 2, 1}, &outputs, NULL);
}

int main(void) {
  skf_context *ctx;
  skf_regression *fit = NULL;
  double results[3] = {0};
  skf_status status = skf_context_create(NULL, &ctx);
  if (status == SKF_OK) status = fit_yields(ctx, &fit);
  if (skf_has_answer(status)) status = predict_yield(ctx, fit, results);
  if (status == SKF_OK) {
    const skf_regression_summary *summary = skf_regression_summarise(fit);
    const skf_target_summary *yield = &summary->targets[0];
    for (int64_t i = 0; i < summary->term_count; i++)
      printf("%-12s %6.3f +- %.3f, p = %.2g\n", summary->terms[i], yield->coefficients[i],
             yield->standard_errors[i], yield->p_values[i]);
    printf("On sand with rain 1.5: %.2f, from %.2f to %.2f\n", results[0], results[1], results[2]);
  } else {
    fprintf(stderr, "%s\n", skf_message(ctx));
  }
  skf_regression_destroy(fit);
  skf_context_destroy(ctx);
  /* That is the mean rain, so the prediction is the mean yield on sand. */
  return !(fabs(results[0] - 6.5) < 1e-12);
}
