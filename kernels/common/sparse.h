/* The operations on sparse matrices. Their arrays lie in the back end's memory. All but `examine`
 * take only matrices with valid indices, whose columns rise strictly along each row. */
#ifndef SKF_SPARSE_H
#define SKF_SPARSE_H

#include "common/backend.h"
#include "common/sparse_rows.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Both products of a step of bidiagonalisation, in one read. With B = A or conj(A), as in `out`:
 *
 *   y = diag(diagonal) (B x + offset) + keep y,  squares = |y|^2,  back = B^H diag(diagonal) y.
 *
 * Each vector is one column of A's dtype with no gaps. `back` may not be x. */
typedef struct {
  skf_sparse_product out;
  const void *diagonal;   /* a real number for each row, in A's precision; NULL: ones */
  double offset[2], keep; /* the first is complex if A is */
  double *squares;
  skf_matrix back;
} skf_round_trip;

typedef struct skf_sparse_ops {
  skf_status (*examine)(skf_device_state *state, const skf_csr *a, skf_structure *found);

  /* Equal inputs give equal bits, with any number of threads. */
  skf_status (*multiply)(skf_device_state *state, const skf_sparse_product *product);
  /* Optional: the same with A's transpose, given A itself, which skf_can_scatter must allow. */
  skf_status (*scatter)(skf_device_state *state, const skf_sparse_product *product);
  /* Offered with `scatter`, on the same condition. */
  skf_status (*round_trip)(skf_device_state *state, const skf_round_trip *trip);

  /* Writes rows of A, from `first` on, to a row-major view in A's dtype with no gaps. */
  skf_status (*expand)(skf_device_state *state, const skf_csr *a, int64_t first, skf_matrix to);

  /* Sums the exact Gram matrix of [M T], whose entries must be finite. `units` has a factor for
   * each column, as skf_fixed_point takes it. It and the skf_cell_count `cells` are in host memory.
   */
  skf_status (*gram)(skf_device_state *state, const skf_sparse_rows *rows, const double *units,
                     int64_t budget, skf_cell *cells);

  /* ---- As their namesakes in skf_backend, for rows that are not empty. */
  /* It leaves out the bad entry's column. */
  skf_status (*inspect)(skf_device_state *state, const skf_sparse_rows *rows, double *maxima,
                        skf_findings *found);
  /* The basis's arrays are in the back end's memory. With a W, the data must be finite. */
  skf_status (*row_squares)(skf_device_state *state, const skf_sparse_rows *rows,
                            const double *scale, const skf_real_basis *basis, double *squares);
  /* These always add. On the CPU, `to` may have either layout. */
  skf_status (*sparse_sketch)(skf_device_state *state, skf_sparse_sign sketch,
                              const skf_sparse_rows *rows, const double *scale, skf_matrix to);
  skf_status (*add_picks)(skf_device_state *state, skf_picks picks, const skf_sparse_rows *rows,
                          const double *scale, skf_matrix to);
} skf_sparse_ops;

/* Whether columns are long enough for each thread to keep sums of its own, or the matrix is so
 * small that few threads would work on it. */
SKF_INLINE bool skf_can_scatter(const skf_csr *a) {
  return a->entries / (a->entries < 1 << 21 ? 4 : 32) >= a->cols;
}

#ifdef __cplusplus
}
#endif
#endif
