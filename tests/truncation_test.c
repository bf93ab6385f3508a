/* The CPU's kept reflections, and the decomposition that cuts rank with them. */
#include <float.h>
#include <omp.h>

#include "common/cpu_algebra.h"
#include "lstsq/factor.h"
#include "lstsq/truncation.h"
#include "support/harness.h"
#include "support/matrices.h"

static const double rounding = 16 * DBL_EPSILON;

static skf_matrix copied(skf_matrix m) { return converted(m, m.dtype, SKF_COLUMN_MAJOR, 0); }

static skf_matrix product(skf_matrix a, bool adjoint, skf_matrix b) {
  skf_matrix c = new_matrix(adjoint ? a.cols : a.rows, b.cols, a.dtype);
  CHECK_OK(SKF_RUN(&context->cpu, multiply, 1, a, adjoint, b, 0, c));
  return c;
}

static skf_matrix identity(int64_t n, skf_dtype dtype) {
  skf_matrix m = zero_matrix(n, n, dtype);
  for (int64_t i = 0; i < n; i++) skf_set(m, i, i, 1);
  return m;
}

/* With zeros all the way down. */
static skf_matrix cleared(skf_matrix m, int64_t columns) {
  for (int64_t j = 0; j < columns; j++)
    for (int64_t i = columns; i < m.rows; i++) skf_set(m, i, j, 0);
  return m;
}

static skf_matrix by_lapack(skf_matrix given, int64_t columns) {
  skf_matrix m = copied(given);
  skf_cpu_reflect_by_lapack(context->cpu.state, true);
  CHECK_OK(SKF_RUN(&context->cpu, householder, m, columns));
  skf_cpu_reflect_by_lapack(context->cpu.state, false);
  return cleared(m, columns);
}

static bool skipped(void) {
  if (backend != TEST_CPU) skip_test("only the CPU has these");
  return backend != TEST_CPU;
}

TEST(kept_reflections_rebuild_the_matrix) {
  if (skipped()) return;
  skf_device_state *cpu = test_engine()->state;
  for (int round = 0; round < 40; round++) {
    int64_t columns = random_integer(1, round < 20 ? 20 : 100);
    int64_t rows = columns + random_integer(0, round % 5 ? 40 : 1200);
    int64_t band = round % 3 ? rows : random_integer(0, 40);
    skf_dtype dtype = round % 2 ? SKF_COMPLEX128 : SKF_FLOAT64;
    describe_case("round %d: %ld x %ld, band %ld", round, (long)rows, (long)columns, (long)band);
    skf_matrix given = random_matrix(rows, columns + random_integer(0, 40), dtype);
    for (int64_t j = 0; j < columns; j++)
      for (int64_t i = j + band + 1; i < rows; i++) skf_set(given, i, j, 0);
    skf_matrix r = copied(given), again = copied(given), theirs = by_lapack(given, columns);
    skf_reflections *q;
    CHECK_OK(skf_cpu_keep_reflections(cpu, r, columns, &q));
    cleared(r, columns);
    for (int64_t j = 0; j < columns; j++) CHECK(cimag(skf_get(r, j, j)) == 0);
    CHECK_AT_MOST(relative_error(product(r, true, r), product(theirs, true, theirs)), rounding);
    CHECK_OK(skf_cpu_apply_reflections(cpu, q, true, again));
    CHECK_AT_MOST(relative_error(again, r), rounding);
    CHECK_OK(skf_cpu_apply_reflections(cpu, q, false, r));
    CHECK_AT_MOST(relative_error(r, given), rounding);
    free_matrices();
  }
}

TEST(reflections_do_not_depend_on_the_threads) {
  if (skipped()) return;
  int usual = omp_get_max_threads();
  skf_matrix given = random_matrix(300, 260, SKF_FLOAT64), results[2];
  for (int i = 0; i < 2; i++) {
    omp_set_num_threads(1 + 4 * i);
    results[i] = copied(given);
    CHECK_OK(SKF_RUN(test_engine(), householder, results[i], 200));
  }
  omp_set_num_threads(usual);
  CHECK(same_bytes(results[0], results[1]));
}

enum { COPIES, LOW_RANK, FADING, KAHAN, BLOCKS, FAMILIES };

static skf_matrix hard_matrix(int family, int64_t n, skf_dtype dtype) {
  int64_t rank = family == LOW_RANK ? random_integer(1, n) : n;
  double decades = family == FADING ? 10 + 40 * random_uniform() : 10 * random_uniform();
  skf_matrix left = random_matrix(rank, 2 * n, dtype), right = random_matrix(rank, n, dtype);
  for (int64_t i = 0; i < rank; i++)
    for (int64_t j = 0; j < n; j++)
      skf_set(right, i, j, skf_get(right, i, j) * pow(10, -decades * (double)i / (double)rank));
  skf_matrix m = family >= KAHAN ? zero_matrix(2 * n, n, dtype) : product(left, true, right);
  for (int64_t j = 0; j < n; j++) {
    int64_t source = random_integer(0, 3 * n);
    for (int64_t i = 0; i < m.rows; i++) {
      if (family == COPIES && source < j) skf_set(m, i, j, skf_get(m, i, source));
      /* No diagonal entry of this one shows its small singular value. */
      if (family == KAHAN && i <= j) skf_set(m, i, j, pow(0.9, (double)i) * (i < j ? -0.43 : 1));
      if (family == BLOCKS) skf_set(m, i, j, j < n / 2 ? i % (n / 2) == j : i / 4 == j - n / 2);
    }
  }
  return m;
}

