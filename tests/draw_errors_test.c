/* Bad designs get errors that name the entry. */
#include "support/draws.h"

static void check_refused(const skf_group *groups, int64_t count, skf_status status,
                          const char *words) {
  int64_t rows[256], starts[2];
  skf_sample sample = {sizeof sample, 256, rows, .starts = starts};
  describe_case("%s", words);
  CHECK_STATUS(skf_draw(context, &(skf_design){groups, count}, NULL, &sample, NULL), status);
  CHECK_MESSAGE(words);
}

TEST(bad_scores_are_named) {
  const struct {
    double value;
    skf_status status;
    const char *words;
  } cases[] = {{-0.5, SKF_INVALID_ARGUMENT, "scores[4100] is -0.5"},
               {NAN, SKF_NON_FINITE, "scores[4100] is nan"},
               {INFINITY, SKF_NON_FINITE, "scores[4100] is inf"},
               {-INFINITY, SKF_NON_FINITE, "scores[4100] is -inf"},
               {0, SKF_INVALID_ARGUMENT, "scores[4100] is 0, so its rows would never be drawn"}};
  for (skf_dtype dtype = SKF_FLOAT64; dtype <= SKF_FLOAT32; dtype++)
    for (size_t at = 0; at < sizeof cases / sizeof *cases; at++) {
      skf_matrix scores = converted(harmonic_scores(5000), dtype, SKF_COLUMN_MAJOR, 0);
      skf_set(scores, 4100, 0, cases[at].value);
      skf_set(scores, 4999, 0, cases[at].value);
      skf_group group = {5000, 10, at % 2 ? SKF_RULE_BERNOULLI : SKF_RULE_IID,
                         .scores = placed(scores)};
      check_refused(&group, 1, cases[at].status, cases[at].words);
    }
  skf_matrix zeros = placed(zero_matrix(9, 1, SKF_FLOAT64));
  check_refused(&(skf_group){9, 2, .allow_zeros = 1, .scores = zeros}, 1, SKF_INVALID_ARGUMENT,
                "scores is all zeros");

  skf_matrix bad = placed(listed_matrix(4, 1, (double[]){1, 1, 1, -2}));
  skf_group groups[2];
  CHECK_OK(skf_split_fixed(context, &(skf_group){4, 3, .scores = bad}, 2, groups));
  check_refused(groups, 2, SKF_INVALID_ARGUMENT, "groups[1].scores[1], for row 3, is -2");
  check_refused(&(skf_group){4, 3, .measure = bad}, 1, SKF_INVALID_ARGUMENT, "measure[3] is -2");
  skf_distribution *distribution;
  CHECK_STATUS(skf_distribution_create(context, &bad, &distribution), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("scores[3] is -2");
  CHECK(distribution == NULL);
}

TEST(bad_groups_are_named) {
  const struct {
    skf_group group;
    const char *words;
  } cases[] = {
      {{-1, .count = 1}, "groups[1].outcomes is -1"},
      {{0, .count = 1}, "groups[1].outcomes is 0"},
      {{5, .count = 0}, "groups[1].count is 0"},
      {{5, 1, .rule = 3}, "groups[1].rule"},
      {{INT64_MAX, 1, .rule = SKF_RULE_BERNOULLI}, "groups[1].outcomes is"},
      {{5, 1, .scores = harmonic_scores(4)}, "groups[1].scores is 4 x 1, but must be 5 x 1"},
      {{5, 1, .scores = zero_matrix(5, 1, SKF_COMPLEX64)}, "groups[1].scores is complex64"},
      {{5, 1, .scores = {.rows = 5, .cols = 1}}, "groups[1].scores has NULL data"},
      {{5, 1, .mass = NAN}, "groups[1].mass"},
      {{5, 1, .block_rows = -2}, "groups[1].block_rows is -2"},
      {{2, 1, .blocks = (int64_t[]){0, -1}}, "groups[1].blocks[1] is negative"},
      {{5, 1, .block_step = INT64_MAX / 2}, "past row 2^63"},
      {{INT64_MAX, .rule = SKF_RULE_EVERY}, "larger than any memory"},
      {{5, 1, .family = 1}, "groups[0] and groups[1] are in family 1"},
      {{5, .count = 256}, "room for 256 rows, but the draw has 257"}};
  for (size_t at = 0; at < sizeof cases / sizeof *cases; at++)
    check_refused((skf_group[]){{6, 1, .family = 1}, cases[at].group}, 2, SKF_INVALID_ARGUMENT,
                  cases[at].words);
  check_refused(NULL, 1, SKF_INVALID_ARGUMENT, "NULL");
  check_refused(&cases[0].group, 0, SKF_INVALID_ARGUMENT, "0 groups");
}

TEST(levels_must_add_up) {
  const struct {
    int64_t sizes[2], counts[2], count;
    const char *words;
  } cases[] = {{{8, 50}, {8, 8}, 0, "level 1, ends after 58 of the 64"},
               {{8, INT64_MAX}, {8, 8}, 0, "but only 56 of the 64"},
               {{8, 56}, {8, 8}, 20, "they draw 16, but the count is 20"},
               {{8, 56}, {9, 8}, 0, "level 0 draws 9 of 8"},
               {{8, 56}, {8, 0}, 0, "level 1 draws 0 of 56"}};
  skf_group groups[2];
  for (size_t at = 0; at < sizeof cases / sizeof *cases; at++) {
    CHECK_STATUS(skf_split_levels(context, &(skf_group){64, .count = cases[at].count}, 2,
                                  cases[at].sizes, cases[at].counts, groups),
                 SKF_INVALID_ARGUMENT);
    CHECK_MESSAGE(cases[at].words);
  }
  CHECK_STATUS(skf_split_fixed(context, &(skf_group){64, .count = 8}, 8, groups),
               SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("leaves no draws");
  CHECK_STATUS(skf_split_fixed(context, &(skf_group){64, .count = 80}, 65, groups),
               SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("fixed is 65");
}

TEST(bad_samples_are_refused) {
  skf_matrix scores = harmonic_scores(8);
  skf_design design = {&(skf_group){8, 2, SKF_RULE_BERNOULLI, .scores = scores}, 1};
  int64_t rows[8], starts[2];
  const struct {
    skf_sample sample;
    skf_draw_options options;
    const char *words;
  } cases[] = {{{.capacity = 8, .starts = starts}, {0}, "rows are NULL"},
               {{.capacity = 8, rows}, {0}, "needs the sample's starts"},
               {{.capacity = 8, rows, rows, starts}, {0}, "weights overlaps"},
               {{.capacity = 8, rows, scores.data, starts}, {0}, "weights overlaps"},
               {{.capacity = 8, rows, NULL, starts}, {.replicates = -1}, "replicates is negative"},
               {{.capacity = 8, rows, NULL, starts},
                {.first_replicate = INT64_C(1) << 32},
                "between 0 and 2^32"}};
  for (size_t at = 0; at < sizeof cases / sizeof *cases; at++) {
    skf_sample sample = cases[at].sample;
    skf_draw_options options = cases[at].options;
    sample.size = sizeof sample;
    options.size = sizeof options;
    CHECK_STATUS(skf_draw(context, &design, &options, &sample, NULL), SKF_INVALID_ARGUMENT);
    CHECK_MESSAGE(cases[at].words);
  }
}
