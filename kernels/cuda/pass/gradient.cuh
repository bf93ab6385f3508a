/* The gradient and squares for rows too wide for shared memory, and a copy of M in half precision.
 *
 * A block holds 16 rows in registers, a band in each warp: lane (g, t) has rows 4 t to 4 t + 3 of
 * columns g, g + 8 and so on. Rows with more bands than there are warps go in several sweeps, and
 * all but the first sweep are read a second time, from L2 as far as it reaches. */
#ifndef SKF_CUDA_PASS_GRADIENT_CUH
#define SKF_CUDA_PASS_GRADIENT_CUH

#include <cuda_fp16.h>
#include <string.h>

#include "cuda/pass/reader.cuh"

namespace skf {
namespace {

constexpr int GRADIENT_ROWS = 16, GRADIENT_WARPS = 16;

struct GradientJob {
  Problem problem;
  int tiles;       /* may reach past the rows, to pad the copy with zeros */
  double *records; /* one for each block */
  __half *halves;  /* row-major, with problem.padded columns; or NULL */
  bool shared_record, prefetch;
};

using BandTile = double[BAND / 8][4];

__device__ __forceinline__ void write_halves(const BandTile &m, __half *corner, int64_t ld) {
#pragma unroll
  for (int i = 0; i < 4; i++) {
    unsigned words[4];
    for (int j = 0; j < 4; j++) {
      __half2 pair = __floats2half2_rn((float)m[2 * j][i], (float)m[2 * j + 1][i]);
      memcpy(&words[j], &pair, sizeof pair);
    }
    *(uint4 *)(corner + i * ld) = {words[0], words[1], words[2], words[3]};
  }
}

/* Adds the band's share of M x, for the tile's 16 rows, to `fitted`. */
__device__ __forceinline__ void fit_band(const BandTile &m, const double *x, double *fitted) {
  const Lane lane;
  double sums[4] = {};
  x += lane.g;
  for (int j = 0; j < 8; j++)
    for (int i = 0; i < 4; i++) sums[i] += m[j][i] * x[8 * j];
  /* Each exchange halves the rows that a lane answers for, leaving row 4 t + g / 2. */
  auto exchange = [&](double low, double high, int bit) {
    bool upper = lane.index & bit;
    return (upper ? high : low) + __shfl_xor_sync(ALL_LANES, upper ? low : high, bit);
  };
  double even = exchange(sums[0], sums[2], 16);
  double odd = exchange(sums[1], sums[3], 16);
  double sum = exchange(even, odd, 8);
  sum += __shfl_xor_sync(ALL_LANES, sum, 4);
  if (lane.g % 2 == 0) fitted[4 * lane.t + lane.g / 2] += sum;
}

/* Adds the band's share of M^T E to the record. Lane (g, t) gives its rows of column g of E. */
__device__ __forceinline__ void add_gradient(const Problem &problem, const BandTile &m, int band,
                                             const double (&residuals)[4], double *record) {
  const Lane lane;
  const int length = (int)side_length(problem.groups());
#pragma unroll
  for (int j = 0; j < BAND / GROUP; j++) {
    int group = band * (BAND / GROUP) + j;
    if (group >= problem.groups()) break;
    double sums[4] = {};
    for (int i = 0; i < 4; i++) mma_16x8x4(sums, m[2 * j][i], m[2 * j + 1][i], residuals[i]);
    for (int e = 0; e < 2; e++) {
      if (2 * lane.t + e >= problem.sides) break;
      double *entries = record + ((2 * lane.t + e) * length + group * GROUP + lane.g);
      double low = entries[0] + sums[e], high = entries[8] + sums[2 + e];
      entries[0] = low;
      entries[8] = high;
    }
  }
}

/* Needs a thread for each entry of a tile of E. */
template <class Real>
__global__ void __launch_bounds__(WARP *GRADIENT_WARPS, 1)
    sum_gradient(const __grid_constant__ GradientJob job) {
  __shared__ double fitted[GRADIENT_WARPS][MOST_SIDES * GRADIENT_ROWS];
  __shared__ double residuals[MOST_SIDES * GRADIENT_ROWS];
  const Problem &problem = job.problem;
  const int threads = (int)blockDim.x, warp = warp_index(), warps = threads / WARP;
  const int bands = problem.padded / BAND, length = (int)side_length(problem.groups());
  const int last_band = warp < bands ? bands - 1 - (bands - 1 - warp) % warps : -1;
  auto result = [&] { return job.records + (int64_t)blockIdx.x * problem.sides * length; };
  auto record = [&] { return job.shared_record ? dynamic_shared<double>() : result(); };
  for (int i = (int)threadIdx.x; i < problem.sides * length; i += threads) record()[i] = 0;
  for (int i = Lane().index; i < MOST_SIDES * GRADIENT_ROWS; i += WARP) fitted[warp][i] = 0;
  __syncthreads();

  for (int tile = (int)blockIdx.x; tile < job.tiles; tile += (int)gridDim.x) {
    const int64_t top = (int64_t)tile * GRADIENT_ROWS;
    const int thread = fresh_thread(), own_side = thread / GRADIENT_ROWS;
    const RowReader<Real, 1> own_row(problem, top + thread % GRADIENT_ROWS);
    Real raw_target[1][1];
    own_row.load_target(own_side, raw_target);

    BandTile m = {};
    auto read_band = [&](int band) {
      const Lane lane;
      RowReader<Real, 4>(problem, top + 4 * lane.t).read_unknowns(band * BAND + lane.g, 8, m);
    };
    for (int band = last_band; band >= 0; band -= warps) {
      read_band(band);
      if (job.prefetch && band == warp)
        prefetch_band(problem, top + (int64_t)gridDim.x * GRADIENT_ROWS, band);
      const Lane lane;
      if (job.halves)
        write_halves(m, job.halves + (top + 4 * lane.t) * problem.padded + band * BAND + 8 * lane.g,
                     problem.padded);
#pragma unroll 1
      for (int side = 0; problem.x && side < problem.sides; side++)
        fit_band(m, problem.x + (side * problem.padded + band * BAND),
                 &fitted[warp][side * GRADIENT_ROWS]);
    }
    __syncthreads();

    if (own_side < problem.sides) {
      double target[1][1], sum = 0;
      own_row.convert_target(own_side, raw_target, target);
#pragma unroll 4
      for (int other = 0; other < warps; other++) {
        sum += fitted[other][thread];
        fitted[other][thread] = 0;
      }
      residuals[thread] = target[0][0] - sum;
    }
    __syncthreads();

    const Lane lane;
    double mine[4] = {}, squares = 0;
    for (int i = 0; lane.g < problem.sides && i < 4; i++) mine[i] = residuals[4 * lane.index + i];
    if (warp == 0) {
      for (double residual : mine) squares += residual * residual;
      squares = warp_sum<4>(squares);
      if (lane.t == 0 && lane.g < problem.sides) record()[(lane.g + 1) * length - 1] += squares;
    }
    for (int band = warp; problem.sides && band < bands; band += warps) {
      if (band != warp) read_band(band);
      add_gradient(problem, m, band, mine, record());
    }
  }

  if (!job.shared_record) return;
  __syncthreads();
  for (int i = (int)threadIdx.x; i < problem.sides * length; i += threads)
    result()[i] = record()[i];
}

} // namespace
} // namespace skf
#endif
