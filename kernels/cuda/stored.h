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

/* Calls visit(from part, to part) over two views of one form, in parts of at most `most_bytes`
 * that hold whole runs, or lie within one. The parts are column-major. */
template <class Visit>
skf_status for_each_part(skf_matrix from, skf_matrix to, int64_t most_bytes, Visit visit) {
  from = as_stored(from);
  to = as_stored(to);
  if (is_empty(from)) return SKF_OK;
  int64_t entries = most_bytes / skf_entry_bytes(from.dtype);
  int64_t down = skf_min(from.rows, entries), across = entries / down;
  for (int64_t col = 0; col < from.cols; col += across)
    for (int64_t row = 0; row < from.rows; row += down) {
      int64_t rows = skf_min(down, from.rows - row), cols = skf_min(across, from.cols - col);
      skf_status status =
          visit(skf_part(from, row, col, rows, cols), skf_part(to, row, col, rows, cols));
      if (status != SKF_OK) return status;
    }
  return SKF_OK;
}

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
