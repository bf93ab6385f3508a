/* cuSOLVER's argument and workspace rules, with the arithmetic left to LAPACK. */
#include <cusolverDn.h>

#include "vendor.h"

struct cusolverDnContext {
  void *memory;
  cudaStream_t stream;
  bool deterministic;
};

struct cusolverDnParams {};

using namespace emulate;

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle) {
  void *memory = nullptr;
  if (!create_handle_memory(&memory)) return CUSOLVER_STATUS_ALLOC_FAILED;
  *handle = new cusolverDnContext{memory, nullptr, false};
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) {
  cudaFree(handle->memory);
  delete handle;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t *params) {
  *params = new cusolverDnParams;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroyParams(cusolverDnParams_t params) {
  delete params;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetDeterministicMode(cusolverDnHandle_t handle,
                                                cusolverDeterministicMode_t) {
  handle->deterministic = true;
  return CUSOLVER_STATUS_SUCCESS;
}
