/* Matrices for tests. Each has a buffer of exactly its size, which lasts until the test ends or
 * calls free_matrices. Read and write entries with skf_get and skf_set. */
#ifndef TEST_MATRICES_H
#define TEST_MATRICES_H

#include "core/matrix.h"

void seed_random(uint64_t seed);
/* From low to high, both included. */
int64_t random_integer(int64_t low, int64_t high);
double random_uniform(void);
/* Standard normal; with an imaginary part for a complex dtype. */
double complex random_normal(skf_dtype dtype);

/* In host memory and full of NaN, as are the `gap` entries after each column or row. */
skf_matrix padded_matrix(int64_t rows, int64_t cols, skf_dtype dtype, skf_layout layout,
                         int64_t gap);
/* Column-major with no gaps: NaN, zeros, or normal entries. */
skf_matrix new_matrix(int64_t rows, int64_t cols, skf_dtype dtype);
skf_matrix zero_matrix(int64_t rows, int64_t cols, skf_dtype dtype);
skf_matrix random_matrix(int64_t rows, int64_t cols, skf_dtype dtype);
/* Float64, from values listed row by row. */
skf_matrix listed_matrix(int64_t rows, int64_t cols, const double *values);

/* A host matrix's values in another form. */
skf_matrix converted(skf_matrix host, skf_dtype dtype, skf_layout layout, int64_t gap);

/* A copy, with the same gaps, in the memory of the back end under test. */
skf_matrix placed(skf_matrix host);
/* A host copy of a matrix in any memory, with the same gaps. */
skf_matrix fetched(skf_matrix matrix);

/* Of host matrices: the Frobenius norm, and |got - wanted| / |wanted| (absolute if that is 0). */
double frobenius_norm(skf_matrix host);
double relative_error(skf_matrix got, skf_matrix wanted);
/* Whether two matrices of one form, in any memory, hold the same bytes, gaps included. */
bool same_bytes(skf_matrix first, skf_matrix second);

void free_matrices(void);

#endif
