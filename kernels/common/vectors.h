/* The steps of iterative solvers, on blocks of vectors.
 *
 * A "block" is column-major, of any of the four dtypes and any leading dimension, aligned for a
 * whole entry, and in the back end's memory. Its columns are separate vectors. The blocks of one
 * operation share a shape and a dtype, unless it says otherwise.
 *
 * Unlike in backend.h, EVERY POINTER HERE IS TO THE BACK END'S MEMORY, sums and coefficients too.
 * No operation waits for the device, so an iteration need copy only what its stopping test reads.
 * Sums are in double, without scaling: bring data near 1 first, with `maxima`. Equal inputs give
 * equal bits, with any number of threads. */
#ifndef SKF_VECTORS_H
#define SKF_VECTORS_H

#include <math.h>

#include "common/backend.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Column j of the term is factor * times[j] / over[j] * diag(diagonal) * (column j of x). NULL
 * arrays are ones, and a zero in `over` gives a zero coefficient. */
typedef struct {
  skf_matrix x;
  double factor;
  const double *times, *over;
  const void *diagonal; /* a real number for each row, in the precision of x */
} skf_term;

enum { SKF_MOST_TERMS = 3 };

/* The terms up to the first whose x has NULL data. */
typedef struct {
  skf_term terms[SKF_MOST_TERMS];
} skf_sum;

SKF_INLINE double skf_coefficient(const skf_term *term, int64_t col) {
  double value = term->times ? term->factor * term->times[col] : term->factor;
  if (!term->over) return value;
  return term->over[col] == 0 ? 0 : value / term->over[col];
}

/* Rows of a longer block, one for each row of a shorter one. */
typedef struct {
  const int64_t *indices;
  const void *factors; /* one for each index, in the dtype of the blocks; NULL: ones */
  /* Only `scatter` needs these, and only if indices repeat; otherwise NULL. `firsts` lists the
   * `distinct` positions where an index first occurs; next[i] is where it next occurs, or -1. */
  const int64_t *firsts, *next;
  int64_t distinct;
} skf_picking;

typedef enum { SKF_PLAIN, SKF_TRANSPOSE, SKF_ADJOINT } skf_form;

typedef struct skf_vector_ops {
  /* to = the sum, or zeros if it has no terms. `to` may be any term's x. Unless `squares` is NULL,
   * it receives the squared norm of each column of the result, and is no coefficient of the sum. */
  skf_status (*combine)(skf_device_state *state, const skf_sum *sum, skf_matrix to,
                        double *squares);
  /* real[j] + i imaginary[j] = (column j of x)^H (column j of y). `imaginary` may be NULL. */
  skf_status (*dots)(skf_device_state *state, skf_matrix x, skf_matrix y, double *real,
                     double *imaginary);
  /* The largest real or imaginary part of each column, in magnitude; infinity if any is NaN. */
  skf_status (*maxima)(skf_device_state *state, skf_matrix x, double *maxima);

  /* The columns of `diagonals`, a block with the rows and dtype of `one`, are D_0, D_1 and so on.
   * `many` stacks D_c one for each c. `merge` is the adjoint: one = sum of D_c^H (part c of many).
   * With one diagonal, `one` may be `many`. */
  skf_status (*spread)(skf_device_state *state, skf_matrix diagonals, skf_matrix one,
                       skf_matrix many);
  skf_status (*merge)(skf_device_state *state, skf_matrix diagonals, skf_matrix many,
                      skf_matrix one);

  /* Row i of `to` = factors[i] * row indices[i] of `from`. Here both may have any layout. */
  skf_status (*gather)(skf_device_state *state, skf_picking picking, skf_matrix from,
                       skf_matrix to);
  /* The adjoint of `gather`: rows of `to` that no index names become zero. */
  skf_status (*scatter)(skf_device_state *state, skf_picking picking, skf_matrix from,
                        skf_matrix to);

  /* Between views of one shape, and any dtypes, layouts and alignments. A real `to` takes the real
   * part. `to` may be `from`. */
  skf_status (*convert)(skf_device_state *state, skf_matrix from, bool conjugate, skf_matrix to);

  /* y = a x, a^T x or a^H x, by BLAS in the blocks' own precision. On the CPU, `a` may be in
   * single precision beside blocks in double, and must then be finite. */
  skf_status (*multiply)(skf_device_state *state, skf_matrix a, skf_form form, skf_matrix x,
                         skf_matrix y);
} skf_vector_ops;

/* One entry of `convert`. */
SKF_INLINE void skf_convert_entry(skf_matrix from, bool conjugate, skf_matrix to, int64_t row,
                                  int64_t col) {
  const void *in = skf_address(from, row, col);
  void *out = skf_address(to, row, col);
  for (int64_t part = 0; part < skf_parts(to.dtype); part++) {
    double value = 0;
    if (part < skf_parts(from.dtype))
      value = skf_is_single(from.dtype) ? ((const float *)in)[part] : ((const double *)in)[part];
    if (part && conjugate) value = -value;
    if (skf_is_single(to.dtype))
      ((float *)out)[part] = (float)value;
    else
      ((double *)out)[part] = value;
  }
}

#ifdef __cplusplus
}
#endif
#endif
