/* skf_scores against an SVD, plain loops and closed forms. */
#include "support/blocks.h"
#include "support/leverage.h"
#include "support/reference.h"

static const skf_scores_options exact = {0}, norms = {.kind = SKF_SCORES_NORM};

static route random_route(void) { return (route)random_integer(0, ROUTES - 1); }

/* For at most one target, with which the scores are the leverage of [M T]. */
static scored check_leverage(route way, skf_rows rows) {
  scored got = score_by(way, rows, exact);
  leverage wanted = svd_leverage(&rows, skf_width(&rows));
  double tolerance = leverage_tolerance(rows.a.dtype, wanted.condition);
  check_scores(got, wanted.scores, rows.a.rows, tolerance);
  CHECK(got.report.rank == wanted.rank);
  CHECK_AT_MOST(fabs(sum_of(got.scores, rows.a.rows) - (double)wanted.rank), tolerance);
  return got;
}

TEST(every_form_matches_an_svd) {
  for (int trial = 0; trial < trial_count(144, 24); trial++) {
    int64_t n = random_integer(1, trial % 5 ? 12 : 40);
    int64_t m = trial % 7 ? random_integer(1, 3 * n) + trial % 2 * 200 : 1300;
    skf_rows rows = random_rows(m, n, random_integer(0, 1), (skf_dtype)random_integer(0, 3));
    scored got = check_leverage((route)(trial % ROUTES), rows);
    CHECK(got.report.rows == m && got.report.cols == n && got.report.kind == SKF_SCORES_LEVERAGE);
    free_matrices();
  }
}

TEST(every_condition_and_rank_matches_an_svd) {
  for (int trial = 0; trial < trial_count(120, 18); trial++) {
    skf_dtype dtype = (skf_dtype)random_integer(0, 3);
    int64_t n = random_integer(3, 20), m = trial % 5 == 4 ? n - 1 : trial % 5 ? 150 : 1300;
    int64_t rank = random_integer(0, 1) ? skf_min(m, n) : random_integer(1, skf_min(m, n));
    double condition = pow(skf_is_single(dtype) ? 1e4 : 1e11, random_uniform());
    describe_case("%s %ld x %ld, rank %ld, condition %g, route %d", skf_dtype_name(dtype), (long)m,
                  (long)n, (long)rank, condition, trial % ROUTES);
    skf_rows rows = {.a = graded_matrix(m, n, rank, condition, dtype)};
    if (random_integer(0, 1)) rows.b = random_matrix(m, 1, dtype);
    scored got = check_leverage((route)(trial % ROUTES), rows);
    CHECK(got.report.rank - got.report.residuals == rank);
    CHECK(got.report.residuals == (rows.b.cols && rank < m));
    free_matrices();
  }
}

/* The pilot sees none of the rows that alone carry the first columns. */
TEST(rows_that_stand_alone_have_leverage_one) {
  for (route way = 0; way < ROUTES; way++) {
    describe_case("route %d", way);
    skf_rows rows = {.a = random_matrix(1500, 6, SKF_FLOAT64)};
    for (int64_t j = 0; j < 3; j++) {
      scale_column(rows.a, j, j ? 1e-9 : 0);
      skf_set(rows.a, 100 * j + 7, j, 1);
    }
    scored got = check_leverage(way, rows);
    for (int64_t j = 0; j < 3; j++) CHECK_AT_MOST(fabs(got.scores[100 * j + 7] - 1), 1e-10);
  }
}

TEST(column_units_change_nothing) {
  const double units[] = {1e-300, 1e300, 1, 1e-160, 0, 1e155};
  for (int trial = 0; trial < 2 * ROUTES; trial++) {
    int64_t m = trial < ROUTES ? 1300 : 5;
    skf_dtype dtype = trial % 2 ? SKF_FLOAT64 : SKF_COMPLEX128;
    describe_case("trial %d", trial);
    skf_rows rows = {.a = graded_matrix(m, 6, 4, 10, dtype), .b = random_matrix(m, 1, dtype)};
    for (int64_t j = 0; j < 6; j++) scale_column(rows.a, j, units[j]);
    scale_column(rows.b, 0, units[trial / 2 % 2]);
    CHECK(check_leverage((route)(trial % ROUTES), rows).report.rank == 5);
  }
}

