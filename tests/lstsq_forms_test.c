/* Random shapes, types, layouts and options, against gelsd on the problem written out in full. */
#include "support/dependencies.h"
#include "support/reference.h"
#include "support/solving.h"

static skf_matrix in_random_form(skf_matrix m, skf_dtype dtype) {
  return converted(m, dtype, random_integer(0, 1), random_integer(0, 1) * random_integer(0, 5));
}

/* Small integers, so that a product has exactly this rank in any precision. */
static skf_matrix low_rank_matrix(int64_t rows, int64_t cols, int64_t rank, skf_dtype dtype) {
  skf_matrix factors[] = {new_matrix(rows, rank, dtype), new_matrix(rank, cols, dtype)};
  for (int f = 0; f < 2; f++)
    for (int64_t j = 0; j < factors[f].cols; j++)
      for (int64_t i = 0; i < factors[f].rows; i++)
        skf_set(factors[f], i, j, random_integer(-4, 4) + random_integer(-4, 4) * I);
  return matrix_product(factors[0], false, factors[1]);
}

static request random_request(int64_t rows, int64_t cols, skf_dtype dtype) {
  int64_t side = skf_min(rows, cols);
  skf_matrix a = random_integer(0, 2)
                     ? random_matrix(rows, cols, dtype)
                     : low_rank_matrix(rows, cols, random_integer(0, side * 2 / 3), dtype);
  if (random_integer(0, 4) == 0) {
    int64_t col = random_integer(0, cols - 1);
    for (int64_t i = 0; i < rows; i++) skf_set(a, i, col, 0);
  }
  int64_t targets = random_integer(0, 1) ? 1 : random_integer(2, 5);
  request asked = {.a = in_random_form(a, dtype),
                   .b = in_random_form(random_matrix(rows, targets, dtype), dtype),
                   .statistics = random_integer(0, 3) == 0,
                   .options = {.intercept = random_integer(0, 2) == 0,
                               .ridge = random_integer(0, 2) ? 0 : pow(10, random_integer(-2, 4)),
                               .seed = random_integer(0, 1000),
                               .check = true}};
  if (random_integer(0, 1)) {
    asked.weights = in_random_form(new_matrix(rows, 1, SKF_FLOAT64), skf_real_dtype(dtype));
    for (int64_t i = 0; i < rows; i++)
      skf_set(asked.weights, i, 0, random_integer(0, 5) || !i ? 0.1 + 3 * random_uniform() : 0);
  }
  return asked;
}

/* Weighted rows with the intercept's column, and the ridge's rows below. */
static void write_out(const request *asked, skf_matrix *a, skf_matrix *b, int64_t *used_rows) {
  int64_t lead = asked->options.intercept, rows = asked->a.rows, cols = asked->a.cols;
  int64_t height = rows + (asked->options.ridge > 0 ? cols : 0);
  *a = zero_matrix(height, lead + cols, skf_work_dtype(asked->a.dtype));
  *b = zero_matrix(height, asked->b.cols, a->dtype);
  *used_rows = 0;
  for (int64_t i = 0; i < rows; i++) {
    double root = asked->weights.data ? sqrt(creal(skf_get(asked->weights, i, 0))) : 1;
    *used_rows += root > 0;
    skf_set(*a, i, 0, root);
    for (int64_t j = 0; j < cols; j++) skf_set(*a, i, lead + j, root * skf_get(asked->a, i, j));
    for (int64_t j = 0; j < b->cols; j++) skf_set(*b, i, j, root * skf_get(asked->b, i, j));
  }
  for (int64_t i = rows; i < height; i++)
    skf_set(*a, i, lead + i - rows, sqrt(asked->options.ridge));
}

