/* The iteration that reconstructs an image. */
#ifndef SKF_RECOVER_IMAGE_SOLVE_H
#define SKF_RECOVER_IMAGE_SOLVE_H

#include "recover/image/problem.h"

/* Finds the unknown x and the start A^H b, in scratch and at the problem's scale. The options have
 * their defaults filled in, but for penalty and taps. SKF_NOT_CONVERGED comes with both, and with
 * the report's iterations, taps, penalty, change and residual. */
skf_status skf_solve_image(const skf_image_problem *p, const skf_image_options *options,
                           skf_matrix *x, skf_matrix *start, skf_image_report *report);

#endif
