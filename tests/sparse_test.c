/* Sparse solves: against extended-precision answers, and against the dense solver. */
#include "support/families.h"
#include "support/reference.h"
#include "support/solving.h"
#include "support/sparse.h"
#include "support/starve.h"

static answer solve_sparse(request asked, csr_form form) {
  skf_csr a = compressed(asked.a, form);
  asked.sparse = &a;
  asked.from_host = form.on_host;
  return solve_request(asked);
}

TEST(families_reach_qr_accuracy_in_two_reads) {
  for (int trial = 0; trial < trial_count(168, 14); trial++) {
    skf_dtype dtype = random_integer(0, 1) ? SKF_FLOAT64 : random_integer(0, 3);
    int power = random_integer(0, skf_is_single(dtype) ? 5 : 12);
    double residual = (double[]){0, 1e-8, 1e-3, 1}[random_integer(0, 3)], units[COLS];
    describe_case("trial %d: %s, condition 1e%d, residual %g", trial, skf_dtype_name(dtype), power,
                  residual);
    int64_t n = skf_is_complex(dtype) || backend == TEST_EMULATED ? 12 : COLS;
    skf_matrix a = with_unit_columns(
        family(trial % FAMILIES, pow(10, power), n, skf_work_dtype(dtype)), dtype);
    skf_matrix b = target_for(a, residual);
    request asked = {converted(a, dtype, SKF_ROW_MAJOR, 0), b, .statistics = trial % 3 == 0};
    int span = skf_is_single(dtype) ? 10 : trial % 4 ? 40 : 600;
    for (int64_t j = 0; j < a.cols; j++) {
      units[j] = ldexp(1, random_integer(-span, span));
      scale_row(skf_transposed(asked.a), j, units[j]);
    }
    answer got = solve_sparse(asked, random_csr_form());
    if (!CHECK_OK(got.status)) continue;
    CHECK(got.report.reads == 2 || a.cols > n);
    for (int64_t j = 0; j < a.cols; j++) {
      scale_row(got.x, j, units[j]);
      scale_row(got.standard_errors, j, units[j]);
    }
    verdict truth = judge_solution(a, b, got.x);
    double epsilon = skf_epsilon(dtype), deviation = got.report.residual_norm / sqrt(ROWS - a.cols);
    CHECK_AT_MOST(truth.backward_error / epsilon, 16);
    CHECK_AT_MOST(relative_error(truth.exact, got.x), 2 * got.report.error_estimate);
    CHECK_AT_MOST(fabs(got.report.residual_norm - truth.residual),
                  16 * epsilon * (1 + frobenius_norm(got.x)));
    for (int64_t j = 0; j < a.cols && asked.statistics && deviation > 0; j++)
      CHECK_AT_MOST(
          cabs(skf_get(got.standard_errors, j, 0) / skf_get(truth.deviations, j, 0) / deviation -
               1),
          fmax(8 * epsilon * got.report.condition, 5e-12));
    free_matrices();
  }
}

