/* One level of an image's shrinkage, down and up. A thread takes a pixel, and its neighbours' reads
 * meet in the cache. */
#ifndef SKF_CUDA_SHRINK_CUH
#define SKF_CUDA_SHRINK_CUH

#include "common/transforms.h"
#include "cuda/vectors/blocks.cuh"

namespace skf {
namespace {

template <class Real> struct ShrinkLevel {
  int rows, cols;
  int down, across; /* from one tap to the next, modulo those */
  Real low[SKF_SHRINK_TAPS], high[SKF_SHRINK_TAPS], threshold;
  /* Low-pass both ways; high-pass along the rows; down the columns; and both ways. */
  Complex<Real> *bands[4];
};

__device__ __forceinline__ int wrapped(int place, int length) {
  return place < 0 ? place + length : place >= length ? place - length : place;
}

/* Calls body(row tap, column tap, pixel) for a pixel's sixteen sources, ahead of it or behind. */
template <class Real, class Body>
__device__ __forceinline__ void for_taps(const ShrinkLevel<Real> &level, int row, int first_col,
                                         int direction, Body body) {
#pragma unroll
  for (int i = 0; i < SKF_SHRINK_TAPS; i++) {
    int col = first_col;
#pragma unroll
    for (int j = 0; j < SKF_SHRINK_TAPS; j++) {
      body(i, j, (int64_t)row * level.cols + col);
      col = wrapped(col + direction * level.across, level.cols);
    }
    row = wrapped(row + direction * level.down, level.rows);
  }
}

template <class Real>
__global__ void split_level(ShrinkLevel<Real> level, const Complex<Real> *image) {
  for_entries(level.cols, level.rows, [&](int64_t col, int64_t row) {
    Complex<Real> sums[4] = {}, smooth = {}, rough = {};
    for_taps(level, (int)row, (int)col, 1, [&](int i, int j, int64_t pixel) {
      smooth += level.low[j] * image[pixel];
      rough += level.high[j] * image[pixel];
      if (j + 1 < SKF_SHRINK_TAPS) return;
      sums[0] += level.low[i] * smooth;
      sums[1] += level.low[i] * rough;
      sums[2] += level.high[i] * smooth;
      sums[3] += level.high[i] * rough;
      smooth = rough = {};
    });
#pragma unroll
    for (int band = 0; band < 4; band++) {
      Real square = squared(sums[band]), least = level.threshold * level.threshold;
      Real kept = band ? 1 - level.threshold * rsqrt(square < least ? least : square) : 1;
      level.bands[band][row * level.cols + col] = kept * sums[band];
    }
  });
}

template <class Real> __global__ void join_level(ShrinkLevel<Real> level, Complex<Real> *image) {
  for_entries(level.cols, level.rows, [&](int64_t col, int64_t row) {
    Complex<Real> sum = {}, smooth = {}, rough = {};
    for_taps(level, (int)row, (int)col, -1, [&](int i, int j, int64_t pixel) {
      smooth += level.low[j] * level.bands[0][pixel] + level.high[j] * level.bands[1][pixel];
      rough += level.low[j] * level.bands[2][pixel] + level.high[j] * level.bands[3][pixel];
      if (j + 1 < SKF_SHRINK_TAPS) return;
      sum += level.low[i] * smooth + level.high[i] * rough;
      smooth = rough = {};
    });
    image[row * level.cols + col] = sum;
  });
}

} // namespace
} // namespace skf
#endif
