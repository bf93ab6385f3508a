/* An operator with its weights, intercept and ridge, and with scaled columns:
 *
 *   S = [ diag(roots) [lead A] ] diag(scale)
 *       [ root(ridge) I        ]
 *
 * The second block is absent without a ridge, and has a zero for the intercept. */
#ifndef SKF_LSTSQ_SCALED_SYSTEM_H
#define SKF_LSTSQ_SCALED_SYSTEM_H

#include "lstsq/solve.h"
#include "operator/csr.h"
#include "operator/map.h"

/* Vectors are blocks of one column. The diagonals are real, in the engine's memory. */
typedef struct {
  skf_engine *engine;
  skf_map a;
  int64_t rows, cols;          /* of S */
  int64_t used_rows;           /* of A, with nonzero weight */
  bool wide;                   /* S has fewer used rows than columns */
  bool uniform;                /* all scales are equal */
  const void *roots;           /* NULL without weights */
  const void *used;            /* 1 or 0 for each row of A; NULL without weights */
  const void *scale, *penalty; /* the latter is root(ridge) scale, or NULL */
  double *host_scale, *host_roots;
  skf_matrix lead; /* diag(roots) times ones; its data is NULL for none */
  skf_matrix short_spare, long_spare, lead_spare;
  double *squares; /* two in the engine's memory */
  int64_t products;

  /* A sparse A, or with `trip_is_adjoint` its transpose, if that can make round trips. */
  const skf_sparse *tripper;
  bool trip_is_adjoint;
  skf_matrix returned; /* the way back of the last one */
} skf_scaled_system;

/* Checks the weights, and that the columns' norms are finite. The largest scaled one is near 1. */
skf_status skf_open_scaled_system(skf_engine *engine, const skf_operator *a,
                                  const skf_problem *problem, bool unscaled,
                                  skf_scaled_system *system);

/* y = factor S x + keep from, or with `adjoint` the same with S^H, and *norm = |y|. `from` may be
 * y. It is not read if its data is NULL. */
skf_status skf_apply_system(skf_scaled_system *system, bool adjoint, double factor, skf_matrix x,
                            double keep, skf_matrix from, skf_matrix y, double *norm);

/* A step of Golub and Kahan's bidiagonalisation, of S or with `adjoint` of S^H. u and v have the
 * lengths *beta and *alpha, before and after. `follows` says that the last product was such a step,
 * and that u and v are as it left them. */
skf_status skf_bidiagonalise(skf_scaled_system *system, bool adjoint, bool follows, skf_matrix u,
                             skf_matrix v, double *alpha, double *beta);

/* Zero once the bidiagonalisation has ended. */
static inline double skf_over(double value, double length) {
  return length > 0 ? value / length : 0;
}

/* Fills `to`, which has the rows of S, with a column of B times the roots and 2^-exponent. */
skf_status skf_system_target(const skf_scaled_system *system, skf_matrix b, skf_matrix to,
                             int *exponent);

#endif
