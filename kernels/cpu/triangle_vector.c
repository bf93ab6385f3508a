/* A triangle and one vector. Small ones take plain loops, since a call to BLAS costs more. */
#include <cblas.h>

#include "common/blas_threads.h"
#include "common/cpu_algebra.h"
#include "cpu/state.h"

#define INLINE static inline __attribute__((always_inline))

typedef struct {
  double real, imaginary;
} number;

INLINE number entry(const double *numbers, int64_t index, bool conjugate, int parts) {
  double imaginary = parts == 2 ? numbers[2 * index + 1] : 0;
  return (number){numbers[parts * index], conjugate ? -imaginary : imaginary};
}

INLINE void store(number value, double *numbers, int64_t index, int parts) {
  numbers[parts * index] = value.real;
  if (parts == 2) numbers[2 * index + 1] = value.imaginary;
}

INLINE number product(number a, number b, int parts) {
  if (parts == 1) return (number){a.real * b.real, 0};
  return (number){a.real * b.real - a.imaginary * b.imaginary,
                  a.real * b.imaginary + a.imaginary * b.real};
}

INLINE number reciprocal(number a) {
  if (a.imaginary == 0) return (number){1 / a.real, 0};
  double _Complex inverse = 1 / __builtin_complex(a.real, a.imaginary);
  return (number){__real__ inverse, __imag__ inverse};
}

/* Each entry is a sum along a row of R or R^H, which ends with the entry found last. */
INLINE void by_loops(skf_matrix r, bool solve, bool adjoint, double *x, int parts) {
  int64_t n = r.rows, along = adjoint ? 1 : r.ld;
  for (int64_t step = 0; step < n; step++) {
    int64_t i = solve == adjoint ? step : n - 1 - step, others = adjoint ? i : n - 1 - i;
    const double *row = (const double *)r.data + i * (adjoint ? r.ld : 1) * parts;
    number diagonal = entry(row, i * along, adjoint, parts), sum = entry(x, i, false, parts);
    if (!solve) sum = product(sum, diagonal, parts);
    for (int64_t term = 0; term < others; term++) {
      int64_t j = adjoint ? term : n - 1 - term;
      number part =
          product(entry(row, j * along, adjoint, parts), entry(x, j, false, parts), parts);
      sum.real += solve ? -part.real : part.real;
      sum.imaginary += solve ? -part.imaginary : part.imaginary;
    }
    store(solve ? product(sum, reciprocal(diagonal), parts) : sum, x, i, parts);
  }
}

INLINE void by_loops_of_each_kind(skf_matrix r, bool solve, bool adjoint, double *x, int parts) {
  if (solve && adjoint) by_loops(r, true, true, x, parts);
  if (solve && !adjoint) by_loops(r, true, false, x, parts);
  if (!solve && adjoint) by_loops(r, false, true, x, parts);
  if (!solve && !adjoint) by_loops(r, false, false, x, parts);
}

static void by_blas(skf_matrix r, bool solve, bool adjoint, double *x) {
  SKF_BLAS_THREADS_FOR(SKF_STREAMED_WORK * r.rows * r.rows / 2);
  CBLAS_TRANSPOSE form = adjoint ? CblasConjTrans : CblasNoTrans;
  if (skf_is_complex(r.dtype))
    (solve ? cblas_ztrsv : cblas_ztrmv)(CblasColMajor, CblasUpper, form, CblasNonUnit, r.rows,
                                        r.data, r.ld, x, 1);
  else
    (solve ? cblas_dtrsv : cblas_dtrmv)(CblasColMajor, CblasUpper, form, CblasNonUnit, r.rows,
                                        r.data, r.ld, x, 1);
}

void skf_cpu_triangle_on_vector(const skf_matrix *r, bool solve, bool adjoint, double *x) {
  enum { MOST_REAL = 32, MOST_COMPLEX = 20 };
  bool is_complex = skf_is_complex(r->dtype);
  if (r->rows > (is_complex ? MOST_COMPLEX : MOST_REAL))
    by_blas(*r, solve, adjoint, x);
  else if (is_complex)
    by_loops_of_each_kind(*r, solve, adjoint, x, 2);
  else
    by_loops_of_each_kind(*r, solve, adjoint, x, 1);
}
