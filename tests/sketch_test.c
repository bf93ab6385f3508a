/* Sketches against their explicit matrices, on every back end. */
#include <Random123/philox.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <omp.h>

#include "jobs/sketch.h"
#include "support/blocks.h"
#include "support/harness.h"

static const int64_t FAR_ROW = (INT64_C(1) << 45) + 12345;

static skf_sketch sparse(int64_t rows, int64_t nonzeros) {
  uint64_t seed = (uint64_t)random_integer(0, INT32_MAX) * 0x9e3779b97f4a7c15;
  return (skf_sketch){.size = sizeof(skf_sketch), .seed = seed, .rows = rows, .nonzeros = nonzeros};
}

static skf_sketch gaussian(int64_t rows) {
  skf_sketch sketch = sparse(rows, 0);
  sketch.kind = SKF_SKETCH_GAUSSIAN;
  return sketch;
}

static skf_sketch sample(const skf_design *design) {
  skf_sketch sketch = sparse(0, 0);
  sketch.kind = SKF_SKETCH_SAMPLE;
  sketch.design = design;
  CHECK_OK(skf_sample_capacity(context, design, 1, &sketch.rows));
  return sketch;
}

/* ---- The matrices, entry by entry, as the manual defines them. */

static philox4x32_ctr_t words_for(uint64_t seed, uint64_t index, uint32_t draw, uint32_t purpose) {
  philox4x32_ctr_t counter = {{(uint32_t)index, (uint32_t)(index >> 32), draw, purpose}};
  philox4x32_key_t key = {{(uint32_t)seed, (uint32_t)(seed >> 32)}};
  return philox4x32(counter, key);
}

typedef struct {
  int64_t row;
  double value;
} entry;

/* Nonzero k of a column of a sparse sign sketch. */
static entry sparse_entry(const skf_sketch *sketch, int64_t column, int64_t k) {
  int64_t shortest = sketch->rows / sketch->nonzeros, spare = sketch->rows % sketch->nonzeros;
  int64_t length = shortest + (k < spare), run = column / shortest;
  int64_t shift = (int64_t)(words_for(sketch->seed, run, k, 3).v[0] * (uint64_t)length >> 32);
  int64_t row = k * shortest + skf_min(k, spare) + (column % shortest - shift + length) % length;
  bool negative = words_for(sketch->seed, run / 128, row, 4).v[run % 128 / 32] >> run % 32 & 1;
  return (entry){row, (negative ? -1 : 1) / sqrt((double)sketch->nonzeros)};
}

static entry gaussian_entry(const skf_sketch *sketch, int64_t column, int64_t k) {
  philox4x32_ctr_t words = words_for(sketch->seed, column, k / 2, 5);
  double first = ldexp(words.v[1], -32) + ldexp((words.v[0] >> 11) + 1, -53);
  double second = ldexp(words.v[3], -32) + ldexp(words.v[2] >> 11, -53);
  double complex pair = sqrt(-2 * log(first) / (double)sketch->rows) * cexp(2 * M_PI * I * second);
  return (entry){k, k % 2 ? cimag(pair) : creal(pair)};
}

static void add_row(const skf_rows *host, const double *scale, int64_t row, entry factor,
                    skf_matrix sums) {
  for (int64_t col = 0; col < sums.cols; col++) {
    wide_complex term = factor.value * block_entry(host, scale, row, col);
    skf_set(sums, factor.row, col, (double complex)(skf_get(sums, factor.row, col) + term));
  }
}

static void add_sample(const skf_sketch *sketch, const skf_rows *host, const double *scale,
                       skf_matrix sums) {
  int64_t starts[2], *rows = new_matrix(sketch->rows, 1, SKF_FLOAT64).data;
  double *weights = new_matrix(sketch->rows, 1, SKF_FLOAT64).data;
  skf_sample drawn = {sizeof drawn, sketch->rows, rows, weights, .starts = starts};
  skf_draw_options options = {.size = sizeof options, .seed = sketch->seed};
  if (!CHECK_OK(skf_draw(context, sketch->design, &options, &drawn, NULL))) return;
  for (int64_t k = 0; k < starts[1]; k++)
    add_row(host, scale, rows[k] - host->first_row, (entry){k, sqrt(weights[k])}, sums);
}

