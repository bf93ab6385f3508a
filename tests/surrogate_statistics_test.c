/* Moments, Sobol indices, stability and leave-one-out errors, against closed forms and refits. */
#include "support/spaces.h"

static const skf_surrogate_options plain = {0};

static skf_matrix values_of(double (*function)(const double *), skf_matrix points) {
  skf_matrix rows = converted(points, SKF_FLOAT64, SKF_ROW_MAJOR, 0);
  skf_matrix values = new_matrix(points.rows, 1, SKF_FLOAT64);
  for (int64_t i = 0; i < points.rows; i++)
    skf_set(values, i, 0, function(skf_address(rows, i, 0)));
  return values;
}

static double ishigami(const double *x) {
  return sin(x[0]) * (1 + 0.1 * pow(x[2], 4)) + 7 * pow(sin(x[1]), 2);
}

static const skf_input ishigami_inputs[] = {
    {.parameters = {-M_PI, M_PI}}, {.parameters = {-M_PI, M_PI}}, {.parameters = {-M_PI, M_PI}}};

static double borehole(const double *x) {
  double drag = log(x[1] / x[0]) * (1 + x[2] / x[4]) + 2 * x[6] * x[2] / (x[0] * x[0] * x[7]);
  return 2 * M_PI * x[2] * (x[3] - x[5]) / drag;
}

static const skf_input borehole_inputs[] = {
    {.parameters = {0.05, 0.15}}, {.parameters = {100, 50000}}, {.parameters = {63070, 115600}},
    {.parameters = {990, 1110}},  {.parameters = {63.1, 116}},  {.parameters = {700, 820}},
    {.parameters = {1120, 1680}}, {.parameters = {9855, 12045}}};

static double error_elsewhere(const test_fit *fit, const skf_space *space,
                              double (*function)(const double *)) {
  skf_points_options options = {.seed = 99, .sampling = SKF_SAMPLING_INPUTS};
  skf_matrix points = design_of(space, 20000, options).points, truth = values_of(function, points);
  return relative_error(predictions_of(fit, points), truth) * frobenius_norm(truth) / sqrt(20000);
}

/* A weight of 0 leaves a run out, but would change the weights of the other gradients if only some
 * runs had them. */
static void check_refits(const skf_space *space, skf_samples samples, skf_matrix left_out,
                         int count) {
  for (int64_t i = 0; i < count; i++) {
    skf_samples others = samples;
    others.weights = converted(samples.weights, SKF_FLOAT64, SKF_COLUMN_MAJOR, 0);
    skf_set(others.weights, i, 0, 0);
    test_fit fit = fit_surrogate(space, others, plain);
    if (!CHECK_FITTED(fit)) return;
    double complex refitted = skf_get(predictions_of(&fit, samples.points), i, 0);
    CHECK_AT_MOST(cabs(skf_get(left_out, i, 0) - refitted),
                  1e-6 * cabs(skf_get(samples.values, i, 0) - refitted));
  }
}

static void check_study(skf_space space, double (*function)(const double *), const double *first,
                        const double *total) {
  skf_samples samples = design_of(&space, 4 * count_terms(&space), (skf_points_options){0});
  samples.values = values_of(function, samples.points);
  skf_matrix left_out = placed(new_matrix(samples.values.rows, 1, SKF_FLOAT64));
  test_fit fit = fit_surrogate(&space, samples, (skf_surrogate_options){.left_out = &left_out});
  if (!CHECK_FITTED(fit)) return;
  for (int j = 0; j < space.input_count; j++) {
    CHECK_AT_MOST(fabs(fit.summary.outputs->sobol_first[j] - first[j]), 0.003);
    CHECK_AT_MOST(fabs(fit.summary.outputs->sobol_total[j] - total[j]), 0.003);
  }
  double ratio = fit.summary.outputs->loo_error / error_elsewhere(&fit, &space, function), sum = 0;
  CHECK(ratio > 0.6 && ratio < 1.6);
  for (int64_t i = 0; i < samples.weights.rows; i++) sum += creal(skf_get(samples.weights, i, 0));
  skf_distortion exact = spectrum_of(basis_at(&space, samples.points, NULL), samples.weights);
  CHECK_AT_MOST(fabs(fit.summary.stability * sum / exact.smallest - 1), 0.02);
  CHECK_AT_MOST(fabs((fit.summary.distortion + 1) * sum / exact.largest - 1), 0.02);
  check_refits(&space, samples, fetched(left_out), backend == TEST_EMULATED ? effort() > 1 : 5);
}

TEST(ishigami_has_its_closed_form_indices) {
  if (backend == TEST_EMULATED && effort() == 1) return skip_test("needs SKETCHFIT_EFFORT");
  check_study(space_of(ishigami_inputs, 3, 10), ishigami, (double[]){0.3139, 0.4424, 0},
              (double[]){0.5576, 0.4424, 0.2437});
}

TEST(the_borehole_has_its_indices_by_quadrature) {
  check_study(space_of(borehole_inputs, 8, 3), borehole,
              (double[]){0.8289, 0, 0, 0.0414, 0, 0.0414, 0.0393, 0.0095},
              (double[]){0.8668, 0, 0, 0.0541, 0, 0.0541, 0.0521, 0.0127});
}