/* Tall, square and wide; with dependent and empty columns and rows, and with every option. */
TEST(every_form_matches_the_dense_solver) {
  const int64_t shapes[][2] = {{400, 40}, {30, 30}, {20, 150}, {3, 1}};
  for (int trial = 0; trial < trial_count(320, 24); trial++) {
    describe_case("trial %d", trial);
    const int64_t *shape = shapes[trial % 4];
    skf_dtype dtype = random_integer(0, 1) ? SKF_FLOAT64 : random_integer(0, 3);
    request asked = {thin_matrix(shape[0], shape[1], 4, dtype),
                     converted(random_matrix(shape[0], random_integer(1, 3), dtype), dtype,
                               random_integer(0, 1), 1),
                     .statistics = random_integer(0, 1),
                     .options = {.ridge = random_integer(0, 3) ? 0 : 0.5,
                                 .method = random_integer(0, 5) ? SKF_METHOD_EXACT : SKF_METHOD_QR,
                                 .intercept = random_integer(0, 1)}};
    skf_matrix tall = shape[0] < shape[1] ? skf_transposed(asked.a) : asked.a;
    for (int64_t i = 0; i < tall.rows && tall.cols > 4 && trial % 8 < 4; i++) {
      skf_set(tall, i, 1, -4 * skf_get(tall, i, 3));
      skf_set(tall, i, 2, 0);
    }
    if (random_integer(0, 1)) asked.weights = new_matrix(shape[0], 1, skf_real_dtype(dtype));
    for (int64_t i = 0; i < asked.weights.rows; i++)
      skf_set(asked.weights, i, 0, (double)random_integer(0, 9));
    take_route(trial % 5 ? ROUTE_DEFAULT : ROUTE_DEVICE_ALGEBRA, &asked);
    answer dense = solve_request(asked);
    asked.options.check = true;
    answer got = solve_sparse(asked, random_csr_form());
    if (!CHECK_STATUS(got.status, dense.status)) continue;
    CHECK(got.report.rank == dense.report.rank);
    CHECK(got.report.residual_df == dense.report.residual_df);
    CHECK(got.report.minimum_norm && dense.report.minimum_norm);
    double allowed = 32 * (got.report.error_estimate + dense.report.error_estimate);
    CHECK_AT_MOST(relative_error(got.x, dense.x), allowed);
    CHECK_AT_MOST(fabs(got.report.residual_norm - dense.report.residual_norm),
                  fmax(allowed, 1e-8) * frobenius_norm(asked.b));
    for (int64_t j = 0; j < got.x.rows && asked.statistics; j++) {
      double ours = creal(skf_get(got.standard_errors, j, 0));
      double theirs = creal(skf_get(dense.standard_errors, j, 0));
      CHECK(isnan(ours) == isnan(theirs));
      if (!isnan(theirs)) CHECK_AT_MOST(fabs(ours - theirs), fmax(allowed, 1e-10) * theirs);
    }
    free_matrices();
  }
}

/* Every third problem has a dependent or a nearly dependent column, which the attempt must notice.
 */
TEST(iterating_first_changes_no_answer) {
  for (int trial = 0; trial < (backend == TEST_CPU ? trial_count(12, 0) : 0); trial++) {
    describe_case("trial %d", trial);
    skf_dtype dtype = trial % 4;
    bool wide = random_integer(0, 2) == 0, spoilt = trial % 3 == 2;
    skf_matrix tall = thin_matrix(2400, 300, trial % 2 ? 3 : 5, dtype);
    double gap = random_integer(0, 1) ? 0 : sqrt(skf_epsilon(dtype));
    for (int64_t i = 0; i < tall.rows && spoilt; i++)
      skf_set(tall, i, 7, 2 * skf_get(tall, i, 200) + gap * skf_get(tall, i, 7));
    skf_matrix a = wide ? skf_transposed(tall) : tall;
    request asked = {a, random_matrix(a.rows, 1, dtype),
                     .options = {.ridge = !wide && !spoilt && random_integer(0, 1) ? 0.5 : 0,
                                 .intercept = !wide && random_integer(0, 1)}};
    if (random_integer(0, 1)) asked.weights = new_matrix(a.rows, 1, skf_real_dtype(dtype));
    for (int64_t i = 0; i < asked.weights.rows; i++)
      skf_set(asked.weights, i, 0, i % 50 ? (double)random_integer(3, 4) : 0);
    answer dense = solve_request(asked), got = solve_sparse(asked, random_csr_form());
    if (!CHECK_STATUS(got.status, dense.status)) continue;
    CHECK(got.report.method == SKF_METHOD_LSMR || spoilt);
    CHECK(got.report.reads > 8); /* even where the attempt failed */
    CHECK(got.report.rank == dense.report.rank);
    CHECK(got.report.residual_df == dense.report.residual_df);
    CHECK_AT_MOST(relative_error(got.x, dense.x), 2 * dense.report.error_estimate);
    CHECK_AT_MOST(fabs(got.report.residual_norm - dense.report.residual_norm),
                  16 * dense.report.error_estimate * frobenius_norm(asked.b));
    free_matrices();
  }
}