static skf_matrix product(const skf_sketch *sketch, const skf_rows *host, const double *scale) {
  skf_matrix sums = zero_matrix(sketch->rows, skf_width(host), skf_work_dtype(host->a.dtype));
  if (sketch->kind == SKF_SKETCH_SAMPLE) {
    add_sample(sketch, host, scale, sums);
    return sums;
  }
  bool dense = sketch->kind == SKF_SKETCH_GAUSSIAN;
  for (int64_t row = 0; row < host->a.rows; row++)
    for (int64_t k = 0; k < (dense ? sketch->rows : sketch->nonzeros); k++) {
      entry factor = (dense ? gaussian_entry : sparse_entry)(sketch, host->first_row + row, k);
      add_row(host, scale, row, factor, sums);
    }
  return sums;
}

/* ---- Weighted blocks with targets, as the solvers sketch them. */

static skf_matrix sketch_of_block(skf_sketch sketch, skf_rows rows, const double *scale) {
  skf_matrix to = placed(new_matrix(sketch.rows, skf_width(&rows), skf_work_dtype(rows.a.dtype)));
  skf_matrix_source source;
  /* Enough for a sparse sketch to be split, and so little that a Gaussian one takes steps. */
  int64_t budget = sketch.kind == SKF_SKETCH_SPARSE_SIGN ? 1 << 24 : 1 << 14;
  CHECK_OK(skf_open_matrix_source(test_engine(), rows, budget, &source));
  CHECK_OK(skf_sketch_source(&source.source, sketch, scale, to));
  return fetched(to);
}

static void check_block(skf_sketch sketch, int64_t rows, int64_t unknowns, int64_t round) {
  int64_t targets = random_integer(0, 2);
  test_block block = random_block(random_form(rows, unknowns, targets, (skf_dtype)(round % 4)));
  if (!sketch.design)
    block.host.first_row = block.placed.first_row = round % 3 ? random_integer(0, FAR_ROW) : 0;
  const double *scale = random_integer(0, 1) ? random_scale(unknowns + targets) : NULL;
  describe_case("round %" PRId64 ": %" PRId64 " x %" PRId64 " to %" PRId64 " rows, %" PRId64
                " nonzeros",
                round, rows, unknowns, sketch.rows, sketch.nonzeros);
  skf_matrix wanted = product(&sketch, &block.host, scale);
  skf_matrix got = sketch_of_block(sketch, block.placed, scale);
  CHECK_AT_MOST(relative_error(got, wanted), DBL_EPSILON * (16 + sqrt((double)rows)));
  CHECK(same_bytes(got, sketch_of_block(sketch, block.placed, scale)));
}

TEST_EVERY_LEVEL(sparse_sign_is_its_matrix) {
  for (int64_t round = 0; round < (backend == TEST_EMULATED ? 32 : 80); round++) {
    int64_t rows = random_integer(1, round % 5 ? 90 : 6);
    int64_t nonzeros = round / 4 % 2 ? 1 : random_integer(1, skf_min(rows, 12));
    int64_t unknowns = random_integer(1, round % 7 ? 9 : 70);
    check_block(sparse(rows, nonzeros), random_integer(1, 3000 / (unknowns + 3)), unknowns, round);
    free_matrices();
  }
}

