/* A draw picks a tile of scores by its share, and then a score within it (see common/draw/index.h).
 * Each tile goes to the rank that has its last score. That rank indexes its tiles between two empty
 * ones, which it gives the shares of all earlier and all later ranks. Every rank then makes every
 * draw with the usual kernels, and keeps those that land in its own tiles. */
#include "draw/slice.h"

#include <string.h>

#include "core/matrix.h"
#include "core/peers.h"
#include "draw/distribution.h"
#include "draw/sketch.h"

/* The scores so far of the tile that is still open; the rest are zeros. */
typedef struct {
  int64_t tile;
  double scores[SKF_TILE];
} open_tile;
_Static_assert(sizeof(open_tile) <= SKF_LONGEST_SCAN, "a tile must fit in a scan");

static void merge_open_tiles(void *state, const void *earlier_record, void *later_record) {
  (void)state;
  const open_tile *earlier = earlier_record;
  open_tile *later = later_record;
  if (earlier->tile != later->tile) return;
  for (int i = 0; i < SKF_TILE; i++) later->scores[i] += earlier->scores[i];
}

/* Gives the scores that earlier ranks hold of the tile in which this rank starts. */
static skf_status pass_on_open_tile(skf_context *ctx, skf_matrix own, int64_t first,
                                    skf_matrix *received) {
  int64_t end = first + own.rows, count = skf_min(end % SKF_TILE, own.rows);
  open_tile *record;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, sizeof *record, (void **)&record));
  memset(record, 0, sizeof *record);
  record->tile = end / SKF_TILE;
  skf_matrix all = skf_view(record->scores, SKF_TILE, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64), tail;
  if (count) {
    SKF_TRY(skf_on_host(ctx, skf_row_range(own, own.rows - count, count), &tail));
    SKF_TRY(skf_store(ctx, tail, skf_row_range(all, end % SKF_TILE - count, count)));
  }
  *received = skf_row_range(all, 0, first % SKF_TILE);
  return skf_peers_scan(ctx, "a tile of scores", record, sizeof *record, merge_open_tiles, NULL);
}

/* This rank's `count` scores in double precision, with a tile of zeros before and after. */
static skf_status pad_scores(skf_engine *engine, skf_matrix received, skf_matrix own, int64_t count,
                             skf_matrix *padded) {
  skf_context *ctx = engine->ctx;
  SKF_TRY(skf_scratch_matrix(ctx, engine->ops->memory,
                             (skf_ceil_div(count, SKF_TILE) + 2) * SKF_TILE, 1, SKF_FLOAT64,
                             padded));
  SKF_TRY(skf_clear_sketch(engine, *padded));
  if (!count) return SKF_OK;
  SKF_TRY(skf_copy(ctx, received, skf_row_range(*padded, SKF_TILE, received.rows)));
  skf_rows rest;
  SKF_TRY(skf_in_memory(ctx, padded->memory, skf_row_range(own, 0, count - received.rows), &own));
  rest = (skf_rows){.a = own, .b = skf_col_range(own, 0, 0)};
  return SKF_RUN(engine, pack, &rest, NULL, NULL,
                 skf_row_range(*padded, SKF_TILE + received.rows, own.rows));
}

/* Writes the running sums of the shares, and gives the last. The empty tiles add nothing. */
static uint64_t sum_shares(const skf_score_tile *tiles, int64_t count, int64_t exponent,
                           uint64_t *ends) {
  uint64_t total = 0;
  for (int64_t tile = 0; tile < count; tile++)
    ends[tile] = total += tiles[tile].total ? skf_share(tiles[tile], exponent) : 0;
  return total;
}

