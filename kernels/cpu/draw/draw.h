/* The CPU's operations for draws, as skf_backend describes them. */
#ifndef SKF_CPU_DRAW_H
#define SKF_CPU_DRAW_H

#include "common/draw.h"
#include "cpu/state.h"

/* Compiles a task again, with vectors that can shift each lane by its own amount. */
#ifdef SKF_X86_LEAVES
#define SKF_TASK_IN_VECTORS(task)                                                                  \
  __attribute__((target("avx2"), flatten)) static void task##_avx2(void *job, int64_t index,       \
                                                                   int thread) {                   \
    task(job, index, thread);                                                                      \
  }
#define SKF_BEST_TASK(state, task) ((state)->leaves == &skf_portable_leaves ? (task) : task##_avx2)
#else
#define SKF_TASK_IN_VECTORS(task)
#define SKF_BEST_TASK(state, task) ((void)(state), (task))
#endif

skf_status skf_cpu_index_scores(skf_device_state *state, skf_score_index *index);
skf_status skf_cpu_sum_chances(skf_device_state *state, const skf_values *scores,
                               const skf_coins *coins, skf_chance_sums *sums);
skf_status skf_cpu_draw(skf_device_state *state, const skf_draw_job *job);

#endif
