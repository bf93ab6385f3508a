/* What the parts of the emulated GPU share. Work is queued on streams, and runs only when a host
 * thread waits for it, so that a missing wait gives a wrong result. */
#ifndef EMULATE_MACHINE_H
#define EMULATE_MACHINE_H

#include <cuda_runtime.h>

#include <mutex>

#include "emulator.h"

namespace emulate {

/* Every call holds this while it runs, and the rest of this header assumes as much. */
class Lock {
public:
  Lock();

private:
  std::lock_guard<std::recursive_mutex> guard;
};

struct Settings {
  bool reversed;
  int capability, processors;
  size_t shared_limit;
};
const Settings &settings();

extern emulator_counters counters;

extern bool lacks_kernels;

/* ---- Memory. */
extern int64_t allocations_left; /* before they start to fail; negative for no limit */
extern int64_t most_device_bytes;

/* The kind of the allocation that holds all of these bytes. Aborts if they overrun one. */
cudaMemoryType memory_type(const void *data, size_t bytes);

/* Device memory can be touched only while one of these lives. */
class DeviceAccess {
public:
  DeviceAccess();
  DeviceAccess(const DeviceAccess &) = delete;
  DeviceAccess &operator=(const DeviceAccess &) = delete;
  ~DeviceAccess();
};

/* ---- Streams. */
void enqueue(cudaStream_t stream, std::function<void()> work);
void finish_all_streams();

/* Whether a capture forbids this thread to wait or allocate. If so, the capture is spoiled. */
bool forbidden_by_capture();
void begin_capture(cudaStream_t stream);
bool end_capture(cudaStream_t stream, int launches);

} // namespace emulate
#endif
