/* What every fast route needs in order to write a member's outputs. */
#ifndef SKF_CUDA_BATCHED_OUTPUTS_CUH
#define SKF_CUDA_BATCHED_OUTPUTS_CUH

#include <cfloat>

#include "cuda/batched/triangle.cuh"

namespace skf {
namespace {

/* A fast route keeps members whose condition number is below 1 / rank_margin: the rank rule's
 * limit, with room for an estimate that is too low. */
SKF_FUNCTION double rank_margin(skf_dtype dtype) { return 32 * skf_rank_tolerance(dtype); }

/* Whether Data holds this entry of X with no overflow or underflow. */
template <class Data, class Number> __device__ __forceinline__ bool fits(Number value) {
  constexpr bool SINGLE = Range<RealOf<Data>>::SINGLE;
  constexpr RealOf<Number> LEAST = SINGLE ? FLT_MIN : DBL_MIN, MOST = SINGLE ? FLT_MAX : DBL_MAX;
  RealOf<Number> size = magnitude(value);
  return size == 0 || (size >= LEAST && size <= MOST);
}

template <class T, class Value>
__device__ __forceinline__ void store(const skf_slice &to, int row, int col, Value value) {
  skf_write_entry(to, row, col, is_complex<Value> ? T::DTYPE : skf_real_dtype(T::DTYPE),
                  real_part(value), imaginary_part(value));
}

/* By `lanes` lanes together, which write neighbouring entries. */
template <class T>
__device__ __forceinline__ void store_r(const skf_slice &to, const typename T::Number *triangle,
                                        int n, int lane, int lanes) {
  using Number = typename T::Number;
  bool by_rows = to.col_step < to.row_step;
#pragma unroll 1
  for (int run = 0; run < n; run++)
#pragma unroll 1
    for (int place = lane; place < n; place += lanes) {
      int i = by_rows ? run : place, j = by_rows ? place : run;
      Number entry = i <= j ? triangle[packed(i, j)] : Number{};
      store<T>(to, i, j, i == j ? make_number<Number>(real_part(entry)) : entry);
    }
}

/* The standard errors for a residual of norm 1. They are NaN where they have no meaning. */
template <class T, int OWN>
__device__ __forceinline__ void find_unit_errors(const Workspace<T> &work, const Triangle<T> &r,
                                                 typename T::Real (&errors)[OWN]) {
  r.inverse_rows(errors);
  typename T::Real freedom = work.used_rows - r.n;
  bool defined = freedom > 0 && work.member.ridge == 0;
  SKF_FOR_SLOTS (OWN)
    errors[slot] = defined && r.squares[slot] > 0 ? sqrt(errors[slot] / freedom) : NAN;
}

} // namespace
} // namespace skf
#endif
