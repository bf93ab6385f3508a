/* Reads entries of [M T], as rows.h defines it. Number is double or Complex<double>. */
#ifndef SKF_CUDA_ENTRIES_CUH
#define SKF_CUDA_ENTRIES_CUH

#include "common/rows.h"
#include "cuda/numbers.cuh"

namespace skf {

/* A column of a work matrix, as real numbers. */
__device__ __forceinline__ double *real_column(const skf_matrix &m, int64_t col) {
  return static_cast<double *>(m.data) + skf_parts(m.dtype) * m.ld * col;
}

/* An entry of the real form of a work matrix, which is padded with `outside`. */
__device__ __forceinline__ double real_entry(const skf_matrix &m, int row, int column,
                                             double outside) {
  int split = skf_is_complex(m.dtype);
  if (row >> split >= m.rows || column >> split >= m.cols) return outside;
  double value =
      ((const double *)skf_address(m, row >> split, column >> split))[(row ^ column) & split];
  return row & ~column & split ? -value : value;
}

/* Real number `at` of an array in either precision. */
__device__ __forceinline__ double widened(const void *data, bool single, int64_t at) {
  return single ? static_cast<const float *>(data)[at] : static_cast<const double *>(data)[at];
}

/* An entry of a caller's view, in either precision. */
template <class Number>
__device__ __forceinline__ Number view_entry(const skf_matrix &m, int64_t row, int64_t col) {
  int64_t at = row * skf_row_step(m) + col * skf_col_step(m);
  bool single = skf_is_single(m.dtype);
  if constexpr (is_complex<Number>)
    return {widened(m.data, single, 2 * at), widened(m.data, single, 2 * at + 1)};
  else
    return widened(m.data, single, at);
}

__device__ __forceinline__ double row_weight(const skf_rows &rows, int64_t row) {
  return rows.weights.data ? view_entry<double>(rows.weights, row, 0) : 1;
}

/* The factor on a row; NaN for a negative weight. */
__device__ __forceinline__ double root_weight(const skf_rows &rows, int64_t row) {
  return rows.weights.data ? sqrt(row_weight(rows, row)) : 1;
}

/* An entry of [lead a b]. */
template <class Number>
__device__ __forceinline__ Number plain_entry(const skf_rows &rows, int64_t row, int64_t col) {
  col -= rows.lead != SKF_LEAD_NONE;
  if (col < 0) return make_number<Number>(rows.lead == SKF_LEAD_ONES);
  if (col < rows.a.cols) return view_entry<Number>(rows.a, row, col);
  return view_entry<Number>(rows.b, row, col - rows.a.cols);
}

/* An entry of [M T], given its row's root_weight. `scale` is on the device, or NULL. */
template <class Number>
__device__ __forceinline__ Number scaled_entry(const skf_rows &rows, const double *scale,
                                               double root, int64_t row, int64_t col) {
  return plain_entry<Number>(rows, row, col) * (scale ? scale[col] : 1) * root;
}

} // namespace skf
#endif
