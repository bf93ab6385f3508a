/* Independent draws by scores that lie on several ranks. They give the very rows and weights that
 * one process would, and nothing is sent whose size follows the number of scores. */
#ifndef SKF_DRAW_SLICE_H
#define SKF_DRAW_SLICE_H

#include "draw/draw.h"

/* Collective. `own` is a real column in any memory, with sound scores from number `first` of
 * `total`. The result serves a design of one SKF_RULE_IID group of `total` outcomes with no measure
 * or list of blocks, whose draws are then collective. It is NULL if every score is zero. */
skf_status skf_slice_scores(skf_engine *engine, skf_matrix own, int64_t first, int64_t total,
                            const skf_distribution **slice);

/* Completes a draw from a slice, given the rows as words and their weights, which may be absent. */
skf_status skf_join_slices(const skf_sampler *sampler, skf_matrix rows, skf_matrix weights);

#endif