TEST(chosen_models_report_an_honest_error) {
  if (backend == TEST_EMULATED && effort() == 1) return skip_test("needs SKETCHFIT_EFFORT");
  skf_space space = space_of(ishigami_inputs, 3, 12);
  for (int sparse = 0; sparse < 2; sparse++) {
    skf_samples samples = design_of(&space, sparse ? 150 : 500, (skf_points_options){0});
    samples.values = values_of(ishigami, samples.points);
    skf_surrogate_options options = {.sparse = sparse, .auto_degree = !sparse};
    test_fit fit = fit_surrogate(&space, samples, options);
    if (!CHECK_FITTED(fit)) return;
    double error = error_elsewhere(&fit, &space, ishigami);
    CHECK_AT_MOST(error, 0.03);
    CHECK_AT_MOST(error, 1.6 * fit.summary.outputs->loo_error);
    CHECK_AT_MOST(fit.summary.outputs->loo_error, 0.05);
  }
}

TEST(a_point_is_left_out_with_its_gradient_and_its_repeats) {
  skf_space space = space_of(every_law + 3, 3, 3);
  skf_samples samples = design_of(&space, 30, (skf_points_options){0});
  samples.values = random_matrix(30, 1, SKF_FLOAT64);
  samples.gradients = random_matrix(30, 3, SKF_FLOAT64);
  skf_matrix left_out = new_matrix(30, 1, SKF_FLOAT64);
  skf_surrogate_options options = {.left_out = &left_out};
  CHECK_FITTED(fit_surrogate(&space, samples, options));
  check_refits(&space, samples, left_out, 3);

  samples.gradients.data = NULL;
  for (int j = 0; j < 3; j++) skf_set(samples.points, 29, j, skf_get(samples.points, 0, j));
  CHECK_FITTED(fit_surrogate(&space, samples, options));
  CHECK(skf_get(left_out, 29, 0) == skf_get(left_out, 0, 0));
  skf_set(samples.weights, 29, 0, 0);
  check_refits(&space, samples, left_out, 1);
  for (int i = 20; i < 29; i++) skf_set(samples.weights, i, 0, 0);
  test_fit fit = fit_surrogate(&space, samples, plain);
  if (CHECK_FITTED(fit)) CHECK(isinf(fit.summary.outputs->loo_error));
}

/* The first case has gradients at a quarter of its arcsine points, and the second every law. */
TEST(weighted_gradients_keep_the_basis_orthogonal) {
  bool small = backend == TEST_EMULATED && effort() == 1;
  int64_t count = small ? 2000 : 20000;
  for (int mixed = 0; mixed < 2; mixed++) {
    skf_space space = mixed ? space_of(every_law, LAW_COUNT, 1) : space_of(NULL, 2, small ? 2 : 6);
    skf_samples samples = design_of(&space, count, (skf_points_options){.sampling = !mixed});
    samples.values = zero_matrix(count, 1, SKF_FLOAT64);
    samples.gradients = new_matrix(count, space.input_count, SKF_FLOAT64);
    for (int64_t i = 0; i < count / 4; i++)
      for (int j = 0; j < space.input_count; j++) skf_set(samples.gradients, i, j, 0);
    test_fit fit = fit_surrogate(&space, samples, plain);
    if (CHECK_FITTED(fit)) CHECK_AT_MOST(fit.summary.distortion, mixed && !small ? 0.1 : 0.3);
  }
}

