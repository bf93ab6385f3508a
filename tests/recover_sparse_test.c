/* Subspace pursuit: sparse, block sparse, jointly sparse and sparse in levels, alone and in
 * batches.
 */
#include "support/hooks.h"
#include "support/recoveries.h"

enum { GAUSSIAN, SIGNS, FOURIER, LEGENDRE, ROW_KINDS };

static skf_matrix rows_of_kind(int kind, int64_t rows, int64_t cols) {
  skf_matrix a = random_matrix(rows, cols, kind == FOURIER ? SKF_COMPLEX128 : SKF_FLOAT64);
  for (int64_t row = 0; kind != GAUSSIAN && row < rows; row++) {
    double point = cos(M_PI * random_uniform()), older = 0, value = pow(1 - point * point, 0.25);
    int64_t frequency = random_integer(0, cols - 1);
    for (int64_t col = 0; col < cols; col++) {
      double k = (double)col, next = ((2 * k + 1) * point * value - k * older) / (k + 1);
      if (kind == SIGNS)
        skf_set(a, row, col,
                copysign(0.2 + 1.8 * k / (double)(cols - 1), creal(skf_get(a, row, col))));
      if (kind == FOURIER)
        skf_set(a, row, col, cexp(2 * M_PI * I * (double)(frequency * col % cols) / (double)cols));
      if (kind == LEGENDRE) skf_set(a, row, col, sqrt(2 * k + 1) * value);
      older = value;
      value = next;
    }
  }
  return a;
}

TEST(ten_of_256_come_from_85_rows_of_every_kind) {
  for (int kind = 0; kind < ROW_KINDS; kind++) {
    int trials = trial_count(20, 1), hits = 0;
    for (int trial = 0; trial < trials; trial++) {
      describe_case("kind %d, trial %d", kind, trial);
      skf_matrix a = rows_of_kind(kind, 85, 256), x = zero_matrix(256, 1, a.dtype);
      add_nonzeros(x, 10, 1, true);
      hits += is_recovered(recover_dense(a, matrix_product(a, false, x), SPARSE(10), DEFAULTS), x);
      free_matrices();
    }
    CHECK_AT_MOST(0.9 * trials, hits);
  }
}

TEST(the_answer_follows_the_units_of_b_and_of_each_column) {
  skf_matrix a = rows_of_kind(FOURIER, 40, 64), x = sparse_signal(64, 1, 3, a.dtype);
  skf_matrix b = with_noise(matrix_product(a, false, x), 0.05), stretched = multiple_of(1, a);
  recovered plain = recover_dense(a, b, SPARSE(3), DEFAULTS);
  CHECK(plain.report.stop == SKF_RECOVER_SETTLED);
  const double scales[] = {1e-9, 1e-250, 1e250};
  for (int at = 0; at < 3; at++) {
    recovered scaled = recover_dense(a, multiple_of(scales[at], b), SPARSE(3), DEFAULTS);
    CHECK_AT_MOST(relative_error(multiple_of(1 / scales[at], scaled.x), plain.x), 1e-12);
    CHECK_AT_MOST(fabs(scaled.report.residual_norm / scales[at] / plain.report.residual_norm - 1),
                  1e-12);
  }
  for (int64_t col = 0; col < 64; col++)
    for (int64_t row = 0; row < 40; row++)
      skf_set(stretched, row, col, skf_get(a, row, col) * pow(10, 6 * (double)col - 190));
  recovered found = recover_dense(stretched, b, SPARSE(3), DEFAULTS);
  for (int64_t col = 0; col < 64; col++)
    skf_set(found.x, col, 0, skf_get(found.x, col, 0) * pow(10, 6 * (double)col - 190));
  CHECK_AT_MOST(relative_error(found.x, plain.x), 1e-12);
}

TEST(blocks_and_levels_are_recovered) {
  const int64_t sizes[] = {16, 48, 192}, kept[] = {8, 4, 2};
  const skf_model blocks = {.kind = SKF_MODEL_BLOCKS, .sparsity = 4, .width = 4};
  const skf_model levels = {.kind = SKF_MODEL_LEVELS, .parts = 3, .sizes = sizes, .ranks = kept};
  int trials = trial_count(20, 1), hits[2] = {0};
  for (int trial = 0; trial < 2 * trials; trial++) {
    bool in_levels = trial % 2;
    skf_matrix a = random_matrix(in_levels ? 78 : 63, 256, SKF_FLOAT64);
    skf_matrix x = zero_matrix(256, 1, SKF_FLOAT64);
    if (!in_levels) add_nonzeros(x, 4, 4, false);
    for (int64_t level = 0, first = 0; in_levels && level < 3; first += sizes[level++])
      add_nonzeros(skf_row_range(x, first, sizes[level]), kept[level], 1, false);
    x = multiple_of(1e-9, x);
    skf_matrix b = matrix_product(a, false, x);
    hits[in_levels] += is_recovered(recover_dense(a, b, in_levels ? levels : blocks, DEFAULTS), x);
    free_matrices();
  }
  CHECK_AT_MOST(0.8 * trials, hits[0]);
  CHECK_AT_MOST(0.8 * trials, hits[1]);
}