static void check_request(request asked) {
  double norms[5], epsilon = skf_epsilon(asked.a.dtype);
  asked.options.residual_norms = norms;
  answer got = solve_request(asked);
  skf_matrix a, b;
  int64_t rank, used_rows, rows = asked.a.rows;
  write_out(&asked, &a, &b, &used_rows);
  skf_matrix expected = gelsd_solution(a, b, 1e-11, &rank);
  int64_t full_rank = skf_min(used_rows, a.cols);
  if (!CHECK_STATUS(got.status, rank < full_rank ? SKF_RANK_DEFICIENT : SKF_OK)) return;
  if (asked.options.ridge == 0) CHECK(got.report.rank == rank);
  CHECK(got.report.residual_df == skf_max(used_rows - got.report.rank, 0));
  CHECK(got.report.minimum_norm);
  /* The estimate is for scaled x, and gelsd has errors of its own. */
  if (frobenius_norm(expected) < 1e-15) expected = zero_matrix(a.cols, b.cols, a.dtype);
  CHECK_AT_MOST(relative_error(got.x, expected), 100 * got.report.error_estimate + 1e-11);

  skf_matrix residual = residual_of(skf_row_range(a, 0, rows), skf_row_range(b, 0, rows), got.x);
  double slack = 64 * epsilon * (frobenius_norm(a) * frobenius_norm(got.x) + frobenius_norm(b));
  CHECK_AT_MOST(fabs(got.report.residual_norm - frobenius_norm(residual)),
                slack + 1e-8 * got.report.residual_norm);
  for (int64_t j = 0; j < b.cols; j++)
    CHECK_AT_MOST(fabs(norms[j] - frobenius_norm(skf_col_range(residual, j, 1))),
                  slack + 1e-8 * norms[j]);
  if (asked.statistics && (asked.options.ridge > 0 || used_rows == rank))
    CHECK(isnan(creal(skf_get(got.standard_errors, a.cols - 1, b.cols - 1))));
}

static void check_random_shapes(int trials, int64_t most_rows, int64_t most_cols) {
  for (int trial = 0; trial < trials; trial++) {
    int64_t rows = random_integer(1, most_rows), cols = random_integer(1, most_cols);
    skf_dtype dtype = random_integer(0, 3);
    request asked = random_request(rows, cols, dtype);
    route way = trial % ROUTES;
    describe_case("trial %d: %d x %d %s, route %d, %d targets, ridge %g, intercept %d, weights %d",
                  trial, (int)rows, (int)cols, skf_dtype_name(dtype), way, (int)asked.b.cols,
                  asked.options.ridge, asked.options.intercept, asked.weights.data != NULL);
    take_route(way, &asked);
    check_request(asked);
    free_matrices();
  }
}

TEST(tiny_problems_match_gelsd) { check_random_shapes(trial_count(3000, 240), 9, 9); }

TEST(tall_problems_match_gelsd) { check_random_shapes(trial_count(240, 36), 2500, 20); }

TEST(problems_with_many_columns_match_gelsd) { check_random_shapes(trial_count(48, 6), 600, 150); }

TEST(wide_problems_match_gelsd) { check_random_shapes(trial_count(240, 36), 20, 600); }

TEST(ill_conditioned_wide_problems_are_fitted_to_rounding) {
  for (int trial = 0; trial < trial_count(52, 13); trial++) {
    int power = trial % 13;
    skf_dtype dtype = trial % 2 ? SKF_FLOAT64 : SKF_COMPLEX128;
    describe_case("%s, condition 1e%d", skf_dtype_name(dtype), power);
    skf_matrix left = orthonormal_basis(random_matrix(12, 12, dtype));
    for (int64_t j = 0; j < 12; j++)
      for (int64_t i = 0; i < 12; i++)
        skf_set(left, i, j, skf_get(left, i, j) * pow(10, -power * j / 11.0));
    skf_matrix a = matrix_product(left, false,
                                  skf_transposed(orthonormal_basis(random_matrix(700, 12, dtype))));
    request asked = {a, random_matrix(12, 1, dtype), .options.check = true};
    take_route(random_integer(0, ROUTES - 1), &asked);
    answer got = solve_request(asked);
    int64_t rank;
    CHECK_OK(got.status);
    CHECK_AT_MOST(frobenius_norm(residual_of(a, asked.b, got.x)),
                  16 * skf_epsilon(dtype) * (frobenius_norm(got.x) + frobenius_norm(asked.b)));
    CHECK_AT_MOST(relative_error(got.x, gelsd_solution(a, asked.b, 0, &rank)),
                  2 * got.report.error_estimate);
    free_matrices();
  }
}

