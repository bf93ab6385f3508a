/* Operators with entries, their subsampling and their combinations, on every back end. */
#include "operator/map.h"
#include "support/harness.h"
#include "support/operators.h"
#include "support/sparse.h"
#include "support/starve.h"

static skf_operator *new_dense(skf_matrix host) {
  skf_matrix a = converted(host, host.dtype, random_integer(0, 1), random_integer(0, 2));
  if (random_integer(0, 1)) a = placed(a);
  skf_operator *op;
  CHECK_OK(skf_operator_dense(context, &a, &op));
  return op;
}

static skf_matrix identity(int64_t size, skf_dtype dtype) {
  skf_matrix m = zero_matrix(size, size, dtype);
  for (int64_t i = 0; i < size; i++) skf_set(m, i, i, 1);
  return m;
}

TEST(dense_and_sparse_matrices) {
  for (int i = 0; i < 12; i++) {
    describe_case("case %d", i);
    free_matrices();
    skf_matrix a = random_matrix(random_integer(1, 20), random_integer(1, 20), i % 4);
    check_operator(new_dense(a), a);
    if (i >= 4) continue;
    a = thin_matrix(23, 17, 6, i);
    skf_csr csr = compressed(a, random_csr_form());
    skf_operator *op;
    CHECK_OK(skf_operator_sparse(context, &csr, &op));
    check_operator(op, a);
  }
}

TEST(coils_and_diagonals) {
  enum { PIXELS = 13 };
  for (skf_dtype dtype = SKF_FLOAT64; dtype <= SKF_COMPLEX64; dtype++)
    for (int64_t coils = 1; coils <= 3; coils += 2) {
      skf_matrix maps = random_matrix(coils, PIXELS, dtype);
      skf_matrix entries = zero_matrix(coils * PIXELS, PIXELS, dtype);
      double least = INFINITY, most = 0;
      for (int64_t pixel = 0; pixel < PIXELS; pixel++) {
        for (int64_t c = 0; c < coils; c++)
          skf_set(entries, c * PIXELS + pixel, pixel, skf_get(maps, c, pixel));
        double power = pow(frobenius_norm(skf_col_range(maps, pixel, 1)), 2);
        least = fmin(least, power);
        most = fmax(most, power);
      }
      skf_matrix view = coils == 1 ? skf_transposed(placed(maps)) : placed(maps);
      skf_operator *op;
      CHECK_OK((coils == 1 ? skf_operator_diagonal : skf_operator_coils)(context, &view, &op));
      CHECK_AT_MOST(fabs(info_of(op).alpha / least - 1) + fabs(info_of(op).beta / most - 1), 1e-14);
      check_operator(op, entries);
    }
}

TEST(random_rows_are_isotropic_and_repeat) {
  enum { ROWS = 1600, COLS = 5 };
  for (int i = 0; i < 8; i++) {
    skf_dtype dtype = i % 4;
    skf_operator *op, *again;
    CHECK_OK(skf_operator_random(context, i / 4, ROWS, COLS, dtype, 7, &op));
    CHECK_OK(skf_operator_random(context, i / 4, 4, COLS, dtype, 7, &again));
    skf_matrix a = applied(op, false, identity(COLS, dtype));
    CHECK_AT_MOST(relative_error(plain_product(a, true, a), identity(COLS, dtype)), 0.1);
    double fourth = 0; /* the moment that tells the laws apart */
    for (int64_t k = 0; k < ROWS * COLS; k++)
      fourth += pow(cabs(skf_get(a, k % ROWS, k / ROWS)), 4) * ROWS / COLS;
    CHECK_AT_MOST(fabs(fourth - (i / 4 ? 1 : skf_is_complex(dtype) ? 2 : 3)), i / 4 ? 1e-5 : 0.35);
    skf_matrix first = applied(again, false, identity(COLS, dtype));
    CHECK_AT_MOST(cabs(skf_get(first, 3, 4) - 20 * skf_get(a, 3, 4)), 1e-6);
    CHECK(info_of(op).alpha == 1 && info_of(op).beta == 1);
    check_operator(again, first);
    skf_operator_destroy(op);
    free_matrices();
  }
}

