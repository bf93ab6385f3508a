/* Passes over rows, on every back end. */
#include <float.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"
#include "support/passes.h"

/* The kinds of pass, counting one with a preconditioner. */
typedef enum { PLAIN, GRADIENT, PRECONDITIONED, COARSE } variant;

static variant variant_count(void) {
  return test_engine()->traits.coarse_columns == INT64_MAX ? COARSE : COARSE + 1;
}

static pass_case pass_of(variant which, const test_block *blocks, int count) {
  static const skf_pass_kind kinds[] = {SKF_PASS_GRAM, SKF_PASS_GRADIENT, SKF_PASS_GRAM,
                                        SKF_PASS_COARSE};
  return random_pass(kinds[which], which == PRECONDITIONED, blocks, count);
}

/* Emulated kernels are slow. */
static int64_t sized(int64_t usual, int64_t emulated) {
  return backend == TEST_EMULATED ? emulated : usual;
}

static skf_dtype random_dtype(void) { return (skf_dtype)random_integer(0, 3); }

static void check_form(variant which, block_form form) {
  test_block block = random_block(form);
  pass_case pass = pass_of(which, &block, 1);
  check_pass(&pass);
  free_matrices();
}

TEST(a_small_pass_matches_hand_arithmetic) {
  test_block block = {.host = {.a = listed_matrix(3, 1, (double[]){1, 2, 3}),
                               .b = listed_matrix(3, 1, (double[]){4, 5, 7}),
                               .weights = listed_matrix(3, 1, (double[]){4, 0, 1}),
                               .lead = SKF_LEAD_ONES}};
  place_block(&block);
  /* M = [2 1; 0 0; 1 1.5] and T = [16; 0; 14], so E = [12; 0; 10]. */
  pass_case pass = {.blocks = &block,
                    .block_count = 1,
                    .scale = (double[]){1, 0.5, 2},
                    .x = listed_matrix(2, 1, (double[]){1, 2})};
  pass_result got = run_pass(&pass);
  CHECK(same_bytes(got.gram, listed_matrix(2, 2, (double[]){5, 3.5, 3.5, 3.25})));
  CHECK(same_bytes(got.gradient, listed_matrix(2, 1, (double[]){34, 27})));
  CHECK(skf_get(got.squares, 0, 0) == 244);
  CHECK(got.used_rows == 2);
}

TEST_EVERY_LEVEL(every_dtype_and_layout) {
  for (skf_dtype dtype = SKF_FLOAT64; dtype <= SKF_COMPLEX64; dtype++)
    for (skf_layout layout = SKF_COLUMN_MAJOR; layout <= SKF_ROW_MAJOR; layout++)
      for (variant which = PLAIN; which < variant_count(); which++)
        check_form(which, (block_form){.rows = sized(576, 96),
                                       .columns = 16,
                                       .targets = 1,
                                       .dtype = dtype,
                                       .a_layout = layout});
}

TEST_EVERY_LEVEL(random_forms) {
  for (int64_t round = 0; round < sized(200, 32); round++) {
    int64_t rows = random_integer(1, sized(400, 100));
    int64_t unknowns = random_integer(1, round % 3 ? 20 : 50);
    int64_t targets = random_integer(0, round % 5 ? 2 : 11);
    check_form(round % variant_count(), random_form(rows, unknowns, targets, random_dtype()));
  }
}

TEST_EVERY_LEVEL(many_unknowns) {
  static const int64_t widths[] = {65, 100, 131, 64, 333};
  for (int64_t i = 0; i < sized(5, 3); i++)
    for (variant which = PLAIN; which < variant_count(); which++) {
      skf_dtype dtype = widths[i] > 200 ? (skf_dtype)random_integer(0, 1) : random_dtype();
      check_form(which, random_form(sized(75, 37), widths[i], random_integer(1, 2), dtype));
    }
}

TEST_EVERY_LEVEL(many_targets) {
  static const int64_t counts[] = {17, 150, 3001};
  for (int64_t i = 0; i < sized(3, 2); i++)
    for (variant which = PLAIN; which < variant_count(); which++)
      check_form(which,
                 random_form(sized(70, 35), random_integer(1, 9), counts[i], random_dtype()));
}

