/* Rows of a design matrix, generated a block at a time, and their least-squares solution. */
#ifndef SKF_MODEL_BASIS_SOURCE_H
#define SKF_MODEL_BASIS_SOURCE_H

#include "lstsq/source.h"
#include "model/basis/evaluator.h"

/* Rows of one kind: each is the sum, over the parts, of a factor times a derivative of the terms at
 * a point. The factors and targets include the roots of the weights. Views are in the engine's
 * memory, and all but the points are real work matrices. */
typedef struct {
  skf_matrix points;
  int64_t parts;
  const int32_t *const *orders; /* for each part, as from skf_read_orders; NULL: no derivatives */
  skf_matrix factors;           /* rows x parts */
  skf_matrix targets;
} skf_slab_rows;

/* All points with equal weights that add up to 1, and no targets. */
skf_status skf_pool_rows(skf_engine *engine, skf_matrix pool, skf_slab_rows *slab);

typedef struct {
  skf_source source;
  const skf_terms *terms;
  const skf_slab_rows *slabs;
  int64_t slab_count;
  skf_evaluator **evaluators; /* by slab and part */
  skf_matrix buffer;          /* for one block; skf_solve_basis takes it */
} skf_basis_source;

skf_status skf_open_basis_source(skf_engine *engine, const skf_terms *terms,
                                 const skf_slab_rows *slabs, int64_t count,
                                 skf_basis_source *opened);

/* Fills a work matrix with a slab's rows, from `first` on. */
skf_status skf_generate_rows(const skf_basis_source *source, int64_t slab, int64_t first,
                             skf_matrix to);

/* The most terms that are factored together. */
enum { SKF_MOST_FACTORED_TERMS = 10000 };

/* With A = Q R. The matrices are new scratch. */
typedef struct {
  skf_matrix x;       /* in the source's engine */
  skf_matrix inverse; /* W, there too, for which A W has `rank` orthonormal columns */
  skf_matrix r;       /* on the host */
  /* Of A with unit columns: its null vectors, on the host, which leave out columns of zeros. */
  skf_matrix null;
  int64_t rank;
  double norm, condition; /* of that A too */
  double leverage_error;  /* a bound on the rounding in a leverage */
} skf_basis_solution;

skf_status skf_solve_basis(skf_basis_source *source, skf_basis_solution *solution);

/* Writes the leverage of each row of a block to a column in the engine's memory. */
skf_status skf_block_leverage(const skf_basis_source *source, const skf_basis_solution *solution,
                              skf_matrix block, double *leverage);

#endif
