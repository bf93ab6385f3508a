/* Linear operators: all that the iterative and recovery solvers see of the measurements.
 *
 * An operator is an unchanging description. It belongs to no context or device, and several threads
 * may use it at once; the context passed on creation only receives the error message. It keeps
 * alive the operators it is made of, so they may be destroyed at once. It refers to the matrices it
 * is given, which must outlive it unchanged, unless the function says that it copies them.
 *
 * An operator works in the dtype of the vectors it meets, which must be complex if it is. Signals
 * of several dimensions are flattened in C order. On failure, *op is set to NULL. */
#ifndef SKETCHFIT_OPERATOR_H
#define SKETCHFIT_OPERATOR_H

#include <sketchfit/design.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct skf_operator skf_operator;

/* op may be NULL. */
SKF_API void skf_operator_destroy(skf_operator *op);

/* ---- Operators with entries. skf_operator_sparse is in sparse.h. */

/* A matrix of any layout, in any memory. */
SKF_API skf_status skf_operator_dense(skf_context *ctx, const skf_matrix *a, skf_operator **op);

/* Multiplies entry by entry with a vector in any memory. */
SKF_API skf_status skf_operator_diagonal(skf_context *ctx, const skf_matrix *diagonal,
                                         skf_operator **op);

/* Coil sensitivities: `maps` is coils x pixels, in any memory. The output is the image times the
 * first map, then times the second, and so on. alpha and beta are the least and the greatest sum of
 * squared magnitudes over the coils. */
SKF_API skf_status skf_operator_coils(skf_context *ctx, const skf_matrix *maps, skf_operator **op);

typedef enum {
  SKF_RANDOM_GAUSSIAN = 0, /* complex dtypes have independent real and imaginary parts */
  SKF_RANDOM_SIGNS = 1     /* real, whatever the dtype */
} skf_random_rows;

/* Independent entries of mean 0 and variance 1 / rows, which the operator stores in `dtype`. They
 * depend only on the seed and their position, apart from that scale. */
SKF_API skf_status skf_operator_random(skf_context *ctx, skf_random_rows kind, int64_t rows,
                                       int64_t cols, skf_dtype dtype, uint64_t seed,
                                       skf_operator **op);

/* A system of functions, such as a bounded orthonormal or a Riesz system. values[i, j] is function
 * j at point i, and row i of the operator is sqrt(weights[i]) times that row. `weights` is a real
 * vector, which is copied: a quadrature rule or the weights of a draw; NULL gives 1 / points.
 *
 * alpha and beta are the system's Riesz bounds, both 1 if it is orthonormal. If both are 0, they
 * are computed as the extreme eigenvalues of the operator's Gram matrix. */
SKF_API skf_status skf_operator_system(skf_context *ctx, const skf_matrix *values,
                                       const skf_matrix *weights, double alpha, double beta,
                                       skf_operator **op);

/* ---- Fast transforms. All are square and unitary, and none is ever formed as a matrix. */

typedef enum {
  SKF_TRANSFORM_FOURIER = 0,  /* any lengths. On the CPU, this and the cosine transform need FFTW */
  SKF_TRANSFORM_COSINE = 1,   /* DCT-II, any lengths */
  SKF_TRANSFORM_HADAMARD = 2, /* in Sylvester's order; lengths are powers of two */
  /* From a signal to its periodic Daubechies coefficients, of any lengths. Along each axis, a level
   * puts the coarse half first; the last entry of an odd length joins that half unchanged. */
  SKF_TRANSFORM_WAVELET = 3
} skf_transform_kind;

typedef struct {
  uint64_t size;    /* sizeof(skf_transform) */
  int64_t shape[3]; /* one to three lengths, followed by zeros */
  skf_transform_kind kind;
  int32_t centred; /* Fourier: fftshift(fft(ifftshift(x))) */
  int32_t taps;    /* wavelets: 2 (Haar), 4 (the default), 6 or 8 */
  int32_t levels;  /* wavelets: at most this many; by default until one coarse entry is left */
} skf_transform;

SKF_API skf_status skf_operator_transform(skf_context *ctx, const skf_transform *transform,
                                          skf_operator **op);

