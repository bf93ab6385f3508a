/* Draws follow their probabilities, and weights undo them. */
#include <stdlib.h>

#include "support/draws.h"

static double *zeros(int64_t count) { return zero_matrix(count, 1, SKF_FLOAT64).data; }

static long double sum_of(const double *values, int64_t count) {
  long double sum = 0;
  for (int64_t at = 0; at < count; at++) sum += values[at];
  return sum;
}

/* min(1, c score), adding up to `count`, by bisection on the logarithm of c. */
static const double *capped_chances(skf_matrix scores, double count) {
  double *chances = zeros(scores.rows);
  long double low = -800, high = 800;
  for (int step = 0; step < 72; step++) {
    long double middle = (low + high) / 2, c = expl(middle);
    for (int64_t at = 0; at < scores.rows; at++)
      chances[at] = (double)fminl(1, c * ((const double *)scores.data)[at]);
    *(sum_of(chances, scores.rows) > count ? &high : &low) = middle;
  }
  return chances;
}

static const double *proportional(skf_matrix scores, double count) {
  double *expected = zeros(scores.rows);
  const double *values = scores.data;
  long double sum = sum_of(values, scores.rows);
  for (int64_t at = 0; at < scores.rows; at++) expected[at] = (double)(count * (values[at] / sum));
  return expected;
}

/* The largest distance of a row's mean total weight from 1. */
static double weight_bias(const skf_group *groups, int64_t count, int64_t rows) {
  const int64_t trials = 20000;
  test_draw drawn = draw_design(groups, count, (skf_draw_options){.seed = 1, .replicates = trials});
  double *totals = zeros(rows), worst = 0;
  for (int64_t at = 0; at < drawn.total; at++) totals[drawn.rows[at]] += drawn.weights[at];
  for (int64_t row = 0; row < rows; row++) worst = fmax(worst, fabs(totals[row] / trials - 1));
  return worst;
}

TEST(each_rows_mean_weight_is_one) {
  skf_group whole = {64, 24, .scores = placed(harmonic_scores(64))}, groups[3];
  CHECK_AT_MOST(weight_bias(&whole, 1, 64), 0.15);
  CHECK_OK(skf_split_fixed(context, &whole, 8, groups));
  CHECK_AT_MOST(weight_bias(groups, 2, 64), 0.15);
  whole.rule = SKF_RULE_BERNOULLI;
  CHECK_AT_MOST(weight_bias(&whole, 1, 64), 0.15);
  CHECK_AT_MOST(fabsl(sum_of(expected_draws(&whole, 1), 64) - 24), 1e-12);

  const int64_t sizes[] = {8, 16, 40}, counts[] = {8, 8, 8};
  CHECK_OK(skf_split_levels(context, &(skf_group){64, .count = 24}, 3, sizes, counts, groups));
  CHECK_AT_MOST(weight_bias(groups, 3, 64), 0.15);

  whole.family = 5;
  const skf_group batches[] = {
      whole, {64, 6, .family = 5}, {64, 9, .scores = whole.scores, .family = 5}};
  CHECK_AT_MOST(weight_bias(batches, 3, 64), 0.15);
}

typedef struct {
  double mean, variance, seen;
} cell;

static int by_mean(const void *first, const void *second) {
  double a = ((const cell *)first)->mean, b = ((const cell *)second)->mean;
  return (a > b) - (a < b);
}

/* Pearson's statistic, as standard deviations from its mean. Rare outcomes are pooled with those of
 * like probability. */
static double chi_squared_distance(cell *cells, int64_t count) {
  qsort(cells, count, sizeof *cells, by_mean);
  double statistic = 0, freedom = 0;
  cell pool = {0};
  for (int64_t at = 0; at < count; at++) {
    pool = (cell){pool.mean + cells[at].mean, pool.variance + cells[at].variance,
                  pool.seen + cells[at].seen};
    if (pool.variance < 20) continue;
    statistic += (pool.seen - pool.mean) * (pool.seen - pool.mean) / pool.variance;
    freedom++;
    pool = (cell){0};
  }
  CHECK(freedom >= 50);
  /* Wilson and Hilferty: the cube root is nearly normal. */
  return fabs(cbrt(statistic / freedom) - 1 + 2 / (9 * freedom)) / sqrt(2 / (9 * freedom));
}

static void check_frequencies(skf_group group, const double *expected, int64_t replicates) {
  test_draw drawn = draw_design(&group, 1, (skf_draw_options){.seed = 2, .replicates = replicates});
  cell *cells = (cell *)zeros(3 * group.outcomes);
  double worst_weight = 0, trials = (double)replicates;
  for (int64_t at = 0; at < drawn.total; at++) {
    cells[drawn.rows[at]].seen++;
    worst_weight = fmax(worst_weight, fabs(drawn.weights[at] * expected[drawn.rows[at]] - 1));
  }
  CHECK_AT_MOST(worst_weight, 1e-9);
  for (int64_t at = 0; at < group.outcomes; at++) {
    double chance = expected[at] / (group.rule == SKF_RULE_IID ? (double)group.count : 1);
    cells[at].mean = trials * expected[at];
    cells[at].variance = cells[at].mean * (1 - chance);
    if (cells[at].variance == 0) CHECK(cells[at].seen == cells[at].mean);
  }
  CHECK_AT_MOST(chi_squared_distance(cells, group.outcomes), 4);
}

enum { SHUFFLED, FALLING, GAPS, SPIKES, FLAT, PATTERNS };

