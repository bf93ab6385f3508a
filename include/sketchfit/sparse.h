/* Sparse matrices in compressed rows (CSR): solves, scores and sketches, as for dense ones. */
#ifndef SKETCHFIT_SPARSE_H
#define SKETCHFIT_SPARSE_H

#include <sketchfit/lstsq.h>
#include <sketchfit/operator.h>
#include <sketchfit/plan.h>
#include <sketchfit/scores.h>
#include <sketchfit/sketch.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { SKF_INDEX32 = 0, SKF_INDEX64 = 1 } skf_index_type;

/* A view of arrays that the caller owns. Row i has the entries from offsets[i] - base up to, but
 * not including, offsets[i + 1] - base. Entry p has the value values[p], in column columns[p] -
 * base.
 *
 * A row's columns may come in any order, and repeated ones are added; both cost a sorted copy.
 * Every call checks the indices, and refuses bad ones with their place, counted from 0. */
typedef struct {
  const void *offsets; /* rows + 1 signed integers, from base to entries + base */
  const void *columns; /* `entries` signed integers */
  const void *values;  /* `entries` of `dtype` */
  int64_t rows, cols, entries;
  skf_dtype dtype;
  skf_index_type index_type; /* of both offsets and columns */
  skf_memory memory;         /* of all three arrays */
  int32_t base;              /* 0, or 1 for indices as Fortran counts them */
} skf_csr;

/* While its shorter side is at most this long, a sparse matrix is factored. */
enum { SKF_SPARSE_MOST_FACTORED = 4096 };

/* skf_lstsq for a sparse A and dense B, with the same options, accuracy and rank rule. Without
 * standard errors, the CPU may iterate first, and `reads` counts those products. If that proves
 * full rank and reaches the same accuracy, the report gives the method lsmr, and as the condition
 * an upper bound, which for a wide A is unscaled. Beyond SKF_SPARSE_MOST_FACTORED, or with
 * SKF_METHOD_LSMR, it is skf_lstsq_operator of iterative.h with the default tolerance, and standard
 * errors and the check are refused. */
SKF_API skf_status skf_lstsq_sparse(skf_context *ctx, const skf_csr *a, const skf_matrix *b,
                                    const skf_lstsq_options *options, skf_matrix *x,
                                    skf_lstsq_report *report);

/* skf_scores for a sparse A. Leverage is refused beyond SKF_SPARSE_MOST_FACTORED. */
SKF_API skf_status skf_scores_sparse(skf_context *ctx, const skf_csr *a,
                                     const skf_scores_options *options, skf_matrix *scores,
                                     skf_scores_report *report);

/* skf_sketch_apply for a sparse A, with the same S. SA is dense. */
SKF_API skf_status skf_sketch_apply_sparse(skf_context *ctx, const skf_sketch *sketch,
                                           const skf_csr *a, const skf_sketch_options *options,
                                           skf_matrix *sa);

/* skf_measure_draws for a sparse A of at most SKF_SPARSE_MOST_FACTORED columns. */
SKF_API skf_status skf_measure_draws_sparse(skf_context *ctx, const skf_csr *a, int orthonormal,
                                            const skf_design *design, int64_t count,
                                            const skf_row_lists *lists, skf_distortion *results);

/* A as an operator, which gives its products and those of its adjoint. */
SKF_API skf_status skf_operator_sparse(skf_context *ctx, const skf_csr *a, skf_operator **op);

#ifdef __cplusplus
}
#endif
#endif