/* 1, x and x^2 under the three-point Gauss rule, whose Gram matrix is [1 0 1/3; 0 1/3 0; 1/3 0
 * 1/5].
 */
TEST(a_system_finds_its_riesz_bounds) {
  const double t = sqrt(0.6), values[] = {1, -t, t * t, 1, 0, 0, 1, t, t * t};
  skf_matrix system = listed_matrix(3, 3, values), entries = listed_matrix(3, 3, values);
  skf_matrix weights = listed_matrix(3, 1, (double[]){5.0 / 18, 8.0 / 18, 5.0 / 18});
  for (int i = 0; i < 9; i++)
    skf_set(entries, i / 3, i % 3, values[i] * csqrt(skf_get(weights, i / 3, 0)));
  system = placed(system);
  weights = placed(weights);
  skf_operator *op;
  CHECK_OK(skf_operator_system(context, &system, &weights, 0, 0, &op));
  double gap = sqrt(0.16 + 1.0 / 9);
  CHECK_AT_MOST(fabs(info_of(op).alpha - (0.6 - gap)) + fabs(info_of(op).beta - (0.6 + gap)),
                1e-14);
  check_operator(op, entries);
  CHECK_OK(skf_operator_system(context, &system, NULL, 0.5, 2, &op));
  CHECK(info_of(op).alpha == 0.5 && info_of(op).beta == 2);
  skf_operator_destroy(op);
  CHECK_STATUS(skf_operator_system(context, &system, NULL, 2, 1, &op), SKF_INVALID_ARGUMENT);
  CHECK(op == NULL);
}

/* Weighted entries, with repeats, and the matrix that picks them. */
static skf_operator *new_entries(int64_t count, int64_t size, skf_matrix *picks) {
  int64_t indices[32];
  double weights[32];
  *picks = zero_matrix(count, size, SKF_FLOAT64);
  for (int64_t i = 0; i < count; i++) {
    indices[i] = i == 2 ? indices[0] : random_integer(0, size - 1);
    weights[i] = 0.5 + random_uniform();
    skf_set(*picks, i, indices[i], sqrt(weights[i]));
  }
  skf_operator *op;
  CHECK_OK(skf_operator_entries(context, size, count, indices, weights, &op));
  return op;
}

TEST(entries_and_rows_of_other_operators) {
  skf_matrix picks, more, a = random_matrix(40, 6, SKF_COMPLEX64);
  for (int64_t size = 5; size <= 45; size += 40) {
    skf_operator *op = new_entries(12, size, &picks);
    check_operator(op, picks);
  }
  skf_operator *rows = new_product(new_entries(9, 40, &picks), new_dense(a));
  rows = new_product(new_entries(7, 9, &more), rows);
  check_operator(rows, plain_product(more, false, plain_product(picks, false, a)));
  for (skf_transform_kind kind = 0; kind <= SKF_TRANSFORM_WAVELET; kind++) {
    describe_case("transform %d", kind);
    skf_operator *whole = new_transform((skf_transform){.shape = {4, 8}, .kind = kind});
    a = applied(whole, false, identity(32, skf_work_dtype(info_of(whole).dtype)));
    rows = new_product(new_entries(11, 32, &picks), whole);
    check_operator(rows, plain_product(picks, false, a));
  }
}

