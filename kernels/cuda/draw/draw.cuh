/* Kernels that draw one group, for all replicates: see common/draw.h. */
#ifndef SKF_CUDA_DRAW_DRAW_CUH
#define SKF_CUDA_DRAW_DRAW_CUH

#include "cuda/draw/index.cuh"

namespace skf {
namespace {

__device__ __forceinline__ void random_bits(const skf_draw_job &job, int64_t replicate,
                                            int64_t index, uint64_t &first, uint64_t &second) {
  uint4 words =
      random_words(job.seed, index, (uint32_t)(job.first_replicate + replicate), job.group.purpose);
  first = skf_join_words(words.x, words.y);
  second = skf_join_words(words.z, words.w);
}

/* A thread takes a draw. Only its leaf's end and its leaf's scores lie beyond the cache. */
__global__ void __launch_bounds__(THREADS) draw_outcomes(const __grid_constant__ skf_draw_job job) {
  const skf_score_index *index = &job.group.index;
  int64_t count = job.group.count;
  for (int64_t at = grid_thread(); at < job.replicates * count; at += grid_threads()) {
    int64_t replicate = at / count, number = at - replicate * count;
    skf_search search;
    random_bits(job, replicate, number, search.tile_bits, search.leaf_bits);
    if (!index->scores.data) {
      skf_write_unscored(&job, replicate, number, search.tile_bits, search.leaf_bits);
      continue;
    }
    skf_find_tile(index, &search);
    skf_narrow_leaves(index, &search);
    skf_find_leaf(index, &search);
    uint64_t bits[SKF_LEAF];
    read_leaf(index->scores, search.leaf, bits);
    skf_write_found(&job, replicate, number, &search, bits);
  }
}

/* A thread takes one part of one replicate. */
__global__ void __launch_bounds__(THREADS, 4) toss_coins(const __grid_constant__ skf_draw_job job) {
  skf_jump_table jumps;
  for (int64_t task = grid_thread(); task < job.replicates * job.parts; task += grid_threads()) {
    skf_toss toss = skf_toss_begin(&job, task);
    while (toss.walk.at < toss.walk.end) {
      uint64_t jump_bits, coin_bits;
      random_bits(job, toss.replicate, toss.walk.at, jump_bits, coin_bits);
      skf_toss_step(&job, &toss, jumps, jump_bits, coin_bits);
    }
    skf_toss_end(&job, &toss);
  }
}

} // namespace
} // namespace skf
#endif
