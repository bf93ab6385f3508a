/* Inputs on which other solvers have failed their users, with answers in closed form. */
#include <stdlib.h>

#include "support/batches.h"
#include "support/reference.h"
#include "support/solving.h"

static void check_values(skf_matrix got, int64_t count, const double *expected, double tolerance) {
  if (!CHECK(got.rows == count)) return;
  for (int64_t i = 0; i < count; i++)
    CHECK_AT_MOST(cabs(skf_get(got, i, 0) - expected[i]),
                  tolerance * (expected[i] ? fabs(expected[i]) : 1));
}

static answer solve_by(route way, request asked) {
  describe_case("route %d", way);
  take_route(way, &asked);
  asked.options.check = true;
  return solve_request(asked);
}

/* Rows (1, i, i^2). */
static skf_matrix quadratic_design(void) {
  return listed_matrix(5, 3, (double[]){1, 0, 0, 1, 1, 1, 1, 2, 4, 1, 3, 9, 1, 4, 16});
}

TEST(dependent_columns_are_flagged) {
  skf_matrix a = new_matrix(12, 4, SKF_FLOAT64), b = new_matrix(12, 1, SKF_FLOAT64);
  for (int64_t i = 0; i < 12; i++) {
    for (int64_t j = 0; j < 4; j++) skf_set(a, i, j, j == 0 || i % 3 == j - 1);
    skf_set(b, i, 0, i);
  }
  for (route way = 0; way < ROUTES; way++) {
    answer got = solve_by(way, (request){.a = a, .b = b});
    CHECK_STATUS(got.status, SKF_RANK_DEFICIENT);
    CHECK(got.report.rank == 3);
    check_values(got.x, 4, (double[]){4.125, 0.375, 1.375, 2.375}, 1e-10);
    CHECK_AT_MOST(fabs(got.report.residual_norm / sqrt(135) - 1), 1e-10);
  }
}

TEST(large_units_are_not_dependence) {
  skf_matrix t = new_matrix(1000, 1, SKF_FLOAT64), y = new_matrix(1000, 1, SKF_FLOAT64);
  for (int64_t i = 0; i < 1000; i++) {
    skf_set(t, i, 0, 1.7e15 + 6e7 * i);
    skf_set(y, i, 0, 5 + i / 4.0 + (i % 4 == 0 || i % 4 == 3 ? 1 : -1));
  }
  for (route way = 0; way < ROUTES; way++) {
    answer got = solve_by(way, (request){t, y, .statistics = true, .options.intercept = true});
    CHECK_OK(got.status);
    check_values(got.x, 2, (double[]){-7083328.333333, 1 / 2.4e8}, 1e-8);
    check_values(got.standard_errors, 2, (double[]){3106.925909678, 1.82757125718e-12}, 1e-8);
    CHECK_AT_MOST(fabs(got.report.residual_norm / sqrt(1000) - 1), 1e-8);
  }
}

/* Solves one problem as a batch of one, which has its own rank rule and shortest solution. */
static answer solve_as_member(request asked) {
  skf_matrix x = placed(new_matrix(asked.a.cols, 1, asked.a.dtype));
  skf_batch as = skf_batch_strided(placed(asked.a), 0), bs = skf_batch_strided(placed(asked.b), 0),
            xs = skf_batch_strided(x, 0);
  skf_batched_options options = {
      .size = sizeof options, .ridge = asked.options.ridge, .check = true};
  skf_status status = skf_lstsq_batched(context, 1, &as, &bs, &options, &xs, NULL);
  return (answer){.status = status, .x = fetched(x)};
}

