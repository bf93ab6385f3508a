/* For passes that an iteration repeats over the same data. */
#ifndef SKF_CPU_BANDS_H
#define SKF_CPU_BANDS_H

#include "cpu/state.h"
#include "cpu/tasks.h"

/* As skf_run_tasks, but each thread takes one band of neighbouring tasks, and always the same one.
 * Its part of the data then stays in its own cache from pass to pass. */
static inline void skf_run_bands(skf_task *task, void *job, int64_t count, int64_t threads) {
  if (threads == 1 || count <= 1) {
    skf_run_tasks(task, job, count, 1);
    return;
  }
#pragma omp parallel for num_threads(threads) schedule(static)
  for (int64_t index = 0; index < count; index++) task(job, index, omp_get_thread_num());
}

/* Plain loops are compiled twice, the second time with this attribute: on x86, for AVX2 and FMA. */
#ifdef SKF_X86_LEAVES
#define SKF_WIDE __attribute__((target("avx2,fma")))
#else
#define SKF_WIDE
#endif

static inline bool skf_runs_wide(const skf_device_state *state) {
  return state->leaves != &skf_portable_leaves;
}

#endif
