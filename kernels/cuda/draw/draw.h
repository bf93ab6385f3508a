/* The GPU's operations for draws, as skf_backend describes them. */
#ifndef SKF_CUDA_DRAW_H
#define SKF_CUDA_DRAW_H

#include "common/draw.h"
#include "cuda/state.h"

namespace skf {

skf_status index_scores(skf_device_state *state, skf_score_index *index);
skf_status sum_chances(skf_device_state *state, const skf_values *scores, const skf_coins *coins,
                       skf_chance_sums *sums);
skf_status draw(skf_device_state *state, const skf_draw_job *job);

} // namespace skf
#endif
