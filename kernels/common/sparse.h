/* The operations on sparse matrices. Their arrays lie in the back end's memory. All but `examine`
 * take only matrices with valid indices, whose columns rise strictly along each row. */
#ifndef SKF_SPARSE_H
#define SKF_SPARSE_H

#include "common/backend.h"
#include "common/csr.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct skf_sparse_ops {
  skf_status (*examine)(skf_device_state *state, const skf_csr *a, skf_structure *found);

  /* Equal inputs give equal bits, with any number of threads. */
  skf_status (*multiply)(skf_device_state *state, const skf_sparse_product *product);
  /* Optional: the same with A's transpose, given A itself, which skf_can_scatter must allow. */
  skf_status (*scatter)(skf_device_state *state, const skf_sparse_product *product);
} skf_sparse_ops;

/* Whether columns are long enough for each thread to keep sums of its own. */
SKF_INLINE bool skf_can_scatter(const skf_csr *a) { return a->entries / 32 >= a->cols; }

#ifdef __cplusplus
}
#endif
#endif
