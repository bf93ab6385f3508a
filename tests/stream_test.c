/* The accumulator: any split of the rows gives what skf_lstsq gives. */
#include <stdlib.h>

#include "lstsq/stream/accumulator.h"
#include "support/families.h"
#include "support/reference.h"
#include "support/streams.h"

static const int64_t heights[] = {1, 30, 400, 4 * ROWS};

/* Through up to three accumulators, which are then merged. */
static answer stream_somehow(request asked) {
  skf_accumulator *all = accumulator_for(asked);
  int64_t rows = asked.a.rows, most = heights[random_integer(backend == TEST_EMULATED, 3)];
  int64_t cut = random_integer(0, 2) ? rows : random_integer(0, rows);
  add_ragged(all, asked, 0, cut, most);
  for (int64_t first = cut, count = (rows - cut + 1) / 2; first < rows; first += count) {
    skf_accumulator *part = accumulator_for(asked);
    add_ragged(part, asked, first, skf_min(count, rows - first), most);
    CHECK_OK(skf_accumulator_merge(context, all, part));
    skf_accumulator_destroy(part);
  }
  answer got = solve_accumulator(all, asked);
  skf_accumulator_destroy(all);
  return got;
}

static skf_matrix random_weights(int64_t rows, skf_dtype dtype) {
  skf_matrix weights = new_matrix(rows, 1, skf_real_dtype(dtype));
  for (int64_t i = 0; i < rows; i++) skf_set(weights, i, 0, random_integer(0, 7) * 0.75);
  return weights;
}

TEST(families_keep_qr_accuracy_for_any_split) {
  const double residuals[] = {0, 1e-8, 1e-3, 1};
  shrink_stream_blocks();
  for (int trial = 0; trial < trial_count(112, 14); trial++) {
    int kind = trial % (FAMILIES + TRAPS);
    skf_dtype dtype = random_integer(0, 1) || kind >= FAMILIES ? SKF_FLOAT64 : random_integer(0, 3);
    int power = random_integer(0, skf_is_single(dtype) ? 5 : kind < FAMILIES ? 12 : 9);
    double residual = residuals[random_integer(0, 3)];
    describe_case("trial %d: %s, kind %d, condition 1e%d, residual %g", trial,
                  skf_dtype_name(dtype), kind, power, residual);
    skf_matrix a = kind < FAMILIES ? family(kind, pow(10, power), 10, skf_work_dtype(dtype))
                                   : trap(kind - FAMILIES, pow(10, power), dtype);
    a = with_unit_columns(a, dtype);
    request asked = {.a = converted(a, dtype, random_integer(0, 1), random_integer(0, 1)),
                     target_for(a, residual),
                     .statistics = residual >= 1e-3,
                     .options.method = trial % 9 == 0};
    answer got = stream_somehow(asked);
    if (!CHECK_OK(got.status)) continue;
    verdict truth = judge_solution(a, asked.b, got.x);
    CHECK_AT_MOST(truth.backward_error / skf_epsilon(dtype), 16);
    CHECK_AT_MOST(relative_error(truth.exact, got.x), 2 * got.report.error_estimate);
    check_like_lstsq(got, asked);
    free_matrices();
  }
}

/* Tall, deficient and wide; in extreme units; with weights, ridge, an intercept and targets. */
TEST(every_form_of_problem_matches_lstsq) {
  shrink_stream_blocks();
  for (int trial = 0; trial < trial_count(240, 16); trial++) {
    skf_dtype dtype = trial % 4;
    int64_t cols = random_integer(3, 12), targets = trial % 5 ? random_integer(1, 2) : 20;
    int64_t rows = trial / 4 % 4 ? random_integer(cols + 8, 1200) : random_integer(1, cols);
    int fault = random_integer(0, 3);
    request asked = {
        .a = converted(random_matrix(rows, cols, dtype), dtype, random_integer(0, 1), 1),
        converted(random_matrix(rows, targets, dtype), dtype, random_integer(0, 1), 0),
        .statistics = true,
        .options.intercept = random_integer(0, 1),
        .options.ridge = random_integer(0, 2) || fault == 3 ? 0 : 40 * random_uniform()};
    describe_case("trial %d: %s, %d x %d, fault %d, ridge %g", trial, skf_dtype_name(dtype),
                  (int)rows, (int)cols, fault, asked.options.ridge);
    if (random_integer(0, 1)) asked.weights = random_weights(rows, dtype);
    double unit = skf_is_single(dtype) || rows <= cols ? 16 : ldexp(1, random_integer(-900, 900));
    for (int64_t i = 0; i < rows; i++) {
      if (fault == 1) skf_set(asked.a, i, 2, 4 * skf_get(asked.a, i, 0));
      if (fault == 2 && (trial % 3 || 2 * i < rows)) skf_set(asked.a, i, 1, 0);
      if (fault == 3) skf_set(asked.a, i, 1, unit * skf_get(asked.a, i, 1));
    }
    check_like_lstsq(stream_somehow(asked), asked);
    free_matrices();
  }
}

