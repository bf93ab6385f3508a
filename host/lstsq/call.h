/* What the public solves share: their views and options going in, and their report coming out. */
#ifndef SKF_LSTSQ_CALL_H
#define SKF_LSTSQ_CALL_H

#include "lstsq/input.h"
#include "lstsq/solve.h"

/* Validates B and the weights, which may be NULL, against rows->a, and sets them. */
skf_status skf_read_targets(skf_context *ctx, const skf_matrix *b, const skf_matrix *weights,
                            skf_rows *rows);

/* Validates X, the ridge and the outputs for the shape of problem->rows, and sets them. */
skf_status skf_read_outputs(skf_context *ctx, const skf_lstsq_options *options,
                            const skf_matrix *given_x, skf_problem *problem, skf_matrix *x);

/* skf_engine_for_views for a problem of this shape with so many rows. Any view may be absent. */
skf_status skf_engine_for_problem(skf_context *ctx, const skf_problem *problem, int64_t rows,
                                  skf_matrix x, skf_engine **engine);

/* The same for any kind of A. It sets problem->sparse. */
skf_status skf_engine_for_solve(skf_context *ctx, skf_input *a, skf_problem *problem, int64_t rows,
                                skf_matrix x, skf_engine **engine);

/* Every number that may go unmeasured is NaN. */
skf_lstsq_report skf_empty_report(void);

/* Sets what follows from the outcome and the engine. */
void skf_report_outcome(const skf_engine *engine, const skf_outcome *outcome, int64_t rows,
                        int64_t cols, skf_lstsq_report *report);

#endif
