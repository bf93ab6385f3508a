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

/* Called again after the factorisation, which has no registers to spare for the result. */
__device__ __forceinline__ skf_careful begin_careful(const skf_batch_job &job,
                                                     const skf_member &member) {
  return skf_careful_begin({(int)threadIdx.x, WARP}, &job, &member, dynamic_shared<double>());
}

/* Gives the careful route its triangle from the faster factorisation, which works in its spare
 * memory. Returns the number of rows used, or -1 for a member that it must read itself. */
template <class T>
__device__ __forceinline__ int fold_for(const skf_batch_job &job, const skf_member &member,
                                        LargestMemory &memory) {
  static_assert(sizeof(FoldMemory<T>) <= sizeof memory);
  auto &[work, reflector] = reinterpret_cast<FoldMemory<T> &>(memory);
  T team;
  work.take(team, job, member.index);
  Folder<T>(team, work, reflector, begin_careful(job, member).spare).fold(job);

  skf_careful careful = begin_careful(job, member);
  const double *folded = careful.spare;
  int n = careful.n;
  bool sound = true;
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
    bool zero = square == 0 && !work.nonzero[j] && (j >= n || member.ridge == 0);
    sound &= zero || skf_square_in_range(square);
  }
  __syncwarp();
  return team.all(sound) ? work.used_rows : -1;
}

template <class Data>
__device__ __forceinline__ int fold_any_width(const skf_batch_job &job, const skf_member &member,
                                              LargestMemory &memory) {
  if (member.unknowns + member.targets <= NarrowFold<Data>::WIDTH)
    return fold_for<NarrowFold<Data>>(job, member, memory);
  return fold_for<WideFold<Data>>(job, member, memory);
}

__global__ void __launch_bounds__(WARP, 12)
    solve_deficient(const __grid_constant__ skf_batch_job job, int route, int span, int) {
  __shared__ LargestMemory memory;
  __shared__ skf_member member;
  auto solve = [&](int64_t index) __attribute__((always_inline)) {
    if (threadIdx.x == 0) skf_find_member(&job, index, &member);
    __syncwarp();
    int used_rows = skf_is_single(job.a.dtype) ? fold_any_width<float>(job, member, memory)
                                               : fold_any_width<double>(job, member, memory);
    skf_careful careful = begin_careful(job, member);
    careful.used_rows = used_rows;
    careful.parts = 1; /* already so; saying it spares the compiler the complex code */
    if (used_rows >= 0)
      skf_careful_finish(&careful);
    else if (threadIdx.x == 0)
      job.statuses[index] = waiting_for(CAREFUL);
  };
  for_waiting_members<1>(job, route, span, solve);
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
