/* The vector steps, on every back end. Those that operators consist of are tested through them. */
#include "operator/vectors.h"
#include "support/harness.h"
#include "support/matrices.h"

/* Empty, short, and long enough for several pieces and threads. */
static void for_each_block(void (*body)(int64_t rows, int64_t cols, skf_dtype dtype)) {
  const int64_t shapes[][2] = {{0, 2}, {1, 1}, {37, 19}, {backend == TEST_CPU ? 60001 : 2500, 2}};
  for (skf_dtype dtype = SKF_FLOAT64; dtype <= SKF_COMPLEX64; dtype++)
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
      describe_case("%s %ld x %ld", skf_dtype_name(dtype), (long)shapes[i][0], (long)shapes[i][1]);
      body(shapes[i][0], shapes[i][1], dtype);
      free_matrices();
    }
}

static skf_matrix with_gaps(skf_matrix host) {
  return placed(converted(host, host.dtype, SKF_COLUMN_MAJOR, 1));
}

static void check_combine(int64_t rows, int64_t cols, skf_dtype dtype) {
  skf_matrix x[3], wanted = new_matrix(rows, cols, SKF_COMPLEX128);
  for (int i = 0; i < 3; i++) x[i] = random_matrix(rows, cols, dtype);
  skf_matrix times = random_matrix(cols, 1, SKF_FLOAT64),
             over = random_matrix(cols, 1, SKF_FLOAT64);
  skf_matrix diagonal = random_matrix(rows, 1, skf_real_dtype(dtype));
  skf_matrix squares = placed(new_matrix(cols, 1, SKF_FLOAT64));
  skf_set(over, 0, 0, 0);
  for (int terms = 1; terms <= 3; terms++) {
    skf_sum sum = {{{with_gaps(x[0]), .factor = 2},
                    {with_gaps(x[1]), -3, placed(times).data, placed(over).data, NULL},
                    {with_gaps(x[2]), .factor = 0.5, .diagonal = placed(diagonal).data}}};
    if (terms < 3) sum.terms[terms].x.data = NULL;
    CHECK_OK(SKF_VECTORS(test_engine(), combine, &sum, sum.terms[0].x, squares.data));
    skf_matrix got = fetched(sum.terms[0].x), got_squares = fetched(squares);
    for (int64_t col = 0; col < cols; col++) {
      double ratio = col && terms > 1 ? creal(skf_get(times, col, 0) / skf_get(over, col, 0)) : 0;
      for (int64_t row = 0; row < rows; row++)
        skf_set(wanted, row, col,
                2 * skf_get(x[0], row, col) - 3 * ratio * skf_get(x[1], row, col) +
                    (terms > 2) * 0.5 * skf_get(diagonal, row, 0) * skf_get(x[2], row, col));
      double norm = frobenius_norm(skf_col_range(got, col, 1));
      CHECK_AT_MOST(fabs(sqrt(creal(skf_get(got_squares, col, 0))) - norm), 1e-14 * norm);
    }
    CHECK_AT_MOST(relative_error(got, wanted), 4 * skf_epsilon(dtype));
  }
}

TEST(combinations_use_coefficients_from_the_device) { for_each_block(check_combine); }

static void check_sums(int64_t rows, int64_t cols, skf_dtype dtype) {
  skf_matrix x = random_matrix(rows, cols, dtype), y = random_matrix(rows, cols, dtype);
  skf_matrix sums = placed(new_matrix(cols, 3, SKF_FLOAT64));
  CHECK_OK(SKF_VECTORS(test_engine(), dots, with_gaps(x), with_gaps(y), sums.data,
                       skf_address(sums, 0, 1)));
  CHECK_OK(SKF_VECTORS(test_engine(), maxima, with_gaps(x), skf_address(sums, 0, 2)));
  sums = fetched(sums);
  for (int64_t col = 0; col < cols; col++) {
    long double complex dot = 0;
    double most = 0;
    for (int64_t row = 0; row < rows; row++) {
      double complex value = skf_get(x, row, col);
      dot += conj(value) * skf_get(y, row, col);
      most = fmax(most, fmax(fabs(creal(value)), fabs(cimag(value))));
    }
    CHECK_AT_MOST(cabsl(skf_get(sums, col, 0) + I * skf_get(sums, col, 1) - dot), 2e-15 * rows);
    CHECK(skf_get(sums, col, 2) == most);
  }
}

