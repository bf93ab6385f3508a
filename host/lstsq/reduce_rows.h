/* Reduces the rows of a source to one triangle, in one read. No Gram matrix is summed across
 * blocks, so the result has QR's accuracy. */
#ifndef SKF_LSTSQ_REDUCE_ROWS_H
#define SKF_LSTSQ_REDUCE_ROWS_H

#include "lstsq/guide.h"

/* Rows that the result is certain to be merged with, which make the reduction much faster. */
typedef struct {
  const skf_triangle *levels; /* SKF_MOST_LEVELS of them */
  skf_guide *guide; /* it may hold some of the rows, before and after; a failure spoils it */
} skf_history;

/* Reads only this process's rows, and is never collective. `whole` is new scratch of the algebra
 * engine's, and is left empty if it gets no rows. Blocks are factored by Householder reflections,
 * or else by Cholesky QR, which is faster while they are resident. `history` may be NULL. */
skf_status skf_reduce_rows(skf_source *source, bool householder, const skf_history *history,
                           skf_triangle *whole);

/* The backward error of a triangle that was made so. */
double skf_reflection_error(const skf_triangle *triangle);

#endif
