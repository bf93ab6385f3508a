#include "support/spaces.h"

#include <lapacke.h>

const skf_input every_law[LAW_COUNT] = {
    {"uniform", {-3, 500}, SKF_LAW_UNIFORM, 0},   {"arcsine", {1e-3, 4e-3}, SKF_LAW_ARCSINE, 0},
    {"normal", {-7, 2.5}, SKF_LAW_NORMAL, 0},     {"lognormal", {1.5, 0.3}, SKF_LAW_LOGNORMAL, 0},
    {"gamma", {2.5, 40}, SKF_LAW_GAMMA, 0},       {"beta", {0.7, 3.2, -2, 6}, SKF_LAW_BETA, 0},
    {"periodic", {-10, 350}, SKF_LAW_PERIODIC, 0}};

skf_space space_of(const skf_input *inputs, int64_t count, int64_t degree) {
  static skf_input standard[100];
  for (int j = 0; j < 100; j++) standard[j] = (skf_input){.parameters = {-1, 1}};
  return (skf_space){.size = sizeof(skf_space),
                     .input_count = count,
                     .inputs = inputs ? inputs : standard,
                     .degree = degree};
}

int64_t count_terms(const skf_space *space) {
  int64_t terms = 1;
  CHECK_OK(skf_space_terms(context, space, &terms));
  return terms;
}

skf_matrix basis_at(const skf_space *space, skf_matrix points, const int32_t *orders) {
  skf_matrix values = placed(new_matrix(points.rows, count_terms(space), SKF_FLOAT64));
  points = placed(points);
  CHECK_OK(skf_evaluate_basis(context, space, &points, orders, &values));
  return fetched(values);
}

skf_matrix product_of(skf_matrix a, skf_matrix b) {
  skf_matrix c = new_matrix(a.rows, b.cols, b.dtype);
  for (int64_t col = 0; col < b.cols; col++)
    for (int64_t row = 0; row < a.rows; row++) {
      double complex sum = 0;
      for (int64_t at = 0; at < a.cols; at++)
        sum += creal(skf_get(a, row, at)) * skf_get(b, at, col);
      skf_set(c, row, col, sum);
    }
  return c;
}

skf_samples design_of(const skf_space *space, int64_t count, skf_points_options options) {
  skf_matrix points = placed(new_matrix(count, space->input_count, SKF_FLOAT64));
  skf_matrix weights = placed(new_matrix(count, 1, SKF_FLOAT64));
  options.size = sizeof options;
  CHECK_OK(skf_choose_points(context, space, &options, &points, &weights, &count));
  return (skf_samples){.size = sizeof(skf_samples),
                       .points = skf_row_range(fetched(points), 0, count),
                       .weights = skf_row_range(fetched(weights), 0, count)};
}

skf_distortion spectrum_of(skf_matrix a, skf_matrix weights) {
  skf_matrix scaled = new_matrix(a.rows, a.cols, SKF_FLOAT64);
  for (int64_t col = 0; col < a.cols; col++)
    for (int64_t row = 0; row < a.rows; row++)
      skf_set(scaled, row, col, skf_get(a, row, col) * sqrt(creal(skf_get(weights, row, 0))));
  double *values = new_matrix(a.cols, 1, SKF_FLOAT64).data;
  CHECK(!LAPACKE_dgesdd(LAPACK_COL_MAJOR, 'N', (int)a.rows, (int)a.cols, scaled.data, (int)a.rows,
                        values, NULL, 1, NULL, 1));
  double smallest = pow(values[a.cols - 1], 2), largest = pow(values[0], 2);
  return (skf_distortion){smallest, largest, fmax(1 - smallest, largest - 1)};
}

test_fit fit_surrogate(const skf_space *space, skf_samples samples, skf_surrogate_options options) {
  static skf_surrogate *last;
  skf_surrogate_destroy(last);
  skf_matrix *views[] = {&samples.points, &samples.values, &samples.weights, &samples.gradients};
  for (int i = 0; i < 4; i++)
    if (views[i]->data) *views[i] = placed(*views[i]);
  samples.size = sizeof samples;
  options.size = sizeof options;
  test_fit fit = {.summary.size = sizeof fit.summary};
  fit.status = skf_surrogate_fit(context, space, &samples, &options, &last);
  fit.surrogate = last;
  if (last) CHECK_OK(skf_surrogate_describe(context, last, &fit.summary));
  return fit;
}

skf_matrix predictions_of(const test_fit *fit, skf_matrix points) {
  skf_matrix values =
      placed(new_matrix(points.rows, fit->summary.output_count, fit->summary.coefficients.dtype));
  points = placed(points);
  CHECK_OK(skf_surrogate_predict(context, fit->surrogate, &points, 0, &values, NULL));
  return fetched(values);
}