/* Around the sizes at which the kernels change course. */
TEST_EVERY_LEVEL(long_and_wide_sparse_signs_are_their_matrices) {
  static const int64_t shapes[][4] = {/* sketch rows, nonzeros, rows, unknowns */
                                      {4096, 8, 2100, 3}, {4097, 8, 1300, 2}, {2049, 2, 3100, 2},
                                      {2051, 2, 3100, 2}, {5000, 5000, 3, 1}, {3860, 29, 700, 2},
                                      {40000, 1, 900, 1}, {700, 1, 1500, 67}, {9, 4, 9000, 1},
                                      {3, 1, 9000, 1},    {300, 1, 700, 140}, {5000, 1, 31000, 9},
                                      {515, 4, 4000, 3},  {43, 8, 500, 270},  {2600, 1, 25000, 1}};
  int64_t count = sizeof shapes / sizeof *shapes - (backend == TEST_EMULATED ? 5 : 0);
  for (int64_t round = 0; round < (backend == TEST_EMULATED ? 1 : 2) * count; round++) {
    const int64_t *shape = shapes[round % count];
    check_block(sparse(shape[0], shape[1]), shape[2], shape[3], round + round / count);
    free_matrices();
  }
}

/* The CPU takes such runs four at a time, with a loop for each layout, precision and weighting, or
 * else through tiles. */
TEST_EVERY_LEVEL(middling_runs_are_their_matrices) {
  for (int64_t round = 0; round < (backend == TEST_EMULATED ? 4 : 40); round++) {
    int64_t nonzeros = 1 + round % 3, rows = random_integer(128 * nonzeros, 170 * nonzeros);
    check_block(sparse(rows, nonzeros), random_integer(1400, 2000), random_integer(2, 11), round);
    free_matrices();
  }
}

TEST_EVERY_LEVEL(gaussian_is_its_matrix) {
  for (int64_t round = 0; round < 12; round++) {
    check_block(gaussian(random_integer(1, 30)), random_integer(1, 120), random_integer(1, 9),
                round);
    free_matrices();
  }
}

static skf_matrix random_scores(int64_t count) {
  skf_matrix scores = new_matrix(count, 1, SKF_FLOAT64);
  for (int64_t i = 0; i < count; i++) skf_set(scores, i, 0, 0.1 + random_uniform());
  return scores;
}

TEST(sample_is_the_rows_that_its_design_draws) {
  for (int64_t round = 0; round < 12; round++) {
    int64_t rows = random_integer(200, 400);
    skf_group group = {.outcomes = rows,
                       .count = random_integer(1, 70),
                       .rule = (skf_rule)(round % 3),
                       .scores = random_scores(rows)};
    skf_design design = {&group, 1};
    check_block(sample(&design), rows, random_integer(1, 20), round);
    free_matrices();
  }
}

/* ---- The public call. */

static skf_matrix plain_product(const skf_sketch *sketch, skf_matrix a, int64_t first_row) {
  skf_rows rows = {.a = a, .b = skf_col_range(a, 0, 0), .first_row = first_row};
  return product(sketch, &rows, NULL);
}

static skf_matrix anywhere(skf_matrix host) { return random_integer(0, 1) ? placed(host) : host; }

static skf_matrix any_form(skf_matrix host) {
  return converted(host, host.dtype, (skf_layout)random_integer(0, 1), random_integer(0, 2));
}

