/* The planner inside an open call. */
#ifndef SKF_JOBS_PLAN_H
#define SKF_JOBS_PLAN_H

#include <sketchfit/plan.h>

#include "core/context.h"

/* skf_plan_counts, for structs of this library's sizes. It validates their values. */
skf_status skf_count_samples(skf_context *ctx, const skf_model *model,
                             const skf_plan_options *options, skf_plan *plan);

/* The logarithm of n choose k. */
double skf_log_binomial(double n, double k);

/* Copies a caller's model and options, and checks the size of its plan. */
skf_status skf_read_plan_arguments(skf_context *ctx, const skf_model *given_model, skf_model *model,
                                   const skf_plan_options *given_options, skf_plan_options *options,
                                   const skf_plan *plan);

#endif
