/* What recovery claims for its answers, and what it refuses. */
#include "support/recoveries.h"
#include "support/starve.h"

TEST(a_stall_is_never_reported_as_recovery) {
  int failures = 0, trials = trial_count(120, 3);
  for (int trial = 0; trial < trials; trial++) {
    int64_t rows = random_integer(12, 50), nonzeros = random_integer(rows / 5, rows / 2);
    describe_case("trial %d: %d nonzeros from %d rows", trial, (int)nonzeros, (int)rows);
    skf_matrix a = random_matrix(rows, 120, SKF_FLOAT64), x = zero_matrix(120, 1, a.dtype);
    add_nonzeros(x, nonzeros, 1, trial % 2);
    skf_model model = SPARSE(trial % 3 || backend == TEST_EMULATED ? nonzeros : 0);
    failures += !is_recovered(recover_dense(a, matrix_product(a, false, x), model, DEFAULTS), x);
    free_matrices();
  }
  CHECK(failures > trials / 4);
}

TEST(a_zero_residual_may_prove_nothing) {
  skf_matrix a = random_matrix(12, 60, SKF_FLOAT64), b = random_matrix(12, 1, SKF_FLOAT64);
  recovered found = recover_dense(a, b, SPARSE(12), DEFAULTS);
  CHECK(found.status == SKF_NOT_CONVERGED && found.report.stop == SKF_RECOVER_AMBIGUOUS);
  CHECK_MESSAGE("cannot tell it from other members");
  CHECK_AT_MOST(found.report.residual_norm, 1e-12);

  /* Forty rows that say no more than six. */
  a = matrix_product(random_matrix(40, 6, SKF_FLOAT64), false, skf_row_range(a, 0, 6));
  b = matrix_product(a, false, sparse_signal(60, 1, 20, a.dtype));
  for (int64_t sparsity = 0; sparsity <= 8; sparsity += 2)
    CHECK_STATUS(recover_dense(a, b, SPARSE(sparsity), DEFAULTS).status, SKF_NOT_CONVERGED);
  CHECK_STATUS(recover_dense(a, b, SPARSE(0), (skf_recover_options){.l1 = 1}).status,
               SKF_NOT_CONVERGED);
}

TEST(noise_is_told_from_a_sparsity_too_low) {
  skf_matrix a = random_matrix(60, 120, SKF_FLOAT64), x = zero_matrix(120, 1, a.dtype);
  add_nonzeros(x, 5, 1, true);
  skf_matrix clean = matrix_product(a, false, x), noisy = with_noise(clean, 0.01);
  CHECK(recover_dense(a, noisy, SPARSE(5), DEFAULTS).report.stop == SKF_RECOVER_SETTLED);
  skf_recover_options options = {.noise = 0.01 * frobenius_norm(clean)};
  CHECK(recover_dense(a, noisy, SPARSE(5), options).report.stop == SKF_RECOVER_WITHIN_NOISE);
  options.noise /= 10;
  CHECK_STATUS(recover_dense(a, noisy, SPARSE(5), options).status, SKF_NOT_CONVERGED);
  CHECK_MESSAGE("above the noise level");
  for (int64_t row = 0, added = 0; added < 1; row++)
    if (skf_get(x, row, 0) == 0) skf_set(x, row, 0, 0.01 * (double)++added);
  clean = matrix_product(a, false, x);
  CHECK(recover_dense(a, clean, SPARSE(5), DEFAULTS).report.stop == SKF_RECOVER_STALLED);
  options = (skf_recover_options){.iterations = 1};
  CHECK(recover_dense(a, clean, SPARSE(6), options).report.stop == SKF_RECOVER_LIMIT);
}

TEST(rounded_data_settle_even_with_few_measurements) {
  skf_matrix a = random_matrix(36, 400, SKF_FLOAT64), x = zero_matrix(400, 1, a.dtype);
  for (int64_t at = 0; at < 6; at++) skf_set(x, 60 * at, 0, pow(0.4, (double)at));
  skf_matrix clean = matrix_product(a, false, x);
  recovered found = recover_dense(a, with_noise(clean, 1e-7), SPARSE(6), DEFAULTS);
  CHECK(is_recovered(found, x) && found.report.stop == SKF_RECOVER_SETTLED);
  CHECK(recover_dense(a, with_noise(clean, 1e-3), SPARSE(0), DEFAULTS).report.stop ==
        SKF_RECOVER_STALLED);
}

