/* Passes at the sizes where the GPU changes its route, its tiles or its sharing of work. */
#include "support/harness.h"
#include "support/passes.h"

#define COUNT(array) ((int64_t)(sizeof(array) / sizeof *(array)))

static bool offered(skf_pass_kind kind) {
  return kind != SKF_PASS_COARSE || test_engine()->traits.coarse_columns != INT64_MAX;
}

static void check_budgeted(skf_pass_kind kind, bool preconditioned, block_form form,
                           int64_t budget) {
  if (!offered(kind)) return;
  test_block block = random_block(form);
  pass_case pass = random_pass(kind, preconditioned, &block, 1);
  pass.budget = budget;
  check_pass(&pass);
  free_matrices();
}

static void check_form(skf_pass_kind kind, bool preconditioned, block_form form) {
  check_budgeted(kind, preconditioned, form, 0);
}

static block_form real_form(int64_t rows, int64_t unknowns, int64_t targets) {
  return random_form(rows, unknowns, targets, random_integer(0, 2) ? SKF_FLOAT64 : SKF_FLOAT32);
}

/* Each group of 16 columns changes the strips, up to 256. Panels of 128 follow. */
TEST(every_number_of_groups) {
  for (int64_t groups = 1; groups <= 17; groups++) {
    int64_t unknowns = 16 * groups - (groups % 2 ? 15 : 0);
    check_form(SKF_PASS_GRAM, false, real_form(groups < 10 ? 41 : 71, unknowns, 1));
  }
}

/* These widths have kernels of their own for each layout. The rows make one tile and a bit. */
TEST(fixed_tiles_in_both_layouts) {
  static const int64_t widths[] = {16, 32, 48, 64, 128, 256};
  for (int64_t i = 0; i < COUNT(widths); i++)
    for (skf_layout layout = SKF_COLUMN_MAJOR; layout <= SKF_ROW_MAJOR; layout++) {
      int64_t tile_rows = widths[i] <= 64 ? 192 * 16 / widths[i] : 32;
      block_form form = {.rows = tile_rows + 6, .columns = widths[i], .targets = 1};
      form.a_layout = layout;
      check_form(SKF_PASS_GRAM, false, form);
      if (widths[i] <= 32) check_form(SKF_PASS_GRAM, true, form);
    }
}

TEST(both_sides_of_each_route) {
  static const int64_t widths[] = {16, 32, 33, 64, 65, 144, 145, 256, 257};
  for (int64_t i = 0; i < COUNT(widths); i++) {
    check_form(SKF_PASS_GRAM, true, real_form(37, widths[i], 1));
    check_form(SKF_PASS_GRADIENT, false, real_form(37, widths[i], 1));
  }
}

TEST(complex_columns_count_twice) {
  static const int64_t widths[] = {8, 9, 16, 17, 32, 33, 73, 129};
  for (int64_t i = 0; i < COUNT(widths); i++) {
    skf_dtype dtype = i % 3 ? SKF_COMPLEX128 : SKF_COMPLEX64;
    check_form(SKF_PASS_GRAM, false, random_form(21, widths[i], 1, dtype));
    check_form(SKF_PASS_GRAM, true, random_form(21, widths[i], 2, dtype));
  }
}

TEST(last_panels_of_any_width) {
  static const int64_t widths[] = {290, 330, 384, 385};
  for (int64_t i = 0; i < COUNT(widths); i++)
    check_form(SKF_PASS_GRAM, false, real_form(11, widths[i], 1));
}

/* Aligned double precision arrives two entries at a time, and may need no conversion. */
TEST(every_way_that_entries_arrive) {
  for (int variant = 0; variant < 32; variant++) {
    block_form form = {.rows = 70 + variant / 16,
                       .columns = variant % 3 ? 6 : 18,
                       .targets = 2,
                       .dtype = SKF_FLOAT64,
                       .a_layout = variant % 2,
                       .b_layout = variant / 2 % 2,
                       .lead = variant / 4 % 2 ? SKF_LEAD_ONES : SKF_LEAD_NONE,
                       .weight_step = variant / 8 % 2,
                       .gap = variant % 2 ? 0 : variant / 16};
    test_block block = random_block(form);
    pass_case pass = random_pass(SKF_PASS_GRAM, variant % 5 == 0, &block, 1);
    pass.scale = NULL;
    check_pass(&pass);
    free_matrices();
  }
}

TEST(right_hand_sides_go_eight_at_a_time) {
  static const int64_t widths[] = {5, 40, 70, 260};
  for (int64_t i = 0; i < COUNT(widths); i++)
    for (int64_t targets = 8; targets <= 9; targets++) {
      check_form(SKF_PASS_GRAM, (i + targets) % 2, real_form(19, widths[i], targets));
      if (i == 2) check_form(SKF_PASS_COARSE, false, real_form(19, widths[i], targets));
    }
  for (skf_dtype dtype = SKF_FLOAT64; dtype <= SKF_FLOAT32; dtype++)
    check_form(SKF_PASS_GRAM, true, random_form(19, 260, 9, dtype));
}

/* A block has 16 warps of 64 columns, and keeps a small record in shared memory. */
TEST(rows_wider_than_a_block_of_registers) {
  static const int64_t shapes[][2] = {{1024, 1}, {1025, 1}, {700, 8}, {2100, 2}};
  for (int64_t i = 0; i < COUNT(shapes); i++)
    check_form(SKF_PASS_GRADIENT, false, real_form(50, shapes[i][0], shapes[i][1]));
}

TEST(half_precision_in_slabs_batches_and_panels) {
  check_form(SKF_PASS_COARSE, false, real_form(4100, 3, 1));
  check_budgeted(SKF_PASS_COARSE, false, real_form(2100, 3, 0), 400 << 10);
  check_form(SKF_PASS_COARSE, false, real_form(17, 513, 1));
}

/* With no budget one block takes every tile, so its stages wrap round and its sums are moved out
 * of registers on the way. */
TEST(one_block_takes_many_tiles) {
  static const int64_t shapes[][2] = {{8500, 3}, {2300, 50}, {1100, 70}, {200, 150}, {110, 260}};
  for (int64_t i = 0; i < COUNT(shapes); i++) {
    check_budgeted(SKF_PASS_GRAM, false, real_form(shapes[i][0], shapes[i][1], 1), 1);
    if (i < 2) check_budgeted(SKF_PASS_GRAM, true, real_form(shapes[i][0], shapes[i][1], 1), 1);
  }
}

/* One block may add only so much to its record, so long passes take several launches. */
TEST(one_block_takes_several_launches) {
  check_budgeted(SKF_PASS_GRADIENT, false, real_form(8300, 257, 1), 1);
  if (backend != TEST_EMULATED) check_budgeted(SKF_PASS_GRAM, false, real_form(1100000, 1, 1), 1);
}
