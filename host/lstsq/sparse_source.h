/* A sparse A as a row source. Its `read` hands out dense blocks, which suit every route; the
 * functions here and in sparse_gram.h replace that by work in proportion to the entries. */
#ifndef SKF_LSTSQ_SPARSE_SOURCE_H
#define SKF_LSTSQ_SPARSE_SOURCE_H

#include "lstsq/passes.h"
#include "operator/csr.h"

typedef struct skf_sparse_source {
  skf_sparse a;
  skf_sparse_rows rows; /* in the engine's memory */
  double *maxima;       /* of the columns of [M T], once `surveyed` */
  int64_t used_rows;
  bool surveyed;
} skf_sparse_source;

/* A's shape and dtype, as the view that stands for it in an skf_rows. */
skf_matrix skf_shape_of(const skf_csr *a);

/* As skf_open_matrix_source if `sparse` is NULL. Otherwise that is A, whole.a gives only its shape,
 * and everything is brought to the engine at once. */
skf_status skf_open_rows(skf_engine *engine, skf_rows whole, const skf_sparse *sparse,
                         int64_t budget, skf_matrix_source *opened);

/* What lies behind a source, with or without ridge rows; NULL unless it is sparse. */
skf_sparse_source *skf_sparse_behind(const skf_source *source);

/* Whether the source is sparse, and so thinly filled that dense blocks would be slower. */
bool skf_follows_entries(const skf_source *source);

/* skf_survey for a sparse source. Only the first one reads the rows. */
skf_status skf_survey_sparse(skf_source *source, skf_columns *columns);

/* The columns of a sparse M, scaled as for a pass and then to unit length, as a source's rows. */
skf_status skf_open_unit_columns(const skf_source *source, const double *scale,
                                 skf_matrix_source *opened);

#endif
