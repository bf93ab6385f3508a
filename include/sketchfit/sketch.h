/* Sketches: random matrices S with few rows, for which |S y| is close to |y|. */
#ifndef SKETCHFIT_SKETCH_H
#define SKETCHFIT_SKETCH_H

#include <sketchfit/design.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  SKF_SKETCH_SPARSE_SIGN = 0, /* each column has `nonzeros` entries of +-1 / sqrt(nonzeros) */
  SKF_SKETCH_GAUSSIAN = 1,    /* independent normal entries of variance 1 / rows */
  SKF_SKETCH_SAMPLE = 2       /* row k picks the k-th row that `design` draws, times sqrt(w) */
} skf_sketch_kind;

/* These fields fix S, which is real and never stored. It is the same for every dtype, layout, width
 * and device. */
typedef struct {
  uint64_t size; /* sizeof(skf_sketch) */
  uint64_t seed;
  /* From 1 to 2^31 - 1. A sample needs at least skf_sample_capacity; spare rows are zero. */
  int64_t rows;
  int64_t nonzeros;         /* sparse sign only: at most `rows`; default 8, or `rows` if less */
  const skf_design *design; /* samples only */
  skf_sketch_kind kind;
  int32_t reserved; /* 0 */
} skf_sketch;

/* For a matrix that comes as blocks of rows, in any order. */
typedef struct {
  uint64_t size;     /* sizeof(skf_sketch_options) */
  int64_t first_row; /* of this block in the whole matrix */
  /* Of the whole matrix; default first_row + A's rows. A design must keep within it. */
  int64_t total_rows;
  int32_t accumulate; /* nonzero: add to SA */
  int32_t reserved;   /* 0 */
} skf_sketch_options;

/* SA = S A, in one read of A. SA is sketch->rows x A's columns, in A's dtype, and may not overlap
 * A; each has its own layout and memory. Sums are in double precision, and a rerun gives the same
 * bits. NaN or infinity in a row that S uses is an error, which names its place in the whole
 * matrix; with `accumulate`, SA is then unchanged. The work is ordered after the context's stream,
 * and is complete on return. options may be NULL. */
SKF_API skf_status skf_sketch_apply(skf_context *ctx, const skf_sketch *sketch, const skf_matrix *a,
                                    const skf_sketch_options *options, skf_matrix *sa);

/* Sets the rows and nonzeros of a sparse sign or Gaussian sketch, so that minimising |S (A x - b)|
 * over `unknowns` gives a squared residual within 1 + epsilon of the best, failing with probability
 * about `failure` or less. Zeros mean 0.1 and 0.05. */
SKF_API skf_status skf_sketch_plan(skf_context *ctx, int64_t unknowns, double epsilon,
                                   double failure, skf_sketch *sketch);

/* "sparse", "gaussian" or "sample". */
SKF_API const char *skf_sketch_kind_name(skf_sketch_kind kind);

#ifdef __cplusplus
}
#endif
#endif
