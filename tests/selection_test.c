/* The recovery kernels that are more than a loop over entries, against plain loops. */
#include "recover/problem.h"
#include "support/recoveries.h"

/* Lists of indices travel as matrices of doubles. */
static skf_lists lists_in(skf_matrix m) { return (skf_lists){m.data, m.rows, m.ld}; }

static int64_t *list_of(skf_matrix m, int64_t member) { return skf_address(m, 0, member); }

static double size_of(skf_matrix values, const skf_choice *choice, const double *factors,
                      int64_t member, int64_t item) {
  double sum = 0;
  for (int64_t row = item * choice->width; row < (item + 1) * choice->width; row++)
    for (int64_t col = 0; col < choice->joint; col++) {
      double complex value =
          factors[choice->first_name + row] * skf_get(values, row, member * choice->joint + col);
      sum += creal(value) * creal(value) + cimag(value) * cimag(value);
    }
  return isnan(sum) ? 0 : sum;
}

/* Small integers make ties, and sizes that every back end sums exactly. */
static void try_choice(skf_engine *engine, int64_t items, int64_t members, int64_t range) {
  skf_dtype dtype = random_integer(0, 1) ? SKF_FLOAT64 : SKF_COMPLEX128;
  skf_choice choice = {.joint = random_integer(1, 2),
                       .width = random_integer(1, 2),
                       .keep = random_integer(1, skf_min(items, 70)),
                       .first_name = random_integer(0, 5)};
  int64_t rows = items * choice.width, forced_item = random_integer(0, items - 1);
  skf_matrix values = padded_matrix(rows, members * choice.joint, dtype, SKF_COLUMN_MAJOR, 1);
  skf_matrix factors = new_matrix(choice.first_name + rows, 1, SKF_FLOAT64);
  skf_matrix forced = zero_matrix(choice.width, members, SKF_FLOAT64);
  for (int64_t row = 0; row < factors.rows; row++) skf_set(factors, row, 0, random_integer(1, 2));
  for (int64_t col = 0; col < values.cols; col++)
    for (int64_t row = 0; row < rows; row++)
      skf_set(values, row, col, random_integer(-range, range) + I * random_integer(0, range));
  skf_set(values, 0, 0, NAN);
  for (int64_t member = 0; member < members; member++)
    *list_of(forced, member) = choice.first_name + forced_item * choice.width;
  skf_matrix chosen = placed(new_matrix(choice.keep * choice.width, members, SKF_FLOAT64));
  choice.values = placed(values);
  choice.factors = placed(factors).data;
  choice.forced = lists_in(placed(forced));
  choice.chosen = lists_in(chosen);
  CHECK_OK(SKF_SELECT(engine, choose, &choice));
  chosen = fetched(chosen);

  double *sizes = new_matrix(items, 1, SKF_FLOAT64).data;
  for (int64_t member = 0; member < members; member++) {
    for (int64_t item = 0; item < items; item++)
      sizes[item] = size_of(values, &choice, factors.data, member, item);
    sizes[forced_item] = INFINITY;
    for (int64_t turn = 0; turn < choice.keep; turn++) {
      int64_t best = 0;
      for (int64_t item = 0; item < items; item++)
        if (sizes[item] > sizes[best]) best = item;
      sizes[best] = -1;
    }
    int64_t wrong = 0, *list = list_of(chosen, member);
    for (int64_t row = 0; row < rows; row++)
      if (sizes[row / choice.width] < 0) wrong += *list++ != choice.first_name + row;
    CHECK(wrong == 0);
  }
}

TEST(choosing_keeps_the_largest_and_the_first_of_equals) {
  const int64_t sizes[] = {1, 2, 31, 33, 257, 700, 9000}, ranges[] = {0, 2, 100000};
  skf_engine *engine = test_engine();
  for (int size = 0; size < 7; size++)
    for (int range = 0; range < 3; range++) {
      describe_case("%d items up to %d", (int)sizes[size], (int)ranges[range]);
      try_choice(engine, sizes[size], sizes[size] == 33 ? 70 : 2, ranges[range]);
      free_matrices();
    }
}

TEST(orthonormalising_keeps_the_span_and_replaces_dependent_columns) {
  skf_engine *engine = test_engine();
  for (int turn = 0; turn < 4; turn++) {
    skf_dtype dtype = turn % 2 ? SKF_COMPLEX128 : SKF_FLOAT64;
    skf_matrix m = random_matrix(turn < 2 ? 5 : 131, 5, dtype), identity = zero_matrix(5, 5, dtype);
    for (int64_t row = 0; row < m.rows; row++) {
      skf_set(m, row, 1, 0);
      skf_set(m, row, 3, skf_get(m, row, 0) + 1e-9 * skf_get(m, row, 3));
    }
    for (int64_t at = 0; at < 5; at++) skf_set(identity, at, at, 1);
    skf_matrix q = placed(m);
    CHECK_OK(SKF_SELECT(engine, orthonormalise, q));
    q = fetched(q);
    CHECK_AT_MOST(relative_error(matrix_product(q, true, q), identity), 1e-14);
    CHECK_AT_MOST(relative_error(matrix_product(q, false, matrix_product(q, true, m)), m), 1e-14);
  }
}

TEST(moving_copies_columns_from_either_layout) {
  skf_engine *engine = test_engine();
  for (int turn = 0; turn < 4; turn++) {
    skf_dtype dtype = turn % 2 ? SKF_COMPLEX128 : SKF_FLOAT64;
    skf_matrix from = converted(random_matrix(600, 5, dtype), dtype, turn / 2, 1);
    skf_matrix lists = new_matrix(3, 2, SKF_FLOAT64), to = placed(new_matrix(600, 3, dtype));
    const int64_t columns[2][3] = {{4, 0, 4}, {2, 1, 0}};
    memcpy(lists.data, columns, sizeof columns);
    lists = placed(lists);
    CHECK_OK(SKF_SELECT(engine, move,
                        &(skf_move){placed(from), to, list_of(lists, 0), list_of(lists, 1), 3}));
    to = fetched(to);
    for (int at = 0; at < 3; at++)
      CHECK(relative_error(skf_col_range(to, columns[1][at], 1),
                           skf_col_range(from, columns[0][at], 1)) == 0);
  }
}
