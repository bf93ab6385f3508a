/* The triangle of resident rows at the ladder's speed: a pilot sample, then a single pass.
 *
 * The ladder itself will not do for a part of a problem. It may cut a rank that the whole has, and
 * its rounding follows the part's own solution, which can be far longer than the whole's. */
#ifndef SKF_LSTSQ_ONE_PASS_H
#define SKF_LSTSQ_ONE_PASS_H

#include "lstsq/source.h"
#include "lstsq/triangle.h"

/* Opens `whole` as skf_reduce_rows does, and fills it only if that is as accurate as Householder
 * QR. A pass that was made in vain counts in source->spare_reads. It names no bad entry. */
skf_status skf_reduce_in_one_pass(skf_source *source, skf_triangle *whole);

#endif
