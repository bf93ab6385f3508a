/* Views as they lie in memory: runs of neighbouring entries, a fixed distance apart. */
#ifndef SKF_CUDA_STORED_H
#define SKF_CUDA_STORED_H

#include <cstring>

#include "common/view.h"

namespace skf {

/* The view as column-major, so that each column is a run. */
inline skf_matrix as_stored(skf_matrix m) {
  return m.layout == SKF_ROW_MAJOR ? skf_transposed(m) : m;
}

inline bool is_empty(skf_matrix m) { return !m.rows || !m.cols; }
inline int64_t dense_bytes(skf_matrix m) { return m.rows * m.cols * skf_entry_bytes(m.dtype); }

inline bool is_dense(skf_matrix m) {
  m = as_stored(m);
  return m.cols <= 1 || m.ld == m.rows;
}

/* A view of `data` with no gaps, in the shape, layout and dtype of `model`. */
inline skf_matrix dense_like(skf_matrix model, void *data, skf_memory memory) {
  model.ld = skf_max(as_stored(model).rows, 1);
  model.data = data;
  model.memory = memory;
  return model;
}

struct Piece {
  skf_matrix from, to;
};

/* Two views of one form, not empty, cut into column-major pieces of at most `most_bytes`. A piece
 * holds whole runs, or lies within one. */
class Pieces {
public:
  Pieces() = default;
  Pieces(skf_matrix from, skf_matrix to, int64_t most_bytes)
      : whole{as_stored(from), as_stored(to)} {
    int64_t entries = most_bytes / skf_entry_bytes(from.dtype);
    height = skf_ceil_div(whole.from.rows, skf_ceil_div(whole.from.rows, entries));
    width = entries / height;
    down = skf_ceil_div(whole.from.rows, height);
    across = skf_ceil_div(whole.from.cols, width);
  }

  int64_t count() const { return down * across; }

  Piece operator[](int64_t index) const {
    int64_t row = index % down * height, col = index / down * width;
    int64_t rows = skf_min(height, whole.from.rows - row);
    int64_t cols = skf_min(width, whole.from.cols - col);
    return {skf_part(whole.from, row, col, rows, cols), skf_part(whole.to, row, col, rows, cols)};
  }

private:
  Piece whole = {};
  int64_t height = 0, width = 0, down = 0, across = 0;
};

/* Between two views of one form that the host can reach. */
inline void copy_on_host(skf_matrix from, skf_matrix to) {
  from = as_stored(from);
  to = as_stored(to);
  if (is_empty(from)) return;
  if (is_dense(from) && is_dense(to)) {
    memcpy(to.data, from.data, dense_bytes(from));
    return;
  }
  int64_t bytes = skf_entry_bytes(from.dtype);
  for (int64_t col = 0; col < from.cols; col++)
    memcpy((char *)to.data + col * to.ld * bytes, (const char *)from.data + col * from.ld * bytes,
           from.rows * bytes);
}

} // namespace skf
#endif
