/* cuBLAS's argument rules, with the arithmetic left to BLAS. */
#include <cblas.h>
#include <sys/mman.h>
#include <unistd.h>

#include <vector>

#include "vendor.h"

struct cublasContext {
  void *memory;
  cudaStream_t stream;
  bool has_workspace;
};

namespace emulate {
namespace {

constexpr CBLAS_ORDER ORDER = CblasColMajor;

CBLAS_TRANSPOSE named(cublasOperation_t op) {
  return op == CUBLAS_OP_N ? CblasNoTrans : op == CUBLAS_OP_T ? CblasTrans : CblasConjTrans;
}
CBLAS_UPLO named(cublasFillMode_t fill) {
  return fill == CUBLAS_FILL_MODE_UPPER ? CblasUpper : CblasLower;
}
CBLAS_SIDE named(cublasSideMode_t side) {
  return side == CUBLAS_SIDE_LEFT ? CblasLeft : CblasRight;
}
CBLAS_DIAG named(cublasDiagType_t diagonal) {
  return diagonal == CUBLAS_DIAG_UNIT ? CblasUnit : CblasNonUnit;
}

/* BLAS takes real scalars by value, and complex ones by address. */
template <class T> auto scalar(const T &value) {
  if constexpr (is_real<T>)
    return value;
  else
    return &value;
}

template <class T, class Real, class Complex> constexpr auto pick(Real real, Complex complex) {
  if constexpr (is_real<T>)
    return (void)complex, real;
  else
    return (void)real, complex;
}

template <class T> constexpr auto gemm_for() {
  if constexpr (std::is_same_v<T, float> || std::is_same_v<T, cuComplex>)
    return pick<T>(cblas_sgemm, cblas_cgemm);
  else
    return pick<T>(cblas_dgemm, cblas_zgemm);
}

/* For `count` matrices, `stride` apart, that are rows x cols after `op`. */
template <class T>
bool is_valid_operand(cublasOperation_t op, const T *data, int64_t rows, int64_t cols, int64_t ld,
                      int64_t stride = 0, int64_t count = 1) {
  if (op != CUBLAS_OP_N) std::swap(rows, cols);
  return !count || (count > 0 && is_valid_matrix(data, rows, cols, ld) &&
                    is_valid_matrix(data + (count - 1) * stride, rows, cols, ld));
}

template <class T> bool is_valid_vector(const T *data, int64_t length, int64_t step) {
  return is_valid_matrix(data, 1, length, step);
}

cublasStatus_t submit(cublasHandle_t handle, bool valid, std::function<void()> work) {
  Lock lock;
  if (!valid) return CUBLAS_STATUS_INVALID_VALUE;
  require(handle->has_workspace, "cuBLAS has no workspace: setting the stream drops it");
  counters.vendor_calls++;
  enqueue(handle->stream, std::move(work));
  return CUBLAS_STATUS_SUCCESS;
}

/* The operand in single precision, with no gaps and with `op` applied. */
std::vector<float> widened(cublasOperation_t op, const __half *data, int64_t rows, int64_t cols,
                           int64_t ld) {
  std::vector<float> values(rows * cols);
  for (int64_t col = 0; col < cols; col++)
    for (int64_t row = 0; row < rows; row++)
      values[col * rows + row] =
          __half2float(data[op == CUBLAS_OP_N ? col * ld + row : row * ld + col]);
  return values;
}

} // namespace

template <class T>
cublasStatus_t Blas<T>::gemm_batched(cublasHandle_t handle, cublasOperation_t op_a,
                                     cublasOperation_t op_b, int64_t m, int64_t n, int64_t k,
                                     const T *alpha, const T *a, int64_t lda, long long stride_a,
                                     const T *b, int64_t ldb, long long stride_b, const T *beta,
                                     T *c, int64_t ldc, long long stride_c, int64_t count) {
  bool valid = is_valid_operand(op_a, a, m, k, lda, stride_a, count) &&
               is_valid_operand(op_b, b, k, n, ldb, stride_b, count) &&
               is_valid_operand(CUBLAS_OP_N, c, m, n, ldc, stride_c, count);
  return submit(handle, valid, [=, factor = *alpha, kept = *beta] {
    for (int64_t i = 0; i < count; i++)
      gemm_for<T>()(ORDER, named(op_a), named(op_b), m, n, k, scalar(factor), a + i * stride_a, lda,
                    b + i * stride_b, ldb, scalar(kept), c + i * stride_c, ldc);
  });
}

template <class T>
cublasStatus_t Blas<T>::gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                             int64_t m, int64_t n, int64_t k, const T *alpha, const T *a,
                             int64_t lda, const T *b, int64_t ldb, const T *beta, T *c,
                             int64_t ldc) {
  return gemm_batched(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

/* By gemm, because OpenBLAS's gemv may read y when beta is 0. With an empty matrix, gemv leaves y
 * unscaled. */
template <class T>
cublasStatus_t Blas<T>::gemv(cublasHandle_t handle, cublasOperation_t op, int64_t m, int64_t n,
                             const T *alpha, const T *a, int64_t lda, const T *x, int64_t step_x,
                             const T *beta, T *y, int64_t step_y) {
  require(step_y == 1, "gemv is emulated only for a y with no gaps");
  if (!m || !n) return CUBLAS_STATUS_SUCCESS;
  if (op != CUBLAS_OP_N) std::swap(m, n);
  return gemm(handle, op, CUBLAS_OP_T, m, 1, n, alpha, a, lda, x, step_x, beta, y, m);
}

template <class T>
cublasStatus_t Blas<T>::herk(cublasHandle_t handle, cublasFillMode_t fill, cublasOperation_t op,
                             int64_t n, int64_t k, const double *alpha, const T *a, int64_t lda,
                             const double *beta, T *c, int64_t ldc) {
  bool valid = (is_real<T> || op != CUBLAS_OP_T) && is_valid_operand(op, a, n, k, lda) &&
               is_valid_matrix(c, n, n, ldc);
  return submit(handle, valid, [=, factor = *alpha, kept = *beta] {
    pick<T>(cblas_dsyrk, cblas_zherk)(ORDER, named(fill), named(op), n, k, factor, a, lda, kept, c,
                                      ldc);
  });
}

template <class T>
cublasStatus_t Blas<T>::trsm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,
                             cublasOperation_t op, cublasDiagType_t diagonal, int64_t m, int64_t n,
                             const T *alpha, const T *a, int64_t lda, T *b, int64_t ldb) {
  int64_t order = side == CUBLAS_SIDE_LEFT ? m : n;
  bool valid = is_valid_matrix(a, order, order, lda) && is_valid_matrix(b, m, n, ldb);
  return submit(handle, valid, [=, factor = *alpha] {
    pick<T>(cblas_dtrsm, cblas_ztrsm)(ORDER, named(side), named(fill), named(op), named(diagonal),
                                      m, n, scalar(factor), a, lda, b, ldb);
  });
}

template <class T>
cublasStatus_t Blas<T>::trsv(cublasHandle_t handle, cublasFillMode_t fill, cublasOperation_t op,
                             cublasDiagType_t diagonal, int64_t n, const T *a, int64_t lda, T *x,
                             int64_t step) {
  return submit(handle, is_valid_matrix(a, n, n, lda) && is_valid_vector(x, n, step), [=] {
    pick<T>(cblas_dtrsv, cblas_ztrsv)(ORDER, named(fill), named(op), named(diagonal), n, a, lda, x,
                                      step);
  });
}

/* Unlike BLAS's, this writes to c, which may be b. */
template <class T>
cublasStatus_t Blas<T>::trmm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,
                             cublasOperation_t op, cublasDiagType_t diagonal, int64_t m, int64_t n,
                             const T *alpha, const T *a, int64_t lda, const T *b, int64_t ldb, T *c,
                             int64_t ldc) {
  int64_t order = side == CUBLAS_SIDE_LEFT ? m : n;
  bool valid = is_valid_matrix(a, order, order, lda) && is_valid_matrix(b, m, n, ldb) &&
               is_valid_matrix(c, m, n, ldc) && (b != c || ldb == ldc);
  return submit(handle, valid, [=, factor = *alpha] {
    for (int64_t col = 0; col < n; col++) memmove(c + col * ldc, b + col * ldb, m * sizeof(T));
    pick<T>(cblas_dtrmm, cblas_ztrmm)(ORDER, named(side), named(fill), named(op), named(diagonal),
                                      m, n, scalar(factor), a, lda, c, ldc);
  });
}

