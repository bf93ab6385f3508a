/* The batch solver, for a caller with threads of its own. */
#ifndef SKF_CPU_BATCHED_SOLVER_H
#define SKF_CPU_BATCHED_SOLVER_H

#include "cpu/state.h"

/* For small parts of a job whose members have one size. The solver lies in scratch, and serves as
 * many `threads` as the whole job repays. */
skf_status skf_cpu_open_batch_solver(skf_device_state *state, const skf_batch_job *job,
                                     const void **solver, int64_t *threads);
void skf_cpu_solve_on_thread(const void *solver, const skf_batch_job *part, int thread);

#endif