TEST(joint_columns_need_fewer_rows_than_one) {
  skf_matrix a = random_matrix(30, 100, SKF_FLOAT64), x = sparse_signal(100, 12, 11, a.dtype);
  skf_matrix b = converted(matrix_product(a, false, x), a.dtype, SKF_ROW_MAJOR, 2);
  recovered found = recover_dense(a, b, SPARSE(11), (skf_recover_options){.joint = 1});
  CHECK(is_recovered(found, x) && found.report.count == 1 && found.report.sparsity == 11);
  CHECK(recover_dense(a, b, SPARSE(11), DEFAULTS).report.failed > 0);
}

TEST(the_sparsity_is_chosen_from_the_data) {
  for (int trial = 0; trial < trial_count(20, 1); trial++) {
    int64_t nonzeros = random_integer(1, backend == TEST_EMULATED ? 5 : 12);
    skf_matrix a = random_matrix(100, 200, SKF_FLOAT64), x = zero_matrix(200, 1, a.dtype);
    add_nonzeros(x, nonzeros, 1, true);
    skf_matrix clean = matrix_product(a, false, x), noisy = with_noise(clean, 0.02);
    recovered exact = recover_dense(a, clean, SPARSE(0), DEFAULTS);
    CHECK(is_recovered(exact, x) && count_nonzeros(exact.x) == nonzeros);
    recovered told = recover_dense(a, noisy, SPARSE(0),
                                   (skf_recover_options){.noise = 0.02 * frobenius_norm(clean)});
    CHECK(told.report.stop == SKF_RECOVER_WITHIN_NOISE && told.report.sparsity == nonzeros);
    recovered guessed = recover_dense(a, noisy, SPARSE(0), DEFAULTS);
    CHECK(guessed.report.stop == SKF_RECOVER_SETTLED);
    CHECK(guessed.report.sparsity >= nonzeros && guessed.report.sparsity <= nonzeros + 2);
    CHECK_AT_MOST(relative_error(guessed.x, x), 0.02);
    free_matrices();
  }
}

TEST(each_member_of_a_batch_gets_its_own_answer) {
  enum { COUNT = 21, ZERO = 3, BAD = 5, DENSE = 8 };
  context->tuning.budget = 40000; /* several sections, each of several parts */
  for (skf_dtype dtype = SKF_FLOAT64; dtype <= SKF_COMPLEX64;
       dtype += backend == TEST_EMULATED ? 3 : 1) {
    int32_t statuses[COUNT], stops[COUNT];
    int64_t sparsities[COUNT];
    double residuals[COUNT], tolerance = 300 * skf_epsilon(dtype);
    skf_matrix a = converted(random_matrix(40, 70, dtype), dtype, SKF_ROW_MAJOR, 1);
    skf_matrix x = zero_matrix(70, COUNT, dtype);
    for (int64_t at = 0; at < COUNT; at++)
      if (at != ZERO) add_nonzeros(skf_col_range(x, at, 1), at == DENSE ? 70 : 1 + at % 4, 1, true);
    skf_matrix b = converted(matrix_product(a, false, x), dtype, dtype % 2, 0);
    skf_set(b, 7, BAD, INFINITY);
    skf_recover_options options = {.statuses = statuses,
                                   .stops = stops,
                                   .sparsities = sparsities,
                                   .residual_norms = residuals};
    recovered found = recover_dense(a, b, SPARSE(dtype % 2 ? 4 : 0), options);
    CHECK_STATUS(found.status, SKF_NON_FINITE);
    CHECK_MESSAGE("2 of 21 members failed, first member 5");
    CHECK(isnan(creal(skf_get(found.x, 0, BAD))) && isnan(residuals[BAD]));
    CHECK(statuses[DENSE] == SKF_NOT_CONVERGED && stops[DENSE] == SKF_RECOVER_STALLED);
    for (int64_t at = 0; at < COUNT; at++) {
      skf_matrix own = skf_col_range(found.x, at, 1), data = skf_col_range(b, at, 1);
      if (at == BAD) continue;
      describe_case("%s, member %d", skf_dtype_name(dtype), (int)at);
      CHECK_AT_MOST(fabs(residuals[at] - frobenius_norm(residual_of(a, data, own))),
                    tolerance * frobenius_norm(data));
      if (at == DENSE) continue;
      CHECK(statuses[at] == SKF_OK && sparsities[at] == count_nonzeros(skf_col_range(x, at, 1)));
      CHECK_AT_MOST(relative_error(own, skf_col_range(x, at, 1)), tolerance);
    }
  }
}

