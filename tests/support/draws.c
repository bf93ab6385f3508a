#include "support/draws.h"

static test_draw draw_into(skf_context *ctx, bool on_backend, skf_design design,
                           skf_draw_options options) {
  int64_t replicates = skf_max(options.replicates, 1);
  skf_sample sample = {.size = sizeof sample};
  if (!CHECK_OK(skf_sample_capacity(ctx, &design, replicates, &sample.capacity)))
    return (test_draw){0};
  const int64_t lengths[] = {sample.capacity, sample.capacity, replicates + 1,
                             replicates * design.count + 1};
  skf_matrix arrays[4];
  for (int i = 0; i < 4; i++) {
    arrays[i] = new_matrix(lengths[i], 1, SKF_FLOAT64);
    if (on_backend) arrays[i] = placed(arrays[i]);
  }
  sample.rows = arrays[0].data;
  sample.weights = arrays[1].data;
  sample.starts = arrays[2].data;
  sample.group_starts = arrays[3].data;
  sample.memory = arrays[0].memory;
  options.size = sizeof options;
  skf_row_lists lists;
  if (!CHECK_OK(skf_draw(ctx, &design, &options, &sample, &lists))) return (test_draw){0};
  CHECK(lists.indices == sample.rows && lists.weights == sample.weights);
  return (test_draw){.rows = fetched(arrays[0]).data,
                     .weights = fetched(arrays[1]).data,
                     .starts = fetched(arrays[2]).data,
                     .group_starts = fetched(arrays[3]).data,
                     .total = lists.total,
                     .longest = lists.longest};
}

test_draw draw_design(const skf_group *groups, int64_t count, skf_draw_options options) {
  return draw_into(context, true, (skf_design){groups, count}, options);
}

test_draw draw_design_on(skf_context *ctx, const skf_group *groups, int64_t count,
                         skf_draw_options options) {
  return draw_into(ctx, false, (skf_design){groups, count}, options);
}

bool same_draws(test_draw first, test_draw second) {
  return first.total > 0 && first.total == second.total && first.longest == second.longest &&
         !memcmp(first.rows, second.rows, first.total * sizeof *first.rows) &&
         !memcmp((const void *)first.weights, (const void *)second.weights,
                 first.total * sizeof *first.weights);
}

const double *expected_draws(const skf_group *groups, int64_t count) {
  int64_t outcomes = 0;
  for (int64_t at = 0; at < count; at++) outcomes += groups[at].outcomes;
  skf_matrix expected = placed(new_matrix(outcomes, 1, SKF_FLOAT64));
  CHECK_OK(skf_expected_draws(context, &(skf_design){groups, count}, &expected));
  return fetched(expected).data;
}

skf_matrix harmonic_scores(int64_t count) {
  skf_matrix scores = new_matrix(count, 1, SKF_FLOAT64);
  for (int64_t at = 0; at < count; at++) skf_set(scores, at, 0, 1 / (double)(at + 1));
  return scores;
}

skf_matrix spread_scores(int64_t count, double decades) {
  skf_matrix scores = new_matrix(count, 1, SKF_FLOAT64);
  for (int64_t at = 0; at < count; at++)
    skf_set(scores, at, 0, pow(10, -decades * random_uniform()));
  return scores;
}
