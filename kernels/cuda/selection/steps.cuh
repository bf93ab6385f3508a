/* The kernels for recovery, apart from choosing. */
#ifndef SKF_CUDA_SELECTION_STEPS_CUH
#define SKF_CUDA_SELECTION_STEPS_CUH

#include "common/selection.h"
#include "cuda/wrappers.cuh"

namespace skf {
namespace {

constexpr int STEP_THREADS = 256;

/* A warp takes `span` real numbers of a column at a time. */
__global__ void move_columns(const __grid_constant__ skf_move move, int64_t span) {
  int shift = skf_is_complex(move.to.dtype);
  int64_t height = move.to.rows << shift, spans = skf_ceil_div(height, span);
  int64_t step = skf_row_step(move.from) << shift;
  for (int64_t task = grid_thread() / WARP; task < move.count * spans;
       task += grid_threads() / WARP) {
    int64_t at = task / spans, first = (task - at * spans) * span;
    const auto *from = static_cast<const uint64_t *>(
        skf_address(move.from, 0, move.from_columns ? move.from_columns[at] : at));
    auto *to = static_cast<uint64_t *>(
        skf_address(move.to, 0, move.to_columns ? move.to_columns[at] : at));
    for (int64_t i = first + threadIdx.x % WARP; i < skf_min(first + span, height); i += WARP)
      to[i] = from[(i >> shift) * step + (i & shift)];
  }
}

template <class Number> __device__ Number *numbers_of(skf_matrix m, int64_t col) {
  return static_cast<Number *>(m.data) + col * m.ld;
}

template <class Number> __global__ void find_misfits(const __grid_constant__ skf_misfit job) {
  for (int64_t i = grid_thread(); i < job.b.rows * job.b.cols; i += grid_threads()) {
    int64_t col = i / job.b.rows, row = i - col * job.b.rows;
    const Number *a = numbers_of<Number>(job.a, col / job.joint * job.x.rows) + row;
    const Number *x = numbers_of<Number>(job.x, col);
    Number sum = numbers_of<Number>(job.b, col)[row];
    for (int64_t at = 0; at < job.x.rows; at++) sum -= a[at * job.a.ld] * x[at];
    numbers_of<Number>(job.residual, col)[row] = sum;
  }
}

__global__ void place_entries(const __grid_constant__ skf_placing placing) {
  int64_t length = placing.rows.length;
  for (int64_t i = grid_thread(); i < length * placing.to.cols; i += grid_threads())
    skf_place_entry(&placing, i % length, i / length);
}

__global__ void shrink_entries(double threshold, skf_matrix column) {
  for (int64_t row = grid_thread(); row < column.rows; row += grid_threads())
    skf_shrink_entry(threshold, skf_work_entry(column, row, 0), skf_parts(column.dtype));
}

/* first^H second, in every thread of the block. A thread reads only its own rows. */
template <class Number>
__device__ Number block_product(const Number *first, const Number *second, int64_t rows) {
  __shared__ Number sums[STEP_THREADS / WARP];
  Number sum = {};
  for (int64_t row = threadIdx.x; row < rows; row += blockDim.x)
    sum += conjugate(first[row]) * second[row];
  sum = warp_sum(sum);
  __syncthreads();
  if (threadIdx.x % WARP == 0) sums[threadIdx.x / WARP] = sum;
  __syncthreads();
  sum = sums[0];
  for (unsigned warp = 1; warp < blockDim.x / WARP; warp++) sum += sums[warp];
  return sum;
}

/* False if nothing but rounding was left of the column. */
template <class Number> __device__ bool orthonormalise_column(skf_matrix m, int64_t col) {
  Number *column = numbers_of<Number>(m, col);
  double before = real_part(block_product(column, column, m.rows));
  for (int64_t at = 0; at < 2 * col; at++) {
    const Number *earlier = numbers_of<Number>(m, at < col ? at : at - col);
    Number overlap = block_product(earlier, column, m.rows);
    for (int64_t row = threadIdx.x; row < m.rows; row += blockDim.x)
      column[row] -= overlap * earlier[row];
  }
  double after = real_part(block_product(column, column, m.rows)), factor = 1 / sqrt(after);
  for (int64_t row = threadIdx.x; row < m.rows; row += blockDim.x)
    column[row] = column[row] * factor;
  return !(after <= SKF_DEPENDENT_SQUARE * before);
}

/* One block. */
template <class Number> __global__ void orthonormalise_columns(skf_matrix m) {
  for (int64_t col = 0; col < m.cols; col++)
    for (int attempt = 0; !orthonormalise_column<Number>(m, col) && !attempt; attempt++)
      for (int64_t row = threadIdx.x; row < m.rows; row += blockDim.x)
        numbers_of<Number>(m, col)[row] =
            make_number<Number>(skf_start_vector((int)((col * m.rows + row) % INT32_MAX)));
}

__global__ void activate_rows(skf_activation activation, const double *bias, skf_matrix m) {
  for (int64_t row = grid_thread(); row < m.rows; row += grid_threads())
    skf_activate_row(activation, bias, m, row);
}

__global__ void make_waves(const __grid_constant__ skf_waves waves) {
  for (int64_t row = grid_thread(); row < waves.to.rows; row += grid_threads())
    skf_waves_row(&waves, row);
}

} // namespace
} // namespace skf
#endif
