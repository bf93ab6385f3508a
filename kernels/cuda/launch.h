/* Starting kernels, and sizing their grids. */
#ifndef SKF_CUDA_LAUNCH_H
#define SKF_CUDA_LAUNCH_H

#include "cuda/state.h"

namespace skf {

/* Lets the kernel use all of the shared memory, and finds how many of its blocks fit one SM. The
 * answer is remembered. A block that does not fit at all is an error. */
skf_status prepare_kernel(skf_device_state *state, const void *kernel, int threads,
                          size_t shared_bytes, int *blocks_per_processor);

/* How many blocks the whole GPU runs at once. */
template <class... Parameters>
skf_status resident_blocks(skf_device_state *state, void (*kernel)(Parameters...), int threads,
                           size_t shared_bytes, int *blocks) {
  SKF_TRY(prepare_kernel(state, (const void *)kernel, threads, shared_bytes, blocks));
  *blocks *= state->processors;
  return SKF_OK;
}

/* The bare launch, which leaves the state alone, and so suits other threads. */
template <class... Parameters, class... Arguments>
cudaError_t launch_on(cudaStream_t stream, void (*kernel)(Parameters...), dim3 grid, dim3 block,
                      size_t shared_bytes, const Arguments &...arguments) {
  cudaLaunchConfig_t config = {};
  config.gridDim = grid;
  config.blockDim = block;
  config.dynamicSmemBytes = shared_bytes;
  config.stream = stream;
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

/* Queues a kernel on the state's stream, with any amount of dynamic shared memory up to
 * state->shared_limit. An empty grid does nothing. */
template <class... Parameters, class... Arguments>
skf_status launch(skf_device_state *state, void (*kernel)(Parameters...), dim3 grid, dim3 block,
                  size_t shared_bytes, const Arguments &...arguments) {
  if (!grid.x || !grid.y || !grid.z) return SKF_OK;
  int blocks = 0;
  if (shared_bytes)
    SKF_TRY(resident_blocks(state, kernel, block.x * block.y * block.z, shared_bytes, &blocks));
  return check(state->services,
               launch_on(state->stream, kernel, grid, block, shared_bytes, arguments...),
               "launching a kernel");
}

/* A grid for a loop that strides over `items`, `per_block` at a time: enough to fill the GPU. */
inline unsigned striding_grid(const skf_device_state *state, int64_t items, int64_t per_block) {
  return (unsigned)skf_min(skf_ceil_div(items, per_block), 8 * state->processors);
}

} // namespace skf
#endif
