/* LSMR: its answers, and above all that its status and estimate can be believed. */
#include "support/families.h"
#include "support/reference.h"
#include "support/solving.h"
#include "support/sparse.h"

static answer iterate(request asked, skf_iterative_options options) {
  skf_operator *op;
  skf_matrix a = placed(asked.a);
  CHECK_OK(skf_operator_dense(context, &a, &op));
  options.size = sizeof options;
  asked.op = op;
  asked.iterative = &options;
  answer got = solve_request(asked);
  skf_operator_destroy(op);
  return got;
}

/* With a small residual, the weak directions hide from every test of the gradient. */
TEST(the_estimate_covers_the_error_whatever_the_status) {
  int solved = 0, trials = trial_count(84, 4);
  for (int trial = 0; trial < trials; trial++) {
    skf_dtype dtype = random_integer(0, 1) ? SKF_FLOAT64 : random_integer(0, 3);
    int power = random_integer(0, backend == TEST_EMULATED ? 2 : skf_is_single(dtype) ? 4 : 12);
    double residual = (double[]){0, 1e-8, 1e-3, 1}[random_integer(0, 3)];
    describe_case("trial %d: %s, condition 1e%d, residual %g", trial, skf_dtype_name(dtype), power,
                  residual);
    skf_matrix a = with_unit_columns(
        family(trial % FAMILIES, pow(10, power), 8, skf_work_dtype(dtype)), dtype);
    skf_matrix b = target_for(a, residual);
    skf_iterative_options options = {.tolerance = trial % 2 ? 1e-3 : 0,
                                     .most_iterations = trial % 5 == 4 ? 12 : 400};
    answer got = iterate((request){.a = a, .b = b}, options);
    CHECK(got.status == SKF_OK || got.status == SKF_NOT_CONVERGED);
    CHECK(got.status == SKF_OK || power > 4 || options.most_iterations == 12);
    verdict truth = judge_solution(a, b, got.x);
    CHECK_AT_MOST(relative_error(truth.exact, got.x), got.report.error_estimate);
    CHECK_AT_MOST(fabs(got.report.residual_norm - truth.residual),
                  16 * skf_epsilon(dtype) * (1 + frobenius_norm(got.x)));
    if (got.status == SKF_OK && power <= 1 && dtype == SKF_FLOAT64)
      CHECK_AT_MOST(got.report.error_estimate, fmax(options.tolerance, 1e-10));
    solved += got.status == SKF_OK;
    free_matrices();
  }
  CHECK(2 * solved > trials);
}

TEST(every_form_matches_the_dense_solver) {
  for (int trial = 0; trial < trial_count(96, 6); trial++) {
    describe_case("trial %d", trial);
    skf_dtype dtype = random_integer(0, 3);
    int64_t rows = trial % 2 ? 8 : 120, cols = trial % 2 ? 60 : 10;
    request asked = {
        thin_matrix(rows, cols, 12, dtype), random_matrix(rows, 1 + trial % 3 / 2, dtype),
        .options = {.ridge = random_integer(0, 2) ? 0 : 0.5, .intercept = random_integer(0, 1)}};
    if (random_integer(0, 1)) asked.weights = new_matrix(rows, 1, skf_real_dtype(dtype));
    for (int64_t i = 0; i < asked.weights.rows; i++)
      skf_set(asked.weights, i, 0, (double)random_integer(0, 4));
    answer dense = solve_request(asked);
    skf_csr a = compressed(asked.a, random_csr_form());
    asked.sparse = &a;
    asked.options.method = SKF_METHOD_LSMR;
    answer got = solve_request(asked);
    CHECK_OK(got.status);
    CHECK(got.report.method == SKF_METHOD_LSMR && got.report.rank == dense.report.rank);
    CHECK(got.report.condition >= dense.report.condition / 2 || trial % 2);
    CHECK_AT_MOST(relative_error(got.x, dense.x), skf_is_single(dtype) ? 1e-4 : 1e-9);
    CHECK_AT_MOST(fabs(got.report.residual_norm - dense.report.residual_norm),
                  (skf_is_single(dtype) ? 1e-4 : 1e-8) * frobenius_norm(asked.b));
    free_matrices();
  }
}