TEST(a_batch_waits_once_a_round_whatever_its_size) {
  const emulator_hooks *hooks = emulator_or_skip();
  if (!hooks) return;
  skf_matrix a = random_matrix(30, 50, SKF_FLOAT64), x = sparse_signal(50, 1, 4, a.dtype);
  skf_matrix b = matrix_product(a, false, x), many = new_matrix(30, 24, a.dtype);
  for (int64_t at = 0; at < many.rows * many.cols; at++)
    skf_set(many, at % 30, at / 30, skf_get(b, at % 30, 0));
  recover_dense(a, many, SPARSE(4), DEFAULTS); /* allocates */
  emulator_counters start = hooks->counters();
  CHECK(is_recovered(recover_dense(a, b, SPARSE(4), DEFAULTS), x));
  emulator_counters one = hooks->counters();
  CHECK_OK(recover_dense(a, many, SPARSE(4), DEFAULTS).status);
  emulator_counters all = hooks->counters();
  CHECK_AT_MOST(all.launches - one.launches, one.launches - start.launches + 2);
  CHECK_AT_MOST(all.synchronizations - one.synchronizations,
                one.synchronizations - start.synchronizations);
}

/* A product with the identity hides the matrix. Past 64 columns the fits are LSMR's. */
TEST(an_operator_with_no_matrix_is_enough) {
  const int64_t sizes[][3] = {{40, 80, 4}, {170, 220, 33}};
  for (int at = 0; at < 2; at++) {
    skf_matrix a = random_matrix(sizes[at][0], sizes[at][1], at ? SKF_FLOAT64 : SKF_COMPLEX128);
    skf_matrix scales = random_matrix(a.cols, 1, SKF_FLOAT64), entries = placed(a);
    skf_matrix x = sparse_signal(a.cols, backend == TEST_EMULATED ? 1 : 2, sizes[at][2], a.dtype);
    skf_matrix b = matrix_product(a, false, x);
    for (int64_t i = 0; i < x.rows * x.cols; i++)
      skf_set(x, i % x.rows, i / x.rows,
              skf_get(x, i % x.rows, i / x.rows) / skf_get(scales, i % x.rows, 0));
    skf_operator *dense, *diagonal, *product;
    CHECK_OK(skf_operator_dense(context, &entries, &dense));
    CHECK_OK(skf_operator_diagonal(context, &scales, &diagonal));
    CHECK_OK(skf_operator_product(context, dense, diagonal, &product));
    for (int joint = 0; joint < x.cols; joint++)
      CHECK(is_recovered(recover_by(product, a.cols, b, SPARSE(sizes[at][2]),
                                    (skf_recover_options){.joint = joint}),
                         x));
    skf_operator_destroy(dense);
    skf_operator_destroy(diagonal);
    skf_operator_destroy(product);
  }
}

/* Its members share the columns that they take. A small budget holds only some at a time. */
TEST(a_large_batch_on_a_transform_is_recovered) {
  skf_transform transform = {sizeof transform, {64}, .kind = SKF_TRANSFORM_HADAMARD};
  skf_matrix a = new_matrix(64, 64, SKF_FLOAT64), x = zero_matrix(64, 20, a.dtype);
  for (int row = 0; row < 64; row++)
    for (int col = 0; col < 64; col++)
      skf_set(a, row, col, __builtin_parity(row & col) ? -0.125 : 0.125);
  for (int64_t col = 0; col < x.cols; col++) add_nonzeros(skf_col_range(x, col, 1), 2, 1, false);
  skf_operator *op;
  CHECK_OK(skf_operator_transform(context, &transform, &op));
  for (int at = 0; at < (backend == TEST_CPU ? 2 : 1); at++) {
    if (at) context->tuning.budget = 66000;
    CHECK(is_recovered(recover_by(op, 64, matrix_product(a, false, x), SPARSE(2), DEFAULTS), x));
  }
  skf_operator_destroy(op);
}

TEST(supports_beyond_the_batch_kernels_are_fitted) {
  if (backend == TEST_EMULATED) return skip_test("too slow to emulate");
  skf_matrix a = random_matrix(330, 500, SKF_FLOAT64), x = sparse_signal(500, 1, 75, a.dtype);
  CHECK(is_recovered(recover_dense(a, matrix_product(a, false, x), SPARSE(75), DEFAULTS), x));
}
