/* Shares out the members of a batch among the threads. */
#include <omp.h>

#include "common/batch_careful.h"
#include "cpu/state.h"

int64_t skf_cpu_batch_width(skf_device_state *state, skf_dtype dtype) {
  (void)state;
  (void)dtype;
  return 136;
}

skf_status skf_cpu_solve_batch(skf_device_state *state, const skf_batch_job *job) {
  skf_mark mark = skf_cpu_mark(state);
  int64_t bytes = skf_careful_bytes(skf_min(job->a.cols, job->most_width),
                                    skf_min(job->b.cols, job->most_width), job->a.dtype);
  int threads = omp_get_max_threads();
  char *workspaces;
  SKF_TRY(skf_cpu_scratch(state, threads * bytes, &workspaces));
#pragma omp parallel for num_threads(threads) schedule(dynamic, 16)
  for (int64_t index = 0; index < job->count; index++) {
    skf_team alone = {0, 1};
    skf_member member;
    int status = skf_find_member(job, index, &member);
    if (status == SKF_OK)
      skf_careful_solve(alone, job, &member, workspaces + omp_get_thread_num() * bytes);
    else if (status == SKF_MEMBER_LARGE)
      job->statuses[index] = status;
    else
      skf_fail_member(alone, job, &member, status);
  }
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}
