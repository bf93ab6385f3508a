/* l1 minimisation: basis pursuit, a penalty and a noise level. */
#include "support/recoveries.h"

/* 64 rows of the orthonormal 256-point cosine transform, and five nonzeros. */
static skf_matrix cosine_problem(skf_matrix *x) {
  const int64_t places[] = {7, 60, 129, 200, 251};
  const double values[] = {3, -2, 1, 0.5, -4};
  skf_matrix a = new_matrix(64, 256, SKF_FLOAT64);
  for (int64_t row = 0, power = 1; row < 64; row++, power = 3 * power % 257)
    for (int64_t col = 0; col < 256; col++)
      skf_set(a, row, col,
              sqrt((power > 1 ? 2. : 1.) / 256) *
                  cos(M_PI * (double)((power - 1) * (2 * col + 1)) / 512));
  *x = zero_matrix(256, 1, SKF_FLOAT64);
  for (int at = 0; at < 5; at++) skf_set(*x, places[at], 0, values[at]);
  return a;
}

TEST(defaults_are_free_of_the_datas_units) {
  skf_matrix truth, a = cosine_problem(&truth);
  for (int power = backend == TEST_EMULATED ? 8 : -8; power <= 8; power += 8) {
    skf_matrix x = multiple_of(pow(10, power), truth), b = matrix_product(a, false, x);
    for (int l1 = 0; l1 < 2; l1++) {
      recovered found = recover_dense(a, b, SPARSE(0), (skf_recover_options){.l1 = l1});
      CHECK(found.report.stop == SKF_RECOVER_EXACT && count_nonzeros(found.x) == 5);
      CHECK_AT_MOST(relative_error(found.x, x), 1e-14);
    }
    recovered found = recover_dense(
        a, b, SPARSE(0), (skf_recover_options){.l1 = 1, .penalty = 1e-3, .unweighted = 1});
    CHECK(found.report.stop == SKF_RECOVER_OPTIMAL && count_nonzeros(found.x) == 5);
    CHECK_AT_MOST(fabs(relative_error(found.x, x) - 0.0018), 5e-5);
  }
}

TEST(basis_pursuit_tells_rounding_from_small_entries) {
  if (backend == TEST_EMULATED) return skip_test("too slow to emulate");
  skf_matrix x, a = cosine_problem(&x);
  for (int digits = 4; digits <= 8; digits += 2) {
    describe_case("%d digits", digits);
    skf_matrix b = matrix_product(a, false, x);
    double unit = pow(10, -digits);
    for (int64_t row = 0; row < b.rows; row++)
      skf_set(b, row, 0, unit * round(creal(skf_get(b, row, 0)) / unit));
    recovered found = recover_dense(a, b, SPARSE(0), (skf_recover_options){.l1 = 1});
    CHECK(found.report.stop == SKF_RECOVER_SETTLED && count_nonzeros(found.x) == 5);
    CHECK_AT_MOST(relative_error(found.x, x), unit);
  }
  skf_set(x, 100, 0, 1e-7);
  recovered found =
      recover_dense(a, matrix_product(a, false, x), SPARSE(0), (skf_recover_options){.l1 = 1});
  CHECK(found.report.stop == SKF_RECOVER_EXACT && count_nonzeros(found.x) == 6);
}

static skf_matrix uneven_columns(int64_t rows, int64_t cols, skf_dtype dtype) {
  skf_matrix a = random_matrix(rows, cols, dtype);
  for (int64_t col = 0; col < cols; col++)
    for (int64_t row = 0; row < rows; row++)
      skf_set(a, row, col, skf_get(a, row, col) * (double)(1 + col % 3));
  return a;
}

/* The largest correlation of a column with `residual`, per unit of the column's weight. */
static double largest_correlation(skf_matrix a, skf_matrix residual, bool unweighted) {
  skf_matrix all = matrix_product(a, true, residual);
  double largest = 0;
  for (int64_t col = 0; col < a.cols; col++)
    largest = fmax(largest, cabs(skf_get(all, col, 0)) /
                                (unweighted ? 1 : frobenius_norm(skf_col_range(a, col, 1))));
  return largest;
}

