/* Algebra on work matrices, on every back end. */
#include <float.h>
#include <math.h>

#include "common/cpu_algebra.h"
#include "support/blocks.h"
#include "support/harness.h"

static const double rounding = 16 * DBL_EPSILON;

/* Runs a check on real and complex matrices, over empty, tiny, ragged and blocked sizes. */
static void for_each_shape(void (*body)(int64_t rows, int64_t cols, skf_dtype dtype)) {
  static const int64_t shapes[][2] = {{0, 0}, {0, 3},  {3, 0},  {1, 1},   {5, 1},   {2, 7},
                                      {8, 8}, {13, 2}, {33, 9}, {17, 40}, {70, 33}, {130, 3}};
  for (skf_dtype dtype = SKF_FLOAT64; dtype <= SKF_COMPLEX128; dtype += 2)
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
      describe_case("%s %ld x %ld", skf_dtype_name(dtype), (long)shapes[i][0], (long)shapes[i][1]);
      body(shapes[i][0], shapes[i][1], dtype);
      free_matrices();
    }
}

/* Adds a triangle large enough to take other routines of BLAS and LAPACK. */
static void for_each_triangle(void (*body)(int64_t rows, int64_t cols, skf_dtype dtype)) {
  for_each_shape(body);
  if (backend == TEST_EMULATED) return;
  describe_case("a large triangle");
  body(257, 1, SKF_FLOAT64);
  body(257, 1, SKF_COMPLEX128);
}

static skf_matrix placed_with_gaps(skf_matrix host) {
  return placed(converted(host, host.dtype, SKF_COLUMN_MAJOR, random_integer(0, 2)));
}

/* Also checks that the gaps are untouched. */
static skf_matrix result_of(skf_matrix m) {
  skf_matrix host = fetched(m);
  int64_t gap = host.ld - skf_max(host.rows, 1);
  CHECK(same_bytes(host, converted(host, host.dtype, SKF_COLUMN_MAJOR, gap)));
  return host;
}

/* alpha a b + beta c, or with a^H; c may be NULL. */
static skf_matrix product(double alpha, skf_matrix a, bool adjoint, skf_matrix b, double beta,
                          const skf_matrix *c) {
  skf_matrix result = new_matrix(adjoint ? a.cols : a.rows, b.cols, a.dtype);
  for (int64_t col = 0; col < result.cols; col++)
    for (int64_t row = 0; row < result.rows; row++) {
      wide_complex sum = 0;
      for (int64_t i = 0; i < b.rows; i++)
        sum += (wide_complex)(adjoint ? conj(skf_get(a, i, row)) : skf_get(a, row, i)) *
               skf_get(b, i, col);
      skf_set(result, row, col, alpha * sum + (c ? beta * skf_get(*c, row, col) : 0));
    }
  return result;
}

static skf_matrix gram_of(skf_matrix m) { return product(1, m, true, m, 0, NULL); }

/* Well conditioned, with a positive diagonal. */
static skf_matrix random_triangle(int64_t n, skf_dtype dtype) {
  skf_matrix r = zero_matrix(n, n, dtype);
  for (int64_t col = 0; col < n; col++) {
    for (int64_t row = 0; row < col; row++)
      skf_set(r, row, col, random_normal(dtype) / (2 * sqrt((double)n)));
    skf_set(r, col, col, 1 + random_uniform());
  }
  return r;
}

static bool is_upper_triangular(skf_matrix m) {
  for (int64_t col = 0; col < m.cols; col++)
    for (int64_t row = col + 1; row < m.rows; row++)
      if (skf_get(m, row, col) != 0) return false;
  return true;
}

TEST(copy_moves_any_view_between_any_memories) {
  for (int round = 0; round < 48; round++) {
    skf_dtype dtype = (skf_dtype)(round % 4);
    skf_layout layout = (skf_layout)(round / 4 % 2);
    int64_t rows = random_integer(0, 9), cols = random_integer(0, 9), gap = random_integer(0, 2);
    describe_case("round %d", round);
    skf_matrix values = random_matrix(rows, cols, dtype);
    skf_matrix from = converted(values, dtype, layout, random_integer(0, 2));
    skf_matrix to = padded_matrix(rows, cols, dtype, layout, gap);
    if (round & 8) from = placed(from);
    if (round & 16) to = placed(to);
    CHECK_OK(SKF_RUN(test_engine(), copy, from, to));
    CHECK(same_bytes(to, converted(values, dtype, layout, gap)));
  }
}

