/* Which rows a design gives, and where they go. */
#include <Random123/philox.h>
#include <omp.h>

#include "common/draw/index.h"
#include "support/draws.h"
#include "support/hooks.h"
#include "support/reference.h"

/* Half `half` of the 128 random bits of a draw. */
static uint64_t bits_of(uint64_t seed, uint32_t replicate, uint32_t group, uint32_t draw,
                        int half) {
  philox4x32_ctr_t counter = {{draw, 0, replicate, 2 + 256 * group}};
  philox4x32_key_t key = {{(uint32_t)seed, (uint32_t)(seed >> 32)}};
  philox4x32_ctr_t words = philox4x32(counter, key);
  return (uint64_t)words.v[2 * half + 1] << 32 | words.v[2 * half];
}

/* By a plain walk: which run of `run` whole-number scores holds the fraction bits / 2^64. */
static int64_t invert(const double *scores, int64_t count, int64_t run, uint64_t bits) {
  uint64_t total = 0, sum = 0;
  for (int64_t at = 0; at < count; at++) total += (uint64_t)scores[at];
  int64_t at = 0;
  while ((sum += (uint64_t)scores[at]) <= (uint64_t)((__uint128_t)bits * total >> 64)) at++;
  return at / run;
}

/* In the empty tiles of a rank's slice, no running sum is above the target. */
TEST(a_search_stays_within_its_bounds) {
  const uint64_t ends[] = {0, 0, 0, 2, 2, 3, 5, 5, 5};
  for (uint64_t target = 0; target <= 5; target++)
    for (uint32_t high = 0; high < sizeof ends / sizeof *ends; high++)
      for (uint32_t low = 0; low <= high; low++) {
        uint32_t wanted = low;
        while (wanted < high && ends[wanted] <= target) wanted++;
        CHECK(skf_first_above_nearby(ends, low, high, target) == wanted);
      }
}

TEST(rows_follow_from_philox) {
  const int64_t count = 7000, tile = 2048;
  const uint64_t seed = 0x0123456789abcdefULL;
  skf_matrix scores = new_matrix(count, 1, SKF_FLOAT64);
  double *values = scores.data;
  for (int64_t at = 0; at < count; at++) values[at] = (double)random_integer(1, 1 + at % 3000);
  const skf_group groups[] = {{1000, .count = 50}, {count, 300, .scores = placed(scores)}};
  test_draw drawn = draw_design(
      groups, 2, (skf_draw_options){.seed = seed, .replicates = 2, .first_replicate = 7});
  if (!CHECK(drawn.total == 700 && drawn.longest == 350 && drawn.group_starts[3] == 400)) return;
  for (uint32_t replicate = 7; replicate < 9; replicate++) {
    const int64_t *rows = drawn.rows + 350 * (replicate - 7);
    for (uint32_t draw = 0; draw < 50; draw++)
      CHECK(rows[draw] ==
            (int64_t)((__uint128_t)bits_of(seed, replicate, 0, draw, 0) * 1000 >> 64));
    for (uint32_t draw = 0; draw < 300; draw++) {
      int64_t first = tile * invert(values, count, tile, bits_of(seed, replicate, 1, draw, 0));
      CHECK(rows[50 + draw] == first + invert(values + first, skf_min(tile, count - first), 1,
                                              bits_of(seed, replicate, 1, draw, 1)));
    }
  }
}

/* Users' seeds must keep their meaning. */
TEST(seeds_keep_their_rows) {
  skf_matrix scores = placed(harmonic_scores(5000));
  const skf_group groups[] = {{5000, 4, .scores = scores},
                              {5000, 4, SKF_RULE_BERNOULLI, .scores = scores},
                              {5000, 4, .rule = SKF_RULE_BERNOULLI}};
  const int64_t rows[] = {0, 0, 0, 176, 1, 10, 97, 2493, 829, 1937, 2874, 2992, 4440};
  test_draw drawn = draw_design(groups, 3, (skf_draw_options){.seed = 42});
  CHECK(drawn.total == sizeof rows / sizeof *rows && !memcmp(drawn.rows, rows, sizeof rows));
}

