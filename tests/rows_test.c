/* Packing and inspecting blocks of rows, on every back end. */
#include <Random123/philox.h>
#include <float.h>
#include <math.h>

#include "support/blocks.h"
#include "support/harness.h"

static int64_t rounds(void) { return backend == TEST_EMULATED ? 24 : 120; }

/* Now and then empty, or large enough for the CPU to use its threads. */
static test_block some_block(int64_t round) {
  bool large = backend != TEST_EMULATED && round % 40 == 9;
  int64_t rows = round % 12 == 5 ? 0 : random_integer(1, 150) + (large ? 9000 : 0);
  int64_t unknowns = large ? 37 : random_integer(0, round % 3 ? 12 : 70);
  int64_t targets = random_integer(0, round % 7 ? 2 : 40);
  return random_block(random_form(rows, unknowns, targets, (skf_dtype)(round % 4)));
}

static int64_t drawn_row(int64_t rows, const skf_strata *strata, int64_t index) {
  philox4x32_ctr_t counter = {{(uint32_t)index, 0, 0, SKF_PURPOSE_PILOT}};
  philox4x32_key_t key = {{(uint32_t)strata->seed, (uint32_t)(strata->seed >> 32)}};
  philox4x32_ctr_t words = philox4x32(counter, key);
  return skf_stratum_row(rows, strata->count, index, words.v[0], words.v[1]);
}

static void check_pack(const test_block *block, const skf_strata *strata, const double *scale) {
  const skf_rows *host = &block->host;
  int64_t count = strata ? strata->count : host->a.rows, gap = random_integer(0, 2), wrong = 0;
  skf_dtype dtype = skf_work_dtype(host->a.dtype);
  skf_matrix packed = placed(padded_matrix(count, skf_width(host), dtype, SKF_COLUMN_MAJOR, gap));
  CHECK_OK(SKF_RUN(test_engine(), pack, &block->placed, strata, scale, packed));
  packed = fetched(packed);
  long double allowed = host->weights.data ? 2 * DBL_EPSILON : 0;
  for (int64_t index = 0; index < count; index++) {
    int64_t row = strata ? drawn_row(host->a.rows, strata, index) : index;
    for (int64_t col = 0; col < packed.cols; col++) {
      wide_complex wanted = block_entry(host, scale, row, col);
      wrong += !(cabsl(skf_get(packed, index, col) - wanted) <= allowed * cabsl(wanted));
    }
  }
  CHECK(wrong == 0);
  CHECK(same_bytes(packed, converted(packed, dtype, SKF_COLUMN_MAJOR, gap)));
}

TEST_EVERY_LEVEL(pack_writes_every_row) {
  for (int64_t round = 0; round < rounds(); round++) {
    test_block block = some_block(round);
    check_pack(&block, NULL, random_integer(0, 1) ? random_scale(skf_width(&block.host)) : NULL);
    free_matrices();
  }
}

TEST_EVERY_LEVEL(pack_draws_one_row_from_each_stretch) {
  for (int64_t round = 0; round < rounds(); round++) {
    test_block block = some_block(round);
    int64_t rows = block.form.rows;
    skf_strata strata = {.count = round % 5 == 4 ? rows : random_integer(0, rows),
                         .seed = 0x9e3779b97f4a7c15 * (uint64_t)round};
    check_pack(&block, &strata, random_integer(0, 1) ? random_scale(skf_width(&block.host)) : NULL);
    free_matrices();
  }
}

TEST_EVERY_LEVEL(pack_scales_before_it_weights) {
  for (skf_layout layout = SKF_COLUMN_MAJOR; layout <= SKF_ROW_MAJOR; layout++) {
    test_block block =
        random_block((block_form){.rows = 20, .columns = 9, .a_layout = layout, .weight_step = 1});
    double *scale = random_scale(9);
    scale[3] = 0x1p-1000;
    for (int64_t row = 0; row < 20; row++) {
      skf_set(block.host.a, row, 3, 0x1p1000 * random_uniform());
      skf_set(block.host.weights, row, 0, 0x1p400);
    }
    place_block(&block);
    check_pack(&block, NULL, scale);
  }
}