static void check_rescale(int64_t rows, int64_t cols, skf_dtype dtype) {
  for (int round = 0; round < 8; round++) {
    const double *left = random_integer(0, 1) ? random_matrix(rows, 1, SKF_FLOAT64).data : NULL;
    const double *right = random_integer(0, 1) ? random_matrix(cols, 1, SKF_FLOAT64).data : NULL;
    const double *diagonal =
        round % 2 ? random_matrix(skf_min(rows, cols), 1, SKF_FLOAT64).data : NULL;
    bool from_zeros = round < 2, in_place = round >= 6;
    skf_matrix values = (from_zeros ? zero_matrix : random_matrix)(rows, cols, dtype);
    skf_matrix from = from_zeros ? (skf_matrix){0} : placed_with_gaps(values);
    skf_matrix to = in_place ? from : placed_with_gaps(new_matrix(rows, cols, dtype));
    CHECK_OK(SKF_RUN(test_engine(), rescale, left, from, right, diagonal, to));
    for (int64_t col = 0; col < cols; col++)
      for (int64_t row = 0; row < rows; row++)
        skf_set(values, row, col,
                (left ? left[row] : 1) * skf_get(values, row, col) * (right ? right[col] : 1) +
                    (diagonal && row == col ? diagonal[row] : 0));
    CHECK_AT_MOST(relative_error(result_of(to), values), rounding);
  }
}
TEST(rescale_applies_factors_and_a_diagonal) { for_each_shape(check_rescale); }

static void check_add(int64_t rows, int64_t cols, skf_dtype dtype) {
  skf_matrix from = random_matrix(rows, cols, dtype), sum = random_matrix(rows, cols, dtype);
  skf_matrix to = placed_with_gaps(sum);
  CHECK_OK(SKF_RUN(test_engine(), add, -0.3, placed_with_gaps(from), to));
  for (int64_t col = 0; col < cols; col++)
    for (int64_t row = 0; row < rows; row++)
      skf_set(sum, row, col, skf_get(sum, row, col) - 0.3 * skf_get(from, row, col));
  CHECK_AT_MOST(relative_error(result_of(to), sum), rounding);
}
TEST(add_accumulates_a_multiple) { for_each_shape(check_add); }

static void check_multiply(int64_t rows, int64_t cols, skf_dtype dtype) {
  static const int64_t depths[] = {0, 1, 19};
  for (int round = 0; round < 12; round++) {
    bool adjoint = round & 1;
    double beta = round & 2 ? 0.7 : 0;
    int64_t depth = depths[round / 4];
    skf_matrix a = random_matrix(adjoint ? depth : rows, adjoint ? rows : depth, dtype);
    skf_matrix b = random_matrix(depth, cols, dtype);
    skf_matrix before = (beta ? random_matrix : new_matrix)(rows, cols, dtype);
    skf_matrix c = placed_with_gaps(before);
    CHECK_OK(SKF_RUN(test_engine(), multiply, -1.5, placed_with_gaps(a), adjoint,
                     placed_with_gaps(b), beta, c));
    skf_matrix wanted = product(-1.5, a, adjoint, b, beta, beta ? &before : NULL);
    CHECK_AT_MOST(relative_error(result_of(c), wanted), rounding);
  }
}
TEST(multiply_matches_plain_loops) {
  for_each_shape(check_multiply);
  if (backend == TEST_EMULATED) return;
  check_multiply(3500, 1, SKF_FLOAT64);
  check_multiply(3500, 1, SKF_COMPLEX128);
}

static void check_triangular(int64_t rows, int64_t cols, skf_dtype dtype) {
  skf_matrix r = random_triangle(rows, dtype), given = random_matrix(rows, cols, dtype);
  for (int64_t i = 0; dtype == SKF_COMPLEX128 && i < rows; i++)
    skf_set(r, i, i, skf_get(r, i, i) * cexp((double)i * I));
  for (int action = SKF_TRIANGLE_MULTIPLY; action <= SKF_TRIANGLE_SOLVE_ADJOINT; action++) {
    skf_matrix b = placed_with_gaps(given);
    CHECK_OK(SKF_RUN(test_engine(), triangular, action, -2, placed_with_gaps(r), b));
    b = result_of(b);
    bool adjoint = action == SKF_TRIANGLE_SOLVE_ADJOINT;
    if (action == SKF_TRIANGLE_MULTIPLY)
      CHECK_AT_MOST(relative_error(b, product(-2, r, false, given, 0, NULL)), rounding);
    else
      CHECK_AT_MOST(relative_error(product(-0.5, r, adjoint, b, 0, NULL), given), rounding);
    if (action == SKF_TRIANGLE_MULTIPLY || !rows || !cols) continue;
    skf_matrix singular = converted(r, dtype, SKF_COLUMN_MAJOR, 0);
    skf_set(singular, rows / 2, rows / 2, 0);
    b = placed(given);
    CHECK_OK(SKF_RUN(test_engine(), triangular, action, 1, placed(singular), b));
    CHECK(!isfinite(frobenius_norm(fetched(b))));
  }
}
TEST(triangular_multiplies_and_solves) { for_each_triangle(check_triangular); }

