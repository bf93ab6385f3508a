/* cuSOLVER's argument and workspace rules, with the arithmetic left to LAPACK. */
#include <cusolverDn.h>

#include <complex>
#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

#include "vendor.h"

struct cusolverDnContext {
  void *memory;
  cudaStream_t stream;
  bool deterministic;
};

struct cusolverDnParams {};

namespace emulate {
namespace {

using LapackComplex = lapack_complex_double;

/* Each workspace grows with the problem, and none is empty, so that a caller must heed them all. */
constexpr size_t HOST_WORKSPACE = 64;
constexpr int64_t PANEL = 32;

size_t entry_bytes(cudaDataType type) { return type == CUDA_C_64F ? 16 : 8; }

bool is_valid_typed(cudaDataType type, const void *data, int64_t rows, int64_t cols, int64_t ld) {
  if (type == CUDA_R_64F) return is_valid_matrix((const double *)data, rows, cols, ld);
  return type == CUDA_C_64F && is_valid_matrix((const cuDoubleComplex *)data, rows, cols, ld);
}

/* Spoils the workspace, runs the routine, and stores its `info`. */
cusolverStatus_t submit(cusolverDnHandle_t handle, bool valid, void *work, size_t bytes, int *info,
                        const std::function<int()> &routine) {
  Lock lock;
  if (!valid) return CUSOLVER_STATUS_INVALID_VALUE;
  require(handle->deterministic, "cuSOLVER was not told to repeat its results");
  require(memory_type(work, bytes) == cudaMemoryTypeDevice && (uintptr_t)work % 16 == 0,
          "cuSOLVER's workspace must be aligned device memory");
  require(memory_type(info, sizeof *info) == cudaMemoryTypeDevice,
          "cuSOLVER's info must be in device memory");
  counters.vendor_calls++;
  enqueue(handle->stream, [=] {
    memset(work, 0xff, bytes);
    *info = routine();
  });
  return CUSOLVER_STATUS_SUCCESS;
}

} // namespace

/* Like cuSOLVER's, this grows with the rows, and can overflow. */
template <class T>
cusolverStatus_t Reflections<T>::workspace(cusolverDnHandle_t, cublasSideMode_t side,
                                           cublasOperation_t op, int m, int n, int k, const T *a,
                                           int lda, const T *tau, const T *c, int ldc,
                                           int *entries) {
  int64_t needed = 256 * (int64_t)m + PANEL * n;
  bool valid = side == CUBLAS_SIDE_LEFT && op != (is_real<T> ? CUBLAS_OP_C : CUBLAS_OP_T) &&
               k <= m && is_valid_matrix(a, m, k, lda) && is_valid_matrix(tau, 1, k, 1) &&
               is_valid_matrix(c, m, n, ldc) && needed <= INT32_MAX;
  if (!valid) return CUSOLVER_STATUS_INVALID_VALUE;
  *entries = (int)needed;
  return CUSOLVER_STATUS_SUCCESS;
}

template <class T>
cusolverStatus_t Reflections<T>::apply(cusolverDnHandle_t handle, cublasSideMode_t side,
                                       cublasOperation_t op, int m, int n, int k, const T *a,
                                       int lda, const T *tau, T *c, int ldc, T *work, int entries,
                                       int *info) {
  int needed = 0;
  bool valid =
      !workspace(handle, side, op, m, n, k, a, lda, tau, c, ldc, &needed) && entries >= needed;
  return submit(handle, valid, work, entries * sizeof(T), info, [=] {
    char form = "NTC"[op];
    if constexpr (is_real<T>)
      return LAPACKE_dormqr_work(LAPACK_COL_MAJOR, 'L', form, m, n, k, a, lda, tau, c, ldc, work,
                                 entries);
    else
      return LAPACKE_zunmqr_work(LAPACK_COL_MAJOR, 'L', form, m, n, k, (const LapackComplex *)a,
                                 lda, (const LapackComplex *)tau, (LapackComplex *)c, ldc,
                                 (LapackComplex *)work, entries);
  });
}

template struct Reflections<double>;
template struct Reflections<cuDoubleComplex>;

} // namespace emulate

