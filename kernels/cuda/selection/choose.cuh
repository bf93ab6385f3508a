/* Keeps each member's largest items: a radix select on the bits of their sizes, which are ordered
 * as the sizes are. A block takes a member. */
#ifndef SKF_CUDA_SELECTION_CHOOSE_CUH
#define SKF_CUDA_SELECTION_CHOOSE_CUH

#include "common/selection.h"
#include "cuda/wrappers.cuh"

namespace skf {
namespace {

constexpr int CHOICE_THREADS = 1024, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS;
constexpr uint64_t INFINITE_KEY = UINT64_C(0x7ff) << 52;

/* Keys whose bits from `shift` up exceed `prefix` are kept, and the first `ties` that equal it. */
struct Cutoff {
  uint64_t prefix;
  unsigned ties, equal; /* `equal` counts all the keys that equal it */
  int shift;
};

/* For the first warp: extends the prefix by the digit at which the ties run out. */
__device__ void add_digit(const unsigned *counts, Cutoff before, Cutoff *after) {
  constexpr int SHARE = DIGITS / WARP;
  int top = DIGITS - 1 - SHARE * (int)threadIdx.x;
  unsigned own = 0;
  for (int at = 0; at < SHARE; at++) own += counts[top - at];
  unsigned through = own;
  for (int by = 1; by < WARP; by *= 2) {
    unsigned earlier = __shfl_up_sync(ALL_LANES, through, by);
    if ((int)threadIdx.x >= by) through += earlier;
  }
  unsigned above = through - own;
  if (above >= before.ties || through < before.ties) return;
  while (above + counts[top] < before.ties) above += counts[top--];
  *after = {before.prefix << DIGIT_BITS | (unsigned)top, before.ties - above, counts[top],
            before.shift - DIGIT_BITS};
}

__device__ Cutoff find_cutoff(const uint64_t *keys, int64_t items, int64_t keep) {
  __shared__ unsigned counts[DIGITS];
  __shared__ Cutoff found;
  Cutoff cutoff = {0, (unsigned)keep, 0, 64};
  while (cutoff.shift && cutoff.ties != cutoff.equal) {
    for (int digit = threadIdx.x; digit < DIGITS; digit += blockDim.x) counts[digit] = 0;
    __syncthreads();
    for (int64_t item = threadIdx.x; item < items; item += blockDim.x) {
      uint64_t leading = keys[item] >> (cutoff.shift - DIGIT_BITS);
      if (leading >> DIGIT_BITS == cutoff.prefix) atomicAdd(&counts[leading % DIGITS], 1U);
    }
    __syncthreads();
    if (threadIdx.x < WARP) add_digit(counts, cutoff, &found);
    __syncthreads();
    cutoff = found;
  }
  return cutoff;
}

/* Each warp takes a stretch of the items: it counts them, and then writes them in order. */
__device__ void write_kept(const skf_choice &choice, int64_t member, const uint64_t *keys,
                           int64_t items, Cutoff cutoff) {
  __shared__ unsigned counts[CHOICE_THREADS / WARP][2];
  int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
  int64_t share = skf_round_up(skf_ceil_div(items, blockDim.x / WARP), WARP);
  int64_t first = warp * share, end = skf_min(first + share, items);
  unsigned greater = 0, equal = 0;
  for (int64_t item = first + lane; item < end; item += WARP) {
    greater += keys[item] >> cutoff.shift > cutoff.prefix;
    equal += keys[item] >> cutoff.shift == cutoff.prefix;
  }
  greater = warp_sum(greater);
  equal = warp_sum(equal);
  if (lane == 0) {
    counts[warp][0] = greater;
    counts[warp][1] = equal;
  }
  __syncthreads();
  greater = equal = 0;
  for (int earlier = 0; earlier < warp; earlier++) {
    greater += counts[earlier][0];
    equal += counts[earlier][1];
  }
  for (int64_t start = first; start < end; start += WARP) {
    bool exists = start + lane < end;
    uint64_t leading = exists ? keys[start + lane] >> cutoff.shift : 0;
    bool is_greater = leading > cutoff.prefix, is_equal = exists && leading == cutoff.prefix;
    unsigned greater_lanes = __ballot_sync(ALL_LANES, is_greater);
    unsigned equal_lanes = __ballot_sync(ALL_LANES, is_equal), before = (1U << lane) - 1;
    unsigned ties = equal + __popc(equal_lanes & before);
    if (is_greater || (is_equal && ties < cutoff.ties))
      skf_write_chosen(&choice, member,
                       greater + __popc(greater_lanes & before) + min(ties, cutoff.ties),
                       start + lane);
    greater += __popc(greater_lanes);
    equal += __popc(equal_lanes);
  }
}

/* `all_keys` has room for one member's items for each block. */
__global__ void __launch_bounds__(CHOICE_THREADS)
    choose_items(const __grid_constant__ skf_choice choice, uint64_t *all_keys) {
  int64_t items = choice.values.rows / choice.width, members = choice.values.cols / choice.joint;
  uint64_t *keys = all_keys + blockIdx.x * items;
  for (int64_t member = blockIdx.x; member < members; member += gridDim.x) {
    for (int64_t item = threadIdx.x; item < items; item += blockDim.x)
      keys[item] = __double_as_longlong(skf_item_size(&choice, member, item));
    __syncthreads();
    for (int64_t at = threadIdx.x; at * choice.width < choice.forced.length; at += blockDim.x)
      keys[skf_forced_item(&choice, member, at)] = INFINITE_KEY;
    write_kept(choice, member, keys, items, find_cutoff(keys, items, choice.keep));
    __syncthreads();
  }
}

} // namespace
} // namespace skf
#endif