static void check_cholesky(int64_t n, int64_t unused, skf_dtype dtype) {
  static const double bad_pivots[] = {0, -1, NAN, INFINITY};
  (void)unused;
  skf_matrix factor = random_triangle(n, dtype), gram = gram_of(factor);
  skf_matrix h = placed_with_gaps(gram);
  bool factored = false;
  CHECK_OK(SKF_RUN(test_engine(), cholesky, h, &factored));
  CHECK(factored);
  h = result_of(h);
  CHECK(is_upper_triangular(h));
  CHECK_AT_MOST(relative_error(h, factor), rounding);
  for (int i = 0; n && i < 5; i++) {
    h = converted(gram, dtype, SKF_COLUMN_MAJOR, 0);
    int64_t place = i % 2 ? n - 1 : random_integer(0, n - 1), other = i < 4 ? place : 0;
    skf_set(h, place, other, i < 4 ? bad_pivots[i] : NAN);
    skf_set(h, other, place, i < 4 ? bad_pivots[i] : NAN);
    factored = true;
    CHECK_OK(SKF_RUN(test_engine(), cholesky, placed(h), &factored));
    CHECK(!factored);
  }
}
TEST(cholesky_factors_or_says_it_cannot) { for_each_triangle(check_cholesky); }

static void check_column_norms(int64_t rows, int64_t cols, skf_dtype dtype) {
  skf_matrix m = random_matrix(rows, cols, dtype);
  double *norms = new_matrix(cols, 1, SKF_FLOAT64).data;
  CHECK_OK(SKF_RUN(test_engine(), column_norms, placed_with_gaps(m), norms));
  for (int64_t col = 0; col < cols; col++) {
    double wanted = frobenius_norm(skf_col_range(m, col, 1));
    CHECK_AT_MOST(fabs(norms[col] - wanted), rounding * wanted);
  }
}
TEST(column_norms_are_euclidean) { for_each_shape(check_column_norms); }

/* Q is unitary exactly when the products of all pairs of columns are kept. */
static skf_matrix check_reflected(skf_matrix given, int64_t columns) {
  skf_matrix m = placed_with_gaps(given);
  CHECK_OK(SKF_RUN(test_engine(), householder, m, columns));
  m = result_of(m);
  CHECK(is_upper_triangular(skf_part(m, 0, 0, columns, columns)));
  for (int64_t col = 0; col < columns; col++)
    for (int64_t row = columns; row < m.rows; row++) skf_set(m, row, col, 0);
  CHECK_AT_MOST(relative_error(gram_of(m), gram_of(given)), rounding);
  return m;
}

static void check_householder(int64_t rows, int64_t cols, skf_dtype dtype) {
  int64_t most = skf_min(rows, cols);
  check_reflected(random_matrix(rows, cols, dtype), most);
  check_reflected(random_matrix(rows, cols, dtype), skf_max(most - 1, 0));
  check_reflected(random_matrix(rows, cols, dtype), most / 3);
}
TEST(householder_keeps_inner_products) {
  for_each_shape(check_householder);
  if (backend == TEST_EMULATED) return;
  check_reflected(random_matrix(2500, 11, SKF_FLOAT64), 10);
  check_reflected(random_matrix(200, 150, SKF_FLOAT64), 141);
  check_reflected(random_matrix(30, 300, SKF_COMPLEX128), 5);
}

TEST(householder_takes_zero_dependent_and_extreme_columns) {
  static const double sizes[] = {1, 0, 1e-170, 1, 1e170, 1};
  for (skf_dtype dtype = SKF_FLOAT64; dtype <= SKF_COMPLEX128; dtype += 2) {
    skf_matrix plain = random_matrix(40, 6, dtype), m = new_matrix(40, 6, dtype);
    for (int64_t row = 0; row < 40; row++) {
      skf_set(plain, row, 1, 0);
      skf_set(plain, row, 3, skf_get(plain, row, 0));
      for (int64_t col = 0; col < 6; col++)
        skf_set(m, row, col, skf_get(plain, row, col) * sizes[col]);
    }
    CHECK_AT_MOST(cabs(skf_get(check_reflected(plain, 5), 3, 3)), 8 * rounding);
    m = placed(m);
    CHECK_OK(SKF_RUN(test_engine(), householder, m, 6));
    skf_matrix r = skf_row_range(fetched(m), 0, 6);
    for (int64_t col = 0; col < 6; col++)
      for (int64_t row = 0; sizes[col] && row < 6; row++)
        skf_set(r, row, col, skf_get(r, row, col) / sizes[col]);
    CHECK_AT_MOST(relative_error(gram_of(r), gram_of(plain)), rounding);
  }
}

TEST(the_cpu_refuses_what_32_bit_blas_cannot_describe) {
  skf_matrix small = random_matrix(1, 1, SKF_FLOAT64), vast = small;
  vast.ld = INT64_C(1) << 31;
  skf_engine *cpu = &context->cpu;
  bool factored;
  CHECK_STATUS(SKF_RUN(cpu, multiply, 1, small, false, vast, 0, small), SKF_INVALID_ARGUMENT);
  CHECK_STATUS(SKF_RUN(cpu, triangular, SKF_TRIANGLE_SOLVE, 1, small, vast), SKF_INVALID_ARGUMENT);
  CHECK_STATUS(SKF_RUN(cpu, cholesky, vast, &factored), SKF_INVALID_ARGUMENT);
  skf_cpu_reflect_by_lapack(cpu->state, true);
  CHECK_STATUS(SKF_RUN(cpu, householder, vast, 1), SKF_INVALID_ARGUMENT);
}