TEST(a_line_has_the_textbook_leverage) {
  enum { ROWS = 101 };
  skf_rows rows = {.a = new_matrix(ROWS, 1, SKF_FLOAT64), .lead = SKF_LEAD_ONES};
  double wanted[ROWS];
  for (int i = 0; i < ROWS; i++) {
    skf_set(rows.a, i, 0, 1e4 + i);
    wanted[i] = 1.0 / ROWS + (i - 50) * (i - 50) / 85850.0;
  }
  for (route way = 0; way < ROUTES; way++)
    check_scores(score_by(way, rows, exact), wanted, ROWS, 1e-10);
}

TEST(zeros_score_zero) {
  for (int trial = 0; trial < 12; trial++) {
    describe_case("trial %d", trial);
    int64_t m = trial % 2 ? 40 : 3;
    skf_rows rows = {.a = zero_matrix(m, 5, SKF_FLOAT64)};
    bool one_entry = trial / 2 % 2;
    if (one_entry) skf_set(rows.a, 1, 2, -1);
    skf_scores_options options = {.kind = (skf_score_kind)(trial / 4)};
    if (options.kind == SKF_SCORES_APPROXIMATE) options.sketch_rows = 1000;
    scored got = score_by(random_route(), rows, options);
    CHECK_OK(got.status);
    for (int64_t i = 0; i < m; i++)
      CHECK_AT_MOST(fabs(got.scores[i] - (one_entry && i == 1)), one_entry && i == 1 ? 2e-3 : 0);
    CHECK(got.report.rank == (one_entry && options.kind != SKF_SCORES_NORM));
  }
}

TEST(each_target_adds_its_residual_unless_negligible) {
  for (int trial = 0; trial < 2 * ROUTES; trial++) {
    describe_case("trial %d", trial);
    int64_t m = trial % 4 == 3 ? 7 : 1300, n = 8, rank = 5;
    skf_dtype dtype = (skf_dtype)(trial % 3);
    skf_rows rows = {.a = graded_matrix(m, n, rank, 10, dtype), .b = random_matrix(m, 4, dtype)};
    skf_matrix fitted = matrix_product(rows.a, false, random_matrix(n, 1, dtype));
    for (int64_t i = 0; i < m; i++) skf_set(rows.b, i, 1, skf_get(fitted, i, 0));
    scale_column(rows.b, 2, 0);
    skf_rows last = {.a = rows.a, .b = skf_col_range(rows.b, 3, 1)};
    leverage plain = svd_leverage(&rows, n), first = svd_leverage(&rows, n + 1);
    leverage wanted = svd_leverage(&last, n + 1);
    for (int64_t i = 0; i < m; i++) wanted.scores[i] += first.scores[i] - plain.scores[i];
    scored got = score_by((route)(trial % ROUTES), rows, exact);
    check_scores(got, wanted.scores, m, leverage_tolerance(dtype, wanted.condition));
    CHECK(got.report.residuals == 2 && got.report.rank == rank + 2);
  }
}

/* The span is least certain there, so the residual is far above eps |b| and yet only rounding. */
TEST(a_target_along_the_weakest_direction_adds_nothing) {
  for (int64_t n = 10; n <= 200; n *= 20) {
    describe_case("%ld columns", (long)n);
    skf_matrix left = orthonormal_basis(random_matrix(20, 3, SKF_FLOAT64));
    skf_rows rows = {.b = converted(skf_col_range(left, 2, 1), SKF_FLOAT64, SKF_COLUMN_MAJOR, 0)};
    scale_column(left, 2, 1e-9);
    rows.a = matrix_product(left, false, random_matrix(3, n, SKF_FLOAT64));
    scored got = score_by(ROUTE_DEFAULT, rows, exact);
    leverage wanted = svd_leverage(&rows, n);
    check_scores(got, wanted.scores, 20, leverage_tolerance(SKF_FLOAT64, wanted.condition));
    CHECK(got.report.rank == 3 && got.report.residuals == 0);
  }
}

