/* The CPU's operations for recovery, as common/selection.h describes them. */
#ifndef SKF_CPU_SELECTION_H
#define SKF_CPU_SELECTION_H

#include "common/selection.h"

extern const skf_selection_ops skf_cpu_selection;

skf_status skf_cpu_choose(skf_device_state *state, const skf_choice *choice);

#endif