/* At the minimum, every nonzero's column attains that correlation, with the nonzero's sign. */
static double optimality_error(skf_matrix a, skf_matrix b, skf_matrix x, bool unweighted) {
  skf_matrix residual = residual_of(a, b, x), all = matrix_product(a, true, residual);
  double penalty = largest_correlation(a, residual, unweighted), worst = 0;
  for (int64_t col = 0; col < a.cols; col++) {
    double complex value = skf_get(x, col, 0);
    double weight = unweighted ? 1 : frobenius_norm(skf_col_range(a, col, 1));
    if (value != 0)
      worst = fmax(worst, cabs(skf_get(all, col, 0) / (weight * penalty) - value / cabs(value)));
  }
  return worst;
}

TEST(a_penalty_or_a_noise_level_meets_the_optimality_conditions) {
  for (int trial = 0; trial < trial_count(24, 2); trial++) {
    describe_case("trial %d", trial);
    bool unweighted = trial / 2 % 2;
    skf_matrix a =
        uneven_columns(trial % 3 == 2 ? 90 : 30, 60, trial % 2 ? SKF_COMPLEX128 : SKF_FLOAT64);
    skf_matrix clean = matrix_product(a, false, sparse_signal(60, 1, 4, a.dtype));
    skf_matrix b = with_noise(clean, 0.1);
    skf_recover_options options = {.l1 = 1, .penalty = 0.05, .unweighted = unweighted};
    recovered found = recover_dense(a, b, SPARSE(0), options);
    CHECK(found.status == SKF_OK && found.report.sparsity == count_nonzeros(found.x));
    CHECK_AT_MOST(optimality_error(a, b, found.x, unweighted), 1e-6);
    CHECK_AT_MOST(fabs(largest_correlation(a, residual_of(a, b, found.x), unweighted) /
                           largest_correlation(a, b, unweighted) / 0.05 -
                       1),
                  1e-6);
    options.penalty = 0;
    options.noise = 0.1 * frobenius_norm(clean);
    found = recover_dense(a, b, SPARSE(0), options);
    double share = frobenius_norm(residual_of(a, b, found.x)) / options.noise;
    CHECK(found.report.stop == SKF_RECOVER_OPTIMAL && share <= 1 && share > 0.998);
    CHECK_AT_MOST(optimality_error(a, b, found.x, unweighted), 1e-3);
    free_matrices();
  }
}

/* With half as many rows as columns, Donoho and Tanner's curve is at 0.386 nonzeros to a row. */
TEST(basis_pursuit_changes_phase_at_the_curve) {
  if (backend == TEST_EMULATED) return skip_test("too slow to emulate");
  int trials = trial_count(7, 0), hits[2] = {0};
  for (int trial = 0; trial < 2 * trials; trial++) {
    skf_matrix a = random_matrix(150, 300, SKF_FLOAT64);
    skf_matrix x = sparse_signal(300, 1, trial % 2 ? 65 : 51, a.dtype);
    skf_recover_options options = {.l1 = 1, .iterations = 3000};
    recovered found = recover_dense(a, matrix_product(a, false, x), SPARSE(0), options);
    bool close = relative_error(found.x, x) < 1e-6;
    CHECK(close || found.status == SKF_NOT_CONVERGED);
    hits[trial % 2] += close;
    free_matrices();
  }
  CHECK(2 * hits[0] > trials && 2 * hits[1] < trials);
}

TEST(l1_says_when_it_has_no_answer) {
  skf_matrix tall = random_matrix(12, 4, SKF_FLOAT64), b = random_matrix(12, 1, SKF_FLOAT64);
  skf_recover_options options = {.l1 = 1, .noise = 1e-3};
  CHECK(recover_dense(tall, b, SPARSE(0), options).report.stop == SKF_RECOVER_STALLED);
  options.noise = 100;
  recovered found = recover_dense(tall, b, SPARSE(0), options);
  CHECK(found.status == SKF_OK && count_nonzeros(found.x) == 0);
  options.noise = 0;
  skf_matrix x = random_matrix(4, 1, SKF_FLOAT64);
  CHECK(is_recovered(recover_dense(tall, matrix_product(tall, false, x), SPARSE(0), options), x));
  found = recover_dense(random_matrix(12, 40, SKF_FLOAT64), b, SPARSE(0), options);
  CHECK(found.report.stop == SKF_RECOVER_AMBIGUOUS);
  options.iterations = 3;
  found = recover_dense(random_matrix(12, 40, SKF_FLOAT64), b, SPARSE(0), options);
  CHECK(found.report.stop == SKF_RECOVER_LIMIT && found.report.iterations == 3);
}
