/* Selects, weights and loads a member's rows, straight from the caller's memory into registers. */
#ifndef SKF_CUDA_BATCHED_READER_CUH
#define SKF_CUDA_BATCHED_READER_CUH

#include "cuda/batched/team.cuh"

namespace skf {
namespace {

/* No load of an entry is conditional: a column outside the member is zero in every row, and a
 * row past its end is the last one again, with a weight of zero. */
template <class T, int SLOTS = T::SLOTS> class Reader {
  using Data = typename T::Data;
  using Number = typename T::Number;
  using Real = typename T::Real;
  using Part = RealOf<Data>;

public:
  /* Slot 0 starts at column `first` of [A B]. */
  __device__ Reader(const T &lanes, const skf_batch_job &batch, Workspace<T> &shared, int first)
      : team(lanes), job(batch), work(shared), member(shared.member), first_column(first) {}

  __device__ int column(int slot) const {
    return first_column + slot * T::COL_LANES + team.col_lane();
  }

  /* NaN, infinity and negative weights come out as values that are not finite. */
  template <int ROWS> __device__ __forceinline__ void read(int top, Number (&chunk)[SLOTS][ROWS]) {
    Real roots[ROWS];
    read(top, chunk, roots);
  }

  /* Also gives what each row was multiplied by. */
  template <int ROWS>
  __device__ __forceinline__ void read(int top, Number (&chunk)[SLOTS][ROWS], Real (&roots)[ROWS]) {
    int rows = work.rows;
    top += team.row_lane();
    uint32_t sources[ROWS];
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
      sources[i] = min(top + i * T::ROW_LANES, rows - 1);
      roots[i] = top + i * T::ROW_LANES < rows ? 1 : 0;
    }
    if (job.listed || skf_batch_present(&job.weights)) select(top, sources, roots);

    Data entries[SLOTS][ROWS];
    SKF_FOR_SLOTS (SLOTS) {
      Column from = work.columns[min((unsigned)column(slot), (unsigned)work.width)];
#pragma unroll
      for (int i = 0; i < ROWS; i++) {
        auto *parts = reinterpret_cast<const Part *>(from.start + (uint64_t)sources[i] * from.step);
        entries[slot][i] = make_number<Data>(__ldg(parts), is_complex<Data> ? __ldg(parts + 1) : 0);
      }
    }

    SKF_FOR_SLOTS (SLOTS) {
      /* Tells true zeros from entries whose products or squares underflow. */
      Part mass = 0;
#pragma unroll
      for (int i = 0; i < ROWS; i++) {
        Part re = real_part(entries[slot][i]), im = imaginary_part(entries[slot][i]);
        mass += magnitude(entries[slot][i]);
        chunk[slot][i] = make_number<Number>(re, im) * roots[i];
      }
      if (mass != 0) noticed |= 1U << slot;
    }
  }

  /* Writes what was noticed, once every row has been read. A barrier must follow. */
  __device__ void report() {
#pragma unroll
    for (int flip = 1; flip < T::ROW_LANES; flip *= 2)
      noticed |= __shfl_xor_sync(ALL_LANES, noticed, flip);
    int used = work.rows - warp_sum<T::LANES>(unused_rows);
    bool sound = team.all(!(noticed & BAD_ROW));
    if (team.lane() == 0) work.used_rows = sound ? used : -1;
    SKF_FOR_SLOTS (SLOTS)
      if (team.row_lane() == 0 && column(slot) >= 0)
        work.nonzero[column(slot)] = used > 0 && (noticed >> slot & 1);
  }

private:
  static constexpr uint32_t BAD_ROW = 1U << SLOTS;

  /* Masks and absent weights skip the arithmetic. */
  static __device__ Real weight_root(Part weight) {
    return weight == 0 || weight == 1 ? weight : sqrt((Real)weight);
  }

  /* Finds each row's source and the root of its weight. The lanes that hold the same rows share
   * this work. Each kind of weight has its own root, since their product may be out of range. */
  template <int ROWS>
  __device__ __forceinline__ void select(int top, uint32_t (&sources)[ROWS], Real (&roots)[ROWS]) {
    constexpr int TURNS = (ROWS - 1) / T::COL_LANES + 1;
    auto *own = static_cast<const Part *>(member.weights.data);
    auto *listed = static_cast<const Part *>(member.list_weights);
    auto row_of = [&](int turn) {
      return top + (turn * T::COL_LANES + team.col_lane()) * T::ROW_LANES;
    };
    uint32_t picked[TURNS];
    Part own_weights[TURNS], list_weights[TURNS];
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
      int row = min(row_of(turn), work.rows - 1);
      uint64_t index = member.indices ? __ldg(member.indices + row) : row;
      bool in_range = index < (uint64_t)member.source_rows;
      if (!in_range) noticed |= BAD_ROW;
      picked[turn] = in_range ? (uint32_t)index : 0;
      list_weights[turn] = listed ? __ldg(listed + row) : 1;
      own_weights[turn] = own ? __ldg(own + picked[turn] * member.weights.row_step) : 1;
    }
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
      Real root = weight_root(own_weights[turn]) * weight_root(list_weights[turn]);
      bool exists = row_of(turn) < min(work.rows, top + ROWS * T::ROW_LANES);
      unused_rows += exists && root == 0;
#pragma unroll
      for (int i = turn * T::COL_LANES; i < ROWS && i < (turn + 1) * T::COL_LANES; i++) {
        int finder = i % T::COL_LANES * T::ROW_LANES + team.row_lane();
        sources[i] = T::from_lane(picked[turn], finder);
        roots[i] = T::from_lane(exists ? root : 0, finder);
      }
    }
  }

  const T &team;
  const skf_batch_job &job;
  Workspace<T> &work;
  const skf_member &member;
  int first_column;
  uint32_t noticed = 0; /* a bit for each slot that is not all zero, and BAD_ROW */
  int unused_rows = 0;
};

} // namespace
} // namespace skf
#endif
