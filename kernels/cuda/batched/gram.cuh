/* Real members by their Gram matrix, summed in double on the tensor cores, and its Cholesky factor.
 * A team is a warp, laid out as the operands of mma_16x8x4 are. */
#ifndef SKF_CUDA_BATCHED_GRAM_CUH
#define SKF_CUDA_BATCHED_GRAM_CUH

#include "cuda/batched/answer.cuh"

namespace skf {
namespace {

template <class Data, int SIZE>
using GramTeam = Team < Data,
      double, 4, 8, gram_width(SIZE) / 8, SIZE == 0 ? 8 : SIZE<3 ? 4 : 2>;

/* Repeated values bias a long sum, so registers take only this many rows before they are added to
 * the triangle. */
constexpr int RUN_ROWS = 64;

/* Adds to the triangle the TILES x 16 rows of [A B]^T [A B] from column `first` on. */
template <class T, int TILES, int SLOTS>
__device__ __forceinline__ void sum_products(T team, const skf_batch_job &job, Workspace<T> &work,
                                             int first, double *triangle) {
  Reader<T, SLOTS> reader(team, job, work, first);
  int rows = T::most(work.rows), width = work.width;
#pragma unroll 1
  for (int run = 0; run < rows; run += RUN_ROWS) {
    double sums[TILES][SLOTS][4] = {};
#pragma unroll 1
    for (int top = run; top < min(run + RUN_ROWS, rows); top += T::ROW_LANES * T::ROWS) {
      double chunk[SLOTS][T::ROWS];
      reader.read(top, chunk);
#pragma unroll
      for (int i = 0; i < T::ROWS; i++)
#pragma unroll
        for (int tile = 0; tile < TILES; tile++)
#pragma unroll
          for (int slot = 2 * tile; slot < SLOTS; slot++)
            mma_16x8x4(sums[tile][slot], chunk[2 * tile][i],
                       2 * tile + 1 < SLOTS ? chunk[2 * tile + 1][i] : 0, chunk[slot][i]);
    }
#pragma unroll
    for (int across = 0; across < 2 * SLOTS; across++) {
      int slot = across / 2, j = first + 8 * slot + 2 * team.row_lane() + across % 2;
#pragma unroll
      for (int down = 0; down < 2 * TILES; down++) {
        int i = reader.column(down);
        if (j < width && (down < slot || (down == slot && i <= j)))
          triangle[packed(i, j)] += sums[down / 2][slot][2 * (down % 2) + across % 2];
      }
    }
  }
  if (first == 0) reader.report();
}

/* Replaces the first n rows of the triangle by those of its Cholesky factor, PANEL at a time and a
 * column to a lane. A pivot of zero gives a row of zeros, and a negative one gives NaN. */
__device__ __forceinline__ void factor_gram(int lane, double *triangle, int n, int width) {
  constexpr int PANEL = 4;
#pragma unroll 1
  for (int top = 0; top < n; top += PANEL) {
    const double *above[PANEL];
#pragma unroll
    for (int p = 0; p < PANEL; p++) above[p] = triangle + packed(0, min(top + p, n - 1));
    double scales[PANEL] = {}, corner[PANEL][PANEL] = {};
#pragma unroll 1
    for (int left = top; left < width; left += WARP) {
      int j = left + lane, last = j < width ? min(j, n - 1) : -1;
      double *column = triangle + packed(0, min(j, width - 1)), rows[PANEL];
#pragma unroll
      for (int p = 0; p < PANEL; p++) rows[p] = top + p <= last ? column[top + p] : 0;
#pragma unroll 1
      for (int done = 0; done < top; done += PANEL)
#pragma unroll
        for (int i = 0; i < PANEL; i++)
#pragma unroll
          for (int p = 0; p < PANEL; p++) rows[p] -= above[p][done + i] * column[done + i];
#pragma unroll
      for (int p = 0; p < PANEL; p++) {
        if (left == top) {
          double pivot = __shfl_sync(ALL_LANES, rows[p], p);
          scales[p] = pivot == 0 ? 0 : inverse_root(pivot);
        }
        rows[p] *= scales[p];
        if (top + p <= last) column[top + p] = rows[p];
#pragma unroll
        for (int later = p + 1; later < PANEL; later++) {
          if (left == top) corner[p][later] = __shfl_sync(ALL_LANES, rows[p], later);
          rows[later] -= corner[p][later] * rows[p];
        }
      }
    }
    __syncwarp();
  }
}

template <class T>
__global__ void __launch_bounds__(WARP, T::SLOTS <= 3   ? 16
                                        : T::SLOTS == 5 ? 12
                                                        : 8)
    solve_by_gram(const __grid_constant__ skf_batch_job job, int route, int span, int) {
  __shared__ Workspace<T> work;
  for_waiting_members<1>(job, route, span, [&](int64_t index) {
    T team;
    work.take(team, job, index);
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
    /* Reached only by a build for older GPUs that runs on a newer one. */
    if (team.lane() == 0)
      job.statuses[index] =
          waiting_for(householder_route(work.rows, work.unknowns, (int)job.b.cols));
#else
    double *triangle = dynamic_shared<double>();
    work.clear(team, triangle, work.member.ridge);
    if constexpr (T::SLOTS <= 5) {
      sum_products<T, (T::SLOTS + 1) / 2, T::SLOTS>(team, job, work, 0, triangle);
    } else { /* too many sums for the registers at once */
      sum_products<T, 2, T::SLOTS>(team, job, work, 0, triangle);
      sum_products<T, (T::SLOTS - 3) / 2, T::SLOTS - 4>(team, job, work, 32, triangle);
    }
    __syncwarp();
    factor_gram(team.lane(), triangle, T::most(work.unknowns), T::most(work.width));
    Answer<T, true>(team, job, work, triangle).write();
#endif
  });
}

} // namespace
} // namespace skf
#endif
