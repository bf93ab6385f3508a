/* The CPU's operations for draws, as skf_backend describes them. */
#ifndef SKF_CPU_DRAW_H
#define SKF_CPU_DRAW_H

#include "common/draw.h"
#include "cpu/state.h"

skf_status skf_cpu_index_scores(skf_device_state *state, skf_score_index *index);
skf_status skf_cpu_sum_chances(skf_device_state *state, const skf_values *scores,
                               const skf_coins *coins, skf_chance_sums *sums);
skf_status skf_cpu_draw(skf_device_state *state, const skf_draw_job *job);

#endif
