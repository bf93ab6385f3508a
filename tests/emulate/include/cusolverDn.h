/* Stands in for cuSOLVER, by LAPACK. */
#ifndef EMULATE_CUSOLVERDN_H
#define EMULATE_CUSOLVERDN_H

#include <cublas_v2.h>

using cusolverDnHandle_t = struct cusolverDnContext *;
using cusolverDnParams_t = struct cusolverDnParams *;

enum cusolverStatus_t {
  CUSOLVER_STATUS_SUCCESS = 0,
  CUSOLVER_STATUS_NOT_INITIALIZED = 1,
  CUSOLVER_STATUS_ALLOC_FAILED = 2,
  CUSOLVER_STATUS_INVALID_VALUE = 3,
  CUSOLVER_STATUS_EXECUTION_FAILED = 6
};
enum cusolverDeterministicMode_t { CUSOLVER_DETERMINISTIC_RESULTS = 1 };

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle);
cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle);
cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t *params);
cusolverStatus_t cusolverDnDestroyParams(cusolverDnParams_t params);
cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream);
cusolverStatus_t cusolverDnSetDeterministicMode(cusolverDnHandle_t handle,
                                                cusolverDeterministicMode_t mode);

cusolverStatus_t cusolverDnXpotrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                             cublasFillMode_t fill, int64_t n, cudaDataType type,
                                             const void *a, int64_t lda, cudaDataType compute,
                                             size_t *device_bytes, size_t *host_bytes);
cusolverStatus_t cusolverDnXpotrf(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                  cublasFillMode_t fill, int64_t n, cudaDataType type, void *a,
                                  int64_t lda, cudaDataType compute, void *device_work,
                                  size_t device_bytes, void *host_work, size_t host_bytes,
                                  int *info);
cusolverStatus_t cusolverDnXgeqrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                             int64_t m, int64_t n, cudaDataType type, const void *a,
                                             int64_t lda, cudaDataType tau_type, const void *tau,
                                             cudaDataType compute, size_t *device_bytes,
                                             size_t *host_bytes);
cusolverStatus_t cusolverDnXgeqrf(cusolverDnHandle_t handle, cusolverDnParams_t params, int64_t m,
                                  int64_t n, cudaDataType type, void *a, int64_t lda,
                                  cudaDataType tau_type, void *tau, cudaDataType compute,
                                  void *device_work, size_t device_bytes, void *host_work,
                                  size_t host_bytes, int *info);

namespace emulate {

/* T is double or cuDoubleComplex. Only from the left. */
template <class T> struct Reflections {
  static cusolverStatus_t workspace(cusolverDnHandle_t handle, cublasSideMode_t side,
                                    cublasOperation_t op, int m, int n, int k, const T *a, int lda,
                                    const T *tau, const T *c, int ldc, int *entries);
  static cusolverStatus_t apply(cusolverDnHandle_t handle, cublasSideMode_t side,
                                cublasOperation_t op, int m, int n, int k, const T *a, int lda,
                                const T *tau, T *c, int ldc, T *work, int entries, int *info);
};

} // namespace emulate

constexpr auto cusolverDnDormqr_bufferSize = emulate::Reflections<double>::workspace;
constexpr auto cusolverDnZunmqr_bufferSize = emulate::Reflections<cuDoubleComplex>::workspace;
constexpr auto cusolverDnDormqr = emulate::Reflections<double>::apply;
constexpr auto cusolverDnZunmqr = emulate::Reflections<cuDoubleComplex>::apply;

#endif
