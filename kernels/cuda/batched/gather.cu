/* Copies a member that is too large for the batch kernels, for the tall solver. */
#include "cuda/batched/batched.h"
#include "cuda/wrappers.cuh"

namespace skf {
namespace {

/* Neighbouring threads follow the way that A lies in memory. */
__global__ void gather_entries(const __grid_constant__ skf_member member,
                               const __grid_constant__ skf_rows to, int64_t cols) {
  int64_t rows = to.a.rows;
  bool by_rows = member.a.col_step < member.a.row_step;
  for (int64_t at = grid_thread(); at < rows * cols; at += grid_threads())
    skf_gather_entry(&member, &to, by_rows ? at / cols : at % rows,
                     by_rows ? at % cols : at / rows);
}

} // namespace

skf_status gather(skf_device_state *state, const skf_member *member, const skf_rows *to) {
  const int threads = 256;
  int64_t cols = to->a.cols + to->b.cols + 1;
  return launch(state, gather_entries, striding_grid(state, to->a.rows * cols, threads), threads, 0,
                *member, *to, cols);
}

} // namespace skf
