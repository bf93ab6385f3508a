/* The GPU's vector steps (see common/vectors.h). */
#ifndef SKF_CUDA_VECTORS_H
#define SKF_CUDA_VECTORS_H

#include "common/vectors.h"

namespace skf {

extern const skf_vector_ops vector_ops;

skf_status multiply_blocks(skf_device_state *state, skf_matrix a, skf_form form, skf_matrix x,
                           skf_matrix y);

} // namespace skf
#endif