using namespace emulate;

cusolverStatus_t cusolverDnXpotrf_bufferSize(cusolverDnHandle_t, cusolverDnParams_t,
                                             cublasFillMode_t, int64_t n, cudaDataType type,
                                             const void *a, int64_t lda, cudaDataType compute,
                                             size_t *device_bytes, size_t *host_bytes) {
  if (compute != type || !is_valid_typed(type, a, n, n, lda)) return CUSOLVER_STATUS_INVALID_VALUE;
  *device_bytes = (n + 1) * entry_bytes(type);
  *host_bytes = HOST_WORKSPACE;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXpotrf(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                  cublasFillMode_t fill, int64_t n, cudaDataType type, void *a,
                                  int64_t lda, cudaDataType compute, void *device_work,
                                  size_t device_bytes, void *host_work, size_t host_bytes,
                                  int *info) {
  size_t device_needed = 0, host_needed = 0;
  bool valid = !cusolverDnXpotrf_bufferSize(handle, params, fill, n, type, a, lda, compute,
                                            &device_needed, &host_needed) &&
               device_bytes >= device_needed && host_bytes >= host_needed;
  return submit(handle, valid, device_work, device_bytes, info, [=] {
    memset(host_work, 0xff, host_bytes);
    char half = fill == CUBLAS_FILL_MODE_UPPER ? 'U' : 'L';
    return type == CUDA_R_64F
               ? LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, half, n, (double *)a, lda)
               : LAPACKE_zpotrf_work(LAPACK_COL_MAJOR, half, n, (LapackComplex *)a, lda);
  });
}

cusolverStatus_t cusolverDnXgeqrf_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, int64_t m,
                                             int64_t n, cudaDataType type, const void *a,
                                             int64_t lda, cudaDataType tau_type, const void *tau,
                                             cudaDataType compute, size_t *device_bytes,
                                             size_t *host_bytes) {
  if (tau_type != type || compute != type || !is_valid_typed(type, a, m, n, lda) ||
      !is_valid_typed(type, tau, 1, skf_min(m, n), 1))
    return CUSOLVER_STATUS_INVALID_VALUE;
  *device_bytes = (n + 1) * PANEL * entry_bytes(type);
  *host_bytes = HOST_WORKSPACE;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXgeqrf(cusolverDnHandle_t handle, cusolverDnParams_t params, int64_t m,
                                  int64_t n, cudaDataType type, void *a, int64_t lda,
                                  cudaDataType tau_type, void *tau, cudaDataType compute,
                                  void *device_work, size_t device_bytes, void *host_work,
                                  size_t host_bytes, int *info) {
  size_t device_needed = 0, host_needed = 0;
  bool valid = !cusolverDnXgeqrf_bufferSize(handle, params, m, n, type, a, lda, tau_type, tau,
                                            compute, &device_needed, &host_needed) &&
               device_bytes >= device_needed && host_bytes >= host_needed;
  return submit(handle, valid, device_work, device_bytes, info, [=] {
    memset(host_work, 0xff, host_bytes);
    int entries = (int)(device_needed / entry_bytes(type));
    if (type == CUDA_R_64F)
      return LAPACKE_dgeqrf_work(LAPACK_COL_MAJOR, m, n, (double *)a, lda, (double *)tau,
                                 (double *)device_work, entries);
    return LAPACKE_zgeqrf_work(LAPACK_COL_MAJOR, m, n, (LapackComplex *)a, lda,
                               (LapackComplex *)tau, (LapackComplex *)device_work, entries);
  });
}

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle) {
  void *memory = nullptr;
  if (!create_handle_memory(&memory)) return CUSOLVER_STATUS_ALLOC_FAILED;
  *handle = new cusolverDnContext{memory, nullptr, false};
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) {
  cudaFree(handle->memory);
  delete handle;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t *params) {
  *params = new cusolverDnParams;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroyParams(cusolverDnParams_t params) {
  delete params;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetDeterministicMode(cusolverDnHandle_t handle,
                                                cusolverDeterministicMode_t) {
  handle->deterministic = true;
  return CUSOLVER_STATUS_SUCCESS;
}
