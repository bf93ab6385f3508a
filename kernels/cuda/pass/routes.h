/* The steps that a pass is made of. All of them only queue work. */
#ifndef SKF_CUDA_PASS_ROUTES_H
#define SKF_CUDA_PASS_ROUTES_H

#include <cuda_fp16.h>

#include "cuda/pass/totals.h"

namespace skf {

/* Where a step adds its sums, and the bytes of scratch that it may use. */
struct Destination {
  Total gram; /* absent if no Gram matrix is wanted */
  Total sides;
  int64_t budget;
};

/* ---- fused.cu. These take at most MOST_SIDES right-hand sides. */
/* Whether sum_whole_rows can take the problem, with its P if it has one. */
bool fits_whole_rows(const skf_device_state *state, const Problem &problem);
skf_status sum_whole_rows(skf_device_state *state, const Problem &problem, Destination to);
/* Only the Gram matrix, for any width and no P. */
skf_status sum_panels(skf_device_state *state, Problem problem, Destination to);

/* ---- wide.cu */
/* A row-major copy of M with problem.padded columns, and zeros in any rows past the problem's. */
struct HalfCopy {
  __half *data;
  int64_t rows;
};
/* The gradient and squares, for any width, no P and at most MOST_SIDES right-hand sides. Also
 * writes the copy, unless its data is NULL. Its rows are a multiple of 16. */
skf_status sum_wide_gradient(skf_device_state *state, const Problem &problem, Destination to,
                             HalfCopy copy = {});
/* Writes [Q E] by columns. `ld` is a multiple of 16. */
skf_status solve_rows(skf_device_state *state, const Problem &problem, double *solved, int64_t ld);
/* The most rows, up to `rows`, that solve_rows shares evenly among the SMs; or `rows`, if few. */
int64_t even_solve_rows(const skf_device_state *state, int64_t rows);

/* ---- coarse.cu. The Gram matrix in half precision, with the gradient and squares as above. */
skf_status sum_coarsely(skf_device_state *state, const Problem &problem, Destination to);

} // namespace skf
#endif