TEST(wide_families_match_the_dense_solver) {
  for (int trial = 0; trial < trial_count(28, 3); trial++) {
    int power = random_integer(0, 11);
    describe_case("trial %d: condition 1e%d", trial, power);
    skf_matrix tall =
        with_unit_columns(family(trial % FAMILIES, pow(10, power), 10, SKF_FLOAT64), SKF_FLOAT64);
    request asked = {.a = skf_transposed(tall), .b = random_matrix(tall.cols, 1, SKF_FLOAT64)};
    answer dense = solve_request(asked), got = solve_sparse(asked, random_csr_form());
    CHECK_OK(got.status);
    CHECK_AT_MOST(relative_error(got.x, dense.x),
                  got.report.error_estimate + dense.report.error_estimate);
    CHECK_AT_MOST(frobenius_norm(residual_of(asked.a, asked.b, got.x)),
                  32 * skf_epsilon(SKF_FLOAT64) * frobenius_norm(got.x));
    free_matrices();
  }
}

TEST(a_huge_column_does_not_hide_the_rank_of_a_wide_matrix) {
  skf_matrix a = listed_matrix(2, 4, (double[]){1e20, 1, 0, 0, 1e20, 0, 2, 0});
  request asked = {.a = a, .b = listed_matrix(2, 1, (double[]){1, 2})};
  answer dense = solve_request(asked), got = solve_sparse(asked, (csr_form){0});
  CHECK_OK(got.status);
  CHECK(got.report.rank == 2);
  CHECK_AT_MOST(relative_error(got.x, dense.x), 1e-14);
}

/* Repeated values bias rounded sums, and exact ones have no rounding. */
TEST(a_full_set_of_dummies_is_deficient) {
  int64_t rows = backend == TEST_EMULATED ? 3000 : 600000;
  skf_matrix a = new_matrix(rows, 4, SKF_FLOAT64), b = new_matrix(rows, 1, SKF_FLOAT64);
  for (int64_t i = 0; i < rows; i++) {
    for (int64_t j = 0; j < 4; j++) skf_set(a, i, j, 0.1 * (j == 0 || i % 3 == j - 1));
    skf_set(b, i, 0, 0.1 * (double)(i % 3));
  }
  answer got = solve_sparse((request){.a = a, .b = b}, (csr_form){0});
  CHECK_STATUS(got.status, SKF_RANK_DEFICIENT);
  CHECK(got.report.rank == 3 && got.report.reads == 2);
  skf_matrix expected = listed_matrix(4, 1, (double[]){0.75, -0.75, 0.25, 1.25});
  CHECK_AT_MOST(relative_error(got.x, expected), 1e-14);
}

TEST(singular_values_fall_on_their_side_of_the_rank_rule) {
  for (int trial = 0; trial < trial_count(12, 2); trial++) {
    describe_case("trial %d", trial);
    skf_matrix a = thin_matrix(600, 70, 4, trial % 4 < 2 ? SKF_FLOAT64 : SKF_COMPLEX128);
    bool kept = trial % 2;
    for (int64_t i = 0; i < a.rows; i++)
      for (int64_t j = 0; j < 30; j++)
        skf_set(a, i, j,
                skf_get(a, i, 30 + j) / 3 + skf_get(a, i, 31 + j) +
                    (kept ? 1e-12 : 1e-16) * skf_get(a, i, j));
    answer got = solve_sparse((request){a, random_matrix(600, 1, a.dtype), .options.check = true},
                              (csr_form){0});
    CHECK_STATUS(got.status, kept ? SKF_OK : SKF_RANK_DEFICIENT);
    CHECK(got.report.rank == (kept ? 70 : 40) && got.report.reads == 2);
  }
}

