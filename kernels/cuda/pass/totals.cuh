/* Kernels for the running sums of a pass. */
#ifndef SKF_CUDA_PASS_TOTALS_CUH
#define SKF_CUDA_PASS_TOTALS_CUH

#include "cuda/pass/totals.h"
#include "cuda/wrappers.cuh"

namespace skf {
namespace {

constexpr int TOTAL_THREADS = 256;

/* Knuth's two-sum. */
__device__ __forceinline__ double2 compensated(double2 total, double term) {
  double sum = total.x + term, taken = sum - total.x;
  return {sum, total.y + ((total.x - (sum - taken)) + (term - taken))};
}

/* blockIdx.y picks the set. `lanes` threads, a power of two, share the records of one entry. */
__global__ void __launch_bounds__(TOTAL_THREADS)
    fold_records(const Records first, const Records second, int lanes) {
  __shared__ double shares[TOTAL_THREADS];
  const Records records = blockIdx.y ? second : first;
  const int width = TOTAL_THREADS / lanes, lane = (int)threadIdx.x / width;
  for (int64_t start = (int64_t)blockIdx.x * width; start < records.length;
       start += (int64_t)gridDim.x * width) {
    int64_t entry = start + threadIdx.x % width;
    double sum = 0;
    if (entry < records.length)
#pragma unroll 8
      for (int64_t i = lane; i < records.count; i += lanes)
        sum += records.data[i * records.length + entry];
    if (lanes > 1) {
      shares[threadIdx.x] = sum;
      __syncthreads();
      for (int other = 1; lane == 0 && other < lanes; other++)
        sum += shares[threadIdx.x + other * width];
      __syncthreads();
    }
    if (lane == 0 && entry < records.length)
      records.total[entry] = compensated(records.total[entry], sum);
  }
}

/* Needs at most COUNTERS blocks. */
template <class Real>
__global__ void __launch_bounds__(1024) count_weights(Columns weights, int64_t rows, Total counts) {
  __shared__ double shares[32];
  int64_t count = 0;
#pragma unroll 4
  for (int64_t row = grid_thread(); row < rows; row += grid_threads())
    count += *(const Real *)weights.address(row, 0) != 0;
  double sum = warp_sum((double)count);
  if (threadIdx.x % WARP == 0) shares[threadIdx.x / WARP] = sum;
  __syncthreads();
  if (threadIdx.x) return;
  for (unsigned warp = 1; warp < blockDim.x / WARP; warp++) sum += shares[warp];
  counts[blockIdx.x].x += sum;
}

struct OutputViews {
  skf_matrix gram, gradient;
  double *squares, *counts;
};

/* Writes Q^H Y, given product(i, j) of the real columns of Q and of Y. */
template <class Product> __device__ void write_products(const skf_matrix &to, Product product) {
  for (int64_t index = grid_thread(); index < to.rows * to.cols; index += grid_threads()) {
    int i = (int)(index % to.rows), j = (int)(index / to.rows);
    double *entry = (double *)skf_address(to, i, j);
    if (skf_is_complex(to.dtype)) {
      entry[0] = product(2 * i, 2 * j) + product(2 * i + 1, 2 * j + 1);
      entry[1] = product(2 * i, 2 * j + 1) - product(2 * i + 1, 2 * j);
    } else {
      entry[0] = product(i, j);
    }
  }
}

__global__ void __launch_bounds__(TOTAL_THREADS)
    write_totals(const Totals totals, int groups, const OutputViews to) {
  auto value = [](double2 total) { return total.x + total.y; };
  auto side = [&](int64_t i, int64_t j) {
    return value(totals.sides[j * side_length(groups) + i]);
  };
  if (totals.gram)
    write_products(to.gram, [&](int i, int j) {
      return value(totals.gram[gram_index(min(i, j), max(i, j))]);
    });
  write_products(to.gradient, side);
  int64_t last = side_length(groups) - 1;
  for (int64_t j = grid_thread(); j < to.gradient.cols; j += grid_threads())
    to.squares[j] = skf_is_complex(to.gradient.dtype) ? side(last, 2 * j) + side(last, 2 * j + 1)
                                                      : side(last, j);
  for (int64_t i = grid_thread(); i < COUNTERS; i += grid_threads())
    to.counts[i] = totals.counts[i].x;
}

} // namespace
} // namespace skf
#endif