static void check_rank(skf_factor *factor, double tolerance) {
  int64_t n = factor->r.cols, kept = n - factor->nullity;
  double *values = new_matrix(n, 1, SKF_FLOAT64).data;
  CHECK_OK(skf_cpu_svd(&context->services, copied(factor->r), values, copied(factor->r)));
  double limit = tolerance * values[0];
  CHECK(values[kept - 1] > 0.85 * limit && (kept == n || values[kept] < 1.15 * limit));
  CHECK_AT_MOST(factor->inverse_norm * values[kept - 1], 1.15);
  CHECK_AT_MOST(1 / (factor->inverse_norm * values[kept - 1]), 2);
  if (kept == n) return;

  skf_matrix null = factor->null;
  CHECK_AT_MOST(relative_error(product(null, true, null), identity(null.cols, null.dtype)),
                rounding);
  double least = 0, noise = rounding * frobenius_norm(factor->r);
  for (int64_t i = kept; i < n; i++) least = hypot(least, values[i]);
  CHECK_AT_MOST(frobenius_norm(product(factor->r, false, null)), 1.1 * least + noise);

  /* Solving for r itself gives the projector on the kept part, and solving back gives r. */
  skf_matrix z = copied(factor->r), y = copied(z);
  CHECK_OK(skf_solve_factor(factor, z, y));
  CHECK_AT_MOST(frobenius_norm(product(null, true, y)), rounding * frobenius_norm(y));
  double allowed = (1.1 * least + noise) / frobenius_norm(factor->r);
  CHECK_AT_MOST(relative_error(product(factor->r, false, y), factor->r), allowed);
  skf_matrix gram = product(factor->r, true, factor->r);
  CHECK_OK(skf_solve_factor_adjoint(factor, gram, z));
  CHECK_AT_MOST(relative_error(product(factor->r, true, z), gram), allowed);
}

TEST(the_rank_and_null_space_are_those_of_the_svd) {
  if (skipped()) return;
  int cut = 0;
  for (int round = 0; round < 120; round++) {
    int64_t n = random_integer(2, round < 80 ? 24 : 90);
    skf_dtype dtype = round % 2 ? SKF_COMPLEX128 : SKF_FLOAT64;
    double tolerance = skf_rank_tolerance(round % 3 ? SKF_FLOAT64 : SKF_FLOAT32);
    describe_case("round %d: %ld columns", round, (long)n);
    skf_matrix m = by_lapack(hard_matrix(round % FAMILIES, n, dtype), n);
    skf_factor factor;
    skf_mark mark = skf_scratch_mark(test_engine()->ctx);
    CHECK_OK(skf_open_factor(test_engine(), n, dtype, &factor));
    CHECK_OK(skf_normalise_factor(&factor, skf_row_range(m, 0, n)));
    CHECK_OK(skf_measure_factor(&factor));
    CHECK_OK(skf_reveal_rank(&factor, tolerance));
    check_rank(&factor, tolerance);
    cut += factor.nullity > 0;
    skf_scratch_rewind(context, mark);
    free_matrices();
  }
  CHECK(cut > 60);
}

TEST(a_hidden_singular_value_takes_no_large_svd) {
  if (skipped()) return;
  const int64_t n = 100;
  skf_matrix r = skf_row_range(hard_matrix(KAHAN, n, SKF_FLOAT64), 0, n);
  skf_truncation cut;
  skf_mark mark = skf_scratch_mark(test_engine()->ctx);
  CHECK_OK(skf_truncate(context, r, sqrt((double)n), skf_rank_tolerance(r.dtype), &cut));
  CHECK(cut.kept == n - 1 && cut.suspects <= 2);
  skf_scratch_rewind(context, mark);
}

TEST(an_echelon_basis_keeps_its_span) {
  if (skipped()) return;
  for (int round = 0; round < 12; round++) {
    int64_t cols = random_integer(1, 30), rows = cols + random_integer(0, 20), pivots[30];
    skf_matrix given = random_matrix(rows, cols, round % 2 ? SKF_COMPLEX128 : SKF_FLOAT64);
    skf_matrix basis = copied(given), leading = new_matrix(cols, cols, given.dtype);
    CHECK_OK(skf_cpu_echelon(test_engine()->state, basis, pivots));
    for (int64_t i = 0; i < cols; i++)
      for (int64_t j = 0; j < cols; j++) {
        CHECK(skf_get(basis, pivots[i], j) == (i == j));
        skf_set(leading, i, j, skf_get(given, pivots[i], j));
      }
    CHECK_AT_MOST(relative_error(product(basis, false, leading), given), rounding);
  }
}
