/* Lays out the replicates of a design, and has the engine draw each group. */
#include "draw/draw.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/arguments.h"
#include "core/matrix.h"
#include "core/peers.h"
#include "draw/distribution.h"
#include "draw/groups.h"
#include "draw/shared_design.h"
#include "draw/slice.h"

/* Parts of a Bernoulli group, over all replicates, that keep an engine busy. */
enum { HOST_TASKS = 1 << 10, DEVICE_TASKS = 1 << 16 };

typedef struct {
  const skf_sampler *sampler;
  skf_context *ctx;
  skf_memory memory;
  int64_t replicates;
  skf_draw_job *jobs; /* one for each group */
  int64_t stride;     /* rows in a replicate or, if ragged, parts */
  int64_t *places;    /* if ragged, on the host: where each part starts, and then the total */
} layout;

static void cut_into_parts(const layout *laid, skf_draw_job *job) {
  int64_t tasks = laid->memory == SKF_HOST ? HOST_TASKS : DEVICE_TASKS;
  int64_t segment = INT64_C(1) << job->group.coins.segment_bits;
  int64_t outcomes = skf_max(job->group.outcomes, 1);
  int64_t wanted = skf_max(tasks / skf_max(laid->replicates, 1), 1);
  job->part_outcomes = skf_max(skf_round_up(skf_ceil_div(outcomes, wanted), segment), segment);
  job->parts = skf_ceil_div(outcomes, job->part_outcomes);
}

static skf_status make_jobs(layout *laid, uint64_t seed, int64_t first) {
  const skf_sampler *sampler = laid->sampler;
  SKF_TRY(
      skf_scratch(laid->ctx, SKF_HOST, sampler->count * sizeof *laid->jobs, (void **)&laid->jobs));
  for (int64_t at = 0; at < sampler->count; at++) {
    skf_draw_job *job = &laid->jobs[at];
    *job = (skf_draw_job){.group = sampler->prepared[at],
                          .groups = sampler->resident,
                          .seed = seed,
                          .first_replicate = first,
                          .replicates = laid->replicates,
                          .parts = 1,
                          .offset = laid->stride};
    if (job->group.rule == SKF_RULE_BERNOULLI) cut_into_parts(laid, job);
    laid->stride += sampler->ragged ? job->parts : job->group.count * job->group.block_rows;
  }
  for (int64_t at = 0; at < sampler->count; at++) laid->jobs[at].stride = laid->stride;
  return SKF_OK;
}

/* Tosses the coins once just to count them, and turns the lengths of the parts into their starts.
 */
static skf_status place_parts(layout *laid) {
  const skf_sampler *sampler = laid->sampler;
  skf_matrix resident, host;
  SKF_TRY(skf_scratch_matrix(laid->ctx, laid->memory, laid->replicates * laid->stride + 1, 1,
                             SKF_FLOAT64, &resident));
  for (int64_t at = 0; at < sampler->count; at++) {
    laid->jobs[at].places = resident.data;
    if (laid->jobs[at].group.rule == SKF_RULE_BERNOULLI)
      SKF_TRY(SKF_RUN(sampler->engine, draw, &laid->jobs[at]));
  }
  SKF_TRY(skf_on_host(laid->ctx, resident, &host));
  int64_t *place = laid->places = host.data, total = 0;
  for (int64_t replicate = 0; replicate < laid->replicates; replicate++)
    for (const skf_draw_job *job = laid->jobs; job < laid->jobs + sampler->count; job++)
      for (int64_t part = 0; part < job->parts; part++) {
        const skf_draw_group *group = &job->group;
        int64_t length =
            group->rule == SKF_RULE_BERNOULLI ? *place : group->count * group->block_rows;
        *place++ = total;
        total += length;
      }
  *place = total;
  return host.data == resident.data ? SKF_OK : skf_copy(laid->ctx, host, resident);
}

/* Group 0 of the replicate after the last starts at the total. */
static int64_t start_of(const layout *laid, int64_t replicate, int64_t group) {
  int64_t at = replicate * laid->stride + laid->jobs[group].offset;
  return laid->places ? laid->places[at] : at;
}