/* Each case defeats a preconditioner made from the earlier rows. */
TEST(rows_may_change_their_nature) {
  enum { TREND, GROWTH, DECAY, LATE_LEVEL, LATE_TINY, BROKEN_DEPENDENCE, OUTLIERS, CASES };
  const int64_t rows = backend == TEST_EMULATED ? 1500 : 6000;
  shrink_stream_blocks();
  for (int kind = 0; kind < CASES; kind++) {
    describe_case("kind %d", kind);
    request asked = {.a = random_matrix(rows, 4, SKF_FLOAT64), new_matrix(rows, 1, SKF_FLOAT64)};
    for (int64_t i = 0; i < rows; i++) {
      double *row[4], t = (double)i / (double)rows, late = t > 0.9;
      for (int j = 0; j < 4; j++) row[j] = skf_address(asked.a, i, j);
      for (int j = 0; j < 4 && kind == TREND; j++) *row[j] = pow(5 + t, j);
      if (kind == LATE_LEVEL || kind == LATE_TINY)
        *row[1] = late * (kind == LATE_TINY ? 1e-200 : 1);
      if (kind == BROKEN_DEPENDENCE) *row[1] = *row[0] + (late ? 1 : 1e-10) * *row[1];
      double b = *row[0] - *row[3] + 1e-6 * creal(random_normal(SKF_FLOAT64));
      if (kind == BROKEN_DEPENDENCE) b += late ? 0 : 1e10 * (*row[1] - *row[0]);
      skf_set(asked.b, i, 0, b);
      double size =
          kind == GROWTH || kind == DECAY ? pow(1e250, kind == GROWTH ? 2 * t - 1 : -t) : 1;
      if (kind == OUTLIERS && i % 499 == 498) size = pow(1e8, t);
      scale_row(asked.a, i, size);
      scale_row(asked.b, i, size);
    }
    skf_accumulator *accumulator = accumulator_for(asked);
    add_ragged(accumulator, asked, 0, rows, kind % 2 ? 300 : 4 * rows);
    check_like_lstsq(solve_accumulator(accumulator, asked), asked);
    skf_accumulator_destroy(accumulator);
  }
}

/* Rounding that repeats in every block would add up until the dependency looked like full rank. */
TEST(a_long_stream_of_dummies_keeps_its_dependency) {
  const int64_t rows = 3000, blocks = backend == TEST_EMULATED ? 8 : 3000;
  request asked = {.a = new_matrix(rows, 4, SKF_FLOAT64), new_matrix(rows, 1, SKF_FLOAT64)};
  for (int64_t i = 0; i < rows; i++) {
    for (int64_t j = 0; j < 4; j++) skf_set(asked.a, i, j, 0.1 * (j == 0 || i % 3 == j - 1));
    skf_set(asked.b, i, 0, 0.1 * (double)(i % 3));
  }
  skf_accumulator *accumulator = accumulator_for(asked);
  context->tuning.budget = 1 << 20;
  for (int64_t block = 0; block < blocks; block++) CHECK_OK(add_block(accumulator, asked, 0, rows));
  CHECK(accumulator->guide.spent > 0); /* the one-pass route was taken */
  answer got = solve_accumulator(accumulator, asked);
  CHECK_STATUS(got.status, SKF_RANK_DEFICIENT);
  CHECK_AT_MOST(relative_error(got.x, listed_matrix(4, 1, (double[]){0.75, -0.75, 0.25, 1.25})),
                2e-14);
  skf_accumulator_destroy(accumulator);
}