TEST(draws_are_those_of_the_dense_solver) {
  for (int trial = 0; trial < trial_count(8, 4); trial++) {
    describe_case("trial %d", trial);
    skf_dtype dtype = trial < 4 ? SKF_FLOAT64 : SKF_COMPLEX128;
    request asked = {thin_matrix(1000, 10, 3, dtype), random_matrix(1000, 1, dtype),
                     .options = {.method = SKF_METHOD_SKETCH + trial % 2,
                                 .ridge = trial & 2,
                                 .count = 300,
                                 .check = true}};
    answer dense = solve_request(asked), got = solve_sparse(asked, random_csr_form());
    CHECK_OK(got.status);
    CHECK(got.report.count == 300 && got.report.method == asked.options.method);
    CHECK_AT_MOST(relative_error(got.x, dense.x), 1e-10);
    CHECK_AT_MOST(fabs(got.report.excess / dense.report.excess - 1), 1e-9);
    CHECK_AT_MOST(fabs(got.report.residual_norm / dense.report.residual_norm - 1), 1e-12);
    asked.options.count = 0;
    CHECK(solve_sparse(asked, random_csr_form()).report.method == SKF_METHOD_EXACT);
  }
}

TEST(a_nearly_full_matrix_goes_by_dense_blocks) {
  if (backend == TEST_EMULATED) return;
  request asked = {random_matrix(3000, 40, SKF_FLOAT64), random_matrix(3000, 1, SKF_FLOAT64),
                   .options.check = true};
  take_route(ROUTE_HOST_DATA, &asked);
  answer got = solve_sparse(asked, (csr_form){0});
  CHECK_OK(got.status);
  CHECK(got.report.reads == 1);
  CHECK_AT_MOST(judge_solution(asked.a, asked.b, got.x).backward_error,
                16 * skf_epsilon(SKF_FLOAT64));
}

TEST(a_gram_matrix_beyond_the_cache_recovers_x) {
  if (backend == TEST_EMULATED) return;
  skf_matrix a = thin_matrix(4000, 730, 4, SKF_FLOAT64), x = random_matrix(731, 1, a.dtype);
  skf_matrix b = matrix_product(a, false, skf_row_range(x, 1, a.cols));
  for (int64_t i = 0; i < b.rows; i++) skf_set(b, i, 0, skf_get(b, i, 0) + skf_get(x, 0, 0));
  answer got = solve_sparse((request){a, b, .options.intercept = true}, random_csr_form());
  CHECK_OK(got.status);
  CHECK_AT_MOST(relative_error(got.x, x), 1e-14);
}

TEST(bad_values_are_named) {
  for (int trial = 0; trial < 12; trial++) {
    describe_case("trial %d", trial);
    int64_t rows = trial % 2 ? 6 : 40;
    request asked = {thin_matrix(rows, 9, 2, SKF_FLOAT64), random_matrix(rows, 2, SKF_FLOAT64),
                     zero_matrix(rows, 1, SKF_FLOAT64),
                     .options.method = trial < 6 ? SKF_METHOD_EXACT : SKF_METHOD_LSMR};
    skf_set(asked.weights, 0, 0, 1);
    int fault = trial / 2 % 3;
    if (fault == 0) skf_set(asked.a, 4, 7, INFINITY);
    if (fault == 1) skf_set(asked.b, 5, 1, NAN);
    if (fault == 2) skf_set(asked.weights, 3, 0, -1);
    CHECK_STATUS(solve_sparse(asked, (csr_form){.from_one = true}).status,
                 fault == 2 ? SKF_INVALID_ARGUMENT : SKF_NON_FINITE);
    CHECK_MESSAGE(((const char *[]){"A[4, 7] is not finite", "B[5, 1] is not finite",
                                    "weights[3] is negative"})[fault]);
  }
}