/* The starts of the first `groups` groups of each replicate, and the total. */
static skf_status write_starts(const layout *laid, int64_t groups, int64_t *to, skf_memory memory) {
  if (!to) return SKF_OK;
  int64_t count = laid->replicates * groups + 1, *starts = to;
  if (memory != SKF_HOST)
    SKF_TRY(skf_scratch(laid->ctx, SKF_HOST, count * sizeof *starts, (void **)&starts));
  for (int64_t at = 0; at < count; at++) starts[at] = start_of(laid, at / groups, at % groups);
  if (memory == SKF_HOST) return SKF_OK;
  return skf_copy(laid->ctx, skf_word_view(starts, count, SKF_HOST),
                  skf_word_view(to, count, memory));
}

static skf_matrix weights_view(const skf_sample *sample, int64_t count) {
  skf_matrix view = skf_word_view(sample->weights, count, sample->memory);
  view.dtype = skf_real_dtype(sample->dtype);
  return view;
}

/* Moves the rows, and the weights if wanted, to the engine's scratch. */
static skf_status take_scratch(const layout *laid, int64_t total, bool weighted,
                               skf_sample *sample) {
  sample->capacity = total;
  sample->memory = laid->memory;
  SKF_TRY(skf_scratch(laid->ctx, laid->memory, total * sizeof(int64_t), (void **)&sample->rows));
  if (!weighted) return SKF_OK;
  return skf_scratch(laid->ctx, laid->memory,
                     total * skf_entry_bytes(skf_real_dtype(sample->dtype)), &sample->weights);
}

static skf_status write_rows(const layout *laid, int64_t total, const skf_sample *sample) {
  skf_sample written = *sample;
  bool staged = sample->memory != laid->memory;
  if (staged) SKF_TRY(take_scratch(laid, total, sample->weights, &written));
  for (skf_draw_job *job = laid->jobs; job < laid->jobs + laid->sampler->count; job++) {
    job->rows = written.rows;
    job->weights = written.weights;
    job->single = skf_is_single(sample->dtype);
    SKF_TRY(SKF_RUN(laid->sampler->engine, draw, job));
  }
  const skf_distribution *distribution = laid->sampler->groups[0].distribution;
  if (distribution && distribution->slice.sliced)
    SKF_TRY(skf_join_slices(laid->sampler, skf_word_view(written.rows, total, written.memory),
                            weights_view(&written, total)));
  if (!staged) return SKF_OK;
  if (sample->weights)
    SKF_TRY(skf_copy(laid->ctx, weights_view(&written, total), weights_view(sample, total)));
  return skf_copy(laid->ctx, skf_word_view(written.rows, total, written.memory),
                  skf_word_view(sample->rows, total, sample->memory));
}

static skf_status check_replicates(const skf_sampler *sampler, int64_t first, int64_t count) {
  skf_context *ctx = sampler->engine->ctx;
  int64_t rows;
  SKF_TRY(skf_most_rows(ctx, sampler, count, &rows));
  if (first >= 0 && first <= (INT64_C(1) << 32) - count) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                  "%" PRId64 " replicates from number %" PRId64 " do not lie between 0 and 2^32",
                  count, first);
}

skf_status skf_draw_into(const skf_sampler *sampler, uint64_t seed, int64_t first, int64_t count,
                         skf_sample sample, skf_row_lists *lists) {
  SKF_TRY(check_replicates(sampler, first, count));
  skf_engine *engine = sampler->engine;
  layout laid = {sampler, engine->ctx, engine->ops->memory, .replicates = count};
  SKF_TRY(make_jobs(&laid, seed, first));
  if (sampler->ragged) SKF_TRY(place_parts(&laid));
  int64_t total = start_of(&laid, count, 0), longest = sampler->ragged ? 0 : laid.stride;
  for (int64_t replicate = 0; sampler->ragged && replicate < count; replicate++)
    longest = skf_max(longest, start_of(&laid, replicate + 1, 0) - start_of(&laid, replicate, 0));

  if (!sample.rows) SKF_TRY(take_scratch(&laid, total, true, &sample));
  if (sampler->ragged && !sample.starts)
    SKF_TRY(skf_scratch(laid.ctx, sample.memory, (count + 1) * sizeof(int64_t),
                        (void **)&sample.starts));
  if (total > sample.capacity)
    return skf_fail(laid.ctx, SKF_INVALID_ARGUMENT,
                    "the sample has room for %" PRId64 " rows, but the draw has %" PRId64,
                    sample.capacity, total);
  SKF_TRY(write_rows(&laid, total, &sample));
  SKF_TRY(write_starts(&laid, 1, sample.starts, sample.memory));
  SKF_TRY(write_starts(&laid, sampler->count, sample.group_starts, sample.memory));
  *lists = (skf_row_lists){sample.rows, sample.weights, sampler->ragged ? sample.starts : NULL,
                           longest, total};
  return SKF_OK;
}

