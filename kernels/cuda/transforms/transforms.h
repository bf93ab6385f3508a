/* The GPU's transforms (see common/transforms.h). */
#ifndef SKF_CUDA_TRANSFORMS_H
#define SKF_CUDA_TRANSFORMS_H

#include "common/transforms.h"

namespace skf {

extern const skf_transform_ops transform_ops;

skf_status fourier(skf_device_state *state, skf_grid grid, bool adjoint, skf_matrix from,
                   skf_matrix to);

/* For closing the device, once its work is done. */
void forget_fourier_plans(skf_device_state *state);

} // namespace skf
#endif
