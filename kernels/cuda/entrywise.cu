/* The algebra that needs no vendor library. */
#include "cuda/entrywise.cuh"

#include "cuda/operations.h"
#include "cuda/stored.h"
#include "cuda/transfer.h"

namespace skf {
namespace {

skf_status queue_combination(skf_device_state *state, Combination how, skf_matrix from,
                             skf_matrix to) {
  unsigned grid = striding_grid(state, skf_parts(to.dtype) * to.rows * to.cols, ENTRY_THREADS);
  return launch(state, combine, grid, ENTRY_THREADS, 0, how, from, to);
}

} // namespace

skf_status rescale(skf_device_state *state, const double *left, skf_matrix from,
                   const double *right, const double *diagonal, skf_matrix to) {
  if (is_empty(to)) return SKF_OK;
  ScratchScope scope(state);
  Combination how = {1, 0, nullptr, nullptr, nullptr};
  SKF_TRY(on_device(state, left, to.rows, &how.left));
  SKF_TRY(on_device(state, right, to.cols, &how.right));
  SKF_TRY(on_device(state, diagonal, skf_min(to.rows, to.cols), &how.diagonal));
  return queue_combination(state, how, from, to);
}

skf_status add(skf_device_state *state, double alpha, skf_matrix from, skf_matrix to) {
  return queue_combination(state, {alpha, 1, nullptr, nullptr, nullptr}, from, to);
}

skf_status scale_by(skf_device_state *state, double beta, skf_matrix m) {
  return queue_combination(state, {0, beta, nullptr, nullptr, nullptr}, skf_matrix{}, m);
}

skf_status column_norms(skf_device_state *state, skf_matrix m, double *norms) {
  if (!m.cols) return SKF_OK;
  ScratchScope scope(state);
  Outputs outputs(state);
  SKF_TRY(outputs.add(norms, m.cols, &norms));
  int threads = m.rows > ENTRY_THREADS ? ENTRY_THREADS : WARP;
  SKF_TRY(launch(state, measure_columns, striding_grid(state, m.cols, 1), threads, 0, m, norms));
  return outputs.deliver();
}

} // namespace skf
