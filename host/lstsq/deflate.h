/* Makes a nearly singular triangle safe to use as a preconditioner. */
#ifndef SKF_LSTSQ_DEFLATE_H
#define SKF_LSTSQ_DEFLATE_H

#include "core/context.h"

/* Where p, with unit columns and a positive diagonal, has a diagonal entry at the level of
 * rounding, that column of M p^-1 is noise of unknown size, and the rest of p's row would carry it
 * into every later column. Such a row is rotated into the rows below, leaving only its diagonal. */
skf_status skf_deflate(skf_context *ctx, skf_matrix p);

#endif
