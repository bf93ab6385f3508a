#include "jobs/lstsq_input.h"

#include "operator/operator.h"

skf_status skf_choose_iteration(skf_context *ctx, const skf_input *input,
                                const skf_lstsq_options *options, bool *iterate) {
  bool asked = options->method == SKF_METHOD_LSMR || input->kind == SKF_INPUT_OPERATOR;
  *iterate = asked || skf_too_large_to_factor(input);
  if (!*iterate) return SKF_OK;
  if (input->kind == SKF_INPUT_DENSE)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the method lsmr is for a sparse A or an operator");
  /* A sketch or sample may always be replaced by a better answer, unless its count is fixed. */
  const char *unmet = options->standard_errors           ? "a standard error"
                      : options->check                   ? "the check"
                      : options->method == SKF_METHOD_QR ? "the method qr"
                      : options->count                   ? "a draw of a fixed count"
                                                         : NULL;
  if (!unmet) return SKF_OK;
  if (!asked) return skf_refuse_unfactored(ctx, input, unmet);
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s needs a factor, which LSMR does not form", unmet);
}

/* Replaces the message by one with the bad entry's place, if there is such an entry. */
static skf_status name_bad_entry(skf_engine *engine, const skf_problem *problem) {
  skf_matrix_source rows;
  skf_columns columns;
  SKF_TRY(skf_open_rows(engine, problem->rows, problem->sparse, engine->ctx->tuning.budget, &rows));
  SKF_TRY(skf_open_columns(&rows.source, &columns));
  SKF_TRY(skf_survey(&rows.source, &columns));
  return SKF_NON_FINITE;
}

skf_status skf_iterate_on_input(skf_engine *engine, const skf_input *input,
                                const skf_problem *problem, skf_matrix x, skf_outcome *outcome) {
  skf_iterative_options options;
  SKF_TRY(skf_read_iterative(engine->ctx, input->iterative, x.dtype, &options));
  if (!problem->sparse)
    return skf_solve_iteratively(engine, input->op, problem, &options, x, outcome);
  skf_operator *op = NULL;
  skf_status status = skf_make_sparse(engine->ctx, &problem->sparse->csr, &op);
  if (status == SKF_OK) status = skf_solve_iteratively(engine, op, problem, &options, x, outcome);
  skf_operator_destroy(op);
  return status == SKF_NON_FINITE ? name_bad_entry(engine, problem) : status;
}

/* How many iterations take as long as factoring, from times in nanoseconds on two cores. */
static double iterations_to_factor(const skf_problem *problem) {
  const double least_time = 1e6, cached_cells = 1.5e6;
  const skf_csr *a = &problem->sparse->csr;
  double parts = (double)skf_parts(a->dtype), entries = (double)a->entries;
  double side = (double)skf_min(a->rows, a->cols), length = (double)skf_max(a->rows, a->cols);
  double pairs = a->rows >= a->cols ? (double)problem->sparse->structure.pairs
                                    : entries * (entries / length + 1);
  double products = parts * (pairs / 2 + 2 * entries);
  double summing = fmin(products * (side * side * parts > cached_cells ? 3.5 : 1.2),
                        parts * parts * length * side * (side + 128) / 80);
  double factoring = summing + parts * side * side * (25 + parts * side / 200);
  double iteration = 0.7 * parts * entries + 2 * length + 8 * side + 3000;
  return factoring < least_time ? 0 : factoring / iteration;
}

skf_status skf_try_iterating(skf_engine *engine, const skf_problem *problem, skf_matrix x,
                             skf_outcome *outcome, bool *solved) {
  skf_context *ctx = engine->ctx;
  *solved = false;
  if (!problem->sparse || engine != &ctx->cpu || problem->method != SKF_METHOD_EXACT ||
      problem->standard_errors.data)
    return SKF_OK;
  double iterations = fmax(iterations_to_factor(problem), ctx->tuning.trial_iterations);
  if (iterations == 0) return SKF_OK;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_operator *op = NULL;
  skf_status status = skf_make_sparse(ctx, &problem->sparse->csr, &op);
  if (status == SKF_OK) status = skf_attempt_iteration(engine, op, problem, iterations, x, outcome);
  skf_operator_destroy(op);
  skf_scratch_rewind(ctx, mark);
  /* Whatever stood in its way, the factorisation gets past it or names it. */
  *solved = status == SKF_OK;
  ctx->message[0] = 0;
  return skf_poll(ctx);
}
