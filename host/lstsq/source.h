/* Row sources: where the solvers get their rows, whether resident, copied or generated. */
#ifndef SKF_LSTSQ_SOURCE_H
#define SKF_LSTSQ_SOURCE_H

#include "core/context.h"

/* The block is valid until the visitor returns; work queued on the engine by then still sees it. */
typedef skf_status (*skf_visitor)(void *user, const skf_rows *block);

typedef struct skf_source skf_source;

/* A kind of source embeds this as its first member. */
struct skf_source {
  skf_engine *engine; /* blocks lie in its memory */
  int64_t rows;       /* in the whole problem; 0 if that is not known beforehand */
  int64_t unknowns, targets;
  skf_dtype dtype;
  int64_t budget;   /* bytes left for the reader's own buffers of rows */
  bool rereadable;  /* `read` may be called again, and gives the same rows */
  bool crosses_bus; /* every read copies the rows to the engine */
  bool weighted;
  /* Nonzero: `rows` is this rank's part of so many, and passes, surveys, sketches and solutions are
   * those of all the ranks together (see core/peers.h). */
  int64_t shared_rows;
  int spare_reads; /* made in vain on the way to a triangle */

  /* For messages: the rows are the user's columns; T starts at this column of the user's B. */
  bool transposed;
  int64_t first_target;

  /* Hands every block to the visitor, in order, and stops at its first failure. */
  skf_status (*read)(skf_source *source, skf_visitor visit, void *user);

  /* Optional. Packs a sample of [M T] into a work matrix of the engine's, which has strata.count +
   * sample_extra rows. Its Gram matrix is about strata.count / rows of the whole one. */
  skf_status (*sample)(skf_source *source, skf_strata strata, const double *scale,
                       skf_matrix packed);
  int64_t sample_extra;
};

/* Of all the ranks together. */
static inline int64_t skf_all_rows(const skf_source *source) {
  return source->shared_rows ? source->shared_rows : source->rows;
}

/* Rows that lie whole in memory, the engine's or not. */
typedef struct {
  skf_source source;
  skf_rows whole;
  int64_t block_rows;
  skf_rows buffers[2]; /* for the views that are not in the engine's memory */
  void *staging;
  size_t staging_bytes;
  struct skf_sparse_source *sparse; /* see sparse_source.h; NULL for a dense A */
} skf_matrix_source;

/* Views in another memory are copied once if they fit in the budget, and otherwise a block at a
 * time in every read, overlapped with the visitor's work. */
skf_status skf_open_matrix_source(skf_engine *engine, skf_rows whole, int64_t budget,
                                  skf_matrix_source *opened);

/* A work matrix in the engine's memory, all of it taken as M. */
skf_matrix_source skf_work_source(skf_engine *engine, skf_matrix m, int64_t budget);

/* Another source's rows, followed by those of a ridge penalty. */
typedef struct {
  skf_source source;
  skf_source *data;
  skf_rows penalty;
  double ridge;
} skf_ridge_source;

/* NULL if it is another kind of source. */
const skf_ridge_source *skf_as_ridge_source(const skf_source *source);

/* Points *source at `storage`, or leaves it alone if the ridge is 0. */
skf_status skf_add_ridge(double ridge, bool intercept, skf_ridge_source *storage,
                         skf_source **source);

#endif
