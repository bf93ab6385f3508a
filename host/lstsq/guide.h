/* Reduces a block in a single pass, with the factor of the rows before it as the preconditioner.
 *
 * With P that factor of [M T] and H the Gram matrix of the block times P^-1, the block's triangle
 * is chol(H) P. Its Gram matrix errs by about eps |H| P^H P. That is rounding at the level of QR
 * for the whole problem whenever |H| is modest, however ill conditioned the block or P may be. So
 * the triangle is only good for merging with the rows that P came from. */
#ifndef SKF_LSTSQ_GUIDE_H
#define SKF_LSTSQ_GUIDE_H

#include "lstsq/source.h"
#include "lstsq/triangle.h"

typedef struct {
  skf_matrix p;     /* a square work matrix on the host, as wide as [M T] */
  double *maxima;   /* of the triangle that it came from, whose scales it has */
  bool ready;       /* otherwise it must be aimed before it is used */
  double condition; /* of its part for M, with unit columns */
  double spent;     /* the traces of H so far: how far the rows have outgrown it */
  int64_t stride;   /* rows to try at once */
} skf_guide;

/* Whether a guide repays for a problem of this shape. */
static inline bool skf_suits_guide(int64_t unknowns, int64_t targets) {
  return targets <= skf_max(unknowns, 16);
}

/* Makes the guide from the rows seen so far. It stays unready if they are empty or out of range. */
skf_status skf_aim_guide(skf_engine *algebra, const skf_triangle *seen, skf_guide *guide);

/* Leaves `into` empty if the block is unlike the earlier rows, or has a bad entry. */
skf_status skf_reduce_guided(const skf_source *source, skf_guide *guide, const skf_rows *block,
                             skf_triangle *into);

#endif