/* ---- Subsampling. The product of one of these with an operator takes rows of that operator, and
 * applying it to all the measurements gives the matching right side. */

/* Output i is sqrt(weights[i]) x[indices[i]], of the `size` entries of a vector, matrix or tensor.
 * Indices may repeat. weights may be NULL, for ones. Both are in host memory, and are copied. */
SKF_API skf_status skf_operator_entries(skf_context *ctx, int64_t size, int64_t count,
                                        const int64_t *indices, const double *weights,
                                        skf_operator **op);

/* The same, for the rows and weights that skf_draw gives with this seed. alpha and beta are the
 * outcomes' mass, if that is the same for all and the groups, or families, share out the rows. */
SKF_API skf_status skf_operator_draw(skf_context *ctx, int64_t size, const skf_design *design,
                                     uint64_t seed, skf_operator **op);

/* Reads back an operator made by one of those two, into host arrays with a place for each of its
 * rows. Either may be NULL. */
SKF_API skf_status skf_operator_read_entries(skf_context *ctx, const skf_operator *op,
                                             int64_t *indices, double *weights);

/* ---- The caller's own. */

/* Writes all of y from x, and returns 0; anything else ends the solve with SKF_CALLBACK_FAILED.
 * Both are column-major with no gaps, and have the same number of columns. Work on device memory
 * goes on `stream`, a cudaStream_t. It must not change x, nor use the context that called it. */
typedef int (*skf_product_callback)(void *user, const skf_matrix *x, const skf_matrix *y,
                                    void *stream);

typedef struct {
  uint64_t size; /* sizeof(skf_callbacks) */
  int64_t rows, cols;
  skf_product_callback apply;   /* y = A x */
  skf_product_callback adjoint; /* y = A^H x */
  void *user;
  /* Of x and y. Solvers convert to and from it, but cannot give complex vectors to a real dtype. */
  skf_dtype dtype;
  skf_memory memory;
  double alpha, beta;         /* as in skf_operator_info; 0: unknown */
  const double *column_norms; /* `cols` of them in host memory, copied; NULL: estimated if needed */
} skf_callbacks;

SKF_API skf_status skf_operator_callbacks(skf_context *ctx, const skf_callbacks *callbacks,
                                          skf_operator **op);

/* ---- Combinations, nested at most 64 deep. */

/* left * right: `right` acts first. */
SKF_API skf_status skf_operator_product(skf_context *ctx, const skf_operator *left,
                                        const skf_operator *right, skf_operator **op);

/* The rows of the first part, then those of the second, and so on. */
SKF_API skf_status skf_operator_stack(skf_context *ctx, int64_t count,
                                      const skf_operator *const *parts, skf_operator **op);

/* Block diagonal: `part` acts on each of `copies` consecutive stretches, such as coils' images. */
SKF_API skf_status skf_operator_repeat(skf_context *ctx, const skf_operator *part, int64_t copies,
                                       skf_operator **op);

/* The conjugate transpose, which for a transform is its inverse. */
SKF_API skf_status skf_operator_adjoint(skf_context *ctx, const skf_operator *part,
                                        skf_operator **op);

/* ---- Use. */

typedef struct {
  uint64_t size; /* sizeof(skf_operator_info) */
  int64_t rows, cols;
  /* alpha |u|^2 <= E |A u|^2 <= beta |u|^2, where the mean is over the random rows and draws. 0:
   * none is known. */
  double alpha, beta;
  double norm;       /* a bound on the spectral norm of this very operator; 0: none is known */
  skf_dtype dtype;   /* the narrowest that holds its entries; single precision for transforms */
  skf_memory memory; /* SKF_DEVICE if any part is there */
} skf_operator_info;

/* Set info->size first. */
SKF_API skf_status skf_operator_describe(skf_context *ctx, const skf_operator *op,
                                         skf_operator_info *info);

/* y = A x, or with `adjoint` y = A^H x. x and y share a dtype, and have any number of columns, any
 * layouts and any memory. The work is complete on return. */
SKF_API skf_status skf_operator_apply(skf_context *ctx, const skf_operator *op, int adjoint,
                                      const skf_matrix *x, skf_matrix *y);

#ifdef __cplusplus
}
#endif
#endif
