/* Turns a caller's design into what the back ends draw from. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/matrix.h"
#include "draw/coins.h"
#include "draw/distribution.h"
#include "draw/groups.h"

/* Words from the host, in the engine's memory. */
static skf_status resident_words(skf_engine *engine, const void *words, int64_t count,
                                 void **resident) {
  skf_matrix view;
  SKF_TRY(skf_in_memory(engine->ctx, engine->ops->memory, skf_word_view(words, count, SKF_HOST),
                        &view));
  *resident = view.data;
  return SKF_OK;
}

static skf_status prepare_vector(const skf_sampler *sampler, int64_t at, const char *field,
                                 bool may_be_zeros, skf_matrix vector,
                                 const skf_distribution **distribution) {
  skf_field_name name = skf_group_field(sampler, at, field);
  skf_label label = {name.text, &sampler->groups[at], may_be_zeros};
  return skf_prepare_vector(sampler->engine, label, vector, distribution);
}

/* Leaves the group with a distribution on this engine, if it has scores. */
static skf_status prepare_distribution(const skf_sampler *sampler, int64_t at, skf_group *group) {
  const skf_distribution *given = group->distribution;
  if (given ? given->engine == sampler->engine : !group->scores.data) return SKF_OK;
  skf_matrix scores = given ? given->scores : group->scores;
  group->scores = (skf_matrix){0};
  return prepare_vector(sampler, at, "scores", given || skf_may_draw_nothing(sampler, at), scores,
                        &group->distribution);
}

static skf_status prepare_group(const skf_sampler *sampler, int64_t at) {
  skf_engine *engine = sampler->engine;
  skf_group *group = (skf_group *)&sampler->groups[at];
  skf_draw_group *prepared = &sampler->prepared[at];
  *prepared = (skf_draw_group){.rule = group->rule,
                               .purpose = SKF_PURPOSE_DRAW + 256 * (uint32_t)at,
                               .outcomes = group->outcomes,
                               .count = group->count,
                               .first_row = group->first_row,
                               .block_rows = group->block_rows,
                               .block_step = group->block_step,
                               .row_step = group->row_step,
                               .mass = group->mass,
                               .first_relative = -1,
                               .next_relative = -1};
  if (!group->outcomes) return SKF_OK;
  if (group->blocks)
    SKF_TRY(resident_words(engine, group->blocks, group->outcomes, (void **)&prepared->blocks));
  if (group->measure.data) {
    const skf_distribution *checked;
    SKF_TRY(prepare_vector(sampler, at, "measure", false, group->measure, &checked));
    prepared->measure = checked->index.scores;
  }
  SKF_TRY(prepare_distribution(sampler, at, group));
  if (group->distribution) prepared->index = group->distribution->index;
  if (group->distribution && !prepared->index.summary.positives) {
    prepared->rule = SKF_RULE_IID;
    prepared->count = 0;
  }
  return prepared->rule == SKF_RULE_BERNOULLI ? skf_choose_coins(engine, prepared) : SKF_OK;
}

static bool same_outcomes(const skf_group *a, const skf_group *b) {
  return a->outcomes == b->outcomes && a->mass == b->mass && a->measure.data == b->measure.data &&
         a->first_row == b->first_row && a->block_rows == b->block_rows &&
         a->block_step == b->block_step && a->row_step == b->row_step && a->blocks == b->blocks;
}

typedef struct {
  int64_t family;
  int32_t group;
} member;

static int by_family(const void *first, const void *second) {
  const member *a = first, *b = second;
  return a->family != b->family ? (a->family > b->family) - (a->family < b->family)
                                : a->group - b->group;
}

/* Lists each family's groups in order, and says whether any has two. */
static skf_status link_families(const skf_sampler *sampler, bool *linked) {
  skf_context *ctx = sampler->engine->ctx;
  member *members;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, sampler->count * sizeof *members, (void **)&members));
  for (int32_t at = 0; at < sampler->count; at++)
    members[at] = (member){sampler->groups[at].family, at};
  qsort(members, sampler->count, sizeof *members, by_family);
  for (int64_t at = 1; at < sampler->count; at++) {
    if (!members[at].family || members[at].family != members[at - 1].family) continue;
    int32_t earlier = members[at - 1].group, later = members[at].group;
    if (!same_outcomes(&sampler->groups[earlier], &sampler->groups[later]))
      return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                      "groups[%d] and groups[%d] are in family %" PRId64
                      ", but differ in their outcomes, rows or base measure",
                      earlier, later, members[at].family);
    skf_draw_group *previous = &sampler->prepared[earlier];
    if (previous->first_relative < 0) previous->first_relative = earlier;
    previous->next_relative = later;
    sampler->prepared[later].first_relative = previous->first_relative;
    *linked = true;
  }
  return SKF_OK;
}

