/* The GPU's operations for recovery, as common/selection.h describes them. */
#ifndef SKF_CUDA_SELECTION_H
#define SKF_CUDA_SELECTION_H

#include "common/selection.h"

namespace skf {

extern const skf_selection_ops selection_table;

} // namespace skf
#endif
