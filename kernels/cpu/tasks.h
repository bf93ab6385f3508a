/* Shares independent tasks among OpenMP's threads. Tasks must not call BLAS. */
#ifndef SKF_CPU_TASKS_H
#define SKF_CPU_TASKS_H

#include <omp.h>

#include "common/view.h"

/* For fewer multiply-adds than this, waking a thread costs more than it saves. */
enum { SKF_THREAD_WORK = 600000 };

static inline int64_t skf_threads_for(int64_t work) {
  return skf_max(skf_min(work / SKF_THREAD_WORK, omp_get_max_threads()), 1);
}

/* `thread` is below the number of threads asked for. */
typedef void skf_task(void *job, int64_t index, int thread);

static inline void skf_run_tasks(skf_task *task, void *job, int64_t count, int64_t threads) {
  if (threads == 1 || count <= 1) {
    for (int64_t index = 0; index < count; index++) task(job, index, 0);
    return;
  }
#pragma omp parallel for num_threads(threads) schedule(dynamic, 1 + count / (256 * threads))
  for (int64_t index = 0; index < count; index++) task(job, index, omp_get_thread_num());
}

#endif
