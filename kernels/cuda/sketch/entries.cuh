/* The sketching kernels that work an entry at a time. */
#ifndef SKF_CUDA_SKETCH_ENTRIES_CUH
#define SKF_CUDA_SKETCH_ENTRIES_CUH

#include "common/sketch.h"
#include "cuda/entries.cuh"
#include "cuda/wrappers.cuh"

namespace skf {
namespace {

constexpr int SKETCH_THREADS = 256, STRIP_COLUMNS = 8;

/* Numbers entries along the rows of narrow strips, so that a warp uses whole sectors in either
 * layout. Columns go on to the end of the last strip. */
struct StripOrder {
  int64_t rows, cols;

  __host__ __device__ int64_t count() const { return rows * skf_round_up(cols, STRIP_COLUMNS); }
  __device__ int64_t row(int64_t index) const { return index / STRIP_COLUMNS % rows; }
  __device__ int64_t col(int64_t index) const {
    return index / STRIP_COLUMNS / rows * STRIP_COLUMNS + index % STRIP_COLUMNS;
  }
};

template <class Number>
__global__ void add_picked_entries(skf_picks picks, skf_rows rows, const double *scale,
                                   skf_matrix to) {
  StripOrder order = {picks.count, to.cols};
  for (int64_t i = grid_thread(); i < order.count(); i += grid_threads()) {
    int64_t pick = order.row(i), col = order.col(i), row = picks.rows[pick] - rows.first_row;
    if (col >= to.cols || row < 0 || row >= rows.a.rows) continue;
    Number entry = scaled_entry<Number>(rows, scale, root_weight(rows, row), row, col);
    static_cast<Number *>(to.data)[col * to.ld + pick] += entry * sqrt(picks.weights[pick]);
  }
}

__global__ void write_normals(uint64_t seed, int64_t first_row, skf_matrix to) {
  int64_t pairs = skf_ceil_div(to.rows, 2);
  for (int64_t i = grid_thread(); i < pairs * to.cols; i += grid_threads()) {
    int64_t col = i / pairs, pair = i - col * pairs;
    uint4 drawn = random_words(seed, first_row + col, (uint32_t)pair, SKF_PURPOSE_NORMALS);
    const uint32_t words[4] = {drawn.x, drawn.y, drawn.z, drawn.w};
    skf_write_normals(words, to, pair, col);
  }
}

} // namespace
} // namespace skf
#endif
