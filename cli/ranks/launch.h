/* The program as one of several ranks that mpirun started. MPI is loaded only then. */
#ifndef CLI_RANKS_LAUNCH_H
#define CLI_RANKS_LAUNCH_H

#include "options.h"

/* Whether a launcher started more than one copy, and SKETCHFIT_MPI is not 0. */
bool started_as_rank(void);

/* Runs the command on all ranks together, or refuses it. Only rank 0 gets a message in `why`. */
bool run_on_ranks(const command *c, const settings *s, failure *why);

/* Waits for the other ranks, if MPI was started. Call it once all has been printed: the launcher
 * ends every rank as soon as one exits with a failure. */
void leave_ranks(void);

/* Collective. Fails on all ranks if any has not `succeeded`, or if their `terms` differ. */
bool ranks_agree(skf_context *ctx, bool succeeded, const char *terms, failure *why);

#endif