/* 42 rows are under two thirds of the planner's count for eight nonzeros. */
TEST(noise_settles_on_few_rows_if_every_entry_of_a_given_sparsity_counts) {
  skf_matrix a = random_matrix(42, 256, SKF_FLOAT64), x = zero_matrix(256, 1, a.dtype);
  for (int64_t at = 0; at < 8; at++) skf_set(x, 30 * at, 0, pow(0.7, (double)at));
  skf_matrix b = with_noise(matrix_product(a, false, x), 0.005);
  recovered found = recover_dense(a, b, SPARSE(8), DEFAULTS);
  CHECK(found.report.stop == SKF_RECOVER_SETTLED);
  CHECK_AT_MOST(relative_error(found.x, x), 0.005);
  CHECK(recover_dense(a, b, SPARSE(10), DEFAULTS).report.stop == SKF_RECOVER_STALLED);
}

TEST(a_search_that_finds_only_the_large_entries_does_not_settle) {
  if (backend == TEST_EMULATED) return skip_test("too slow to emulate");
  skf_matrix a = random_matrix(30, 256, SKF_FLOAT64);
  for (int trial = 0; trial < trial_count(8, 0); trial++) {
    skf_matrix x = zero_matrix(256, 1, a.dtype);
    add_nonzeros(x, 14, 1, true);
    x = multiple_of(0.02, x);
    add_nonzeros(x, 2, 1, true);
    CHECK(!is_recovered(recover_dense(a, matrix_product(a, false, x), SPARSE(0), DEFAULTS), x));
  }
}

/* Forty small entries are too many for these rows to find, and leave what looks like noise. */
TEST(small_entries_that_pass_for_noise_are_within_the_error_estimate) {
  if (backend == TEST_EMULATED) return skip_test("too slow to emulate");
  skf_matrix a = random_matrix(70, 256, SKF_FLOAT64);
  for (int trial = 0; trial < trial_count(12, 0); trial++) {
    skf_matrix x = zero_matrix(256, 1, a.dtype);
    add_nonzeros(x, 40, 1, true);
    x = multiple_of(trial % 2 ? 0.04 : 0.004, x);
    add_nonzeros(x, 2, 1, true);
    recovered found = recover_dense(a, matrix_product(a, false, x), SPARSE(0), DEFAULTS);
    CHECK(found.report.stop == (trial % 2 ? SKF_RECOVER_STALLED : SKF_RECOVER_SETTLED));
    double ratio = found.report.error_estimate / relative_error(found.x, x);
    CHECK(trial % 2 ? isnan(ratio) : ratio > 0.8 && ratio < 2.5);
  }
}

TEST(a_search_goes_on_while_the_residual_shows_small_entries) {
  if (backend == TEST_EMULATED) return skip_test("too slow to emulate");
  skf_matrix a = random_matrix(300, 900, SKF_FLOAT64), x = zero_matrix(900, 1, a.dtype);
  add_nonzeros(x, 45, 1, true);
  x = multiple_of(0.005, x);
  add_nonzeros(x, 2, 1, true);
  CHECK(is_recovered(recover_dense(a, matrix_product(a, false, x), SPARSE(0), DEFAULTS), x));
}

TEST(noise_settles_on_a_tall_matrix_unless_its_columns_are_dependent) {
  skf_matrix a = random_matrix(120, 12, SKF_FLOAT64), x = zero_matrix(12, 1, a.dtype);
  add_nonzeros(x, 7, 1, true);
  skf_matrix b = with_noise(matrix_product(a, false, x), 0.1);
  recovered found = recover_dense(a, b, SPARSE(0), DEFAULTS);
  CHECK(found.report.stop == SKF_RECOVER_SETTLED);
  CHECK_AT_MOST(relative_error(found.x, x), found.report.error_estimate);
  if (backend == TEST_EMULATED) return;
  a = matrix_product(skf_col_range(a, 0, 9), false, random_matrix(9, 12, a.dtype));
  b = with_noise(matrix_product(a, false, x), 0.01);
  CHECK_STATUS(recover_dense(a, b, SPARSE(0), DEFAULTS).status, SKF_NOT_CONVERGED);
}

