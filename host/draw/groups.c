#include "draw/groups.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/arguments.h"
#include "core/peers.h"
#include "draw/distribution.h"
#include "draw/shared_design.h"

enum { MOST_GROUPS = 1 << 16 };

const char *skf_rule_name(skf_rule rule) {
  static const char *const names[] = {"iid", "bernoulli", "every"};
  return (unsigned)rule <= SKF_RULE_EVERY ? names[rule] : "unknown";
}

skf_field_name skf_group_field(const skf_sampler *sampler, int64_t group, const char *field) {
  skf_field_name name;
  if (sampler->count == 1)
    snprintf(name.text, sizeof name.text, "%s", field);
  else
    snprintf(name.text, sizeof name.text, "groups[%d].%s", (int)group, field);
  return name;
}

bool skf_design_on_device(const skf_design *design) {
  if (!design || !design->groups || design->count > MOST_GROUPS) return false;
  for (int64_t at = 0; at < design->count; at++) {
    const skf_group *group = &design->groups[at];
    if ((group->scores.data && group->scores.memory == SKF_DEVICE) ||
        (group->measure.data && group->measure.memory == SKF_DEVICE) ||
        (group->distribution && group->distribution->engine->ops->memory == SKF_DEVICE))
      return true;
  }
  return false;
}

/* A group that is being read. */
typedef struct {
  skf_context *ctx;
  skf_sampler *sampler;
  int64_t at;
  skf_group *group;
} reading;

static skf_status check_range(reading read, const char *field, int64_t value, int64_t least,
                              int64_t most) {
  if (value >= least && value <= most) return SKF_OK;
  return skf_fail(read.ctx, SKF_INVALID_ARGUMENT, "%s is %" PRId64 ", but must be at %s %" PRId64,
                  skf_group_field(read.sampler, read.at, field).text, value,
                  value < least ? "least" : "most", value < least ? least : most);
}

static skf_status refuse(reading read, const char *field, const char *reason) {
  return skf_fail(read.ctx, SKF_INVALID_ARGUMENT, "%s %s",
                  skf_group_field(read.sampler, read.at, field).text, reason);
}

static skf_status read_rule(reading read) {
  skf_group *group = read.group;
  if ((unsigned)group->rule > SKF_RULE_EVERY) return refuse(read, "rule", "is not an skf_rule");
  bool coins = group->rule == SKF_RULE_BERNOULLI;
  SKF_TRY(check_range(read, "outcomes", group->outcomes, 0,
                      coins ? INT64_C(1) << SKF_LONGEST_SEGMENT_BITS : INT64_MAX));
  if (group->rule == SKF_RULE_EVERY) {
    group->count = group->outcomes;
    group->scores = (skf_matrix){0};
    group->distribution = NULL;
    return SKF_OK;
  }
  if (!group->outcomes && group->count)
    return refuse(read, "outcomes", "is 0: nothing can be drawn");
  if (coins) group->count = skf_min(group->count, group->outcomes);
  return check_range(read, "count", group->count, group->outcomes > 0, SKF_MOST_POSITIONS);
}

static skf_status read_values(reading read, const char *field, skf_matrix *values) {
  if (!values->data && !values->rows) return SKF_OK;
  skf_field_name name = skf_group_field(read.sampler, read.at, field);
  skf_matrix given = *values;
  SKF_TRY(skf_read_vector(read.ctx, name.text, &given, values));
  return skf_check_shape(read.ctx, name.text, *values, read.group->outcomes, 1, values->dtype);
}

static skf_status read_vectors(reading read) {
  skf_group *group = read.group;
  SKF_TRY(read_values(read, "scores", &group->scores));
  SKF_TRY(read_values(read, "measure", &group->measure));
  if (!(group->mass >= 0 && isfinite(group->mass)))
    return refuse(read, "mass", "must be finite and not negative");
  if (group->mass == 0) group->mass = 1;
  if (!group->distribution) return SKF_OK;
  if (group->scores.data) return refuse(read, "distribution", "is given as well as scores");
  if (group->distribution->engine->ctx != read.ctx)
    return refuse(read, "distribution", "belongs to another context");
  return skf_check_shape(read.ctx, skf_group_field(read.sampler, read.at, "distribution").text,
                         group->distribution->scores, group->outcomes, 1,
                         group->distribution->scores.dtype);
}

