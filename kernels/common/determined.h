/* Which coefficients of a rank-deficient problem the data determines. */
#ifndef SKF_DETERMINED_H
#define SKF_DETERMINED_H

#include "common/view.h"

/* Whether a coefficient's `share` in the null vectors of unit length is only rounding. A change E
 * in the factor moves that by at most |E| times `deviation`, the length of the coefficient's row of
 * the pseudo-inverse. So ill-conditioning among other columns excuses nothing. `norm` is the
 * factor's. */
SKF_INLINE bool skf_is_determined(skf_dtype dtype, double norm, double deviation, double share) {
  return share <= 2 * skf_rank_tolerance(dtype) * norm * deviation && share <= 0x1p-7;
}

#endif
