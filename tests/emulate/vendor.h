/* What the stand-ins for cuBLAS and cuSOLVER share. */
#ifndef EMULATE_VENDOR_H
#define EMULATE_VENDOR_H

#include <cublas_v2.h>

#include "machine.h"

namespace emulate {

template <class T> constexpr bool is_real = std::is_floating_point_v<T>;

/* Whether the sizes are legal. Aborts unless the matrix is aligned, and within device memory. */
template <class T> bool is_valid_matrix(const T *data, int64_t rows, int64_t cols, int64_t ld) {
  Lock lock;
  if (rows < 0 || cols < 0 || ld < skf_max(rows, 1)) return false;
  if (!rows || !cols) return true;
  require((uintptr_t)data % sizeof(T) == 0, "a vendor routine was given a misaligned matrix");
  require(memory_type(data, ((cols - 1) * ld + rows) * sizeof(T)) != cudaMemoryTypeUnregistered,
          "a vendor routine was given pageable host memory");
  check_pointer(data);
  require(ld <= INT32_MAX && cols <= INT32_MAX, "the CPU's BLAS cannot take this size");
  return true;
}

/* Creating a handle allocates, and so can fail; but a vendor library has a runtime of its own. */
inline bool create_handle_memory(void **memory) {
  if (cudaMalloc(memory, 1) == cudaSuccess) return true;
  cudaGetLastError();
  return false;
}

} // namespace emulate
#endif
