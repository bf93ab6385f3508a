/* The first kernel of a pass: it puts X, the scale and P in the forms that the others read, and
 * clears the totals. */
#ifndef SKF_CUDA_PASS_INPUTS_CUH
#define SKF_CUDA_PASS_INPUTS_CUH

#include "cuda/entries.cuh"
#include "cuda/pass/triangle.cuh"

namespace skf {
namespace {

constexpr int INPUT_THREADS = 128;

struct InputJob {
  skf_matrix given_x, given_p;
  const double *given_scale;
  int targets, padded, sides; /* real columns of T, of padded M, and of E */
  double *x, *scale, *triangle;
  double2 *totals;
  int64_t total_count;
};

/* An entry of the inverse of the 8 x 8 diagonal block at `corner`. Its row is found by substitution
 * from the left, which is the side that the block is multiplied from. */
__device__ __forceinline__ double inverse_entry(const skf_matrix &p, int corner, int row,
                                                int column) {
  double inverse[8], wanted = 0;
#pragma unroll
  for (int j = 0; j < 8; j++) {
    double sum = j == row;
#pragma unroll
    for (int i = 0; i < j; i++) sum -= inverse[i] * real_entry(p, corner + i, corner + j, 0);
    inverse[j] = sum / real_entry(p, corner + j, corner + j, 1);
    if (j == column) wanted = inverse[j];
  }
  return wanted;
}

/* Writes the form of P that triangle.cuh describes. */
__device__ __forceinline__ void write_triangle(const InputJob &job) {
  int64_t blocks = job.padded / 8;
  for (int64_t index = grid_thread(); index < blocks * blocks * 64; index += grid_threads()) {
    int i = (int)(index / 64 % blocks), j = (int)(index / 64 / blocks), slot = (int)(index % 64);
    if (i > j) continue;
    int g = slot / 8, row = slot / 2 % 4 + 4 * (slot % 2), column = g / 2 + 4 * (g % 2);
    int64_t square = triangular_index(i / BAND_BLOCKS, j / BAND_BLOCKS);
    int64_t place = i / BAND_BLOCKS == j / BAND_BLOCKS
                        ? triangular_index(i % BAND_BLOCKS, j % BAND_BLOCKS)
                        : i % BAND_BLOCKS * BAND_BLOCKS + j % BAND_BLOCKS;
    job.triangle[2 * square * SQUARE_LENGTH + place * 64 + slot] =
        i == j ? inverse_entry(job.given_p, 8 * j, row, column)
               : -real_entry(job.given_p, 8 * i + row, 8 * j + column, 0);
  }
}

__global__ void __launch_bounds__(INPUT_THREADS) prepare_inputs(const InputJob job) {
  for (int64_t i = grid_thread(); i < job.total_count; i += grid_threads()) job.totals[i] = {0, 0};
  for (int64_t i = grid_thread(); i < (int64_t)job.padded * job.sides; i += grid_threads())
    job.x[i] = real_entry(job.given_x, (int)(i % job.padded), (int)(i / job.padded), 0);
  int split = skf_is_complex(job.given_x.dtype);
  int64_t unknowns = job.given_x.rows << split;
  for (int64_t i = grid_thread(); job.scale && i < job.padded + job.sides; i += grid_threads()) {
    int64_t column = i < job.padded ? i : i - job.padded + unknowns;
    bool given = column < unknowns + (i < job.padded ? 0 : job.targets);
    job.scale[i] = given ? job.given_scale[column >> split] : 1;
  }
  if (job.triangle) write_triangle(job);
}

} // namespace
} // namespace skf
#endif
