/* Checks an operator against the matrix that defines it. */
#ifndef TEST_OPERATORS_H
#define TEST_OPERATORS_H

#include <sketchfit/operator.h>

#include "support/matrices.h"

/* a b, or a^H b, by plain loops: complex128, in host memory. */
skf_matrix plain_product(skf_matrix a, bool adjoint, skf_matrix b);

double spectral_norm(skf_matrix entries);

/* op x, or op^H x, through views of random layouts and memories. */
skf_matrix applied(const skf_operator *op, bool adjoint, skf_matrix x);

/* In every dtype that the operator takes: products from both sides, the adjoint test, columns,
 * their norms, and the spectral norm. `entries` is in host memory. Destroys the operator. */
void check_operator(skf_operator *op, skf_matrix entries);

/* Only the adjoint test, for an operator too large to write down. */
void check_adjoint(const skf_operator *op, skf_dtype dtype, int64_t columns);

skf_operator *new_transform(skf_transform transform);

/* Destroys its factors. */
skf_operator *new_product(skf_operator *left, skf_operator *right);

skf_operator_info info_of(const skf_operator *op);

#endif
