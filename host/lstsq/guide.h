/* Reduces blocks in a single pass each, with the factor of the rows before them as a guide.
 *
 * With P that factor of [M T] and H the Gram matrix of the blocks times P^-1, their triangle is
 * chol(H) P. Its Gram matrix errs by about eps |H| P^H P. That is rounding at the level of QR for
 * the whole problem whenever |H| is modest, however ill conditioned the blocks or P may be. So the
 * triangle is only good for merging with the rows that P came from.
 *
 * If M is well conditioned, P is "plain": it only scales the columns and takes the fit out of T,
 * which halves the work. */
#ifndef SKF_LSTSQ_GUIDE_H
#define SKF_LSTSQ_GUIDE_H

#include "lstsq/source.h"
#include "lstsq/triangle.h"

/* In host memory. */
typedef struct {
  double *maxima;  /* of the triangle that it came from, whose scales it has */
  skf_matrix p, h; /* square work matrices as wide as [M T] */
  int64_t unknowns;
  int64_t blocks, used_rows; /* whose sums are in h, and in no triangle yet */
  bool ready;                /* otherwise it must be aimed before it takes more */
  bool plain;
  double most_gain; /* that a block may have on the diagonal of H */
  double coupling;  /* |H| of the rows that P came from */
  double spent;     /* the trace of H since it was aimed: how far the rows have outgrown it */
  int64_t stride;   /* rows to try at once */
} skf_guide;

/* Whether a guide repays for a problem of this shape. */
static inline bool skf_suits_guide(int64_t unknowns, int64_t targets) {
  return targets <= skf_max(unknowns, 16);
}

/* An empty guide in `room`, which starts at its maxima and holds skf_guide_bytes. */
double skf_guide_bytes(int64_t unknowns, int64_t targets, skf_dtype dtype);
skf_guide skf_place_guide(double *room, int64_t unknowns, int64_t targets, skf_dtype dtype);

/* The same in scratch. */
skf_status skf_open_guide(const skf_source *source, skf_guide *guide);

/* Between guides of one shape. */
void skf_copy_guide(const skf_guide *from, skf_guide *to);

/* Makes a guide with no blocks from the rows seen so far, which it spoils. It stays unready if they
 * are empty or out of range. `dtype` is the data's. */
skf_status skf_aim_guide(skf_engine *algebra, skf_triangle *seen, skf_dtype dtype,
                         skf_guide *guide);

/* Adds a block to the sums, unless it is unlike the earlier rows or has a bad entry. */
skf_status skf_sum_guided(const skf_source *source, skf_guide *guide, const skf_rows *block,
                          bool *taken);

/* Whether the sums should be emptied before they take another block. */
bool skf_guide_is_full(const skf_guide *guide);

/* Merges the guide's blocks, if it has any, into a triangle in any memory. They stay in it too. */
skf_status skf_merge_guided(skf_engine *algebra, const skf_guide *guide, skf_triangle *into);

#endif
