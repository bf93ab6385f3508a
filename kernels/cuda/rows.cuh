/* The kernels that pack and inspect a block of rows. */
#ifndef SKF_CUDA_ROWS_CUH
#define SKF_CUDA_ROWS_CUH

#include <cfloat>

#include "cuda/entries.cuh"
#include "cuda/wrappers.cuh"

namespace skf {
namespace {

constexpr int ROW_THREADS = 256, TILE_ROWS = 64, TILE_COLUMNS = 32;

/* With a count of 0, `strata` takes every row. */
__device__ inline int64_t drawn_row(int64_t rows, skf_strata strata, int64_t index) {
  if (!strata.count) return index;
  uint4 words = random_words(strata.seed, index, 0, SKF_PURPOSE_PILOT);
  return skf_stratum_row(rows, strata.count, index, words.x, words.y);
}

/* A tile is read along the runs of `a`, and written along columns. */
template <class Number>
__global__ void __launch_bounds__(ROW_THREADS)
    pack_tiles(skf_rows rows, skf_strata strata, const double *scale, skf_matrix packed) {
  __shared__ Number tile[TILE_COLUMNS][TILE_ROWS + 1];
  __shared__ int64_t sources[TILE_ROWS];
  __shared__ double roots[TILE_ROWS];
  int thread = threadIdx.x;
  bool row_major = rows.a.layout == SKF_ROW_MAJOR;
  int64_t across = skf_ceil_div(packed.cols, TILE_COLUMNS);
  int64_t tiles = across * skf_ceil_div(packed.rows, TILE_ROWS);
  for (int64_t index = blockIdx.x; index < tiles; index += gridDim.x) {
    int64_t top = index / across * TILE_ROWS, left = index % across * TILE_COLUMNS;
    int height = (int)skf_min(TILE_ROWS, packed.rows - top);
    int width = (int)skf_min(TILE_COLUMNS, packed.cols - left);
    if (thread < height) {
      sources[thread] = drawn_row(rows.a.rows, strata, top + thread);
      roots[thread] = root_weight(rows, sources[thread]);
    }
    __syncthreads();
#pragma unroll 4
    for (int i = thread; i < TILE_ROWS * width; i += ROW_THREADS) {
      int row = row_major ? i / width : i % TILE_ROWS, col = row_major ? i % width : i / TILE_ROWS;
      if (row < height)
        tile[col][row] = scaled_entry<Number>(rows, scale, roots[row], sources[row], left + col);
    }
    __syncthreads();
    for (int i = thread; i < TILE_ROWS * width; i += ROW_THREADS) {
      int row = i % TILE_ROWS, col = i / TILE_ROWS;
      if (row < height)
        static_cast<Number *>(packed.data)[(left + col) * packed.ld + top + row] = tile[col][row];
    }
  }
}

/* Integers, so that atomics combine them exactly, in any order. All start as 0. */
using Tally = unsigned long long;
enum {
  TALLY_FIRST_BAD, /* the complement of row (width + 1) + column, so that the first is largest */
  TALLY_USED_ROWS,
  TALLY_MAXIMA /* one for each column: doubles that are not negative order as their bits do */
};

/* The weighted size of an entry of [lead a b]; negative if the entry is not finite. */
template <class Number>
__device__ inline double entry_size(const skf_rows &rows, int64_t row, int64_t col) {
  Number entry = plain_entry<Number>(rows, row, col);
  double re = fabs(real_part(entry)), im = fabs(imaginary_part(entry));
  if (!(re <= DBL_MAX && im <= DBL_MAX)) return -1;
  double size = fmax(re, im), root = root_weight(rows, row);
  return size > 0 && root > 0 ? fmax(size * root, DBL_TRUE_MIN) : 0;
}

/* Each thread keeps to one column, and `across` neighbouring threads take neighbouring columns. The
 * weights count as one more column. The grid strides over rows in x, and over columns in y. */
template <class Number>
__global__ void __launch_bounds__(ROW_THREADS)
    inspect_columns(skf_rows rows, int across, Tally *tallies) {
  __shared__ double largest[ROW_THREADS];
  int thread = threadIdx.x, down = ROW_THREADS / across;
  int64_t width = skf_width(&rows), step = (int64_t)gridDim.x * down;
  Tally first_bad = 0, used = 0;
  for (int64_t left = (int64_t)blockIdx.y * across; left <= width;
       left += (int64_t)gridDim.y * across) {
    int64_t col = left + thread % across;
    bool active = col <= width && thread < down * across;
    double most = 0;
    for (int64_t row = (int64_t)blockIdx.x * down + thread / across; active && row < rows.a.rows;
         row += step) {
      double size = col < width ? entry_size<Number>(rows, row, col) : row_weight(rows, row);
      if (!(size >= 0) || (col == width && size > DBL_MAX))
        first_bad = max(first_bad, ~(Tally)(row * (width + 1) + col));
      used += col == width && size != 0;
      most = fmax(most, size);
    }
    largest[thread] = most;
    __syncthreads();
    if (thread < across && col < width) {
      for (int i = 1; i < down; i++) most = fmax(most, largest[thread + i * across]);
      atomicMax(&tallies[TALLY_MAXIMA + col], (Tally)__double_as_longlong(most));
    }
    __syncthreads();
  }
  if (first_bad) atomicMax(&tallies[TALLY_FIRST_BAD], first_bad);
  used = warp_sum(used);
  if (used && thread % WARP == 0) atomicAdd(&tallies[TALLY_USED_ROWS], used);
}

} // namespace
} // namespace skf
#endif
