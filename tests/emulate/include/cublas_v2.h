/* Stands in for cuBLAS, by BLAS. Routines that differ only in their type share a template. */
#ifndef EMULATE_CUBLAS_V2_H
#define EMULATE_CUBLAS_V2_H

#include <cuda_fp16.h>
#include <cuda_runtime.h>

using cuComplex = float2;
using cuDoubleComplex = double2;
using cublasHandle_t = struct cublasContext *;

enum cublasStatus_t {
  CUBLAS_STATUS_SUCCESS = 0,
  CUBLAS_STATUS_ALLOC_FAILED = 3,
  CUBLAS_STATUS_INVALID_VALUE = 7,
  CUBLAS_STATUS_NOT_SUPPORTED = 15
};
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C };
enum cublasFillMode_t { CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER };
enum cublasSideMode_t { CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT };
enum cublasDiagType_t { CUBLAS_DIAG_NON_UNIT, CUBLAS_DIAG_UNIT };
enum cublasComputeType_t { CUBLAS_COMPUTE_32F = 68 };
enum cublasGemmAlgo_t { CUBLAS_GEMM_DEFAULT = -1 };

inline cuComplex make_cuComplex(float re, float im) { return {re, im}; }
inline cuDoubleComplex make_cuDoubleComplex(double re, double im) { return {re, im}; }

const char *cublasGetStatusString(cublasStatus_t status);
cublasStatus_t cublasCreate(cublasHandle_t *handle);
cublasStatus_t cublasDestroy(cublasHandle_t handle);
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream);
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t bytes);

namespace emulate {

/* T is double or cuDoubleComplex; for gemm and gemv, also float or cuComplex. */
template <class T> struct Blas {
  static cublasStatus_t gemm_batched(cublasHandle_t handle, cublasOperation_t op_a,
                                     cublasOperation_t op_b, int64_t m, int64_t n, int64_t k,
                                     const T *alpha, const T *a, int64_t lda, long long stride_a,
                                     const T *b, int64_t ldb, long long stride_b, const T *beta,
                                     T *c, int64_t ldc, long long stride_c, int64_t count);
  static cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                             int64_t m, int64_t n, int64_t k, const T *alpha, const T *a,
                             int64_t lda, const T *b, int64_t ldb, const T *beta, T *c,
                             int64_t ldc);
  static cublasStatus_t gemv(cublasHandle_t handle, cublasOperation_t op, int64_t m, int64_t n,
                             const T *alpha, const T *a, int64_t lda, const T *x, int64_t step_x,
                             const T *beta, T *y, int64_t step_y);
  static cublasStatus_t herk(cublasHandle_t handle, cublasFillMode_t fill, cublasOperation_t op,
                             int64_t n, int64_t k, const double *alpha, const T *a, int64_t lda,
                             const double *beta, T *c, int64_t ldc);
  static cublasStatus_t trsm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,
                             cublasOperation_t op, cublasDiagType_t diagonal, int64_t m, int64_t n,
                             const T *alpha, const T *a, int64_t lda, T *b, int64_t ldb);
  static cublasStatus_t trsv(cublasHandle_t handle, cublasFillMode_t fill, cublasOperation_t op,
                             cublasDiagType_t diagonal, int64_t n, const T *a, int64_t lda, T *x,
                             int64_t step);
  static cublasStatus_t trmm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,
                             cublasOperation_t op, cublasDiagType_t diagonal, int64_t m, int64_t n,
                             const T *alpha, const T *a, int64_t lda, const T *b, int64_t ldb, T *c,
                             int64_t ldc);
};

} // namespace emulate

#define EMULATE_BLAS(real_name, complex_name, routine)                                             \
  constexpr auto cublas##real_name##_64 = emulate::Blas<double>::routine;                          \
  constexpr auto cublas##complex_name##_64 = emulate::Blas<cuDoubleComplex>::routine
EMULATE_BLAS(DgemmStridedBatched, ZgemmStridedBatched, gemm_batched);
EMULATE_BLAS(Dgemm, Zgemm, gemm);
EMULATE_BLAS(Dgemv, Zgemv, gemv);
EMULATE_BLAS(Dsyrk, Zherk, herk);
EMULATE_BLAS(Dtrsm, Ztrsm, trsm);
EMULATE_BLAS(Dtrsv, Ztrsv, trsv);
EMULATE_BLAS(Dtrmm, Ztrmm, trmm);
constexpr auto cublasSgemm_64 = emulate::Blas<float>::gemm;
constexpr auto cublasCgemm_64 = emulate::Blas<cuComplex>::gemm;
constexpr auto cublasSgemv_64 = emulate::Blas<float>::gemv;
constexpr auto cublasCgemv_64 = emulate::Blas<cuComplex>::gemv;

/* Only for fp16 inputs with fp32 sums and outputs. */
cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int64_t m, int64_t n,
    int64_t k, const void *alpha, const void *a, cudaDataType type_a, int64_t lda,
    long long stride_a, const void *b, cudaDataType type_b, int64_t ldb, long long stride_b,
    const void *beta, void *c, cudaDataType type_c, int64_t ldc, long long stride_c, int64_t count,
    cublasComputeType_t compute, cublasGemmAlgo_t algorithm);
cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t op_a,
                               cublasOperation_t op_b, int64_t m, int64_t n, int64_t k,
                               const void *alpha, const void *a, cudaDataType type_a, int64_t lda,
                               const void *b, cudaDataType type_b, int64_t ldb, const void *beta,
                               void *c, cudaDataType type_c, int64_t ldc,
                               cublasComputeType_t compute, cublasGemmAlgo_t algorithm);

#endif
