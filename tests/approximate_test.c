/* The methods sketch and sample: their promise, their estimates, and when they give way. */

#include "support/reference.h"
#include "support/solving.h"

enum { GAUSSIAN, COHERENT, OUTLIERS, INPUTS };

typedef struct {
  request asked;
  double best; /* residual */
} problem;

static problem make_problem(int input, int64_t rows, int64_t cols, skf_dtype dtype) {
  skf_matrix a = random_matrix(rows, cols, dtype);
  for (int64_t j = 0; j < cols && input == COHERENT; j++) skf_set(a, 37 * j, j, 1e4);
  skf_matrix b = matrix_product(a, false, random_matrix(cols, 1, dtype));
  for (int64_t i = 0; i < rows; i++) {
    double outlier = input == OUTLIERS && i % (rows / 10) == 7 ? 100 : 0;
    skf_set(b, i, 0, skf_get(b, i, 0) + 0.001 * random_normal(dtype) + outlier);
  }
  b = converted(b, dtype, SKF_COLUMN_MAJOR, 0);
  int64_t rank;
  double best = frobenius_norm(residual_of(a, b, gelsd_solution(a, b, 0, &rank)));
  return (problem){{.a = a, .b = b}, best};
}

/* The planned counts for 20 unknowns, epsilon 0.1 and failure 0.05. */
static int64_t planned_count(skf_method method) {
  skf_sketch sketch = {.size = sizeof sketch};
  skf_plan plan = {.size = sizeof plan};
  CHECK_OK(skf_sketch_plan(context, 20, 0.1, 0.05, &sketch));
  CHECK_OK(skf_plan_counts(context, &(skf_model){.size = sizeof(skf_model), .dimension = 20},
                           &(skf_plan_options){.size = sizeof(skf_plan_options), .epsilon = 0.1},
                           &plan));
  CHECK(plan.practical == 435);
  return method == SKF_METHOD_SKETCH ? sketch.rows : plan.practical;
}

static void check_promise(skf_method method, int input, int64_t rows, skf_dtype dtype, int seeds) {
  problem given = make_problem(input, rows, 20, dtype);
  request asked = {placed(given.asked.a), placed(given.asked.b), .from_host = true};
  asked.options.method = method;
  asked.options.count = planned_count(method);
  int misses = 0;
  for (int seed = 0; seed < seeds; seed++) {
    describe_case("%s, input %d, seed %d", skf_method_name(method), input, seed);
    asked.options.seed = seed;
    answer got = solve_request(asked);
    CHECK_OK(got.status);
    CHECK(got.report.method == method && got.report.count == asked.options.count);
    if (seed < 2)
      CHECK_AT_MOST(fabs(got.report.residual_norm /
                             frobenius_norm(residual_of(given.asked.a, given.asked.b, got.x)) -
                         1),
                    1e-8);
    double excess = pow(got.report.residual_norm / given.best, 2) - 1;
    CHECK_AT_MOST(fabs(log(got.report.excess / excess)), log(2.5));
    misses += excess > 0.1;
  }
  CHECK_AT_MOST(misses, ceil(0.05 * seeds));
  free_matrices();
}

TEST(planned_counts_keep_the_promise_and_estimates_hold) {
  bool emulated = backend == TEST_EMULATED;
  for (skf_method method = SKF_METHOD_SKETCH; method <= SKF_METHOD_SAMPLE; method++)
    for (int input = 0; input < INPUTS; input++) {
      bool large = input == OUTLIERS && method == SKF_METHOD_SAMPLE && !emulated;
      check_promise(method, input, large ? 20000 : 2000,
                    input == OUTLIERS ? SKF_COMPLEX128 : SKF_FLOAT64, emulated ? 2 : 300);
    }
}