TEST(independent_rows_of_a_wide_matrix_score_one_at_any_weight) {
  skf_rows rows = {.a = random_matrix(4, 9, SKF_FLOAT64)};
  for (int last = 0; last <= 1; last++) {
    rows.weights = listed_matrix(4, 1, (double[]){1, 1e-60, 1, last});
    scored got = score_by(ROUTE_DEFAULT, rows, exact);
    check_scores(got, (double[]){1, 1, 1, last}, 4, 1e-14);
    CHECK(got.report.rank == 3 + last);
  }
}

TEST(a_wide_matrix_is_read_in_bands) {
  for (int trial = 0; trial < 2; trial++) {
    skf_rows rows = {.a = graded_matrix(6, 2000, 4, 100, trial ? SKF_COMPLEX64 : SKF_FLOAT64),
                     .lead = SKF_LEAD_ONES};
    scored got = check_leverage(ROUTE_HOST_DATA, rows);
    CHECK(got.report.rank == 5 && got.report.reads == 2);
  }
}

TEST(a_small_residual_still_counts) {
  for (route way = 0; way < ROUTES; way++) {
    describe_case("route %d", way);
    skf_rows rows = {.a = random_matrix(1300, 4, SKF_FLOAT64)};
    rows.b = matrix_product(rows.a, false, random_matrix(4, 1, SKF_FLOAT64));
    skf_set(rows.b, 77, 0, skf_get(rows.b, 77, 0) + 1e-7);
    CHECK_AT_MOST(fabs(check_leverage(way, rows).scores[77] - 1), 1e-5);
  }
}

TEST(easy_data_takes_two_reads) {
  skf_rows rows = {.a = random_matrix(1300, 10, SKF_FLOAT64)};
  CHECK(check_leverage(ROUTE_PILOT, rows).report.reads == 2);
  rows.a = graded_matrix(1300, 10, 10, 1e8, SKF_FLOAT64);
  rows.b = random_matrix(1300, 1, SKF_FLOAT64);
  scored got = check_leverage(ROUTE_PILOT, rows);
  CHECK(got.report.reads == 2);
  CHECK_AT_MOST(fabs(log(got.report.condition / svd_leverage(&rows, 10).condition)), log(2));
}

TEST(norms_match_plain_loops) {
  for (int trial = 0; trial < 2 * ROUTES; trial++) {
    int64_t m = trial % 4 ? 700 : 3;
    skf_rows rows = random_rows(m, 9, trial % 3, (skf_dtype)random_integer(0, 3));
    double *wanted = zero_matrix(m, 1, SKF_FLOAT64).data;
    for (int64_t i = 0; i < m; i++)
      for (int64_t j = 0; j < skf_width(&rows); j++)
        wanted[i] += pow((double)cabsl(block_entry(&rows, NULL, i, j)), 2);
    scored got = score_by((route)(trial % ROUTES), rows, norms);
    check_scores(got, wanted, m, 1e-13);
    CHECK(got.report.reads == 1 && got.report.kind == SKF_SCORES_NORM);
  }
}

TEST(blocks_sum_their_rows) {
  for (int trial = 0; trial < 8; trial++) {
    int64_t block_rows = trial < 4 ? 3 : 60, blocks = 60 / block_rows;
    skf_rows rows = random_rows(60, 4, 0, (skf_dtype)(trial % 4));
    skf_scores_options options = {.kind = trial / 2 % 2 ? SKF_SCORES_NORM : SKF_SCORES_LEVERAGE};
    const double *each = score_by(ROUTE_DEFAULT, rows, options).scores;
    options.block_rows = block_rows;
    options.stacked = trial % 2;
    double wanted[20] = {0};
    for (int64_t i = 0; i < 60; i++)
      wanted[options.stacked ? i % blocks : i / block_rows] += each[i];
    check_scores(score_by(ROUTE_DEFAULT, rows, options), wanted, blocks, 1e-11);
  }
}

