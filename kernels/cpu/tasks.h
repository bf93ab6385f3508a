/* Shares independent tasks among OpenMP's threads. Tasks must not call BLAS. */
#ifndef SKF_CPU_TASKS_H
#define SKF_CPU_TASKS_H

#include <omp.h>

#include "cpu/state.h"

/* For fewer multiply-adds than this, waking a thread costs more than it saves. */
enum { SKF_THREAD_WORK = 600000 };

static inline int64_t skf_threads_for(int64_t work) {
  return skf_max(skf_min(work / SKF_THREAD_WORK, omp_get_max_threads()), 1);
}

/* `thread` is below the number of threads asked for. */
typedef void skf_task(void *job, int64_t index, int thread);

static inline void skf_run_task_range(skf_task *task, void *job, int64_t first, int64_t count,
                                      int64_t threads) {
  if (threads == 1 || count <= 1) {
    for (int64_t index = 0; index < count; index++) task(job, first + index, 0);
    return;
  }
#pragma omp parallel for num_threads(threads) schedule(dynamic, 1 + count / (256 * threads))
  for (int64_t index = 0; index < count; index++) task(job, first + index, omp_get_thread_num());
}

static inline void skf_run_tasks(skf_task *task, void *job, int64_t count, int64_t threads) {
  skf_run_task_range(task, job, 0, count, threads);
}

/* The same in rounds of about a tenth of a second, between which the caller may stop it. Each task
 * takes `work` multiply-adds. */
static inline skf_status skf_run_long_tasks(skf_device_state *state, skf_task *task, void *job,
                                            int64_t count, int64_t threads, int64_t work) {
  const int64_t round_work = 2000000000, fewest_for_a_thread = 8;
  int64_t round = threads * skf_max(round_work / skf_max(work, 1), fewest_for_a_thread);
  for (int64_t first = 0; first < count; first += round) {
    SKF_TRY(skf_cpu_poll(state));
    skf_run_task_range(task, job, first, skf_min(round, count - first), threads);
  }
  return SKF_OK;
}

#endif
