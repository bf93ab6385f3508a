/* The back end's row_squares, against plain loops in extended precision. */
#include "support/blocks.h"
#include "support/solving.h"

typedef enum { NO_FACTORS, TRIANGLE, THIN, FACTOR_KINDS } factor_kind;

static skf_matrix random_factors(factor_kind kind, int64_t width, skf_dtype dtype) {
  if (kind == NO_FACTORS) return (skf_matrix){0};
  skf_matrix w = random_matrix(width, kind == THIN ? random_integer(1, width) : width, dtype);
  for (int64_t col = 0; kind == TRIANGLE && col < width; col++)
    for (int64_t row = col + 1; row < width; row++) skf_set(w, row, col, 0);
  return converted(w, dtype, SKF_COLUMN_MAJOR, random_integer(0, 2));
}

static const double *run_squares(const test_block *block, const double *scale, skf_matrix w,
                                 bool upper) {
  skf_matrix squares = placed(new_matrix(block->form.rows, 1, SKF_FLOAT64));
  int64_t budget = random_integer(0, 1) ? 1 << 26 : 1 << 14;
  CHECK_OK(SKF_RUN(test_engine(), row_squares, &block->placed, scale, w.data ? placed(w) : w, upper,
                   budget, squares.data));
  return fetched(squares).data;
}

static void check_squares(block_form form, factor_kind kind) {
  test_block block = random_block(form);
  int64_t width = skf_width(&block.host);
  const double *scale = random_integer(0, 1) ? random_scale(width) : NULL;
  skf_matrix w = random_factors(kind, width, skf_work_dtype(form.dtype));
  const double *got = run_squares(&block, scale, w, kind == TRIANGLE);
  wide_complex *entries = new_matrix(2 * width, 1, SKF_COMPLEX128).data;
  for (int64_t row = 0; row < form.rows; row++) {
    long double wanted = 0, size = 0;
    for (int64_t j = 0; j < width; j++) {
      entries[j] = block_entry(&block.host, scale, row, j);
      size += creall(entries[j] * conjl(entries[j]));
    }
    for (int64_t col = 0; col < w.cols; col++) {
      wide_complex sum = 0;
      for (int64_t j = 0; j < width; j++) sum += entries[j] * skf_get(w, j, col);
      wanted += creall(sum * conjl(sum));
    }
    if (!w.data) wanted = size;
    if (!CHECK_AT_MOST((double)fabsl(got[row] - wanted), 1e-14 * (double)(size + wanted))) break;
  }
  free_matrices();
}

/* On each side of every change of kernel, in real columns. */
TEST_EVERY_LEVEL(every_width_matches_plain_loops) {
  const int64_t widths[] = {1, 2, 7, 16, 18, 32, 34, 64, 72, 74, 130};
  for (int trial = 0; trial < trial_count(132, 66); trial++) {
    skf_dtype dtype = (skf_dtype)random_integer(0, 3);
    int64_t width = skf_ceil_div(widths[trial % 11], skf_parts(dtype));
    int64_t targets = random_integer(0, skf_min(width - 1, 3));
    check_squares(random_form(random_integer(1, 70), width - targets, targets, dtype),
                  (factor_kind)(trial % FACTOR_KINDS));
  }
}

TEST(many_tiles_match_plain_loops) {
  int64_t rows = backend == TEST_EMULATED ? 5003 : 50003;
  for (factor_kind kind = 0; kind < FACTOR_KINDS; kind++)
    check_squares(random_form(rows, 5, 1, (skf_dtype)kind), kind);
}

TEST_EVERY_LEVEL(bad_entries_spoil_only_their_rows) {
  for (int trial = 0; trial < 12; trial++) {
    block_form form = random_form(40, trial < 6 ? 4 : 80, 1, (skf_dtype)(trial % 4));
    form.weight_step = 1;
    test_block block = random_block(form);
    skf_set(block.host.a, 3, 2, NAN);
    skf_set(block.host.weights, 3, 0, 0);
    skf_set(block.host.b, 20, 0, INFINITY);
    skf_set(block.host.weights, 39, 0, -1);
    place_block(&block);
    factor_kind kind = (factor_kind)(trial % FACTOR_KINDS);
    skf_matrix w = random_factors(kind, skf_width(&block.host), skf_work_dtype(form.dtype));
    const double *got = run_squares(&block, NULL, w, kind == TRIANGLE);
    for (int row = 0; row < 40; row++)
      CHECK(!isfinite(got[row]) == (row == 3 || row == 20 || row == 39));
  }
}
