/* The checks of a sparse matrix, and every operation on it, against plain loops and dense twins. */
#include <omp.h>
#include <stdio.h>

#include "lstsq/sparse_gram.h"
#include "support/reference.h"
#include "support/solving.h"
#include "support/sparse.h"

static void check_refused(skf_csr a, const char *words) {
  skf_matrix scores = new_matrix(a.rows, 1, SKF_FLOAT64);
  skf_scores_options options = {sizeof options, .kind = SKF_SCORES_NORM};
  CHECK_STATUS(skf_scores_sparse(context, &a, &options, &scores, NULL), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE(words);
}

TEST(bad_indices_are_refused_with_their_place) {
  const struct {
    bool offset;
    int64_t at, value;
    const char *words;
  } faults[] = {{false, 7, 3, "A.columns[7], in row 2, is 3, but must be from 0 to 2"},
                {false, 0, -1, "A.columns[0], in row 0, is -1"},
                {false, 11, INT32_MIN, "A.columns[11], in row 3"},
                {true, 0, 1, "A.offsets[0] is 1, but must be the base, 0"},
                {true, 2, 2, "A.offsets[2] is 2, less than the 3 before it"},
                {true, 1, -5, "A.offsets[1] is -5, less than"},
                {true, 1, INT32_MAX, "A.offsets[1] is 2147483647, but the 12 entries end at 12"},
                {true, 4, 11, "A.offsets[4] is 11, but the 12 entries end at 12"}};
  skf_matrix dense = random_matrix(4, 3, SKF_FLOAT64);
  for (size_t i = 0; i < 2 * sizeof faults / sizeof *faults; i++) {
    describe_case("fault %zu", i);
    skf_csr a = compressed(dense, (csr_form){.wide_indices = i % 2, .on_host = true});
    skf_set_index(faults[i / 2].offset ? a.offsets : a.columns, a.index_type, faults[i / 2].at,
                  faults[i / 2].value);
    check_refused(placed_csr(a), faults[i / 2].words);
  }
  skf_csr good = compressed(dense, (csr_form){.from_one = true, .on_host = true}), a = good;
  a.base = 0;
  check_refused(a, "must be the base, 0");
  a.base = 2;
  check_refused(a, "A.base is 2");
  a = good;
  a.values = NULL;
  check_refused(a, "A.values is NULL");
  skf_set_index(good.columns, good.index_type, 4, 0);
  check_refused(placed_csr(good), "is 0, but must be from 1 to 3");
}

/* Long matrices are searched in stretches, by quicker loops. */
TEST(faults_are_found_far_into_a_long_matrix) {
  int64_t rows = backend == TEST_EMULATED ? 500 : 60000, row = rows - 77;
  request asked = {.a = random_matrix(rows, 3, SKF_FLOAT64),
                   .b = random_matrix(rows, 1, SKF_FLOAT64)};
  skf_csr a = compressed(asked.a, (csr_form){.on_host = true});
  int32_t *columns = (int32_t *)a.columns + 3 * row;
  asked.sparse = &a;
  columns[1] = 3;
  CHECK_STATUS(solve_request(asked).status, SKF_INVALID_ARGUMENT);
  char place[32];
  snprintf(place, sizeof place, "in row %d,", (int)row);
  CHECK_MESSAGE(place);
  columns[1] = 0;
  skf_set(asked.a, row, 0, skf_get(asked.a, row, 0) + skf_get(asked.a, row, 1));
  skf_set(asked.a, row, 1, 0);
  skf_set(asked.b, row, 0, 1e3);
  answer got = solve_request(asked);
  CHECK_AT_MOST(relative_error(got.x, judge_solution(asked.a, asked.b, got.x).exact), 1e-14);
  ((double *)a.values)[3 * row + 2] = NAN;
  CHECK_STATUS(solve_request(asked).status, SKF_NON_FINITE);
}

static skf_matrix product(const skf_operator *op, bool adjoint, skf_matrix x, int64_t rows) {
  skf_matrix y = placed(padded_matrix(rows, x.cols, x.dtype, x.layout, 0));
  x = placed(x);
  CHECK_OK(skf_operator_apply(context, op, adjoint, &x, &y));
  return fetched(y);
}

/* The shapes give empty rows, rows longer than a GPU's pieces, and long and short columns. */
TEST(products_match_plain_loops) {
  const int64_t shapes[][3] = {{1, 1, 1}, {70, 50, 1}, {900, 7, 4}, {5, 4000, 3000}, {40, 300, 90}};
  for (int trial = 0; trial < trial_count(60, 20); trial++) {
    const int64_t *shape = shapes[trial % 5];
    skf_dtype dtype = trial / 5 % 4, vectors = random_integer(skf_is_complex(dtype) ? 2 : 0, 3);
    describe_case("trial %d: %s with %s", trial, skf_dtype_name(dtype), skf_dtype_name(vectors));
    skf_matrix dense = thin_matrix(shape[0], shape[1], (double)shape[2], dtype);
    for (int64_t col = 3; col < dense.cols && dense.rows == 5; col++) skf_set(dense, 2, col, 0);
    skf_csr a = compressed(dense, random_csr_form());
    skf_operator *op;
    CHECK_OK(skf_operator_sparse(context, &a, &op));
    dense = converted(dense, skf_work_dtype(vectors), SKF_COLUMN_MAJOR, 0);
    for (int adjoint = 0; adjoint < 2; adjoint++) {
      skf_matrix x = random_matrix(shape[!adjoint], random_integer(1, 3), vectors);
      CHECK_AT_MOST(relative_error(product(op, adjoint, x, shape[adjoint]),
                                   matrix_product(dense, adjoint, x)),
                    8 * skf_epsilon(vectors));
    }
    skf_operator_destroy(op);
    free_matrices();
  }
}

/* Whole numbers near 2^50 make sums that wrap around 128 bits, and that __int128 can still check
 * once the fixed point's shift is taken out. */
TEST(the_gram_matrix_is_exact) {
  int64_t rows = backend == TEST_EMULATED ? 600 : 20000, cols = 5;
  skf_matrix dense = zero_matrix(rows, cols + 1, SKF_FLOAT64);
  for (int64_t i = 0; i < rows; i++)
    for (int64_t j = 0; j <= cols; j++) {
      int64_t size = random_integer(0, 1 << 25) << 25 | random_integer(0, 1 << 24);
      if (random_integer(0, 2))
        skf_set(dense, i, j, (double)((j == 1 || (j > 2 && i % 2)) ? -size : size));
    }
  skf_csr a = compressed(skf_col_range(dense, 0, cols), (csr_form){.on_host = true});
  skf_rows whole = {.a = skf_shape_of(&a), .b = skf_col_range(dense, cols, 1)};
  skf_engine *engine = test_engine();
  for (int shared = 0; shared < 2; shared++) {
    skf_sparse sparse;
    skf_matrix_source source;
    skf_columns columns;
    skf_exact_gram gram;
    CHECK_OK(skf_open_sparse(engine, "A", a, &sparse));
    CHECK_OK(skf_open_rows(engine, whole, &sparse, shared ? 1 : 1 << 20, &source));
    CHECK_OK(skf_open_columns(&source.source, &columns));
    CHECK_OK(skf_survey(&source.source, &columns));
    if (!CHECK_OK(skf_sum_exact_gram(&source.source, NULL, &gram))) return;
    for (int64_t j = 0; j < cols; j++)
      for (int64_t l = 0; l <= cols; l++) {
        __int128 sum = 0;
        for (int64_t i = 0; i < rows; i++)
          sum += (__int128)creal(skf_get(dense, i, j)) * (__int128)creal(skf_get(dense, i, l));
        skf_extended got = skf_extended_entry(gram.sums, j, l, 0);
        CHECK_AT_MOST(fabs((double)(sum - (__int128)got.high - (__int128)got.low)),
                      0x1p-104 * fabs(got.high));
      }
  }
}

TEST(threads_do_not_change_a_bit) {
  if (backend != TEST_CPU) return;
  skf_matrix dense = thin_matrix(60000, 12, 4, SKF_FLOAT64),
             b = random_matrix(60000, 1, SKF_FLOAT64);
  skf_csr a = compressed(dense, (csr_form){0});
  int threads = omp_get_max_threads();
  for (skf_method method = 0; method <= SKF_METHOD_LSMR; method += SKF_METHOD_LSMR) {
    request asked = {dense, b, .options.method = method, .sparse = &a};
    omp_set_num_threads(1);
    answer alone = solve_request(asked);
    omp_set_num_threads(3);
    answer shared = solve_request(asked);
    CHECK_OK(shared.status);
    CHECK(same_bytes(alone.x, shared.x));
  }
  omp_set_num_threads(threads);
}

TEST(sketches_are_those_of_the_dense_matrix) {
  for (int trial = 0; trial < trial_count(48, 12); trial++) {
    describe_case("trial %d", trial);
    skf_dtype dtype = trial % 4;
    int64_t rows = random_integer(1, 1500), first = random_integer(0, 1) * random_integer(0, 5000);
    skf_matrix dense = thin_matrix(rows, random_integer(1, 20), 2, dtype);
    skf_csr a = compressed(dense, random_csr_form());
    skf_group group = {.outcomes = first + rows, .count = 40};
    skf_design design = {&group, 1};
    skf_sketch sketch = {sizeof sketch, trial, trial % 2 ? 40 : 19, .kind = trial % 3};
    if (sketch.kind == SKF_SKETCH_SPARSE_SIGN && trial > 20) sketch.rows = 2500;
    if (sketch.kind == SKF_SKETCH_SAMPLE) {
      sketch.design = &design;
      sketch.rows = group.count;
    }
    skf_sketch_options options = {sizeof options, first, .accumulate = random_integer(0, 1)};
    skf_matrix wanted = random_matrix(sketch.rows, dense.cols, dtype);
    skf_matrix got = placed(converted(wanted, dtype, trial / 4 % 2, trial % 5));
    CHECK_OK(skf_sketch_apply_sparse(context, &sketch, &a, &options, &got));
    CHECK_OK(skf_sketch_apply(context, &sketch, &dense, &options, &wanted));
    CHECK_AT_MOST(relative_error(fetched(got), wanted), 32 * skf_epsilon(dtype));
    free_matrices();
  }
}

TEST(scores_are_those_of_the_dense_matrix) {
  const int64_t shapes[][2] = {{500, 48}, {300, 5}, {12, 60}};
  for (int trial = 0; trial < trial_count(108, 18); trial++) {
    describe_case("trial %d", trial);
    const int64_t *shape = shapes[trial % 3];
    skf_score_kind kind = trial / 3 % 3;
    skf_dtype dtype = random_integer(0, 3);
    /* A sketch is dense, so in single precision its factor would be only as accurate as the data.
     */
    if (kind == SKF_SCORES_APPROXIMATE) dtype = skf_work_dtype(dtype);
    skf_matrix dense = thin_matrix(shape[0], shape[1], 3, dtype);
    skf_matrix tall = shape[0] < shape[1] ? skf_transposed(dense) : dense;
    double gap = (double[]){1, 0, 1e-3}[random_integer(0, 2)];
    for (int64_t i = 0; i < tall.rows; i++)
      skf_set(tall, i, 1, 2 * skf_get(tall, i, 0) + gap * skf_get(tall, i, 1));
    skf_matrix b = random_matrix(shape[0], 2, dtype);
    skf_matrix weights = new_matrix(shape[0], 1, skf_real_dtype(dtype));
    for (int64_t i = 0; i < shape[0]; i++) skf_set(weights, i, 0, (double)random_integer(0, 4));
    skf_scores_options options = {
        sizeof options, .kind = kind, .target = random_integer(0, 1) ? &b : NULL,
        .weights = random_integer(0, 1) ? &weights : NULL, .intercept = random_integer(0, 1)};
    if (options.kind == SKF_SCORES_APPROXIMATE) options.sketch_rows = 200;
    skf_csr a = compressed(dense, random_csr_form());
    skf_matrix wanted = new_matrix(shape[0], 1, SKF_FLOAT64), got = placed(wanted);
    skf_scores_report ours = {.size = sizeof ours}, theirs = ours;
    CHECK_OK(skf_scores_sparse(context, &a, &options, &got, &ours));
    /* So would the dense matrix's. */
    dense = converted(dense, skf_work_dtype(dtype), SKF_COLUMN_MAJOR, 0);
    b = converted(b, dense.dtype, SKF_COLUMN_MAJOR, 0);
    weights = converted(weights, SKF_FLOAT64, SKF_COLUMN_MAJOR, 0);
    CHECK_OK(skf_scores(context, &dense, &options, &wanted, &theirs));
    CHECK(ours.rank == theirs.rank && ours.kind == theirs.kind);
    CHECK_AT_MOST(relative_error(fetched(got), wanted), 5e-12 * fmax(1, theirs.condition / 100));
    free_matrices();
  }
}

TEST(draws_have_the_distortion_of_the_dense_ones) {
  enum { DRAWS = 2, LENGTH = 150 };
  skf_matrix dense = thin_matrix(400, 9, 3, SKF_FLOAT64);
  skf_csr a = compressed(dense, (csr_form){.on_host = true});
  int64_t indices[DRAWS * LENGTH];
  double weights[DRAWS * LENGTH];
  for (int i = 0; i < DRAWS * LENGTH; i++) {
    indices[i] = random_integer(0, dense.rows - 1);
    weights[i] = 5 * random_uniform();
  }
  skf_row_lists lists = {
      .indices = indices, .weights = weights, .longest = LENGTH, .total = DRAWS * LENGTH};
  skf_distortion got[DRAWS], wanted[DRAWS];
  CHECK_OK(skf_measure_draws_sparse(context, &a, 0, NULL, DRAWS, &lists, got));
  CHECK_OK(skf_measure_draws(context, &dense, 0, NULL, DRAWS, &lists, wanted));
  for (int i = 0; i < DRAWS; i++) {
    CHECK_AT_MOST(fabs(got[i].smallest - wanted[i].smallest), 1e-13);
    CHECK_AT_MOST(fabs(got[i].largest - wanted[i].largest), 1e-13);
  }
}