static bool has_zeros(const skf_draw_group *group) {
  return group->index.scores.data && group->index.summary.positives < group->outcomes;
}

static skf_status check_zeros(const skf_sampler *sampler, int64_t at) {
  const skf_draw_group *groups = sampler->prepared;
  if (sampler->groups[at].allow_zeros || !has_zeros(&groups[at])) return SKF_OK;
  for (int32_t other = groups[at].first_relative; other >= 0; other = groups[other].next_relative)
    if (!has_zeros(&groups[other])) return SKF_OK;
  skf_field_name name = skf_group_field(sampler, at, "scores");
  return skf_refuse_zero((skf_label){name.text, .group = &sampler->groups[at]},
                         sampler->groups[at].distribution);
}

skf_status skf_prepare_design(skf_engine *engine, const skf_design *design, skf_sampler *sampler) {
  SKF_TRY(skf_read_design(engine->ctx, design, sampler));
  sampler->engine = engine;
  size_t bytes = sampler->count * sizeof *sampler->prepared;
  SKF_TRY(skf_scratch(engine->ctx, SKF_HOST, bytes, (void **)&sampler->prepared));
  for (int64_t at = 0; at < sampler->count; at++) SKF_TRY(prepare_group(sampler, at));
  bool linked = false;
  SKF_TRY(link_families(sampler, &linked));
  for (int64_t at = 0; at < sampler->count; at++) SKF_TRY(check_zeros(sampler, at));
  if (!linked) return SKF_OK;
  return resident_words(engine, sampler->prepared, bytes / sizeof(uint64_t),
                        (void **)&sampler->resident);
}

skf_status skf_prepare_on_host(skf_context *ctx, const skf_design *design, skf_sampler *sampler) {
  skf_engine *reader;
  if (skf_design_on_device(design)) SKF_TRY(skf_choose_engine(ctx, true, 0, 0, &reader));
  return skf_prepare_design(&ctx->cpu, design, sampler);
}

static skf_status write_expected(skf_context *ctx, const skf_design *design,
                                 const skf_matrix *given) {
  skf_engine *writer;
  SKF_TRY(skf_choose_engine(ctx, given && given->memory == SKF_DEVICE, 0, 0, &writer));
  skf_matrix expected, host;
  SKF_TRY(skf_read_vector(ctx, "expected", given, &expected));
  skf_sampler sampler;
  SKF_TRY(skf_prepare_on_host(ctx, design, &sampler));
  SKF_TRY(skf_check_per_outcome(&sampler, "expected", expected));
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, expected.rows, 1, SKF_FLOAT64, &host));
  double *next = host.data;
  for (int64_t at = 0; at < sampler.count; at++)
    for (int64_t outcome = 0; outcome < sampler.groups[at].outcomes; outcome++)
      *next++ = skf_expected_alone(&sampler.prepared[at], outcome);
  return skf_store(ctx, host, expected);
}

skf_status skf_check_rows_exist(const skf_sampler *sampler, const char *name, int64_t rows) {
  if (sampler->end_row <= rows) return SKF_OK;
  return skf_fail(sampler->engine->ctx, SKF_INVALID_ARGUMENT,
                  "the design reaches row %" PRId64 ", but %s has %" PRId64 " rows",
                  sampler->end_row - 1, name, rows);
}

skf_status skf_check_per_outcome(const skf_sampler *sampler, const char *name, skf_matrix vector) {
  double outcomes = 0;
  for (int64_t at = 0; at < sampler->count; at++) outcomes += (double)sampler->groups[at].outcomes;
  if ((double)vector.rows == outcomes) return SKF_OK;
  return skf_fail(sampler->engine->ctx, SKF_INVALID_ARGUMENT,
                  "%s has %" PRId64 " entries, but the design has %.0f outcomes", name, vector.rows,
                  outcomes);
}

skf_status skf_expected_draws(skf_context *ctx, const skf_design *design, skf_matrix *expected) {
  SKF_TRY(skf_call_begin(ctx));
  return skf_call_end(ctx, write_expected(ctx, design, expected), true);
}