static skf_findings inspected(const test_block *block, double **maxima) {
  skf_findings findings = {-7, -7, -7};
  *maxima = new_matrix(skf_width(&block->host), 1, SKF_FLOAT64).data;
  CHECK_OK(SKF_RUN(test_engine(), inspect, &block->placed, *maxima, &findings));
  return findings;
}

TEST_EVERY_LEVEL(inspect_finds_each_column_maximum) {
  for (int64_t round = 0; round < rounds(); round++) {
    test_block block = some_block(round);
    double *maxima;
    skf_findings findings = inspected(&block, &maxima);
    CHECK(findings.bad_row == -1);
    CHECK(findings.used_rows == block_used_rows(&block.host));
    for (int64_t col = 0; col < skf_width(&block.host); col++) {
      double wanted = 0;
      for (int64_t row = 0; row < block.form.rows; row++) {
        double complex entry = (double complex)block_entry(&block.host, NULL, row, col);
        wanted = fmax(wanted, fmax(fabs(creal(entry)), fabs(cimag(entry))));
      }
      CHECK_AT_MOST(fabs(maxima[col] - wanted), 2 * DBL_EPSILON * wanted);
    }
    free_matrices();
  }
}

TEST_EVERY_LEVEL(inspect_tells_underflow_from_zero_and_overflow_from_bad_data) {
  test_block block = {
      .host = {.a = listed_matrix(3, 3, (double[]){1e-300, 0, 0, 0, 5, 1, 0, 0, -1e300}),
               .b = listed_matrix(3, 1, (double[]){0, 0, 0}),
               .weights = listed_matrix(3, 1, (double[]){1e-200, 0, 1e200})}};
  for (skf_layout layout = SKF_COLUMN_MAJOR; layout <= SKF_ROW_MAJOR; layout++) {
    block.host.a = converted(block.host.a, SKF_FLOAT64, layout, 0);
    place_block(&block);
    double *maxima;
    skf_findings findings = inspected(&block, &maxima);
    CHECK(findings.bad_row == -1);
    CHECK(findings.used_rows == 2);
    CHECK(maxima[0] == DBL_TRUE_MIN);
    CHECK(maxima[1] == 0);
    CHECK(maxima[2] == INFINITY);
    CHECK(maxima[3] == 0);
  }
}

/* Columns count through [lead a b weights]. */
static void spoil(const skf_rows *host, int64_t row, int64_t col) {
  static const double bad_values[] = {NAN, INFINITY, -INFINITY, -0.5};
  if (col == skf_width(host)) {
    skf_set(host->weights, row, 0, bad_values[random_integer(0, 3)]);
    return;
  }
  double bad = bad_values[random_integer(0, 2)];
  double complex entry =
      skf_is_complex(host->a.dtype) && row % 2 ? __builtin_complex(1.0, bad) : bad;
  if (col < skf_unknowns(host))
    skf_set(host->a, row, col - (host->lead != SKF_LEAD_NONE), entry);
  else
    skf_set(host->b, row, col - skf_unknowns(host), entry);
}

TEST_EVERY_LEVEL(inspect_names_the_first_bad_entry) {
  for (int64_t round = 0; round < rounds(); round++) {
    test_block block = some_block(round);
    int64_t first = block.form.lead != SKF_LEAD_NONE;
    int64_t last = skf_width(&block.host) - !block.form.weight_step;
    if (!block.form.rows || first > last) continue;
    int64_t row = random_integer(0, block.form.rows - 1);
    int64_t col = round % 3 ? random_integer(first, last) : last;
    if (block.form.weight_step && round % 2) skf_set(block.host.weights, row, 0, 0);
    spoil(&block.host, row, col);
    if (round % 5 < 2) spoil(&block.host, row, random_integer(col, last));
    if (round % 5 < 3 && row + 1 < block.form.rows)
      spoil(&block.host, random_integer(row + 1, block.form.rows - 1), first);
    place_block(&block);
    double *maxima;
    skf_findings findings = inspected(&block, &maxima);
    CHECK(findings.bad_row == row);
    CHECK(findings.bad_column == col);
    free_matrices();
  }
}
