/* Where to sample: the laws that points follow, their weights, and what those guarantee. */
#include <stdlib.h>

#include "core/numbers.h"
#include "support/spaces.h"

static skf_distortion judge(const skf_space *space, skf_samples design) {
  return spectrum_of(basis_at(space, design.points, NULL), design.weights);
}

static double squared_row(skf_matrix a, int64_t row) {
  return pow(frobenius_norm(skf_row_range(a, row, 1)), 2);
}

TEST(christoffel_draws_meet_the_planned_counts) {
  skf_space space = space_of(NULL, 1, 39);
  int64_t practical;
  CHECK_OK(skf_plan_points(context, &space, NULL, &practical));
  CHECK(practical == 535);
  int trials = (int)skf_min(effort() * (backend == TEST_EMULATED ? 3 : 20), 100), stable[2] = {0};
  double distortions[100];
  for (int trial = 0; trial < trials; trial++) {
    skf_points_options options = {.seed = trial};
    distortions[trial] = judge(&space, design_of(&space, 2730, options)).distortion;
    stable[0] += judge(&space, design_of(&space, 535, options)).smallest >= 0.18;
    options.sampling = SKF_SAMPLING_INPUTS;
    stable[1] += judge(&space, design_of(&space, 535, options)).smallest >= 0.18;
    free_matrices();
  }
  qsort(distortions, trials, sizeof *distortions, skf_by_first_double);
  CHECK_AT_MOST(distortions[trials / 2], 0.5);
  CHECK(stable[0] >= 0.9 * trials);
  CHECK(trials < 20 || stable[1] < 0.7 * trials);
}

/* The weighted Gram matrix tends to the identity only if every factor's square is drawn rightly.
 * Under the law itself, every factor but the first has mean 0. */
TEST(every_law_is_drawn_exactly) {
  const skf_input extremes[] = {{"spiked", {0.05, 0.3}, SKF_LAW_BETA, 0},
                                {"narrow", {900, 4000}, SKF_LAW_BETA, 0},
                                {"steep", {0.2, 1}, SKF_LAW_GAMMA, 0},
                                {"far", {1e5, 1}, SKF_LAW_GAMMA, 0}};
  int64_t count = effort() * (backend == TEST_EMULATED ? 3000 : 30000);
  for (int j = 0; j < LAW_COUNT + 4; j++)
    for (int degree = 2; degree <= 20; degree += 18) {
      const skf_input *input = j < LAW_COUNT ? &every_law[j] : &extremes[j - LAW_COUNT];
      describe_case("%s, degree %d", input->name, degree);
      skf_space space = space_of(input, 1, input->law == SKF_LAW_PERIODIC ? degree / 2 : degree);
      double expected = sqrt((degree + 1.0) / (double)count);
      skf_samples design = design_of(&space, count, (skf_points_options){.seed = j});
      CHECK_AT_MOST(judge(&space, design).distortion, 3.5 * expected);
      design = design_of(&space, count, (skf_points_options){.sampling = SKF_SAMPLING_INPUTS});
      space.degree = 2;
      skf_matrix means = product_of(skf_transposed(design.weights),
                                    skf_col_range(basis_at(&space, design.points, NULL), 1, 2));
      CHECK_AT_MOST(frobenius_norm(means), 4 / sqrt((double)count));
      free_matrices();
    }
}

TEST_EVERY_LEVEL(weights_are_the_christoffel_function_on_every_back_end) {
  skf_space space = space_of(every_law, LAW_COUNT, 2);
  skf_points_options options = {.size = sizeof options, .seed = 5};
  skf_samples design = design_of(&space, 3001, options);
  skf_matrix a = basis_at(&space, design.points, NULL);
  for (int64_t i = 0; i < a.rows; i++) {
    double product = 3001 * creal(skf_get(design.weights, i, 0)) * squared_row(a, i);
    if (!CHECK_AT_MOST(fabs(product / (double)a.cols - 1), 1e-13)) break;
  }
  CHECK_AT_MOST(spectrum_of(a, design.weights).distortion, 0.35);

  skf_context *cpu;
  skf_matrix points = padded_matrix(500, LAW_COUNT, SKF_FLOAT64, SKF_ROW_MAJOR, 2);
  skf_matrix weights = padded_matrix(500, 1, SKF_FLOAT64, SKF_ROW_MAJOR, 1);
  skf_context_options on_cpu = {.size = sizeof on_cpu, .device = SKF_DEVICE_CPU};
  CHECK_OK(skf_context_create(&on_cpu, &cpu));
  for (int turn = 0; turn < 2; turn++) {
    CHECK_OK(skf_choose_points(turn ? cpu : context, &space, &options, &points, &weights, NULL));
    CHECK_AT_MOST(relative_error(points, skf_row_range(design.points, 0, 500)), 1e-12);
  }
  skf_context_destroy(cpu);
}

/* On a GPU, the factors of so high a degree outgrow shared memory. */
TEST(weights_hold_at_the_highest_degree) {
  skf_space space = space_of(NULL, 1, SKF_MOST_BASIS_DEGREE);
  skf_samples design = design_of(&space, 40, (skf_points_options){0});
  skf_matrix a = basis_at(&space, design.points, NULL);
  for (int64_t i = 0; i < a.rows; i++) {
    double product = 40 * creal(skf_get(design.weights, i, 0)) * squared_row(a, i);
    CHECK_AT_MOST(fabs(product / (double)a.cols - 1), 1e-13);
  }
}

