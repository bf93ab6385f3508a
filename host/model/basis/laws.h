/* Inputs' distributions, and the polynomials that are orthonormal under them. */
#ifndef SKF_MODEL_BASIS_LAWS_H
#define SKF_MODEL_BASIS_LAWS_H

#include <sketchfit/basis.h>

#include "common/basis_draw.h"
#include "core/context.h"

/* Validates a named input, and fills in a beta law's default range. The rest take such inputs. */
skf_status skf_read_law(skf_context *ctx, skf_input *input);

int skf_parameter_count(skf_law law);
int skf_most_degree(skf_law law);

/* With no factors yet. Its range allows for points that were rounded to single precision. */
skf_axis skf_axis_of(const skf_input *input);

skf_standard_law skf_standard_law_of(const skf_input *input);

/* The step from degree k to k + 1. A periodic input counts as uniform. */
skf_recurrence skf_recurrence_of(const skf_input *input, int k);

/* Derivatives of the factors are orthogonal too, once multiplied by the damping at x. Factor k's
 * then has this mean square. */
double skf_gradient_damping(const skf_input *input, const skf_axis *axis, double x);
double skf_gradient_energy(const skf_input *input, int k);

/* The arcsine law's density at t, relative to a bounded input's own. */
double skf_arcsine_density(const skf_standard_law *law, double t);

#endif