TEST(every_option_is_honoured_and_the_check_agrees) {
  for (int trial = 0; trial < trial_count(96, 16); trial++) {
    describe_case("trial %d", trial);
    skf_dtype dtype = trial / 2 % 4;
    int64_t rows = random_integer(1200, 2500), cols = random_integer(2, 9);
    request asked = {converted(random_matrix(rows, cols, dtype), dtype, random_integer(0, 1), 1),
                     random_matrix(rows, random_integer(1, 3), dtype), .statistics = true};
    asked.options = (skf_lstsq_options){.method = SKF_METHOD_SKETCH + trial % 2,
                                        .count = 900,
                                        .seed = trial,
                                        .intercept = random_integer(0, 1),
                                        .ridge = 500 * random_integer(0, 1),
                                        .check = true};
    bool deficient = random_integer(0, 3) == 0;
    for (int64_t i = 0; i < rows && deficient; i++) skf_set(asked.a, i, 1, skf_get(asked.a, i, 0));
    if (random_integer(0, 1)) asked.weights = new_matrix(rows, 1, skf_real_dtype(dtype));
    for (int64_t i = 0; i < rows && asked.weights.data; i++) skf_set(asked.weights, i, 0, i % 5);
    take_route(trial % 3   ? ROUTE_DEFAULT
               : trial % 4 ? ROUTE_HOST_DATA
                           : ROUTE_DEVICE_ALGEBRA,
               &asked);
    answer got = solve_request(asked);
    CHECK_STATUS(got.status, deficient && !asked.options.ridge ? SKF_RANK_DEFICIENT : SKF_OK);
    CHECK(got.report.method == asked.options.method);
    CHECK(got.report.check_excess > 0 && got.report.check_excess < 0.1);
    CHECK_AT_MOST(fabs(log(got.report.excess / got.report.check_excess)), log(2.5));
    CHECK_AT_MOST(got.report.check_difference, got.report.error_estimate);
    CHECK(isnan(creal(skf_get(got.standard_errors, 0, 0))));
    CHECK(got.report.residual_df ==
          (asked.weights.data ? rows - skf_ceil_div(rows, 5) : rows) - got.report.rank);
    CHECK(same_bytes(got.x, solve_request(asked).x));
    free_matrices();
  }
}

TEST(a_cheaper_exact_solve_is_used_and_reported) {
  for (int trial = 0; trial < 4; trial++) {
    request asked = {.a = random_matrix(trial < 2 ? 3000 : 4, 6, SKF_FLOAT64),
                     .options.method = SKF_METHOD_SKETCH + trial % 2};
    asked.b = random_matrix(asked.a.rows, 1, SKF_FLOAT64);
    answer got = solve_request(asked);
    int64_t rank;
    CHECK_OK(got.status);
    CHECK(got.report.method == SKF_METHOD_EXACT && got.report.count == 0 && got.report.excess == 0);
    CHECK_AT_MOST(relative_error(got.x, gelsd_solution(asked.a, asked.b, 0, &rank)), 1e-13);
  }
}

/* With arithmetic made to look dear, the methods size themselves, and redraw or give way. */
TEST(unforced_draws_never_return_an_estimate_above_epsilon) {
  context->tuning.gram_columns = 1e-3;
  problem given = make_problem(GAUSSIAN, 4000, 4, SKF_FLOAT64);
  int redrawn = 0, seeds = trial_count(200, 40);
  for (int seed = 0; seed < seeds; seed++) {
    describe_case("seed %d", seed);
    request asked = given.asked;
    asked.options = (skf_lstsq_options){
        .method = SKF_METHOD_SKETCH, .seed = seed, .failure = 0.9, .epsilon = 0.2};
    skf_sketch planned = {.size = sizeof planned};
    CHECK_OK(skf_sketch_plan(context, 4, 0.2, 0.9, &planned));
    answer got = solve_request(asked);
    CHECK_OK(got.status);
    CHECK_AT_MOST(got.report.excess, 0.2);
    CHECK(got.report.reads == (got.report.count == planned.rows ? 2 : got.report.count ? 4 : 5));
    redrawn += got.report.count != planned.rows;
  }
  CHECK(redrawn > 0 && redrawn < seeds / 2);
  for (int64_t i = 0; i < given.asked.a.rows; i++)
    skf_set(given.asked.a, i, 3, skf_get(given.asked.a, i, 2));
  given.asked.options.method = SKF_METHOD_SKETCH;
  answer got = solve_request(given.asked);
  CHECK_STATUS(got.status, SKF_RANK_DEFICIENT);
  CHECK(got.report.method == SKF_METHOD_EXACT);
}

