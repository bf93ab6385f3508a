/* Uploads, on a stream of their own. The copy engine reads pinned memory in long runs directly.
 * Everything else is cut into pieces, which threads gather into the staging memory: each thread has
 * two slots there, and fills one while the other crosses the bus. */
#include <sched.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <new>
#include <thread>

#include "cuda/operations.h"
#include "cuda/stored.h"
#include "cuda/transfer.h"

namespace skf {
namespace {

constexpr int MOST_VIEWS = 3, MOST_WORKERS = 14, SLOTS_EACH = 2;
constexpr int64_t SMALL_UPLOAD = 256 << 10; /* not worth another stream or thread */
constexpr int64_t SMALLEST_SLOT = 256 << 10, LARGEST_SLOT = 4 << 20, SLOT_ALIGNMENT = 256;
constexpr int64_t LONG_RUN = 2048, LARGEST_PITCH = INT32_MAX;

struct Worker {
  std::thread thread;
  cudaEvent_t sent[SLOTS_EACH] = {}; /* when each slot is free again */
  int turn = 0;
};

} // namespace

struct Uploader {
  cudaStream_t stream = nullptr;
  cudaEvent_t may_start = nullptr, sources_read = nullptr, arrived = nullptr;
  bool running = false;       /* between upload_start and upload_finish */
  bool reads_sources = false; /* the copy engine does, in this upload */
  bool unsettled = false;     /* `stream` may still be reading the staging memory */

  /* Fixed while workers are busy. */
  char *staging = nullptr;
  int64_t slot_bytes = 0;
  Pieces views[MOST_VIEWS];
  int view_count = 0;
  std::atomic<int64_t> next_piece{0};

