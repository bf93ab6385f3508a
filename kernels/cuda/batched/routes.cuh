/* Which kernel solves a member, and how a kernel finds its members.
 *
 * Until a member is solved, its status names the route it waits for. Routes run in the order below,
 * one kernel each, and a route that cannot vouch for a member passes it to a later one. */
#ifndef SKF_CUDA_BATCHED_ROUTES_CUH
#define SKF_CUDA_BATCHED_ROUTES_CUH

#include "cuda/wrappers.cuh"

#define SKF_TEAM_SYNC() __syncwarp()
#include "common/batch_careful.h"

namespace skf {
namespace {

constexpr int GRAM_CLASSES = 4, HOUSEHOLDER_CLASSES = 6;

enum Route {
  GRAM = 0,                                      /* one for each class of width */
  HOUSEHOLDER = GRAM + GRAM_CLASSES,             /* likewise */
  DEFICIENT = HOUSEHOLDER + HOUSEHOLDER_CLASSES, /* a fast factor, then the careful rank rule */
  CAREFUL
};

SKF_FUNCTION int waiting_for(int route) { return SKF_MEMBER_FLAGGED - route; }

/* The most columns of A and B together in each class. */
SKF_FUNCTION constexpr int gram_width(int size) { return 8 + (8 << size); }
SKF_FUNCTION constexpr int householder_width(int size) { return size ? 5 << size : 6; }

/* The first two Householder classes give a member 4 and 8 lanes, so they take only short members,
 * with a lane for each unknown. */
constexpr int NARROW_CLASSES = 2, NARROW_ROWS = 128;
/* Up to this many rows a Gram matrix saves nothing. */
constexpr int SHORT_ROWS = 32;
/* Refinement reads a member once for each right-hand side. */
constexpr int GRAM_TARGETS = 4;

SKF_FUNCTION int householder_route(int rows, int n, int k) {
  int size = rows > NARROW_ROWS || n > 8 ? NARROW_CLASSES : n > 4;
  while (n + k > householder_width(size)) size++;
  return HOUSEHOLDER + size;
}

/* By the member's own size, so that its bits do not depend on its neighbours. */
SKF_FUNCTION int first_route(int rows, int n, int k, bool gram_allowed) {
  int plain = householder_route(rows, n, k);
  if (!gram_allowed || rows <= SHORT_ROWS || plain < HOUSEHOLDER + NARROW_CLASSES) return plain;
  for (int size = 0; size < GRAM_CLASSES; size++)
    if (n + k <= gram_width(size)) return GRAM + size;
  return plain;
}

/* The careful route reads slowly, so real members are factored for it, if their triangle fits its
 * spare memory. */
constexpr int DEFICIENT_WIDTH = 80;
SKF_FUNCTION int last_route(int n, int k, skf_dtype dtype) {
  bool fits = n + k <= DEFICIENT_WIDTH && (n + k) * (n + k + 1) / 2 <= skf_careful_spare(n, k);
  return fits && !skf_is_complex(dtype) ? DEFICIENT : CAREFUL;
}

/* Calls solve(index) for the members that wait for `route`, in blocks of one warp that each look at
 * `span` <= 32 members at a time. The warp is split into TEAMS, and an idle team's index is -1. */
template <int TEAMS, class Solve>
__device__ __forceinline__ void for_waiting_members(const skf_batch_job &job, int route, int span,
                                                    Solve solve) {
  int lane = threadIdx.x, team = lane / (WARP / TEAMS);
  for (int64_t first = (int64_t)blockIdx.x * span; first < job.count;
       first += (int64_t)gridDim.x * span) {
    bool exists = lane < span && first + lane < job.count;
    unsigned waiting =
        __ballot_sync(ALL_LANES, exists && job.statuses[first + lane] == waiting_for(route));
    while (waiting) {
      unsigned own = 0;
#pragma unroll
      for (int turn = 0; turn < TEAMS; turn++) {
        if (turn == team) own = waiting;
        waiting &= waiting - 1;
      }
      __syncwarp();
      solve(own ? first + __ffs(own) - 1 : -1);
    }
  }
}

} // namespace
} // namespace skf
#endif
