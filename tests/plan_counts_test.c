/* The planner's counts, against values worked out from the formulas in docs/designs.md. */
#include "support/harness.h"

static skf_plan counts_of(skf_model model, skf_plan_options options, skf_status status) {
  skf_plan plan = {.size = sizeof plan};
  model.size = sizeof model;
  options.size = sizeof options;
  CHECK_STATUS(skf_plan_counts(context, &model, &options, &plan), status);
  return plan;
}

static const int64_t level_sizes[] = {16, 48, 192}, level_sparsities[] = {8, 4, 2};
static const int64_t square[] = {30, 30}, cube[] = {10, 10, 10}, twos[] = {2, 2, 2};

TEST(each_class_has_its_counts) {
  const struct {
    skf_model model;
    skf_plan_options options;
    int64_t guaranteed, practical;
  } cases[] = {
      {{.dimension = 20}, {.variation = 20, .epsilon = 0.1, .failure = 0.05}, 32000, 435},
      {{.dimension = 20}, {.epsilon = 0.1}, 32000, 435},
      {{.dimension = 20}, {.epsilon = 0.1, .outcomes = 20000}, 20000, 435},
      {{.dimension = 40}, {0}, 1744, 535},
      {{.dimension = 40}, {.variation = 40, .alpha = 0.5, .beta = 2}, 3487, 1070},
      {{.dimension = 25}, {.measurement = SKF_MEASURE_GAUSSIAN}, 649, 311},
      {{.kind = SKF_MODEL_UNION, .dimension = 5, .pieces = 10}, {0}, 594, 183},
      {{.kind = SKF_MODEL_PROJECTION, .dimension = 10, .log_pieces = log(45)}, {0}, 594, 183},
      {{.kind = SKF_MODEL_SPARSE, .dimension = 256, .sparsity = 10}, {0}, 9624, 85},
      {{.kind = SKF_MODEL_SPARSE, .dimension = 256, .sparsity = 10},
       {.measurement = SKF_MEASURE_GAUSSIAN},
       3137,
       85},
      {{.kind = SKF_MODEL_SPARSE, .dimension = 256, .sparsity = 10},
       {.measurement = SKF_MEASURE_SUBGAUSSIAN},
       0,
       85},
      {{.kind = SKF_MODEL_SPARSE, .dimension = 256, .sparsity = 10},
       {.measurement = SKF_MEASURE_ENTRIES},
       256,
       256},
      {{.kind = SKF_MODEL_SPARSE, .dimension = 256, .sparsity = 10}, {.coherence = 2}, 19247, 170},
      {{.kind = SKF_MODEL_BLOCKS, .dimension = 256, .sparsity = 4, .width = 4}, {0}, 5983, 63},
      {{.kind = SKF_MODEL_LEVELS, .parts = 3, level_sizes, level_sparsities}, {0}, 8014, 78},
      {{.kind = SKF_MODEL_LOW_RANK, .parts = 2, square, twos}, {0}, 0, 464},
      {{.kind = SKF_MODEL_LOW_RANK, .parts = 2, square, twos},
       {.measurement = SKF_MEASURE_ENTRIES},
       0,
       696},
      {{.kind = SKF_MODEL_LOW_RANK, .parts = 3, cube, twos}, {0}, 0, 224},
      {{.kind = SKF_MODEL_NETWORK, .dimension = 5}, {.measurement = SKF_MEASURE_GAUSSIAN}, 0, 30},
      {{.kind = SKF_MODEL_TONES, .sparsity = 4}, {0}, 0, 40}};
  for (size_t at = 0; at < sizeof cases / sizeof *cases; at++) {
    skf_plan plan = counts_of(cases[at].model, cases[at].options, SKF_OK);
    describe_case("case %d gives %d and %d", (int)at, (int)plan.guaranteed, (int)plan.practical);
    CHECK(plan.guaranteed == cases[at].guaranteed && plan.practical == cases[at].practical);
    CHECK(!plan.guaranteed == (strstr(plan.note, "no count is guaranteed") != NULL));
  }
  CHECK(counts_of((skf_model){.dimension = 40}, (skf_plan_options){0}, SKF_OK).two_sided == 2730);
  skf_plan huge =
      counts_of((skf_model){.dimension = 2}, (skf_plan_options){.variation = 1e300}, SKF_OK);
  CHECK(huge.practical == 0 && strstr(huge.note, "beyond"));
}

TEST(bad_numbers_are_named) {
  const struct {
    skf_model model;
    skf_plan_options options;
    const char *words;
  } cases[] = {{{0}, {0}, "dimension is 0"},
               {{.kind = 9}, {0}, "not an skf_model_class"},
               {{.dimension = 2}, {.epsilon = -1}, "epsilon is -1"},
               {{.dimension = 2}, {.failure = 1}, "failure is 1"},
               {{.dimension = 2}, {.variation = NAN}, "variation is nan"},
               {{.dimension = 2}, {.alpha = 2, .beta = 1}, "above beta"},
               {{.dimension = 2}, {.measurement = SKF_MEASURE_ENTRIES}, "needs their number"},
               {{.kind = SKF_MODEL_UNION, .dimension = 2}, {0}, "pieces is 0"},
               {{.kind = SKF_MODEL_SPARSE, .dimension = 5, .sparsity = 6}, {0}, "sparsity is 6"},
               {{.kind = SKF_MODEL_BLOCKS, .dimension = 5, .sparsity = 1, .width = 2},
                {0},
                "does not divide"},
               {{.kind = SKF_MODEL_LEVELS, .parts = 3, twos, level_sparsities}, {0}, "level 0"},
               {{.kind = SKF_MODEL_LOW_RANK, .parts = 1, cube, twos}, {0}, "two sides"}};
  for (size_t at = 0; at < sizeof cases / sizeof *cases; at++) {
    counts_of(cases[at].model, cases[at].options, SKF_INVALID_ARGUMENT);
    CHECK_MESSAGE(cases[at].words);
  }
}
