/* The devices, their settings, and the hooks for tests. */
#include "machine.h"

#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

struct CUctx_st {
  int device;
};

namespace emulate {
namespace {

constexpr int DEVICES = 2;

std::recursive_mutex machine_mutex;
thread_local int current_device;
thread_local std::vector<int> covered_devices; /* under the contexts that were pushed */
int64_t device_starts[DEVICES];

int setting(const char *name, int otherwise) {
  const char *value = getenv(name);
  return value ? (int)strtol(value, nullptr, 10) : otherwise;
}

Settings read_settings() {
  int capability = setting("SKETCHFIT_EMULATE_CAPABILITY", 90);
  size_t shared_kib = capability < 80 ? 64 : capability == 80 ? 163 : 99;
  if (capability == 90 || capability == 100) shared_kib = 227;
  return {setting("SKETCHFIT_EMULATE_REVERSED", 0) != 0, capability,
          setting("SKETCHFIT_EMULATE_PROCESSORS", 2), shared_kib << 10};
}

bool is_device(int device) { return device >= 0 && device < DEVICES; }

} // namespace

emulator_counters counters;
bool lacks_kernels;

Lock::Lock() : guard(machine_mutex) {}

const Settings &settings() {
  static const Settings read = read_settings();
  return read;
}

} // namespace emulate

using namespace emulate;

const char *cudaGetErrorString(cudaError_t error) {
  switch (error) {
  case cudaSuccess: return "no error";
  case cudaErrorMemoryAllocation: return "out of memory";
  case cudaErrorInvalidConfiguration: return "invalid launch shape";
  case cudaErrorInvalidPitchValue: return "invalid pitch";
  case cudaErrorInvalidDevice: return "invalid device";
  case cudaErrorNoKernelImageForDevice: return "no kernel image";
  case cudaErrorStreamCaptureUnsupported:
  case cudaErrorStreamCaptureIsolation:
  case cudaErrorCapturedEvent: return "not permitted during stream capture";
  default: return "invalid argument";
  }
}

cudaError_t cudaDriverGetVersion(int *version) {
  *version = 13000;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
  *count = DEVICES;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device) {
  *device = current_device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (!is_device(device)) return cudaErrorInvalidDevice;
  Lock lock;
  device_starts[device]++;
  current_device = device;
  return cudaSuccess;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  *device = ordinal;
  return is_device(ordinal) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  static CUctx_st contexts[DEVICES] = {{0}, {1}};
  Lock lock;
  device_starts[device]++;
  *context = &contexts[device];
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  covered_devices.push_back(current_device);
  current_device = context->device;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *) {
  require(!covered_devices.empty(), "popping a context that this thread did not push");
  current_device = covered_devices.back();
  covered_devices.pop_back();
  return CUDA_SUCCESS;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned,
                                             unsigned long long) {
  static const std::map<std::string, void *> known = {
      {"cuDeviceGet", (void *)cuDeviceGet},
      {"cuDevicePrimaryCtxRetain", (void *)cuDevicePrimaryCtxRetain},
      {"cuCtxPushCurrent", (void *)cuCtxPushCurrent},
      {"cuCtxPopCurrent", (void *)cuCtxPopCurrent}};
  auto found = known.find(name);
  *function = found == known.end() ? nullptr : found->second;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device) {
  if (!is_device(device)) return cudaErrorInvalidDevice;
  int capability = settings().capability;
  *properties = {"Emulated GPU", 16ULL << 30, settings().processors, capability / 10,
                 capability % 10};
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device) {
  if (!is_device(device)) return cudaErrorInvalidDevice;
  int capability = settings().capability;
  switch (attribute) {
  case cudaDevAttrMultiProcessorCount: *value = settings().processors; break;
  case cudaDevAttrComputeCapabilityMajor: *value = capability / 10; break;
  case cudaDevAttrComputeCapabilityMinor: *value = capability % 10; break;
  case cudaDevAttrMaxSharedMemoryPerBlockOptin: *value = (int)settings().shared_limit; break;
  case cudaDevAttrSingleToDoublePrecisionPerfRatio:
    *value = capability % 10 || capability > 100 ? 32 : 2;
    break;
  }
  return cudaSuccess;
}

const emulator_hooks *skf_emulator_hooks(void) {
  static const emulator_hooks hooks = {
      [] {
        Lock lock;
        return counters;
      },
      [](int64_t successes) {
        Lock lock;
        allocations_left = successes;
      },
      [](int64_t bytes) {
        Lock lock;
        most_device_bytes = bytes < 0 ? INT64_MAX : counters.device_bytes + bytes;
      },
      []() -> void * {
        cudaStream_t stream = nullptr;
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
        return stream;
      },
      [](void *stream) { cudaStreamDestroy((cudaStream_t)stream); },
      [](void *stream) { begin_capture((cudaStream_t)stream); },
      [](void *stream, int launches) { return end_capture((cudaStream_t)stream, launches); },
      [] { return current_device; },
      [](int device) {
        Lock lock;
        return device_starts[device];
      },
      [](bool lacking) { lacks_kernels = lacking; },
      [] { return (int)cudaGetLastError(); }};
  return &hooks;
}