/* ---- Bad input. */

TEST(bad_entries_are_named) {
  static const char *const messages[] = {
      "A[4, 7] is not finite (NaN)", "B[4, 0] is not finite (infinity)", "weights[4] is negative"};
  for (int trial = 0; trial < 18; trial++) {
    describe_case("trial %d", trial);
    int64_t m = trial < 9 ? 1300 : 6;
    skf_rows rows = {random_matrix(m, 8, SKF_FLOAT64), random_matrix(m, 1, SKF_FLOAT64),
                     new_matrix(m, 1, SKF_FLOAT64), .lead = (skf_lead)(trial % 2)};
    for (int64_t i = 0; i < m; i++) skf_set(rows.weights, i, 0, i != 4);
    int place = trial % 3;
    if (place == 0) skf_set(rows.a, 4, 7, NAN);
    if (place == 1) skf_set(rows.b, 4, 0, -INFINITY);
    if (place == 2) skf_set(rows.weights, 4, 0, -2);
    skf_scores_options options = {.kind = (skf_score_kind)(trial / 3 % 3)};
    if (options.kind == SKF_SCORES_APPROXIMATE) options.sketch_rows = 64;
    CHECK_STATUS(score_by(random_route(), rows, options).status,
                 place == 2 ? SKF_INVALID_ARGUMENT : SKF_NON_FINITE);
    CHECK_MESSAGE(messages[place]);
  }
}

static void check_refused(skf_matrix a, skf_scores_options options, skf_matrix scores,
                          const char *words) {
  options.size = sizeof options;
  CHECK_STATUS(skf_scores(context, &a, &options, &scores, NULL), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE(words);
}

TEST(norms_out_of_range_are_refused) {
  skf_matrix scores = new_matrix(2, 1, SKF_FLOAT64);
  check_refused(listed_matrix(2, 1, (double[]){1, 1e200}), norms, scores, "norm 1 overflows");
  check_refused(listed_matrix(2, 1, (double[]){0, 1e-200}), norms, scores, "underflow");
}

TEST(bad_arguments_are_named) {
  typedef skf_scores_options with;
  skf_matrix a = random_matrix(6, 2, SKF_FLOAT64), scores = new_matrix(6, 1, SKF_FLOAT64);
  skf_matrix shorter = random_matrix(5, 1, SKF_FLOAT64), many = zero_matrix(6, 1025, SKF_FLOAT64);
  CHECK_OK(skf_scores(context, &a, NULL, &scores, NULL));
  check_refused(skf_row_range(a, 0, 0), exact, scores, "A is empty");
  check_refused(a, exact, shorter, "scores");
  check_refused(a, exact, new_matrix(6, 1, SKF_FLOAT32), "float64");
  check_refused(a, exact, skf_col_range(a, 1, 1), "scores overlaps A");
  check_refused(a, (with){.kind = SKF_SCORES_NORM + 1}, scores, "3 is not an skf_score_kind");
  check_refused(a, (with){.block_rows = 4}, scores, "divide the 6 rows");
  check_refused(a, (with){.block_rows = -1}, scores, "block_rows is -1");
  check_refused(a, (with){.target = &shorter}, scores, "B ");
  check_refused(a, (with){.target = &many}, scores, "at most 1024");
  check_refused(a, (with){.weights = &shorter}, scores, "weights");
  check_refused(a, (with){.sketch_rows = 9}, scores, "only for approximate");
  check_refused(a, (with){.kind = SKF_SCORES_APPROXIMATE, .sketch_rows = 3}, scores, "from 4");
}
