/* Backward error, the error estimate, the residual and standard errors on ill-conditioned families,
 * by every route, and with pilots that are misled. */
#include <stdlib.h>

#include "support/families.h"
#include "support/reference.h"
#include "support/solving.h"

/* Solves with columns in random units up to 2^span, and returns the reads. */
static int check_problem(skf_matrix a, double residual, route way, int span) {
  skf_matrix b = target_for(a, residual);
  request asked = {.a = converted(a, a.dtype, random_integer(0, 1), random_integer(0, 1)),
                   .b = b,
                   .statistics = residual == 1e-3,
                   .options.check = true};
  double units[COLS], epsilon = skf_epsilon(a.dtype);
  for (int64_t j = 0; j < a.cols; j++) {
    units[j] = ldexp(1, random_integer(-span, span));
    scale_row(skf_transposed(asked.a), j, units[j]);
  }
  take_route(way, &asked);
  answer got = solve_request(asked);
  if (!CHECK_OK(got.status)) return 0;
  CHECK(got.report.rank == a.cols);
  for (int64_t j = 0; j < a.cols; j++) {
    scale_row(got.x, j, units[j]);
    scale_row(got.standard_errors, j, units[j]);
  }
  verdict truth = judge_solution(a, b, got.x);
  CHECK_AT_MOST(truth.backward_error / epsilon, 16);
  CHECK_AT_MOST(relative_error(truth.exact, got.x), 2 * got.report.error_estimate);
  double condition = got.report.condition; /* an estimate may not be safe by being useless */
  CHECK_AT_MOST(got.report.error_estimate * frobenius_norm(got.x),
                1e3 * epsilon * condition *
                    (1 + frobenius_norm(got.x) + condition * truth.residual));
  CHECK_AT_MOST(fabs(got.report.check_backward_error - truth.backward_error) / epsilon, 16);
  CHECK_AT_MOST(fabs(got.report.residual_norm - truth.residual),
                16 * epsilon * (1 + frobenius_norm(got.x)) +
                    !asked.statistics * 1e-8 * truth.residual);
  double deviation = got.report.residual_norm / sqrt(ROWS - a.cols);
  for (int64_t j = 0; j < a.cols && asked.statistics; j++)
    CHECK_AT_MOST(
        cabs(skf_get(got.standard_errors, j, 0) / skf_get(truth.deviations, j, 0) / deviation - 1),
        fmax(8 * epsilon * got.report.condition, 5e-12));
  return got.report.reads;
}

static const double residuals[] = {0, 1e-8, 1e-3, 1};

static int top_power(skf_dtype dtype) { return skf_is_single(dtype) ? 5 : 12; }

TEST(families_reach_qr_accuracy_by_every_route) {
  for (int trial = 0; trial < trial_count(504, 42); trial++) {
    int kind = trial % FAMILIES;
    route way = trial / FAMILIES % ROUTES;
    skf_dtype dtype = random_integer(0, 1) ? SKF_FLOAT64 : random_integer(0, 3);
    int power = random_integer(0, top_power(dtype));
    double residual = residuals[random_integer(0, 3)];
    bool extreme = random_integer(0, 3) == 0;
    describe_case("trial %d: %s, family %d, route %d, condition 1e%d, residual %g", trial,
                  skf_dtype_name(dtype), kind, way, power, residual);
    skf_matrix a =
        with_unit_columns(family(kind, pow(10, power), COLS, skf_work_dtype(dtype)), dtype);
    int reads = check_problem(a, residual, way, extreme && !skf_is_single(dtype) ? 600 : 40);
    bool spread = kind == GRADED || kind == VANDERMONDE || kind == KAHAN;
    bool misleads = kind == STIFF && way != ROUTE_LADDER; /* a pilot misses its heavy rows */
    if (!extreme)
      CHECK_AT_MOST(reads,
                    way == ROUTE_QR_BLOCKS || (way == ROUTE_PILOT && spread) ? 1 : 3 + misleads);
    free_matrices();
  }
}

TEST(a_misled_pilot_costs_only_reads) {
  for (int trial = 0; trial < trial_count(280, 28); trial++) {
    int kind = trial % TRAPS, power = 3 * random_integer(0, 3);
    skf_dtype dtype = random_integer(0, 2) ? SKF_FLOAT64 : SKF_COMPLEX128;
    double residual = residuals[random_integer(0, 3)];
    describe_case("trial %d: %s, trap %d, condition 1e%d, residual %g", trial,
                  skf_dtype_name(dtype), kind, power, residual);
    skf_matrix a = with_unit_columns(trap(kind, pow(10, power), dtype), dtype);
    CHECK_AT_MOST(check_problem(a, residual, ROUTE_PILOT, 40), 4);
    free_matrices();
  }
}

