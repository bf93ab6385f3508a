/* The A of a public call: dense, sparse or an operator. */
#ifndef SKF_LSTSQ_INPUT_H
#define SKF_LSTSQ_INPUT_H

#include <sketchfit/iterative.h>

#include "lstsq/sparse_source.h"

typedef enum { SKF_INPUT_DENSE, SKF_INPUT_SPARSE, SKF_INPUT_OPERATOR } skf_input_kind;

/* The call sets the kind, and what it was given. */
typedef struct {
  skf_input_kind kind;
  const skf_matrix *dense;
  const skf_csr *csr;
  const skf_operator *op;
  const skf_iterative_options *iterative;
  skf_sparse sparse; /* its csr from skf_read_input, and the rest from skf_engine_for_input */
} skf_input;

/* skf_read_view. Any other A gives a view with its shape and no data. */
skf_status skf_read_input(skf_context *ctx, skf_input *input, skf_matrix *a);

/* skf_engine_for_views, where the costs are those of a dense A. *opened is the sparse A, checked
 * and on the engine, or NULL. */
skf_status skf_engine_for_input(skf_context *ctx, skf_input *input, const char *const *names,
                                const skf_matrix *views, int inputs, int count, double flops,
                                double bytes, skf_engine **engine, const skf_sparse **opened);

/* Whether A is sparse, and both of its sides are too long for a factor. */
bool skf_too_large_to_factor(const skf_input *input);

/* Fails for that reason, saying that `what` needs a factor. */
skf_status skf_refuse_unfactored(skf_context *ctx, const skf_input *input, const char *what);

#endif
