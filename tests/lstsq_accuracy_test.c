/* Backward error, the error estimate, the residual and standard errors on ill-conditioned families,
 * by every route, and with pilots that are misled. */
#include <Random123/philox.h>
#include <stdlib.h>

#include "support/reference.h"
#include "support/solving.h"

enum { ROWS = 1500, COLS = 24, PILOT_ROWS = 300 };
enum { GRADED, ONE_SMALL, COHERENT, STIFF, VANDERMONDE, KAHAN, NEAR_PAIRS, FAMILIES };
enum { RARE, ALL_BUT_RARE, FAINT, VERY_FAINT, DEPENDENT_IN_SAMPLE, HUGE_ROWS, MOSTLY_ZERO, TRAPS };

static void scale_row(skf_matrix m, int64_t row, double factor) {
  for (int64_t j = 0; j < m.cols; j++) skf_set(m, row, j, factor * skf_get(m, row, j));
}

static skf_matrix family(int kind, double condition, int64_t n, skf_dtype dtype) {
  if (kind == VANDERMONDE) {
    skf_matrix a = new_matrix(ROWS, 2 + (int64_t)(1.25 * log10(condition)), dtype);
    for (int64_t j = 0; j < a.cols; j++)
      for (int64_t i = 0; i < ROWS; i++) skf_set(a, i, j, pow(i / (ROWS - 1.0), a.cols - 1 - j));
    return a;
  }
  skf_matrix left = random_matrix(ROWS, n, dtype),
             right = orthonormal_basis(random_matrix(n, n, dtype));
  if (kind == STIFF) {
    for (int64_t i = 99; i < ROWS; i += 500) scale_row(left, i, condition);
    return left;
  }
  /* Nearly equal neighbours, followed by unrelated columns: these defeat any explicit inverse. */
  for (int64_t j = 1; j < n && kind == NEAR_PAIRS; j += 5)
    for (int64_t i = 0; i < ROWS; i++)
      skf_set(left, i, j, skf_get(left, i, j - 1) + 3 / condition * skf_get(left, i, j));
  if (kind == NEAR_PAIRS) return left;
  double c = 0.055 * log10(condition);
  for (int64_t i = 0; i < n; i++) {
    for (int64_t j = 0; j < n && kind == KAHAN; j++)
      skf_set(right, i, j, j < i ? 0 : j == i ? 1 : -c);
    scale_row(right, i,
              kind == KAHAN       ? pow(1 - c * c, i / 2.0)
              : kind == ONE_SMALL ? pow(condition, -(i == n - 1))
                                  : pow(condition, -i / (n - 1.0)));
  }
  for (int64_t j = 0; j < n && kind == COHERENT; j++)
    for (int64_t i = 0; i < ROWS; i++) skf_set(left, i, j, i == j);
  return matrix_product(orthonormal_basis(left), false, right);
}

/* The row that the pilot draws from a stretch, with seed 0. */
static int64_t pilot_row(int64_t stretch) {
  philox4x32_ctr_t counter = {{stretch, 0, 0, SKF_PURPOSE_PILOT}};
  philox4x32_key_t key = {{0, 0}};
  philox4x32_ctr_t words = philox4x32(counter, key);
  return skf_stratum_row(ROWS, PILOT_ROWS, stretch, words.v[0], words.v[1]);
}

static skf_matrix trap(int kind, double condition, skf_dtype dtype) {
  skf_matrix base = family(GRADED, condition, 8, dtype);
  int64_t extra = kind <= ALL_BUT_RARE ? 2 : kind <= DEPENDENT_IN_SAMPLE ? 1 : 0, missed = 0;
  skf_matrix a = new_matrix(ROWS, extra + base.cols, dtype);
  for (int64_t i = 0; i < ROWS; i++) {
    bool rare = missed < 3 && i != pilot_row(i / (ROWS / PILOT_ROWS));
    missed += rare;
    double complex noise = random_normal(dtype);
    const double complex first[] = {rare, !rare, rare + 1e-4 * noise, rare + 1e-20 * noise,
                                    skf_get(base, i, 0) + rare + 1e-9 * noise};
    if (extra) skf_set(a, i, 0, first[kind]);
    if (extra == 2) skf_set(a, i, 1, 1);
    for (int64_t j = 0; j < base.cols; j++) skf_set(a, i, extra + j, skf_get(base, i, j));
    if (kind == HUGE_ROWS && (rare || i == pilot_row(9))) scale_row(a, i, 30 * pow(condition, 0.1));
    if (kind == MOSTLY_ZERO && i % 60) scale_row(a, i, 0);
  }
  return a;
}

static skf_matrix with_unit_columns(skf_matrix a, skf_dtype dtype) {
  for (int64_t j = 0; j < a.cols; j++)
    scale_row(skf_transposed(a), j, 1 / frobenius_norm(skf_col_range(a, j, 1)));
  return converted(a, dtype, SKF_COLUMN_MAJOR, 0);
}

/* A unit vector in the range of a, plus an orthogonal residual of the given length. */
static skf_matrix target_for(skf_matrix a, double residual) {
  skf_matrix q = orthonormal_basis(a), noise = random_matrix(ROWS, 1, q.dtype);
  noise = residual_of(q, noise, matrix_product(q, true, noise));
  skf_matrix b = matrix_product(a, false, random_matrix(a.cols, 1, q.dtype));
  double fit_factor = 1 / frobenius_norm(b), noise_factor = residual / frobenius_norm(noise);
  for (int64_t i = 0; i < ROWS; i++)
    skf_set(b, i, 0, fit_factor * skf_get(b, i, 0) + noise_factor * skf_get(noise, i, 0));
  return converted(b, a.dtype, SKF_COLUMN_MAJOR, 0);
}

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