/* Even frequencies cannot tell a place from the one half a period on. One odd frequency can. */
TEST(columns_that_are_multiples_of_others_are_ambiguous) {
  skf_matrix a = new_matrix(25, 48, SKF_COMPLEX128), x = zero_matrix(48, 1, a.dtype);
  for (int64_t row = 0; row < a.rows; row++)
    for (int64_t col = 0; col < a.cols; col++)
      skf_set(a, row, col,
              (double)(1 + col % 5) *
                  cexp(2 * M_PI * I * (double)(row < 24 ? 2 * row * col : col) / 48));
  skf_set(x, 31, 0, 2);
  skf_matrix b = matrix_product(a, false, x);
  for (int l1 = 0; l1 < 2; l1++) {
    skf_recover_options options = {.l1 = l1};
    CHECK(recover_dense(skf_row_range(a, 0, 24), skf_row_range(b, 0, 24), SPARSE(0), options)
              .report.stop == SKF_RECOVER_AMBIGUOUS);
    CHECK(is_recovered(recover_dense(a, b, SPARSE(0), options), x));
  }
  for (int at = 0; at < (backend == TEST_EMULATED ? 1 : 4); at++) {
    skf_recover_options options = {.l1 = 1, .penalty = at % 2 ? 0.5 : 0, .noise = at % 2 ? 0 : 10};
    int64_t rows = 24 + at / 2;
    CHECK(recover_dense(skf_row_range(a, 0, rows), skf_row_range(b, 0, rows), SPARSE(0), options)
              .report.stop == (rows == 24 ? SKF_RECOVER_AMBIGUOUS : SKF_RECOVER_OPTIMAL));
  }
  skf_model blocks = {.kind = SKF_MODEL_BLOCKS, .sparsity = 1, .width = 2};
  CHECK(recover_dense(skf_row_range(a, 0, 24), skf_row_range(b, 0, 24), blocks, DEFAULTS)
            .report.stop == SKF_RECOVER_AMBIGUOUS);
  for (int64_t row = 0; row < a.rows; row++) skf_set(a, row, 0, skf_get(a, row, 31));
  skf_set(x, 30, 0, 1);
  CHECK(is_recovered(recover_dense(a, matrix_product(a, false, x), blocks, DEFAULTS), x));
}

TEST(no_data_gives_zero) {
  const int64_t sizes[] = {4, 5}, ranks[] = {1, 1};
  const skf_model models[] = {
      SPARSE(3),
      SPARSE(0),
      SPARSE(0),
      {.kind = SKF_MODEL_LOW_RANK, .parts = 2, .sizes = sizes, .ranks = ranks}};
  skf_matrix a = random_matrix(15, 20, SKF_FLOAT64), b = zero_matrix(15, 1, SKF_FLOAT64);
  for (int at = 0; at < 4; at++) {
    recovered found = recover_dense(a, b, models[at], (skf_recover_options){.l1 = at == 2});
    CHECK(found.report.stop == SKF_RECOVER_EXACT && found.report.residual_norm == 0);
    CHECK(count_nonzeros(found.x) == 0);
  }
}

#define CHECK_REFUSED(found, wanted, words)                                                        \
  do {                                                                                             \
    recovered refused = (found);                                                                   \
    CHECK(refused.status == (wanted) && refused.report.count == 0);                                \
    CHECK_MESSAGE(words);                                                                          \
  } while (0)