/* The guide still holds the sums of the last blocks. */
TEST(rows_in_the_guide_count_everywhere) {
  shrink_stream_blocks();
  for (int trial = 0; trial < (backend == TEST_CPU ? 8 : 2); trial++) {
    describe_case("trial %d", trial);
    skf_dtype dtype = trial % 4;
    request asked = {.a = random_matrix(3000, 5, dtype),
                     random_matrix(3000, 1 + trial % 3, dtype),
                     random_weights(3000, dtype),
                     .statistics = true};
    for (int64_t i = 0; i < 3000 && trial & 5; i++)
      skf_set(asked.a, i, 1, skf_get(asked.a, i, 0) + 0.05 * skf_get(asked.a, i, 1));
    skf_accumulator *first = accumulator_for(asked), *merged = accumulator_for(asked);
    for (int64_t row = 0; row < 3000; row += 200) CHECK_OK(add_block(first, asked, row, 200));
    CHECK(first->guide.blocks > 0);
    check_like_lstsq(solve_accumulator(first, asked), asked);
    CHECK_OK(skf_accumulator_merge(context, merged, first));
    check_like_lstsq(solve_accumulator(merged, asked), asked);
    CHECK_OK(skf_accumulator_select_columns(context, first, 5, (int64_t[]){0, 1, 2, 3, 4}));
    check_like_lstsq(solve_accumulator(first, asked), asked);
    skf_accumulator_destroy(first);
    skf_accumulator_destroy(merged);
    free_matrices();
  }
}

/* From 48 columns the CPU's merges skip the triangles' zeros, and above 300 take wider panels. */
TEST(large_triangles_merge_as_small_ones_do) {
  shrink_stream_blocks();
  for (int trial = 0; trial < (backend == TEST_CPU ? 9 : 1); trial++) {
    describe_case("trial %d", trial);
    int64_t cols = trial < 8 ? random_integer(48, 70) : 303, rows = (trial < 8 ? 30 : 9) * cols;
    skf_dtype dtype = trial % 4;
    request asked = {.a = random_matrix(rows, cols, dtype),
                     random_matrix(rows, trial % 3 ? 1 : 50, dtype),
                     .options.ridge = trial % 5 == 1};
    scale_row(skf_transposed(asked.a), 7, trial & 4 ? 0 : 0x1p40);
    skf_accumulator *accumulator = accumulator_for(asked);
    add_ragged(accumulator, asked, 0, rows, 5 * cols);
    check_like_lstsq(solve_accumulator(accumulator, asked), asked);
    skf_accumulator_destroy(accumulator);
    free_matrices();
  }
}

TEST(wide_factors_stay_on_the_device) {
  shrink_stream_blocks();
  test_engine();
  context->cuda.traits.algebra_columns = 1;
  request asked = {.a = random_matrix(1100, 5, SKF_COMPLEX128),
                   random_matrix(1100, 2, SKF_COMPLEX128),
                   random_weights(1100, SKF_COMPLEX128),
                   .options.ridge = 3};
  for (int trial = 0; trial < 3; trial++) check_like_lstsq(stream_somehow(asked), asked);
}

TEST(a_failed_block_is_named_and_left_out) {
  shrink_stream_blocks();
  request asked = {.a = random_matrix(3000, 3, SKF_FLOAT64),
                   random_matrix(3000, 1, SKF_FLOAT64),
                   random_weights(3000, SKF_FLOAT64)};
  skf_accumulator *accumulator = accumulator_for(asked);
  CHECK_OK(add_block(accumulator, asked, 0, 1000));
  for (int64_t count = 5; count <= 2000; count *= 400) {
    request bad = {.a = random_matrix(count, 3, SKF_FLOAT64),
                   random_matrix(count, 1, SKF_FLOAT64),
                   random_weights(count, SKF_FLOAT64)};
    for (int64_t i = 0; i < count; i++) scale_row(bad.a, i, 1e30); /* would spoil a kept guide */
    skf_set(bad.weights, count - 1, 0, -1);
    CHECK_STATUS(add_block(accumulator, bad, 0, count), SKF_INVALID_ARGUMENT);
    CHECK_MESSAGE(count == 5 ? "weights[1004] is negative" : "weights[2999] is negative");
    skf_set(bad.a, count - 2, 2, NAN);
    CHECK_STATUS(add_block(accumulator, bad, 0, count), SKF_NON_FINITE);
    CHECK_MESSAGE(count == 5 ? "A[1003, 2] is not finite" : "A[2998, 2] is not finite");
    skf_set(bad.a, count - 2, 2, 1e300);
    skf_set(bad.weights, count - 2, 0, 1e300);
    CHECK_STATUS(add_block(accumulator, bad, 0, count - 1), SKF_INVALID_ARGUMENT);
    CHECK_MESSAGE("range of double precision");
  }
  CHECK_OK(add_block(accumulator, asked, 1000, 2000));
  check_like_lstsq(solve_accumulator(accumulator, asked), asked);
  skf_accumulator_destroy(accumulator);
}

