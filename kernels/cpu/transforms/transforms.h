/* The CPU's transforms (see common/transforms.h). */
#ifndef SKF_CPU_TRANSFORMS_H
#define SKF_CPU_TRANSFORMS_H

#include "common/transforms.h"

extern const skf_transform_ops skf_cpu_transforms;

bool skf_cpu_attach_fftw(skf_device_state *state, const struct skf_fftw_module *module);
void skf_cpu_forget_plans(skf_device_state *state);
skf_status skf_cpu_fourier(skf_device_state *state, skf_grid grid, bool adjoint, skf_matrix from,
                           skf_matrix to);
skf_status skf_cpu_shrink_image(skf_device_state *state, const skf_shrinkage *how,
                                skf_matrix image);

#endif
