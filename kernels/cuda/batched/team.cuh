/* The lanes that work on one member, and the memory that they share.
 *
 * A block is one warp, which holds one team or several. Teams run in step, as far as the largest of
 * their members needs; the extra steps change no bit of a smaller one. */
#ifndef SKF_CUDA_BATCHED_TEAM_CUH
#define SKF_CUDA_BATCHED_TEAM_CUH

#include "cuda/wrappers.cuh"

/* Arrays indexed by `slot` stay in registers only if the loop is unrolled. */
#define SKF_FOR_SLOTS(count) _Pragma("unroll") for (int slot = 0; slot < (count); slot++)

namespace skf {
namespace {

/* sum + a b, in as few roundings as may be. */
template <class Number>
__device__ __forceinline__ Number add_product(Number sum, Number a, Number b) {
  if constexpr (is_complex<Number>)
    return {fma(-a.im, b.im, fma(a.re, b.re, sum.re)), fma(a.im, b.re, fma(a.re, b.im, sum.im))};
  else
    return fma(a, b, sum);
}

/* Within a factor of 1.5 of the modulus, with no square to leave the range. */
template <class Number> __device__ __forceinline__ RealOf<Number> magnitude(Number value) {
  if constexpr (is_complex<Number>)
    return fabs(value.re) + fabs(value.im);
  else
    return fabs(value);
}

/* To about one unit in the last place. The hardware's float needs a Newton step for that. */
__device__ __forceinline__ double inverse_root(double value) { return rsqrt(value); }
__device__ __forceinline__ float inverse_root(float value) {
  float guess = rsqrtf(value);
  return fmaf(0.5F * guess, fmaf(-value * guess, guess, 1), guess);
}

/* Squared column norms for which arithmetic in Real neither overflows nor loses digits. Beside any
 * such column, entries whose squares sum to NEGLIGIBLE are far below rounding. */
template <class Real> struct Range {
  static constexpr bool SINGLE = sizeof(Real) == sizeof(float);
  static constexpr Real NEGLIGIBLE = SINGLE ? 0x1p-120 : 0x1p-960;
  static constexpr Real LEAST = SINGLE ? 0x1p-64 : 0x1p-800;
  static constexpr Real MOST = SINGLE ? 0x1p100 : 0x1p800;

  static __device__ bool holds(Real square) { return square >= LEAST && square <= MOST; }
};

/* A team is a grid of ROW_LANES x COL_LANES lanes. It holds a chunk of [A B] in registers, stored
 * as Data and computed as Number: each lane has ROWS rows, ROW_LANES apart, of SLOTS columns,
 * COL_LANES apart. So neighbouring lanes load neighbouring entries in either layout. */
template <class DataType, class NumberType, int DOWN, int ACROSS, int SLOT_COUNT, int ROW_COUNT>
struct Team {
  using Data = DataType;
  using Number = NumberType;
  using Real = RealOf<Number>;
  static constexpr int ROW_LANES = DOWN, COL_LANES = ACROSS, SLOTS = SLOT_COUNT, ROWS = ROW_COUNT;
  static constexpr int LANES = ROW_LANES * COL_LANES, TEAMS = WARP / LANES;
  static constexpr int WIDTH = COL_LANES * SLOTS;
  static constexpr skf_dtype DTYPE = Range<RealOf<Data>>::SINGLE
                                         ? (is_complex<Data> ? SKF_COMPLEX64 : SKF_FLOAT32)
                                         : (is_complex<Data> ? SKF_COMPLEX128 : SKF_FLOAT64);

  /* Made anew in each round of a long loop. The shuffle hides the thread's number from the
   * compiler, which would otherwise compute all that follows from it beforehand, and spill that. */
  unsigned thread = __shfl_sync(ALL_LANES, threadIdx.x, threadIdx.x) % WARP;

  __device__ int number() const { return thread / LANES; }
  __device__ int lane() const { return thread % LANES; }
  __device__ int row_lane() const { return thread % ROW_LANES; }
  __device__ int col_lane() const { return thread % LANES / ROW_LANES; }