TEST(products_stacks_repeats_and_adjoints) {
  skf_matrix a = random_matrix(4, 7, SKF_COMPLEX128), b = random_matrix(7, 5, SKF_FLOAT32), picks;
  skf_matrix ab = plain_product(a, false, b);
  skf_operator *parts[] = {new_product(new_dense(a), new_dense(b)), new_entries(3, 5, &picks),
                           new_dense(b)};
  skf_matrix blocks[] = {ab, picks, b}, stacked = new_matrix(14, 5, SKF_COMPLEX128);
  for (int64_t i = 0, first = 0; i < 3; first += blocks[i++].rows)
    skf_store(context, blocks[i], skf_row_range(stacked, first, blocks[i].rows));
  skf_operator *op;
  CHECK_OK(skf_operator_stack(context, 3, (const skf_operator *const *)parts, &op));
  check_operator(op, stacked);
  CHECK_OK(skf_operator_stack(context, 2, (const skf_operator *const *)parts + 1, &op));
  check_operator(op, skf_row_range(stacked, 4, 10));
  skf_matrix repeated = zero_matrix(8, 10, SKF_COMPLEX128);
  for (int64_t i = 0; i < 2; i++) skf_store(context, ab, skf_part(repeated, 4 * i, 5 * i, 4, 5));
  CHECK_OK(skf_operator_repeat(context, parts[0], 2, &op));
  check_operator(op, repeated);
  CHECK_OK(skf_operator_adjoint(context, parts[0], &op));
  check_operator(op, plain_product(ab, true, identity(4, SKF_FLOAT64)));
  check_operator(parts[0], ab);

  skf_matrix factors = random_matrix(5, 1, SKF_FLOAT64), scaled = converted(b, SKF_FLOAT64, 0, 0);
  for (int64_t i = 0; i < 35; i++)
    skf_set(scaled, i / 5, i % 5, skf_get(b, i / 5, i % 5) * skf_get(factors, i % 5, 0));
  CHECK_OK(skf_operator_diagonal(context, &factors, &op));
  check_operator(new_product(parts[2], op), scaled);
  skf_operator_destroy(parts[1]);
}

/* The largest distance of a Gram matrix's eigenvalues from 1. */
static double distortion(skf_matrix gram) {
  skf_matrix less = converted(gram, gram.dtype, SKF_COLUMN_MAJOR, 0);
  for (int64_t i = 0; i < gram.rows; i++) skf_set(less, i, i, skf_get(gram, i, i) - 1);
  return spectral_norm(less);
}

/* All four coils see each drawn frequency. */
TEST(parallel_mri_is_isotropic_once_the_sensitivities_are_divided_out) {
  enum { COILS = 4, N = 64, GROUP = 16 };
  const int64_t draws = backend == TEST_EMULATED ? 5000 : 20000;
  skf_matrix maps = new_matrix(COILS, N, SKF_COMPLEX128), scores = new_matrix(N, 1, SKF_FLOAT64);
  skf_matrix divided = zero_matrix(N, N, SKF_COMPLEX128);
  for (int64_t j = 0; j < N; j++) {
    double z = (double)j / N;
    for (int c = 0; c < COILS; c++)
      skf_set(maps, c, j, (c + 1) * cexp(-8 * pow(z - c / 3.0, 2) + 2 * M_PI * I * c * z));
    skf_set(scores, j, 0, 1 / (double)(j + 1));
    skf_set(divided, j, j, 1 / frobenius_norm(skf_col_range(maps, j, 1)));
  }
  skf_group group = {
      .outcomes = N, .count = draws, .scores = scores, .block_rows = COILS, .row_step = N};
  skf_operator *sample, *coils, *each, *fourier = new_transform((skf_transform){.shape = {N}});
  CHECK_OK(skf_operator_draw(context, COILS * N, &(skf_design){&group, 1}, 1, &sample));
  CHECK_OK(skf_operator_coils(context, &maps, &coils));
  CHECK_OK(skf_operator_repeat(context, fourier, COILS, &each));
  skf_operator_info sensitivities = info_of(coils);
  skf_operator *op = new_product(sample, new_product(each, coils));
  CHECK(info_of(op).alpha == sensitivities.alpha && info_of(op).beta == sensitivities.beta);
  CHECK(info_of(op).rows == draws * COILS);
  check_adjoint(op, SKF_COMPLEX128, 1);

  skf_matrix gram = new_matrix(N, N, SKF_COMPLEX128), units = identity(N, SKF_COMPLEX128);
  skf_matrix tall = placed(new_matrix(draws * COILS, GROUP, SKF_COMPLEX128));
  for (int64_t j = 0; j < N; j += GROUP) {
    skf_matrix unit = skf_col_range(units, j, GROUP), column = skf_col_range(gram, j, GROUP);
    CHECK_OK(skf_operator_apply(context, op, 0, &unit, &tall));
    CHECK_OK(skf_operator_apply(context, op, 1, &tall, &column));
  }
  CHECK_AT_MOST(distortion(plain_product(divided, true, plain_product(gram, false, divided))), 0.5);
  CHECK(distortion(gram) > 10);
  skf_operator_destroy(op);
  skf_operator_destroy(fourier);
}