TEST(inner_products_and_maxima_match_plain_loops) { for_each_block(check_sums); }

static void check_bad_entries(int64_t rows, int64_t cols, skf_dtype dtype) {
  skf_matrix x = random_matrix(rows, cols, dtype);
  CHECK_OK(skf_check_finite(test_engine(), "x", with_gaps(x), NULL));
  if (!rows) return;
  int64_t row = random_integer(0, rows - 1);
  double bad = cols % 2 ? NAN : -INFINITY;
  skf_set(x, row, cols - 1, skf_is_complex(dtype) ? __builtin_complex(1.0, bad) : bad);
  CHECK_STATUS(skf_check_finite(test_engine(), "x", with_gaps(x), NULL), SKF_NON_FINITE);
  char place[64];
  snprintf(place, sizeof place, cols > 1 ? "row %ld, column" : "entry %ld", (long)row);
  CHECK_MESSAGE(place);
}

TEST(a_bad_entry_is_found_and_named) { for_each_block(check_bad_entries); }

static void check_narrow_products(int64_t rows, int64_t cols, skf_dtype dtype) {
  if (backend != TEST_CPU || !skf_is_single(dtype)) return;
  const skf_dtype wide = skf_work_dtype(dtype);
  skf_matrix a = with_gaps(random_matrix(rows, cols, dtype));
  for (skf_form form = SKF_PLAIN; form <= SKF_ADJOINT; form++) {
    const int64_t height = form == SKF_PLAIN ? rows : cols;
    skf_matrix x = with_gaps(random_matrix(rows + cols - height, 2, wide));
    skf_matrix y = with_gaps(random_matrix(height, 2, wide)), wanted = new_matrix(height, 2, wide);
    for (int64_t row = 0; row < x.rows / 2; row++) skf_set(x, row, 1, 0);
    CHECK_OK(SKF_VECTORS(test_engine(), multiply, a, form, x, y));
    CHECK_OK(SKF_VECTORS(test_engine(), multiply, converted(a, wide, SKF_COLUMN_MAJOR, 0), form, x,
                         wanted));
    CHECK_AT_MOST(relative_error(y, wanted), 1e-12);
  }
}

TEST(products_with_a_narrow_matrix_match_blas_on_a_wide_copy) {
  for_each_block(check_narrow_products);
}

TEST(transfers_of_many_tiles_change_the_layout) {
  for (int at = 0; at < 4; at++) {
    skf_matrix from =
        converted(random_matrix(at / 2 ? 127 : 63, 127, SKF_COMPLEX128), SKF_COMPLEX128, at % 2, 1);
    skf_matrix to = padded_matrix(from.rows, from.cols, SKF_COMPLEX64, !(at % 2), 3);
    CHECK_OK(skf_transfer(test_engine(), from, to));
    CHECK_AT_MOST(relative_error(to, from), skf_epsilon(to.dtype));
  }
}

TEST(transfers_take_any_dtypes_layouts_and_memories) {
  for (int i = 0; i < 64; i++) {
    skf_dtype from_type = i % 4, to_type = i / 4 % 4;
    int64_t rows = random_integer(1, 40), cols = random_integer(1, 3);
    skf_matrix from = converted(random_matrix(rows, cols, from_type), from_type, i / 16 % 2, i % 3);
    skf_matrix to = padded_matrix(rows, cols, to_type, i / 32, i % 5 / 3);
    skf_matrix wanted = converted(from, to_type, to.layout, i % 5 / 3);
    if (random_integer(0, 1)) from = placed(from);
    if (random_integer(0, 1)) to = placed(to);
    CHECK_OK(skf_transfer(test_engine(), from, to));
    CHECK(same_bytes(to, wanted));
  }
}
