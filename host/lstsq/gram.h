/* Shifted Cholesky QR: from the Gram matrix of M P^-1 to a factor of M. */
#ifndef SKF_LSTSQ_GRAM_H
#define SKF_LSTSQ_GRAM_H

#include "lstsq/factor.h"
#include "lstsq/source.h"

typedef struct {
  bool preconditioned;
  skf_matrix p;    /* for the pass; after skf_factor_gram, in the factor's units, so that r = c p */
  skf_matrix h;    /* from the pass; after skf_factor_gram, with a unit diagonal */
  double *squares; /* the diagonal that the pass gave */
  double *lengths; /* its roots, by which h was scaled and the gradient must be */
  skf_matrix c;    /* c^H c = h + shift I */
  double shift, norm, inverse_norm; /* the norms are those of c */
  /* The largest ratio of a column's length in P to that in the factor, which is less accurate by
   * as much. */
  double growth;
} skf_gram;

/* Not yet preconditioned. The matrices lie in the factor's engine. */
skf_status skf_open_gram(const skf_factor *factor, skf_gram *gram);

/* Runs a pass that fills `h` and `squares`; the caller gives the rest of `pass`. */
skf_status skf_gram_pass(skf_source *source, skf_gram *gram, skf_pass pass);

/* Sets the factor's r and lengths, given finite squares and its dead columns. Cholesky is shifted
 * only if h is singular to working precision. */
skf_status skf_factor_gram(skf_gram *gram, skf_factor *factor);

/* The error in h: rounding and the shift. */
double skf_gram_noise(const skf_gram *gram);

/* Makes the factor the next pass's preconditioner. */
skf_status skf_precondition(skf_gram *gram, const skf_factor *factor);

/* Factors a rereadable source that has no targets, by up to three passes, until one's c is
 * unshifted with a condition number below `limit`. Columns whose squares sum to 0 count as dead.
 * Clears *usable, leaving no factor, if others are out of range. Adds to *reads. */
skf_status skf_cholesky_qr(skf_source *source, const double *scale, double limit,
                           skf_factor *factor, bool *usable, int *reads);

/* The same in one unscaled pass, which is usable only if it meets the limit. */
skf_status skf_plain_cholesky(skf_source *source, double limit, skf_factor *factor, bool *usable);

/* The limit with which that is as accurate as Householder QR. */
#define SKF_ACCURATE_CONDITION 8.0

#endif
