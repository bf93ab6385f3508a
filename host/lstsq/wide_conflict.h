/* Dependent rows of a wide problem may disagree. What they leave unfitted is shortest in the user's
 * weighted units. */
#ifndef SKF_LSTSQ_WIDE_CONFLICT_H
#define SKF_LSTSQ_WIDE_CONFLICT_H

#include "lstsq/wide_system.h"

/* Sets the conflict, fragility and magnification of a system whose factor has nullity. `dtype` is
 * the data's. */
skf_status skf_find_conflict(skf_dtype dtype, skf_wide_system *system);

#endif
