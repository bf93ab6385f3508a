/* A shortcut that only the CPU back end has. */
#ifndef SKF_STACKED_H
#define SKF_STACKED_H

#include "common/backend.h"

/* As `householder` with m.rows / 2 columns, in a fifth of the work, where both halves of the rows
 * have zeros below their diagonals. */
skf_status skf_cpu_reflect_stacked(skf_device_state *cpu, skf_matrix m);

#endif
