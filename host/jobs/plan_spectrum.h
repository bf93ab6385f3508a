/* How much weighted rows stretch and shrink vectors, found from triangles and not Gram matrices so
 * that an ill-conditioned basis does no harm. The `b` of all these rows is ignored, and `sparse` is
 * as in skf_open_rows. */
#ifndef SKF_JOBS_PLAN_SPECTRUM_H
#define SKF_JOBS_PLAN_SPECTRUM_H

#include "draw/draw.h"
#include "jobs/plan.h"
#include "lstsq/sparse_source.h"

static inline bool skf_takes_norm_from_rows(const skf_model *model) {
  return model->kind == SKF_MODEL_SUBSPACE && !model->orthonormal;
}

/* Finds W, a work matrix on the host with a column for each unit of rank, for which the weighted
 * rows times W have orthonormal columns. */
skf_status skf_orthonormalise(skf_engine *engine, skf_rows rows, const skf_sparse *sparse,
                              double tolerance, skf_matrix *w);

/* The W for the norm that `masses` gives A's rows, or NULL data for the Euclidean norm. */
skf_status skf_norm_basis(skf_engine *engine, skf_matrix a, const skf_sparse *sparse,
                          skf_matrix masses, bool orthonormal, skf_matrix *w);

/* The extreme squared singular values of the weighted rows times such a W. */
skf_status skf_measure_rows(skf_engine *engine, skf_rows rows, const skf_sparse *sparse,
                            skf_matrix w, skf_distortion *result);

/* Validates the caller's A, and chooses the engine beside it. */
skf_status skf_read_planned_rows(skf_context *ctx, const skf_matrix *given, skf_matrix *a,
                                 skf_engine **engine);

/* The base measure of each of A's rows, on the host and in its precision, from a design prepared on
 * the host. With `drawable`, only outcomes that can be drawn count. */
skf_status skf_row_masses(const skf_sampler *sampler, skf_matrix a, bool drawable,
                          skf_matrix *masses);

/* How often the group's family is expected to draw the outcome. */
double skf_family_expects(const skf_sampler *sampler, int64_t group, int64_t outcome);

#endif
