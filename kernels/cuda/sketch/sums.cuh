/* What the two sparse sign kernels share. A thread owns some entries of the result, and gathers
 * their terms in a fixed order. S is real, so a complex column counts as two real ones. */
#ifndef SKF_CUDA_SKETCH_SUMS_CUH
#define SKF_CUDA_SKETCH_SUMS_CUH

#include "common/sketch.h"
#include "cuda/entries.cuh"
#include "cuda/wrappers.cuh"

namespace skf {
namespace {

/* to = factor sums, or with `add` to += factor sums. */
struct Destination {
  skf_matrix to;
  double factor;
  bool add;

  __device__ __forceinline__ void write(double *entry, double sum) const {
    *entry = fma(factor, sum, add ? *entry : 0);
  }
};

struct SketchJob {
  skf_sparse_sign sketch;
  skf_rows rows;
  const double *scale;
  int64_t columns; /* real ones */

  /* Split blockIdx.y sums `split_runs` runs of its own, into columns of its own. */
  int64_t first_run, end_run, split_runs;
  Destination sums;

  __device__ __forceinline__ void write(int64_t row, int64_t column, double sum) const {
    int pair = skf_is_complex(sums.to.dtype);
    column += blockIdx.y * columns;
    sums.write(real_column(sums.to, column >> pair) + (row << pair) + (column & pair), sum);
  }
};

/* What constant columns point at, so that they need no code of their own. */
template <class Real> __device__ const Real ZERO_AND_ONE[2] = {0, 1};

/* One real column of [lead a b]. Those past the end are zeros. */
template <class Real> struct RealColumn {
  const Real *data;
  int64_t step;
  double scale;

  __device__ __forceinline__ RealColumn(const SketchJob &job, int64_t column)
      : data(ZERO_AND_ONE<Real>), step(0), scale(1) {
    const skf_rows &rows = job.rows;
    if (column >= job.columns) return;
    int pair = skf_is_complex(rows.a.dtype), part = (int)column & pair;
    int64_t col = column >> pair;
    if (job.scale) scale = job.scale[col];
    col -= rows.lead != SKF_LEAD_NONE;
    if (col < 0)
      data += rows.lead == SKF_LEAD_ONES && !part;
    else if (col < rows.a.cols)
      point_at(rows.a, col, part);
    else
      point_at(rows.b, col - rows.a.cols, part);
  }

  __device__ __forceinline__ void point_at(const skf_matrix &m, int64_t col, int part) {
    data = static_cast<const Real *>(m.data) + col * skf_col_step(m) * skf_parts(m.dtype) + part;
    step = skf_row_step(m) * skf_parts(m.dtype);
  }

  /* Unscaled, so that nothing waits for the load. */
  __device__ __forceinline__ Real operator[](int64_t row) const { return __ldg(data + row * step); }
};

template <class Real> __device__ __forceinline__ Real weight_at(const skf_rows &rows, int64_t row) {
  return __ldg(static_cast<const Real *>(rows.weights.data) + row * skf_row_step(rows.weights));
}

__device__ __forceinline__ bool has_row(const skf_rows &rows, int64_t row) {
  return (uint64_t)row < (uint64_t)rows.a.rows;
}

__device__ __forceinline__ int shift_of(skf_sparse_sign sketch, int64_t run, int band) {
  return skf_band_shift(sketch, band, random_words(sketch.seed, run, band, SKF_PURPOSE_SHIFTS).x);
}

constexpr int WORD_BITS = 32;

/* The four words of signs that hold a run's, for one row of the sketch. */
__device__ __forceinline__ uint4 sign_words(skf_sparse_sign sketch, int64_t run, int row) {
  return random_words(sketch.seed, (uint64_t)run / SKF_SIGNS_IN_A_DRAW, row, SKF_PURPOSE_SIGNS);
}

/* The signs for a run and those after it in the same word, from the lowest bit up. */
__device__ __forceinline__ unsigned signs_from(uint4 words, int64_t run) {
  unsigned bit = (unsigned)run % SKF_SIGNS_IN_A_DRAW;
  unsigned low = bit & WORD_BITS ? words.y : words.x, high = bit & WORD_BITS ? words.w : words.z;
  return (bit & 2 * WORD_BITS ? high : low) >> bit % WORD_BITS;
}

/* Negated if the lowest bit is set. */
__device__ __forceinline__ double with_sign(double value, unsigned bits) {
  return __longlong_as_double(__double_as_longlong(value) ^ (long long)((uint64_t)bits << 63));
}

/* A block takes 32 real numbers, and its warps share the splits. */
constexpr int SPLIT_WARPS = 8;

__global__ void __launch_bounds__(SPLIT_WARPS *WARP)
    add_splits(const double *partials, int splits, Destination total) {
  __shared__ double sums[SPLIT_WARPS][WARP];
  int64_t height = total.to.rows * skf_parts(total.to.dtype), entries = height * total.to.cols;
  int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, warps = blockDim.x / WARP;
  for (int64_t first = (int64_t)blockIdx.x * WARP; first < entries;
       first += (int64_t)gridDim.x * WARP) {
    int64_t entry = first + lane;
    double sum = 0;
#pragma unroll 4
    for (int split = warp; entry < entries && split < splits; split += warps)
      sum += partials[split * entries + entry];
    sums[warp][lane] = sum;
    __syncthreads();
    if (warp == 0 && entry < entries) {
      for (int other = 1; other < warps; other++) sum += sums[other][lane];
      total.write(real_column(total.to, entry / height) + entry % height, sum);
    }
    __syncthreads();
  }
}

} // namespace
} // namespace skf
#endif