/* Redoes the top level of the index as if for `all_tiles`, by the steps of index_scores. */
static skf_status share_out(skf_distribution *made, int64_t all_tiles) {
  skf_context *ctx = made->engine->ctx;
  skf_memory memory = made->engine->ops->memory;
  skf_score_index *index = &made->index;
  skf_score_summary *summary = &index->summary;
  int64_t count = index->tile_count, buckets = INT64_C(1) << (64 - index->guide_shift), before;
  skf_matrix tiles;
  uint64_t *ends;
  uint32_t *guide;
  SKF_TRY(skf_on_host(ctx, skf_word_view(index->tiles, 2 * count, memory), &tiles));
  SKF_TRY(skf_scratch(ctx, SKF_HOST, count * sizeof *ends, (void **)&ends));
  SKF_TRY(skf_scratch(ctx, SKF_HOST, buckets * sizeof *guide, (void **)&guide));

  skf_tally tally = {.sum = summary->positives, .largest = summary->top_exponent};
  SKF_TRY(skf_peers_tally(ctx, "the largest score", &tally));
  *summary = (skf_score_summary){.positives = (int64_t)tally.sum, .top_exponent = tally.largest};
  tally.sum = sum_shares(tiles.data, count, skf_rough_exponent(summary, all_tiles), ends);
  SKF_TRY(skf_peers_tally(ctx, "a rough sum of scores", &tally));
  summary->rough_total = tally.sum;
  summary->shares.exponent = skf_share_exponent(summary, all_tiles);
  tally.sum = sum_shares(tiles.data, count, summary->shares.exponent, ends);
  SKF_TRY(skf_peers_place(ctx, "a sum of scores", &tally, &before));

  for (int64_t tile = 0; tile < count; tile++) ends[tile] += (uint64_t)before;
  ends[count - 1] = summary->shares.total = tally.sum;
  for (int64_t bucket = 0; bucket < buckets; bucket++)
    guide[bucket] = skf_guide_entry(ends, count, bucket, index->guide_shift);
  SKF_TRY(skf_copy(ctx, skf_word_view(ends, count, SKF_HOST),
                   skf_word_view(index->tile_ends, count, memory)));
  return skf_copy(ctx, skf_word_view(guide, buckets / 2, SKF_HOST),
                  skf_word_view(index->tile_guide, buckets / 2, memory));
}

skf_status skf_slice_scores(skf_engine *engine, skf_matrix own, int64_t first, int64_t total,
                            const skf_distribution **slice) {
  int64_t start = first - first % SKF_TILE, end = first + own.rows;
  if (end < total || !own.rows) end -= end % SKF_TILE;
  skf_matrix received, padded;
  SKF_TRY(pass_on_open_tile(engine->ctx, own, first, &received));
  SKF_TRY(pad_scores(engine, received, own, end - start, &padded));
  SKF_TRY(skf_prepare_vector(engine, (skf_label){"scores", .may_be_zeros = true}, padded, slice));
  skf_distribution *made = (skf_distribution *)*slice;
  made->scores = (skf_matrix){.rows = total, .cols = 1};
  made->slice = (skf_score_slice){.sliced = true, .first = start, .count = end - start};
  SKF_TRY(share_out(made, skf_ceil_div(total, SKF_TILE)));
  if (!made->index.summary.positives) *slice = NULL;
  return SKF_OK;
}

skf_status skf_join_slices(const skf_sampler *sampler, skf_matrix rows, skf_matrix weights) {
  skf_context *ctx = sampler->engine->ctx;
  const skf_group *group = sampler->groups;
  skf_score_slice slice = group->distribution->slice;
  skf_matrix host[2] = {rows, weights};
  SKF_TRY(skf_on_host(ctx, rows, &host[0]));
  if (weights.data) SKF_TRY(skf_on_host(ctx, weights, &host[1]));
  int64_t *drawn = host[0].data;
  for (int64_t block = 0; block < rows.rows; block += group->block_rows) {
    int64_t outcome = (drawn[block] - group->first_row) / group->block_step - SKF_TILE;
    bool own = outcome >= 0 && outcome < slice.count;
    for (int64_t at = block; at < block + group->block_rows; at++) {
      drawn[at] = own ? drawn[at] + (slice.first - SKF_TILE) * group->block_step : 0;
      if (!own && weights.data) skf_set(host[1], at, 0, 0);
    }
  }
  SKF_TRY(skf_peers_combine(ctx, "drawn rows", SKF_COMBINE_FILL, host, 2));
  if (rows.memory == SKF_HOST) return SKF_OK;
  if (weights.data) SKF_TRY(skf_copy(ctx, host[1], weights));
  return skf_copy(ctx, host[0], rows);
}
