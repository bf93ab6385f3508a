/* Applies P^-1 to 16 rows that a warp holds in registers.
 *
 * Lane (g, t) holds columns t and t + 4 of two rows in each Block of 8 columns. The tensor core
 * both takes its left operand and leaves its result in those lanes, so nothing is shuffled.
 *
 * P is held as its right operand: 8 x 8 blocks of 32 double2, negated above the diagonal and
 * inverted on it. They are gathered in squares of BAND x BAND, which follow in triangular_index
 * order. So do the blocks of a square on the diagonal; those of any other go row by row. */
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

/* Solves with a diagonal square, in the first `groups` of y, and hands each block of the answer to
 * take(index, operand). `square` starts at the lane's place. */
template <int BLOCKS, class Take>
__device__ __forceinline__ void solve_in_registers(Block (&y)[BLOCKS], const double2 *square,
                                                   int groups, Take take) {
#pragma unroll
  for (int i = 0; i < BLOCKS; i++) {
    if (i / 2 >= groups) break;
    Operand operand;
    Block solved = {};
    as_operand(y[i], operand);
    add_product(solved, operand, square[triangular_index(i, i) * WARP]);
    as_operand(solved, operand);
    take(i, operand);
#pragma unroll
    for (int j = i + 1; j < BLOCKS; j++)
      if (j / 2 < groups) add_product(y[j], operand, square[triangular_index(i, j) * WARP]);
  }
}

} // namespace
} // namespace skf
#endif
