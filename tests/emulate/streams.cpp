/* Streams, events and graph capture. Streams are ordered by events alone, the default one too. */
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "machine.h"

namespace emulate {
namespace {

struct Queue;

/* The first `count` items of a queue. */
struct Position {
  std::shared_ptr<Queue> queue;
  size_t count = 0;
};

/* Work to run, or a position in another queue to wait for. */
struct Item {
  std::function<void()> work;
  Position awaited;
};

struct Queue {
  std::deque<Item> items;
  size_t done = 0; /* items that have run, and are gone */
  bool destroyed = false, capturing = false, spoiled = false;
  std::vector<std::function<void()>> graph;
};

/* Handles are never reused, so a stale one is always noticed. */
std::map<cudaStream_t, std::shared_ptr<Queue>> queues;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

const std::shared_ptr<Queue> &queue_of(cudaStream_t stream) {
  if (!queues.count(nullptr)) queues[nullptr] = std::make_shared<Queue>();
  auto found = queues.find(stream);
  require(found != queues.end() && !found->second->destroyed, "a stream is used after its end");
  return found->second;
}

Position end_of(const std::shared_ptr<Queue> &queue) {
  return {queue, queue->done + queue->items.size()};
}

bool is_reached(const Position &position) {
  return !position.queue || position.queue->done >= position.count;
}

/* Awaited work runs before the queue's own, as early as it may. So work that should have waited for
 * this queue, and does not, overtakes it. */
void run_to(const Position &position) {
  if (is_reached(position)) return;
  DeviceAccess access;
  Queue &queue = *position.queue;
  for (size_t at = queue.done; at < position.count; at++)
    if (at >= queue.done) run_to(Position(queue.items[at - queue.done].awaited));
  while (!is_reached(position)) {
    if (queue.items.front().work) queue.items.front().work();
    queue.items.pop_front();
    queue.done++;
  }
}

cudaError_t wait_for(const Position &position) {
  if (forbidden_by_capture()) return cudaErrorStreamCaptureUnsupported;
  counters.synchronizations++;
  run_to(position);
  return cudaSuccess;
}

} // namespace

void enqueue(cudaStream_t stream, std::function<void()> work) {
  Queue &queue = *queue_of(stream);
  if (queue.capturing)
    queue.graph.push_back(std::move(work));
  else
    queue.items.push_back({std::move(work), {}});
}

void finish_all_streams() {
  for (auto entry = queues.begin(); entry != queues.end();) {
    run_to(end_of(entry->second));
    entry = entry->second->destroyed ? queues.erase(entry) : std::next(entry);
  }
}

bool forbidden_by_capture() {
  bool forbidden = false;
  for (const auto &[stream, queue] : queues)
    if (queue->capturing && capture_mode != cudaStreamCaptureModeRelaxed)
      forbidden = queue->spoiled = true;
  return forbidden;
}

void begin_capture(cudaStream_t stream) {
  Lock lock;
  require(stream, "the default stream cannot be captured");
  queue_of(stream)->capturing = true;
  queue_of(stream)->spoiled = false;
}

bool end_capture(cudaStream_t stream, int launches) {
  Lock lock;
  Queue &queue = *queue_of(stream);
  queue.capturing = false;
  for (int i = 0; i < launches && !queue.spoiled; i++)
    for (const auto &work : queue.graph) enqueue(stream, work);
  queue.graph.clear();
  return !queue.spoiled;
}

} // namespace emulate

using namespace emulate;

struct CUevent_st {
  Position position;
  bool captured = false;
};

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
  Lock lock;
  static std::deque<char> handles;
  *stream = reinterpret_cast<cudaStream_t>(&handles.emplace_back());
  queues[*stream] = std::make_shared<Queue>();
  counters.live_objects++;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  Lock lock;
  queue_of(stream)->destroyed = true;
  counters.live_objects--;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  Lock lock;
  const auto &queue = queue_of(stream);
  queue->spoiled |= queue->capturing;
  return queue->capturing ? cudaErrorStreamCaptureUnsupported : wait_for(end_of(queue));
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  Lock lock;
  const auto &queue = queue_of(stream);
  if (queue->capturing && event->captured && event->position.queue == queue) return cudaSuccess;
  if (queue->capturing || event->captured) {
    queue->spoiled = true;
    return cudaErrorStreamCaptureIsolation;
  }
  if (!is_reached(event->position) && event->position.queue != queue)
    queue->items.push_back({nullptr, event->position});
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus *status) {
  Lock lock;
  *status =
      queue_of(stream)->capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode *mode) {
  std::swap(*mode, capture_mode);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
  Lock lock;
  *event = new CUevent_st;
  counters.live_objects++;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  Lock lock;
  delete event;
  counters.live_objects--;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  Lock lock;
  *event = {end_of(queue_of(stream)), queue_of(stream)->capturing};
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  Lock lock;
  return event->captured ? cudaErrorCapturedEvent : wait_for(event->position);
}
