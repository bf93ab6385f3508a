#include "cuda/launch.h"

#include <iterator>

namespace skf {

skf_status prepare_kernel(skf_device_state *state, const void *kernel, int threads,
                          size_t shared_bytes, int *blocks_per_processor) {
  const size_t capacity = std::size(state->known);
  for (size_t i = 0; i < state->known_count && i < capacity; i++) {
    const KnownKernel &known = state->known[i];
    if (known.kernel == kernel && known.threads == threads && known.shared_bytes == shared_bytes) {
      *blocks_per_processor = known.blocks;
      return SKF_OK;
    }
  }

  /* The limit is shared by all contexts, so each asks for the same: everything. */
  cudaFuncAttributes attributes;
  SKF_CUDA_TRY(cudaFuncGetAttributes(&attributes, kernel));
  size_t limit = state->shared_limit - attributes.sharedSizeBytes;
  SKF_CUDA_TRY(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, limit));
  int blocks = 0;
  if (shared_bytes <= limit)
    SKF_CUDA_TRY(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes));
  if (!blocks)
    return SKF_CUDA_FAIL(SKF_DEVICE_ERROR,
                         "a block of %d threads and %zu bytes of shared memory does not fit sm_%d",
                         threads, shared_bytes, state->capability);
  state->known[state->known_count++ % capacity] = {kernel, threads, blocks, shared_bytes};
  *blocks_per_processor = blocks;
  return SKF_OK;
}

} // namespace skf