TEST(blocks_in_any_order_memory_and_form_give_the_whole) {
  enum { ROWS = 500, BLOCKS = 4 };
  context->tuning.budget = 1 << 13; /* so that host data crosses in several pieces */
  for (int64_t round = 0; round < 24; round++) {
    describe_case("round %" PRId64, round);
    int64_t origin = round % 5 ? 0 : FAR_ROW;
    skf_group group = {.outcomes = ROWS, .count = 40, .first_row = origin};
    if (round % 2) group.scores = anywhere(random_scores(ROWS));
    skf_design design = {&group, 1};
    skf_sketch kinds[] = {sparse(43, 1 + round % 5), gaussian(9), sample(&design)};
    const skf_sketch *sketch = &kinds[round % 3];
    skf_matrix host = any_form(random_matrix(ROWS, 5, (skf_dtype)(round % 4))), a = anywhere(host);
    skf_matrix wanted = plain_product(sketch, host, origin);
    double allowed = skf_is_single(a.dtype) ? 2 * FLT_EPSILON : 32 * DBL_EPSILON;

    skf_matrix sa = anywhere(any_form(new_matrix(sketch->rows, a.cols, a.dtype)));
    skf_sketch_options options = {.size = sizeof options, .first_row = origin};
    CHECK_OK(skf_sketch_apply(context, sketch, &a, origin ? &options : NULL, &sa));
    CHECK_AT_MOST(relative_error(fetched(sa), wanted), allowed);
    CHECK(same_bytes(sa, converted(fetched(sa), sa.dtype, sa.layout,
                                   sa.ld - (sa.layout == SKF_ROW_MAJOR ? sa.cols : sa.rows))));

    const int64_t cuts[BLOCKS + 1] = {0, 1, 1, random_integer(2, ROWS - 1), ROWS};
    options.total_rows = origin + ROWS;
    for (int64_t turn = 0; turn < BLOCKS; turn++) {
      int64_t index = (round / 3 + 3 * turn) % BLOCKS;
      skf_matrix block = skf_row_range(a, cuts[index], cuts[index + 1] - cuts[index]);
      options.first_row = origin + cuts[index];
      options.accumulate = turn > 0;
      CHECK_OK(skf_sketch_apply(context, sketch, &block, &options, &sa));
    }
    CHECK_AT_MOST(relative_error(fetched(sa), wanted), allowed);
    free_matrices();
  }
}

TEST(the_threads_do_not_change_a_bit) {
  if (backend != TEST_CPU) return; /* the others do not use its threads */
  int usual = omp_get_max_threads();
  skf_matrix a = random_matrix(70000, 8, SKF_FLOAT64);
  for (int64_t nonzeros = 1; nonzeros <= 3; nonzeros += 2) {
    skf_sketch sketch = sparse(100, nonzeros);
    skf_matrix results[2];
    for (int i = 0; i < 2; i++) {
      omp_set_num_threads(1 + 2 * i);
      results[i] = new_matrix(sketch.rows, a.cols, a.dtype);
      CHECK_OK(skf_sketch_apply(context, &sketch, &a, NULL, &results[i]));
    }
    CHECK(same_bytes(results[0], results[1]));
    CHECK_AT_MOST(relative_error(results[1], plain_product(&sketch, a, 0)), 64 * DBL_EPSILON);
  }
  omp_set_num_threads(usual);
}

TEST(partial_sums_keep_to_the_memory_limit) {
  skf_context *limited = test_context(
      (skf_context_options){.size = sizeof(skf_context_options), .memory_limit = 1 << 20});
  skf_sketch sketch = sparse(1024, 2);
  skf_matrix host = random_matrix(1 << 15, 16, SKF_FLOAT64), a = placed(host);
  skf_matrix sa = placed(new_matrix(sketch.rows, a.cols, a.dtype));
  if (CHECK_OK(skf_sketch_apply(limited, &sketch, &a, NULL, &sa)))
    CHECK_AT_MOST(relative_error(fetched(sa), plain_product(&sketch, host, 0)), 64 * DBL_EPSILON);
  skf_context_destroy(limited);
}

/* ---- Errors. */

TEST(a_bad_entry_is_named_and_the_sum_is_kept) {
  skf_group group = {.outcomes = 60, .rule = SKF_RULE_EVERY, .first_row = 1000};
  skf_design design = {&group, 1};
  skf_sketch kinds[] = {sparse(20, 1), sparse(20, 8), gaussian(5), sample(&design)};
  skf_sketch_options options = {.size = sizeof options, .first_row = 1000, .accumulate = 1};
  for (int64_t round = 0; round < 16; round++) {
    skf_matrix a = any_form(random_matrix(60, 3, (skf_dtype)(round / 4)));
    skf_set(a, 59, 2, round % 3 ? NAN : -INFINITY);
    a = anywhere(a);
    skf_matrix before = random_matrix(kinds[round % 4].rows, 3, a.dtype), sa = placed(before);
    CHECK_STATUS(skf_sketch_apply(context, &kinds[round % 4], &a, &options, &sa), SKF_NON_FINITE);
    CHECK_MESSAGE("A[1059, 2] is not finite");
    CHECK(same_bytes(sa, before));
  }
}