/* With b = 3 duration, the shortest x is (-1, 1, 2) in the columns start, end, duration. */
TEST(a_sum_of_large_and_small_columns_gets_the_shortest_solution) {
  skf_matrix a = new_matrix(200, 3, SKF_FLOAT64), b = new_matrix(200, 1, SKF_FLOAT64);
  for (int64_t i = 0; i < a.rows; i++) {
    double start = 1.7e9 + (double)random_integer(0, 1000000),
           duration = (double)random_integer(0, 1000000);
    skf_set(a, i, 0, start);
    skf_set(a, i, 1, start + duration);
    skf_set(a, i, 2, duration);
    skf_set(b, i, 0, 3 * duration);
  }
  for (route way = 0; way <= ROUTES; way++) {
    answer got = way < ROUTES ? solve_by(way, (request){.a = a, .b = b})
                              : solve_as_member((request){.a = a, .b = b});
    CHECK_STATUS(got.status, SKF_RANK_DEFICIENT);
    check_values(got.x, 3, (double[]){-1, 1, 2}, 1e-8);
  }
}

/* Columns 0 and 1 are nearly parallel, and column 4 is column 2 plus a little of column 3. */
TEST(ill_conditioning_elsewhere_hides_no_dependency) {
  for (int trial = 0; trial < 2 * (ROUTES + 1); trial++) {
    describe_case("trial %d", trial);
    bool single = trial % 2;
    skf_matrix a = new_matrix(200, 6, single ? SKF_FLOAT32 : SKF_FLOAT64);
    skf_matrix b = random_matrix(a.rows, 1, a.dtype);
    for (int64_t i = 0; i < a.rows; i++) {
      for (int64_t j = 0; j < a.cols; j++) skf_set(a, i, j, (double)random_integer(-64, 64));
      skf_set(a, i, 1, skf_get(a, i, 0) + (single ? 0x1p-13 : 0x1p-40) * skf_get(a, i, 1));
      skf_set(a, i, 4, skf_get(a, i, 2) + 0x1p-11 * skf_get(a, i, 3));
    }
    skf_matrix errors;
    if (trial / 2 < ROUTES) {
      request asked = {a, b, .statistics = true};
      take_route(trial / 2, &asked);
      answer got = solve_request(asked);
      CHECK(got.report.rank == 5 && got.report.minimum_norm);
      errors = got.standard_errors;
    } else {
      member_problem member = {.a = a, .b = b};
      errors =
          solve_members((batch_request){.members = &member, .count = 1}).members->standard_errors;
    }
    for (int64_t j = 0; j < a.cols; j++)
      CHECK(!isnan(creal(skf_get(errors, j, 0))) == (j < 2 || j == 5));
  }
}

