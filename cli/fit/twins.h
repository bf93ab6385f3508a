/* Levels that are nearly the same are usually one level, typed in two ways. */
#ifndef CLI_FIT_TWINS_H
#define CLI_FIT_TWINS_H

#include <sketchfit/regression.h>

#include "io/failure.h"

/* Refuses Male beside male, or 2 beside 2.0. Letter case tells short codes apart, as in Aa and aa,
 * so those get only a warning. */
bool check_for_twins(const skf_column *c, failure *why);

#endif