/* The last row is a copy of the first in other units, or a sum with a small share of the second. */
TEST(a_dependent_row_does_not_spoil_an_ill_conditioned_wide_fit) {
  for (int trial = 0; trial < trial_count(96, 24); trial++) {
    skf_dtype dtype = trial / 4 % 2 ? SKF_FLOAT64 : SKF_COMPLEX128;
    double gap = pow(10, -4 - 7 * random_uniform());
    double unit = trial & 1 ? 64 : 1, share = trial & 2 ? 1e-16 / gap : 0;
    describe_case("trial %d", trial);
    skf_matrix a = random_matrix(5, 40, dtype);
    for (int64_t j = 0; j < a.cols; j++) {
      skf_set(a, 2, j, skf_get(a, 0, j) + skf_get(a, 3, j) + gap * skf_get(a, 2, j));
      skf_set(a, 4, j, unit * (skf_get(a, 0, j) + share * skf_get(a, 1, j)));
    }
    skf_matrix b = matrix_product(a, false, random_matrix(a.cols, 1, dtype));
    request asked = {a, b, .options.check = true};
    take_route(random_integer(0, ROUTES - 1), &asked);
    answer got = solve_request(asked);
    int64_t rank;
    skf_matrix x = gelsd_solution(skf_row_range(a, 0, 4), skf_row_range(b, 0, 4), 0, &rank);
    CHECK_STATUS(got.status, SKF_RANK_DEFICIENT);
    CHECK_AT_MOST(frobenius_norm(residual_of(a, b, got.x)),
                  64 * skf_epsilon(dtype) * frobenius_norm(a) * frobenius_norm(x));
    CHECK_AT_MOST(relative_error(got.x, x), 2 * got.report.error_estimate);
    free_matrices();
  }
}

TEST(ill_conditioning_among_other_columns_leaves_the_shortest_solution_alone) {
  for (int trial = 0; trial < trial_count(64, 16); trial++) {
    describe_case("trial %d", trial);
    skf_matrix a = random_matrix(trial & 2 ? 1300 : 9, trial % 2 ? 6 : 4, SKF_FLOAT64);
    plant_dependency(a);
    request asked = {a, random_matrix(a.rows, 1, SKF_FLOAT64), .options.check = true};
    take_route(random_integer(0, ROUTES - 1), &asked);
    answer got = solve_request(asked);
    CHECK_STATUS(got.status, SKF_RANK_DEFICIENT);
    CHECK(got.report.minimum_norm);
    check_planted_shares(got.x);
    free_matrices();
  }
}

/* Columns u, u / 8, v and w, in units up to 1e150 apart: the shortest x is known in closed form. */
TEST(the_shortest_solution_is_found_in_any_units) {
  for (int trial = 0; trial < trial_count(120, 18); trial++) {
    int span = trial % 3 == 0 ? 12 : trial % 3 == 1 ? 60 : 500;
    describe_case("trial %d", trial);
    skf_matrix base = random_matrix(1300, 3, SKF_FLOAT64), b = random_matrix(1300, 1, SKF_FLOAT64);
    skf_matrix a = new_matrix(1300, 4, SKF_FLOAT64);
    double units[4];
    for (int64_t j = 0; j < 4; j++) {
      units[j] = ldexp(1, random_integer(-span, span));
      for (int64_t i = 0; i < a.rows; i++) skf_set(a, i, j, units[j] * skf_get(base, i, j % 3));
    }
    request asked = {a, b, .statistics = true, .options.check = true};
    take_route(trial / 3 % ROUTES, &asked);
    answer got = solve_request(asked);
    CHECK_STATUS(got.status, SKF_RANK_DEFICIENT);
    int64_t rank;
    skf_matrix fit = gelsd_solution(base, b, 0, &rank);
    double pair = hypot(units[0], units[3]);
    for (int64_t j = 0; j < 4; j++) {
      double share = j % 3 ? 1 : pow(units[j] / pair, 2);
      double error = cabs(skf_get(got.x, j, 0) * units[j] - share * skf_get(fit, j % 3, 0));
      CHECK_AT_MOST(error, 1e-12 * frobenius_norm(fit));
      CHECK(!isnan(creal(skf_get(got.standard_errors, j, 0))) == (j % 3 != 0));
    }
    free_matrices();
  }
}

