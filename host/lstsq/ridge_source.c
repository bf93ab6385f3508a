#include <math.h>
#include <sketchfit/ranks.h>

#include "lstsq/algebra.h"
#include "lstsq/source.h"

static skf_status read_with_penalty(skf_source *source, skf_visitor visit, void *user) {
  skf_ridge_source *self = (skf_ridge_source *)source;
  SKF_TRY(self->data->read(self->data, visit, user));
  return visit(user, &self->penalty);
}

const skf_ridge_source *skf_as_ridge_source(const skf_source *source) {
  return source->read == read_with_penalty ? (const skf_ridge_source *)source : NULL;
}

/* The penalty is never left to chance: all its rows join the sample, shrunk in proportion. */
static skf_status sample_with_penalty(skf_source *source, skf_strata strata, const double *scale,
                                      skf_matrix packed) {
  skf_ridge_source *self = (skf_ridge_source *)source;
  int64_t data_rows = packed.rows - self->penalty.a.rows;
  skf_matrix penalty = skf_row_range(packed, data_rows, self->penalty.a.rows);
  SKF_TRY(self->data->sample(self->data, strata, scale, skf_row_range(packed, 0, data_rows)));
  SKF_TRY(SKF_RUN(source->engine, pack, &self->penalty, NULL, scale, penalty));
  double *shrink;
  SKF_TRY(skf_constant_vector(source->engine->ctx, penalty.rows,
                              sqrt((double)strata.count / (double)source->rows), &shrink));
  return SKF_RUN(source->engine, rescale, shrink, penalty, NULL, NULL, penalty);
}

skf_status skf_add_ridge(double ridge, bool intercept, skf_ridge_source *storage,
                         skf_source **source) {
  skf_source *data = *source;
  /* Among ranks, the first holds the penalty. */
  if (ridge == 0 || (data->shared_rows && skf_rank(data->engine->ctx))) return SKF_OK;
  int64_t penalised = data->unknowns - intercept;
  skf_matrix rows;
  SKF_TRY(skf_work_matrix(data->engine, penalised, penalised + data->targets, data->dtype, &rows));
  SKF_TRY(skf_set_identity(data->engine, sqrt(ridge), rows));
  *storage = (skf_ridge_source){.source = *data,
                                .data = data,
                                .ridge = ridge,
                                .penalty = {.a = skf_col_range(rows, 0, penalised),
                                            .b = skf_col_range(rows, penalised, data->targets),
                                            .lead = intercept ? SKF_LEAD_ZEROS : SKF_LEAD_NONE,
                                            .penalty = true,
                                            .first_row = data->rows}};
  storage->source.read = read_with_penalty;
  storage->source.sample = data->sample ? sample_with_penalty : NULL;
  storage->source.sample_extra += penalised;
  *source = &storage->source;
  return SKF_OK;
}
