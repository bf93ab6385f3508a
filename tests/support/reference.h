/* Independent answers to least-squares problems, from LAPACK and extended precision. Every matrix
 * here is in host memory; results are column-major, in double precision. */
#ifndef TEST_REFERENCE_H
#define TEST_REFERENCE_H

#include "support/matrices.h"

/* a b, or a^H b, summed in extended precision. */
skf_matrix matrix_product(skf_matrix a, bool adjoint, skf_matrix b);

/* The Q of a Householder factorisation. */
skf_matrix orthonormal_basis(skf_matrix a);

/* b - a x, in extended precision until the end. */
skf_matrix residual_of(skf_matrix a, skf_matrix b, skf_matrix x);

/* The shortest solution by gelsd, cutting singular values below `cut` times the largest. */
skf_matrix gelsd_solution(skf_matrix a, skf_matrix b, double cut, int64_t *rank);

/* For one right-hand side and full column rank. */
typedef struct {
  skf_matrix exact;      /* Householder's solution, refined with extended-precision residuals */
  skf_matrix deviations; /* the roots of the diagonal of (a^H a)^-1 */
  double backward_error; /* of x: the Karlson-Walden estimate */
  double residual;       /* of x */
} verdict;

verdict judge_solution(skf_matrix a, skf_matrix b, skf_matrix x);

#endif