/* Scaling A and b by powers of two scales x exactly, or says that x is out of range. */
TEST(extreme_magnitudes_are_solved_or_refused) {
  const int exponents[][2] = {{1000, 1000}, {-1000, -1000}, {-530, 0},  {530, -400},
                              {0, 1000},    {-900, 900},    {900, -900}};
  for (int trial = 0; trial < 7 * 2 * ROUTES; trial++) {
    const int *exponent = exponents[trial % 7];
    bool wide = trial / 7 % 2;
    describe_case("trial %d: A 2^%d, b 2^%d, wide %d", trial, exponent[0], exponent[1], wide);
    skf_matrix a = random_matrix(wide ? 3 : 1250, wide ? 40 : 3, SKF_FLOAT64);
    skf_matrix b = random_matrix(a.rows, 1, SKF_FLOAT64);
    int64_t rank;
    skf_matrix expected = gelsd_solution(a, b, 0, &rank);
    double residual = frobenius_norm(residual_of(a, b, expected));
    for (int64_t i = 0; i < a.rows; i++) {
      for (int64_t j = 0; j < a.cols; j++)
        skf_set(a, i, j, skf_times_power(skf_get(a, i, j), exponent[0]));
      skf_set(b, i, 0, skf_times_power(skf_get(b, i, 0), exponent[1]));
    }
    request asked = {a, b, .options.check = true};
    take_route(trial / 14, &asked);
    answer got = solve_request(asked);
    if (!CHECK_STATUS(got.status, trial % 7 < 5 ? SKF_OK : SKF_NOT_CONVERGED) || got.status)
      continue;
    for (int64_t j = 0; j < a.cols; j++)
      skf_set(got.x, j, 0, skf_times_power(skf_get(got.x, j, 0), exponent[0] - exponent[1]));
    CHECK_AT_MOST(relative_error(got.x, expected), 1e-12);
    CHECK_AT_MOST(fabs(ldexp(got.report.residual_norm, -exponent[1]) - residual), 1e-12);
    free_matrices();
  }
}

TEST(answers_beyond_single_precision_are_refused) {
  for (int trial = 0; trial < 8; trial++) {
    skf_dtype dtype = trial & 1 ? SKF_COMPLEX64 : SKF_FLOAT32;
    bool wide = trial & 2;
    double scale = trial & 4 ? 1e30 : 1e-30;
    describe_case("%s, wide %d, A of size %g", skf_dtype_name(dtype), wide, scale);
    skf_matrix a = new_matrix(wide ? 1 : 2, wide ? 2 : 1, dtype), b = new_matrix(a.rows, 1, dtype);
    for (int64_t i = 0; i < a.rows; i++) {
      for (int64_t j = 0; j < a.cols; j++) skf_set(a, i, j, scale);
      skf_set(b, i, 0, 1 / scale);
    }
    CHECK_STATUS(solve_request((request){.a = a, .b = b}).status, SKF_NOT_CONVERGED);
    free_matrices();
  }
}

TEST(right_hand_sides_are_taken_in_groups) {
  context->tuning.budget = 64 << 10;
  for (int wide = 0; wide < 2; wide++) {
    skf_matrix a = random_matrix(wide ? 4 : 30, wide ? 30 : 4, SKF_FLOAT64);
    skf_matrix b = random_matrix(a.rows, 50, SKF_FLOAT64);
    int64_t rank;
    answer got = solve_request((request){a, b, .options.check = true});
    CHECK_OK(got.status);
    CHECK_AT_MOST(relative_error(got.x, gelsd_solution(a, b, 0, &rank)), 1e-13);
    CHECK_AT_MOST(fabs(got.report.residual_norm - frobenius_norm(residual_of(a, b, got.x))), 1e-12);
    skf_set(b, 2, 47, NAN);
    CHECK_STATUS(solve_request((request){.a = a, .b = b}).status, SKF_NON_FINITE);
    CHECK_MESSAGE("B[2, 47]");
  }
}