TEST(the_estimate_is_unbiased_with_few_rows_for_each_column) {
  problem given = make_problem(GAUSSIAN, 1500, 40, SKF_FLOAT64);
  double estimated = 0, excess = 0;
  for (int seed = 0; seed < trial_count(40, 8); seed++) {
    given.asked.options =
        (skf_lstsq_options){.method = SKF_METHOD_SKETCH, .count = 140, .seed = seed};
    answer got = solve_request(given.asked);
    estimated += got.report.excess;
    excess += pow(got.report.residual_norm / given.best, 2) - 1;
  }
  CHECK_AT_MOST(fabs(log(estimated / excess)), log(1.3));
}

TEST(a_forced_draw_that_loses_rank_says_so) {
  for (skf_method method = SKF_METHOD_SKETCH; method <= SKF_METHOD_SAMPLE; method++) {
    request asked = make_problem(GAUSSIAN, 500, 8, SKF_FLOAT64).asked;
    asked.options = (skf_lstsq_options){.method = method, .count = 5};
    answer got = solve_request(asked);
    CHECK_STATUS(got.status, SKF_RANK_DEFICIENT);
    CHECK(got.report.rank <= 5 && isinf(got.report.excess) && isinf(got.report.error_estimate));
  }
}

TEST(exact_fits_zeros_and_extremes_are_handled) {
  const double factors[][2] = {{1, 1}, {1, 0}, {0, 0}, {1e200, 1e200}, {1e-200, 1}};
  for (int trial = 0; trial < 10; trial++) {
    describe_case("trial %d", trial);
    const double *factor = factors[trial / 2];
    skf_matrix a = random_matrix(900, 3, SKF_FLOAT64), b = new_matrix(900, 1, SKF_FLOAT64);
    for (int64_t i = 0; i < a.rows; i++) {
      skf_set(b, i, 0, factor[1] * (skf_get(a, i, 0) - 2 * skf_get(a, i, 2)));
      for (int64_t j = 0; j < 3; j++) skf_set(a, i, j, factor[0] * skf_get(a, i, j));
    }
    answer got = solve_request((request){
        a, b, .options = {.method = SKF_METHOD_SKETCH + trial % 2, .count = 100, .check = true}});
    double unit = factor[0] ? factor[1] / factor[0] : 0;
    CHECK_STATUS(got.status, factor[0] ? SKF_OK : SKF_RANK_DEFICIENT);
    CHECK(got.report.excess == 0);
    CHECK_AT_MOST(relative_error(got.x, listed_matrix(3, 1, (double[]){unit, 0, -2 * unit})),
                  1e-13);
  }
}

TEST(the_full_pass_can_be_skipped_and_bad_input_is_named) {
  for (skf_method method = SKF_METHOD_SKETCH; method <= SKF_METHOD_SAMPLE; method++) {
    request asked = make_problem(GAUSSIAN, 900, 3, SKF_FLOAT64).asked;
    asked.options = (skf_lstsq_options){.method = method, .count = 200, .ridge = 1};
    answer measured = solve_request(asked);
    asked.options.skip_full_pass = true;
    answer got = solve_request(asked);
    CHECK_OK(got.status);
    CHECK(same_bytes(got.x, measured.x) && got.report.reads < measured.report.reads);
    CHECK(isnan(got.report.residual_norm) && isnan(got.report.excess));
    skf_set(asked.a, 777, 2, NAN);
    CHECK_STATUS(solve_request(asked).status, SKF_NON_FINITE);
    CHECK_MESSAGE("A[777, 2]");
    asked.options.failure = 1;
    CHECK_STATUS(solve_request(asked).status, SKF_INVALID_ARGUMENT);
    CHECK_MESSAGE("failure is 1");
  }
}
