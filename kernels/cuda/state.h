/* An open GPU, and what every operation on it needs: error checks, scratch and vendor handles. */
#ifndef SKF_CUDA_STATE_H
#define SKF_CUDA_STATE_H

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cusolverDn.h>

#include "common/backend.h"

namespace skf {

/* A kernel that may use all of the shared memory, and how many blocks of one shape fit an SM. */
struct KnownKernel {
  const void *kernel;
  int threads, blocks;
  size_t shared_bytes;
};

/* Pinned memory that kernels can reach, through which small host inputs and outputs pass. */
struct Mailbox {
  char *data;
  size_t used;
};

struct Uploader;
struct FourierPlans;

} // namespace skf

struct skf_device_state {
  const skf_services *services;
  cudaStream_t stream; /* all work goes here */

  int index;
  int processors; /* SMs */
  int capability; /* 90 for sm_90 */
  int code;       /* the capability that the kernels were compiled for; 0 until the first call */
  int fp64_ratio; /* fp32 rate over fp64 rate: 2 on an H100, 32 or 64 on consumer cards */
  size_t shared_limit; /* bytes for one block, static and dynamic together */

  void *pass; /* the pass's own, from pass_begin to pass_end */

  /* The rest is private to the files beside this one. */
  void *primary_context; /* NULL until it is needed */
  bool pushed;           /* it lies on top of the caller's */
  bool capturing;        /* the stream is being captured into a graph */
  bool unfinished;       /* an earlier call left work behind, which ends at `last_work` */
  cudaEvent_t last_work;
  cublasHandle_t blas;
  cusolverDnHandle_t solver;
  cusolverDnParams_t solver_params;
  void *blas_workspace;
  bool blas_bound, solver_bound; /* to `stream` */
  skf::Mailbox inbox, outbox;
  skf::Uploader *uploader;
  skf::FourierPlans *fourier_plans;
  skf::KnownKernel known[128];
  size_t known_count;
};

/* Returns from the function, with a message, if a runtime, cuBLAS or cuSOLVER call fails. Needs
 * `state` in scope. */
#define SKF_CUDA_TRY(...) SKF_TRY(skf::check(state->services, (__VA_ARGS__), #__VA_ARGS__))

/* Records a message and gives the status. Needs `state` in scope. */
#define SKF_CUDA_FAIL(status, ...)                                                                 \
  (state->services->fail(state->services->ctx, status, __VA_ARGS__), status)

namespace skf {

/* A program that links this code shares its runtime, and would take our failure, even one that a
 * retry overcame, for that of its own next launch. */
inline void forget_error() { cudaGetLastError(); }

skf_status check(const skf_services *services, cudaError_t error, const char *call);
skf_status check(const skf_services *services, cublasStatus_t error, const char *call);
skf_status check(const skf_services *services, cusolverStatus_t error, const char *call);

/* The handles are made on first use, and come bound to the stream, with scalars on the host. */
skf_status blas_handle(skf_device_state *state, cublasHandle_t *handle);
skf_status solver_handle(skf_device_state *state, cusolverDnHandle_t *handle);

template <class T>
skf_status scratch(skf_device_state *state, int64_t count, T **data,
                   skf_memory memory = SKF_DEVICE) {
  void *taken = nullptr;
  SKF_TRY(state->services->scratch(state->services->ctx, memory, count * sizeof(T), &taken));
  *data = static_cast<T *>(taken);
  return SKF_OK;
}

/* Column-major, with no gaps. */
inline skf_matrix dense_view(const void *data, int64_t rows, int64_t cols, skf_dtype dtype,
                             skf_memory memory) {
  return {const_cast<void *>(data), rows,  cols,   skf_max(rows, 1),
          SKF_COLUMN_MAJOR,         dtype, memory, 0};
}

inline skf_status scratch_matrix(skf_device_state *state, int64_t rows, int64_t cols,
                                 skf_dtype dtype, skf_matrix *matrix) {
  char *data = nullptr;
  SKF_TRY(scratch(state, rows * cols * skf_entry_bytes(dtype), &data));
  *matrix = dense_view(data, rows, cols, dtype, SKF_DEVICE);
  return SKF_OK;
}

/* Gives back the scratch taken during its life. Queued work may still use that device memory,
 * because whoever takes it next queues behind. That does not hold for host or pinned scratch. */
class ScratchScope {
public:
  explicit ScratchScope(const skf_device_state *state)
      : services(state->services), mark(services->mark(services->ctx)) {}
  ScratchScope(const ScratchScope &) = delete;
  ScratchScope &operator=(const ScratchScope &) = delete;
  ~ScratchScope() { services->rewind(services->ctx, mark); }

private:
  const skf_services *services;
  skf_mark mark;
};

} // namespace skf
#endif
