/* The agreements that keep the ranks in step, and the public calls of sketchfit/ranks.h. */
#include "core/peers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/arguments.h"

/* Makes `later` a failure that names the first item in which the texts differ. */
static void describe_difference(const skf_note *earlier, skf_note *later) {
  const int longest = 200;
  size_t item = 0;
  for (size_t at = 0; earlier->text[at] == later->text[at]; at++)
    if (at && !strncmp(later->text + at - 1, "; ", 2)) item = at + 1;
  const char *first = earlier->text + item, *second = later->text + item;
  skf_note failure = {.status = SKF_INVALID_ARGUMENT, .rank = -1};
  snprintf(failure.text, sizeof failure.text,
           "the ranks disagree: rank %d has %.*s, but rank %d has %.*s", earlier->rank,
           (int)skf_min((int64_t)strcspn(first, ";"), longest), first, later->rank,
           (int)skf_min((int64_t)strcspn(second, ";"), longest), second);
  *later = failure;
}

/* The first failure wins. A failed note's sum counts the ranks that failed in just that way. */
static void merge_notes(void *state, const void *earlier_record, void *later_record) {
  (void)state;
  const skf_note *earlier = earlier_record;
  skf_note *later = later_record;
  if (earlier->status == later->status && !strcmp(earlier->text, later->text)) {
    later->rank = earlier->rank;
    later->tally.sum += earlier->tally.sum;
    later->tally.largest = skf_max(later->tally.largest, earlier->tally.largest);
    later->tally.flags |= earlier->tally.flags;
  } else if (earlier->status != SKF_OK) {
    *later = *earlier;
  } else if (later->status == SKF_OK) {
    describe_difference(earlier, later);
  }
}

static skf_status report_failure(skf_context *ctx) {
  const skf_note *note = &ctx->peers->failed;
  if (note->rank < 0 || note->tally.sum == (uint64_t)ctx->peers->reducer.ranks)
    return skf_fail(ctx, (skf_status)note->status, "%s", note->text);
  return skf_fail(ctx, (skf_status)note->status, "rank %d: %s", note->rank, note->text);
}

static skf_status communicate(skf_context *ctx, skf_collective collective, void *record,
                              size_t bytes, skf_merge_function merge, void *state) {
  skf_peers *peers = ctx->peers;
  int error = collective(peers->reducer.user, record, bytes, merge, state);
  if (!error) return SKF_OK;
  peers->failed = (skf_note){.status = SKF_CALLBACK_FAILED, .rank = peers->reducer.rank};
  snprintf(peers->failed.text, sizeof peers->failed.text,
           "exchanging %zu bytes with the other ranks failed with error %d", bytes, error);
  return report_failure(ctx);
}

static skf_status agree(skf_context *ctx, skf_status status, const char *text, skf_tally *tally) {
  skf_peers *peers = ctx->peers;
  if (peers->failed.status != SKF_OK) return report_failure(ctx);
  skf_note note = {.status = status, .rank = peers->reducer.rank, .tally.sum = 1};
  if (tally) note.tally = *tally;
  snprintf(note.text, sizeof note.text, "%.*s", (int)sizeof note.text - 1, text);
  SKF_TRY(communicate(ctx, peers->reducer.all_reduce, &note, sizeof note, merge_notes, NULL));
  if (tally) *tally = note.tally;
  if (note.status == SKF_OK) return SKF_OK;
  peers->failed = note;
  return report_failure(ctx);
}

skf_status skf_peers_tally(skf_context *ctx, const char *text, skf_tally *tally) {
  return agree(ctx, SKF_OK, text, tally);
}

skf_status skf_peers_any(skf_context *ctx, const char *text, bool *holds) {
  skf_tally tally = {.flags = *holds};
  SKF_TRY(skf_peers_tally(ctx, text, &tally));
  *holds = tally.flags != 0;
  return SKF_OK;
}

static void add_counts(void *state, const void *earlier, void *later) {
  (void)state;
  *(uint64_t *)later += *(const uint64_t *)earlier;
}

skf_status skf_peers_place(skf_context *ctx, const char *text, skf_tally *tally, int64_t *before) {
  uint64_t sum = tally->sum;
  SKF_TRY(skf_peers_tally(ctx, text, tally));
  SKF_TRY(communicate(ctx, ctx->peers->reducer.scan, &sum, sizeof sum, add_counts, NULL));
  *before = skf_rank(ctx) ? (int64_t)sum : 0;
  return SKF_OK;
}

static skf_status exchange(skf_context *ctx, skf_collective collective, const char *text,
                           void *record, size_t bytes, skf_merge_function merge, void *state) {
  char step[128];
  snprintf(step, sizeof step, "%s of %zu bytes", text, bytes);
  SKF_TRY(agree(ctx, SKF_OK, step, NULL));
  return communicate(ctx, collective, record, bytes, merge, state);
}

