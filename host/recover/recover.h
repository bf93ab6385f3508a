/* Recovery inside an open call. */
#ifndef SKF_RECOVER_RECOVER_H
#define SKF_RECOVER_RECOVER_H

#include <sketchfit/recover.h>

#include "operator/map.h"

/* skf_recover for a map that is open in a work dtype. The model and options are whole structs, and
 * are validated here. b and x have any dtype, layout and memory; b's sets the default tolerance. It
 * fills in all of the report but the status, device and time, and rewinds its scratch.
 * SKF_NOT_CONVERGED comes with the best x found. */
skf_status skf_recover_with_map(const skf_map *map, skf_matrix b, const skf_model *model,
                                const skf_recover_options *options, skf_matrix x,
                                skf_recover_report *report);

#endif
