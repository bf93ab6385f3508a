/* Brings rows from global memory to a tile, by asynchronous copies. */
#ifndef SKF_CUDA_PASS_FETCH_CUH
#define SKF_CUDA_PASS_FETCH_CUH

#include "cuda/pass/tile.cuh"

namespace skf {
namespace {

/* Only the first warps copy `a`, so that the others keep the tensor cores busy meanwhile. */
__device__ __forceinline__ int copying_warps(const TileShape &shape) {
  return shape.warps() > USUAL_WARPS ? 8 : 4;
}

/* Copies `rows` x `columns` of `a`, from (row, column), to the slots from `to`. Its "lines" are its
 * rows or its columns, whichever are runs in memory. A line goes to a warp, or to a half or a
 * quarter of one. A lane's lines are an even number apart, so all real or all imaginary. */
template <int BYTES>
__device__ __forceinline__ void copy_lines(const Columns &a, int64_t row, int rows, int column,
                                           int columns, const TileShape &shape, double *to) {
  constexpr int TAKEN = BYTES == 16 ? 2 : 1, BATCH = 4;
  const bool by_rows = shape.by_rows;
  const int most_lines = by_rows ? shape.rows : shape.columns();
  const int most_copies = (by_rows ? shape.columns() : shape.rows) / TAKEN;
  const int shift = most_copies <= 8 ? 3 : most_copies % WARP == 16 ? 4 : 5;
  const int line_stride = copying_warps(shape) * WARP >> shift;
  const int to_line = by_rows ? shape.row_step : shape.column_step;
  const int64_t from_stride = line_stride * (by_rows ? a.row_step : a.entry_step >> a.split);
  const int from_entry = by_rows || BYTES == 16 ? BYTES / TAKEN : BYTES << a.split;

  int thread = fresh_thread(), line = thread >> shift;
  int entry = (thread - (line << shift)) * TAKEN;
  int lines = min(by_rows ? rows : columns, most_lines) - line;
  int entries = (by_rows ? columns : rows) - entry;
  const char *from = by_rows ? a.data + (row + line) * a.row_step + column * from_entry
                             : a.address(row, column + line);
  from += entry * from_entry;
  to = moved(to, line * to_line) + entry;
#pragma unroll
  for (int along = 0; along < most_copies * TAKEN; along += TAKEN << shift) {
    if (along >= entries) break;
    const char *source = from + along * from_entry;
#pragma unroll
    for (int batch = 0; batch < most_lines; batch += BATCH * line_stride) {
      if (most_lines > 2 * BATCH * line_stride && batch >= lines) break;
#pragma unroll
      for (int i = 0; i < BATCH; i++, source += from_stride) {
        int down = batch + i * line_stride;
        if (down < lines) copy_async<BYTES>(moved(to, down * to_line) + along, source);
      }
    }
  }
}

/* With `pairs`, lines are doubles that start on 16 bytes, and rows have an even length. */
__device__ __forceinline__ void fetch_columns(const Columns &a, bool pairs, int64_t row, int rows,
                                              int column, int columns, const TileShape &shape,
                                              double *to) {
  if (pairs && rows % 2 == 0)
    copy_lines<16>(a, row, rows, column, columns, shape, to);
  else if (a.real_bytes == 8)
    copy_lines<8>(a, row, rows, column, columns, shape, to);
  else
    copy_lines<4>(a, row, rows, column, columns, shape, to);
}

/* Brings T and the weights, and with `lead` writes the lead columns. A thread takes a row. */
__device__ __forceinline__ void fetch_beside(const Problem &problem, int64_t top, int rows,
                                             const Tile &tile, bool lead) {
  auto copy = [&](double *to, const char *from) {
    if (problem.single())
      copy_async<4>(to, from);
    else
      copy_async<8>(to, from);
  };
#pragma unroll 1
  for (int row = fresh_thread(); row < rows; row += WARP * tile.shape.warps()) {
#pragma unroll 1
    for (int side = 0; side < problem.b.count; side++)
      copy(tile.side(row, side), problem.b.address(top + row, side));
    if (problem.weights.count)
      copy(tile.side(row, problem.sides), problem.weights.address(top + row, 0));
    if (lead && problem.lead) *tile.at(row, 0) = slot_holding(problem.lead_value, problem.single());
    if (lead && problem.lead == 2) *tile.at(row, 1) = 0;
  }
}

/* Zeroes the rows of a short last tile that nothing arrives in. */
__device__ __forceinline__ void clear_rows(const Tile &tile, int first, int beside) {
  int thread = fresh_thread(), lane = thread % WARP;
#pragma unroll 1
  for (int row = first + thread / WARP; row < tile.shape.rows; row += tile.shape.warps()) {
#pragma unroll 1
    for (int column = lane; column < tile.shape.columns(); column += WARP)
      *tile.at(row, column) = 0;
    if (lane < beside) *tile.side(row, lane) = 0;
  }
}

} // namespace
} // namespace skf
#endif
