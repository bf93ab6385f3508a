/* A wide problem as the shortest z with S^H z = b. Tall S has a unit column for each row of A:
 *
 *       [ A^T             ]                       [ conj(x), without the intercept ]
 *   S = [ lead            ] diag(1 / norms),  z = [ conj(intercept)                ]
 *       [ root(ridge / w) ]                       [ the residual that ridge allows ]
 *
 * and b is the conjugate of B over the same norms. With W the pseudo-inverse of S's factor, S W has
 * orthonormal columns, and z = S W W^H b. Weights matter only through the ridge, and when the rows
 * are dependent. */
#ifndef SKF_LSTSQ_WIDE_SYSTEM_H
#define SKF_LSTSQ_WIDE_SYSTEM_H

#include "common/cpu_algebra.h"
#include "lstsq/solution.h"
#include "lstsq/solve.h"
#include "lstsq/sparse_source.h"

/* All of it lies on the host. Arrays have one value for each row of A unless they say otherwise. */
typedef struct {
  skf_matrix_source transposed;   /* the rows of A^T */
  skf_sparse sparse;              /* A, if it is sparse, on the engine that it came with */
  skf_columns columns;            /* of A^T */
  skf_factor factor;              /* of S, with its rank revealed */
  double *norms;                  /* in the units of the scaled A^T */
  double *roots;                  /* of the weights */
  double lead_entry;              /* 0 for no intercept */
  skf_matrix lead, whitened_lead; /* that row of S, as a column; and that row of S W */
  double *slack;                  /* the diagonal of S's last block; 1 for a dead column */
  double *factors;                /* turn the scaled A^T into S's first block */
  skf_matrix given, b;            /* B as the user gave it, and as it is used */
  skf_matrix conflict; /* the part of b that the best z leaves, if the factor has nullity */
  /* The conflict moves by `magnification` times an error in b, and for each target by `fragility`
   * times the error in the null space. */
  double magnification, *fragility;
  int *exponents; /* column j of b is 2^-exponents[j] times the user's */
  /* S (W w) is cheap, but leaves a residual of the square of eps times the condition number. Where
   * that is above eps, (S W) w is formed instead. */
  bool whitens_rows, has_slack;
  /* Better than either, if they fit: the reflections that factored A^T, and any that made S of it.
   */
  skf_reflections *reflections, *extension;
  /* A few large columns make independent rows look dependent. Nothing else is then set up. */
  bool hides_rank;
  int64_t used_rows;
  int reads;
} skf_wide_system;

/* Row i's norm in the user's units is its mantissa times 2^exponent, which may not fit in a double.
 */
static inline int skf_row_exponent(const skf_wide_system *system, int64_t i) {
  return ilogb(system->norms[i]) - ilogb(system->columns.scale[i]);
}

static inline double skf_row_mantissa(const skf_wide_system *system, int64_t i) {
  return ldexp(system->norms[i], -ilogb(system->norms[i]));
}

/* Checks the data and factors S, in new scratch. For a `check`, no reflections are kept. */
skf_status skf_open_wide_system(skf_engine *engine, const skf_problem *problem, bool check,
                                skf_wide_system *system);

/* The weighted length, in the user's units, of one column of a residual of S^H z = b. */
double skf_wide_residual_norm(const skf_wide_system *system, skf_matrix residual, int64_t target);

#endif
