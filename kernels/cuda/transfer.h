/* An operation's inputs and outputs in host memory, moved with as few waits as possible. */
#ifndef SKF_CUDA_TRANSFER_H
#define SKF_CUDA_TRANSFER_H

#include "cuda/state.h"

namespace skf {

/* The table's `copy`. It waits for the GPU only if `to` is on the host, or `from` is large. */
skf_status copy(skf_device_state *state, skf_matrix from, skf_matrix to);

/* Queues a copy between column-major views, from any thread. Those with gaps must be within reach
 * of a kernel, which unlike the copy engine takes any pitch, and is not slowed by short runs. */
cudaError_t start_copy(const skf_device_state *state, cudaStream_t stream, skf_matrix from,
                       skf_matrix to);

/* Fails during a capture: a graph would replay the GPU's half of a transfer without the host's. */
skf_status refuse_capture(skf_device_state *state);

/* `from` itself if it is on the device or absent, and otherwise a scratch copy with no gaps. */
skf_status on_device(skf_device_state *state, skf_matrix from, skf_matrix *view);

/* A scratch copy of host values. NULL gives NULL. */
skf_status on_device(skf_device_state *state, const double *values, int64_t count,
                     const double **copied);

/* Brings several results to the host with one wait: add them, launch the kernels, then deliver. */
class Outputs {
public:
  explicit Outputs(skf_device_state *device) : state(device), outbox_start(device->outbox.used) {}
  Outputs(const Outputs &) = delete;
  Outputs &operator=(const Outputs &) = delete;
  ~Outputs() { state->outbox.used = outbox_start; }

  /* Gives the view that kernels should write in place of `to`: `to` itself if that is on the device
   * or absent, and otherwise one with no gaps. That may lie across the bus, so write each entry
   * once, neighbours together, with no atomics, and do not read it. It may also be scratch. */
  skf_status add(skf_matrix to, skf_matrix *view);

  /* The same for an array in host memory. NULL gives NULL. */
  template <class T> skf_status add(T *to, int64_t count, T **place) {
    static_assert(sizeof(T) % sizeof(float) == 0);
    skf_matrix view;
    int64_t words = count * (int64_t)(sizeof(T) / sizeof(float));
    SKF_TRY(add(dense_view(to, words, 1, SKF_FLOAT32, SKF_HOST), &view));
    *place = static_cast<T *>(view.data);
    return SKF_OK;
  }

  /* Waits for the stream, if any output is on the host, and writes those. */
  skf_status deliver();

private:
  static constexpr int MOST = 8;
  skf_device_state *state;
  size_t outbox_start;
  struct {
    skf_matrix from, to;
  } pending[MOST] = {};
  int pending_count = 0;
};

} // namespace skf
#endif