TEST(solving_does_not_end_it_and_weights_may_come_late) {
  shrink_stream_blocks();
  request asked = {.a = random_matrix(600, 6, SKF_FLOAT64),
                   random_matrix(600, 1, SKF_FLOAT64),
                   random_weights(600, SKF_FLOAT64),
                   .statistics = true};
  skf_accumulator *accumulator = accumulator_for(asked);
  for (int64_t first = 0, end = 1; end <= 600; first = end, end += end < 9 ? 1 : 197) {
    request block = asked, so_far = asked;
    for (int64_t i = first; i < end && end % 2; i++) skf_set(asked.weights, i, 0, 1);
    if (end % 2) block.weights.data = NULL;
    CHECK_OK(add_block(accumulator, block, first, end - first));
    so_far.a.rows = so_far.b.rows = so_far.weights.rows = end;
    check_like_lstsq(solve_accumulator(accumulator, so_far), so_far);
  }
  skf_accumulator_destroy(accumulator);
}

static skf_matrix selected(skf_matrix a, int64_t cols, const int64_t *sources) {
  skf_matrix made = zero_matrix(a.rows, cols, a.dtype);
  for (int64_t j = 0; j < cols; j++)
    for (int64_t i = 0; i < a.rows && sources[j] >= 0; i++)
      skf_set(made, i, j, skf_get(a, i, sources[j]));
  return made;
}

TEST(columns_can_be_inserted_dropped_and_reordered) {
  const int64_t sources[] = {3, -1, 0, 4, -1, -1, 2};
  shrink_stream_blocks();
  for (int trial = 0; trial < 8; trial++) {
    describe_case("trial %d", trial);
    skf_dtype dtype = trial % 2 ? SKF_COMPLEX64 : SKF_FLOAT64;
    int64_t cols = trial & 2 ? 7 : 3, early = trial & 4 ? 500 : 3;
    request before = {.a = random_matrix(700, 5, dtype),
                      random_matrix(700, 2, dtype),
                      random_weights(700, dtype),
                      .options.intercept = trial % 3};
    request after = before;
    after.a = selected(before.a, cols, sources);
    for (int64_t i = early; i < 700; i++) skf_set(after.a, i, 1, random_normal(dtype));
    skf_accumulator *accumulator = accumulator_for(before);
    add_ragged(accumulator, before, 0, early, 100);
    CHECK_OK(skf_accumulator_select_columns(context, accumulator, cols, sources));
    add_ragged(accumulator, after, early, 700 - early, 100);
    CHECK_STATUS(skf_accumulator_select_columns(context, accumulator, 1, &cols),
                 SKF_INVALID_ARGUMENT);
    check_like_lstsq(solve_accumulator(accumulator, after), after);
    skf_accumulator_destroy(accumulator);
  }
}

TEST(the_triangle_has_the_gram_matrix_of_the_rows) {
  shrink_stream_blocks();
  for (skf_dtype dtype = 0; dtype < 4; dtype++) {
    describe_case("%s", skf_dtype_name(dtype));
    skf_dtype work = skf_work_dtype(dtype);
    skf_matrix both = random_matrix(500, 5, dtype);
    scale_row(skf_transposed(both), 1, 0);
    scale_row(skf_transposed(both), 4, skf_is_single(dtype) ? 1 : 0x1p200);
    request asked = {.a = skf_col_range(both, 0, 4), skf_col_range(both, 4, 1)};
    skf_accumulator *accumulator = accumulator_for(asked);
    add_ragged(accumulator, asked, 0, 500, 200);
    skf_matrix out = placed(zero_matrix(5, 5, work));
    skf_matrix r = skf_part(out, 0, 0, 4, 4), projected = skf_part(out, 0, 4, 4, 1);
    double remainder = NAN;
    CHECK_OK(skf_accumulator_triangle(context, accumulator, &r, &projected, &remainder));
    out = fetched(out);
    skf_set(out, 4, 4, remainder);
    skf_matrix got = matrix_product(out, true, out), wanted = matrix_product(both, true, both);
    for (int64_t i = 0; i < 5; i++) {
      CHECK(cimag(skf_get(out, i, i)) == 0 && creal(skf_get(out, i, i)) >= 0);
      CHECK(skf_get(out, 1, i) == 0 && skf_get(out, i, 1) == 0);
      for (int64_t j = 0; j < i; j++) CHECK(skf_get(out, i, j) == 0);
      for (int64_t j = 0; j < 5; j++)
        CHECK_AT_MOST(cabs(skf_get(got, i, j) - skf_get(wanted, i, j)),
                      1e-14 * sqrt(creal(skf_get(wanted, i, i)) * creal(skf_get(wanted, j, j))));
    }
    skf_accumulator_destroy(accumulator);
  }
}