TEST(back_ends_and_threads_agree) {
  /* More tiles than one block of a GPU scans at once. */
  const int64_t count = 1100003;
  skf_matrix scores = spread_scores(count, 12), some = skf_row_range(scores, 1, 30000);
  skf_matrix single = converted(some, SKF_FLOAT32, SKF_COLUMN_MAJOR, 0);
  skf_matrix strided = converted(some, SKF_FLOAT64, SKF_ROW_MAJOR, 2);
  skf_group groups[] = {{count, 3000, .scores = scores},
                        {30000, 500, .scores = single, .family = 1},
                        {30000, 9000, SKF_RULE_BERNOULLI, .scores = strided, .family = 1},
                        {30000, 2, SKF_RULE_BERNOULLI, .scores = single, .block_rows = 2},
                        {count, 700, .rule = SKF_RULE_BERNOULLI},
                        {5, .rule = SKF_RULE_EVERY},
                        {30000, 500, .scores = some, .measure = single}};
  skf_draw_options options = {.seed = 3, .replicates = 3};
  skf_context *cpu;
  CHECK_OK(skf_context_create(
      &(skf_context_options){sizeof(skf_context_options), .device = SKF_DEVICE_CPU}, &cpu));
  int threads = omp_get_max_threads();
  omp_set_num_threads(1);
  test_draw wanted = draw_design_on(cpu, groups, 7, options);
  omp_set_num_threads(3);
  CHECK(same_draws(draw_design_on(cpu, groups, 7, options), wanted));
  omp_set_num_threads(threads);
  skf_context_destroy(cpu);

  groups[0].scores = placed(scores);
  groups[2].scores = placed(strided);
  groups[6].scores = skf_row_range(groups[0].scores, 1, 30000); /* aligned to 8 bytes only */
  CHECK(same_draws(draw_design(groups, 7, options), wanted));
}

/* As a garbage collector may do, from a callback. */
TEST(destroying_a_distribution_leaves_a_running_call_alone) {
  skf_matrix scores = placed(spread_scores(100, 3));
  skf_distribution *distribution;
  CHECK_OK(skf_distribution_create(context, &scores, &distribution));
  skf_memory memory = test_engine()->ops->memory;
  void *before, *after;
  CHECK_OK(skf_scratch(context, memory, 8, &before));
  skf_distribution_destroy(distribution);
  CHECK(context->cuda_entered == (memory == SKF_DEVICE));
  CHECK_OK(skf_scratch(context, memory, 8, &after));
  CHECK(after != before);
}

TEST(a_draw_does_not_depend_on_how_it_is_asked_for) {
  skf_matrix scores = spread_scores(6000, 3), resident = placed(scores);
  skf_distribution *from_host, *from_resident;
  CHECK_OK(skf_distribution_create(context, &scores, &from_host));
  CHECK_OK(skf_distribution_create(context, &resident, &from_resident));
  for (skf_rule rule = SKF_RULE_IID; rule <= SKF_RULE_BERNOULLI; rule++) {
    skf_draw_options options = {.seed = 5, .replicates = 200};
    skf_group group = {6000, 40, rule, .scores = resident};
    test_draw all = draw_design(&group, 1, options);
    if (!all.total) continue;
    CHECK(same_draws(draw_design_on(context, &group, 1, options), all));
    CHECK(same_draws(
        draw_design(&(skf_group){6000, 40, rule, .distribution = from_host}, 1, options), all));
    group = (skf_group){6000, 40, rule, .distribution = from_resident};
    CHECK(same_draws(draw_design(&group, 1, options), all));

    options = (skf_draw_options){.seed = 5, .first_replicate = 199};
    group.count += rule == SKF_RULE_IID; /* more draws keep the earlier ones */
    test_draw last = draw_design(&group, 1, options);
    int64_t length = all.total - all.starts[199];
    CHECK(last.total == length + (rule == SKF_RULE_IID) &&
          !memcmp(last.rows, all.rows + all.starts[199], length * sizeof *last.rows));
  }
  skf_distribution_destroy(from_host);
  skf_distribution_destroy(from_resident);
}