skf_status skf_draw_lists(const skf_sampler *sampler, uint64_t seed, int64_t first, int64_t count,
                          skf_dtype dtype, skf_row_lists *lists) {
  return skf_draw_into(sampler, seed, first, count, (skf_sample){.dtype = dtype}, lists);
}

/* The sample's arrays must be sound views, apart from each other and from the design's vectors. */
static skf_status check_arrays(const skf_sampler *sampler, const skf_sample *sample,
                               int64_t replicates) {
  static const char *const names[] = {"rows", "weights", "starts", "group_starts"};
  skf_context *ctx = sampler->engine->ctx;
  if (!sample->rows) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the sample's rows are NULL");
  if (sampler->ragged && !sample->starts)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "a Bernoulli draw needs the sample's starts");
  const skf_matrix given[] = {
      skf_word_view(sample->rows, sample->capacity, sample->memory),
      weights_view(sample, sample->capacity),
      skf_word_view(sample->starts, replicates + 1, sample->memory),
      skf_word_view(sample->group_starts, replicates * sampler->count + 1, sample->memory)};
  for (int array = 0; array < 4; array++) {
    if (!given[array].data) continue;
    skf_matrix view;
    SKF_TRY(skf_read_vector(ctx, names[array], &given[array], &view));
    bool overlaps = false;
    for (int other = 0; other < array; other++) overlaps |= skf_views_overlap(view, given[other]);
    for (const skf_group *group = sampler->groups; group < sampler->groups + sampler->count;
         group++)
      overlaps |= skf_views_overlap(view, group->measure) ||
                  (group->distribution && skf_views_overlap(view, group->distribution->scores));
    if (overlaps)
      return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                      "%s overlaps another array of the sample or design", names[array]);
  }
  return SKF_OK;
}

static skf_status draw(skf_context *ctx, const skf_design *design,
                       const skf_draw_options *given_options, const skf_sample *given_sample,
                       skf_row_lists *lists) {
  skf_draw_options options;
  skf_sample sample;
  SKF_TRY(skf_read_options(ctx, "skf_draw_options", given_options, &options, sizeof options));
  SKF_TRY(skf_read_options(ctx, "skf_sample", given_sample, &sample, sizeof sample));
  if ((unsigned)sample.dtype > SKF_COMPLEX64)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the sample has an unknown dtype");
  if (sample.memory == SKF_PINNED) sample.memory = SKF_HOST;
  int64_t replicates = options.replicates ? options.replicates : 1;
  skf_engine *engine;
  SKF_TRY(skf_choose_engine(ctx, sample.memory == SKF_DEVICE || skf_design_on_device(design), 0, 0,
                            &engine));
  char terms[128] = "";
  if (ctx->peers)
    snprintf(terms, sizeof terms,
             "the call skf_draw; seed %" PRIu64 "; replicates %" PRId64 " from %" PRId64,
             options.seed, replicates, options.first_replicate);
  SKF_TRY(skf_join_design(ctx, engine, terms, &design));
  skf_sampler sampler;
  SKF_TRY(skf_prepare_design(engine, design, &sampler));
  SKF_TRY(check_replicates(&sampler, options.first_replicate, replicates));
  SKF_TRY(check_arrays(&sampler, &sample, replicates));
  return skf_draw_into(&sampler, options.seed, options.first_replicate, replicates, sample, lists);
}

skf_status skf_draw(skf_context *ctx, const skf_design *design, const skf_draw_options *options,
                    const skf_sample *sample, skf_row_lists *lists) {
  SKF_TRY(skf_collective_begin(ctx));
  skf_row_lists unwanted;
  return skf_collective_end(ctx, draw(ctx, design, options, sample, lists ? lists : &unwanted));
}