TEST(a_draw_gives_the_rows_and_weights_of_its_design) {
  skf_group whole = {.outcomes = 64, .count = 24, .rule = SKF_RULE_BERNOULLI}, halves[2];
  CHECK_OK(skf_split_fixed(context, &whole, 8, halves));
  skf_operator *op;
  CHECK_OK(skf_operator_draw(context, 64, &(skf_design){halves, 2}, 3, &op));
  int64_t indices[64], count = info_of(op).rows;
  double weights[64];
  CHECK_OK(skf_operator_read_entries(context, op, indices, weights));
  CHECK(count > 12 && count < 40);
  for (int64_t i = 0; i < count; i++) {
    CHECK(i < 8 ? indices[i] == i : indices[i] > indices[i - 1]);
    CHECK_AT_MOST(fabs(weights[i] - (i < 8 ? 1 : 56.0 / 16)), 1e-9);
  }
  CHECK(info_of(op).alpha == 1 && info_of(op).beta == 1);
  skf_operator_destroy(op);
  whole.mass = 0.25;
  CHECK_OK(skf_operator_draw(context, 70, &(skf_design){&whole, 1}, 3, &op));
  CHECK(info_of(op).alpha == 0 && info_of(op).beta == 0.25);
  skf_operator_destroy(op);
  CHECK_STATUS(skf_operator_draw(context, 7, &(skf_design){halves, 2}, 3, &op),
               SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("only 7 entries");
}

typedef struct {
  skf_matrix a;
  int result;
  skf_status nested;
} caller;

static int multiply(caller *own, bool adjoint, const skf_matrix *x, const skf_matrix *y) {
  own->nested = skf_context_set_stream(context, NULL);
  skf_matrix result = plain_product(own->a, adjoint, *x);
  for (int64_t i = 0; i < y->rows * y->cols; i++)
    skf_set(*y, i % y->rows, i / y->rows, skf_get(result, i % y->rows, i / y->rows));
  return own->result;
}

static int apply(void *user, const skf_matrix *x, const skf_matrix *y, void *stream) {
  (void)stream;
  return multiply(user, false, x, y);
}

static int adjoint(void *user, const skf_matrix *x, const skf_matrix *y, void *stream) {
  (void)stream;
  return multiply(user, true, x, y);
}

static skf_operator *new_callbacks(caller *own) {
  skf_callbacks callbacks = {sizeof callbacks, own->a.rows, own->a.cols,          apply,
                             adjoint,          .user = own, .dtype = own->a.dtype};
  skf_operator *op;
  CHECK_OK(skf_operator_callbacks(context, &callbacks, &op));
  return op;
}

TEST(callbacks_and_their_failures) {
  caller own = {.a = random_matrix(5, 9, SKF_COMPLEX128)};
  check_operator(new_callbacks(&own), own.a);
  CHECK(own.nested == SKF_INVALID_ARGUMENT);

  own.a = random_matrix(5, 9, SKF_FLOAT64);
  skf_operator *op = new_callbacks(&own);
  check_adjoint(op, SKF_FLOAT32, 2);
  skf_matrix x = random_matrix(5, 1, SKF_FLOAT64), y = new_matrix(9, 1, SKF_FLOAT64);
  own.result = 42;
  CHECK_STATUS(skf_operator_apply(context, op, 1, &x, &y), SKF_CALLBACK_FAILED);
  CHECK_MESSAGE("adjoint callback failed, returning 42");
  x = random_matrix(5, 1, SKF_COMPLEX128);
  y = new_matrix(9, 1, SKF_COMPLEX128);
  CHECK_STATUS(skf_operator_apply(context, op, 1, &x, &y), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("take float64, but the vectors are complex");
  skf_operator_destroy(op);
}

/* Callbacks that work where the vectors lie, by a context of their own. */
typedef struct {
  skf_context *ctx;
  skf_operator *dense;
  skf_memory memory;
} resident_caller;

static int multiply_in_place(resident_caller *own, bool adjoint, const skf_matrix *x, skf_matrix y,
                             void *stream) {
  CHECK(x->memory == own->memory && y.memory == own->memory);
  CHECK_OK(skf_context_set_stream(own->ctx, stream));
  return skf_operator_apply(own->ctx, own->dense, adjoint, x, &y);
}

static int apply_in_place(void *user, const skf_matrix *x, const skf_matrix *y, void *stream) {
  return multiply_in_place(user, false, x, *y, stream);
}

static int adjoint_in_place(void *user, const skf_matrix *x, const skf_matrix *y, void *stream) {
  return multiply_in_place(user, true, x, *y, stream);
}

TEST(callbacks_in_the_memory_of_the_back_end) {
  skf_matrix a = random_matrix(9, 5, SKF_COMPLEX128), resident = placed(a);
  resident_caller own = {test_context((skf_context_options){0}), NULL, resident.memory};
  CHECK_OK(skf_operator_dense(own.ctx, &resident, &own.dense));
  skf_callbacks callbacks = {
      sizeof callbacks, a.rows,       a.cols,           apply_in_place,
      adjoint_in_place, .user = &own, .dtype = a.dtype, .memory = own.memory};
  skf_operator *op;
  CHECK_OK(skf_operator_callbacks(context, &callbacks, &op));
  skf_matrix wanted = random_matrix(5, 1, a.dtype), b = plain_product(a, false, wanted);
  skf_matrix x = new_matrix(5, 1, a.dtype);
  CHECK_OK(skf_lstsq_operator(context, op, &b, NULL, NULL, &x, NULL));
  CHECK_AT_MOST(relative_error(x, wanted), 1e-10);
  check_operator(op, a);
  skf_operator_destroy(own.dense);
  skf_context_destroy(own.ctx);
}

TEST(column_norms_hold_at_any_scale_and_are_estimated_where_dear) {
  const double scales[] = {1e-200, 1, 1e200};
  caller own = {.a = random_matrix(70, 66, SKF_FLOAT64)};
  double norms[66], wanted[66];
  for (int64_t col = 0; col < 66; col++) {
    wanted[col] = frobenius_norm(skf_col_range(own.a, col, 1)) * scales[col % 3];
    for (int64_t row = 0; row < 70; row++)
      skf_set(own.a, row, col, skf_get(own.a, row, col) * scales[col % 3]);
  }
  skf_operator *ops[] = {new_dense(own.a), new_callbacks(&own)};
  for (int dear = 0; dear < 2; dear++) {
    skf_map map;
    bool exact;
    CHECK_OK(skf_map_open(test_engine(), ops[dear], SKF_FLOAT64, &map));
    CHECK_OK(skf_map_column_norms(&map, norms, &exact));
    CHECK(exact == !dear);
    for (int col = 0; col < 66; col++)
      CHECK_AT_MOST(fabs(norms[col] / wanted[col] - 1), dear ? 0.5 : 1e-14);
    if (dear) {
      skf_set(own.a, 3, 4, NAN);
      CHECK_STATUS(skf_map_column_norms(&map, norms, NULL), SKF_NON_FINITE);
    }
    skf_operator_destroy(ops[dear]);
  }
}

#define CHECK_REFUSED(call, words) (CHECK_STATUS(call, SKF_INVALID_ARGUMENT), CHECK_MESSAGE(words))

TEST(bad_operators_are_refused) {
  skf_matrix x = random_matrix(3, 1, SKF_FLOAT64), y = new_matrix(4, 1, SKF_FLOAT64);
  skf_operator *a = new_dense(random_matrix(4, 3, SKF_COMPLEX64)), *op;
  CHECK_REFUSED(skf_operator_apply(context, a, 0, &x, &y), "the operator is complex");
  CHECK_REFUSED(skf_operator_apply(context, a, 1, &x, &y), "x is 3 x 1, but must be 4 x 1");
  CHECK_REFUSED(skf_operator_apply(context, NULL, 0, &x, &y), "the operator is NULL");
  CHECK_REFUSED(skf_operator_product(context, a, a, &op), "3 columns, but the right has 4 rows");
  CHECK_REFUSED(skf_operator_repeat(context, a, INT64_MAX, &op), "cannot repeat");
  CHECK_REFUSED(skf_operator_read_entries(context, a, NULL, NULL), "does not just pick");
  CHECK_REFUSED(skf_operator_entries(context, 5, 2, (int64_t[]){0, -1}, NULL, &op),
                "index 1 is -1");
  CHECK_REFUSED(skf_operator_entries(context, 5, 1, (int64_t[]){0}, (double[]){-2}, &op),
                "weight 0");
  CHECK_REFUSED(skf_operator_random(context, 0, 0, 5, SKF_FLOAT64, 0, &op), "cannot be 0 x 5");
  CHECK_REFUSED(skf_operator_callbacks(context, NULL, &op), "both callbacks");
  CHECK_STATUS(skf_operator_diagonal(context, &y, &op), SKF_NON_FINITE);
  for (int depth = 1; a; depth++) {
    CHECK_STATUS(skf_operator_repeat(context, a, 1, &op),
                 depth > 64 ? SKF_INVALID_ARGUMENT : SKF_OK);
    skf_operator_destroy(a);
    a = op;
  }
}

static skf_status build_and_apply(skf_context *ctx, void *user) {
  skf_matrix *views = user;
  skf_group group = {.outcomes = 6, .count = 3};
  skf_transform fourier = {.size = sizeof fourier, .shape = {6}};
  skf_operator *ops[5] = {NULL};
  skf_status status = skf_operator_draw(ctx, 6, &(skf_design){&group, 1}, 0, &ops[0]);
  if (status == SKF_OK) status = skf_operator_transform(ctx, &fourier, &ops[1]);
  if (status == SKF_OK) status = skf_operator_system(ctx, &views[0], NULL, 0, 0, &ops[2]);
  if (status == SKF_OK) status = skf_operator_product(ctx, ops[0], ops[1], &ops[3]);
  if (status == SKF_OK) status = skf_operator_product(ctx, ops[3], ops[2], &ops[4]);
  if (status == SKF_OK) status = skf_operator_apply(ctx, ops[4], 0, &views[1], &views[2]);
  for (int i = 0; i < 5; i++) skf_operator_destroy(ops[i]);
  return status;
}

TEST(every_allocation_may_fail) {
  skf_matrix views[] = {random_matrix(6, 2, SKF_FLOAT64), random_matrix(2, 1, SKF_COMPLEX64),
                        new_matrix(3, 1, SKF_COMPLEX64)};
  check_allocation_failures(build_and_apply, views);
}