static skf_status read_blocks(reading read) {
  skf_group *group = read.group;
  SKF_TRY(check_range(read, "first_row", group->first_row, 0, INT64_MAX));
  SKF_TRY(check_range(read, "block_rows", group->block_rows, 0, SKF_MOST_POSITIONS));
  SKF_TRY(check_range(read, "block_step", group->block_step, 0, INT64_MAX));
  SKF_TRY(check_range(read, "row_step", group->row_step, 0, INT64_MAX));
  if (!group->block_rows) group->block_rows = 1;
  if (!group->row_step) group->row_step = 1;
  if (!group->block_step) group->block_step = group->row_step > 1 ? 1 : group->block_rows;
  if (!group->outcomes) return SKF_OK;

  int64_t last = group->blocks ? 0 : group->outcomes - 1;
  for (int64_t at = 0; group->blocks && at < group->outcomes; at++) {
    if (group->blocks[at] < 0)
      return skf_fail(read.ctx, SKF_INVALID_ARGUMENT, "%s[%" PRId64 "] is negative",
                      skf_group_field(read.sampler, read.at, "blocks").text, at);
    last = skf_max(last, group->blocks[at]);
  }
  __int128_t end = (__int128_t)last * group->block_step +
                   (__int128_t)(group->block_rows - 1) * group->row_step + group->first_row + 1;
  if (end > INT64_MAX) return refuse(read, "outcomes", "reach past row 2^63");
  read.sampler->end_row = skf_max(read.sampler->end_row, (int64_t)end);
  return SKF_OK;
}

/* By Bernstein's inequality, more coins than this come up with a probability below e^-80. */
static double most_outcomes(const skf_group *group, double replicates) {
  double mean = replicates * (double)group->count;
  if (group->rule != SKF_RULE_BERNOULLI) return mean;
  return fmin(ceil(mean + sqrt(160 * mean) + 54), replicates * (double)group->outcomes);
}

skf_status skf_most_rows(skf_context *ctx, const skf_sampler *sampler, int64_t replicates,
                         int64_t *rows) {
  if (replicates < 0)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "replicates is negative: %" PRId64, replicates);
  double most = 0;
  for (int64_t at = 0; at < sampler->count; at++) {
    const skf_group *group = &sampler->groups[at];
    most += most_outcomes(group, (double)replicates) * (double)group->block_rows;
  }
  if (most > (double)SKF_MOST_POSITIONS)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "a draw of %.3g rows is larger than any memory",
                    most);
  *rows = (int64_t)most;
  return SKF_OK;
}

skf_status skf_copy_groups(skf_context *ctx, const skf_design *design, skf_group **groups) {
  if (!design || !design->groups)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the design or its list of groups is NULL");
  if (design->count < 1 || design->count > MOST_GROUPS)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the design has %" PRId64 " groups, but must have from 1 to %d", design->count,
                    MOST_GROUPS);
  SKF_TRY(skf_scratch(ctx, SKF_HOST, design->count * sizeof **groups, (void **)groups));
  memcpy(*groups, design->groups, design->count * sizeof **groups);
  return SKF_OK;
}

skf_status skf_read_design(skf_context *ctx, const skf_design *design, skf_sampler *sampler) {
  skf_group *groups;
  SKF_TRY(skf_copy_groups(ctx, design, &groups));
  *sampler = (skf_sampler){.count = design->count, .groups = groups};
  for (int64_t at = 0; at < design->count; at++) {
    reading read = {ctx, sampler, at, &groups[at]};
    SKF_TRY(read_rule(read));
    SKF_TRY(read_vectors(read));
    SKF_TRY(read_blocks(read));
    sampler->ragged |= groups[at].rule == SKF_RULE_BERNOULLI;
  }
  return skf_most_rows(ctx, sampler, 1, &sampler->most_rows);
}

static skf_status find_capacity(skf_context *ctx, const skf_design *design, int64_t replicates,
                                int64_t *capacity) {
  if (!capacity) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "capacity is NULL");
  skf_sampler sampler;
  SKF_TRY(skf_join_design(ctx, NULL, "the call skf_sample_capacity", &design));
  SKF_TRY(skf_read_design(ctx, design, &sampler));
  return skf_most_rows(ctx, &sampler, replicates ? replicates : 1, capacity);
}

skf_status skf_sample_capacity(skf_context *ctx, const skf_design *design, int64_t replicates,
                               int64_t *capacity) {
  SKF_TRY(skf_collective_begin(ctx));
  return skf_collective_end(ctx, find_capacity(ctx, design, replicates, capacity));
}