TEST(arcsine_points_are_weighted_for_each_bounded_law) {
  const skf_input inputs[] = {every_law[0], every_law[1], every_law[5], every_law[6]};
  skf_space space = space_of(inputs, 4, 2);
  skf_points_options options = {.size = sizeof options, .sampling = SKF_SAMPLING_ARCSINE};
  CHECK_AT_MOST(judge(&space, design_of(&space, 20000, options)).distortion, 0.15);
  int64_t count;
  space = space_of(NULL, 1, 39); /* its variation is about 2 n, and n^2 for even points */
  CHECK_OK(skf_plan_points(context, &space, &options, &count));
  CHECK(count > 1.9 * 535 && count < 2 * 535);
  options.sampling = SKF_SAMPLING_INPUTS;
  CHECK_OK(skf_plan_points(context, &space, &options, &count));
  CHECK_AT_MOST(fabs((double)count - 2 * 1600 * log(40 / 0.05)), 1);
  space = space_of(every_law, 3, 1);
  CHECK_STATUS(skf_plan_points(context, &space, &options, &count), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("give a count");
  options.sampling = SKF_SAMPLING_ARCSINE;
  CHECK_STATUS(skf_plan_points(context, &space, &options, &count), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("needs bounded inputs");
}

TEST(a_pool_covers_an_irregular_domain) {
  bool small = backend == TEST_EMULATED && effort() == 1;
  int64_t size = 0, candidates = small ? 1500 : 20000, count = small ? 500 : 6903;
  skf_matrix pool = new_matrix(candidates, 2, SKF_FLOAT64);
  for (int64_t i = 0; i < candidates; i++) {
    double x = 2 * random_uniform() - 1, y = 2 * random_uniform() - 1;
    skf_set(pool, size, 0, x);
    skf_set(pool, size, 1, y);
    size += hypot(x, y) > 0.5 && hypot(x, y) < 1;
  }
  pool.rows = size;
  skf_space space = space_of(NULL, 2, small ? 3 : 12);
  int64_t *rows = new_matrix(count, 1, SKF_FLOAT64).data;
  skf_samples design =
      design_of(&space, count, (skf_points_options){.pool = &pool, .pool_rows = rows});

  /* Phi is the number of terms exactly if each draw weighs n / (m N leverage). */
  skf_matrix a = basis_at(&space, pool, NULL), leverage = new_matrix(size, 1, SKF_FLOAT64);
  CHECK_OK(skf_scores(context, &a, NULL, &leverage, NULL));
  double draws = 0;
  for (int64_t i = 0; i < design.points.rows; i++) {
    double times = creal(skf_get(design.weights, i, 0) * skf_get(leverage, rows[i], 0)) *
                   (double)(count * size) / (double)a.cols;
    draws += times;
    if (!CHECK_AT_MOST(fabs(times - round(times)), 1e-6)) break;
    if (!CHECK(skf_get(design.points, i, 1) == skf_get(pool, rows[i], 1))) break;
  }
  CHECK_AT_MOST(fabs(draws - (double)count), 1e-3);

  design.values = converted(skf_col_range(design.points, 0, 1), SKF_FLOAT64, SKF_COLUMN_MAJOR, 0);
  test_fit fit = fit_surrogate(&space, design, (skf_surrogate_options){.pool = &pool});
  if (!CHECK_FITTED(fit)) return;
  CHECK_AT_MOST(fit.summary.distortion, 0.6);
  double mean = 0, square = pow(frobenius_norm(skf_col_range(pool, 0, 1)), 2) / (double)size;
  for (int64_t i = 0; i < size; i++) mean += creal(skf_get(pool, i, 0)) / (double)size;
  CHECK_AT_MOST(fabs(fit.summary.outputs->mean[0] - mean), 1e-12);
  CHECK_AT_MOST(fabs(fit.summary.outputs->variance - (square - mean * mean)), 1e-12);
  CHECK(isnan(fit.summary.outputs->sobol_total[0]));

  pool.rows = 100;
  design = design_of(&space, 150, (skf_points_options){.pool = &pool});
  CHECK(design.points.rows == 100 && relative_error(design.points, pool) == 0);
}

TEST(added_points_share_one_density_with_the_old) {
  skf_space low = space_of(every_law, 2, 2), high = space_of(every_law, 2, 6);
  skf_samples first = design_of(&low, 40, (skf_points_options){.sampling = SKF_SAMPLING_INPUTS});
  skf_samples second = design_of(&low, 100, (skf_points_options){.existing = &first.points});
  skf_points_options options = {.existing = &second.points, .existing_weights = &second.weights};
  skf_samples third = design_of(&high, 400, options);
  CHECK(relative_error(skf_row_range(third.points, 0, 100), second.points) == 0);
  skf_matrix of_low = basis_at(&low, third.points, NULL);
  skf_matrix of_high = basis_at(&high, third.points, NULL);
  for (int64_t i = 0; i < 400; i++) {
    double density = 40 + 60 * squared_row(of_low, i) / 6 + 300 * squared_row(of_high, i) / 28;
    if (!CHECK_AT_MOST(cabs(skf_get(third.weights, i, 0) * density - 1), 1e-10)) break;
  }

  /* A density that is not in the space's reach: the designs are averaged. */
  options = (skf_points_options){.existing = &third.points, .existing_weights = &third.weights};
  skf_samples fourth = design_of(&low, 1000, options);
  CHECK_AT_MOST(cabs(skf_get(fourth.weights, 7, 0) / skf_get(third.weights, 7, 0) - 0.4), 1e-15);
  CHECK_AT_MOST(judge(&low, fourth).distortion, 0.3);
}
