/* Device memory lies in one arena that the host cannot touch. New memory is full of NaN. Its bounds
 * are exact under AddressSanitizer; otherwise a write just outside is noticed when it is freed. */
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>
#include <vector>

#include "machine.h"

namespace emulate {
namespace {

constexpr size_t ARENA_BYTES = 16ULL << 30, ALIGNMENT = 256, MARGIN = 1024, PAGE = 64 << 10;
constexpr size_t LARGEST_PITCH = INT32_MAX;
/* Only this much of an allocation is filled, so that huge views with few entries cost nothing. */
constexpr size_t FILLED_BYTES = 256 << 20;

struct Allocation {
  size_t bytes;
  int device;
};
using Allocations = std::map<char *, Allocation>;

Allocations on_device, pinned;
size_t open_bytes;
int open_count;
thread_local cudaError_t last_error;

char *arena() {
  static void *const base =
      mmap(nullptr, ARENA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(base != MAP_FAILED, "no address space for device memory");
  return static_cast<char *>(base);
}

bool in_arena(const void *data) { return (uintptr_t)data - (uintptr_t)arena() < ARENA_BYTES; }

char *end_of(const Allocations::value_type &entry) {
  return entry.first + skf_round_up(entry.second.bytes, ALIGNMENT) + MARGIN;
}

const Allocations::value_type *holder(const Allocations &allocations, const void *data) {
  auto after = allocations.upper_bound((char *)data);
  if (after == allocations.begin()) return nullptr;
  const auto &entry = *--after;
  return data < entry.first + entry.second.bytes ? &entry : nullptr;
}

/* The first gap that is large enough, or NULL. */
char *find_room(size_t bytes) {
  if (bytes > ARENA_BYTES) return nullptr;
  size_t needed = bytes + ALIGNMENT + MARGIN;
  char *start = arena() + MARGIN;
  for (const auto &entry : on_device) {
    if ((size_t)(entry.first - start) >= needed) break;
    start = end_of(entry);
  }
  return (size_t)(arena() + ARENA_BYTES - start) >= needed ? start : nullptr;
}

cudaError_t allocate(Allocations *allocations, size_t bytes, void **data) {
  Lock lock;
  if (forbidden_by_capture()) return cudaErrorStreamCaptureUnsupported;
  if (!allocations_left || bytes > ARENA_BYTES) return last_error = cudaErrorMemoryAllocation;
  void *found = nullptr;
  if (allocations == &on_device)
    found =
        counters.device_bytes + (int64_t)bytes <= most_device_bytes ? find_room(bytes) : nullptr;
  else if (posix_memalign(&found, ALIGNMENT, bytes))
    found = nullptr;
  if (!found) return last_error = cudaErrorMemoryAllocation;
  int device = 0;
  cudaGetDevice(&device);
  (*allocations)[static_cast<char *>(found)] = {bytes, device};
  allocations_left -= allocations_left > 0;
  counters.allocations++;
  counters.live_objects++;
  if (allocations == &on_device) counters.device_bytes += (int64_t)bytes;
  *data = found;
  return cudaSuccess;
}

/* Like CUDA's, this waits for all work. */
cudaError_t prepare_to_free(const Allocations &allocations, void *data) {
  if (forbidden_by_capture()) return cudaErrorStreamCaptureUnsupported;
  require(allocations.count(static_cast<char *>(data)), "freeing what was not allocated");
  finish_all_streams();
  counters.live_objects--;
  if (&allocations == &on_device) counters.device_bytes -= (int64_t)on_device[(char *)data].bytes;
  return cudaSuccess;
}

struct Runs {
  char *data;
  size_t pitch;
};

void copy_runs(Runs to, Runs from, size_t width, size_t height) {
  for (size_t i = 0; i < height; i++)
    memcpy(to.data + i * to.pitch, from.data + i * from.pitch, width);
}

cudaError_t queue_copy(Runs to, Runs from, size_t width, size_t height, cudaMemcpyKind kind,
                       cudaStream_t stream) {
  Lock lock;
  if (!width || !height) return cudaSuccess;
  cudaMemoryType target = memory_type(to.data, (height - 1) * to.pitch + width);
  cudaMemoryType source = memory_type(from.data, (height - 1) * from.pitch + width);
  int direction = 2 * (source == cudaMemoryTypeDevice) + (target == cudaMemoryTypeDevice);
  if (kind != cudaMemcpyDefault && kind != direction) return cudaErrorInvalidValue;
  if (direction == cudaMemcpyHostToDevice) {
    counters.uploads += (int64_t)height;
    counters.uploaded_bytes += (int64_t)(width * height);
  }
  /* CUDA has read a pageable source, and written a pageable target, when it returns. */
  if (source == cudaMemoryTypeUnregistered) {
    std::vector<char> kept(width * height);
    copy_runs({kept.data(), width}, from, width, height);
    enqueue(stream, [=, kept = std::move(kept)]() mutable {
      copy_runs(to, {kept.data(), width}, width, height);
    });
  } else {
    enqueue(stream, [=] { copy_runs(to, from, width, height); });
  }
  return target == cudaMemoryTypeUnregistered ? cudaStreamSynchronize(stream) : cudaSuccess;
}

} // namespace

int64_t allocations_left = -1, most_device_bytes = INT64_MAX;

cudaMemoryType memory_type(const void *data, size_t bytes) {
  const auto *entry = holder(in_arena(data) ? on_device : pinned, data);
  require(entry || !in_arena(data), "a device pointer is outside every allocation");
  if (!entry) return cudaMemoryTypeUnregistered;
  require(bytes <= entry->second.bytes - ((const char *)data - entry->first),
          "a range runs past the end of its allocation");
  return in_arena(data) ? cudaMemoryTypeDevice : cudaMemoryTypeHost;
}

void check_pointer(const void *data) {
  Lock lock;
  require(!data || in_arena(data) || holder(pinned, data) ||
              holder(pinned, static_cast<const char *>(data) - 1),
          "a kernel was given a pointer to pageable host memory");
  int device = 0;
  cudaGetDevice(&device);
  const auto *entry = holder(on_device, data);
  require(!entry || entry->second.device == device, "a kernel was given another GPU's memory");
}

DeviceAccess::DeviceAccess() {
  if (open_count++ || on_device.empty()) return;
  open_bytes = skf_round_up(end_of(*on_device.rbegin()) - arena(), PAGE);
  require(!mprotect(arena(), open_bytes, PROT_READ | PROT_WRITE), "cannot open device memory");
}

DeviceAccess::~DeviceAccess() {
  if (!--open_count) mprotect(arena(), open_bytes, PROT_NONE);
}

} // namespace emulate

using namespace emulate;

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaMalloc(void **data, size_t bytes) {
  Lock lock;
  cudaError_t error = allocate(&on_device, bytes, data);
  if (error != cudaSuccess) return error;
  DeviceAccess access;
  char *start = static_cast<char *>(*data);
  size_t margin = end_of(*on_device.find(start)) - (start + bytes);
  ASAN_UNPOISON_MEMORY_REGION(start, bytes + margin);
  memset(start, 0xff, std::min(bytes, FILLED_BYTES));
  memset(start + bytes, 0xff, margin);
  ASAN_POISON_MEMORY_REGION(start + bytes, margin);
  ASAN_POISON_MEMORY_REGION(start - MARGIN, MARGIN);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void **data, size_t bytes) {
  cudaError_t error = allocate(&pinned, bytes, data);
  if (error == cudaSuccess) memset(*data, 0xff, std::min(bytes, FILLED_BYTES));
  return error;
}

cudaError_t cudaFree(void *data) {
  Lock lock;
  cudaError_t error = prepare_to_free(on_device, data);
  if (error != cudaSuccess) return error;
  DeviceAccess access;
  auto entry = on_device.find(static_cast<char *>(data));
  char *margin = entry->first + entry->second.bytes, *end = end_of(*entry);
  ASAN_UNPOISON_MEMORY_REGION(margin, end - margin);
  require(std::all_of(margin, end, [](char byte) { return byte == '\xff'; }),
          "something wrote just outside an allocation");
  ASAN_POISON_MEMORY_REGION(data, end - entry->first);
  on_device.erase(entry);
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void *data) {
  Lock lock;
  cudaError_t error = prepare_to_free(pinned, data);
  if (error != cudaSuccess) return error;
  pinned.erase(static_cast<char *>(data));
  free(data);
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *data) {
  Lock lock;
  void *address = const_cast<void *>(data);
  if (const auto *device = holder(on_device, data))
    *attributes = {cudaMemoryTypeDevice, device->second.device, address, nullptr};
  else if (const auto *host = holder(pinned, data))
    *attributes = {cudaMemoryTypeHost, host->second.device, address, address};
  else
    *attributes = {cudaMemoryTypeUnregistered, -2, nullptr, address};
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *data, int value, size_t bytes, cudaStream_t stream) {
  Lock lock;
  if (!bytes) return cudaSuccess;
  if (memory_type(data, bytes) == cudaMemoryTypeUnregistered) return cudaErrorInvalidValue;
  enqueue(stream, [=] { memset(data, value, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return queue_copy({(char *)to, bytes}, {(char *)from, bytes}, bytes, 1, kind, stream);
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  if (width > std::min(to_pitch, from_pitch) || std::max(to_pitch, from_pitch) > LARGEST_PITCH)
    return cudaErrorInvalidPitchValue;
  return queue_copy({(char *)to, to_pitch}, {(char *)from, from_pitch}, width, height, kind,
                    stream);
}
