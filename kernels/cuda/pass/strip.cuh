/* One warp's part of a Gram matrix and of its gradient, summed on the tensor cores. */
#ifndef SKF_CUDA_PASS_STRIP_CUH
#define SKF_CUDA_PASS_STRIP_CUH

#include "cuda/pass/tile.cuh"

namespace skf {
namespace {

/* The products of group `left` of a tile with `length` groups from `right`, which wrap round to 0
 * at `cycle`. */
struct Strip {
  int left, right, length, cycle;

  __device__ int right_group(int i) const { return right + i - (right + i < cycle ? 0 : cycle); }

  /* The first or second half. Odd lengths lean each way equally among the warps of a scheduler. */
  __device__ Strip half(int which) const {
    int first = (length + left / 4 % 2) / 2;
    return {left, which ? right + first : right, which ? length - first : first, cycle};
  }
};

__device__ __forceinline__ Strip fresh(Strip strip) {
  return {fresh(strip.left), fresh(strip.right), strip.length, strip.cycle};
}

/* Each group takes itself and the half of the others that follow it round the circle. That covers
 * every pair once, with strips of nearly one length. */
__device__ __forceinline__ Strip circular_strip(int group, int groups) {
  return {group, group, (groups + (2 * group < groups ? 2 : 1)) / 2, groups};
}

/* Unless strips may be SPLIT, each starts on the diagonal. */
template <int LONGEST, bool SPLIT> struct StripSums {
  double gram[LONGEST][1][2][4] = {}, gradient[4] = {}, squares = 0;

  /* Adds a team's rows of a tile. */
  template <int LENGTH = LONGEST>
  __device__ __forceinline__ void add(const Tile &tile, const Strip &strip, int sides, int team) {
    if constexpr (LENGTH > 0)
      if (strip.length < LENGTH) return add<LENGTH - 1>(tile, strip, sides, team);
    if (sides > 1)
      add_rows<LENGTH, !SPLIT, true>(tile, strip, sides, team);
    else if (SPLIT && LENGTH > 0 && strip.right != strip.left)
      add_rows<LENGTH, false, false>(tile, strip, sides, team);
    else
      add_rows<LENGTH, true, false>(tile, strip, sides, team);
  }

  /* On the DIAGONAL, the first right operand is the left one. Unless there are SEVERAL right-hand
   * sides, the tensor core would be wasted on the gradient, and each lane sums its own rows. */
  template <int LENGTH, bool DIAGONAL, bool SEVERAL>
  __device__ __forceinline__ void add_rows(const Tile &tile, const Strip &strip, int sides,
                                           int team) {
    const Lane lane;
    const TileShape &shape = tile.shape;
    const int steps = shape.rows / (4 * shape.teams);
    const int first = 4 * steps * team + lane.t;
    const double *entries = tile.at(first, lane.g);
    const double *residuals = tile.side(first, SEVERAL && lane.g < sides ? lane.g : 0);
    auto read = [&](int group, double(&values)[2]) {
      const double *low = moved(entries, group * GROUP * shape.column_step);
      values[0] = *low;
      values[1] = *moved(low, 8 * shape.column_step);
    };
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
      double left[2], right[2];
      read(strip.left, left);
      if (SEVERAL || sides) {
        double residual = residuals[4 * step];
        if (SEVERAL) mma_16x8x4(gradient, left[0], left[1], residual);
        for (int half = 0; !SEVERAL && half < 2; half++)
          gradient[2 * half] += left[half] * residual;
        squares += residual * residual;
      }
#pragma unroll
      for (int i = 0; i < LENGTH; i++) {
        if (i > 0 || !DIAGONAL) read(strip.right_group(i), right);
        mma_tiles(gram[i], left, i > 0 || !DIAGONAL ? right : left);
      }
      entries = moved(entries, 4 * shape.row_step);
    }
  }

  /* Moves the Gram sums to a record: into it with `keep`, else over it. `place` gives the group of
   * M that a group of the tile holds. */
  template <class Place>
  __device__ __forceinline__ void move_gram(double *record, const Strip &strip, Place place,
                                            bool keep) {
    const Lane lane;
    int g = lane.g, t = lane.t;
#pragma unroll
    for (int i = 0; i < LONGEST; i++) {
      if (i >= strip.length) break;
      int left = place(strip.left), right = place(strip.right_group(i));
      int down = left <= right ? 1 : GROUP, across = left <= right ? GROUP : 1;
      double *corner = record + gram_index(min(left, right) * GROUP, max(left, right) * GROUP);
      auto entry = [&](int half, int e) -> double & {
        return corner[(g + 8 * (e / 2)) * down + (8 * half + 2 * t + e % 2) * across];
      };
#pragma unroll
      for (int e = 0; e < 8; e++) gram[i][0][e / 4][e % 4] += keep ? entry(e / 4, e % 4) : 0;
#pragma unroll
      for (int e = 0; e < 8; e++) {
        entry(e / 4, e % 4) = gram[i][0][e / 4][e % 4];
        gram[i][0][e / 4][e % 4] = 0;
      }
    }
  }

  /* The same for the gradient and, in the first group, the squares. */
  __device__ __forceinline__ void move_sides(double *record, int group, int groups, int sides,
                                             bool keep) {
    const Lane lane;
    int g = lane.g, t = lane.t, length = (int)side_length(groups);
    auto move = [&](double sum, int index) { record[index] = keep ? record[index] + sum : sum; };
    if (sides == 1) {
      gradient[0] = warp_sum<4>(gradient[0]);
      gradient[2] = warp_sum<4>(gradient[2]);
    }
#pragma unroll
    for (int e = 0; e < 4; e++) {
      int side = 2 * t + e % 2;
      if (side < sides) move(gradient[e], side * length + group * GROUP + g + 8 * (e / 2));
      gradient[e] = 0;
    }
    squares = warp_sum<4>(squares);
    if (group == 0 && t == 0 && g < sides) move(squares, g * length + length - 1);
    squares = 0;
  }
};

} // namespace
} // namespace skf
#endif
