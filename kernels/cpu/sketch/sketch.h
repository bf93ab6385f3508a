/* The CPU's sketching operations, as skf_backend describes them. */
#ifndef SKF_CPU_SKETCH_H
#define SKF_CPU_SKETCH_H

#include "cpu/state.h"

skf_status skf_cpu_sparse_sketch(skf_device_state *state, skf_sparse_sign sketch,
                                 const skf_rows *rows, const double *scale, bool add,
                                 skf_matrix to);
skf_status skf_cpu_add_picks(skf_device_state *state, skf_picks picks, const skf_rows *rows,
                             const double *scale, skf_matrix to);
skf_status skf_cpu_draw_normals(skf_device_state *state, uint64_t seed, int64_t first_row,
                                skf_matrix to);

#endif
