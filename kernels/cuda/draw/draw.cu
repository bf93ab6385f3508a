/* Launches the kernels that sum scores and draw from them. */
#include "cuda/draw/draw.h"

#include "cuda/draw/draw.cuh"
#include "cuda/transfer.h"

namespace skf {
namespace {

/* For sums that kernels add to. */
template <class Sums> skf_status zeroed_scratch(skf_device_state *state, Sums **sums) {
  SKF_TRY(scratch(state, 1, sums));
  SKF_CUDA_TRY(cudaMemsetAsync(*sums, 0, sizeof(Sums), state->stream));
  return SKF_OK;
}

template <class Sums> skf_status fetch(skf_device_state *state, const Sums *from, Sums *to) {
  const int64_t words = sizeof(Sums) / sizeof(uint64_t);
  return copy(state, dense_view(from, words, 1, SKF_FLOAT64, SKF_DEVICE),
              dense_view(to, words, 1, SKF_FLOAT64, SKF_HOST));
}

/* For a kernel that strides over `blocks` of work: no more of them than run at once. */
template <class... Parameters, class... Arguments>
skf_status launch_one_wave(skf_device_state *state, void (*kernel)(Parameters...), int64_t blocks,
                           const Arguments &...arguments) {
  int resident = 0;
  SKF_TRY(resident_blocks(state, kernel, THREADS, 0, &resident));
  return launch(state, kernel, (unsigned)skf_min(blocks, resident), THREADS, 0, arguments...);
}

} // namespace

skf_status index_scores(skf_device_state *state, skf_score_index *index) {
  ScratchScope scope(state);
  skf_score_summary *summary = nullptr;
  uint64_t *run_totals = nullptr;
  SKF_TRY(zeroed_scratch(state, &summary));
  SKF_TRY(scratch(state, THREADS, &run_totals));
  SKF_TRY(launch_one_wave(state, sum_tiles, index->tile_count, *index, summary));

  int64_t run = index->tile_count / skf_min(state->processors, THREADS) + 1;
  auto runs = (unsigned)((index->tile_count - 1) / run + 1);
  SKF_TRY(launch(state, sum_rough_shares, runs, THREADS, 0, *index, run, summary));
  SKF_TRY(launch(state, sum_runs, runs, THREADS, 0, *index, run, summary, run_totals));
  SKF_TRY(launch(state, write_tile_ends, runs, THREADS, 0, *index, run, summary, run_totals));

  int64_t buckets = INT64_C(1) << (64 - index->guide_shift);
  SKF_TRY(launch(state, write_tile_guide, striding_grid(state, buckets, THREADS), THREADS, 0,
                 *index, buckets));
  return fetch(state, summary, &index->summary);
}

skf_status sum_chances(skf_device_state *state, const skf_values *scores, const skf_coins *coins,
                       skf_chance_sums *sums) {
  ScratchScope scope(state);
  skf_chance_sums *found = nullptr;
  SKF_TRY(zeroed_scratch(state, &found));
  SKF_TRY(launch_one_wave(state, add_chances, skf_ceil_div(scores->count, SKF_TILE), *scores,
                          *coins, found));
  return fetch(state, found, sums);
}

skf_status draw(skf_device_state *state, const skf_draw_job *job) {
  bool coins = job->group.rule == SKF_RULE_BERNOULLI;
  int64_t tasks = job->replicates * (coins ? job->parts : job->group.count);
  return launch_one_wave(state, coins ? toss_coins : draw_outcomes, skf_ceil_div(tasks, THREADS),
                         *job);
}

} // namespace skf
