/* The public call: validates its arguments, picks the device and fills in the report. */
#include <inttypes.h>

#include "core/arguments.h"
#include "core/peers.h"
#include "jobs/lstsq_input.h"
#include "jobs/shared.h"
#include "lstsq/call.h"
#include "lstsq/check.h"

const char *skf_method_name(skf_method method) {
  static const char *const names[] = {"exact", "qr", "sketch", "sample", "lsmr"};
  return (unsigned)method <= SKF_METHOD_LSMR ? names[method] : "unknown";
}

static skf_status read_data(skf_context *ctx, skf_input *input, const skf_matrix *b,
                            const skf_lstsq_options *options, skf_rows *rows) {
  rows->lead = options->intercept ? SKF_LEAD_ONES : SKF_LEAD_NONE;
  skf_matrix *a = &rows->a;
  SKF_TRY(skf_read_input(ctx, input, a));
  if (input->kind == SKF_INPUT_OPERATOR && b) a->dtype = b->dtype;
  if ((!a->rows && !ctx->peers) || !skf_unknowns(rows))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "A is empty: it is %" PRId64 " x %" PRId64, a->rows,
                    a->cols);
  return skf_read_targets(ctx, b, options->weights, rows);
}

static skf_status read_problem(skf_context *ctx, skf_input *a, const skf_matrix *b,
                               const skf_lstsq_options *options, skf_problem *problem) {
  if ((unsigned)options->method > SKF_METHOD_LSMR)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%d is not an skf_method", (int)options->method);
  *problem =
      (skf_problem){.method = options->method == SKF_METHOD_QR ? SKF_METHOD_QR : SKF_METHOD_EXACT,
                    .seed = options->seed};
  return read_data(ctx, a, b, options, &problem->rows);
}

static skf_status answer(skf_engine *engine, const skf_input *a, const skf_problem *problem,
                         skf_approximation *approximation, bool check, double start, skf_matrix x,
                         skf_lstsq_report *report) {
  skf_context *ctx = engine->ctx;
  skf_outcome outcome = {0};
  skf_status status = SKF_OK;
  bool iterated = problem->method == SKF_METHOD_LSMR;
  if (iterated)
    status = skf_iterate_on_input(engine, a, problem, x, &outcome);
  else if (!approximation->forced_count)
    SKF_TRY(skf_try_iterating(engine, problem, x, &outcome, &iterated));
  int wasted_reads = iterated ? 0 : outcome.reads;
  if (iterated)
    approximation->excess = 0;
  else
    status = skf_solve_approximately(engine, problem, approximation, x, &outcome);
  if (!skf_has_answer(status) && status != SKF_NOT_CONVERGED) return status;
  outcome.reads += wasted_reads;
  report->seconds = skf_now() - start;
  int64_t rows = problem->shared_rows ? problem->shared_rows : problem->rows.a.rows;
  skf_report_outcome(engine, &outcome, rows, x.rows, report);
  report->method = approximation->count ? approximation->method : problem->method;
  if (iterated) report->method = SKF_METHOD_LSMR;
  report->count = approximation->count;
  report->excess = approximation->excess;
  if (!check || !skf_has_answer(status)) return status;

  skf_comparison comparison;
  skf_status checked = approximation->count
                           ? skf_check_approximation(ctx, problem, approximation, x, &comparison)
                           : skf_check_answer(ctx, problem, x, &outcome, &comparison);
  if (checked == SKF_OK || checked == SKF_CHECK_FAILED) {
    report->check_difference = comparison.difference;
    report->check_backward_error = comparison.backward_error;
    if (approximation->count) report->check_excess = comparison.excess;
  }
  return checked == SKF_OK ? status : checked;
}

static skf_status solve(skf_context *ctx, skf_input *a, const skf_matrix *b,
                        const skf_lstsq_options *given, const skf_matrix *given_x,
                        skf_lstsq_report *report) {
  double start = skf_now();
  skf_lstsq_options options;
  skf_problem problem;
  skf_matrix x;
  skf_engine *engine;
  SKF_TRY(skf_read_options(ctx, "skf_lstsq_options", given, &options, sizeof options));
  skf_approximation approximation;
  SKF_TRY(read_problem(ctx, a, b, &options, &problem));
  SKF_TRY(skf_read_approximation(ctx, &options, &approximation));
  SKF_TRY(skf_read_outputs(ctx, &options, given_x, &problem, &x));
  bool iterate;
  SKF_TRY(skf_choose_iteration(ctx, a, &options, &iterate));
  if (iterate) problem.method = SKF_METHOD_LSMR;
  SKF_TRY(skf_engine_for_solve(ctx, a, &problem, problem.rows.a.rows, x, &engine));
  if (ctx->peers) SKF_TRY(skf_join_problem(ctx, &options, &approximation, &problem));
  skf_status status = answer(engine, a, &problem, &approximation, options.check, start, x, report);
  return ctx->peers ? skf_share_answer(ctx, &options, &problem, x, status, report) : status;
}

static skf_status call(skf_context *ctx, skf_input *a, const skf_matrix *b,
                       const skf_lstsq_options *options, skf_matrix *x, skf_lstsq_report *report) {
  SKF_TRY(skf_collective_begin(ctx));
  skf_status sized = skf_check_size(ctx, "skf_lstsq_report", report);
  if (sized != SKF_OK) return skf_collective_end(ctx, sized);
  skf_lstsq_report filled = skf_empty_report();
  SKF_RETRY(ctx, filled.status, solve(ctx, a, b, options, x, &filled));
  filled.status = skf_collective_end(ctx, filled.status);
  skf_write_report(&filled, sizeof filled, report);
  return filled.status;
}

skf_status skf_lstsq(skf_context *ctx, const skf_matrix *a, const skf_matrix *b,
                     const skf_lstsq_options *options, skf_matrix *x, skf_lstsq_report *report) {
  return call(ctx, &(skf_input){.dense = a}, b, options, x, report);
}

skf_status skf_lstsq_sparse(skf_context *ctx, const skf_csr *a, const skf_matrix *b,
                            const skf_lstsq_options *options, skf_matrix *x,
                            skf_lstsq_report *report) {
  return call(ctx, &(skf_input){SKF_INPUT_SPARSE, .csr = a}, b, options, x, report);
}

skf_status skf_lstsq_operator(skf_context *ctx, const skf_operator *a, const skf_matrix *b,
                              const skf_lstsq_options *options,
                              const skf_iterative_options *iterative, skf_matrix *x,
                              skf_lstsq_report *report) {
  skf_input input = {SKF_INPUT_OPERATOR, .op = a, .iterative = iterative};
  return call(ctx, &input, b, options, x, report);
}