TEST(misuse_is_refused) {
  request asked = {.a = random_matrix(9, 2, SKF_FLOAT64), random_matrix(9, 1, SKF_FLOAT64)};
  request wider = {.a = random_matrix(9, 3, SKF_FLOAT64), asked.b};
  skf_accumulator *accumulator = accumulator_for(asked), *other = accumulator_for(wider), *none;
  skf_matrix x = new_matrix(2, 1, SKF_FLOAT64);
  CHECK_STATUS(skf_accumulator_create(context, 0, 1, SKF_FLOAT64, NULL, &none),
               SKF_INVALID_ARGUMENT);
  CHECK(none == NULL);
  CHECK_STATUS(solve_accumulator(accumulator, asked).status, SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("needs some rows");
  CHECK_STATUS(add_block(accumulator, wider, 0, 9), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("A is 9 x 3, but must be 9 x 2");
  CHECK_STATUS(add_block(NULL, asked, 0, 9), SKF_INVALID_ARGUMENT);
  CHECK_STATUS(skf_accumulator_merge(context, accumulator, other), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("differ");
  CHECK_STATUS(skf_accumulator_merge(context, other, other), SKF_INVALID_ARGUMENT);
  CHECK_OK(add_block(accumulator, asked, 0, 9));
  const skf_lstsq_options refused[] = {{.weights = &asked.b},
                                       {.check = 1},
                                       {.intercept = 1},
                                       {.ridge = -1},
                                       {.method = SKF_METHOD_SKETCH}};
  for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
    skf_lstsq_options options = refused[i];
    options.size = sizeof options;
    CHECK_STATUS(skf_accumulator_solve(context, accumulator, &options, &x, NULL),
                 SKF_INVALID_ARGUMENT);
  }
  skf_accumulator_destroy(accumulator);
  skf_accumulator_destroy(other);
}

/* Row i is zero but in column i mod 64. Losing the last 1 in 33 of the rows would give x[j] = j.
 * In full they lie past entry 2^31. */
TEST(generated_rows_pass_32_bits) {
  bool full = getenv("SKETCHFIT_HUGE") && backend != TEST_EMULATED;
  const int64_t rows = backend == TEST_EMULATED ? 64 : full ? 1 << 20 : 1 << 13;
  for (skf_layout layout = SKF_COLUMN_MAJOR; layout <= SKF_ROW_MAJOR; layout++) {
    request asked = {.a = converted(zero_matrix(rows, 64, SKF_FLOAT32), SKF_FLOAT32, layout, 0),
                     new_matrix(rows, 1, SKF_FLOAT32),
                     .from_host = true};
    skf_accumulator *accumulator = accumulator_for(asked);
    for (int block = 0; block <= 32; block++) {
      for (int64_t i = 0; i < rows && block % 32 == 0; i++) {
        skf_set(asked.a, i, i % 64, block ? 2 : 1);
        skf_set(asked.b, i, 0, block ? 2 * (i % 64) + 18 : i % 64);
      }
      CHECK_OK(add_block(accumulator, asked, 0, rows));
    }
    answer got = solve_accumulator(accumulator, asked);
    CHECK_OK(got.status);
    CHECK(got.report.rows == 33 * rows);
    for (int j = 0; j < 64; j++) CHECK_AT_MOST(cabs(skf_get(got.x, j, 0) / (j + 1) - 1), 1e-6);
    CHECK_AT_MOST(fabs(got.report.residual_norm / (3 * sqrt(32.0 * (double)rows)) - 1), 1e-10);
    skf_accumulator_destroy(accumulator);
    free_matrices();
  }
}
