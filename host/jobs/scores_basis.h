/* A W for which [M T] W has orthonormal columns, exactly or roughly. Its row norms are leverage. */
#ifndef SKF_JOBS_SCORES_BASIS_H
#define SKF_JOBS_SCORES_BASIS_H

#include "jobs/scores.h"
#include "lstsq/factor.h"
#include "lstsq/source.h"

/* Up to here a thin Gaussian is no cheaper than the triangle, and a sketch does not repay. */
enum { SKF_UNPROJECTED_RANK = 128 };

/* A Gaussian of this many columns leaves a standard deviation of 19% in each score. */
enum { SKF_PROJECTED_COLUMNS = 56 };

/* As row_squares takes them, in scratch. */
typedef struct {
  const double *scale;
  skf_matrix w;
  bool upper;
} skf_basis;

/* Sets the top left of W, for unit columns. It has as many columns as the factor keeps, or with a
 * seed any number, onto which those are projected. */
skf_status skf_invert_factor(const skf_factor *factor, const uint64_t *projection_seed,
                             skf_matrix inverse);

/* These three fill in the outcome's rank, residuals and condition, and add to its reads. */

/* From an accurate factor of a tall source. */
skf_status skf_exact_basis(skf_source *source, uint64_t seed, skf_basis *basis,
                           skf_score_outcome *outcome);

/* From the factor of a sparse sign sketch with so many rows. */
skf_status skf_sketched_basis(skf_source *source, int64_t sketch_rows, uint64_t seed,
                              skf_basis *basis, skf_score_outcome *outcome);

/* For a wide M: [M T] W itself, on the host. If every row's leverage is 1, span->a has NULL data
 * instead. */
skf_status skf_wide_span(skf_matrix_source *rows, skf_rows *span, skf_score_outcome *outcome);

/* What brings a residual to unit length, or 0 if the rank rule would find its target dependent on
 * M. `size` is |M| |x|, with unit columns. */
static inline double skf_residual_gain(double residual, double size, skf_dtype dtype) {
  return residual > skf_rank_tolerance(dtype) * size ? 1 / residual : 0;
}

#endif
