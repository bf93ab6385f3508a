/* The GPU's operations on sparse matrices, as skf_sparse_ops describes them. */
#ifndef SKF_CUDA_SPARSE_H
#define SKF_CUDA_SPARSE_H

#include "common/sparse.h"

namespace skf {

extern const skf_sparse_ops sparse_ops;

} // namespace skf
#endif