TEST(units_do_not_matter) {
  skf_matrix a = random_matrix(60, 6, SKF_FLOAT64), b = random_matrix(60, 1, SKF_FLOAT64);
  int64_t plain_count, count;
  answer plain =
      iterate((request){.a = a, .b = b}, (skf_iterative_options){.iterations = &plain_count});
  for (int64_t j = 0; j < a.cols; j++)
    scale_row(skf_transposed(a), j, ldexp(1, 200 * (int)j - 600));
  scale_row(skf_transposed(b), 0, 0x1p-300);
  answer got = iterate((request){.a = a, .b = b}, (skf_iterative_options){.iterations = &count});
  CHECK_OK(got.status);
  for (int64_t j = 0; j < a.cols; j++) scale_row(got.x, j, ldexp(1, 200 * (int)j - 300));
  CHECK(count == plain_count);
  CHECK_AT_MOST(relative_error(got.x, plain.x), 1e-14);
  scale_row(skf_transposed(b), 0, 0x1p900);
  CHECK_STATUS(iterate((request){.a = a, .b = b}, (skf_iterative_options){0}).status,
               SKF_NOT_CONVERGED);
  CHECK_MESSAGE("outside the range");
}

TEST(dependent_columns_are_reported) {
  skf_matrix a = new_matrix(12, 4, SKF_FLOAT64), b = new_matrix(12, 1, SKF_FLOAT64);
  for (int64_t i = 0; i < 12; i++) {
    for (int64_t j = 0; j < 4; j++) skf_set(a, i, j, j == 0 || i % 3 == j - 1);
    skf_set(b, i, 0, (double)i);
  }
  for (int unscaled = 0; unscaled < 2; unscaled++) {
    answer got = iterate((request){.a = a, .b = b}, (skf_iterative_options){.unscaled = unscaled});
    CHECK_STATUS(got.status, SKF_RANK_DEFICIENT);
    CHECK(got.report.rank == -1 && got.report.minimum_norm == unscaled);
    CHECK_AT_MOST(fabs(got.report.residual_norm - sqrt(135)), 1e-12);
    skf_matrix shortest = listed_matrix(4, 1, (double[]){4.125, 0.375, 1.375, 2.375});
    if (unscaled) CHECK_AT_MOST(relative_error(got.x, shortest), 1e-10);
  }
}

TEST(nothing_to_fit_gives_zeros) {
  skf_matrix a = listed_matrix(5, 3, (double[]){1, 0, 0, 1, 1, 1, 1, 2, 4, 1, 3, 9, 1, 4, 16});
  for (int orthogonal = 0; orthogonal < 2; orthogonal++) {
    skf_matrix b = orthogonal ? listed_matrix(5, 1, (double[]){-1, 3, -3, 1, 0})
                              : zero_matrix(5, 1, SKF_FLOAT64);
    answer got = iterate((request){.a = a, .b = b}, (skf_iterative_options){0});
    CHECK_OK(got.status);
    CHECK(frobenius_norm(got.x) == 0);
    CHECK_AT_MOST(fabs(got.report.residual_norm - orthogonal * sqrt(20)), 1e-14);
    CHECK_AT_MOST(got.report.error_estimate, 1e-10);
  }
}

TEST(a_stated_condition_saves_the_probe) {
  request asked = {.a = random_matrix(200, 30, SKF_FLOAT64),
                   .b = random_matrix(200, 1, SKF_FLOAT64)};
  answer probed = iterate(asked, (skf_iterative_options){0});
  answer trusted = iterate(asked, (skf_iterative_options){.condition = 4});
  CHECK_OK(trusted.status);
  CHECK(trusted.report.reads < probed.report.reads);
  CHECK_AT_MOST(relative_error(trusted.x, probed.x), 2e-10);
}

typedef struct {
  skf_matrix forward, backward;
  int calls_left;
} callback_state;

static int multiply(callback_state *state, bool adjoint, const skf_matrix *x, const skf_matrix *y) {
  skf_matrix product = matrix_product(adjoint ? state->backward : state->forward, adjoint, *x);
  memcpy(y->data, product.data, y->rows * y->cols * sizeof(double));
  return state->calls_left-- == 0;
}

