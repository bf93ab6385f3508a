/* Finding and opening GPUs, the bracket around each call, and memory. */
#include <cstdio>
#include <new>

#include "cuda/operations.h"
#include "cuda/transforms/transforms.h"

namespace skf {
namespace {

constexpr int OLDEST_CAPABILITY = 75;

__global__ void do_nothing() {}

skf_status read_limits(skf_device_state *state) {
  int major = 0, minor = 0, shared = 0, index = state->index;
  SKF_CUDA_TRY(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, index));
  SKF_CUDA_TRY(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, index));
  SKF_CUDA_TRY(cudaDeviceGetAttribute(&shared, cudaDevAttrMaxSharedMemoryPerBlockOptin, index));
  SKF_CUDA_TRY(cudaDeviceGetAttribute(&state->processors, cudaDevAttrMultiProcessorCount, index));
  SKF_CUDA_TRY(cudaDeviceGetAttribute(&state->fp64_ratio,
                                      cudaDevAttrSingleToDoublePrecisionPerfRatio, index));
  state->capability = 10 * major + minor;
  state->shared_limit = shared;
  if (state->capability >= OLDEST_CAPABILITY) return SKF_OK;
  return SKF_CUDA_FAIL(SKF_NO_DEVICE, "cuda:%d is sm_%d, and sketchfit needs sm_%d or later", index,
                       state->capability, OLDEST_CAPABILITY);
}

/* The module may have been built for other GPUs, or its PTX be too new for the driver. */
skf_status find_code(skf_device_state *state) {
  cudaFuncAttributes attributes;
  cudaError_t error = cudaFuncGetAttributes(&attributes, (const void *)do_nothing);
  if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorInvalidDeviceFunction ||
      error == cudaErrorUnsupportedPtxVersion || error == cudaErrorJitCompilerNotFound ||
      error == cudaErrorJitCompilationDisabled)
    return SKF_CUDA_FAIL(SKF_NO_DEVICE,
                         "cuda:%d cannot run this build's kernels (%s): build with CUDAARCHS=%d",
                         state->index, cudaGetErrorString(error), state->capability);
  SKF_TRY(check(state->services, error, "loading the kernels"));
  state->code = attributes.ptxVersion;
  return SKF_OK;
}

/* A graph cannot depend on work from outside it, so the host waits for that instead. A thread may
 * do so during a capture only in the relaxed mode. */
skf_status finish_before_capture(skf_device_state *state) {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  SKF_CUDA_TRY(cudaThreadExchangeStreamCaptureMode(&mode));
  cudaError_t waited = cudaEventSynchronize(state->last_work);
  SKF_CUDA_TRY(cudaThreadExchangeStreamCaptureMode(&mode));
  return check(state->services, waited, "cudaEventSynchronize");
}

/* The earlier stream may be gone, and a new one may have its handle: only the event is used. */
skf_status join_stream(skf_device_state *state, cudaStream_t stream) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  SKF_CUDA_TRY(cudaStreamIsCapturing(stream, &capture));
  state->capturing = capture != cudaStreamCaptureStatusNone;
  if (state->unfinished && !state->capturing)
    SKF_CUDA_TRY(cudaStreamWaitEvent(stream, state->last_work, 0));
  else if (state->unfinished && stream != state->stream)
    SKF_TRY(finish_before_capture(state));
  state->stream = stream;
  state->blas_bound = state->solver_bound = false;
  return SKF_OK;
}

skf_status quit_stream(skf_device_state *state, bool wait) {
  /* Captured work has not started, so there is nothing to wait for. */
  if (state->capturing) return SKF_OK;
  if (wait) {
    SKF_CUDA_TRY(cudaStreamSynchronize(state->stream));
    state->inbox.used = 0;
  } else {
    if (!state->last_work)
      SKF_CUDA_TRY(cudaEventCreateWithFlags(&state->last_work, cudaEventDisableTiming));
    SKF_CUDA_TRY(cudaEventRecord(state->last_work, state->stream));
  }
  state->unfinished = !wait;
  return SKF_OK;
}

} // namespace

