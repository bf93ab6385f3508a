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

/* Number `slot` of the diagonal block at `corner`, as `substitute` reads it. `row` and `column` are
 * the slot's place in a right operand. */
__device__ __forceinline__ double diagonal_slot(const skf_matrix &p, int corner, int slot, int row,
                                                int column) {
  bool wanted = column >= 4;
  if (slot % 2) {
    row = slot / 8;
    column = row / 4 * 4 + slot / 2 % 4;
    if (row % 4 == 3) return 1 / real_entry(p, corner + column, corner + column, 1);
    wanted = row < column;
  }
  if (!wanted) return 0;
  return -real_entry(p, corner + row, corner + column, 0) /
         real_entry(p, corner + row, corner + row, 1);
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
        i == j ? diagonal_slot(job.given_p, 8 * j, slot, row, column)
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
