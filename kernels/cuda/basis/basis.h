/* The module's bases. */
#ifndef SKF_CUDA_BASIS_H
#define SKF_CUDA_BASIS_H

#include "common/basis.h"

namespace skf {
extern const skf_basis_ops basis_ops;
} // namespace skf

#endif