TEST_EVERY_LEVEL(empty_dimensions) {
  static const int64_t shapes[][3] = {{0, 3, 1}, {9, 0, 2}, {9, 3, 0}, {9, 0, 0}, {1, 1, 1}};
  for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
    for (variant which = PLAIN; which < variant_count(); which++)
      check_form(which, random_form(shapes[i][0], shapes[i][1], shapes[i][2], random_dtype()));
  check_form(PLAIN, (block_form){.rows = 21, .targets = 1, .lead = SKF_LEAD_ONES});
}

TEST_EVERY_LEVEL(blocks_of_differing_forms_in_one_pass) {
  for (int64_t round = 0; round < sized(24, 8); round++) {
    int64_t unknowns = random_integer(1, round % 3 ? 20 : 70), targets = random_integer(1, 3);
    skf_dtype base = random_integer(0, 1) ? SKF_COMPLEX128 : SKF_FLOAT64;
    test_block blocks[4];
    for (int i = 0; i < 4; i++) {
      int64_t rows = i == 2 ? 0 : random_integer(1, sized(150, 40));
      blocks[i] = random_block(random_form(rows, unknowns, targets, base + random_integer(0, 1)));
    }
    pass_case pass = pass_of(round % variant_count(), blocks, 4);
    check_pass(&pass);
    free_matrices();
  }
}

TEST_EVERY_LEVEL(a_small_budget_changes_only_the_speed) {
  static const int64_t shapes[][2] = {{5, 1}, {70, 2}, {6, 90}};
  for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
    for (variant which = PLAIN; which < variant_count(); which++) {
      test_block block =
          random_block(random_form(sized(300, 70), shapes[i][0], shapes[i][1], random_dtype()));
      pass_case pass = pass_of(which, &block, 1);
      pass.budget = 32 << 10;
      check_pass(&pass);
      free_matrices();
    }
}

TEST(scratch_stays_within_the_budget) {
  int64_t n = 4, k = sized(2000, 100), budget = 256 << 10, slack_in_slabs = 1 << 20;
  test_block block = random_block(random_form(sized(600, 100), n, k, SKF_FLOAT64));
  pass_case pass = pass_of(PRECONDITIONED, &block, 1);
  pass.budget = budget;
  run_pass(&pass);
  double outputs = (double)((n + 1) * (n + k + 1) * sizeof(double));
  CHECK_AT_MOST((double)context->arena.held, (double)(budget + slack_in_slabs) + 16 * outputs);
}

/* Kahan's triangle has an inverse that grows as 1.3^n, though its small blocks are harmless. */
TEST_EVERY_LEVEL(an_ill_conditioned_preconditioner_is_applied_stably) {
  static const int64_t widths[] = {30, 61, 75};
  for (size_t i = 0; i < sizeof widths / sizeof *widths; i++)
    for (skf_dtype dtype = SKF_FLOAT64; dtype <= SKF_COMPLEX128; dtype += 2) {
      int64_t n = widths[i], rows = sized(150, 40);
      test_block block = random_block((block_form){
          .rows = rows, .columns = n, .targets = 1, .dtype = dtype, .a_layout = i % 2});
      pass_case pass = pass_of(PRECONDITIONED, &block, 1);
      pass.scale = NULL;
      pass.condition = pow(1.3 / 0.95, (double)n);
      for (int64_t col = 0; col < n; col++)
        for (int64_t row = 0; row <= col; row++) {
          double complex phase = dtype == SKF_FLOAT64 ? 1 : cexp((double)(col - row) * I);
          skf_set(pass.preconditioner, row, col,
                  pow(0.95, (double)row) * (row == col ? 1 : -0.3 * phase));
        }
      for (int64_t col = n - 1; col >= 0; col--) /* a = a P */
        for (int64_t row = 0; row < rows; row++) {
          double complex sum = 0;
          for (int64_t j = 0; j <= col; j++)
            sum += skf_get(block.host.a, row, j) * skf_get(pass.preconditioner, j, col);
          skf_set(block.host.a, row, col, sum);
        }
      place_block(&block);
      check_pass(&pass);
      free_matrices();
    }
}

