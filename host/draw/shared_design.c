#include "draw/shared_design.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/arguments.h"
#include "core/matrix.h"
#include "core/peers.h"
#include "draw/distribution.h"
#include "draw/groups.h"
#include "draw/slice.h"

enum { SCORES, MEASURE, VECTORS };
static const char *const names[VECTORS] = {"scores", "measure"};

/* Flags, for each vector, of ranks that have outcomes. */
enum { GIVEN = 1, LACKING = 2, FLAG_BITS = 2 };

typedef struct {
  skf_design design;
  skf_group *group;
  skf_matrix *vectors[VECTORS];
  int64_t own, first; /* this rank's outcomes */
  uint64_t flags;
} joining;

static skf_status read_own_part(skf_context *ctx, const skf_design *given, joining *self) {
  SKF_TRY(skf_copy_groups(ctx, given, &self->group));
  skf_group *group = self->group;
  if (given->count > 1 || group->blocks || group->distribution)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "ranks can share only a design of one group, with no list of blocks and no "
                    "distribution; draw any other whole, on a context that is not shared");
  if (group->outcomes < 0 || group->outcomes > INT64_MAX / skf_rank_count(ctx))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "outcomes is %" PRId64 ", which is out of range",
                    group->outcomes);
  if (group->rule == SKF_RULE_EVERY) group->scores = (skf_matrix){0};
  *self = (joining){{group, 1}, group, {&group->scores, &group->measure}, .own = group->outcomes};
  for (int i = 0; i < VECTORS && self->own; i++) {
    skf_matrix vector = *self->vectors[i];
    bool present = vector.data || vector.rows;
    self->flags |= (uint64_t)(present ? GIVEN : LACKING) << FLAG_BITS * i;
    if (!present) continue;
    SKF_TRY(skf_read_vector(ctx, names[i], &vector, self->vectors[i]));
    SKF_TRY(skf_check_shape(ctx, names[i], vector, self->own, 1, vector.dtype));
  }
  return SKF_OK;
}

static skf_status count_outcomes(skf_context *ctx, const char *terms, joining *self) {
  skf_group *group = self->group;
  char text[sizeof(skf_note)];
  snprintf(text, sizeof text,
           "%s; rule %s; count %" PRId64 "; mass %.17g; first_row %" PRId64 "; block_rows %" PRId64
           "; block_step %" PRId64 "; row_step %" PRId64,
           terms, skf_rule_name(group->rule), group->rule == SKF_RULE_EVERY ? 0 : group->count,
           group->mass, group->first_row, group->block_rows, group->block_step, group->row_step);
  skf_tally tally = {.sum = self->own, .flags = self->flags};
  SKF_TRY(skf_peers_place(ctx, text, &tally, &self->first));
  group->outcomes = (int64_t)tally.sum;
  self->flags = tally.flags;
  for (int i = 0; i < VECTORS; i++)
    if (tally.flags >> FLAG_BITS * i & GIVEN && tally.flags >> FLAG_BITS * i & LACKING)
      return skf_fail(ctx, SKF_INVALID_ARGUMENT, "only some of the ranks give %s", names[i]);
  return SKF_OK;
}

static bool has_vector(const joining *self, int which) {
  return self->flags >> FLAG_BITS * which & GIVEN;
}

static skf_matrix own_vector(const joining *self, int which) {
  return self->own ? *self->vectors[which] : skf_view(NULL, 0, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
}

/* Each rank checks its own scores, as preparing the design would. */
static skf_status check_own_scores(skf_engine *engine, const joining *self) {
  if (!self->own) return SKF_OK;
  skf_mark mark = skf_scratch_mark(engine->ctx);
  skf_label label = {"its own scores", .may_be_zeros = true};
  const skf_distribution *checked;
  SKF_TRY(skf_prepare_vector(engine, label, self->group->scores, &checked));
  if (!self->group->allow_zeros && checked->index.summary.positives < self->own)
    return skf_refuse_zero(label, checked);
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

static skf_status slice_scores(skf_engine *engine, const joining *self) {
  skf_group *group = self->group;
  SKF_TRY(check_own_scores(engine, self));
  SKF_TRY(skf_slice_scores(engine, own_vector(self, SCORES), self->first, group->outcomes,
                           &group->distribution));
  if (!group->distribution)
    return skf_fail(engine->ctx, SKF_INVALID_ARGUMENT, "scores is all zeros, on every rank");
  group->scores = (skf_matrix){0};
  group->allow_zeros = true;
  return SKF_OK;
}

/* In double precision, so that the ranks' precisions need not agree. */
static skf_status gather_vector(skf_context *ctx, const joining *self, int which) {
  skf_matrix own = own_vector(self, which), *whole = self->vectors[which];
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, own.rows, 1, SKF_FLOAT64, whole));
  SKF_TRY(skf_on_host(ctx, own, &own));
  SKF_TRY(skf_store(ctx, own, *whole));
  return skf_peers_gather(ctx, self->first, self->group->outcomes, whole, 1);
}

skf_status skf_join_design(skf_context *ctx, skf_engine *engine, const char *terms,
                           const skf_design **design) {
  if (!ctx->peers) return SKF_OK;
  joining *self;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, sizeof *self, (void **)&self));
  SKF_TRY(read_own_part(ctx, *design, self));
  SKF_TRY(count_outcomes(ctx, terms, self));
  *design = &self->design;
  for (int i = 0; i < VECTORS; i++)
    if (!engine || !has_vector(self, i)) *self->vectors[i] = (skf_matrix){0};
  if (!engine) return SKF_OK;
  if (self->group->rule == SKF_RULE_IID && has_vector(self, SCORES) && !has_vector(self, MEASURE))
    return slice_scores(engine, self);
  for (int i = 0; i < VECTORS; i++)
    if (has_vector(self, i)) SKF_TRY(gather_vector(ctx, self, i));
  return SKF_OK;
}
