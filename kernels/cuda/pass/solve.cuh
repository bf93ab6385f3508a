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

/* Takes an earlier band of Q, times its square of P, from y. With `more`, the next band follows. */
__device__ __forceinline__ void eliminate(Block (&y)[BAND_BLOCKS], RowPair q, int band, bool more,
                                          const double2 *square) {
  const Lane lane;
  q.data += (band * BAND + lane.t) * q.ld;
  double2 low = q.read(0), high = q.read(4);
  square += lane.index;
#pragma unroll 1
  for (int i = 0; i < BAND_BLOCKS; i++, square += BAND_BLOCKS * WARP) {
    Operand left = {{low.x, low.y}, {high.x, high.y}};
    for (int e = 0; more && e < 2; e++) prefetch_l2(q.data + (BAND + 4 * e) * q.ld);
    if (i + 1 < BAND_BLOCKS) {
      q.data += 8 * q.ld;
      low = q.read(0);
      high = q.read(4);
    }
#pragma unroll
    for (int j = 0; j < BAND_BLOCKS; j++) add_product(y[j], left, square[j * WARP]);
  }
}

/* Reads a band of M into y, and finds its share of M X. */
template <class Real>
__device__ __forceinline__ void read_band(const Problem &problem, int64_t row, int band,
                                          Block (&y)[BAND_BLOCKS], Block &fitted) {
  const Lane lane;
  int column = band * BAND + lane.t;
  double m[2 * BAND_BLOCKS][2];
  RowReader<Real, 2>(problem, row).read_unknowns(column, 4, m);
  for (int j = 0; j < BAND_BLOCKS; j++)
    for (int e = 0; e < 4; e++) y[j][e] = m[2 * j + e % 2][e / 2];
  if (!problem.sides) return;
  const double *x = problem.x + (min(lane.g, problem.sides - 1) * problem.padded + column);
#pragma unroll
  for (int j = 0; j < BAND_BLOCKS; j++) {
    if (j == BAND_BLOCKS / 2) __syncwarp(); /* There are no registers for all of x at once. */
    Operand operand;
    as_operand(y[j], operand);
    add_product(fitted, operand, {x[8 * j], x[8 * j + 4]});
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

/* The outputs of these kernels have rows up to the next multiple of 16. This one writes only E. */
template <class Real>
__global__ void __launch_bounds__(WARP *SOLVE_WARPS, 2)
    write_residuals(const __grid_constant__ Problem problem, double *residuals, int64_t ld) {
  for (int64_t first = grid_thread() / WARP * 16; first < problem.rows; first += grid_threads() / 2)
    for (int band = 0; band < problem.padded / BAND; band++) {
      int64_t row = first + 2 * Lane().g;
      Block m[BAND_BLOCKS], fitted = {};
      read_band<Real>(problem, row, band, m, fitted);
      update_residuals<Real>(problem, row, band, fitted, {residuals + row, ld});
    }
}

template <class Real>
__global__ void __launch_bounds__(WARP *SOLVE_WARPS, 2)
    solve_bands(const __grid_constant__ Problem problem, double *solved, double *residuals,
                int64_t ld) {
  const int bands = problem.padded / BAND, rows = (int)blockDim.x / 2, warp = warp_index();
  auto square_at = [&](int index) { return dynamic_shared<double2>() + index % 2 * SQUARE_LENGTH; };
  auto fetch_square = [&](int index) {
    if (index == triangular_index(0, bands)) return;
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
    for (int band = 0; band < bands; band++) {
      Block y[BAND_BLOCKS], fitted = {};
      read_band<Real>(problem, own_rows(), band, y, fitted);
      if (!idle)
        update_residuals<Real>(problem, own_rows(), band, fitted, {residuals + own_rows(), ld});
      for (int earlier = 0; earlier < band; earlier++) {
        const double2 *square = next_square();
        if (!idle) eliminate(y, {solved + own_rows(), ld}, earlier, earlier + 1 < band, square);
      }
      const double2 *square = next_square();
      if (idle) continue;
      prefetch_band(problem, first, band + 1);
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