template struct Blas<double>;
template struct Blas<cuDoubleComplex>;
#define EMULATE_PRODUCTS(T)                                                                        \
  template cublasStatus_t Blas<T>::gemm(                                                           \
      cublasHandle_t, cublasOperation_t, cublasOperation_t, int64_t, int64_t, int64_t, T const *,  \
      T const *, int64_t, T const *, int64_t, T const *, std::add_pointer_t<T>, int64_t);          \
  template cublasStatus_t Blas<T>::gemv(cublasHandle_t, cublasOperation_t, int64_t, int64_t,       \
                                        T const *, T const *, int64_t, T const *, int64_t,         \
                                        T const *, std::add_pointer_t<T>, int64_t)
EMULATE_PRODUCTS(float);
EMULATE_PRODUCTS(cuComplex);

} // namespace emulate

using namespace emulate;

cublasStatus_t cublasGemmStridedBatchedEx_64(cublasHandle_t handle, cublasOperation_t op_a,
                                             cublasOperation_t op_b, int64_t m, int64_t n,
                                             int64_t k, const void *alpha, const void *a,
                                             cudaDataType type_a, int64_t lda, long long stride_a,
                                             const void *b, cudaDataType type_b, int64_t ldb,
                                             long long stride_b, const void *beta, void *c,
                                             cudaDataType type_c, int64_t ldc, long long stride_c,
                                             int64_t count, cublasComputeType_t, cublasGemmAlgo_t) {
  if (type_a != CUDA_R_16F || type_b != CUDA_R_16F || type_c != CUDA_R_32F)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  const auto *left = static_cast<const __half *>(a), *right = static_cast<const __half *>(b);
  auto *sums = static_cast<float *>(c);
  float factor = *static_cast<const float *>(alpha), kept = *static_cast<const float *>(beta);
  bool valid = is_valid_operand(op_a, left, m, k, lda, stride_a, count) &&
               is_valid_operand(op_b, right, k, n, ldb, stride_b, count) &&
               is_valid_operand(CUBLAS_OP_N, sums, m, n, ldc, stride_c, count);
  return submit(handle, valid, [=] {
    for (int64_t i = 0; i < count; i++)
      cblas_sgemm(ORDER, CblasNoTrans, CblasNoTrans, m, n, k, factor,
                  widened(op_a, left + i * stride_a, m, k, lda).data(), skf_max(m, 1),
                  widened(op_b, right + i * stride_b, k, n, ldb).data(), skf_max(k, 1), kept,
                  sums + i * stride_c, ldc);
  });
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t op_a,
                               cublasOperation_t op_b, int64_t m, int64_t n, int64_t k,
                               const void *alpha, const void *a, cudaDataType type_a, int64_t lda,
                               const void *b, cudaDataType type_b, int64_t ldb, const void *beta,
                               void *c, cudaDataType type_c, int64_t ldc,
                               cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx_64(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, 0, b,
                                       type_b, ldb, 0, beta, c, type_c, ldc, 0, 1, compute,
                                       algorithm);
}

const char *cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_ALLOC_FAILED ? "out of memory" : "cuBLAS refused an argument";
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  void *memory = nullptr;
  if (!create_handle_memory(&memory)) return CUBLAS_STATUS_ALLOC_FAILED;
  *handle = new cublasContext{memory, nullptr, false};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  cudaFree(handle->memory);
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  handle->has_workspace = false;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t bytes) {
  Lock lock;
  handle->has_workspace =
      (uintptr_t)workspace % 256 == 0 && memory_type(workspace, bytes) == cudaMemoryTypeDevice;
  if (!handle->has_workspace) return CUBLAS_STATUS_INVALID_VALUE;
  /* Nothing here uses its pages, and each would slow every opening of device memory. */
  size_t page = getpagesize(), skipped = -(uintptr_t)workspace % page;
  if (bytes > skipped)
    madvise(static_cast<char *>(workspace) + skipped, (bytes - skipped) / page * page,
            MADV_DONTNEED);
  return CUBLAS_STATUS_SUCCESS;
}
