/* The sketch of a whole row source. */
#ifndef SKF_JOBS_SKETCH_H
#define SKF_JOBS_SKETCH_H

#include "draw/sketch.h"
#include "lstsq/source.h"

/* to = S [M T], in one read, summed over the ranks if the source is shared. `to` is a work matrix
 * of the source's engine, sketch.rows x (unknowns + targets), with no gaps. `scale` is as in
 * skf_pass, or NULL. Nothing is checked: bad entries, negative weights and overflow make `to`
 * non-finite, and skf_survey then names the entry or finds a scale. */
skf_status skf_sketch_source(skf_source *source, skf_sketch sketch, const double *scale,
                             skf_matrix to);

#endif
