/* A surrogate's report and plot. */
#ifndef CLI_SURROGATE_SHOW_H
#define CLI_SURROGATE_SHOW_H

#include <sketchfit/surrogate.h>

#include "io/failure.h"

/* Prints warnings too. `weights` names the column that was used, or is NULL. */
bool print_surrogate(const skf_surrogate_summary *summary, const char *weights, bool with_mass,
                     bool as_json, failure *why);

/* Both matrices are row-major float64, with a column for each output. */
bool plot_surrogate(const char *path, const skf_surrogate_summary *summary, skf_matrix observed,
                    skf_matrix left_out, failure *why);

#endif
