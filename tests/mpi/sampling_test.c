/* Scores, draws and sketches across ranks, against those of one process. */
#include "support/draws.h"
#include "team.h"

static skf_matrix own_output(const team *self, int64_t rows, int64_t cols, skf_dtype dtype) {
  skf_matrix host = new_matrix(rows, cols, dtype);
  return self->on_cpu ? host : placed(host);
}

static void score_rows(const team *self, int trial) {
  skf_dtype dtype = trial % 3 ? SKF_FLOAT64 : SKF_COMPLEX128;
  int64_t block = trial % 5 == 0 ? 2 : 1, blocks = trial % 7 ? random_integer(40, 400) : 2;
  skf_matrix a = random_matrix(block * blocks, 6, dtype), b = random_matrix(a.rows, 1, dtype);
  skf_matrix weights = spread_scores(a.rows, 2);
  skf_scores_options options = {.size = sizeof options,
                                .seed = trial,
                                .kind = trial / MOST_RANKS % 3,
                                .intercept = (int32_t)random_integer(0, 1),
                                .block_rows = block};
  if (options.kind == SKF_SCORES_APPROXIMATE) options.sketch_rows = 64;
  double unit = trial % 11 == 0 && options.kind != SKF_SCORES_NORM ? 0x1p-800 : 1;
  for (int64_t i = 0; i < a.rows; i++) {
    if (trial % 2) skf_set(a, i, 1, skf_get(a, i, 0));
    skf_set(a, i, 2, unit * skf_get(a, i, 2));
  }
  if (random_integer(0, 1)) options.target = &b;
  if (random_integer(0, 1)) options.weights = &weights;
  skf_matrix alone = new_matrix(blocks, 1, SKF_FLOAT64);
  skf_scores_report wanted = {.size = sizeof wanted}, got = wanted;
  CHECK_OK(skf_scores(context, &a, &options, &alone, &wanted));

  part own = random_part(self, blocks), rows = {own.first * block, own.count * block};
  a = own_placed(self, a, rows);
  b = own_placed(self, b, rows);
  weights = own_placed(self, weights, rows);
  skf_matrix scores = own_output(self, own.count, 1, SKF_FLOAT64);
  if (!CHECK_TOGETHER(self, skf_scores(self->ctx, &a, &options, &scores, &got), SKF_OK, "")) return;
  CHECK(got.rank == wanted.rank && got.rows == wanted.rows && got.kind == wanted.kind);
  CHECK_AT_MOST(relative_error(fetched(scores), skf_row_range(alone, own.first, own.count)), 1e-11);
}

TEST(scores_match_one_process) { try_on_teams(trial_count(144, 12), score_rows); }

static skf_group own_group(const team *self, skf_group whole, part own) {
  whole.outcomes = own.count;
  whole.scores = own_placed(self, whole.scores, own);
  whole.measure = own_placed(self, whole.measure, own);
  return whole;
}

static void draw_rows(const team *self, int trial) {
  static const int64_t edges[] = {1, 2047, 2048, 2049, 4096, 8192};
  int64_t outcomes = trial % 3 ? random_integer(1, 12000) : edges[random_integer(0, 5)];
  skf_group whole = {.outcomes = outcomes,
                     .count = random_integer(1, 400),
                     .rule = trial % 7 < 5 ? SKF_RULE_IID : random_integer(1, 2),
                     .mass = 0.125,
                     .first_row = random_integer(0, 9),
                     .block_rows = random_integer(1, 2),
                     .allow_zeros = true};
  if (trial % 11) whole.scores = spread_scores(outcomes, trial % 5 ? 3 : 300);
  /* Long runs of zeros, and of scores far below the rest. */
  for (int64_t i = outcomes / 3 + 1; i < outcomes && trial % 11 && trial % 13 < 4; i++)
    skf_set(whole.scores, i, 0, trial % 13 < 2 ? 0 : 1e-30 * skf_get(whole.scores, i, 0));
  if (trial % 11 && trial % 5 == 1)
    whole.scores = converted(whole.scores, SKF_FLOAT32, SKF_COLUMN_MAJOR, 0);
  if (trial % 9 == 0) whole.measure = spread_scores(outcomes, 1);
  skf_draw_options options = {.seed = trial, .replicates = random_integer(1, 3)};
  part own = trial % 17 < 3 ? even_part(self, outcomes) : random_part(self, outcomes);
  skf_group mine = own_group(self, whole, own);
  test_draw alone = draw_design(&whole, 1, options);
  test_draw together = draw_design_on(self->ctx, &mine, 1, options);
  CHECK(alone.total ? same_draws(together, alone) : !together.total);
}

TEST(a_sample_does_not_depend_on_the_ranks) { try_on_teams(trial_count(240, 16), draw_rows); }

static void sketch_rows(const team *self, int trial) {
  skf_dtype dtype = random_integer(0, 3);
  int64_t rows = random_integer(1, 500);
  skf_matrix a = random_matrix(rows, 3, dtype), start = random_matrix(24, 3, dtype);
  skf_group group = {.outcomes = rows, .count = 20, .scores = harmonic_scores(rows)};
  skf_design design = {&group, 1};
  skf_sketch sketch = {.size = sizeof sketch, .seed = trial, .rows = 24, .kind = trial % 3};
  if (sketch.kind == SKF_SKETCH_SAMPLE) sketch.design = &design;
  skf_sketch_options options = {.size = sizeof options, .accumulate = trial % 5 < 2};
  group.first_row = options.first_row = trial % 7 ? 0 : 1000;
  skf_matrix alone = converted(start, dtype, SKF_COLUMN_MAJOR, 0);
  CHECK_OK(skf_sketch_apply(context, &sketch, &a, &options, &alone));

  part own = random_part(self, rows);
  a = own_placed(self, a, own);
  group = own_group(self, group, own);
  skf_matrix sa = own_placed(self, start, (part){0, start.rows});
  CHECK_TOGETHER(self, skf_sketch_apply(self->ctx, &sketch, &a, &options, &sa), SKF_OK, "");
  CHECK(same_on_all_ranks(self, fetched(sa)));
  CHECK_AT_MOST(relative_error(fetched(sa), alone), 16 * skf_epsilon(dtype));
}

TEST(sketches_match_one_process) { try_on_teams(trial_count(84, 12), sketch_rows); }
