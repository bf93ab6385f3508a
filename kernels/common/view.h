/* Arithmetic on matrix views, for host and device code. Inside the library `ld` is never 0 and
 * `memory` is SKF_HOST or SKF_DEVICE. */
#ifndef SKF_VIEW_H
#define SKF_VIEW_H

#include <sketchfit/types.h>
#include <stdbool.h>

#ifdef __CUDACC__
#define SKF_INLINE static inline __host__ __device__
#else
#define SKF_INLINE static inline
#endif

SKF_INLINE int64_t skf_min(int64_t a, int64_t b) { return a < b ? a : b; }
SKF_INLINE int64_t skf_max(int64_t a, int64_t b) { return a > b ? a : b; }
SKF_INLINE int64_t skf_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
SKF_INLINE int64_t skf_round_up(int64_t a, int64_t b) { return skf_ceil_div(a, b) * b; }

SKF_INLINE bool skf_is_complex(skf_dtype dtype) {
  return dtype == SKF_COMPLEX128 || dtype == SKF_COMPLEX64;
}
SKF_INLINE bool skf_is_single(skf_dtype dtype) {
  return dtype == SKF_FLOAT32 || dtype == SKF_COMPLEX64;
}
/* Real numbers in one entry. */
SKF_INLINE int64_t skf_parts(skf_dtype dtype) { return skf_is_complex(dtype) ? 2 : 1; }
SKF_INLINE int64_t skf_entry_bytes(skf_dtype dtype) {
  return skf_parts(dtype) * (skf_is_single(dtype) ? 4 : 8);
}
SKF_INLINE skf_dtype skf_real_dtype(skf_dtype dtype) {
  return skf_is_single(dtype) ? SKF_FLOAT32 : SKF_FLOAT64;
}
/* The double-precision type in which sums and factors of such data are held. */
SKF_INLINE skf_dtype skf_work_dtype(skf_dtype dtype) {
  return skf_is_complex(dtype) ? SKF_COMPLEX128 : SKF_FLOAT64;
}
SKF_INLINE double skf_epsilon(skf_dtype dtype) {
  return skf_is_single(dtype) ? 1.0 / (1 << 23) : 1.0 / (double)(INT64_C(1) << 52);
}

/* The rank rule: with unit columns, singular values up to this fraction of the largest count as
 * zero. It presumes arithmetic in double, and must not grow with the rows, or a tall polynomial fit
 * would lose rank. */
SKF_INLINE double skf_rank_tolerance(skf_dtype dtype) {
  return (skf_is_single(dtype) ? 4 : 64) * skf_epsilon(dtype);
}

/* How far the fit may move when a deficient problem's solution is exchanged for the shortest in the
 * user's units. With unit columns that one may be far longer, and its rounding with it; but that
 * excuses no more than half of the fit's digits. The sizes are |A| times the solutions' lengths. */
SKF_INLINE double skf_allowed_shift(skf_dtype dtype, double old_size, double new_size) {
  double tolerance = 2 * skf_rank_tolerance(dtype), root = skf_is_single(dtype) ? 0x1p-12 : 0x1p-26;
  if (!(new_size > old_size)) return tolerance * old_size;
  return tolerance * new_size < root * old_size ? tolerance * new_size : root * old_size;
}

/* Entries from one row, or one column, to the next. */
SKF_INLINE int64_t skf_row_step(skf_matrix m) { return m.layout == SKF_ROW_MAJOR ? m.ld : 1; }
SKF_INLINE int64_t skf_col_step(skf_matrix m) { return m.layout == SKF_ROW_MAJOR ? 1 : m.ld; }

SKF_INLINE void *skf_address(skf_matrix m, int64_t row, int64_t col) {
  return (char *)m.data +
         (row * skf_row_step(m) + col * skf_col_step(m)) * skf_entry_bytes(m.dtype);
}

/* An absent matrix, whose data is NULL, stays absent. */
SKF_INLINE skf_matrix skf_part(skf_matrix m, int64_t row, int64_t col, int64_t rows, int64_t cols) {
  if (m.data) m.data = skf_address(m, row, col);
  m.rows = rows;
  m.cols = cols;
  return m;
}
SKF_INLINE skf_matrix skf_row_range(skf_matrix m, int64_t first, int64_t count) {
  return skf_part(m, first, 0, count, m.cols);
}
SKF_INLINE skf_matrix skf_col_range(skf_matrix m, int64_t first, int64_t count) {
  return skf_part(m, 0, first, m.rows, count);
}

/* Without conjugation. */
SKF_INLINE skf_matrix skf_transposed(skf_matrix m) {
  int64_t rows = m.rows;
  m.rows = m.cols;
  m.cols = rows;
  m.layout = m.layout == SKF_ROW_MAJOR ? SKF_COLUMN_MAJOR : SKF_ROW_MAJOR;
  return m;
}

#endif
