/* The table's pass over the rows. backend.h gives the contract. */
#ifndef SKF_CUDA_PASS_PASS_H
#define SKF_CUDA_PASS_PASS_H

#include "cuda/state.h"

skf_status skf_cuda_pass_begin(skf_device_state *state, const skf_pass *pass);
skf_status skf_cuda_pass_rows(skf_device_state *state, const skf_rows *rows);
skf_status skf_cuda_pass_end(skf_device_state *state);

#endif
