/* A triangular factor of M with unit columns, its numerical rank, and what follows from them. */
#ifndef SKF_LSTSQ_FACTOR_H
#define SKF_LSTSQ_FACTOR_H

#include "core/context.h"

/* M = Q r diag(lengths), for some Q with orthonormal columns. A dead column, one of zeros, stands
 * in r as a unit vector of its own, so that it disturbs nothing and its coefficient comes out 0. */
typedef struct {
  skf_engine *engine; /* holds the matrices */
  skf_matrix r;
  double *lengths;
  double *dead; /* 1 or 0 for each column */

  /* From skf_measure_factor or skf_reveal_rank. Once rank is cut, they describe the kept part. */
  double norm, inverse_norm;

  /* From skf_reveal_rank. With nullity > 0, r W = U for its kept part, where U has orthonormal
   * columns and W's are orthogonal to the null space. Both are square, padded with zero columns.
   * Otherwise W is the inverse of r, and U is the identity. */
  int64_t rank, nullity;
  const struct skf_truncation *cut; /* holds them, on the host */
  skf_matrix null;                  /* an orthonormal basis */
  skf_matrix pseudo_inverse;        /* W, from skf_form_pseudo_inverse; until then absent */
} skf_factor;

skf_status skf_open_factor(skf_engine *engine, int64_t n, skf_dtype dtype, skf_factor *factor);

/* Sets r and the lengths from a triangle, which may be r itself and has no column of zeros. */
skf_status skf_normalise_factor(skf_factor *factor, skf_matrix triangle);

skf_status skf_measure_factor(skf_factor *factor);

/* Applies the rank rule to a measured factor. Its matrices are new scratch. */
skf_status skf_reveal_rank(skf_factor *factor, double tolerance);

/* Sets pseudo_inverse, in new scratch, unless it is set. */
skf_status skf_form_pseudo_inverse(skf_factor *factor);

/* Multiply m by W or by U, or by their adjoints. */
skf_status skf_whiten(const skf_factor *factor, bool adjoint, skf_matrix m);
skf_status skf_rotate(const skf_factor *factor, bool adjoint, skf_matrix m);

/* Drops from z what the kept part of r cannot reach, and sets y to the shortest solution of
 * r y = z. Afterwards z is in another orthonormal basis. */
skf_status skf_solve_factor(const skf_factor *factor, skf_matrix z, skf_matrix y);

/* Sets z to the shortest solution of r^H z = g, dropping from g what the kept part cannot reach. */
skf_status skf_solve_factor_adjoint(const skf_factor *factor, skf_matrix g, skf_matrix z);

/* to -= the part of `from` in the null space. */
skf_status skf_subtract_null_part(const skf_factor *factor, skf_matrix from, skf_matrix to);

/* Entries of a null vector below this are rounding, not a dependency: so many eps times the
 * condition number. */
enum { SKF_NULL_NOISE = 8 };
double skf_null_noise(const skf_factor *factor, skf_dtype dtype);

#endif
