/* On a shared context a design has one group, of which each rank gives its own outcomes. */
#ifndef SKF_DRAW_SHARED_DESIGN_H
#define SKF_DRAW_SHARED_DESIGN_H

#include "draw/draw.h"

/* Collective. Replaces *design by the design of all ranks together, in scratch, if the context is
 * shared. `terms` lists what else the ranks must agree on. With no engine, the result has no
 * scores or measure, and is good only for its sizes. */
skf_status skf_join_design(skf_context *ctx, skf_engine *engine, const char *terms,
                           const skf_design **design);

#endif
