/* Checks scores and builds their index, in scratch or in memory that outlives the call. */
#include "draw/distribution.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "core/arguments.h"
#include "core/matrix.h"

/* Tiles are numbered in 32 bits, and sums of chances have room for this many. */
#define MOST_SCORES (INT64_C(1) << 42)

skf_status skf_read_vector(skf_context *ctx, const char *name, const skf_matrix *given,
                           skf_matrix *vector) {
  SKF_TRY(skf_read_view(ctx, name, given, vector));
  SKF_TRY(skf_check_shape(ctx, name, *vector, vector->rows, 1, skf_real_dtype(vector->dtype)));
  return skf_check_reachable(ctx, name, *vector);
}

static skf_status refuse_entry(skf_context *ctx, skf_label label, int64_t at, double score,
                               const char *reason) {
  char place[48] = "";
  const skf_group *group = label.group;
  int64_t row = at;
  if (group) row = group->first_row + (group->blocks ? group->blocks[at] : at) * group->block_step;
  if (row != at) snprintf(place, sizeof place, ", for row %" PRId64 ",", row);
  return skf_fail(ctx, isfinite(score) ? SKF_INVALID_ARGUMENT : SKF_NON_FINITE,
                  "%s[%" PRId64 "]%s is %g, %s", label.name, at, place, isnan(score) ? NAN : score,
                  reason);
}

/* Only errors need to know where a score is, so the kernels do not keep track. */
static skf_status refuse_first(skf_label label, const skf_distribution *distribution,
                               bool (*refused)(double), const char *reason) {
  const int64_t run = 1 << 16;
  skf_context *ctx = distribution->engine->ctx;
  skf_matrix scores = distribution->scores, host;
  for (int64_t first = 0; first < scores.rows; first += run) {
    skf_mark mark = skf_scratch_mark(ctx);
    SKF_TRY(
        skf_on_host(ctx, skf_row_range(scores, first, skf_min(run, scores.rows - first)), &host));
    for (int64_t row = 0; row < host.rows; row++) {
      double score = creal(skf_get(host, row, 0));
      if (refused(score)) return refuse_entry(ctx, label, first + row, score, reason);
    }
    skf_scratch_rewind(ctx, mark);
  }
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s has changed since it was summed", label.name);
}

static bool is_bad(double score) { return !isfinite(score) || score < 0; }
static bool is_zero(double score) { return score == 0; }

skf_status skf_refuse_zero(skf_label label, const skf_distribution *distribution) {
  return refuse_first(label, distribution, is_zero,
                      "so its rows would never be drawn; set allow_zeros if they are zero, or to "
                      "accept the bias");
}

static void *take(char *storage, size_t *used, int64_t bytes) {
  void *taken = storage ? storage + *used : NULL;
  *used += skf_round_up(bytes, 256);
  return taken;
}

/* Divides the storage, or with none finds its size. Gives the scores as the engine will read them.
 */
static skf_matrix lay_out(skf_distribution *made) {
  skf_matrix scores = made->scores;
  int64_t tiles = skf_ceil_div(scores.rows, SKF_TILE), leaves = tiles * SKF_TILE_LEAVES;
  int guide_bits = skf_bit_length(tiles);
  skf_score_index *index = &made->index;
  size_t used = 0;
  index->tile_count = tiles;
  index->guide_shift = 64 - guide_bits;
  index->leaf_ends = take(made->storage, &used, leaves * sizeof *index->leaf_ends);
  index->leaf_guide = take(made->storage, &used, leaves * sizeof *index->leaf_guide);
  index->tiles = take(made->storage, &used, tiles * sizeof *index->tiles);
  index->tile_ends = take(made->storage, &used, tiles * sizeof *index->tile_ends);
  index->tile_guide = take(made->storage, &used, sizeof *index->tile_guide << guide_bits);
  if (scores.memory != made->engine->ops->memory) {
    void *copy = take(made->storage, &used, scores.rows * skf_entry_bytes(scores.dtype));
    scores = skf_view(copy, scores.rows, 1, scores.layout, scores.dtype);
    scores.memory = made->engine->ops->memory;
  }
  index->scores =
      (skf_values){scores.data, scores.rows, skf_row_step(scores), skf_is_single(scores.dtype)};
  made->bytes = used;
  return scores;
}

