#include "cuda/transfer.h"

#include "cuda/stored.h"
#include "cuda/transfer.cuh"

namespace skf {
namespace {

constexpr int64_t MAILBOX_BYTES = 2 << 20, LARGEST_LETTER = MAILBOX_BYTES / 2;

bool has_room(const Mailbox &box, skf_matrix m) {
  return (int64_t)box.used + dense_bytes(m) <= MAILBOX_BYTES;
}

/* A view in the mailbox, in the form of `model`. */
skf_status take(skf_device_state *state, Mailbox *box, skf_matrix model, skf_matrix *letter) {
  if (!box->data) SKF_CUDA_TRY(cudaMallocHost((void **)&box->data, MAILBOX_BYTES));
  *letter = dense_like(model, box->data + box->used, SKF_PINNED);
  box->used += skf_round_up(dense_bytes(model), 256);
  return SKF_OK;
}

template <class Word>
cudaError_t start_runs(const skf_device_state *state, cudaStream_t stream, skf_matrix from,
                       skf_matrix to) {
  int64_t parts = skf_parts(from.dtype), length = parts * from.rows;
  return launch_on(stream, copy_runs<Word>, striding_grid(state, length * from.cols, COPY_THREADS),
                   COPY_THREADS, 0, static_cast<const Word *>(from.data), parts * from.ld,
                   static_cast<Word *>(to.data), parts * to.ld, length, from.cols);
}

skf_status queue_copy(skf_device_state *state, skf_matrix from, skf_matrix to) {
  return check(state->services, start_copy(state, state->stream, from, to), "a copy");
}

/* The inbox is a ring: before it starts over, the GPU must have read all of it. */
skf_status send(skf_device_state *state, skf_matrix from, skf_matrix to) {
  if (!has_room(state->inbox, from)) {
    SKF_CUDA_TRY(cudaStreamSynchronize(state->stream));
    state->inbox.used = 0;
  }
  skf_matrix letter;
  SKF_TRY(take(state, &state->inbox, from, &letter));
  copy_on_host(from, letter);
  return queue_copy(state, letter, to);
}

skf_status scratch_like(skf_device_state *state, skf_matrix model, skf_matrix *m) {
  char *data = nullptr;
  SKF_TRY(scratch(state, dense_bytes(model), &data));
  *m = dense_like(model, data, SKF_DEVICE);
  return SKF_OK;
}

/* Outputs keep to the first half of the outbox, so that the second is always free for this. */
skf_status download(skf_device_state *state, skf_matrix from, skf_matrix to) {
  size_t used = state->outbox.used;
  skf_matrix letter;
  SKF_TRY(take(state, &state->outbox, to, &letter));
  state->outbox.used = used;
  SKF_TRY(queue_copy(state, from, letter));
  SKF_CUDA_TRY(cudaStreamSynchronize(state->stream));
  copy_on_host(letter, to);
  return SKF_OK;
}

} // namespace

cudaError_t start_copy(const skf_device_state *state, cudaStream_t stream, skf_matrix from,
                       skf_matrix to) {
  if (is_dense(from) && is_dense(to))
    return cudaMemcpyAsync(to.data, from.data, dense_bytes(from), cudaMemcpyDefault, stream);
  return skf_is_single(from.dtype) ? start_runs<uint32_t>(state, stream, from, to)
                                   : start_runs<uint64_t>(state, stream, from, to);
}

skf_status refuse_capture(skf_device_state *state) {
  if (!state->capturing) return SKF_OK;
  return SKF_CUDA_FAIL(SKF_INVALID_ARGUMENT,
                       "this call uses host memory, so it cannot be captured into a graph");
}

skf_status copy(skf_device_state *state, skf_matrix from, skf_matrix to) {
  from = as_stored(from);
  to = as_stored(to);
  if (is_empty(from) || (from.data == to.data && from.ld == to.ld)) return SKF_OK;
  bool from_device = from.memory == SKF_DEVICE, to_device = to.memory == SKF_DEVICE;
  if (from_device && to_device) return queue_copy(state, from, to);
  if (!from_device && !to_device) {
    copy_on_host(from, to);
    return SKF_OK;
  }
  SKF_TRY(refuse_capture(state));
  if (dense_bytes(from) > LARGEST_LETTER && is_dense(from) && is_dense(to)) {
    SKF_TRY(queue_copy(state, from, to));
    SKF_CUDA_TRY(cudaStreamSynchronize(state->stream));
    return SKF_OK;
  }
  Pieces pieces(from, to, LARGEST_LETTER);
  for (int64_t i = 0; i < pieces.count(); i++)
    SKF_TRY((to_device ? send : download)(state, pieces[i].from, pieces[i].to));
  return SKF_OK;
}

skf_status on_device(skf_device_state *state, skf_matrix from, skf_matrix *view) {
  *view = from;
  if (!from.data || from.memory == SKF_DEVICE) return SKF_OK;
  SKF_TRY(scratch_like(state, from, view));
  return copy(state, from, *view);
}

skf_status on_device(skf_device_state *state, const double *values, int64_t count,
                     const double **copied) {
  skf_matrix view;
  SKF_TRY(on_device(state, dense_view(values, count, 1, SKF_FLOAT64, SKF_HOST), &view));
  *copied = static_cast<const double *>(view.data);
  return SKF_OK;
}

skf_status Outputs::add(skf_matrix to, skf_matrix *view) {
  *view = to;
  if (!to.data || to.memory == SKF_DEVICE) return SKF_OK;
  SKF_TRY(refuse_capture(state));
  if (pending_count == MOST)
    return SKF_CUDA_FAIL(SKF_DEVICE_ERROR, "an operation has more than %d outputs", MOST);
  if ((int64_t)state->outbox.used + dense_bytes(to) <= LARGEST_LETTER)
    SKF_TRY(take(state, &state->outbox, to, view));
  else
    SKF_TRY(scratch_like(state, to, view));
  pending[pending_count++] = {*view, to};
  return SKF_OK;
}

skf_status Outputs::deliver() {
  if (pending_count) SKF_CUDA_TRY(cudaStreamSynchronize(state->stream));
  for (int i = 0; i < pending_count; i++) SKF_TRY(copy(state, pending[i].from, pending[i].to));
  pending_count = 0;
  return SKF_OK;
}

} // namespace skf
