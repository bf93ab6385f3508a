/* Streaming Householder QR: [A B] passes through registers a chunk of rows at a time, and
 * reflections fold each chunk into the triangle in shared memory. */
#ifndef SKF_CUDA_BATCHED_HOUSEHOLDER_CUH
#define SKF_CUDA_BATCHED_HOUSEHOLDER_CUH

#include "cuda/batched/answer.cuh"

namespace skf {
namespace {

/* A member's columns fill the last of its team's WIDTH places. Slots before the pivot's cost
 * nothing, so a member that is narrow for its class wastes no work. */
template <class T> class Folder {
  using Number = typename T::Number;
  using Real = typename T::Real;

public:
  /* Passes the pivot column to the lanes of its rows. The halves take turns, which saves a barrier,
   * and the padding keeps the row lanes on different banks. */
  struct alignas(16) Reflector {
    Number halves[2][T::ROW_LANES][T::ROWS + 16 / sizeof(Number)];
  };

  __device__ Folder(T lanes, Workspace<T> &shared, Reflector &buffer, Number *entries)
      : team(lanes), work(shared), reflector(buffer), triangle(entries),
        padding(T::WIDTH - shared.width) {}

  __device__ __forceinline__ void fold(const skf_batch_job &job) {
    work.clear(team, triangle, work.member.ridge > 0 ? (Real)sqrt(work.member.ridge) : 0);
    Reader<T> reader(team, job, work, -padding);
    int first = T::WIDTH - T::most(work.width), end = T::WIDTH - (int)job.b.cols;
#pragma unroll 1
    for (int top = 0, rows = T::most(work.rows); top < rows; top += T::ROW_LANES * T::ROWS) {
      team = T();
      reader.read(top, chunk);
      SKF_FOR_SLOTS (T::SLOTS) columns[slot] = packed(-padding, place(slot) - padding);
      SKF_FOR_SLOTS (T::SLOTS) {
        int stop = min(end, (slot + 1) * T::COL_LANES);
#pragma unroll 1
        for (int pivot = max(first, slot * T::COL_LANES); pivot < stop; pivot++)
          reflect(slot, pivot);
        if (stop < (slot + 1) * T::COL_LANES) add_rest(slot, end);
      }
      __syncwarp();
    }
    reader.report();
    __syncwarp();
  }

private:
  T team;
  Workspace<T> &work;
  Reflector &reflector;
  Number *triangle;
  int padding;           /* places before the first column */
  int columns[T::SLOTS]; /* triangle[columns[slot] + p] is in the row of place p */
  Number chunk[T::SLOTS][T::ROWS];

  __device__ int place(int slot) const { return slot * T::COL_LANES + team.col_lane(); }

  /* Moves the chunk's column at place `pivot` into the diagonal, which stays real and positive. A
   * negligible column, such as padding, changes nothing. */
  __device__ __forceinline__ void reflect(int pivot_slot, int pivot) {
    Number *passed = reflector.halves[pivot & 1][team.row_lane()];
    passed = static_cast<Number *>(__builtin_assume_aligned(passed, 16));
    if (place(pivot_slot) == pivot)
#pragma unroll
      for (int i = 0; i < T::ROWS; i++) passed[i] = chunk[pivot_slot][i];
    int row = pivot - padding;
    auto is_open = [&](int slot) { return slot > pivot_slot || place(slot) >= pivot; };
    Real alpha = row >= 0 ? real_part(triangle[packed(row, row)]) : 0;
    Number tops[T::SLOTS], dots[T::SLOTS], vector[T::ROWS];
    SKF_FOR_SLOTS (T::SLOTS)
      if (slot >= pivot_slot)
        tops[slot] = row >= 0 && is_open(slot) ? triangle[columns[slot] + pivot] : Number{};
    __syncwarp();

#pragma unroll
    for (int i = 0; i < T::ROWS; i++) vector[i] = passed[i];
    SKF_FOR_SLOTS (T::SLOTS) {
      if (slot < pivot_slot) continue;
      Number dot = {};
#pragma unroll
      for (int i = 0; i < T::ROWS; i++)
        dot = add_product(dot, conjugate(vector[i]), chunk[slot][i]);
      dots[slot] = warp_sum<T::ROW_LANES>(dot);
    }

    Real tail = T::from_lane(real_part(dots[pivot_slot]), pivot * T::ROW_LANES);
    bool moves = !(tail <= Range<Real>::NEGLIGIBLE);
    Real square = moves ? alpha * alpha + tail : 1, over_norm = inverse_root(square);
    Real over_head = 1 / (alpha + square * over_norm);
    if (!moves) over_head = 0;
    Real growth = tail * over_head; /* of the diagonal */
    SKF_FOR_SLOTS (T::SLOTS) {
      if (slot < pivot_slot) continue;
      /* As a change to the old value, so that many chunks add little rounding. */
      Number top = tops[slot] + (dots[slot] - tops[slot] * growth) * over_norm;
      Number factor = (tops[slot] + top) * -over_head;
#pragma unroll
      for (int i = 0; i < T::ROWS; i++)
        chunk[slot][i] = add_product(chunk[slot][i], factor, vector[i]);
      if (moves && team.row_lane() == 0 && is_open(slot)) triangle[columns[slot] + pivot] = top;
    }
  }

  /* Sums the squares that are left in B's columns, which start at place `end`. */
  __device__ __forceinline__ void add_rest(int slot, int end) {
    Real sum = 0;
#pragma unroll
    for (int i = 0; i < T::ROWS; i++) sum += squared(chunk[slot][i]);
    sum = warp_sum<T::ROW_LANES>(sum);
    if (team.row_lane() == 0 && place(slot) >= max(end, padding))
      triangle[columns[slot] + place(slot)] += make_number<Number>(sum);
  }
};

/* Small classes put 8, 4 and 2 members in a warp; complex data, with more work in each member, has
 * no need of the first. Rows are as many as the registers allow. */
template <class Data, int CLASS> struct HouseholderClass {
  static constexpr int SIZE = CLASS + (is_complex<Data> && CLASS == 0);
  static constexpr int SLOTS = SIZE ? 5 : 3, COL_LANES = householder_width(SIZE) / SLOTS;
  static constexpr int ROW_LANES = SIZE >= 4 ? WARP / COL_LANES : SIZE ? 4 : 2;
  static constexpr int DOUBLE_ROWS = SIZE == 1 || SIZE == 2 ? 8 : 12;
  static constexpr int ROWS = sizeof(Data) == 16              ? DOUBLE_ROWS / 2
                              : sizeof(Data) == 4 && SIZE > 2 ? 16
                                                              : DOUBLE_ROWS;
  using Type = Team<Data, Data, ROW_LANES, COL_LANES, SLOTS, ROWS>;
};

/* Each team has `stride` entries of dynamic shared memory for its triangle. */
template <class T>
__global__ void __launch_bounds__(WARP, T::TEAMS > 1 && sizeof(typename T::Data) < 16 ? 12 : 8)
    solve_by_householder(const __grid_constant__ skf_batch_job job, int route, int span,
                         int stride) {
  __shared__ Workspace<T> workspaces[T::TEAMS];
  __shared__ typename Folder<T>::Reflector reflectors[T::TEAMS];
  for_waiting_members<T::TEAMS>(job, route, span, [&](int64_t index) {
    T team;
    Workspace<T> &work = workspaces[team.number()];
    auto *triangle = dynamic_shared<typename T::Number>() + team.number() * stride;
    work.take(team, job, index);
    Folder<T>(team, work, reflectors[team.number()], triangle).fold(job);
    Answer<T, false>(team, job, work, triangle).write();
  });
}

} // namespace
} // namespace skf
#endif
