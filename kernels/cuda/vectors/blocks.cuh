/* Kernels that give a thread to each entry of a block, and their launch for any dtype. */
#ifndef SKF_CUDA_BLOCKS_CUH
#define SKF_CUDA_BLOCKS_CUH

#include "cuda/wrappers.cuh"

namespace skf {

constexpr int BLOCK_THREADS = 256;

template <class Number>
__device__ __forceinline__ Number &entry(const skf_matrix &m, int64_t row, int64_t col) {
  return static_cast<Number *>(m.data)[row * skf_row_step(m) + col * skf_col_step(m)];
}

/* Calls body(row, col), in a grid from launch_entries. */
template <class Body>
__device__ __forceinline__ void for_entries(int64_t rows, int64_t cols, Body body) {
  for (int64_t col = blockIdx.y; col < cols; col += gridDim.y)
    for (int64_t row = grid_thread(); row < rows; row += grid_threads()) body(row, col);
}

template <class... Parameters, class... Arguments>
skf_status launch_entries(skf_device_state *state, void (*kernel)(Parameters...), int64_t rows,
                          int64_t cols, const Arguments &...arguments) {
  if (!rows) return SKF_OK;
  int threads = (int)skf_min(skf_round_up(rows, WARP), BLOCK_THREADS);
  unsigned across = striding_grid(state, rows, threads);
  auto down = (unsigned)skf_min(cols, skf_ceil_div(32 * state->processors, across));
  return launch(state, kernel, dim3(across, down), threads, 0, arguments...);
}

} // namespace skf

/* The instance of a kernel template for a dtype, or for its precision. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a template's name cannot have them. */
#define SKF_FOR_PRECISION(kernel, dtype) (skf_is_single(dtype) ? kernel<float> : kernel<double>)
#define SKF_FOR_DTYPE(kernel, dtype)                                                               \
  (!skf_is_complex(dtype) ? SKF_FOR_PRECISION(kernel, dtype)                                       \
   : skf_is_single(dtype) ? kernel<skf::Complex<float>>                                            \
                          : kernel<skf::Complex<double>>)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
