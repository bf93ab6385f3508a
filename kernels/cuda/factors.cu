/* Cholesky and Householder factorisations, by cuSOLVER. */
#include "cuda/factors.cuh"

#include "cuda/operations.h"
#include "cuda/stored.h"
#include "cuda/transfer.h"

namespace skf {
namespace {

/* Up to this many more columns than twice the wanted ones, factoring them all costs little. */
constexpr int64_t SPARE_COLUMNS = 64;
/* ormqr's workspace can be hundreds of times as large as a narrow matrix. */
constexpr int64_t LARGEST_APPLY_WORKSPACE = 32 << 20;

cudaDataType type_of(skf_matrix m) { return skf_is_complex(m.dtype) ? CUDA_C_64F : CUDA_R_64F; }

struct Workspace {
  size_t device_bytes = 0, host_bytes = 0;
  char *device = nullptr, *host = nullptr;

  skf_status take(skf_device_state *state) {
    SKF_TRY(scratch(state, device_bytes, &device));
    return host_bytes ? scratch(state, host_bytes, &host, SKF_HOST) : SKF_OK;
  }
};

skf_status cleared_info(skf_device_state *state, int count, int **info) {
  SKF_TRY(scratch(state, count, info));
  SKF_CUDA_TRY(cudaMemsetAsync(*info, 0, count * sizeof(int), state->stream));
  return SKF_OK;
}

skf_status clear_lower(skf_device_state *state, skf_matrix m) {
  unsigned grid = striding_grid(state, skf_parts(m.dtype) * m.rows * m.cols, FACTOR_THREADS);
  return launch(state, clear_below_diagonal, grid, FACTOR_THREADS, 0, m);
}

skf_status reflect(skf_device_state *state, cusolverDnHandle_t handle, skf_matrix m, void *tau,
                   int *info) {
  ScratchScope scope(state);
  cudaDataType type = type_of(m);
  Workspace work;
  SKF_CUDA_TRY(cusolverDnXgeqrf_bufferSize(handle, state->solver_params, m.rows, m.cols, type,
                                           m.data, m.ld, type, tau, type, &work.device_bytes,
                                           &work.host_bytes));
  SKF_TRY(work.take(state));
  SKF_CUDA_TRY(cusolverDnXgeqrf(handle, state->solver_params, m.rows, m.cols, type, m.data, m.ld,
                                type, tau, type, work.device, work.device_bytes, work.host,
                                work.host_bytes, info));
  /* The host's workspace is about to be given back. */
  if (work.host_bytes) SKF_CUDA_TRY(cudaStreamSynchronize(state->stream));
  return SKF_OK;
}

/* The entries of workspace for applying the reflections in `v` to c; 0 if that is not to be done.
 * ormqr counts in int, and has no 64-bit form. */
int apply_workspace(cusolverDnHandle_t handle, skf_matrix v, const void *tau, skf_matrix c) {
  if (c.cols <= v.cols + SPARE_COLUMNS || c.ld * c.cols > INT32_MAX) return 0;
  int entries = 0;
  cusolverStatus_t status =
      skf_is_complex(v.dtype)
          ? cusolverDnZunmqr_bufferSize(handle, CUBLAS_SIDE_LEFT, CUBLAS_OP_C, c.rows, c.cols,
                                        v.cols, (cuDoubleComplex *)v.data, v.ld,
                                        (const cuDoubleComplex *)tau, (cuDoubleComplex *)c.data,
                                        c.ld, &entries)
          : cusolverDnDormqr_bufferSize(handle, CUBLAS_SIDE_LEFT, CUBLAS_OP_T, c.rows, c.cols,
                                        v.cols, (double *)v.data, v.ld, (const double *)tau,
                                        (double *)c.data, c.ld, &entries);
  bool fits =
      entries * skf_entry_bytes(v.dtype) <= skf_max(LARGEST_APPLY_WORKSPACE, dense_bytes(c));
  return status == CUSOLVER_STATUS_SUCCESS && entries > 0 && fits ? entries : 0;
}

skf_status apply(skf_device_state *state, cusolverDnHandle_t handle, skf_matrix v, const void *tau,
                 skf_matrix c, int entries, int *info) {
  char *work = nullptr;
  SKF_TRY(scratch(state, entries * skf_entry_bytes(v.dtype), &work));
  if (skf_is_complex(v.dtype))
    SKF_CUDA_TRY(cusolverDnZunmqr(handle, CUBLAS_SIDE_LEFT, CUBLAS_OP_C, c.rows, c.cols, v.cols,
                                  (cuDoubleComplex *)v.data, v.ld, (const cuDoubleComplex *)tau,
                                  (cuDoubleComplex *)c.data, c.ld, (cuDoubleComplex *)work, entries,
                                  info));
  else
    SKF_CUDA_TRY(cusolverDnDormqr(handle, CUBLAS_SIDE_LEFT, CUBLAS_OP_T, c.rows, c.cols, v.cols,
                                  (double *)v.data, v.ld, (const double *)tau, (double *)c.data,
                                  c.ld, (double *)work, entries, info));
  return SKF_OK;
}

} // namespace

skf_status cholesky(skf_device_state *state, skf_matrix h, bool *factored) {
  *factored = true;
  if (is_empty(h)) return SKF_OK;
  ScratchScope scope(state);
  cusolverDnHandle_t handle = nullptr;
  SKF_TRY(solver_handle(state, &handle));
  const cublasFillMode_t upper = CUBLAS_FILL_MODE_UPPER;
  cudaDataType type = type_of(h);
  Workspace work;
  SKF_CUDA_TRY(cusolverDnXpotrf_bufferSize(handle, state->solver_params, upper, h.rows, type,
                                           h.data, h.ld, type, &work.device_bytes,
                                           &work.host_bytes));
  SKF_TRY(work.take(state));
  int *info = nullptr, *verdict = nullptr, sound = 0;
  SKF_TRY(cleared_info(state, 1, &info));
  Outputs outputs(state);
  SKF_TRY(outputs.add(&sound, 1, &verdict));
  SKF_CUDA_TRY(cusolverDnXpotrf(handle, state->solver_params, upper, h.rows, type, h.data, h.ld,
                                type, work.device, work.device_bytes, work.host, work.host_bytes,
                                info));
  SKF_TRY(clear_lower(state, h));
  SKF_TRY(launch(state, check_pivots, 1, FACTOR_THREADS, 0, h, info, verdict));
  SKF_TRY(outputs.deliver());
  *factored = sound;
  return SKF_OK;
}

/* Reflections that go on to make the other columns triangular leave the first `columns` rows alone,
 * so one factorisation of everything serves, and is the fastest way for a few more columns. */
skf_status householder(skf_device_state *state, skf_matrix m, int64_t columns) {
  if (!columns) return SKF_OK;
  ScratchScope scope(state);
  cusolverDnHandle_t handle = nullptr;
  SKF_TRY(solver_handle(state, &handle));
  skf_matrix tau, wanted = skf_col_range(m, 0, columns);
  skf_matrix others = skf_col_range(m, columns, m.cols - columns);
  SKF_TRY(scratch_matrix(state, skf_min(m.rows, m.cols), 1, m.dtype, &tau));
  int *info = nullptr;
  SKF_TRY(cleared_info(state, 2, &info));
  if (int entries = apply_workspace(handle, wanted, tau.data, others)) {
    SKF_TRY(reflect(state, handle, wanted, tau.data, info));
    SKF_TRY(apply(state, handle, wanted, tau.data, others, entries, info + 1));
  } else {
    SKF_TRY(reflect(state, handle, m, tau.data, info));
    SKF_TRY(clear_lower(state, skf_row_range(others, columns, m.rows - columns)));
  }
  SKF_TRY(clear_lower(state, skf_row_range(wanted, 0, columns)));
  return launch(state, spoil_on_failure, 1, 1, 0, m, info, 2);
}

} // namespace skf
