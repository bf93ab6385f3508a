/* The members that no fast route vouches for. A team is a warp. */
#ifndef SKF_CUDA_BATCHED_CAREFUL_CUH
#define SKF_CUDA_BATCHED_CAREFUL_CUH

#include "cuda/batched/householder.cuh"

namespace skf {
namespace {

template <class Data> using NarrowFold = Team<Data, double, 4, 8, 5, 8>;
template <class Data> using WideFold = Team<Data, double, 2, 16, 5, 8>;
static_assert(WideFold<double>::WIDTH == DEFICIENT_WIDTH);

template <class T> struct FoldMemory {
  Workspace<T> work;
  typename Folder<T>::Reflector reflector;
};
using LargestMemory = FoldMemory<WideFold<double>>;

/* Gives the careful route its triangle from the faster factorisation, which works in its spare
 * memory. False for a member that it must read itself. */
template <class T>
__device__ __forceinline__ bool fold_for(skf_careful &careful, const skf_batch_job &job,
                                         LargestMemory &memory) {
  static_assert(sizeof(FoldMemory<T>) <= sizeof memory);
  auto &[work, reflector] = reinterpret_cast<FoldMemory<T> &>(memory);
  T team;
  work.take(team, job, careful.member->index);
  const double *folded = careful.spare;
  Folder<T>(team, work, reflector, careful.spare).fold(job);

  int n = careful.n;
  bool sound = work.used_rows >= 0;
#pragma unroll 1
  for (int j = team.lane(); j < work.width; j += WARP) {
    double square = j < n ? 0 : folded[packed(j, j)];
    if (j >= n) careful.squares[j - n] = square;
#pragma unroll 1
    for (int i = 0; i < n; i++) {
      double entry = i <= j ? folded[packed(i, j)] : 0;
      *skf_careful_at(&careful, careful.triangle, i, j) = entry;
      square += entry * entry;
    }
    bool zero = square == 0 && !work.nonzero[j] && (j >= n || work.member.ridge == 0);
    sound &= zero || skf_square_in_range(square);
  }
  careful.used_rows = work.used_rows;
  __syncwarp();
  return team.all(sound);
}

template <class Data>
__device__ __forceinline__ bool fold_any_width(skf_careful &careful, const skf_batch_job &job,
                                               LargestMemory &memory) {
  if (careful.n + careful.k <= NarrowFold<Data>::WIDTH)
    return fold_for<NarrowFold<Data>>(careful, job, memory);
  return fold_for<WideFold<Data>>(careful, job, memory);
}

__global__ void __launch_bounds__(WARP, 12)
    solve_deficient(const __grid_constant__ skf_batch_job job, int route, int span, int) {
  __shared__ LargestMemory memory;
  for_waiting_members<1>(job, route, span, [&](int64_t index) {
    skf_member member;
    skf_find_member(&job, index, &member);
    skf_careful careful =
        skf_careful_begin({(int)threadIdx.x, WARP}, &job, &member, dynamic_shared<double>());
    careful.parts = 1; /* already so; saying it spares the compiler the complex code */
    if (skf_is_single(job.a.dtype) ? fold_any_width<float>(careful, job, memory)
                                   : fold_any_width<double>(careful, job, memory))
      skf_careful_finish(&careful);
    else if (threadIdx.x == 0)
      job.statuses[index] = waiting_for(CAREFUL);
  });
}

__global__ void __launch_bounds__(WARP, 12)
    solve_carefully(const __grid_constant__ skf_batch_job job, int route, int span, int) {
  for_waiting_members<1>(job, route, span, [&](int64_t index) {
    skf_team team = {(int)threadIdx.x, WARP};
    skf_member member;
    int status = skf_find_member(&job, index, &member);
    if (status == SKF_OK)
      skf_careful_solve(team, &job, &member, dynamic_shared<double>());
    else
      skf_fail_member(team, &job, &member, status);
  });
}

} // namespace
} // namespace skf
#endif