  Worker workers[MOST_WORKERS];
  std::mutex mutex; /* guards the rest */
  std::condition_variable wake, done;
  int wanted = 0, busy = 0; /* the workers that take part, and those of them not yet done */
  int64_t round = 0;
  bool closing = false;
  cudaError_t error = cudaSuccess;
};

namespace {

/* Whether the copy engine moves these column-major views at its full rate. */
bool suits_engine(skf_matrix from, skf_matrix to) {
  return (is_dense(from) && is_dense(to)) || from.rows * skf_entry_bytes(from.dtype) >= LONG_RUN;
}

cudaError_t start_engine(const skf_device_state *state, skf_matrix from, skf_matrix to) {
  cudaStream_t stream = state->uploader->stream;
  if (is_dense(from) && is_dense(to)) return start_copy(state, stream, from, to);
  int64_t bytes = skf_entry_bytes(from.dtype);
  if (skf_max(from.ld, to.ld) * bytes <= LARGEST_PITCH)
    return cudaMemcpy2DAsync(to.data, to.ld * bytes, from.data, from.ld * bytes, from.rows * bytes,
                             from.cols, cudaMemcpyHostToDevice, stream);
  cudaError_t error = cudaSuccess;
  for (int64_t col = 0; col < from.cols && error == cudaSuccess; col++)
    error = start_copy(state, stream, skf_col_range(from, col, 1), skf_col_range(to, col, 1));
  return error;
}

cudaError_t stage_piece(const skf_device_state *state, int number, Piece piece) {
  Uploader &uploader = *state->uploader;
  Worker &worker = uploader.workers[number];
  int turn = worker.turn;
  worker.turn = (turn + 1) % SLOTS_EACH;
  cudaEvent_t &sent = worker.sent[turn];
  cudaError_t error =
      sent ? cudaEventSynchronize(sent)
           : cudaEventCreateWithFlags(&sent, cudaEventDisableTiming | cudaEventBlockingSync);
  if (error != cudaSuccess) return error;
  char *slot = uploader.staging + (number * SLOTS_EACH + turn) * uploader.slot_bytes;
  skf_matrix staged = dense_like(piece.from, slot, SKF_PINNED);
  copy_on_host(piece.from, staged);
  error = suits_engine(staged, piece.to) ? start_engine(state, staged, piece.to)
                                         : start_copy(state, uploader.stream, staged, piece.to);
  return error == cudaSuccess ? cudaEventRecord(sent, uploader.stream) : error;
}

cudaError_t stage_pieces(const skf_device_state *state, int number) {
  Uploader &uploader = *state->uploader;
  cudaError_t error = cudaSetDevice(state->index);
  while (error == cudaSuccess) {
    int64_t index = uploader.next_piece++;
    int view = 0;
    while (view < uploader.view_count && index >= uploader.views[view].count())
      index -= uploader.views[view++].count();
    if (view == uploader.view_count) break;
    error = stage_piece(state, number, uploader.views[view][index]);
  }
  return error;
}

void work(const skf_device_state *state, int number) {
  Uploader &uploader = *state->uploader;
  std::unique_lock<std::mutex> lock(uploader.mutex);
  for (int64_t round = 0;; round = uploader.round) {
    uploader.wake.wait(lock, [&] {
      return uploader.closing || (uploader.round != round && number < uploader.wanted);
    });
    if (uploader.closing) return;
    lock.unlock();
    cudaError_t error = stage_pieces(state, number);
    lock.lock();
    if (error != cudaSuccess) uploader.error = error;
    if (!--uploader.busy) uploader.done.notify_one();
  }
}

/* With the mutex held. Returns how many of the first `count` workers are running. */
int hire_workers(const skf_device_state *state, int count) {
  for (int number = 0; number < count; number++) {
    std::thread &thread = state->uploader->workers[number].thread;
    try {
      if (!thread.joinable()) thread = std::thread(work, state, number);
    } catch (const std::exception &) {
      return number;
    }
  }
  return count;
}

int most_workers(int64_t staging_bytes) {
  cpu_set_t allowed;
  int cores = sched_getaffinity(0, sizeof allowed, &allowed) ? MOST_WORKERS : CPU_COUNT(&allowed);
  int64_t room = skf_max(staging_bytes / (SLOTS_EACH * SMALLEST_SLOT), 1);
  return (int)skf_min(skf_min(cores, MOST_WORKERS), room);
}

/* Returns the first error, if any, that the workers met. */
cudaError_t await_workers(Uploader *uploader) {
  std::unique_lock<std::mutex> lock(uploader->mutex);
  uploader->done.wait(lock, [=] { return !uploader->busy; });
  cudaError_t error = uploader->error;
  uploader->error = cudaSuccess;
  return error;
}

skf_status start_workers(skf_device_state *state, const Piece *views, int count, char *staging,
                         int64_t staging_bytes) {
  Uploader &uploader = *state->uploader;
  int workers = most_workers(staging_bytes);
  int64_t share = skf_min(staging_bytes / (SLOTS_EACH * workers), LARGEST_SLOT);
  int64_t slot_bytes = share / SLOT_ALIGNMENT * SLOT_ALIGNMENT;
  if (!slot_bytes)
    return SKF_CUDA_FAIL(SKF_OUT_OF_MEMORY, "there is too little pinned memory for an upload");
  /* The slots' events say nothing about memory that is divided differently. */
  if (staging != uploader.staging || slot_bytes != uploader.slot_bytes)
    for (const Worker &worker : uploader.workers)
      for (cudaEvent_t sent : worker.sent)
        if (sent) SKF_CUDA_TRY(cudaEventSynchronize(sent));
  uploader.staging = staging;
  uploader.slot_bytes = slot_bytes;
  uploader.view_count = count;
  uploader.next_piece = 0;
  int64_t pieces = 0;
  for (int i = 0; i < count; i++) {
    uploader.views[i] = Pieces(views[i].from, views[i].to, slot_bytes);
    pieces += uploader.views[i].count();
  }

  std::lock_guard<std::mutex> lock(uploader.mutex);
  uploader.busy = uploader.wanted = hire_workers(state, (int)skf_min(workers, pieces));
  if (!uploader.wanted)
    return SKF_CUDA_FAIL(SKF_OUT_OF_MEMORY, "could not start a thread to upload the data");
  uploader.round++;
  uploader.wake.notify_all();
  return SKF_OK;
}

skf_status open_uploader(skf_device_state *state) {
  if (!state->uploader) state->uploader = new (std::nothrow) Uploader;
  Uploader *uploader = state->uploader;
  if (!uploader) return SKF_CUDA_FAIL(SKF_OUT_OF_MEMORY, "out of host memory");
  if (!uploader->stream)
    SKF_CUDA_TRY(cudaStreamCreateWithFlags(&uploader->stream, cudaStreamNonBlocking));
  for (cudaEvent_t *event : {&uploader->may_start, &uploader->sources_read, &uploader->arrived})
    if (!*event) SKF_CUDA_TRY(cudaEventCreateWithFlags(event, cudaEventDisableTiming));
  return SKF_OK;
}

bool is_pinned(skf_device_state *state, skf_matrix m) {
  return reachable(state, m.data, SKF_PINNED) &&
         reachable(state, skf_address(m, m.rows - 1, m.cols - 1), SKF_PINNED);
}

} // namespace

skf_status upload_start(skf_device_state *state, const skf_matrix *from, const skf_matrix *to,
                        int count, void *staging, size_t staging_bytes) {
  SKF_TRY(upload_finish(state));
  SKF_TRY(refuse_capture(state));
  if (count > MOST_VIEWS)
    return SKF_CUDA_FAIL(SKF_INVALID_ARGUMENT, "an upload takes at most %d views", MOST_VIEWS);
  int64_t bytes = 0;
  for (int i = 0; i < count; i++) bytes += from[i].data ? dense_bytes(from[i]) : 0;
  if (bytes <= SMALL_UPLOAD) {
    for (int i = 0; i < count; i++)
      if (from[i].data) SKF_TRY(copy(state, from[i], to[i]));
    return SKF_OK;
  }

  SKF_TRY(open_uploader(state));
  Uploader &uploader = *state->uploader;
  SKF_CUDA_TRY(cudaEventRecord(uploader.may_start, state->stream));
  SKF_CUDA_TRY(cudaStreamWaitEvent(uploader.stream, uploader.may_start, 0));
  uploader.running = uploader.unsettled = true;
  uploader.reads_sources = false;
  Piece staged[MOST_VIEWS];
  int staged_count = 0;
  for (int i = 0; i < count; i++) {
    Piece view = {as_stored(from[i]), as_stored(to[i])};
    if (!view.from.data || is_empty(view.from)) continue;
    if (suits_engine(view.from, view.to) && is_pinned(state, view.from)) {
      SKF_CUDA_TRY(start_engine(state, view.from, view.to));
      uploader.reads_sources = true;
    } else {
      staged[staged_count++] = view;
    }
  }
  if (uploader.reads_sources) SKF_CUDA_TRY(cudaEventRecord(uploader.sources_read, uploader.stream));
  if (!staged_count) return SKF_OK;
  return start_workers(state, staged, staged_count, static_cast<char *>(staging),
                       (int64_t)staging_bytes);
}

/* The sources have been read on return, but staged pieces may still be on their way. */
skf_status upload_finish(skf_device_state *state) {
  Uploader *uploader = state->uploader;
  if (!uploader || !uploader->running) return SKF_OK;
  uploader->running = false;
  SKF_TRY(check(state->services, await_workers(uploader), "an upload"));
  SKF_CUDA_TRY(cudaEventRecord(uploader->arrived, uploader->stream));
  SKF_CUDA_TRY(cudaStreamWaitEvent(state->stream, uploader->arrived, 0));
  if (uploader->reads_sources) SKF_CUDA_TRY(cudaEventSynchronize(uploader->sources_read));
  return SKF_OK;
}

skf_status settle_uploads(skf_device_state *state) {
  if (!state->uploader || !state->uploader->unsettled) return SKF_OK;
  state->uploader->unsettled = false;
  skf_status status = upload_finish(state);
  SKF_CUDA_TRY(cudaStreamSynchronize(state->uploader->stream));
  return status;
}

void close_uploader(skf_device_state *state) {
  Uploader *uploader = state->uploader;
  if (!uploader) return;
  {
    std::lock_guard<std::mutex> lock(uploader->mutex);
    uploader->closing = true;
  }
  uploader->wake.notify_all();
  for (Worker &worker : uploader->workers) {
    if (worker.thread.joinable()) worker.thread.join();
    for (cudaEvent_t sent : worker.sent)
      if (sent) cudaEventDestroy(sent);
  }
  for (cudaEvent_t event : {uploader->may_start, uploader->sources_read, uploader->arrived})
    if (event) cudaEventDestroy(event);
  if (uploader->stream) cudaStreamDestroy(uploader->stream);
  delete uploader;
  state->uploader = nullptr;
}

} // namespace skf
