/* Whole reads of a row source: sums, and the survey that finds bad entries and extreme columns. */
#ifndef SKF_LSTSQ_PASSES_H
#define SKF_LSTSQ_PASSES_H

#include "lstsq/source.h"

/* Runs a pass, of which the caller gives the kind, scale, preconditioner, x and outputs.
 * `used_rows` may be NULL. A shared source takes only SKF_PASS_GRADIENT. */
skf_status skf_run_pass(skf_source *source, skf_pass pass);

/* Keeps ranks that round differently on one route. It does nothing unless the source is shared. */
skf_status skf_follow_first_rank(const skf_source *source, const char *question, bool *answer);

/* Whether a column with this sum of squares can be used unscaled, far from overflow and underflow.
 */
bool skf_squares_in_range(double squares);

/* The power of two that brings a column with this largest entry in range; 1 if it already is. */
double skf_scale_for(double maximum);

/* Finds the maxima of one block's columns, or fails naming its first bad entry. */
skf_status skf_inspect_block(const skf_source *source, const skf_rows *block, double *maxima,
                             int64_t *used_rows);

/* The columns of [M T], as far as they are known. */
typedef struct {
  double *scale; /* what passes multiply each by */
  double *dead;  /* 1 for a column of zeros, otherwise 0 */
  bool rescaled; /* some scale is not 1 */
  bool surveyed;
} skf_columns;

/* Unscaled, with nothing known. */
skf_status skf_open_columns(const skf_source *source, skf_columns *columns);

/* Fails because no scaling of the columns keeps the weighted entries in range. */
skf_status skf_reject_range(const skf_source *source);

/* Sets the scales and the dead columns from the maxima of all rows. */
skf_status skf_adopt_maxima(const skf_source *source, const double *maxima, skf_columns *columns);

/* Does that in one read, or fails naming the first bad entry. */
skf_status skf_survey(skf_source *source, skf_columns *columns);

/* The `scale` argument for a back end. */
static inline const double *skf_pass_scale(const skf_columns *columns) {
  return columns->rescaled ? columns->scale : NULL;
}

#endif
