/* The exact Gram matrix of a sparse source (see common/sparse_rows.h), which answers for its rows:
 * nothing that follows reads them again. The sources here satisfy skf_follows_entries. */
#ifndef SKF_LSTSQ_SPARSE_GRAM_H
#define SKF_LSTSQ_SPARSE_GRAM_H

#include "common/extended.h"
#include "lstsq/sparse_source.h"

/* In host scratch, for the scaled [M T] with any ridge rows. */
typedef struct {
  skf_source *source;
  const double *scale;
  skf_cell *cells;
  double *units;             /* with which the cells were summed */
  skf_extended_matrix sums;  /* [M^H M, M^H T] */
  skf_extended *target_sums; /* the diagonal of T^H T */
  int64_t used_rows;         /* as in skf_pass */
} skf_exact_gram;

/* Reads a surveyed source once. `scale` is as in skf_pass. */
skf_status skf_sum_exact_gram(skf_source *source, const double *scale, skf_exact_gram *gram);

/* Writes `sums` afresh, after a factorisation has overwritten them. */
void skf_restore_sums(const skf_exact_gram *gram);

/* The largest change that the fixed point can have made in a column, relative to its length. */
double skf_fixed_point_error(const skf_exact_gram *gram);

/* The gradient and squares of skf_pass, each rounded only once. x has a column for each target. */
skf_status skf_exact_gradient(const skf_exact_gram *gram, skf_matrix x, skf_matrix gradient,
                              double *squares);

/* Runs an SKF_PASS_GRADIENT that way. */
skf_status skf_sparse_gradient_pass(skf_source *source, const skf_pass *pass);

#endif
