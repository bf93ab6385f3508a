/* Kernels that sum scores: see common/draw/index.h. */
#ifndef SKF_CUDA_DRAW_INDEX_CUH
#define SKF_CUDA_DRAW_INDEX_CUH

#include "common/draw.h"
#include "cuda/wrappers.cuh"

namespace skf {
namespace {

constexpr int THREADS = SKF_TILE_LEAVES, WARPS = THREADS / WARP;

/* skf_read_leaf, in 16-byte loads where the scores allow. */
__device__ __forceinline__ void read_leaf(const skf_values &scores, int64_t leaf,
                                          uint64_t (&bits)[SKF_LEAF]) {
  bool whole = (leaf + 1) * SKF_LEAF <= scores.count;
  if (!whole || scores.step != 1 || (uintptr_t)scores.data % sizeof(double2)) {
    skf_read_leaf(&scores, leaf, bits);
  } else if (scores.single) {
#pragma unroll
    for (int i = 0; i < SKF_LEAF; i += 4) {
      float4 four = __ldg(static_cast<const float4 *>(scores.data) + leaf * (SKF_LEAF / 4) + i / 4);
      bits[i] = skf_score_bits(four.x);
      bits[i + 1] = skf_score_bits(four.y);
      bits[i + 2] = skf_score_bits(four.z);
      bits[i + 3] = skf_score_bits(four.w);
    }
  } else {
#pragma unroll
    for (int i = 0; i < SKF_LEAF; i += 2) {
      double2 two =
          __ldg(static_cast<const double2 *>(scores.data) + leaf * (SKF_LEAF / 2) + i / 2);
      bits[i] = skf_score_bits(two.x);
      bits[i + 1] = skf_score_bits(two.y);
    }
  }
}

/* The sum over this thread and the block's earlier ones, and over all of them. A barrier must come
 * between two calls. */
__device__ __forceinline__ uint64_t running_sum(uint64_t value, uint64_t *total) {
  __shared__ uint64_t warp_totals[WARPS];
  int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
#pragma unroll
  for (int by = 1; by < WARP; by *= 2) {
    uint64_t earlier = __shfl_up_sync(ALL_LANES, value, by);
    if (lane >= by) value += earlier;
  }
  if (lane == WARP - 1) warp_totals[warp] = value;
  __syncthreads();
  *total = 0;
#pragma unroll
  for (int other = 0; other < WARPS; other++) {
    if (other < warp) value += warp_totals[other];
    *total += warp_totals[other];
  }
  return value;
}

/* A barrier must come between two calls. */
__device__ __forceinline__ int block_max(int value) {
  __shared__ int warp_maxima[WARPS];
#pragma unroll
  for (int flip = WARP / 2; flip; flip /= 2)
    value = max(value, __shfl_xor_sync(ALL_LANES, value, flip));
  if (threadIdx.x % WARP == 0) warp_maxima[threadIdx.x / WARP] = value;
  __syncthreads();
#pragma unroll
  for (int other : warp_maxima) value = max(value, other);
  return value;
}

/* Adds every thread's value to a 64-bit integer. */
__device__ __forceinline__ void add_up(void *sum, unsigned long long value) {
  value = warp_sum(value);
  if (threadIdx.x % WARP == 0) atomicAdd(static_cast<unsigned long long *>(sum), value);
}

/* A block takes a tile, and each thread keeps a leaf in registers. */
__global__ void __launch_bounds__(THREADS)
    sum_tiles(const __grid_constant__ skf_score_index index, skf_score_summary *summary) {
  __shared__ uint64_t ends[THREADS];
  int64_t positives = 0;
  int top_exponent = 0;
  for (int64_t tile = blockIdx.x; tile < index.tile_count; tile += gridDim.x) {
    int64_t leaf = tile * THREADS + threadIdx.x;
    uint64_t bits[SKF_LEAF], sum = 0, total;
    read_leaf(index.scores, leaf, bits);
    int exponent = 0, own_positives = 0;
#pragma unroll
    for (uint64_t score : bits) {
      exponent = max(exponent, skf_score_exponent(score));
      own_positives += score != 0;
    }
    positives += own_positives;
    exponent = block_max(exponent);
    top_exponent = max(top_exponent, exponent);
#pragma unroll
    for (uint64_t score : bits) sum += skf_quantum(score, exponent);
    index.leaf_ends[leaf] = ends[threadIdx.x] = running_sum(sum, &total);
    if (threadIdx.x == 0) index.tiles[tile] = {total, exponent};
    __syncthreads();
    index.leaf_guide[leaf] = skf_guide_entry(ends, THREADS, threadIdx.x, SKF_LEAF_GUIDE_SHIFT);
  }
  add_up(&summary->positives, positives);
  if (threadIdx.x == 0)
    atomicMax(reinterpret_cast<long long *>(&summary->top_exponent), top_exponent);
}

/* In the next three kernels, each of at most THREADS blocks takes `run` consecutive tiles. */
__device__ __forceinline__ uint64_t own_shares(const skf_score_index &index, int64_t run,
                                               int64_t exponent) {
  uint64_t sum = 0;
  int64_t end = skf_min((blockIdx.x + 1) * run, index.tile_count);
  for (int64_t tile = blockIdx.x * run + threadIdx.x; tile < end; tile += THREADS)
    sum += skf_share(index.tiles[tile], exponent);
  return sum;
}

__global__ void sum_rough_shares(const __grid_constant__ skf_score_index index, int64_t run,
                                 skf_score_summary *summary) {
  add_up(&summary->rough_total,
         own_shares(index, run, skf_rough_exponent(summary, index.tile_count)));
}

__global__ void sum_runs(const __grid_constant__ skf_score_index index, int64_t run,
                         const skf_score_summary *summary, uint64_t *run_totals) {
  uint64_t total;
  running_sum(own_shares(index, run, skf_share_exponent(summary, index.tile_count)), &total);
  if (threadIdx.x == 0) run_totals[blockIdx.x] = total;
}

__global__ void write_tile_ends(const __grid_constant__ skf_score_index index, int64_t run,
                                skf_score_summary *summary, const uint64_t *run_totals) {
  int64_t exponent = skf_share_exponent(summary, index.tile_count);
  int64_t end = skf_min((blockIdx.x + 1) * run, index.tile_count);
  uint64_t before, total;
  running_sum(threadIdx.x < blockIdx.x ? run_totals[threadIdx.x] : 0, &before);
  for (int64_t first = blockIdx.x * run; first < end; first += THREADS, before += total) {
    __syncthreads();
    int64_t tile = first + threadIdx.x;
    uint64_t sum = running_sum(tile < end ? skf_share(index.tiles[tile], exponent) : 0, &total);
    if (tile >= end) continue;
    index.tile_ends[tile] = before + sum;
    if (tile == index.tile_count - 1) summary->shares = {before + sum, exponent};
  }
}

__global__ void write_tile_guide(const __grid_constant__ skf_score_index index, int64_t buckets) {
  for (int64_t bucket = grid_thread(); bucket < buckets; bucket += grid_threads())
    index.tile_guide[bucket] =
        skf_guide_entry(index.tile_ends, index.tile_count, bucket, index.guide_shift);
}

__global__ void add_chances(skf_values scores, skf_coins coins, skf_chance_sums *sums) {
  skf_chance_sums own = {};
#pragma unroll 4
  for (int64_t at = grid_thread(); at < scores.count; at += grid_threads())
    skf_add_chance(&own, skf_chance(&coins, skf_value(&scores, at)));
  add_up(&sums->certain, own.certain);
  for (int limb = 0; limb < SKF_LIMBS; limb++) add_up(&sums->limbs[limb], own.limbs[limb]);
}

} // namespace
} // namespace skf
#endif
