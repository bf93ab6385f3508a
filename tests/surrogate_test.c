/* Every kind of sample recovers a function of the space, and every fault is named. */
#include "support/spaces.h"
#include "support/starve.h"

static const skf_surrogate_options plain = {0};

static skf_samples samples_of(const skf_space *space, int64_t count, skf_matrix coefficients) {
  skf_samples samples = design_of(space, count, (skf_points_options){0});
  samples.values = product_of(basis_at(space, samples.points, NULL), coefficients);
  return samples;
}

static skf_matrix gradients_of(const skf_space *space, skf_matrix points, skf_matrix coefficients) {
  int64_t inputs = space->input_count;
  skf_matrix all = new_matrix(points.rows, coefficients.cols * inputs, coefficients.dtype);
  for (int64_t j = 0; j < inputs; j++) {
    int32_t orders[LAW_COUNT] = {0};
    orders[j] = 1;
    skf_matrix slopes = product_of(basis_at(space, points, orders), coefficients);
    for (int64_t output = 0; output < slopes.cols; output++)
      for (int64_t i = 0; i < points.rows; i++)
        skf_set(all, i, output * inputs + j, skf_get(slopes, i, output));
  }
  return all;
}

static void check_recovered(test_fit fit, skf_matrix coefficients, double tolerance) {
  if (CHECK_FITTED(fit))
    CHECK_AT_MOST(relative_error(fit.summary.coefficients, coefficients), tolerance);
}

TEST_EVERY_LEVEL(values_of_any_form_are_recovered_and_predicted) {
  skf_space space = space_of(every_law, LAW_COUNT, 2);
  context->tuning.budget = 64 << 10; /* several blocks */
  for (skf_dtype dtype = 0; dtype <= SKF_COMPLEX64; dtype++) {
    int64_t outputs = dtype == SKF_FLOAT64 ? 37 : dtype == SKF_COMPLEX128 ? 5 : 1;
    skf_layout layout = dtype % 3 ? SKF_COLUMN_MAJOR : SKF_ROW_MAJOR;
    double tolerance = skf_is_single(dtype) ? 1e-6 : 1e-13;
    describe_case("%s", skf_dtype_name(dtype));
    skf_matrix truth = random_matrix(count_terms(&space), outputs, skf_work_dtype(dtype));
    skf_samples samples = samples_of(&space, 301, truth);
    samples.values = converted(samples.values, dtype, layout, 2);
    test_fit fit = fit_surrogate(&space, samples, plain);
    check_recovered(fit, truth, tolerance);
    if (!fit.surrogate) return;
    CHECK_AT_MOST(fit.summary.whole.loo_error, tolerance * frobenius_norm(truth));
    CHECK_AT_MOST(relative_error(predictions_of(&fit, samples.points), samples.values), tolerance);
    skf_matrix slopes = padded_matrix(301, outputs * LAW_COUNT, dtype, layout, 1);
    CHECK_OK(skf_surrogate_predict(context, fit.surrogate, &samples.points, 0, NULL, &slopes));
    CHECK_AT_MOST(relative_error(slopes, gradients_of(&space, samples.points, truth)), tolerance);
  }
}