/* Squares taken from sums of T and M X, not from E itself, would be lost in cancellation. */
TEST_EVERY_LEVEL(a_nearly_exact_fit_keeps_its_residual) {
  for (variant which = PLAIN; which < variant_count(); which++) {
    test_block block = random_block((block_form){.rows = 90, .columns = 6, .targets = 1});
    pass_case pass = pass_of(which, &block, 1);
    pass.scale = NULL;
    for (int64_t row = 0; row < block.form.rows; row++) {
      double complex sum = 1e-10 * random_normal(SKF_FLOAT64);
      for (int64_t col = 0; col < block.form.columns; col++)
        sum += skf_get(block.host.a, row, col) * skf_get(pass.x, col, 0);
      skf_set(block.host.b, row, 0, sum);
    }
    place_block(&block);
    check_pass(&pass);
  }
}

TEST_EVERY_LEVEL(scaling_comes_before_anything_can_overflow) {
  for (variant which = PLAIN; which < variant_count(); which++) {
    block_form form = random_form(50, 4, 1, SKF_FLOAT64);
    form.weight_step = 1;
    test_block block = random_block(form);
    pass_case pass = pass_of(which, &block, 1);
    double scale[] = {1, 1, 0x1p1000, 0x1p-1000, 0x1p-900};
    pass.scale = scale;
    for (int64_t row = 0; row < form.rows; row++) {
      skf_set(block.host.a, row, form.columns - 2, random_normal(form.dtype) / scale[2]);
      skf_set(block.host.a, row, form.columns - 1, random_normal(form.dtype) / scale[3]);
      skf_set(block.host.b, row, 0, random_normal(form.dtype) / scale[4]);
    }
    place_block(&block);
    check_pass(&pass);
  }
}

static bool shows_bad_data(const pass_result *got) {
  double sum = 0;
  for (int64_t i = 0; i < got->gram.rows; i++) sum += creal(skf_get(got->gram, i, i));
  for (int64_t i = 0; i < got->squares.rows; i++) sum += creal(skf_get(got->squares, i, 0));
  return !isfinite(sum);
}

TEST_EVERY_LEVEL(bad_entries_show_even_in_rows_of_no_weight) {
  static const double bad_values[] = {NAN, INFINITY, -INFINITY, -1};
  for (int64_t round = 0; round < sized(120, 24); round++) {
    block_form form = random_form(random_integer(1, sized(300, 60)),
                                  random_integer(2, round % 5 ? 20 : 70), 2, random_dtype());
    form.weight_step = 1;
    test_block block = random_block(form);
    pass_case pass = pass_of(random_integer(PLAIN, variant_count() - 1), &block, 1);
    if (random_integer(0, 1)) pass.x = zero_matrix(pass.x.rows, pass.x.cols, pass.x.dtype);
    skf_matrix victim = (skf_matrix[]){block.host.a, block.host.b, block.host.weights}[round % 3];
    int64_t row = random_integer(0, 1) ? form.rows - 1 : random_integer(0, form.rows - 1);
    double bad = bad_values[random_integer(0, round % 3 == 2 ? 3 : 2)];
    bool imaginary = skf_is_complex(victim.dtype) && random_integer(0, 1);
    skf_set(block.host.weights, row, 0, (double)random_integer(0, 1));
    skf_set(victim, row, random_integer(0, victim.cols - 1),
            imaginary ? __builtin_complex(1.0, bad) : bad);
    place_block(&block);
    pass_result got = run_pass(&pass);
    CHECK(shows_bad_data(&got));
    free_matrices();
  }
}

/* Equal terms round the same way each time, so the error of one long chain grows with its length.
 */