skf_status skf_peers_reduce(skf_context *ctx, const char *text, void *record, size_t bytes,
                            skf_merge_function merge, void *state) {
  return exchange(ctx, ctx->peers->reducer.all_reduce, text, record, bytes, merge, state);
}

skf_status skf_peers_scan(skf_context *ctx, const char *text, void *record, size_t bytes,
                          skf_merge_function merge, void *state) {
  return exchange(ctx, ctx->peers->reducer.scan, text, record, bytes, merge, state);
}

void skf_admit_local_call(skf_context *ctx) {
  if (ctx->peers) ctx->peers->admitted = true;
}

skf_status skf_refuse_if_shared(skf_context *ctx) {
  if (!ctx->peers) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                  "this call is not collective, and would see only this rank's data: give it a "
                  "context that is not shared");
}

skf_status skf_collective_begin(skf_context *ctx) {
  SKF_TRY(skf_call_begin(ctx));
  skf_admit_local_call(ctx);
  if (ctx->peers) ctx->peers->failed.status = SKF_OK;
  return SKF_OK;
}

skf_status skf_collective_end(skf_context *ctx, skf_status status) {
  status = skf_call_end(ctx, status, true);
  if (!ctx->peers) return status;
  if (!skf_has_answer(status)) return agree(ctx, status, ctx->message, NULL);
  SKF_TRY(agree(ctx, SKF_OK, "finished its call", NULL));
  return status;
}

skf_status skf_ranks_agree(skf_context *ctx, skf_status status, const char *text) {
  /* The text may be this context's own message, which the start of a call clears. */
  char kept[sizeof ctx->message];
  snprintf(kept, sizeof kept, "%s", text ? text : "");
  SKF_TRY(skf_collective_begin(ctx));
  if (skf_has_answer(status)) status = SKF_OK;
  if (ctx->peers) return agree(ctx, status, kept, NULL);
  return status == SKF_OK ? SKF_OK : skf_fail(ctx, status, "%s", kept);
}

static skf_status read_reducer(skf_context *ctx, const skf_reducer *given, skf_reducer *reducer) {
  SKF_TRY(skf_read_options(ctx, "skf_reducer", given, reducer, sizeof *reducer));
  if (!reducer->all_reduce || !reducer->scan)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "a reducer needs both all_reduce and scan");
  if (reducer->rank < 0 || reducer->rank >= reducer->ranks)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "there is no rank %d among %d", reducer->rank,
                    reducer->ranks);
  return SKF_OK;
}

/* The first agreement runs on a copy on the stack, so that it can report a lack of memory too. */
static skf_status join_peers(skf_context *ctx, skf_peers *joining) {
  skf_peers *earlier = ctx->peers, *kept = malloc(sizeof *kept);
  skf_status status = skf_call_begin(ctx);
  if (status == SKF_OK && earlier)
    status = skf_fail(ctx, SKF_INVALID_ARGUMENT, "the context is shared already");
  if (status == SKF_OK && !kept) status = skf_fail(ctx, SKF_OUT_OF_MEMORY, "out of host memory");
  ctx->peers = joining;
  status = agree(ctx, status, status == SKF_OK ? "sketchfit " SKF_VERSION : ctx->message, NULL);
  ctx->peers = earlier;
  if (status != SKF_OK || !kept) {
    free(kept);
    return status;
  }
  *kept = *joining;
  ctx->peers = kept;
  return SKF_OK;
}

/* Otherwise its calls would quietly solve this rank's rows alone. */
static skf_status spoil_unless_shared(skf_context *ctx, skf_status status) {
  if (!ctx->peers) ctx->creation = status;
  return status;
}

skf_status skf_context_refuse(skf_context *ctx, skf_status status, const char *message) {
  return ctx ? spoil_unless_shared(ctx, skf_fail(ctx, status, "%s", message)) : status;
}

skf_status skf_context_share(skf_context *ctx, const skf_reducer *reducer) {
  if (!ctx) return SKF_INVALID_ARGUMENT;
  skf_peers joining = {0};
  skf_status status = read_reducer(ctx, reducer, &joining.reducer);
  if (status == SKF_OK) status = join_peers(ctx, &joining);
  if (status == SKF_OK) return SKF_OK;
  if (joining.reducer.release) joining.reducer.release(joining.reducer.user);
  return spoil_unless_shared(ctx, status);
}

int skf_rank(const skf_context *ctx) { return ctx && ctx->peers ? ctx->peers->reducer.rank : 0; }

int skf_rank_count(const skf_context *ctx) {
  return ctx && ctx->peers ? ctx->peers->reducer.ranks : 1;
}