TEST(rows_reach_past_32_bits) {
  const int64_t outcomes = (INT64_C(1) << 40) + 12345, count = 4000;
  for (skf_rule rule = SKF_RULE_IID; rule <= SKF_RULE_BERNOULLI; rule++) {
    test_draw drawn =
        draw_design(&(skf_group){outcomes, count, .rule = rule}, 1, (skf_draw_options){0});
    double high[8] = {0}, low[8] = {0};
    for (int64_t at = 0; at < drawn.total && CHECK(drawn.rows[at] < outcomes); at++) {
      high[drawn.rows[at] * 8 / outcomes]++;
      low[drawn.rows[at] % 8]++;
      CHECK_AT_MOST(fabs(drawn.weights[at] * count / (double)outcomes - 1), 1e-9);
    }
    for (int i = 0; i < 8; i++)
      CHECK_AT_MOST(fmax(fabs(high[i] - 500), fabs(low[i] - 500)), 4 * sqrt(500));
  }
  skf_group far = {3, 20, .scores = harmonic_scores(3), .first_row = INT64_C(1) << 62,
                   .block_step = INT64_C(1) << 33};
  test_draw drawn = draw_design(&far, 1, (skf_draw_options){0});
  for (int64_t at = 0; at < drawn.total; at++) {
    int64_t outcome = (drawn.rows[at] - far.first_row) >> 33;
    CHECK(drawn.rows[at] == far.first_row + (outcome << 33));
    CHECK_AT_MOST(fabs(drawn.weights[at] - (double)(outcome + 1) * 11 / 6 / 20), 1e-15);
  }
}

TEST(blocks_and_measures_give_their_rows_and_weights) {
  const int64_t listed[] = {7, 2};
  const skf_group groups[] = {
      {2, .rule = SKF_RULE_EVERY, .block_rows = 2, .first_row = 100, .mass = 0.5},
      {2, .rule = SKF_RULE_EVERY, .block_rows = 3, .row_step = 10,
       .measure = placed(listed_matrix(2, 1, (double[]){3, 4}))},
      {0, .count = 0},
      {2, 9, SKF_RULE_BERNOULLI, .blocks = listed, .block_rows = 2},
      {3, 2, .scores = listed_matrix(3, 1, (double[]){-0.0, 5e-324, 0}), .allow_zeros = 1}};
  const int64_t rows[] = {100, 101, 102, 103, 0, 10, 20, 1, 11, 21, 14, 15, 4, 5, 1, 1};
  const double weights[] = {0.5, 0.5, 0.5, 0.5, 3, 3, 3, 4, 4, 4, 1, 1, 1, 1, 0.5, 0.5};
  const int64_t starts[] = {0, 4, 10, 10, 14, 16, 20, 26, 26, 30, 32};
  test_draw drawn = draw_design(groups, 5, (skf_draw_options){.replicates = 2});
  if (!CHECK(drawn.total == 32 && drawn.starts[1] == 16)) return;
  CHECK(!memcmp(drawn.group_starts, starts, sizeof starts));
  for (int at = 0; at < 32; at++)
    CHECK(drawn.rows[at] == rows[at % 16] && drawn.weights[at] == weights[at % 16]);
}

TEST(split_groups_and_families_have_the_stated_weights) {
  skf_group groups[3];
  const int64_t sizes[] = {8, 16, 40}, counts[] = {8, 8, 8};
  CHECK_OK(skf_split_levels(context, &(skf_group){64, .block_rows = 2}, 3, sizes, counts, groups));
  test_draw drawn = draw_design(groups, 3, (skf_draw_options){0});
  for (int64_t at = 0; at < drawn.total; at++) {
    int64_t row = drawn.rows[at];
    CHECK(at < 16 ? row == at : at < 32 ? row >= 16 && row < 48 : row >= 48 && row < 128);
    CHECK(drawn.weights[at] == (at < 16 ? 1 : at < 32 ? 2 : 5));
  }

  /* After 1, the scores 1/2, 1/3 and 1/4 add up to 13/12. */
  skf_group whole = {4, 11, .scores = placed(harmonic_scores(4))};
  CHECK_OK(skf_split_fixed(context, &whole, 1, groups));
  drawn = draw_design(groups, 2, (skf_draw_options){0});
  CHECK(drawn.total == 11 && drawn.rows[0] == 0 && drawn.weights[0] == 1);
  for (int64_t at = 1; at < drawn.total; at++)
    CHECK_AT_MOST(fabs(drawn.weights[at] - (double)(drawn.rows[at] + 1) * 13 / 120), 1e-15);

  /* A level of zeros is left out. */
  whole = (skf_group){6, .allow_zeros = 1,
                      .scores = placed(listed_matrix(6, 1, (double[]){0, 0, 0, 0, 5, 0}))};
  for (whole.rule = SKF_RULE_IID; whole.rule <= SKF_RULE_BERNOULLI; whole.rule++) {
    CHECK_OK(skf_split_levels(context, &whole, 2, (int64_t[]){3, 3}, (int64_t[]){2, 1}, groups));
    drawn = draw_design(groups, 2, (skf_draw_options){.replicates = 2});
    CHECK(drawn.total == 2 && drawn.starts[1] == 1 && drawn.rows[1] == 4 && drawn.weights[1] == 1);
  }

  /* The uniform batch covers the other's zero. */
  groups[0] = (skf_group){3, 8, .scores = listed_matrix(3, 1, (double[]){0, 1, 3}), .mass = 2,
                          .family = -1};
  groups[1] = (skf_group){3, 30, .mass = 2, .family = -1};
  drawn = draw_design(groups, 2, (skf_draw_options){0});
  const double expected[] = {10, 12, 16};
  for (int64_t at = 0; at < drawn.total; at++)
    CHECK_AT_MOST(fabs(drawn.weights[at] - 2 / expected[drawn.rows[at]]), 1e-15);
}