TEST(bad_input_gets_a_clear_error) {
  const skf_status invalid = SKF_INVALID_ARGUMENT;
  const int64_t sizes[] = {4, 6}, ranks[] = {1, 1};
  skf_matrix a = random_matrix(10, 20, SKF_FLOAT64), b = random_matrix(10, 1, SKF_FLOAT64);
  const struct {
    skf_model model;
    skf_recover_options options;
    const char *words;
  } cases[] = {
      {SPARSE(11), {0}, "sparsity leaves 11 unknowns, but there are only 10 measurements"},
      {SPARSE(-1), {0}, "sparsity is -1"},
      {{.kind = SKF_MODEL_BLOCKS, .sparsity = 1, .width = 3}, {0}, "does not divide"},
      {{.kind = SKF_MODEL_LOW_RANK, .parts = 2, .sizes = sizes, .ranks = ranks}, {0}, "24 entries"},
      {{.kind = SKF_MODEL_UNION, .pieces = 2}, {0}, "needs its vectors"},
      {{.kind = SKF_MODEL_NETWORK}, {0}, "needs layers or a callback"},
      {{.kind = SKF_MODEL_PROJECTION}, {0}, "needs its callback"},
      {{.kind = SKF_MODEL_TONES, .sparsity = 1}, {0}, "to be complex"},
      {{.kind = 99}, {0}, "not an skf_model_class"},
      {SPARSE(2), {.noise = NAN}, "noise is nan"},
      {SPARSE(2), {.l1 = 1}, "with no sparsity"},
      {SPARSE(0), {.penalty = 0.1}, "a penalty needs l1"},
      {SPARSE(0), {.l1 = 1, .penalty = 0.1, .noise = 1}, "not both"}};
  for (size_t at = 0; at < sizeof cases / sizeof *cases; at++)
    CHECK_REFUSED(recover_dense(a, b, cases[at].model, cases[at].options), invalid,
                  cases[at].words);
  CHECK_REFUSED(recover_dense(a, skf_row_range(b, 0, 9), SPARSE(2), DEFAULTS), invalid,
                "but B has 9");
  CHECK_REFUSED(recover_dense(multiple_of(0, a), b, SPARSE(2), DEFAULTS), invalid, "A is zero");
  CHECK_REFUSED(recover_by(NULL, 20, b, SPARSE(2), DEFAULTS), invalid, "operator is NULL");
  CHECK_REFUSED(recover_dense(multiple_of(1e-200, a), multiple_of(1e200, b), SPARSE(2), DEFAULTS),
                SKF_NON_FINITE, "X is too large");
  skf_set(b, 4, 0, NAN);
  CHECK_REFUSED(recover_dense(a, b, SPARSE(2), DEFAULTS), SKF_NON_FINITE,
                "B has NaN or infinity at entry 4");
  skf_set(a, 3, 17, INFINITY);
  CHECK_REFUSED(recover_dense(a, b, SPARSE(2), DEFAULTS), SKF_NON_FINITE, "at row 3, column 17");
}

typedef struct {
  skf_matrix a;
  int products_left, code; /* after which it returns `code`, or with 0 writes NaN */
} failing;

static int product(failing *self, bool adjoint, const skf_matrix *x, const skf_matrix *y) {
  skf_matrix result = matrix_product(self->a, adjoint, *x);
  bool fails = self->products_left-- <= 0;
  if (fails) result = multiple_of(NAN, result);
  memcpy(y->data, result.data, y->rows * y->cols * sizeof(double));
  return fails ? self->code : 0;
}

static int forward(void *user, const skf_matrix *x, const skf_matrix *y, void *stream) {
  (void)stream;
  return product(user, false, x, y);
}

static int backward(void *user, const skf_matrix *x, const skf_matrix *y, void *stream) {
  (void)stream;
  return product(user, true, x, y);
}

TEST(an_operator_that_fails_midway_ends_the_solve) {
  const int64_t sizes[] = {4, 6}, ranks[] = {1, 1};
  const skf_model models[] = {
      SPARSE(3),
      SPARSE(0),
      {.kind = SKF_MODEL_LOW_RANK, .parts = 2, .sizes = sizes, .ranks = ranks}};
  failing state = {.a = random_matrix(16, 24, SKF_FLOAT64)};
  skf_callbacks callbacks = {sizeof callbacks, 16, 24, forward, backward, .user = &state};
  skf_matrix b = random_matrix(16, 1, SKF_FLOAT64);
  skf_operator *op;
  CHECK_OK(skf_operator_callbacks(context, &callbacks, &op));
  for (int at = 0; at < 6; at++) {
    state.products_left = 20; /* the first 17 count the rows and measure the columns */
    state.code = at % 2;
    skf_recover_options options = {.l1 = at / 2 == 1};
    CHECK_REFUSED(recover_by(op, 24, b, models[at / 2], options),
                  state.code ? SKF_CALLBACK_FAILED : SKF_NON_FINITE,
                  state.code ? "callback" : "NaN");
  }
  skf_operator_destroy(op);
}

