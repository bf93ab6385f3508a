/* The GPU's sketching operations. backend.h gives their contracts. */
#ifndef SKF_CUDA_SKETCH_H
#define SKF_CUDA_SKETCH_H

#include "cuda/state.h"

namespace skf {

skf_status sparse_sketch(skf_device_state *state, skf_sparse_sign sketch, const skf_rows *rows,
                         const double *scale, bool add, skf_matrix to);
skf_status add_picks(skf_device_state *state, skf_picks picks, const skf_rows *rows,
                     const double *scale, skf_matrix to);
skf_status draw_normals(skf_device_state *state, uint64_t seed, int64_t first_row, skf_matrix to);

} // namespace skf
#endif