TEST(one_large_column_does_not_hide_a_wide_problems_rank) {
  for (int trial = 0; trial < 4 * (ROUTES + 1); trial++) {
    skf_dtype dtype = trial % 2 ? SKF_FLOAT32 : SKF_FLOAT64;
    request asked = {random_matrix(6, 15, dtype), random_matrix(6, 1, dtype),
                     .options.ridge = trial & 2};
    /* In the limit, that column is free: the rest is the fit to data with its mean removed. */
    skf_matrix rest = zero_matrix(6 + 14, 14, SKF_FLOAT64),
               centred = zero_matrix(6 + 14, 1, SKF_FLOAT64);
    for (int64_t j = 0; j < 15; j++) {
      skf_matrix from = j ? skf_col_range(asked.a, j, 1) : asked.b,
                 to = j ? skf_col_range(rest, j - 1, 1) : centred;
      double complex mean = 0;
      for (int64_t i = 0; i < 6; i++) mean += skf_get(from, i, 0) / 6;
      for (int64_t i = 0; i < 6; i++) skf_set(to, i, 0, skf_get(from, i, 0) - mean);
      if (j) skf_set(to, 5 + j, 0, sqrt(asked.options.ridge));
    }
    for (int64_t i = 0; i < 6; i++) skf_set(asked.a, i, 0, trial % 2 ? 3e7 : 1.7e15);
    answer got = trial / 4 < ROUTES ? solve_by(trial / 4, asked) : solve_as_member(asked);
    int64_t rank;
    CHECK_OK(got.status);
    CHECK_AT_MOST(
        relative_error(skf_row_range(got.x, 1, 14), gelsd_solution(rest, centred, 1e-10, &rank)),
        256 * skf_epsilon(dtype));
  }
  skf_matrix a = random_matrix(3, 1100, SKF_FLOAT64);
  for (int64_t i = 0; i < 3; i++) skf_set(a, i, 0, 1e18);
  CHECK_STATUS(solve_request((request){.a = a, .b = random_matrix(3, 1, SKF_FLOAT64)}).status,
               SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("scale the columns");
}

TEST(the_rank_rule_does_not_grow_with_the_rows) {
  int64_t rows = backend == TEST_EMULATED ? 1 << 15 : 1 << 21;
  skf_matrix a = new_matrix(rows, 2, SKF_FLOAT32), b = new_matrix(rows, 1, SKF_FLOAT32);
  for (int64_t i = 0; i < rows; i++) {
    double u = i % 1024 / 1024.0, v = u + (i / 1024 % 2 ? -1 : 1) / 64.0;
    skf_set(a, i, 0, u);
    skf_set(a, i, 1, v);
    skf_set(b, i, 0, 3 * u - 2 * v);
  }
  for (skf_method method = SKF_METHOD_EXACT; method <= SKF_METHOD_QR; method++) {
    answer got = solve_request((request){a, b, .options.method = method});
    CHECK_OK(got.status);
    check_values(got.x, 2, (double[]){3, -2}, 1e-5);
    CHECK_AT_MOST(fabs(got.report.condition - 74), 1);
    CHECK(got.report.reads == 1);
  }
}

TEST(rows_of_weight_zero_do_not_count) {
  request asked = {listed_matrix(6, 1, (double[]){0, 1, 2, 3, 4, 1e9}),
                   listed_matrix(6, 1, (double[]){1, 3, 4, 8, 1e12, -7}),
                   listed_matrix(6, 1, (double[]){1, 2, 2, 1, 0, 0}), .statistics = true,
                   .options.intercept = true};
  for (route way = 0; way < ROUTES; way++) {
    answer got = solve_by(way, asked);
    CHECK_OK(got.status);
    check_values(got.x, 2, (double[]){23.0 / 33, 23.0 / 11}, 1e-10);
    check_values(got.standard_errors, 2, (double[]){0.895863363581, 0.503431749268}, 1e-10);
    CHECK_AT_MOST(fabs(pow(got.report.residual_norm, 2) * 33 / 92 - 1), 1e-10);
    CHECK(got.report.residual_df == 2);
  }
}

TEST(non_finite_entries_are_named) {
  for (int trial = 0; trial < 4 * ROUTES; trial++) {
    request asked = {.a = quadratic_design(), .b = listed_matrix(5, 1, (double[]){0, 1, 4, 9, 16})};
    bool in_b = trial / 2 % 2;
    skf_set(in_b ? asked.b : asked.a, 2, !in_b, trial % 2 ? NAN : INFINITY);
    CHECK_STATUS(solve_by(trial / 4, asked).status, SKF_NON_FINITE);
    CHECK_MESSAGE(in_b ? "B[2, 0] is not finite" : "A[2, 1] is not finite");
    CHECK_MESSAGE(trial % 2 ? "NaN" : "infinity");
    skf_set(in_b ? asked.b : asked.a, 2, !in_b, in_b ? 4 : 2);
    answer got = solve_by(trial / 4, asked);
    CHECK_OK(got.status);
    check_values(got.x, 3, (double[]){0, 0, 1}, 1e-10);
  }
}

TEST(nothing_to_fit_gives_zeros) {
  const double targets[2][5] = {{0}, {-1, 3, -3, 1, 0}};
  for (int trial = 0; trial < 2 * ROUTES; trial++) {
    answer got = solve_by(trial / 2, (request){.a = quadratic_design(),
                                               .b = listed_matrix(5, 1, targets[trial % 2])});
    CHECK_OK(got.status);
    check_values(got.x, 3, (double[]){0, 0, 0}, 1e-10);
    CHECK_AT_MOST(fabs(got.report.residual_norm - trial % 2 * sqrt(20)), 1e-10);
    CHECK(isfinite(got.report.error_estimate) && isfinite(got.report.condition));
  }
}

TEST(inputs_stay_untouched) {
  for (int trial = 0; trial < 16; trial++) {
    describe_case("trial %d", trial);
    skf_matrix given[] = {converted(quadratic_design(), SKF_FLOAT64, trial % 2, 2),
                          listed_matrix(5, 1, (double[]){1, 2, 5, 10, 18}),
                          listed_matrix(5, 1, (double[]){1, 1, 1, 1, 1})};
    skf_matrix used[3];
    for (int i = 0; i < 3; i++) used[i] = trial & 2 ? placed(given[i]) : fetched(given[i]);
    request asked = {used[0], used[1], .from_host = true, .options.intercept = (trial & 4) != 0};
    if (trial & 4) asked.a = skf_col_range(asked.a, 1, 2);
    if (trial & 8) asked.weights = used[2];
    for (int repeat = 0; repeat < 2; repeat++) {
      answer got = solve_request(asked);
      CHECK_OK(got.status);
      check_values(got.x, 3, (double[]){38.0 / 35, -13.0 / 35, 8.0 / 7}, 1e-10);
      CHECK_AT_MOST(fabs(pow(got.report.residual_norm, 2) * 35 / 4 - 1), 1e-10);
    }
    for (int i = 0; i < 3; i++) CHECK(same_bytes(used[i], given[i]));
  }
}

/* Losing the rows past entry 2^31 would give x[j] = j. */
TEST(offsets_pass_32_bits) {
  if (!getenv("SKETCHFIT_HUGE") || backend == TEST_EMULATED) {
    skip_test("needs 9 GB and SKETCHFIT_HUGE=1, and is not emulated");
    return;
  }
  const int64_t head = 1 << 25, rows = head + (1 << 20);
  double expected[64];
  for (int j = 0; j < 64; j++) expected[j] = j + 1;
  for (skf_layout layout = SKF_COLUMN_MAJOR; layout <= SKF_ROW_MAJOR; layout++) {
    skf_matrix a = layout ? skf_transposed(zero_matrix(64, rows, SKF_FLOAT32))
                          : zero_matrix(rows, 64, SKF_FLOAT32);
    skf_matrix b = new_matrix(rows, 1, SKF_FLOAT32);
    for (int64_t i = 0; i < rows; i++) {
      skf_set(a, i, i % 64, i < head ? 1 : 2);
      skf_set(b, i, 0, i < head ? i % 64 : 2 * (i % 64) + 18);
    }
    for (int way = 0; way < (backend == TEST_CPU ? 2 : 3); way++) {
      describe_case("layout %d, way %d", layout, way);
      answer got =
          solve_request((request){a, b, .options.method = way == 1, .from_host = way == 2});
      CHECK_OK(got.status);
      check_values(got.x, 64, expected, 1e-4);
      CHECK_AT_MOST(fabs(got.report.residual_norm / 17377.85625444 - 1), 1e-4);
    }
    free_matrices();
  }
}

TEST(a_ridge_below_the_rank_limit_leaves_the_intercept_free) {
  request asked = {.a = listed_matrix(3, 1, (double[]){2, 2, 2}),
                   .b = listed_matrix(3, 1, (double[]){4, 5, 6}),
                   .options = {.ridge = 1e-40, .intercept = 1}};
  answer got = solve_request(asked);
  CHECK_STATUS(got.status, SKF_RANK_DEFICIENT);
  CHECK_AT_MOST(relative_error(got.x, listed_matrix(2, 1, (double[]){5, 0})), 1e-15);
}