/* Each column is the last one plus a little, so wrong ones leave only a small residual. */
TEST(columns_that_are_alike_do_not_pass_for_noise) {
  int failures = 0, trials = trial_count(30, 1);
  for (int trial = 0; trial < trials; trial++) {
    skf_matrix a = random_matrix(80, 150, SKF_FLOAT64), x = sparse_signal(150, 1, 5, a.dtype);
    for (int64_t col = 1; col < a.cols; col++)
      for (int64_t row = 0; row < a.rows; row++)
        skf_set(a, row, col, skf_get(a, row, col) + skf_get(a, row, col - 1));
    failures +=
        !is_recovered(recover_dense(a, matrix_product(a, false, x), SPARSE(5), DEFAULTS), x);
    free_matrices();
  }
  CHECK(failures >= trials / 4);
}

/* A product hides the matrix, and so many columns are fitted by LSMR. */
TEST(a_blur_with_no_matrix_does_not_pass_for_noise) {
  if (backend == TEST_EMULATED) return skip_test("too slow to emulate");
  skf_matrix a = new_matrix(100, 100, SKF_FLOAT64);
  for (int64_t row = 0; row < a.rows; row++)
    for (int64_t col = 0; col < a.cols; col++)
      skf_set(a, row, col, exp(-(double)((row - col) * (row - col)) / 16));
  skf_operator *blur, *twice;
  CHECK_OK(skf_operator_dense(context, &a, &blur));
  CHECK_OK(skf_operator_product(context, blur, blur, &twice));
  for (int trial = 0; trial < trial_count(8, 0); trial++) {
    skf_matrix x = sparse_signal(a.cols, 1, 4, a.dtype);
    skf_matrix b = matrix_product(a, false, matrix_product(a, false, x));
    recovered found = recover_by(twice, a.cols, b, SPARSE(33), DEFAULTS);
    CHECK(found.status == SKF_NOT_CONVERGED || relative_error(found.x, x) < 1e-6);
  }
  skf_operator_destroy(blur);
  skf_operator_destroy(twice);
}

typedef struct {
  skf_operator *a;
  skf_matrix b, x;
  skf_model model;
  skf_recover_options options;
} small_problem;

static skf_status recover_small(skf_context *ctx, void *user) {
  small_problem *small = user;
  skf_status status =
      skf_recover(ctx, small->a, &small->b, &small->model, &small->options, &small->x, NULL);
  return status == SKF_NOT_CONVERGED ? SKF_OK : status;
}

TEST(running_out_of_memory_is_reported) {
  const int64_t sizes[] = {3, 4}, ranks[] = {1, 1};
  skf_matrix a = random_matrix(10, 12, SKF_COMPLEX128), vectors = random_matrix(12, 2, SKF_FLOAT64);
  skf_matrix points = skf_col_range(vectors, 0, 1);
  skf_network network = {sizeof network, .layer_count = 1,
                         .layers = &(skf_layer){.weights = vectors}};
  small_problem cases[] = {
      {.model = SPARSE(2)},
      {.model = SPARSE(0), .options.l1 = 1},
      {.model = {.kind = SKF_MODEL_LOW_RANK, .parts = 2, .sizes = sizes, .ranks = ranks}},
      {.model = {.kind = SKF_MODEL_UNION, .pieces = 2, .vectors = &vectors}},
      {.model.kind = SKF_MODEL_NETWORK, .options = {.network = &network, .starts = 1}},
      {.model = {.kind = SKF_MODEL_TONES, .sparsity = 1},
       .options = {.points = &points, .highest_frequency = 2}}};
  for (int at = 0; at < (backend == TEST_EMULATED ? 1 : 6); at++) {
    small_problem *small = &cases[at];
    describe_case("model %d", at);
    CHECK_OK(skf_operator_dense(context, &a, &small->a));
    small->b = skf_col_range(a, 5, 1);
    small->x = new_matrix(12, 1, a.dtype);
    small->model.size = sizeof small->model;
    small->options.size = sizeof small->options;
    small->options.iterations = 2;
    check_allocation_failures(recover_small, small);
    skf_operator_destroy(small->a);
  }
}
