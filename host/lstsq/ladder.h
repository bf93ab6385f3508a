/* The default route for a tall, rereadable problem. docs/method.md explains its rules. */
#ifndef SKF_LSTSQ_LADDER_H
#define SKF_LSTSQ_LADDER_H

#include "lstsq/solution.h"

/* With `statistics`, the factor and the residual are as accurate as QR's too, not only x. */
skf_status skf_climb_ladder(skf_source *source, uint64_t seed, bool statistics,
                            skf_solution *solution);

#endif
