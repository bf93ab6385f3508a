/* Cuts a triangle's negligible singular values, by a complete orthogonal decomposition on the CPU:
 *
 *   r = U [core 0; 0 0] V^H,
 *
 * where core is upper triangular, and U and V are kept as reflections. */
#ifndef SKF_LSTSQ_TRUNCATION_H
#define SKF_LSTSQ_TRUNCATION_H

#include "common/cpu_algebra.h"
#include "core/context.h"

typedef struct skf_truncation {
  skf_context *ctx;
  int64_t kept;
  skf_matrix core; /* absent, with U and V, if nothing is cut */
  /* A lower bound on the norm of core's inverse, or of r's. It is close if that is near the limit.
   */
  double inverse_norm;

  /* The rest describes U and V: see truncation.c. */
  int64_t solid, suspects;
  int64_t *order; /* r's columns, the solid ones first */
  skf_reflections *sorting, *clearing, *grading, *folding;
  skf_matrix directions;
} skf_truncation;

/* Cuts the singular values up to `tolerance` times the largest, of which `norm` is a rough
 * estimate. r is on the host, with unit columns. It takes new scratch. */
skf_status skf_truncate(skf_context *ctx, skf_matrix r, double norm, double tolerance,
                        skf_truncation *cut);

/* Multiply a host work matrix by U or V, or by their adjoints. */
skf_status skf_apply_left(const skf_truncation *cut, bool adjoint, skf_matrix m);
skf_status skf_apply_right(const skf_truncation *cut, bool adjoint, skf_matrix m);

#endif