/* exp(t z) in linear elements on a graded mesh. Its mean squared norm is Shi(2) / 2 = 1.2508. */
TEST(norms_follow_the_mass_matrix) {
  enum { NODES = 101 };
  skf_space space = space_of(NULL, 1, 10);
  skf_samples samples = design_of(&space, 120, (skf_points_options){0});
  samples.values = new_matrix(120, NODES, SKF_FLOAT64);
  skf_matrix dense = zero_matrix(NODES, NODES, SKF_FLOAT64);
  skf_matrix lumped = zero_matrix(NODES, 1, SKF_FLOAT64);
  int32_t offsets[NODES + 1] = {0}, columns[3 * NODES], count = 0;
  double entries[3 * NODES];
  for (int node = 0; node < NODES; node++) {
    double z = pow(node / 100.0, 2);
    for (int64_t i = 0; i < 120; i++)
      skf_set(samples.values, i, node, cexp(z * skf_get(samples.points, i, 0)));
    double left = node ? z - pow((node - 1) / 100.0, 2) : 0;
    double right = node < 100 ? pow((node + 1) / 100.0, 2) - z : 0;
    const double row[] = {left / 6, (left + right) / 3, right / 6};
    for (int at = 0; at < 3; at++) {
      if (row[at] == 0) continue;
      skf_set(dense, node, columns[count] = node - 1 + at, entries[count] = row[at]);
      count++;
    }
    offsets[node + 1] = count;
    skf_set(lumped, node, 0, (left + right) / 2);
  }
  skf_csr sparse = {offsets, columns, entries, NODES, NODES, count, 0, 0, SKF_HOST, 0};
  skf_matrix left_out = new_matrix(120, NODES, SKF_FLOAT64), placed_dense = placed(dense);
  const skf_surrogate_options ways[] = {
      {.mass = &placed_dense}, {.sparse_mass = &sparse}, {.mass = &lumped}};
  for (int way = 0; way < 3; way++) {
    test_fit fit = fit_surrogate(&space, samples, ways[way]);
    if (!CHECK_FITTED(fit)) return;
    skf_output_summary whole = fit.summary.whole;
    CHECK_AT_MOST(fabs(pow(whole.mean[0], 2) + whole.variance - 1.2508), 0.001);
    CHECK_AT_MOST(fabs(whole.sobol_total[0] - 1), 1e-15);
    CHECK(fit.summary.outputs[0].variance == 0 && isnan(fit.summary.outputs[0].sobol_total[0]));
  }

  space.degree = 3;
  skf_surrogate_options options = {.sparse_mass = &sparse, .left_out = &left_out};
  test_fit fit = fit_surrogate(&space, samples, options);
  for (int64_t at = 0; at < 120 * (int64_t)NODES; at++)
    ((double *)left_out.data)[at] -= ((double *)samples.values.data)[at];
  skf_matrix squares = product_of(product_of(left_out, dense), skf_transposed(left_out));
  double complex sum = 0, total = 0;
  for (int64_t i = 0; i < 120; i++) {
    sum += skf_get(samples.weights, i, 0) * skf_get(squares, i, i);
    total += skf_get(samples.weights, i, 0);
  }
  CHECK_AT_MOST(fabs(fit.summary.whole.loo_error / sqrt(creal(sum / total)) - 1), 1e-9);
}

TEST(a_narrow_input_far_from_zero_keeps_its_rank) {
  skf_input input = {"u", {50, 0.01}, SKF_LAW_NORMAL, 0};
  skf_space space = space_of(&input, 1, 8);
  skf_samples samples = {.points = new_matrix(200, 1, SKF_FLOAT64),
                         .values = new_matrix(200, 1, SKF_FLOAT64)};
  for (int i = 0; i < 200; i++) {
    double z = -4 + 8.0 * i / 199;
    skf_set(samples.points, i, 0, 50 + 0.01 * z);
    skf_set(samples.values, i, 0, z + z * z);
  }
  test_fit fit = fit_surrogate(&space, samples, plain);
  if (!CHECK_FITTED(fit)) return;
  CHECK(fit.summary.rank == 9);
  CHECK_AT_MOST(fabs(fit.summary.outputs->mean[0] - 1), 1e-9);
  CHECK_AT_MOST(fabs(fit.summary.outputs->variance - 3), 1e-9);
}

TEST(sensitivities_are_never_rounding_noise) {
  enum { CONSTANT, ROUNDED, OFFSET, TINY, HUGE_ONE, FAINT, OUTPUTS };
  skf_space space = space_of(NULL, 3, 3);
  skf_samples samples = design_of(&space, 100, (skf_points_options){0});
  samples.values = new_matrix(100, OUTPUTS, SKF_FLOAT64);
  for (int64_t i = 0; i < 100; i++) {
    double a = creal(skf_get(samples.points, i, 0)), b = creal(skf_get(samples.points, i, 1));
    const double row[OUTPUTS] = {
        0.1, 1e6 * (pow(sin(a), 2) + pow(cos(a), 2)), 1e9 + a, 1e-200 * a, 1e200 * a, a + 1e-9 * b};
    for (int output = 0; output < OUTPUTS; output++)
      skf_set(samples.values, i, output, row[output]);
  }
  test_fit fit = fit_surrogate(&space, samples, plain);
  if (!CHECK_FITTED(fit)) return;
  for (int output = 0; output < OUTPUTS; output++) {
    describe_case("output %d", output);
    const skf_output_summary *of = &fit.summary.outputs[output];
    if (output <= ROUNDED) {
      CHECK(of->variance == 0 && isnan(of->sobol_first[0]) && isnan(of->sobol_total[2]));
      continue;
    }
    CHECK_AT_MOST(fabs(of->sobol_first[0] - 1), 1e-12);
    CHECK(of->sobol_first[2] == 0 && of->sobol_total[2] == 0);
    CHECK_AT_MOST(fabs(of->sobol_total[1] - (output == FAINT ? 1e-18 : 0)), 1e-23);
  }

  /* An input that was never varied leaves its effect open. */
  for (int64_t i = 0; i < 100; i++) skf_set(samples.points, i, 2, 0.3);
  fit = fit_surrogate(&space, samples, plain);
  if (!CHECK_STATUS(fit.status, SKF_RANK_DEFICIENT)) return;
  const skf_output_summary *of = &fit.summary.outputs[FAINT];
  CHECK(fit.summary.rank == 10 && fit.summary.stability == 0);
  CHECK(isnan(of->mean[0]) && isnan(of->variance) && isnan(of->sobol_total[0]));
  CHECK_AT_MOST(of->loo_error, 1e-13);
}
