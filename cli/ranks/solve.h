/* `solve`, with each rank reading its own run of the rows. */
#ifndef CLI_RANKS_SOLVE_H
#define CLI_RANKS_SOLVE_H

#include "options.h"

/* Collective. Rank 0 writes and prints. */
bool solve_on_ranks(skf_context *ctx, const settings *s, failure *why);

#endif