TEST(bad_weights_and_unweighted_faults_spoil_a_block) {
  for (int64_t round = 0; round < 4; round++) {
    test_block block = random_block((block_form){.rows = 50, .columns = 2, .weight_step = 1});
    skf_set(block.host.weights, 17, 0, round % 2 ? -1 : 0);
    if (round % 2 == 0) skf_set(block.host.a, 17, 1, INFINITY);
    place_block(&block);
    skf_matrix got = sketch_of_block(sparse(21, round < 2 ? 1 : 4), block.placed, NULL);
    CHECK(!isfinite(frobenius_norm(got)));
  }
}

TEST(overflow_is_an_error) {
  skf_group group = {.outcomes = 100, .count = 1}; /* which multiplies a row by 10 */
  skf_design design = {&group, 1};
  skf_sketch sketch = sample(&design);
  for (skf_dtype dtype = SKF_FLOAT64; dtype <= SKF_FLOAT32; dtype++) {
    skf_matrix a = zero_matrix(100, 2, dtype), sa = new_matrix(1, 2, dtype);
    for (int64_t row = 0; row < a.rows; row++)
      skf_set(a, row, 1, (dtype == SKF_FLOAT32 ? FLT_MAX : DBL_MAX) / 2);
    CHECK_STATUS(skf_sketch_apply(context, &sketch, &a, NULL, &sa), SKF_NON_FINITE);
    CHECK_MESSAGE("column 1 of SA overflows");
  }
}

static void check_refusal(skf_sketch sketch, skf_matrix a, skf_sketch_options options,
                          skf_matrix sa, const char *words) {
  options.size = sizeof options;
  CHECK_STATUS(skf_sketch_apply(context, &sketch, &a, &options, &sa), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE(words);
}

TEST(bad_arguments_are_named) {
  skf_matrix a = random_matrix(30, 2, SKF_FLOAT64), sa = new_matrix(10, 2, SKF_FLOAT64);
  const skf_sketch_options none = {0};
  skf_sketch good = sparse(10, 0), bad = good;
  check_refusal(sparse(0, 0), a, none, sa, "the sketch has 0 rows");
  check_refusal(sparse(INT64_C(1) << 31, 0), a, none, sa, "2^31 - 1");
  check_refusal(sparse(10, 11), a, none, sa, "nonzeros is 11");
  check_refusal(sparse(10, -1), a, none, sa, "nonzeros is -1");
  check_refusal(sparse(9, 1), a, none, sa, "SA");
  check_refusal(good, a, none, new_matrix(10, 2, SKF_FLOAT32), "SA");
  check_refusal(good, a, none, skf_row_range(a, 0, 10), "SA overlaps A");
  check_refusal(good, skf_row_range(a, 0, 0), none, sa, "A is empty");
  check_refusal(good, a, (skf_sketch_options){.first_row = -1}, sa, "first_row is -1");
  check_refusal(good, a, (skf_sketch_options){.total_rows = 29}, sa, "total_rows is 29");
  check_refusal((skf_sketch){.rows = 10}, a, none, sa, "skf_sketch.size");
  bad.kind = SKF_SKETCH_SAMPLE + 1;
  check_refusal(bad, a, none, sa, "not an skf_sketch_kind");
  bad.kind = SKF_SKETCH_SAMPLE;
  check_refusal(bad, a, none, sa, "needs a design");
  bad = gaussian(10);
  bad.nonzeros = 2;
  check_refusal(bad, a, none, sa, "takes nonzeros");

  skf_group group = {.outcomes = 31, .count = 10};
  skf_design design = {&group, 1};
  bad = sample(&design);
  check_refusal(bad, a, none, sa, "can draw row 30, but the matrix has 30 rows");
  group.count = 11;
  check_refusal(bad, a, none, sa, "may draw 11");
  good.design = &design;
  check_refusal(good, a, none, sa, "takes a design");
  CHECK_STATUS(skf_sketch_apply(context, NULL, &a, NULL, &sa), SKF_INVALID_ARGUMENT);
}
