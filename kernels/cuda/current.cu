/* Makes the GPU current for a call. Going back by cudaSetDevice would start the caller's device,
 * which for a thread that never chose one is GPU 0: that takes hundreds of megabytes there for each
 * process, and fails if another process has it exclusively. So this uses the driver's stack of
 * contexts, which the runtime and the vendor libraries follow. */
#include <cuda.h>

#include "cuda/operations.h"

namespace skf {
namespace {

/* Found through the runtime, so that the module loads where there is no driver. */
template <class Function> Function *driver_function(const char *name) {
  void *found = nullptr;
  cudaError_t error = cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableDefault);
  return error == cudaSuccess ? reinterpret_cast<Function *>(found) : nullptr;
}

struct Driver {
  decltype(cuDeviceGet) *device = driver_function<decltype(cuDeviceGet)>("cuDeviceGet");
  decltype(cuDevicePrimaryCtxRetain) *retain =
      driver_function<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain");
  decltype(cuCtxPushCurrent) *push =
      driver_function<decltype(cuCtxPushCurrent)>("cuCtxPushCurrent");
  decltype(cuCtxPopCurrent) *pop = driver_function<decltype(cuCtxPopCurrent)>("cuCtxPopCurrent");
};

const Driver &driver() {
  static const Driver found;
  return found;
}

/* The runtime numbers its errors as the driver does. */
cudaError_t as_runtime_error(CUresult result) { return static_cast<cudaError_t>(result); }

/* Like the runtime, this keeps the context for the life of the process. */
cudaError_t find_primary_context(skf_device_state *state) {
  if (state->primary_context) return cudaSuccess;
  if (!driver().device || !driver().retain || !driver().push || !driver().pop)
    return cudaErrorInsufficientDriver;
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUresult result = driver().device(&device, state->index);
  if (result == CUDA_SUCCESS) result = driver().retain(&context, device);
  if (result == CUDA_SUCCESS) state->primary_context = context;
  return as_runtime_error(result);
}

} // namespace

cudaError_t make_current(skf_device_state *state) {
  int callers = 0;
  cudaError_t error = cudaGetDevice(&callers);
  if (error != cudaSuccess || callers == state->index) return error;
  error = find_primary_context(state);
  if (error == cudaSuccess)
    error = as_runtime_error(driver().push(static_cast<CUcontext>(state->primary_context)));
  state->pushed = error == cudaSuccess;
  return error;
}

cudaError_t restore_current(skf_device_state *state) {
  if (!state->pushed) return cudaSuccess;
  state->pushed = false;
  CUcontext popped = nullptr;
  return as_runtime_error(driver().pop(&popped));
}

} // namespace skf
