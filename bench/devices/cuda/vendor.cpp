/* The peers from cuBLAS and cuSOLVER. A stack with pointers is a batch. */
#include <vector>

#include "devices/cuda/gpu.h"

namespace bench {
namespace {

/* The routines of one dtype. `gram` is syrk or herk, and `apply` is ormqr or unmqr. */
template <class Entry> struct routines;

#define ROUTINES(Entry, Real, X, TYPE, ADJOINT, syrk, ormqr)                                       \
  template <> struct routines<Entry> {                                                             \
    using real = Real;                                                                             \
    static constexpr cudaDataType type = TYPE;                                                     \
    static constexpr cublasOperation_t adjoint = ADJOINT;                                          \
    static constexpr auto gemm = cublas##X##gemm_v2_64;                                            \
    static constexpr auto gemv = cublas##X##gemv_v2_64;                                            \
    static constexpr auto gram = cublas##X##syrk##_v2_64;                                          \
    static constexpr auto trsm = cublas##X##trsm_v2;                                               \
    static constexpr auto trsv = cublas##X##trsv_v2;                                               \
    static constexpr auto apply = cusolverDn##X##ormqr;                                            \
    static constexpr auto apply_size = cusolverDn##X##ormqr##_bufferSize;                          \
    static constexpr auto gemm_batched = cublas##X##gemmStridedBatched;                            \
    static constexpr auto gemv_batched = cublas##X##gemvStridedBatched;                            \
    static constexpr auto trsm_batched = cublas##X##trsmBatched;                                   \
    static constexpr auto gels_batched = cublas##X##gelsBatched;                                   \
    static constexpr auto potrf_batched = cusolverDn##X##potrfBatched;                             \
    static constexpr auto potrs_batched = cusolverDn##X##potrsBatched;                             \
  }

ROUTINES(double, double, D, CUDA_R_64F, CUBLAS_OP_T, syrk, ormqr);
ROUTINES(float, float, S, CUDA_R_32F, CUBLAS_OP_T, syrk, ormqr);
ROUTINES(cuDoubleComplex, double, Z, CUDA_C_64F, CUBLAS_OP_C, herk, unmqr);
ROUTINES(cuComplex, float, C, CUDA_C_32F, CUBLAS_OP_C, herk, unmqr);

constexpr cublasFillMode_t LOWER = CUBLAS_FILL_MODE_LOWER, UPPER = CUBLAS_FILL_MODE_UPPER;
constexpr cublasDiagType_t NON_UNIT = CUBLAS_DIAG_NON_UNIT;
constexpr cublasSideMode_t LEFT = CUBLAS_SIDE_LEFT;

void *host_workspace(size_t bytes) {
  static std::vector<char> room(1);
  if (bytes > room.size()) room.resize(bytes);
  return room.data();
}

long long stride_of(bench_stack stack) { return stack.count > 1 ? stack.rows * stack.cols : 0; }

template <class Entry> struct peers {
  using R = routines<Entry>;

  static Entry number(double value) {
    Entry entry{};
    *(typename R::real *)&entry = value;
    return entry;
  }

  static Entry *data(bench_stack stack) { return (Entry *)stack.data; }

  static Entry **pointers(bench_stack stack) { return (Entry **)stack.pointers; }

  static const char *multiply(bench_form form, bench_stack a, bench_stack b, double scale,
                              bench_stack c) {
    cublasOperation_t left = form == BENCH_LEFT_ADJOINT ? R::adjoint : CUBLAS_OP_N;
    cublasOperation_t right = form == BENCH_RIGHT_ADJOINT ? R::adjoint : CUBLAS_OP_N;
    int64_t inner = left == CUBLAS_OP_N ? a.cols : a.rows;
    Entry one = number(1), beta = number(scale);
    if (c.count == 1 && bench_is_gemv(form, c))
      return reason_for("gemv", R::gemv(gpu.blas, left, a.rows, a.cols, &one, data(a), a.rows,
                                        data(b), 1, &beta, data(c), 1));
    if (c.count == 1)
      return reason_for("gemm", R::gemm(gpu.blas, left, right, c.rows, c.cols, inner, &one, data(a),
                                        a.rows, data(b), b.rows, &beta, data(c), c.rows));
    if (bench_is_gemv(form, c))
      return reason_for("gemvStridedBatched",
                        R::gemv_batched(gpu.blas, left, a.rows, a.cols, &one, data(a), a.rows,
                                        stride_of(a), data(b), 1, stride_of(b), &beta, data(c), 1,
                                        stride_of(c), c.count));
    return reason_for("gemmStridedBatched",
                      R::gemm_batched(gpu.blas, left, right, c.rows, c.cols, inner, &one, data(a),
                                      a.rows, stride_of(a), data(b), b.rows, stride_of(b), &beta,
                                      data(c), c.rows, stride_of(c), c.count));
  }

  static const char *gram(bench_form form, bench_stack a, bench_stack out) {
    bool adjoint = form == BENCH_LEFT_ADJOINT;
    typename R::real one = 1, zero = 0;
    return reason_for("syrk", R::gram(gpu.blas, LOWER, adjoint ? R::adjoint : CUBLAS_OP_N, out.rows,
                                      adjoint ? a.rows : a.cols, &one, data(a), a.rows, &zero,
                                      data(out), out.rows));
  }

  static const char *cholesky_single(bench_stack a, bench_stack b) {
    int64_t n = a.rows;
    size_t device_bytes = 0, host_bytes = 0;
    BENCH_TRY("Xpotrf_bufferSize",
              cusolverDnXpotrf_bufferSize(gpu.solver, nullptr, LOWER, n, R::type, a.data, n,
                                          R::type, &device_bytes, &host_bytes));
    if (const char *reason = reserve(device_bytes)) return reason;
    BENCH_TRY("Xpotrf", cusolverDnXpotrf(gpu.solver, nullptr, LOWER, n, R::type, a.data, n, R::type,
                                         gpu.workspace, device_bytes, host_workspace(host_bytes),
                                         host_bytes, gpu.infos));
    return reason_for("Xpotrs", cusolverDnXpotrs(gpu.solver, nullptr, LOWER, n, b.cols, R::type,
                                                 a.data, n, R::type, b.data, n, gpu.infos + 1));
  }

  static const char *cholesky_batched(bench_stack a, bench_stack b) {
    int n = a.rows, count = a.count;
    if (const char *reason = reserve(count * sizeof(int))) return reason;
    BENCH_TRY("potrfBatched",
              R::potrf_batched(gpu.solver, LOWER, n, pointers(a), n, (int *)gpu.workspace, count));
    if (b.cols == 1) /* it takes no more */
      return reason_for("potrsBatched", R::potrs_batched(gpu.solver, LOWER, n, 1, pointers(a), n,
                                                         pointers(b), n, gpu.infos + 1, count));
    Entry one = number(1);
    for (cublasOperation_t form : {CUBLAS_OP_N, R::adjoint})
      BENCH_TRY("trsmBatched", R::trsm_batched(gpu.blas, LEFT, LOWER, form, NON_UNIT, n, b.cols,
                                               &one, pointers(a), n, pointers(b), n, count));
    return nullptr;
  }

  /* The workspace starts with the reflectors' scalars. */
  static size_t tau_bytes(bench_stack a) { return (a.cols * sizeof(Entry) + 255) / 256 * 256; }

  static const char *qr_factor(bench_stack a) {
    size_t device_bytes = 0, host_bytes = 0;
    if (const char *reason = reserve(tau_bytes(a))) return reason;
    BENCH_TRY("Xgeqrf_bufferSize",
              cusolverDnXgeqrf_bufferSize(gpu.solver, nullptr, a.rows, a.cols, R::type, a.data,
                                          a.rows, R::type, gpu.workspace, R::type, &device_bytes,
                                          &host_bytes));
    if (const char *reason = reserve(tau_bytes(a) + device_bytes)) return reason;
    return reason_for("Xgeqrf",
                      cusolverDnXgeqrf(gpu.solver, nullptr, a.rows, a.cols, R::type, a.data, a.rows,
                                       R::type, gpu.workspace, R::type,
                                       (char *)gpu.workspace + tau_bytes(a), device_bytes,
                                       host_workspace(host_bytes), host_bytes, gpu.infos + 1));
  }

  static const char *qr_single(bench_stack a, bench_stack b) {
    int m = a.rows, n = a.cols, k = b.cols, entries = 0;
    if (const char *reason = reserve(tau_bytes(a))) return reason;
    BENCH_TRY("ormqr_bufferSize", R::apply_size(gpu.solver, LEFT, R::adjoint, m, k, n, data(a), m,
                                                (Entry *)gpu.workspace, data(b), m, &entries));
    if (entries < 0) return "ormqr's workspace size overflows";
    /* Growing the workspace after the factorisation would lose the scalars. */
    if (const char *reason = reserve(tau_bytes(a) + entries * sizeof(Entry))) return reason;
    if (const char *reason = qr_factor(a)) return reason;
    Entry *tau = (Entry *)gpu.workspace, *work = tau + tau_bytes(a) / sizeof(Entry),
          one = number(1);
    BENCH_TRY("ormqr", R::apply(gpu.solver, LEFT, R::adjoint, m, k, n, data(a), m, tau, data(b), m,
                                work, entries, gpu.infos + 1));
    if (k == 1)
      return reason_for("trsv",
                        R::trsv(gpu.blas, UPPER, CUBLAS_OP_N, NON_UNIT, n, data(a), m, data(b), 1));
    return reason_for("trsm", R::trsm(gpu.blas, LEFT, UPPER, CUBLAS_OP_N, NON_UNIT, n, k, &one,
                                      data(a), m, data(b), m));
  }

  static const char *qr_batched(bench_stack a, bench_stack b) {
    int bad_argument = 0;
    if (const char *reason = reserve(a.count * sizeof(int))) return reason;
    BENCH_TRY("gelsBatched",
              R::gels_batched(gpu.blas, CUBLAS_OP_N, a.rows, a.cols, b.cols, pointers(a), a.rows,
                              pointers(b), b.rows, &bad_argument, (int *)gpu.workspace, a.count));
    return reason_for("gelsBatched's check of its arguments", bad_argument);
  }
};

/* Calls `action` with the peers of this dtype. */
template <class Action> const char *with_peers(skf_dtype dtype, Action action) {
  switch (dtype) {
  case SKF_FLOAT32: return action(peers<float>());
  case SKF_COMPLEX128: return action(peers<cuDoubleComplex>());
  case SKF_COMPLEX64: return action(peers<cuComplex>());
  default: return action(peers<double>());
  }
}

} // namespace

const char *multiply(bench_form form, bench_stack a, bench_stack b, double beta, bench_stack c) {
  return with_peers(a.dtype, [&](auto typed) { return typed.multiply(form, a, b, beta, c); });
}

const char *gram(bench_form form, bench_stack a, bench_stack out) {
  return with_peers(a.dtype, [&](auto typed) { return typed.gram(form, a, out); });
}

const char *cholesky_solve(bench_stack a, bench_stack b) {
  gpu.pivots_matter = true;
  return with_peers(a.dtype, [&](auto typed) {
    return a.pointers ? typed.cholesky_batched(a, b) : typed.cholesky_single(a, b);
  });
}

const char *qr_factor(bench_stack a) {
  return with_peers(a.dtype, [&](auto typed) { return typed.qr_factor(a); });
}

const char *qr_solve(bench_stack a, bench_stack b) {
  gpu.pivots_matter = false;
  return with_peers(a.dtype, [&](auto typed) {
    return a.pointers ? typed.qr_batched(a, b) : typed.qr_single(a, b);
  });
}

} // namespace bench