static int forward(void *user, const skf_matrix *x, const skf_matrix *y, void *stream) {
  (void)stream;
  return multiply(user, false, x, y);
}

static int backward(void *user, const skf_matrix *x, const skf_matrix *y, void *stream) {
  (void)stream;
  return multiply(user, true, x, y);
}

static skf_status solve_by_callbacks(callback_state state, skf_matrix b, skf_matrix *x) {
  skf_callbacks callbacks = {sizeof callbacks, b.rows, x->rows, forward, backward, .user = &state};
  skf_iterative_options options = {sizeof options, .most_iterations = 60};
  skf_operator *op;
  CHECK_OK(skf_operator_callbacks(context, &callbacks, &op));
  skf_status status = skf_lstsq_operator(context, op, &b, NULL, &options, x, NULL);
  skf_operator_destroy(op);
  return status;
}

TEST(callbacks_solve_or_fail_clearly) {
  skf_matrix a = random_matrix(40, 5, SKF_FLOAT64), b = random_matrix(40, 1, SKF_FLOAT64);
  skf_matrix x = new_matrix(5, 1, SKF_FLOAT64), wrong = converted(a, a.dtype, a.layout, 0);
  CHECK_OK(solve_by_callbacks((callback_state){a, a, -1}, b, &x));
  CHECK_AT_MOST(relative_error(x, judge_solution(a, b, x).exact), 1e-10);
  CHECK_STATUS(solve_by_callbacks((callback_state){a, a, 9}, b, &x), SKF_CALLBACK_FAILED);
  skf_set(wrong, 3, 2, 1e-3 + skf_get(a, 3, 2));
  CHECK_STATUS(solve_by_callbacks((callback_state){a, wrong, -1}, b, &x), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("adjoint");
  skf_set(wrong, 3, 2, NAN);
  CHECK_STATUS(solve_by_callbacks((callback_state){a, wrong, -1}, b, &x), SKF_NON_FINITE);
}

/* The columns' norms must be estimated here. A wide A needs none. */
TEST(callbacks_take_about_the_iterations_of_exact_norms) {
  enum { ALIKE, UNEVEN, WIDE, KINDS };
  for (int kind = 0; kind < KINDS && backend == TEST_CPU; kind++) {
    describe_case("kind %d", kind);
    skf_matrix a = random_matrix(kind == WIDE ? 80 : 1600, kind == WIDE ? 1600 : 80, SKF_FLOAT64);
    for (int64_t j = 0; j < a.cols && kind == UNEVEN; j += 40)
      for (int64_t i = 0; i < a.rows; i++) skf_set(a, i, j, 1e-9 * skf_get(a, i, j));
    request asked = {a, random_matrix(a.rows, 1, a.dtype), .from_host = true};
    answer exact = iterate(asked, (skf_iterative_options){0}), direct = solve_request(asked);
    callback_state state = {a, a, -1};
    skf_callbacks callbacks = {sizeof callbacks, a.rows, a.cols, forward, backward, .user = &state};
    skf_operator *op;
    CHECK_OK(skf_operator_callbacks(context, &callbacks, &op));
    asked.op = op;
    answer got = solve_request(asked);
    skf_operator_destroy(op);
    CHECK_OK(got.status);
    CHECK_AT_MOST(relative_error(got.x, direct.x), 1e-9);
    CHECK_AT_MOST(got.report.reads, (kind == UNEVEN ? 2 : 1.2) * exact.report.reads);
    CHECK_AT_MOST(-1 - state.calls_left, got.report.reads + (kind == WIDE ? 1 : 32));
  }
}

TEST(bad_options_are_refused) {
  request asked = {.a = random_matrix(9, 2, SKF_FLOAT64), .b = random_matrix(9, 1, SKF_FLOAT64)};
  CHECK_STATUS(iterate(asked, (skf_iterative_options){.tolerance = -1}).status,
               SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("tolerance is -1");
  asked.options.method = SKF_METHOD_LSMR;
  CHECK_STATUS(solve_request(asked).status, SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("for a sparse A or an operator");
  asked.statistics = true;
  CHECK_STATUS(iterate(asked, (skf_iterative_options){0}).status, SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("a standard error needs a factor");
}
