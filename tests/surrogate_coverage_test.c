/* Samples that say too little of the inputs, or contradict their laws, give no silent numbers. */
#include <string.h>

#include "support/spaces.h"

static const skf_surrogate_options choosers[] = {{.auto_degree = 1}, {.sparse = 1}};

static bool warns(const test_fit *fit, const char *words) {
  for (int64_t i = 0; i < fit->summary.warning_count; i++)
    if (strstr(fit->summary.warnings[i], words)) return true;
  return false;
}

static double entry(skf_matrix m, int64_t row, int64_t col) { return creal(skf_get(m, row, col)); }

/* x0 + 2 x1 x2^3, which on [-1, 1]^3 has variance 1/3 + 4/21. */
static skf_samples simulate(skf_matrix points) {
  skf_matrix values = new_matrix(points.rows, 1, SKF_FLOAT64);
  for (int64_t i = 0; i < points.rows; i++)
    skf_set(values, i, 0,
            entry(points, i, 0) + 2 * entry(points, i, 1) * pow(entry(points, i, 2), 3));
  return (skf_samples){.points = points, .values = values};
}

static skf_matrix from_laws(const skf_space *space, int64_t count) {
  return design_of(space, count, (skf_points_options){.sampling = SKF_SAMPLING_INPUTS}).points;
}

/* On two or three levels, higher odd polynomials are the linear one, with other variances. */
TEST(a_factorial_grid_gives_the_lowest_degrees) {
  skf_space space = space_of(NULL, 3, 5);
  skf_matrix points = new_matrix(48, 3, SKF_FLOAT64);
  for (int i = 0; i < 48; i++) {
    int levels[] = {i % 3, i / 3 % 2, i / 6};
    skf_set(points, i, 0, levels[0] - 1);
    skf_set(points, i, 1, 2 * levels[1] - 1);
    skf_set(points, i, 2, levels[2] / 3.5 - 1);
  }
  for (int i = 0; i < 2; i++) {
    test_fit fit = fit_surrogate(&space, simulate(points), choosers[i]);
    if (!CHECK_FITTED(fit)) continue;
    CHECK_AT_MOST(fabs(fit.summary.outputs->variance - 11.0 / 21), 1e-13);
    CHECK_AT_MOST(fabs(fit.summary.outputs->sobol_total[0] - 7.0 / 11), 1e-13);
    CHECK(fit.summary.warning_count == 0);
  }
}

TEST(an_input_that_never_varies_alone_has_no_known_effect) {
  skf_space space = space_of(NULL, 3, 4);
  skf_matrix points = from_laws(&space, 50);
  for (int tied = 0; tied < 2; tied++) {
    for (int64_t i = 0; i < points.rows; i++)
      skf_set(points, i, 1, tied ? -entry(points, i, 0) : 0.5);
    for (int i = 0; i < (backend == TEST_CPU ? 2 : 1 - tied); i++) {
      describe_case("tied %d, sparse %d", tied, i);
      skf_samples samples = simulate(points);
      test_fit fit = fit_surrogate(&space, samples, choosers[i]);
      if (!CHECK_STATUS(fit.status, SKF_RANK_DEFICIENT)) continue;
      const skf_output_summary *of = fit.summary.outputs;
      CHECK(isnan(of->mean[0]) && isnan(of->variance) && isnan(of->sobol_total[1]));
      CHECK(warns(&fit, tied ? "x0 and x1 have a correlation of -1.00" : "x1 never varies"));
      CHECK_AT_MOST(relative_error(predictions_of(&fit, points), samples.values), 1e-9);
    }
  }
}

TEST(samples_are_compared_with_their_laws) {
  skf_space space = space_of(every_law, LAW_COUNT, 1);
  for (uint64_t seed = 0; seed < (uint64_t)trial_count(10, 1); seed++) {
    skf_samples samples = design_of(&space, 20 << seed % 8, (skf_points_options){.seed = seed});
    samples.values = zero_matrix(samples.points.rows, 1, SKF_FLOAT64);
    CHECK(fit_surrogate(&space, samples, (skf_surrogate_options){0}).summary.warning_count == 0);
  }
  skf_input inputs[] = {{"a", {10, 2}, SKF_LAW_NORMAL, 0}, {"b", {4, 0.5}, SKF_LAW_GAMMA, 0}};
  space = space_of(inputs, 2, 1);
  const char *words[] = {"which has 10 and 2;", "which has 2 and 1;", "a and b have a correlation"};
  for (int fault = 0; fault < 3; fault++) {
    skf_samples samples = {.points = from_laws(&space, 200),
                           .values = zero_matrix(200, 1, SKF_FLOAT64)};
    for (int64_t i = 0; i < 200; i++) {
      double a = entry(samples.points, i, 0), b = entry(samples.points, i, 1);
      if (fault == 0) skf_set(samples.points, i, 0, 10 + 3 * (a - 10));
      if (fault == 1) skf_set(samples.points, i, 1, 4 * b); /* a rate taken for the scale */
      if (fault == 2) skf_set(samples.points, i, 0, 10 + 0.6 * (a - 10) + 1.6 * (b - 2));
    }
    test_fit fit = fit_surrogate(&space, samples, (skf_surrogate_options){0});
    CHECK(fit.summary.warning_count == 1 && warns(&fit, words[fault]));
  }
}

/* The condition numbers run from about 10 to 1e5, on both sides of the Gram factor's limit. */
TEST(poorly_spread_samples_lose_only_their_condition_number) {
  skf_space space = space_of(NULL, 1, 9);
  const double reaches[] = {0.9, 0.7, 0.6, 0.45}, tolerances[] = {1e-14, 1e-13, 1e-12, 2e-11};
  for (int i = 0; i < 4; i++) {
    skf_matrix truth = random_matrix(10, 2, SKF_FLOAT64);
    skf_samples samples = {.points = new_matrix(200, 1, SKF_FLOAT64)};
    for (int row = 0; row < 200; row++)
      skf_set(samples.points, row, 0, reaches[i] * (row / 99.5 - 1));
    samples.values = product_of(basis_at(&space, samples.points, NULL), truth);
    test_fit fit = fit_surrogate(&space, samples, (skf_surrogate_options){0});
    if (CHECK_FITTED(fit))
      CHECK_AT_MOST(relative_error(fit.summary.coefficients, truth), tolerances[i]);
  }
}
