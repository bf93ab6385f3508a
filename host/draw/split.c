/* Designs that cut one group into runs of outcomes: half-half and multilevel. */
#include <inttypes.h>

#include "draw/distribution.h"
#include "draw/groups.h"

/* Reads `whole` whatever its count, which the caller checks. */
static skf_status read_whole(skf_context *ctx, const skf_group *given, const skf_group *groups,
                             skf_group *whole) {
  if (!given || !groups) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "whole or groups is NULL");
  skf_group counted = *given;
  counted.count = counted.outcomes > 0;
  skf_sampler read;
  SKF_TRY(skf_read_design(ctx, &(skf_design){&counted, 1}, &read));
  if (given->family)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "a group that has a family cannot be split");
  *whole = read.groups[0];
  whole->count = given->count;
  if (whole->distribution) whole->scores = whole->distribution->scores;
  whole->distribution = NULL;
  return SKF_OK;
}

static skf_group run_of(skf_group whole, int64_t first, int64_t outcomes, int64_t count) {
  if (whole.scores.data) whole.scores = skf_row_range(whole.scores, first, outcomes);
  if (whole.measure.data) whole.measure = skf_row_range(whole.measure, first, outcomes);
  if (whole.blocks)
    whole.blocks += first;
  else if (outcomes)
    whole.first_row += first * whole.block_step;
  whole.outcomes = outcomes;
  whole.count = count;
  return whole;
}

static skf_status fixed_groups(skf_context *ctx, const skf_group *given, int64_t fixed,
                               skf_group groups[2]) {
  skf_group whole;
  SKF_TRY(read_whole(ctx, given, groups, &whole));
  if (fixed < 0 || fixed > whole.outcomes)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "fixed is %" PRId64 ", but must be from 0 to the %" PRId64 " outcomes", fixed,
                    whole.outcomes);
  int64_t rest = whole.outcomes - fixed;
  if (whole.count < fixed + (rest > 0))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "fixed is %" PRId64 ", so a count of %" PRId64 " leaves no draws for the rest",
                    fixed, whole.count);
  groups[0] = run_of(whole, 0, fixed, fixed);
  groups[0].rule = SKF_RULE_EVERY;
  groups[1] = run_of(whole, fixed, rest, rest ? whole.count - fixed : 0);
  return SKF_OK;
}

static skf_status check_levels(skf_context *ctx, const skf_group *whole, int64_t levels,
                               const int64_t *sizes, const int64_t *counts) {
  if (levels < 1 || !sizes || !counts)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "levels need at least one size and one count");
  int64_t outcomes = 0, draws = 0;
  for (int64_t level = 0; level < levels; level++) {
    if (counts[level] < 1 || counts[level] > sizes[level])
      return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                      "level %" PRId64 " draws %" PRId64 " of %" PRId64
                      ", but must draw from 1 to its size",
                      level, counts[level], sizes[level]);
    if (sizes[level] > whole->outcomes - outcomes)
      return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                      "the levels do not add up: level %" PRId64 " has size %" PRId64
                      ", but only %" PRId64 " of the %" PRId64 " outcomes are left",
                      level, sizes[level], whole->outcomes - outcomes, whole->outcomes);
    outcomes += sizes[level];
    draws += counts[level];
  }
  if (outcomes < whole->outcomes)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the levels do not add up: the last, level %" PRId64 ", ends after %" PRId64
                    " of the %" PRId64 " outcomes",
                    levels - 1, outcomes, whole->outcomes);
  if (whole->count && draws != whole->count)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the levels do not add up: they draw %" PRId64 ", but the count is %" PRId64,
                    draws, whole->count);
  return SKF_OK;
}

static skf_status level_groups(skf_context *ctx, const skf_group *given, int64_t levels,
                               const int64_t *sizes, const int64_t *counts, skf_group *groups) {
  skf_group whole;
  SKF_TRY(read_whole(ctx, given, groups, &whole));
  SKF_TRY(check_levels(ctx, &whole, levels, sizes, counts));
  for (int64_t level = 0, first = 0; level < levels; first += sizes[level++]) {
    groups[level] = run_of(whole, first, sizes[level], counts[level]);
    if (counts[level] == sizes[level]) groups[level].rule = SKF_RULE_EVERY;
  }
  return SKF_OK;
}

skf_status skf_split_fixed(skf_context *ctx, const skf_group *whole, int64_t fixed,
                           skf_group groups[2]) {
  SKF_TRY(skf_call_begin(ctx));
  return skf_call_end(ctx, fixed_groups(ctx, whole, fixed, groups), false);
}

skf_status skf_split_levels(skf_context *ctx, const skf_group *whole, int64_t levels,
                            const int64_t *sizes, const int64_t *counts, skf_group *groups) {
  SKF_TRY(skf_call_begin(ctx));
  return skf_call_end(ctx, level_groups(ctx, whole, levels, sizes, counts, groups), false);
}