static skf_status begin(skf_engine *engine, const char *name, const skf_matrix *scores,
                        skf_distribution *made) {
  *made = (skf_distribution){.engine = engine};
  SKF_TRY(skf_read_vector(engine->ctx, name, scores, &made->scores));
  if (scores->rows < 1 || scores->rows > MOST_SCORES)
    return skf_fail(engine->ctx, SKF_INVALID_ARGUMENT,
                    "%s has %" PRId64 " entries, but must have from 1 to 2^42", name, scores->rows);
  lay_out(made);
  return SKF_OK;
}

/* Draws read the index at random, so with small pages each would miss the address cache too. */
static void prefer_huge_pages(const skf_distribution *made) {
  const size_t page = 2 << 20, skipped = -(uintptr_t)made->storage % page;
  if (made->engine->ops->memory == SKF_HOST && made->bytes >= skipped + page)
    madvise((char *)made->storage + skipped, (made->bytes - skipped) / page * page, MADV_HUGEPAGE);
}

static skf_status build(skf_label label, skf_distribution *made) {
  skf_context *ctx = made->engine->ctx;
  prefer_huge_pages(made);
  skf_matrix resident = lay_out(made);
  if (resident.data != made->scores.data) SKF_TRY(skf_copy(ctx, made->scores, resident));
  SKF_TRY(SKF_RUN(made->engine, index_scores, &made->index));
  if (!made->index.summary.positives && !label.may_be_zeros)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is all zeros, from entry 0 to %" PRId64,
                    label.name, resident.rows - 1);
  if (made->index.summary.top_exponent < SKF_BAD_EXPONENT) return SKF_OK;
  return refuse_first(label, made, is_bad, "but must be finite and not negative");
}

skf_status skf_prepare_vector(skf_engine *engine, skf_label label, skf_matrix vector,
                              const skf_distribution **distribution) {
  skf_distribution *made;
  SKF_TRY(skf_scratch(engine->ctx, SKF_HOST, sizeof *made, (void **)&made));
  *distribution = made;
  SKF_TRY(begin(engine, label.name, &vector, made));
  SKF_TRY(skf_scratch(engine->ctx, engine->ops->memory, made->bytes, &made->storage));
  return build(label, made);
}

skf_status skf_prepare_scores(skf_engine *engine, const char *name, skf_matrix scores,
                              const skf_distribution **distribution) {
  return skf_prepare_vector(engine, (skf_label){.name = name}, scores, distribution);
}

static skf_status create(skf_context *ctx, const skf_matrix *scores, skf_distribution *made) {
  skf_engine *engine;
  SKF_TRY(skf_choose_engine(ctx, scores && scores->memory == SKF_DEVICE, 0, 0, &engine));
  SKF_TRY(begin(engine, "scores", scores, made));
  made->storage = skf_allocate(ctx, engine->ops->memory, made->bytes);
  if (!made->storage)
    return skf_fail(ctx, SKF_OUT_OF_MEMORY, "out of memory: could not allocate %zu bytes",
                    made->bytes);
  return build((skf_label){.name = "scores"}, made);
}

skf_status skf_distribution_create(skf_context *ctx, const skf_matrix *scores,
                                   skf_distribution **distribution) {
  if (distribution) *distribution = NULL;
  SKF_TRY(skf_call_begin(ctx));
  if (!distribution) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "distribution is NULL");
  skf_distribution *made = calloc(1, sizeof *made);
  if (!made) return skf_fail(ctx, SKF_OUT_OF_MEMORY, "out of host memory");
  skf_status status = skf_call_end(ctx, create(ctx, scores, made), true);
  if (status == SKF_OK)
    *distribution = made;
  else
    skf_distribution_destroy(made);
  return status;
}

/* A garbage collector may run this from a callback, so it must not end a call that is under way. */
static void release_storage(const skf_distribution *distribution) {
  skf_context *ctx = distribution->engine->ctx;
  skf_memory memory = distribution->engine->ops->memory;
  bool visits_gpu = memory == SKF_DEVICE && !ctx->cuda_entered, capturing;
  /* The caller may have destroyed its stream by now. */
  if (visits_gpu) visits_gpu = SKF_RUN(&ctx->cuda, enter, NULL, &capturing) == SKF_OK;
  skf_release(ctx, memory, distribution->storage, distribution->bytes);
  if (visits_gpu) SKF_RUN(&ctx->cuda, leave, false);
}

void skf_distribution_destroy(skf_distribution *distribution) {
  if (distribution && distribution->storage) release_storage(distribution);
  free(distribution);
}