TEST(a_matrix_with_no_entries_has_rank_zero) {
  for (int trial = 0; trial < 4; trial++) {
    describe_case("trial %d", trial);
    request asked = {zero_matrix(trial % 2 ? 2 : 5, 3, SKF_FLOAT64),
                     .options.method = trial < 2 ? SKF_METHOD_EXACT : SKF_METHOD_LSMR};
    asked.b = random_matrix(asked.a.rows, 1, SKF_FLOAT64);
    answer got = solve_sparse(asked, (csr_form){.on_host = true});
    CHECK_STATUS(got.status, SKF_RANK_DEFICIENT);
    CHECK(frobenius_norm(got.x) == 0);
    CHECK_AT_MOST(fabs(got.report.residual_norm / frobenius_norm(asked.b) - 1), 1e-15);
  }
}

/* Twice the identity, one column too wide to factor. */
TEST(beyond_the_limit_lsmr_takes_over_or_the_call_is_refused) {
  enum { SIDE = SKF_SPARSE_MOST_FACTORED + 1 };
  static int32_t indices[SIDE + 1];
  skf_matrix values = new_matrix(SIDE, 1, SKF_FLOAT64), b = random_matrix(SIDE, 1, SKF_FLOAT64);
  for (int32_t i = 0; i < SIDE; i++) {
    indices[i + 1] = i + 1;
    skf_set(values, i, 0, 2);
  }
  skf_csr a = {indices, indices, values.data, SIDE, SIDE, .entries = SIDE};
  skf_matrix x = new_matrix(SIDE, 1, SKF_FLOAT64);
  skf_lstsq_report report = {.size = sizeof report};
  CHECK_OK(skf_lstsq_sparse(context, &a, &b, NULL, &x, &report));
  CHECK(report.method == SKF_METHOD_LSMR && report.rank == SIDE);
  CHECK_AT_MOST(fabs(relative_error(x, b) - 0.5), 1e-14);
  skf_lstsq_options options = {sizeof options, .check = true};
  CHECK_STATUS(skf_lstsq_sparse(context, &a, &b, &options, &x, NULL), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("the check needs a factor");
  CHECK_STATUS(skf_scores_sparse(context, &a, NULL, &x, NULL), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("leverage needs a factor");
  CHECK_STATUS(skf_lstsq_sparse(context, &a, &b, NULL, &values, NULL), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("X overlaps A");
}

typedef struct {
  skf_csr a;
  skf_matrix b, x, scores;
  skf_method method;
} starved_problem;

static skf_status solve_and_score(skf_context *ctx, void *user) {
  starved_problem *problem = user;
  skf_lstsq_options options = {sizeof options, .method = problem->method};
  skf_status status = skf_lstsq_sparse(ctx, &problem->a, &problem->b, &options, &problem->x, NULL);
  if (!skf_has_answer(status) || problem->method == SKF_METHOD_LSMR) return status;
  return skf_scores_sparse(ctx, &problem->a, NULL, &problem->scores, NULL);
}

TEST(every_allocation_may_fail) {
  skf_matrix tall = listed_matrix(4, 3, (double[]){1, 0, 1, 0, 2, 2, 3, 0, 3, 0, 1, 1});
  for (int trial = 0; trial < 3; trial++) {
    describe_case("trial %d", trial);
    skf_matrix a = trial == 1 ? skf_transposed(tall) : tall;
    starved_problem problem = {compressed(a, (csr_form){.jumbled = true, .on_host = true}),
                               random_matrix(a.rows, 1, a.dtype), new_matrix(a.cols, 1, a.dtype),
                               new_matrix(a.rows, 1, SKF_FLOAT64),
                               trial == 2 ? SKF_METHOD_LSMR : SKF_METHOD_EXACT};
    check_allocation_failures(solve_and_score, &problem);
  }
}
