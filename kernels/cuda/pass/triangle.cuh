/* Applies P^-1 to 16 rows that a warp holds in registers.
 *
 * Lane (g, t) holds columns t and t + 4 of two rows in each Block of 8 columns. The tensor core
 * both takes its left operand and leaves its result in those lanes.
 *
 * P is held in 8 x 8 blocks of 32 double2. Above the diagonal they are negated right operands; on
 * it they are as `substitute` needs them. They are gathered in squares of BAND x BAND, which follow
 * in triangular_index order. So do the blocks of a square on the diagonal; those of any other go
 * row by row. */
#ifndef SKF_CUDA_PASS_TRIANGLE_CUH
#define SKF_CUDA_PASS_TRIANGLE_CUH

#include "cuda/pass/lane.cuh"
#include "cuda/pass/problem.h"

namespace skf {
namespace {

constexpr int BAND_BLOCKS = BAND / 8;
constexpr int SQUARE_LENGTH = BAND_BLOCKS * BAND_BLOCKS * 32;

/* Columns t and t + 4 of the lane's first row, then of its second. */
using Block = double[4];

/* How many double2 of a diagonal square serve its first `groups`. */
__host__ __device__ constexpr int diagonal_length(int groups) {
  return groups * (2 * groups + 1) * 32;
}

/* The same numbers by columns, as the tensor core takes its left operand. */
using Operand = double[2][2];

/* The additions make one copy in the right registers, where there would be one for every use. */
__device__ __forceinline__ void as_operand(const Block &block, Operand &operand) {
  for (int e = 0; e < 4; e++) operand[e % 2][e / 2] = block[e] + 0.0;
}

/* sum += left * right */
__device__ __forceinline__ void add_product(Block &sum, const Operand &left, double2 right) {
  mma_16x8x4(sum, left[0][0], left[0][1], right.x);
  mma_16x8x4(sum, left[1][0], left[1][1], right.y);
}

/* Solves with a diagonal block D. Its inverse would be quicker, but loses as many digits as a row
 * of D exceeds its diagonal entry, as it does for any nearly dependent column.
 *
 * With U = -diag(D)^-1 D, block[lane].x is U's top right quarter as a right operand. For column
 * c = 4 h + t, block[4 (4 h + s) + t].y is U[4 h + s][c] if s < t, 1 / D[c][c] if s is 3, else 0.
 */
__device__ __forceinline__ void substitute(Block &y, const double2 *block, Lane lane) {
#pragma unroll
  for (int h = 0; h < 2; h++) {
#pragma unroll
    for (int s = 0; s < 3; s++) {
      double factor = block[4 * (4 * h + s) + lane.t].y;
      y[h] += factor * __shfl_sync(ALL_LANES, y[h], s, 4);
      y[h + 2] += factor * __shfl_sync(ALL_LANES, y[h + 2], s, 4);
    }
    if (h == 0) mma_16x8x4(y, y[0], y[2], block[lane.index].x);
  }
#pragma unroll
  for (int e = 0; e < 4; e++) y[e] *= block[4 * (4 * (e % 2) + 3) + lane.t].y;
}

/* Solves with a diagonal square, in the first `groups` of y, and hands each block of the answer to
 * take(index, operand). `square` starts at the lane's place. */
template <int BLOCKS, class Take>
__device__ __forceinline__ void solve_in_registers(Block (&y)[BLOCKS], const double2 *square,
                                                   int groups, Take take) {
  Lane lane;
#pragma unroll
  for (int i = 0; i < BLOCKS; i++) {
    if (i / 2 >= groups) break;
    Operand operand;
    substitute(y[i], square - lane.index + triangular_index(i, i) * WARP, lane);
    as_operand(y[i], operand);
    take(i, operand);
#pragma unroll
    for (int j = i + 1; j < BLOCKS; j++)
      if (j / 2 < groups) add_product(y[j], operand, square[triangular_index(i, j) * WARP]);
  }
}

} // namespace
} // namespace skf
#endif