/* Several tiles and a ragged end. All but the last pattern span 1e-12 to 1. */
static skf_matrix patterned_scores(int pattern) {
  const int64_t count = 9001;
  skf_matrix scores = spread_scores(count, pattern == FLAT ? 0.3 : 12);
  double *values = scores.data;
  for (int64_t at = 0; at < count; at++) {
    if (pattern == FALLING) values[at] = pow(1e-12, (double)at / (double)(count - 1));
    if (pattern == GAPS && (at % 3 == 0 || (at > 1500 && at < 6500) || at > 8900)) values[at] = 0;
    if (pattern == SPIKES) values[at] = at % 100 == 7 ? 1 : 1e-12 * (double)(1 + at % 4);
  }
  return scores;
}

TEST(draws_with_replacement_pass_chi_squared) {
  int64_t replicates = backend == TEST_EMULATED ? 60 : 400;
  for (int pattern = 0; pattern < PATTERNS; pattern++) {
    describe_case("pattern %d", pattern);
    skf_matrix scores = patterned_scores(pattern);
    skf_group group = {scores.rows, 1000, .scores = placed(scores), .allow_zeros = 1};
    check_frequencies(group, proportional(scores, 1000), replicates);
    free_matrices();
  }
  skf_matrix equal = spread_scores(777, 0);
  check_frequencies((skf_group){777, .count = 1000}, proportional(equal, 1000), replicates);
}

/* With spikes, the 90 large scores are capped and the tiny ones share the rest. */
TEST(coins_pass_chi_squared) {
  int64_t draws = backend == TEST_EMULATED ? 40000 : 150000;
  for (int pattern = 0; pattern < PATTERNS; pattern++)
    for (int64_t count = 2; count < 2000; count *= 28) {
      describe_case("pattern %d, count %d", pattern, (int)count);
      skf_matrix scores = patterned_scores(pattern);
      skf_group group = {scores.rows, count, SKF_RULE_BERNOULLI, 1, .scores = placed(scores)};
      check_frequencies(group, capped_chances(scores, (double)count), skf_min(draws / count, 2000));
      free_matrices();
    }
  for (int64_t count = 3; count < 777; count *= 6) {
    describe_case("uniform, count %d", (int)count);
    check_frequencies((skf_group){777, count, .rule = SKF_RULE_BERNOULLI},
                      proportional(spread_scores(777, 0), (double)count), draws / count);
  }
}

/* Independent coins make the variance of the count the sum of q (1 - q). */
TEST(coins_are_independent) {
  const int64_t trials = 2000, outcomes = 5000;
  skf_group group = {outcomes, 40, SKF_RULE_BERNOULLI, .scores = harmonic_scores(outcomes)};
  const double *chances = capped_chances(group.scores, 40);
  test_draw drawn = draw_design(&group, 1, (skf_draw_options){.replicates = trials});
  double variance = 0, seen = 0;
  int64_t longest = 0, disorder = 0;
  for (int64_t at = 0; at < outcomes; at++) variance += chances[at] * (1 - chances[at]);
  for (int64_t trial = 0; drawn.total && trial < trials; trial++) {
    int64_t length = drawn.starts[trial + 1] - drawn.starts[trial];
    seen += (double)((length - 40) * (length - 40)) / trials;
    longest = skf_max(longest, length);
    for (int64_t at = drawn.starts[trial] + 1; at < drawn.starts[trial + 1]; at++)
      disorder += drawn.rows[at] <= drawn.rows[at - 1];
  }
  CHECK_AT_MOST(fabs(seen / variance - 1), 4 * sqrt(2.0 / trials));
  CHECK(longest == drawn.longest && disorder == 0);
}

static double worst_ratio(const double *got, const double *wanted, int64_t count) {
  double worst = 0;
  for (int64_t at = 0; at < count; at++)
    if (got[at] != wanted[at]) worst = fmax(worst, fabs(got[at] / wanted[at] - 1));
  return worst;
}

/* No test can draw an outcome of probability 1e-12 often enough, so look at the integers. */
TEST(rare_outcomes_keep_their_probability) {
  for (int pattern = 0; pattern < PATTERNS; pattern++) {
    describe_case("pattern %d", pattern);
    skf_matrix scores = patterned_scores(pattern);
    skf_group group = {scores.rows, 100, .scores = scores, .allow_zeros = 1};
    const double *expected = expected_draws(&group, 1);
    CHECK_AT_MOST(worst_ratio(expected, proportional(scores, 100), scores.rows), 0x1p-52 / 1e-12);
    CHECK_AT_MOST(fabsl(sum_of(expected, scores.rows) - 100), 1e-12);
    group.rule = SKF_RULE_BERNOULLI;
    CHECK_AT_MOST(worst_ratio(expected_draws(&group, 1), capped_chances(scores, 100), scores.rows),
                  1e-6);
  }
}

TEST(scores_may_span_all_doubles) {
  skf_matrix scores = new_matrix(2098, 1, SKF_FLOAT64);
  for (int at = 0; at < 2098; at++) skf_set(scores, at, 0, ldexp(1, at - 1074));
  skf_group group = {2098, 10, .scores = scores};
  const double *expected = expected_draws(&group, 1);
  CHECK(expected[0] > 0);
  CHECK_AT_MOST(fabs(expected[2097] - 5), 1e-11);
  group.rule = SKF_RULE_BERNOULLI;
  for (group.count = 10; group.count < 2098; group.count += 1043) {
    expected = expected_draws(&group, 1);
    const double *wanted = capped_chances(scores, (double)group.count);
    double worst = 0;
    for (int at = 0; at < 2098; at++) worst = fmax(worst, fabs(expected[at] - wanted[at]));
    CHECK_AT_MOST(worst, 1e-12);
    CHECK(expected[0] > 0);
  }
}