TEST(draws_feed_the_batch_solver) {
  const int64_t count = 4;
  skf_matrix a = random_matrix(300, 3, SKF_FLOAT32), b = random_matrix(300, 1, SKF_FLOAT32);
  for (skf_rule rule = SKF_RULE_IID; rule <= SKF_RULE_BERNOULLI; rule++) {
    skf_design design = {&(skf_group){300, 30, rule, .scores = harmonic_scores(300)}, 1};
    skf_matrix rows = placed(new_matrix(999, 1, SKF_FLOAT64)),
               starts = placed(new_matrix(count + 1, 1, SKF_FLOAT64));
    skf_matrix weights = placed(new_matrix(999, 1, SKF_FLOAT32)),
               x = placed(new_matrix(3, count, SKF_FLOAT32));
    skf_sample sample = {sizeof sample, 999,  rows.data,   weights.data,
                         starts.data,   NULL, SKF_FLOAT32, rows.memory};
    skf_draw_options options = {sizeof options, .replicates = count};
    skf_row_lists lists;
    if (!CHECK_OK(skf_draw(context, &design, &options, &sample, &lists))) return;
    skf_batch all_a = skf_batch_strided(placed(a), 0), all_b = skf_batch_strided(placed(b), 0),
              all_x = skf_batch_columns(x);
    CHECK_OK(skf_lstsq_batched(context, count, &all_a, &all_b,
                               &(skf_batched_options){sizeof(skf_batched_options), .lists = &lists},
                               &all_x, NULL));

    test_draw drawn = draw_design(design.groups, 1, options);
    for (int64_t member = 0; drawn.total && member < count; member++) {
      int64_t first = drawn.starts[member], length = drawn.starts[member + 1] - first, rank;
      skf_matrix both = new_matrix(length, 4, SKF_FLOAT64);
      for (int64_t at = 0; at < length; at++)
        for (int64_t col = 0; col < 4; col++)
          skf_set(both, at, col,
                  sqrt(drawn.weights[first + at]) *
                      skf_get(col < 3 ? a : b, drawn.rows[first + at], col % 3));
      skf_matrix wanted =
          gelsd_solution(skf_col_range(both, 0, 3), skf_col_range(both, 3, 1), 0, &rank);
      CHECK_AT_MOST(relative_error(skf_col_range(fetched(x), member, 1), wanted), 2e-5);
    }
  }
}

TEST(launches_do_not_follow_the_replicates) {
  const emulator_hooks *hooks = emulator_or_skip();
  if (!hooks) return;
  skf_matrix scores = placed(harmonic_scores(100));
  const skf_group groups[] = {{100, 5, .scores = scores},
                              {100, 5, SKF_RULE_BERNOULLI, .scores = scores}};
  int64_t launches[2];
  for (int many = 0; many < 2; many++) {
    int64_t before = hooks->counters().launches;
    draw_design(groups, 2, (skf_draw_options){.replicates = many ? 5000 : 1});
    launches[many] = hooks->counters().launches - before;
  }
  CHECK(launches[0] > 0 && launches[1] <= launches[0]);
}