/* Dummy variables repeat values, which biases long sums until a dependency looks like full rank. */
TEST(repeated_values_do_not_hide_a_dependency) {
  int64_t rows = backend == TEST_EMULATED ? 30000 : 3000000;
  skf_matrix a = new_matrix(rows, 4, SKF_FLOAT64), b = new_matrix(rows, 1, SKF_FLOAT64);
  for (int64_t i = 0; i < rows; i++) {
    for (int64_t j = 0; j < 4; j++) skf_set(a, i, j, 0.1 * (j == 0 || i % 3 == j - 1));
    skf_set(b, i, 0, 0.1 * (double)(i % 3));
  }
  skf_matrix expected = listed_matrix(4, 1, (double[]){0.75, -0.75, 0.25, 1.25});
  for (int way = 0; way < 4; way++) {
    describe_case("way %d", way);
    context->tuning.pilot_rows = way == 1 ? rows : 4096;
    answer got = solve_request((request){a, b, .options.method = way == 2, .from_host = way == 3});
    CHECK_STATUS(got.status, SKF_RANK_DEFICIENT);
    CHECK_AT_MOST(relative_error(got.x, expected), 2 * got.report.error_estimate);
  }
}

/* An intercept and a dummy for every level, some so rare that the pilot misses them. The rounding
 * in a dependent column is then itself constant within each level. */
TEST(rare_levels_of_a_full_set_of_dummies_converge) {
  for (int trial = 0; trial < trial_count(200, 10); trial++) {
    describe_case("trial %d", trial);
    int64_t levels = random_integer(3, 20), rank;
    skf_matrix a = zero_matrix(ROWS, levels + 2, SKF_FLOAT64),
               b = random_matrix(ROWS, 1, SKF_FLOAT64);
    for (int64_t i = 0; i < ROWS; i++) {
      skf_set(a, i, 0, 1);
      skf_set(a, i, 1 + skf_min((int64_t)-log2(1 - random_uniform()), levels - 1) * 23 % levels, 1);
      skf_set(a, i, levels + 1, random_normal(SKF_FLOAT64));
    }
    request asked = {a, b, .statistics = trial % 2};
    take_route(ROUTE_PILOT, &asked);
    answer got = solve_request(asked);
    CHECK_STATUS(got.status, SKF_RANK_DEFICIENT);
    CHECK_AT_MOST(relative_error(got.x, gelsd_solution(a, b, 1e-10, &rank)), 1e-11);
    CHECK(got.report.rank == rank && got.report.minimum_norm);
    free_matrices();
  }
}

static answer solve_coarsely(skf_matrix a, skf_matrix b) {
  skf_engine *engine = backend == TEST_CPU ? &context->cpu : &context->cuda;
  engine->traits.coarse_columns = 1;
  context->tuning.pilot_rows = 4 * PILOT_ROWS;
  return solve_request((request){a, b, .options.check = true});
}

TEST(the_low_precision_route_is_accurate_or_gives_way) {
  for (int trial = 0; trial < trial_count(48, 16); trial++) {
    skf_dtype dtype = trial % 4;
    double condition = pow(10, trial / 4 % 4 * 1.3), residual = residuals[random_integer(0, 3)];
    describe_case("%s, condition %g, residual %g", skf_dtype_name(dtype), condition, residual);
    skf_matrix a = with_unit_columns(family(GRADED, condition, COLS, skf_work_dtype(dtype)), dtype);
    skf_matrix b = target_for(a, residual);
    answer got = solve_coarsely(a, b);
    CHECK_OK(got.status);
    verdict truth = judge_solution(a, b, got.x);
    CHECK_AT_MOST(truth.backward_error / skf_epsilon(dtype), 16);
    CHECK_AT_MOST(relative_error(truth.exact, got.x), 2 * got.report.error_estimate);
    if (condition == 1) CHECK(got.report.reads > 1); /* the ladder would have taken one */
    free_matrices();
  }
}

TEST(the_low_precision_route_does_not_hide_a_dependency) {
  /* The dependent column lies beyond those that the route's first look covers. */
  skf_matrix a = random_matrix(ROWS, PILOT_ROWS / 4 + 5, SKF_FLOAT64);
  for (int64_t i = 0; i < ROWS; i++) skf_set(a, i, a.cols - 1, skf_get(a, i, 0) + skf_get(a, i, 1));
  answer got = solve_coarsely(a, random_matrix(ROWS, 1, SKF_FLOAT64));
  CHECK_STATUS(got.status, SKF_RANK_DEFICIENT);
  CHECK(got.report.rank == a.cols - 1);
}
