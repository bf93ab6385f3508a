/* Writes [Q E] for rows of any width. A warp owns 16 rows and solves them band by band, reading
 * its own earlier bands back; the warps of a block share each square of P. */
#ifndef SKF_CUDA_PASS_SOLVE_CUH
#define SKF_CUDA_PASS_SOLVE_CUH

#include "cuda/pass/reader.cuh"
#include "cuda/pass/triangle.cuh"

namespace skf {
namespace {

constexpr int SOLVE_WARPS = 8;
constexpr size_t SOLVE_SHARED_BYTES = sizeof(double2) * 2 * SQUARE_LENGTH;

/* A lane's two rows of a column-major matrix. */
struct RowPair {
  double *data;
  int64_t ld;

  __device__ double2 read(int column) const { return *(const double2 *)(data + column * ld); }
  __device__ void write(int column, double first, double second) const {
    *(double2 *)(data + column * ld) = {first, second};
  }
};

/* Takes an earlier band of Q, times its square of P, from y. */
__device__ __forceinline__ void eliminate(Block (&y)[BAND_BLOCKS], RowPair out, int band,
                                          const double2 *square) {
  const Lane lane;
  int column = band * BAND + lane.t;
  double2 low = out.read(column), high = out.read(column + 4);
  square += lane.index;
#pragma unroll 2
  for (int i = 0; i < BAND_BLOCKS; i++, square += BAND_BLOCKS * WARP) {
    Operand left = {{low.x, low.y}, {high.x, high.y}};
    if (i + 1 < BAND_BLOCKS) column += 8;
    low = out.read(column);
    high = out.read(column + 4);
#pragma unroll
    for (int j = 0; j < BAND_BLOCKS; j++) add_product(y[j], left, square[j * WARP]);
  }
}

/* Adds a band of M to y, and its share of M X, for MOST_SIDES right-hand sides, to `fitted`. */
template <class Real>
__device__ __forceinline__ void add_band(const Problem &problem, int64_t row, int band,
                                         Block (&y)[BAND_BLOCKS], Block &fitted) {
  constexpr int AT_ONCE = 2;
  const RowReader<Real, 2> reader(problem, row);
#pragma unroll
  for (int first = 0; first < BAND_BLOCKS; first += AT_ONCE) {
    const Lane lane;
    int column = band * BAND + 8 * first + lane.t;
    const double *x = problem.x + (lane.g < problem.sides ? lane.g * problem.padded + column : 0);
    double m[2 * AT_ONCE][2];
    reader.read_unknowns(column, 4, m);
#pragma unroll
    for (int j = 0; j < 2 * AT_ONCE; j++) {
      if (problem.sides) mma_16x8x4(fitted, m[j][0], m[j][1], x[4 * j]);
      for (int i = 0; i < 2; i++) y[first + j / 2][2 * i + j % 2] += m[j][i];
    }
  }
}

/* Takes a band's share of M X from E, which starts as T. */
template <class Real>
__device__ __forceinline__ void update_residuals(const Problem &problem, int64_t row, int band,
                                                 const Block &fitted, RowPair out) {
#pragma unroll 1
  for (int e = 0; e < 2; e++) {
    int side = 2 * Lane().t + e;
    if (side >= problem.sides) break;
    double2 residual;
    if (band == 0) {
      const RowReader<Real, 2> reader(problem, row);
      Real raw[1][2];
      double target[1][2];
      reader.load_target(side, raw);
      reader.convert_target(side, raw, target);
      residual = {target[0][0], target[0][1]};
    } else {
      residual = out.read(side);
    }
    out.write(side, residual.x - (e ? fitted[1] : fitted[0]),
              residual.y - (e ? fitted[3] : fitted[2]));
  }
}

/* The outputs have rows up to the next multiple of 16. Without P, only E is written. */
template <class Real>
__global__ void __launch_bounds__(WARP *SOLVE_WARPS, 2)
    solve_bands(const __grid_constant__ Problem problem, double *solved, double *residuals,
                int64_t ld) {
  const int bands = problem.padded / BAND, rows = (int)blockDim.x / 2, warp = warp_index();
  auto square_at = [&](int index) { return dynamic_shared<double2>() + index % 2 * SQUARE_LENGTH; };
  auto fetch_square = [&](int index) {
    if (!problem.triangle || index == triangular_index(0, bands)) return;
    const double2 *square = problem.triangle + (int64_t)index * SQUARE_LENGTH;
    for (int i = fresh_thread(); i < SQUARE_LENGTH; i += (int)blockDim.x)
      copy_async<16>(square_at(index) + i, square + i);
    commit_copies();
  };

  for (int64_t top = (int64_t)blockIdx.x * rows; top < problem.rows; top += gridDim.x * rows) {
    const int64_t first = top + 16 * warp;
    const bool idle = first >= problem.rows;
    auto own_rows = [&] { return first + 2 * Lane().g; };
    int index = 0;
    auto next_square = [&] {
      wait_copies<0>();
      __syncthreads();
      fetch_square(index + 1);
      return square_at(index++);
    };
    fetch_square(0);
    prefetch_band(problem, first, 0);
    for (int band = 0; band < bands; band++) {
      Block y[BAND_BLOCKS] = {}, fitted = {};
      for (int earlier = 0; problem.triangle && earlier < band; earlier++) {
        const double2 *square = next_square();
        if (!idle) eliminate(y, {solved + own_rows(), ld}, earlier, square);
      }
      const double2 *square = next_square();
      if (idle) continue;
      add_band<Real>(problem, own_rows(), band, y, fitted);
      prefetch_band(problem, first, band + 1);
      update_residuals<Real>(problem, own_rows(), band, fitted, {residuals + own_rows(), ld});
      if (!problem.triangle) continue;
      const RowPair out = {solved + own_rows(), ld};
      const Lane lane;
      solve_in_registers(y, square + lane.index, BAND / GROUP, [&](int j, const Operand &q) {
        for (int e = 0; e < 2; e++) {
          int column = band * BAND + 8 * j + 4 * e + lane.t;
          if (column < problem.unknowns) out.write(column, q[e][0], q[e][1]);
        }
      });
    }
    __syncthreads();
  }
}

} // namespace
} // namespace skf
#endif
