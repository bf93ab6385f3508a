/* The devices, their settings, and the hooks for tests. */
#include "machine.h"

#include <cstdio>
#include <cstdlib>

namespace emulate {
namespace {

constexpr int DEVICES = 2;

std::recursive_mutex machine_mutex;
thread_local int current_device;

int setting(const char *name, int otherwise) {
  const char *value = getenv(name);
  return value ? (int)strtol(value, nullptr, 10) : otherwise;
}

Settings read_settings() {
  int capability = setting("SKETCHFIT_EMULATE_CAPABILITY", 90);
  size_t shared_kib = capability >= 90 ? 227 : capability > 80 ? 99 : capability == 80 ? 163 : 64;
  return {setting("SKETCHFIT_EMULATE_REVERSED", 0) != 0, capability,
          setting("SKETCHFIT_EMULATE_PROCESSORS", 2), shared_kib << 10};
}

bool is_device(int device) { return device >= 0 && device < DEVICES; }

} // namespace

emulator_counters counters;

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
  current_device = device;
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
  case cudaDevAttrSingleToDoublePrecisionPerfRatio: *value = capability % 10 ? 32 : 2; break;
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
      [] { return current_device; }};
  return &hooks;
}
