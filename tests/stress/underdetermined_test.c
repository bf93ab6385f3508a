/* Batch members with fewer rows of nonzero weight than unknowns, and columns of unlike sizes. */
#include "stress/problems.h"
#include "support/batches.h"

/* The unscaled error of a member's X, relative to the answer in extended precision. */
static double error_of(member_problem member, const member_answer *got) {
  request asked = {.a = member.a, .b = member.b, .weights = member.weights};
  asked.options.ridge = member.ridge;
  reference best = reference_for(asked, -1);
  long double error = 0, length = 0;
  for (int64_t at = 0, n = got->x.rows; at < n * got->x.cols; at++) {
    error = hypotl(error, cabsl(skf_get(got->x, at % n, at / n) - best.x[at]));
    length = hypotl(length, cabsl(best.x[at]));
  }
  return (double)(error / length);
}

/* Three rows count. The first `large` columns keep their size, and the rest shrink by `factor`. */
static member_problem graded_member(int64_t rows, int64_t cols, skf_dtype dtype, int64_t large,
                                    double factor) {
  member_problem member = random_member(rows, cols, 2, dtype, true);
  for (int64_t i = 0; i < rows; i++) {
    skf_set(member.weights, i, 0, i < rows - 3 ? 0 : 0.5 + (double)(i % 3));
    for (int64_t j = large; j < cols; j++)
      skf_set(member.a, i, j, factor * skf_get(member.a, i, j));
  }
  return member;
}

/* The second of two equal members. */
static member_answer solve_twice(member_problem member, bool shared) {
  member_problem members[] = {member, member};
  batch_request asked = {
      .members = members, .count = 2, .shared_a = shared, .shared_weights = shared};
  member_answer got = solve_members(asked).members[1];
  bool no_digit = got.condition * skf_epsilon(SKF_FLOAT64) >= 1;
  CHECK_STATUS(got.status, no_digit ? SKF_NOT_CONVERGED : SKF_OK);
  if (no_digit) CHECK_MESSAGE("no digit of its solution is sure");
  return got;
}

/* The rows are far from dependent, so neither the small columns nor a small ridge need cost any
 * digits. Members of 3 rows are wide, and the others are masked. */
TEST(well_conditioned_rows_keep_their_digits) {
  static const int heights[] = {3, 12, 40};
  for (skf_dtype dtype = 0; dtype < 4; dtype++)
    for (int shape = 0; shape < 3; shape++)
      for (int with_ridge = 0; with_ridge < 2; with_ridge++) {
        describe_case("%s, %d rows, ridge %d", skf_dtype_name(dtype), heights[shape], with_ridge);
        double small = skf_is_single(dtype) ? 1e-6 : 1e-10;
        member_problem member = graded_member(heights[shape], 10, dtype, 7, small);
        member.ridge = with_ridge * small * small;
        member_answer got = solve_twice(member, shape == 2);
        CHECK(got.minimum_norm == 1);
        CHECK_AT_MOST(got.condition, 100);
        CHECK_AT_MOST(error_of(member, &got), 64 * skf_epsilon(dtype));
      }
}

/* Solved as tall, these would lose as many digits as the ridge's root is below the entries. */
TEST(a_tiny_ridge_costs_no_digits) {
  for (skf_dtype dtype = 0; dtype < 4; dtype += 2)
    for (int64_t rows = 3; rows <= 12; rows += 9)
      for (int digits = 8; digits <= 14; digits += 3) {
        describe_case("%s, %d rows, ridge 1e-%d", skf_dtype_name(dtype), (int)rows, digits);
        member_problem member = graded_member(rows, 10, dtype, 10, 1);
        member.ridge = pow(10, -digits);
        member_answer got = solve_twice(member, false);
        CHECK_AT_MOST(error_of(member, &got), 64 * skf_epsilon(dtype));
      }
}

/* Two of the large columns are parallel, so rounding in them competes with the small columns. The
 * last width is beyond the batch kernels. */
TEST(the_condition_covers_what_small_columns_lose) {
  const int64_t widths[] = {6, 20, batch_width(SKF_FLOAT64)};
  for (int size = 0; size < (backend == TEST_EMULATED ? 2 : 3); size++)
    for (int digits = 2; digits <= 12; digits += 2)
      for (int with_ridge = 0; with_ridge < 2; with_ridge++) {
        int64_t n = widths[size];
        describe_case("%d columns, %d digits apart, ridge %d", (int)n, digits, with_ridge);
        double small = pow(10, -digits);
        member_problem member = graded_member(n + 30, n, SKF_FLOAT64, 2, small);
        for (int64_t i = 0; i < member.a.rows; i++)
          skf_set(member.a, i, 1, 0.7 * skf_get(member.a, i, 0));
        member.ridge = with_ridge * small * small;
        member_answer got = solve_twice(member, digits % 4 == 0);
        double allowed = 32 * skf_epsilon(SKF_FLOAT64) * got.condition;
        CHECK(got.minimum_norm == 1 || allowed >= 1);
        if (got.minimum_norm) CHECK_AT_MOST(error_of(member, &got), allowed);
      }
}

TEST(ordinary_members_report_an_ordinary_condition) {
  for (skf_dtype dtype = 0; dtype < 4; dtype++)
    for (int with_ridge = 0; with_ridge < 2; with_ridge++) {
      describe_case("%s, ridge %d", skf_dtype_name(dtype), with_ridge);
      member_problem member = graded_member(12, 10, dtype, 10, 1);
      member.ridge = with_ridge * 0.1;
      member_answer got = solve_twice(member, false);
      CHECK(got.minimum_norm == 1);
      CHECK_AT_MOST(got.condition, 100);
      CHECK_AT_MOST(error_of(member, &got), 16 * skf_epsilon(dtype) * got.condition);
    }
}
