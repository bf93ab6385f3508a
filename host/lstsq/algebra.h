/* Small conveniences over an engine's algebra. */
#ifndef SKF_LSTSQ_ALGEBRA_H
#define SKF_LSTSQ_ALGEBRA_H

#include "core/matrix.h"

/* The engine that should hold n x n factors: small ones are handled faster on the CPU. */
skf_engine *skf_algebra_engine(skf_engine *rows_engine, int64_t n);

/* Uninitialised scratch in the engine's memory, in the work type for `dtype`. */
skf_status skf_work_matrix(skf_engine *engine, int64_t rows, int64_t cols, skf_dtype dtype,
                           skf_matrix *m);

skf_status skf_constant_vector(skf_context *ctx, int64_t count, double value, double **vector);

static inline skf_matrix skf_as_column(double *values, int64_t count) {
  return skf_view(values, count, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
}

/* part / whole, where 0 / 0 is 0. */
static inline double skf_relative(double part, double whole) {
  return part == 0 ? 0 : part / whole;
}

/* Keeps the larger, where NaN is largest of all. */
static inline void skf_raise(double *largest, double value) {
  if (!isnan(*largest) && !(value <= *largest)) *largest = value;
}

/* Of host work matrices: adds each column's sum of squares, and gives one column's length. */
void skf_add_squares(skf_matrix host, double *squares);
double skf_column_length(skf_matrix host, int64_t col);

/* The lengths of the rows of a work matrix in any memory. It takes new scratch. */
skf_status skf_row_norms(skf_context *ctx, skf_matrix m, double *norms);

/* m = diag(diagonal), or value I, for any shape. */
skf_status skf_set_diagonal(skf_engine *engine, const double *diagonal, skf_matrix m);
skf_status skf_set_identity(skf_engine *engine, double value, skf_matrix m);

/* The real parts of a square work matrix's diagonal. */
skf_status skf_read_diagonal(skf_context *ctx, skf_matrix m, double *diagonal);

/* to = diag(left)^-1 from diag(right)^-1. Either may be NULL. */
skf_status skf_divide(skf_engine *engine, const double *left, skf_matrix from, const double *right,
                      skf_matrix to);

/* Fills a column with fixed values that no structure in the data is likely to be orthogonal to. */
skf_status skf_set_irregular(skf_engine *engine, skf_matrix column);

typedef enum { SKF_OF_MATRIX, SKF_OF_TRIANGLE, SKF_OF_INVERSE } skf_norm_kind;
enum { SKF_ROUGH_PRODUCTS = 8 };

/* The 2-norm of a square matrix, an upper triangle or its inverse, estimated from below by an even
 * number of products. It is infinity once the norm to twice that power overflows. */
skf_status skf_power_steps(skf_engine *engine, skf_matrix m, skf_norm_kind kind, int products,
                           double *norm);

/* Rough estimates, for norms of at least 1. Infinity stands for anything above about 1e19. */
skf_status skf_estimate_norm(skf_engine *engine, skf_matrix m, double *norm);
skf_status skf_estimate_inverse_norm(skf_engine *engine, skf_matrix r, double *norm);

/* `householder` for two upper trapezoids of one shape, the second below the first. */
skf_status skf_reflect_stacked(skf_engine *engine, skf_matrix stack);

#endif
