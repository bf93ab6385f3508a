/* The table's entries for batches. backend.h gives their contracts. */
#ifndef SKF_CUDA_BATCHED_H
#define SKF_CUDA_BATCHED_H

#include "cuda/state.h"

namespace skf {

int64_t batch_width(skf_device_state *state, skf_dtype dtype);
skf_status solve_batch(skf_device_state *state, const skf_batch_job *job);
skf_status gather(skf_device_state *state, const skf_member *member, const skf_rows *to);

} // namespace skf
#endif
