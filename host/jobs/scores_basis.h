/* A W for which [M T] W has orthonormal columns, exactly or roughly. Its row norms are leverage. */
#ifndef SKF_JOBS_SCORES_BASIS_H
#define SKF_JOBS_SCORES_BASIS_H

#include "jobs/scores.h"
#include "lstsq/source.h"

/* As row_squares takes them, in scratch. */
typedef struct {
  const double *scale;
  skf_matrix w;
  bool upper;
} skf_basis;

/* These three fill in the outcome's rank, residuals and condition, and add to its reads. */

/* From an accurate factor of a tall source. */
skf_status skf_exact_basis(skf_source *source, uint64_t seed, skf_basis *basis,
                           skf_score_outcome *outcome);

/* From the factor of a sparse sign sketch with so many rows. */
skf_status skf_sketched_basis(skf_source *source, int64_t sketch_rows, uint64_t seed,
                              skf_basis *basis, skf_score_outcome *outcome);

/* For a wide M: [U T] on the host, where U is not wide and spans what M's columns span. If they
 * span everything, span->a has NULL data instead. */
skf_status skf_wide_span(skf_matrix_source *rows, skf_rows *span, skf_score_outcome *outcome);

#endif
