/* Products and triangular solves, by cuBLAS. */
#include "cuda/operations.h"
#include "cuda/stored.h"
#include "cuda/vectors/vectors.h"

namespace skf {
namespace {

struct RealBlas {
  using Number = double;
  static constexpr cublasOperation_t ADJOINT = CUBLAS_OP_T;
  static Number number(double value) { return value; }
  static constexpr auto gemm = cublasDgemm_64;
  static constexpr auto gemv = cublasDgemv_64;
  static constexpr auto trmm = cublasDtrmm_64;
  static constexpr auto trsm = cublasDtrsm_64;
  static constexpr auto trsv = cublasDtrsv_64;
};

struct ComplexBlas {
  using Number = cuDoubleComplex;
  static constexpr cublasOperation_t ADJOINT = CUBLAS_OP_C;
  static Number number(double value) { return make_cuDoubleComplex(value, 0); }
  static constexpr auto gemm = cublasZgemm_64;
  static constexpr auto gemv = cublasZgemv_64;
  static constexpr auto trmm = cublasZtrmm_64;
  static constexpr auto trsm = cublasZtrsm_64;
  static constexpr auto trsv = cublasZtrsv_64;
};

struct SingleRealBlas {
  using Number = float;
  static constexpr cublasOperation_t ADJOINT = CUBLAS_OP_T;
  static Number number(double value) { return (float)value; }
  static constexpr auto gemm = cublasSgemm_64;
  static constexpr auto gemv = cublasSgemv_64;
};

struct SingleComplexBlas {
  using Number = cuComplex;
  static constexpr cublasOperation_t ADJOINT = CUBLAS_OP_C;
  static Number number(double value) { return make_cuComplex((float)value, 0); }
  static constexpr auto gemm = cublasCgemm_64;
  static constexpr auto gemv = cublasCgemv_64;
};

template <class Blas> typename Blas::Number *entries(skf_matrix m) {
  return static_cast<typename Blas::Number *>(m.data);
}

template <class Blas>
cublasStatus_t product(cublasHandle_t handle, double alpha, skf_matrix a, skf_form form,
                       skf_matrix b, double beta, skf_matrix c) {
  auto factor = Blas::number(alpha), kept = Blas::number(beta);
  const cublasOperation_t forms[] = {CUBLAS_OP_N, CUBLAS_OP_T, Blas::ADJOINT}, op = forms[form];
  if (c.cols == 1)
    return Blas::gemv(handle, op, a.rows, a.cols, &factor, entries<Blas>(a), a.ld, entries<Blas>(b),
                      1, &kept, entries<Blas>(c), 1);
  return Blas::gemm(handle, op, CUBLAS_OP_N, c.rows, c.cols, b.rows, &factor, entries<Blas>(a),
                    a.ld, entries<Blas>(b), b.ld, &kept, entries<Blas>(c), c.ld);
}

template <class Blas>
cublasStatus_t triangle(cublasHandle_t handle, skf_triangle_action action, double alpha,
                        skf_matrix r, skf_matrix b) {
  const cublasFillMode_t upper = CUBLAS_FILL_MODE_UPPER;
  const cublasDiagType_t diagonal = CUBLAS_DIAG_NON_UNIT;
  auto factor = Blas::number(alpha);
  cublasOperation_t op = action == SKF_TRIANGLE_SOLVE_ADJOINT ? Blas::ADJOINT : CUBLAS_OP_N;
  /* cuBLAS's trmm has a separate output, which may be its input. */
  if (action == SKF_TRIANGLE_MULTIPLY)
    return Blas::trmm(handle, CUBLAS_SIDE_LEFT, upper, op, diagonal, b.rows, b.cols, &factor,
                      entries<Blas>(r), r.ld, entries<Blas>(b), b.ld, entries<Blas>(b), b.ld);
  if (b.cols == 1 && alpha == 1)
    return Blas::trsv(handle, upper, op, diagonal, b.rows, entries<Blas>(r), r.ld, entries<Blas>(b),
                      1);
  return Blas::trsm(handle, CUBLAS_SIDE_LEFT, upper, op, diagonal, b.rows, b.cols, &factor,
                    entries<Blas>(r), r.ld, entries<Blas>(b), b.ld);
}

} // namespace

skf_status multiply(skf_device_state *state, double alpha, skf_matrix a, bool adjoint, skf_matrix b,
                    double beta, skf_matrix c) {
  if (is_empty(c) || !b.rows) return scale_by(state, beta, c);
  cublasHandle_t handle = nullptr;
  SKF_TRY(blas_handle(state, &handle));
  auto cublas_product = skf_is_complex(c.dtype) ? product<ComplexBlas> : product<RealBlas>;
  SKF_CUDA_TRY(cublas_product(handle, alpha, a, adjoint ? SKF_ADJOINT : SKF_PLAIN, b, beta, c));
  return SKF_OK;
}

skf_status multiply_blocks(skf_device_state *state, skf_matrix a, skf_form form, skf_matrix x,
                           skf_matrix y) {
  static constexpr decltype(&product<RealBlas>) by_dtype[] = {
      product<RealBlas>, product<SingleRealBlas>, product<ComplexBlas>, product<SingleComplexBlas>};
  const skf_sum nothing = {};
  if (is_empty(y) || !x.rows) return vector_ops.combine(state, &nothing, y, nullptr);
  cublasHandle_t handle = nullptr;
  SKF_TRY(blas_handle(state, &handle));
  auto cublas_product = by_dtype[y.dtype];
  SKF_CUDA_TRY(cublas_product(handle, 1, a, form, x, 0, y));
  return SKF_OK;
}

skf_status triangular(skf_device_state *state, skf_triangle_action action, double alpha,
                      skf_matrix r, skf_matrix b) {
  if (is_empty(b)) return SKF_OK;
  cublasHandle_t handle = nullptr;
  SKF_TRY(blas_handle(state, &handle));
  auto cublas_triangle = skf_is_complex(b.dtype) ? triangle<ComplexBlas> : triangle<RealBlas>;
  SKF_CUDA_TRY(cublas_triangle(handle, action, alpha, r, b));
  return SKF_OK;
}

} // namespace skf
