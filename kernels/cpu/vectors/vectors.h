/* The CPU's vector steps (see common/vectors.h). */
#ifndef SKF_CPU_VECTORS_H
#define SKF_CPU_VECTORS_H

#include "common/vectors.h"

extern const skf_vector_ops skf_cpu_vectors;

skf_status skf_cpu_convert(skf_device_state *state, skf_matrix from, bool conjugate, skf_matrix to);
skf_status skf_cpu_multiply_blocks(skf_device_state *state, skf_matrix a, skf_form form,
                                   skf_matrix x, skf_matrix y);
/* `a` is in single precision, and the blocks in double. */
skf_status skf_cpu_multiply_narrow(skf_device_state *state, skf_matrix a, skf_form form,
                                   skf_matrix x, skf_matrix y);

#endif
