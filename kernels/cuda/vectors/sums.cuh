/* The vector steps that give a number for each column. They treat blocks as real. */
#ifndef SKF_CUDA_VECTOR_SUMS_CUH
#define SKF_CUDA_VECTOR_SUMS_CUH

#include "common/vectors.h"
#include "cuda/vectors/blocks.cuh"

namespace skf {
namespace {

/* A thread block takes `length` real numbers of a column at a time, and leaves their result in
 * partial[col * count + piece]. Without `partial` there are no results. */
struct ColumnPieces {
  int64_t height, cols, length, count;
  double *partial;
  bool greatest; /* results are compared, not added */
};

__device__ __forceinline__ double joined(bool greatest, double a, double b) {
  return greatest ? fmax(a, b) : a + b;
}

__device__ __forceinline__ double warp_total(bool greatest, double value) {
#pragma unroll
  for (int flip = WARP / 2; flip; flip /= 2)
    value = joined(greatest, value, __shfl_xor_sync(ALL_LANES, value, flip));
  return value;
}

/* for_column(col) gives the function of a real number's position whose values are joined. */
template <class ForColumn>
__device__ __forceinline__ void reduce_pieces(const ColumnPieces &pieces, ForColumn for_column) {
  __shared__ double totals[BLOCK_THREADS / WARP];
  for (int64_t task = blockIdx.x; task < pieces.count * pieces.cols; task += gridDim.x) {
    int64_t col = task / pieces.count, first = (task - col * pieces.count) * pieces.length;
    int64_t end = skf_min(first + pieces.length, pieces.height);
    auto value_at = for_column(col);
    double total = 0;
    for (int64_t at = first + threadIdx.x; at < end; at += blockDim.x)
      total = joined(pieces.greatest, total, value_at(at));
    if (!pieces.partial) continue;
    total = warp_total(pieces.greatest, total);
    if (threadIdx.x % WARP == 0) totals[threadIdx.x / WARP] = total;
    __syncthreads();
    if (threadIdx.x == 0) {
      for (unsigned warp = 1; warp < blockDim.x / WARP; warp++)
        total = joined(pieces.greatest, total, totals[warp]);
      pieces.partial[task] = total;
    }
    __syncthreads();
  }
}

/* A warp for each column. */
__global__ void join_pieces(ColumnPieces pieces, double *results) {
  for (int64_t col = blockIdx.x; col < pieces.cols; col += gridDim.x) {
    double total = 0;
    for (int64_t piece = threadIdx.x; piece < pieces.count; piece += WARP)
      total = joined(pieces.greatest, total, pieces.partial[col * pieces.count + piece]);
    total = warp_total(pieces.greatest, total);
    if (threadIdx.x == 0) results[col] = total;
  }
}

template <class Real> __device__ __forceinline__ Real *reals_of(const skf_matrix &m, int64_t col) {
  return static_cast<Real *>(m.data) + skf_parts(m.dtype) * m.ld * col;
}

template <class Real>
__global__ void combine_terms(ColumnPieces pieces, skf_sum sum, int terms, skf_matrix to) {
  reduce_pieces(pieces, [&](int64_t col) {
    struct {
      Real coefficient;
      const Real *x, *diagonal;
    } parts[SKF_MOST_TERMS] = {};
#pragma unroll
    for (int t = 0; t < SKF_MOST_TERMS; t++)
      if (t < terms)
        parts[t] = {(Real)skf_coefficient(&sum.terms[t], col), reals_of<Real>(sum.terms[t].x, col),
                    static_cast<const Real *>(sum.terms[t].diagonal)};
    Real *out = reals_of<Real>(to, col);
    int shift = skf_is_complex(to.dtype);
    return [=](int64_t at) {
      Real value = 0;
#pragma unroll
      for (const auto &part : parts)
        if (part.x)
          value += part.coefficient *
                   (part.diagonal ? part.diagonal[at >> shift] * part.x[at] : part.x[at]);
      out[at] = value;
      return (double)value * value;
    };
  });
}

template <class Real>
__global__ void inner_products(ColumnPieces pieces, skf_matrix x, skf_matrix y, bool imaginary) {
  reduce_pieces(pieces, [&](int64_t col) {
    const Real *left = reals_of<Real>(x, col), *right = reals_of<Real>(y, col);
    return [=](int64_t at) {
      double product = (double)left[at] * right[at ^ (int64_t)imaginary];
      return imaginary && at % 2 ? -product : product;
    };
  });
}

template <class Real> __global__ void largest_parts(ColumnPieces pieces, skf_matrix x) {
  reduce_pieces(pieces, [&](int64_t col) {
    const Real *column = reals_of<Real>(x, col);
    return [=](int64_t at) {
      double size = fabs((double)column[at]);
      return size >= 0 ? size : (double)INFINITY;
    };
  });
}

} // namespace
} // namespace skf
#endif
