#include "cuda/state.h"

#include <cstring>

namespace skf {
namespace {

skf_status report(const skf_services *services, bool no_room, const char *call, const char *cause) {
  return services->fail(services->ctx, no_room ? SKF_OUT_OF_MEMORY : SKF_DEVICE_ERROR,
                        "%.*s failed on the GPU: %s", (int)strcspn(call, "("), call, cause);
}

const char *solver_cause(cusolverStatus_t error) {
  switch (error) {
  case CUSOLVER_STATUS_NOT_INITIALIZED: return "cuSOLVER could not start";
  case CUSOLVER_STATUS_ALLOC_FAILED: return "out of memory";
  case CUSOLVER_STATUS_INVALID_VALUE: return "cuSOLVER refused an argument";
  case CUSOLVER_STATUS_EXECUTION_FAILED: return "a cuSOLVER kernel did not run";
  default: return "an error inside cuSOLVER";
  }
}

/* The sizes that NVIDIA recommends. */
size_t blas_workspace_bytes(const skf_device_state *state) {
  return (size_t)(state->capability >= 90 ? 32 : 4) << 20;
}

} // namespace

skf_status check(const skf_services *services, cudaError_t error, const char *call) {
  if (error == cudaSuccess) return SKF_OK;
  forget_error();
  return report(services, error == cudaErrorMemoryAllocation, call, cudaGetErrorString(error));
}

skf_status check(const skf_services *services, cublasStatus_t error, const char *call) {
  if (error == CUBLAS_STATUS_SUCCESS) return SKF_OK;
  return report(services, error == CUBLAS_STATUS_ALLOC_FAILED, call, cublasGetStatusString(error));
}

skf_status check(const skf_services *services, cusolverStatus_t error, const char *call) {
  if (error == CUSOLVER_STATUS_SUCCESS) return SKF_OK;
  return report(services, error == CUSOLVER_STATUS_ALLOC_FAILED, call, solver_cause(error));
}

/* A new handle has atomics off, and uses neither TF32 nor emulated arithmetic. */
skf_status blas_handle(skf_device_state *state, cublasHandle_t *handle) {
  size_t bytes = blas_workspace_bytes(state);
  if (!state->blas) {
    SKF_CUDA_TRY(cublasCreate(handle));
    state->blas = *handle;
  }
  if (!state->blas_workspace) SKF_CUDA_TRY(cudaMalloc(&state->blas_workspace, bytes));
  if (!state->blas_bound) {
    /* Setting the stream drops the workspace. */
    SKF_CUDA_TRY(cublasSetStream(state->blas, state->stream));
    SKF_CUDA_TRY(cublasSetWorkspace(state->blas, state->blas_workspace, bytes));
    state->blas_bound = true;
  }
  *handle = state->blas;
  return SKF_OK;
}

skf_status solver_handle(skf_device_state *state, cusolverDnHandle_t *handle) {
  if (!state->solver) {
    SKF_CUDA_TRY(cusolverDnCreate(handle));
    state->solver = *handle;
  }
  if (!state->solver_params) SKF_CUDA_TRY(cusolverDnCreateParams(&state->solver_params));
  if (!state->solver_bound) {
    SKF_CUDA_TRY(cusolverDnSetDeterministicMode(state->solver, CUSOLVER_DETERMINISTIC_RESULTS));
    SKF_CUDA_TRY(cusolverDnSetStream(state->solver, state->stream));
    state->solver_bound = true;
  }
  *handle = state->solver;
  return SKF_OK;
}

} // namespace skf
