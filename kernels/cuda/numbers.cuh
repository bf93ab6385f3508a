/* Real and complex numbers behind one set of names, so that a kernel is written once for both. */
#ifndef SKF_CUDA_NUMBERS_CUH
#define SKF_CUDA_NUMBERS_CUH

#include <cuda_runtime.h>

#include <type_traits>

#define SKF_FUNCTION __host__ __device__ __forceinline__

namespace skf {

/* Aligned as a pair, as work matrices are. A caller's data is aligned only as its parts are, and
 * must be read by parts. */
template <class Real> struct alignas(2 * sizeof(Real)) Complex {
  Real re, im;

  friend SKF_FUNCTION Complex operator-(Complex a) { return {-a.re, -a.im}; }
  friend SKF_FUNCTION Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend SKF_FUNCTION Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend SKF_FUNCTION Complex operator*(Complex a, Real b) { return {a.re * b, a.im * b}; }
  friend SKF_FUNCTION Complex operator*(Real a, Complex b) { return b * a; }
  friend SKF_FUNCTION Complex operator/(Complex a, Real b) { return {a.re / b, a.im / b}; }
  friend SKF_FUNCTION Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  SKF_FUNCTION Complex &operator+=(Complex other) { return *this = *this + other; }
  SKF_FUNCTION Complex &operator-=(Complex other) { return *this = *this - other; }
};

template <class Number> constexpr bool is_complex = !std::is_arithmetic_v<Number>;

template <class Number> SKF_FUNCTION auto real_part(Number value) {
  if constexpr (is_complex<Number>)
    return value.re;
  else
    return value;
}

template <class Number> using RealOf = decltype(real_part(Number{}));

template <class Number> SKF_FUNCTION RealOf<Number> imaginary_part(Number value) {
  if constexpr (is_complex<Number>)
    return value.im;
  else
    return (void)value, 0;
}

/* A real Number drops `im`. */
template <class Number>
SKF_FUNCTION Number make_number(RealOf<Number> re, [[maybe_unused]] RealOf<Number> im = 0) {
  if constexpr (is_complex<Number>)
    return {re, im};
  else
    return re;
}

template <class Number> SKF_FUNCTION Number conjugate(Number value) {
  return make_number<Number>(real_part(value), -imaginary_part(value));
}

/* |value|^2 */
template <class Number> SKF_FUNCTION RealOf<Number> squared(Number value) {
  if constexpr (is_complex<Number>)
    return value.re * value.re + value.im * value.im;
  else
    return value * value;
}

} // namespace skf
#endif
