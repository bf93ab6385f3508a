/* Scores and sketches of a sparse source, in time that follows its entries. */
#ifndef SKF_JOBS_SPARSE_H
#define SKF_JOBS_SPARSE_H

#include "draw/sketch.h"
#include "jobs/scores_basis.h"
#include "lstsq/input.h"

/* row_squares over all of a sparse source. `condition` is that of the basis's factor. */
skf_status skf_square_sparse_rows(skf_source *source, skf_basis basis, double condition,
                                  double *squares);

/* skf_sketch_block over all of a sparse source, for a sketch that is not Gaussian. */
skf_status skf_sketch_sparse_rows(const skf_sketcher *sketcher, skf_source *source,
                                  const double *scale, bool add, skf_matrix to);

#endif