skf_status count_devices(const skf_services *services, int *count) {
  *count = 0;
  cudaError_t error = cudaGetDeviceCount(count);
  if (error == cudaSuccess && *count > 0) return SKF_OK;
  *count = 0;
  const char *cause = cudaGetErrorString(error == cudaSuccess ? cudaErrorNoDevice : error);
  int driver = 0;
  if (error == cudaErrorStubLibrary || (cudaDriverGetVersion(&driver) == cudaSuccess && !driver))
    cause = "no NVIDIA driver is installed";
  return services->fail(services->ctx, SKF_NO_DEVICE, "no GPU: %s", cause);
}

skf_status describe_device(const skf_services *services, int index, skf_device_info *info) {
  cudaDeviceProp properties;
  SKF_TRY(check(services, cudaGetDeviceProperties(&properties, index), "cudaGetDeviceProperties"));
  snprintf(info->name, sizeof info->name, "%s", properties.name);
  info->memory_bytes = properties.totalGlobalMem;
  info->processors = properties.multiProcessorCount;
  info->capability = 10 * properties.major + properties.minor;
  return SKF_OK;
}

skf_status open_device(const skf_services *services, int index, skf_device_state **opened,
                       skf_traits *traits) {
  auto *state = new (std::nothrow) skf_device_state();
  if (!state) return services->fail(services->ctx, SKF_OUT_OF_MEMORY, "out of host memory");
  state->services = services;
  state->index = index;
  skf_status status = read_limits(state);
  if (status != SKF_OK) {
    delete state;
    return status;
  }
  /* Every supported GPU has fp16 tensor cores, or at least far more fp16 than fp64. */
  traits->algebra_columns = 192;
  traits->coarse_columns = 1000;
  *opened = state;
  return SKF_OK;
}

/* Errors are ignored: after a fault on the GPU, all of these calls fail. */
void close_device(skf_device_state *state) {
  make_current(state);
  if (state->unfinished) cudaEventSynchronize(state->last_work);
  close_uploader(state);
  forget_fourier_plans(state);
  if (state->solver_params) cusolverDnDestroyParams(state->solver_params);
  if (state->solver) cusolverDnDestroy(state->solver);
  if (state->blas) cublasDestroy(state->blas);
  if (state->blas_workspace) cudaFree(state->blas_workspace);
  if (state->inbox.data) cudaFreeHost(state->inbox.data);
  if (state->outbox.data) cudaFreeHost(state->outbox.data);
  if (state->last_work) cudaEventDestroy(state->last_work);
  restore_current(state);
  delete state;
}

skf_status enter(skf_device_state *state, void *stream, bool *capturing) {
  *capturing = false;
  SKF_TRY(check(state->services, make_current(state), "starting the device"));
  skf_status status = state->code ? SKF_OK : find_code(state);
  if (status == SKF_OK) status = join_stream(state, static_cast<cudaStream_t>(stream));
  if (status == SKF_OK)
    *capturing = state->capturing;
  else
    restore_current(state);
  return status;
}

skf_status leave(skf_device_state *state, bool wait) {
  skf_status uploaded = settle_uploads(state), status = quit_stream(state, wait);
  if (uploaded != SKF_OK) status = uploaded;
  SKF_TRY(check(state->services, restore_current(state), "restoring the caller's device"));
  return status;
}

void *allocate(skf_device_state *, skf_memory memory, size_t bytes) {
  void *data = nullptr;
  cudaError_t error =
      memory == SKF_DEVICE ? cudaMalloc(&data, bytes) : cudaMallocHost(&data, bytes);
  if (error == cudaSuccess) return data;
  forget_error();
  return nullptr;
}

void release(skf_device_state *state, skf_memory memory, void *data) {
  if (!state->capturing) cudaStreamSynchronize(state->stream);
  if (memory == SKF_DEVICE)
    cudaFree(data);
  else
    cudaFreeHost(data);
}

bool reachable(skf_device_state *state, const void *data, skf_memory memory) {
  cudaPointerAttributes found;
  if (cudaPointerGetAttributes(&found, data) != cudaSuccess) return memory == SKF_HOST;
  if (memory == SKF_HOST) return found.type != cudaMemoryTypeDevice;
  if (found.type == cudaMemoryTypeHost) return memory == SKF_PINNED || found.devicePointer == data;
  if (memory == SKF_PINNED) return false;
  return found.type == cudaMemoryTypeManaged ||
         (found.type == cudaMemoryTypeDevice && found.device == state->index);
}

} // namespace skf