  template <class Value> static __device__ Value from_lane(Value value, int source) {
    if constexpr (is_complex<Value>)
      return {from_lane(value.re, source), from_lane(value.im, source)};
    else
      return __shfl_sync(ALL_LANES, value, source, LANES);
  }

  /* Over the lanes that share a row. */
  template <class Value> __device__ Value sum_across(Value value) const {
#pragma unroll
    for (int flip = ROW_LANES; flip < LANES; flip *= 2) value += from_lane(value, lane() ^ flip);
    return value;
  }

  __device__ bool all(bool holds) const {
    unsigned own = ALL_LANES >> (WARP - LANES) << (number() * LANES);
    return !(__ballot_sync(ALL_LANES, !holds) & own);
  }

  /* The largest of the teams' values, in a form that the compiler knows to be one for the warp. */
  static __device__ int most(int value) {
#pragma unroll
    for (int flip = LANES; flip < WARP; flip *= 2)
      value = max(value, __shfl_xor_sync(ALL_LANES, value, flip));
    return __shfl_sync(ALL_LANES, value, 0);
  }
};

/* An upper triangle, column after column. */
SKF_FUNCTION int packed(int row, int col) { return (col * (col + 1) >> 1) + row; }

/* Entry i of a column of [A B] is at start + i * step. With 32 bits for i and step, that address
 * is one instruction. */
struct alignas(16) Column {
  const char *start;
  uint32_t step;
};

/* Whether a member has rows, and Column can describe them. Others take the careful route. */
__device__ inline bool is_readable(const skf_member &member, skf_dtype dtype) {
  int64_t step = skf_max(skf_max(member.a.row_step, member.b.row_step), member.weights.row_step);
  return member.rows > 0 && member.source_rows > 0 && member.source_rows <= UINT32_MAX &&
         step <= UINT32_MAX / skf_entry_bytes(dtype);
}

__device__ const double ZERO_ENTRY[2] = {};

/* What a team shares besides its triangle. */
template <class T> struct Workspace {
  Column columns[T::WIDTH + 1]; /* the one after the member's last is all zeros */
  skf_member member;
  int rows, unknowns, width;
  int used_rows;                       /* of nonzero weight; -1 if a listed row is out of range */
  typename T::Number vector[T::WIDTH]; /* carries a vector between two ways of holding it */
  bool nonzero[T::WIDTH];              /* false if a weighted column is surely all zeros */

  /* An idle team gets a member with no columns. */
  __device__ __forceinline__ void take(T team, const skf_batch_job &job, int64_t index) {
    if (team.lane() == 0) {
      if (T::TEAMS == 1 || index >= 0) {
        skf_find_member(&job, index, &member);
      } else {
        member = {};
        member.index = -1;
        member.rows = member.source_rows = 1;
      }
      rows = (int)member.rows;
      unknowns = (int)member.unknowns;
      width = unknowns + (int)member.targets;
      columns[width] = {reinterpret_cast<const char *>(ZERO_ENTRY), 0};
    }
    __syncwarp();
    constexpr int64_t BYTES = sizeof(typename T::Data);
#pragma unroll 1
    for (int j = team.lane(); j < width; j += T::LANES) {
      const skf_slice &from = j < unknowns ? member.a : member.b;
      int64_t offset = (j < unknowns ? j : j - unknowns) * from.col_step * BYTES;
      columns[j] = {static_cast<const char *>(from.data) + offset,
                    (uint32_t)(from.row_step * BYTES)};
    }
  }

  /* Zeroes the triangle of [A B], but for `diagonal` in the columns of A. Follows `take`. */
  __device__ void clear(T team, typename T::Number *triangle, typename T::Real diagonal) const {
#pragma unroll 2
    for (int at = team.lane(), end = packed(0, width); at < end; at += T::LANES) triangle[at] = {};
    __syncwarp();
#pragma unroll 1
    for (int j = team.lane(), n = unknowns; j < n; j += T::LANES)
      triangle[packed(j, j)] = make_number<typename T::Number>(diagonal);
    __syncwarp();
  }
};

} // namespace
} // namespace skf
#endif