static void check_repeated_values(variant which, block_form form, int repeats) {
  test_block *blocks = new_matrix(sizeof *blocks / sizeof(double), repeats, SKF_FLOAT64).data;
  blocks[0] = random_block(form);
  for (int64_t row = 0; row < form.rows; row++) {
    for (int64_t col = 0; col < form.columns; col++) skf_set(blocks->host.a, row, col, 0.1);
    for (int64_t col = 0; col < form.targets; col++) skf_set(blocks->host.b, row, col, 0.7);
  }
  place_block(blocks);
  for (int i = 1; i < repeats; i++) blocks[i] = blocks[0];
  pass_case pass = pass_of(which, blocks, repeats);
  pass.scale = NULL;
  pass.x = zero_matrix(form.columns, form.targets, SKF_FLOAT64);
  pass_result got = run_pass(&pass);
  double rows = (double)form.rows * repeats, allowed = 256 * DBL_EPSILON;
  double a = creal(skf_get(blocks->host.a, 0, 0)), b = creal(skf_get(blocks->host.b, 0, 0));
  int64_t last = form.columns - 1;
  if (which == PLAIN) CHECK_AT_MOST(cabs(skf_get(got.gram, 0, last) / (rows * a * a) - 1), allowed);
  CHECK_AT_MOST(cabs(skf_get(got.gradient, last, 0) / (rows * a * b) - 1), allowed);
  CHECK_AT_MOST(cabs(skf_get(got.squares, 0, 0) / (rows * b * b) - 1), allowed);
  CHECK(got.used_rows == form.rows * repeats);
  free_matrices();
}

TEST_EVERY_LEVEL(long_sums_of_repeated_values_do_not_drift) {
  for (variant which = PLAIN; which <= GRADIENT; which++) {
    block_form form = {.rows = sized(300001, 20001), .columns = 2, .targets = 1};
    form.a_layout = (skf_layout)which;
    check_repeated_values(which, form, 1);
    if (backend == TEST_EMULATED) continue;
    form.rows = 3;
    check_repeated_values(which, form, 20000);
    form.rows = 1001;
    form.columns = 70;
    check_repeated_values(which, form, 40);
    check_repeated_values(which, (block_form){.rows = 600, .columns = 1, .targets = 2049}, 23);
  }
}

/* ThreadSanitizer cannot see the synchronisation inside OpenMP's library. */
#ifdef __SANITIZE_THREAD__
enum { SEVERAL_THREADS = 1 };
#else
enum { SEVERAL_THREADS = 3 };
#endif

/* Large enough for the CPU to use its threads, in each of the ways it has. */
TEST_EVERY_LEVEL(bits_repeat_whatever_the_thread_count) {
  static const int64_t shapes[][3] = {{40011, 7, 1}, {1100, 70, 2}, {300, 3, 2100}, {1100, 340, 1}};
  int threads = omp_get_max_threads();
  for (int64_t i = 0; i < sized(4, 2); i++) {
    int64_t rows = sized(shapes[i][0], shapes[i][0] / 30);
    test_block block =
        random_block(random_form(rows, shapes[i][1], shapes[i][2], (skf_dtype)(3 - i)));
    for (variant which = PLAIN; which < variant_count(); which++) {
      pass_case pass = pass_of(which, &block, 1);
      omp_set_num_threads(SEVERAL_THREADS);
      pass_result first = i < 3 && which == (variant)i ? check_pass(&pass) : run_pass(&pass);
      omp_set_num_threads(1);
      pass_result second = run_pass(&pass);
      CHECK(same_bytes(first.gram, second.gram));
      CHECK(same_bytes(first.gradient, second.gradient));
      CHECK(same_bytes(first.squares, second.squares));
    }
    free_matrices();
  }
  omp_set_num_threads(threads);
}

TEST(the_environment_can_lower_the_instruction_set) {
  skf_device_info info = {.size = sizeof info};
  setenv("SKETCHFIT_SIMD", "portable", 1);
  CHECK_OK(skf_describe_device(context, SKF_DEVICE_CPU, 0, &info));
  CHECK(strcmp(info.name, "portable") == 0);
  setenv("SKETCHFIT_SIMD", "sse9", 1);
  CHECK_STATUS(skf_describe_device(context, SKF_DEVICE_CPU, 0, &info), SKF_INVALID_ARGUMENT);
  CHECK(strstr(skf_message(context), "SKETCHFIT_SIMD") != NULL);
  unsetenv("SKETCHFIT_SIMD");
}