TEST(gradients_stand_in_for_samples) {
  skf_space space = space_of(every_law, LAW_COUNT, 2);
  skf_matrix truth = random_matrix(count_terms(&space), 3, SKF_COMPLEX128);
  skf_samples samples = samples_of(&space, 24, truth);
  CHECK_STATUS(fit_surrogate(&space, samples, plain).status, SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("too few samples: 24 points cannot determine 44 terms");
  samples.gradients = gradients_of(&space, samples.points, truth);
  check_recovered(fit_surrogate(&space, samples, plain), truth, 1e-13);
  for (int64_t i = 0; i < 24; i++)
    for (int64_t j = 0; j < LAW_COUNT; j++) {
      if (i % 3 == 0 || j == 2) skf_set(samples.gradients, i, j, NAN);
      if ((i + j) % 4 == 0) skf_set(samples.gradients, i, 2 * (int64_t)LAW_COUNT + j, NAN);
    }
  check_recovered(fit_surrogate(&space, samples, plain), truth, 1e-12);
}

/* u_xx + x u_xy + 3 u_y + 2 u, with too few values to fit alone. */
TEST(equations_mix_with_values) {
  const int32_t orders[] = {2, 0, 1, 1, 0, 1, 0, 0};
  const skf_input inputs[] = {{"x", {1, 3}, SKF_LAW_UNIFORM, 0}, every_law[SKF_LAW_LOGNORMAL]};
  skf_space space = space_of(inputs, 2, 5);
  skf_matrix truth = random_matrix(21, 2, SKF_FLOAT64);
  skf_samples samples = samples_of(&space, 12, truth);
  skf_samples inside = design_of(&space, 60, (skf_points_options){.seed = 1});
  skf_equations equations = {inside.points, zero_matrix(60, 2, SKF_FLOAT64), inside.weights,
                             new_matrix(60, 4, SKF_FLOAT64), orders};
  for (int64_t part = 0; part < 4; part++) {
    skf_matrix values = product_of(basis_at(&space, inside.points, orders + 2 * part), truth);
    for (int64_t i = 0; i < 60; i++) {
      const double coefficients[] = {1, creal(skf_get(inside.points, i, 0)), 3, 2};
      skf_set(equations.coefficients, i, part, coefficients[part]);
      for (int col = 0; col < 2; col++)
        skf_set(equations.values, i, col,
                skf_get(equations.values, i, col) + coefficients[part] * skf_get(values, i, col));
    }
  }
  equations.points = placed(equations.points);
  samples.equation_count = 1;
  samples.equations = &equations;
  check_recovered(fit_surrogate(&space, samples, plain), truth, 1e-12);
}

static int exponentials(void *user, const skf_matrix *points, const int32_t *orders,
                        const skf_matrix *values, void *stream) {
  (void)stream;
  for (int64_t i = 0; i < points->rows; i++)
    for (int k = 0; k < values->cols; k++)
      skf_set(*values, i, k, pow(k, orders ? orders[0] : 0) * cexp(k * skf_get(*points, i, 0)));
  return user ? *(int *)user : 0;
}

TEST(features_and_functions_fit_too) {
  skf_space spaces[2] = {space_of(every_law, LAW_COUNT - 1, 0), space_of(NULL, 1, 0)};
  spaces[0].kind = SKF_BASIS_FEATURES;
  spaces[0].terms = 9;
  spaces[1].kind = SKF_BASIS_FUNCTION;
  spaces[1].terms = 4;
  spaces[1].function = exponentials;
  skf_samples samples;
  for (skf_space *space = spaces; space < spaces + 2; space++) {
    skf_matrix truth = random_matrix(space->terms, 1, SKF_FLOAT64);
    samples = design_of(space, 60, (skf_points_options){.sampling = backend == TEST_CPU ? 0 : 2});
    samples.values = product_of(basis_at(space, samples.points, NULL), truth);
    samples.gradients = gradients_of(space, samples.points, truth);
    test_fit fit = fit_surrogate(space, samples, plain);
    check_recovered(fit, truth, 1e-12);
    if (!fit.surrogate) return;
    CHECK_AT_MOST(relative_error(predictions_of(&fit, samples.points), samples.values), 1e-13);
    double complex total = 0;
    for (int64_t i = 0; i < samples.weights.rows; i++) total += skf_get(samples.weights, i, 0);
    skf_matrix sum = product_of(skf_transposed(samples.weights), samples.values);
    CHECK_AT_MOST(cabs(fit.summary.outputs->mean[0] - skf_get(sum, 0, 0) / total), 1e-12);
    CHECK(isnan(fit.summary.outputs->sobol_first[0]));
  }
  spaces[1].user = &(int){7};
  CHECK_STATUS(fit_surrogate(&spaces[1], samples, plain).status, SKF_CALLBACK_FAILED);
}

/* Forwards to a built-in basis through another context, on the same stream. */
typedef struct {
  skf_context *ctx;
  skf_space space;
} forwarder;

static int on_the_device(void *user, const skf_matrix *points, const int32_t *orders,
                         const skf_matrix *values, void *stream) {
  const forwarder *to = user;
  skf_matrix written = *values;
  CHECK(points->memory == SKF_DEVICE && values->memory == SKF_DEVICE);
  CHECK(stream == context->options.stream);
  return (int)skf_evaluate_basis(to->ctx, &to->space, points, orders, &written);
}

TEST(a_function_may_work_in_device_memory) {
  if (backend == TEST_CPU) {
    skip_test("the CPU has no device memory");
    return;
  }
  forwarder to = {test_context((skf_context_options){0}), space_of(every_law, 2, 2)};
  skf_space space = space_of(every_law, 2, 0);
  space.kind = SKF_BASIS_FUNCTION;
  space.terms = 6;
  space.function = on_the_device;
  space.user = &to;
  space.function_memory = SKF_DEVICE;
  skf_matrix truth = random_matrix(6, 1, SKF_FLOAT64);
  skf_set(truth, 2, 0, 0);
  skf_samples samples = samples_of(&to.space, 30, truth);
  samples.gradients = gradients_of(&to.space, samples.points, truth);
  CHECK(same_bytes(basis_at(&space, samples.points, NULL),
                   basis_at(&to.space, samples.points, NULL)));
  for (int sparse = 0; sparse < 2; sparse++) {
    test_fit fit = fit_surrogate(&space, samples, (skf_surrogate_options){.sparse = sparse});
    check_recovered(fit, truth, 1e-13);
    if (!fit.surrogate) break;
    skf_matrix values = new_matrix(30, 1, SKF_FLOAT64); /* like the points, on the host */
    CHECK_OK(skf_surrogate_predict(context, fit.surrogate, &samples.points, 0, &values, NULL));
    CHECK_AT_MOST(relative_error(values, samples.values), 1e-13);
  }
  skf_context_destroy(to.ctx);
}

TEST(the_degree_of_a_polynomial_is_found) {
  skf_space space = space_of(every_law, 3, 4), any = space_of(every_law, 3, 0);
  skf_matrix truth = random_matrix(35, 2, SKF_FLOAT64);
  for (int term = 1; term < 20; term++) skf_set(truth, term, 0, 0);
  for (int term = 1; term < 35; term++) skf_set(truth, term, 1, term < 4 ? 1e9 : 0);
  skf_samples samples = samples_of(&space, 200, truth);
  test_fit fit = fit_surrogate(&any, samples, (skf_surrogate_options){.auto_degree = 1});
  if (CHECK_FITTED(fit) && CHECK(fit.summary.degree == 4)) check_recovered(fit, truth, 1e-13);
  fit = fit_surrogate(&any, samples, (skf_surrogate_options){.auto_degree = 1, .most_degree = 2});
  CHECK(fit.summary.degree == 1 || fit.summary.degree == 2);
}

TEST(a_sparse_fit_takes_more_terms_than_samples) {
  skf_space space = space_of(NULL, 6, 4);
  skf_matrix truth = zero_matrix(210, 2, SKF_COMPLEX128);
  for (int64_t term = 0; term < 210; term += 30)
    for (int col = 0; col < 2; col++) skf_set(truth, term, col, random_normal(SKF_COMPLEX128));
  skf_samples samples = samples_of(&space, 70, truth), fresh = samples_of(&space, 200, truth);
  skf_matrix mass = listed_matrix(2, 2, (double[]){2, 1, 1, 3});
  const skf_surrogate_options ways[] = {
      {.sparse = 1}, {.sparse = 1, .sparsity = 6}, {.sparse = 1, .mass = &mass}};
  for (int way = 0; way < (backend == TEST_EMULATED ? 1 : 3); way++) {
    test_fit fit = fit_surrogate(&space, samples, ways[way]);
    if (!CHECK_FITTED(fit)) return;
    CHECK(fit.summary.terms == 210 && fit.summary.space.terms == 7);
    CHECK_AT_MOST(relative_error(predictions_of(&fit, fresh.points), fresh.values), 1e-13);
  }
}

TEST(more_outputs_than_samples_share_their_terms) {
  skf_space space = space_of(NULL, 3, 4);
  skf_matrix truth = zero_matrix(35, 30, SKF_FLOAT64);
  for (int col = 0; col < 30; col++) skf_set(truth, col % 3 ? 5 : 22, col, col + 1);
  skf_samples samples = samples_of(&space, 25, truth);
  test_fit fit = fit_surrogate(&space, samples, (skf_surrogate_options){.sparse = 1});
  if (CHECK_FITTED(fit)) CHECK(fit.summary.space.terms == 3 && fit.summary.whole.loo_error < 1e-12);
}

TEST(many_outputs_are_predicted_in_either_layout) {
  skf_space space = space_of(every_law, 2, 2);
  skf_samples samples = samples_of(&space, 20, random_matrix(6, 11, SKF_FLOAT64));
  test_fit fit = fit_surrogate(&space, samples, plain);
  for (int layout = 0; layout < 2 && CHECK_FITTED(fit); layout++) {
    skf_matrix values = padded_matrix(20, 11, SKF_FLOAT64, layout, 3);
    CHECK_OK(skf_surrogate_predict(context, fit.surrogate, &samples.points, 0, &values, NULL));
    CHECK_AT_MOST(relative_error(values, samples.values), 1e-13);
  }
}

TEST(the_mass_matrix_governs_which_terms_are_kept) {
  skf_space space = space_of(NULL, 4, 2);
  skf_matrix truth = zero_matrix(15, 2, SKF_FLOAT64);
  skf_set(truth, 1, 0, 1);
  skf_set(truth, 2, 1, 1);
  skf_samples samples = samples_of(&space, 40, truth);
  for (int heavy = 0; heavy < 2; heavy++) {
    skf_matrix mass = listed_matrix(2, 1, (double[]){heavy ? 1e-3 : 1, heavy ? 1 : 1e-3});
    test_fit fit = fit_surrogate(
        &space, samples, (skf_surrogate_options){.sparse = 1, .sparsity = 1, .mass = &mass});
    if (CHECK_FITTED(fit) && CHECK(fit.summary.space.terms == 2))
      CHECK(fit.summary.space.indices[4 + heavy] == 1);
  }
}

static void check_refused(const skf_space *space, skf_samples samples,
                          skf_surrogate_options options, const char *words) {
  test_fit fit = fit_surrogate(space, samples, options);
  CHECK(!fit.surrogate && (fit.status == SKF_INVALID_ARGUMENT || fit.status == SKF_NON_FINITE));
  CHECK_MESSAGE(words);
}

TEST(faults_in_the_samples_are_named) {
  skf_space space = space_of(every_law, 2, 2);
  skf_matrix truth = random_matrix(6, 3, SKF_FLOAT64);
  skf_samples samples = samples_of(&space, 20, truth);
  skf_set(samples.values, 4, 2, NAN);
  check_refused(&space, samples, plain, "row 4 has no finite value for the output y2");
  skf_surrogate_options options = {.drop_failed = 1};
  test_fit fit = fit_surrogate(&space, samples, options);
  check_recovered(fit, truth, 1e-13);
  CHECK(fit.summary.rows_used == 19 && fit.summary.rows_dropped == 1);

  const double indefinite[] = {1, 0.8, 0, 0.8, 1, 0.8, 0, 0.8, 1};
  const double singular[] = {1, -1, 0, -1, 2, -1, 0, -1, 1}, upper[] = {2, 1, 0, 0, 2, 1, 0, 0, 2};
  const double *const masses[] = {indefinite, singular, upper};
  for (int i = 0; i < 6; i++) {
    skf_matrix dense = listed_matrix(3, 3, masses[i / 2]);
    skf_csr sparse = {.offsets = (int32_t[]){0, 3, 6, 9},
                      .columns = (int32_t[]){0, 1, 2, 0, 1, 2, 0, 1, 2},
                      .values = masses[i / 2],
                      .rows = 3,
                      .cols = 3,
                      .entries = 9};
    skf_surrogate_options with_mass = {
        .drop_failed = 1, .mass = i % 2 ? &dense : NULL, .sparse_mass = i % 2 ? NULL : &sparse};
    check_refused(&space, samples, with_mass, i < 4 ? "not positive definite" : "not symmetric");
  }

  skf_set(samples.weights, 9, 0, -1);
  check_refused(&space, samples, options, "row 9 of the weights is -1");
  skf_set(samples.weights, 9, 0, 1);
  skf_set(samples.points, 11, 0, 501);
  check_refused(&space, samples, options, "row 11 of the samples has uniform = 501, outside");
  for (int64_t i = 0; i < 40; i++)
    skf_set(samples.points, i / 2, i % 2, 1e-3 * (1 + floor((double)i / 10)));
  check_refused(&space, samples, options, "4 points");
}

TEST(a_saved_surrogate_predicts_the_same_bits) {
  skf_space spaces[2] = {space_of(every_law, LAW_COUNT, 1), space_of(every_law, 3, 0)};
  spaces[1].kind = SKF_BASIS_FEATURES;
  spaces[1].terms = 9;
  for (int kind = 0; kind < 2; kind++) {
    skf_samples samples = design_of(&spaces[kind], 40, (skf_points_options){.sampling = 2});
    samples.values = random_matrix(40, 2, kind ? SKF_FLOAT64 : SKF_COMPLEX128);
    test_fit fit = fit_surrogate(&spaces[kind], samples, plain), loaded = fit;
    skf_model_file *written, *read;
    const char *text;
    if (!CHECK_FITTED(fit) || !CHECK_OK(skf_surrogate_to_file(context, fit.surrogate, &written)))
      return;
    CHECK_OK(skf_model_file_text(context, written, &text));
    CHECK_OK(skf_model_file_parse(context, text, strlen(text), &read));
    if (CHECK_OK(skf_surrogate_from_file(context, read, &loaded.surrogate))) {
      CHECK_OK(skf_surrogate_describe(context, loaded.surrogate, &loaded.summary));
      CHECK(same_bytes(predictions_of(&loaded, samples.points),
                       predictions_of(&fit, samples.points)));
      CHECK(loaded.summary.outputs[1].loo_error == fit.summary.outputs[1].loo_error);
    }
    skf_surrogate_destroy(loaded.surrogate);
    skf_model_file_destroy(written);
    skf_model_file_destroy(read);
  }
}

static skf_status design_fit_and_predict(skf_context *ctx, void *user) {
  skf_samples samples = *(skf_samples *)user;
  skf_space space = space_of(NULL, 1, 1);
  skf_surrogate *surrogate = NULL;
  double predicted[6];
  skf_matrix values = skf_view(predicted, 6, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_status status = skf_choose_points(ctx, &space, NULL, &samples.points, &samples.weights, NULL);
  if (status == SKF_OK) status = skf_surrogate_fit(ctx, &space, &samples, NULL, &surrogate);
  if (status == SKF_OK)
    status = skf_surrogate_predict(ctx, surrogate, &samples.points, 0, &values, NULL);
  skf_surrogate_destroy(surrogate);
  return status;
}

TEST(any_allocation_may_fail) {
  skf_space space = space_of(NULL, 1, 1);
  skf_samples samples = samples_of(&space, 6, random_matrix(2, 1, SKF_FLOAT64));
  check_allocation_failures(design_fit_and_predict, &samples);
}
