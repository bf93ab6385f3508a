/* Moves and conversions of small matrices, between any two memories. */
#ifndef SKF_CORE_MATRIX_H
#define SKF_CORE_MATRIX_H

#include <complex.h>
#include <math.h>

#include "core/context.h"

/* One entry of a host view of any dtype. */
static inline double complex skf_get(skf_matrix m, int64_t row, int64_t col) {
  const void *entry = skf_address(m, row, col);
  switch (m.dtype) {
  case SKF_FLOAT64: return *(const double *)entry;
  case SKF_FLOAT32: return *(const float *)entry;
  case SKF_COMPLEX128: return *(const double complex *)entry;
  default: return *(const float complex *)entry;
  }
}

/* A real view takes the real part. */
static inline void skf_set(skf_matrix m, int64_t row, int64_t col, double complex value) {
  void *entry = skf_address(m, row, col);
  switch (m.dtype) {
  case SKF_FLOAT64: *(double *)entry = creal(value); break;
  case SKF_FLOAT32: *(float *)entry = (float)creal(value); break;
  case SKF_COMPLEX128: *(double complex *)entry = value; break;
  default: *(float complex *)entry = (float complex)value;
  }
}

/* Within a factor of 1.5 of the absolute value, and much cheaper. */
static inline double skf_magnitude(double complex value) {
  return fabs(creal(value)) + fabs(cimag(value));
}

/* value 2^exponent, for an exponent of any size. */
static inline double complex skf_times_power(double complex value, int exponent) {
  return exponent ? __builtin_complex(ldexp(creal(value), exponent), ldexp(cimag(value), exponent))
                  : value;
}

/* Between views of one shape, layout and dtype. */
skf_status skf_copy(skf_context *ctx, skf_matrix from, skf_matrix to);

/* For a column-major matrix of any dtype, in the engine's memory. */
skf_status skf_set_zero(skf_engine *engine, skf_matrix m);

/* Host or device scratch with no gaps, in the shape, layout and dtype of `model`. */
skf_status skf_scratch_like(skf_context *ctx, skf_memory memory, skf_matrix model, skf_matrix *m);

/* A scratch copy of `from`, with no gaps. */
skf_status skf_clone(skf_context *ctx, skf_memory memory, skf_matrix from, skf_matrix *copy);

/* `from` itself if it lies in `memory`, and otherwise a scratch copy. */
skf_status skf_in_memory(skf_context *ctx, skf_memory memory, skf_matrix from, skf_matrix *view);
skf_status skf_on_host(skf_context *ctx, skf_matrix from, skf_matrix *host);

/* Writes a host matrix to a view of the same shape and any dtype, layout and memory. */
skf_status skf_store(skf_context *ctx, skf_matrix from, skf_matrix to);

#endif
