/* The public call: validates its arguments, picks the device and fills in the report. */
#include <inttypes.h>
#include <math.h>

#include "core/arguments.h"
#include "core/peers.h"
#include "jobs/shared.h"
#include "lstsq/check.h"

const char *skf_method_name(skf_method method) {
  static const char *const names[] = {"exact", "qr", "sketch", "sample", "lsmr"};
  return (unsigned)method <= SKF_METHOD_LSMR ? names[method] : "unknown";
}

static skf_status read_data(skf_context *ctx, const skf_matrix *a, const skf_matrix *b,
                            const skf_lstsq_options *options, skf_rows *rows) {
  rows->lead = options->intercept ? SKF_LEAD_ONES : SKF_LEAD_NONE;
  SKF_TRY(skf_read_view(ctx, "A", a, &rows->a));
  SKF_TRY(skf_read_view(ctx, "B", b, &rows->b));
  if ((!a->rows && !ctx->peers) || !skf_unknowns(rows))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "A is empty: it is %" PRId64 " x %" PRId64, a->rows,
                    a->cols);
  if (b->rows != a->rows)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "A has %" PRId64 " rows, but B has %" PRId64,
                    a->rows, b->rows);
  if (!b->cols) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "B is empty: it has no columns");
  SKF_TRY(skf_check_shape(ctx, "B", rows->b, a->rows, b->cols, a->dtype));
  if (!options->weights) return SKF_OK;
  SKF_TRY(skf_read_view(ctx, "weights", options->weights, &rows->weights));
  return skf_check_shape(ctx, "weights", rows->weights, a->rows, 1, skf_real_dtype(a->dtype));
}

static skf_status read_problem(skf_context *ctx, const skf_matrix *a, const skf_matrix *b,
                               const skf_lstsq_options *options, skf_problem *problem) {
  if ((unsigned)options->method > SKF_METHOD_SAMPLE)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%d is not an skf_method", (int)options->method);
  if (!(options->ridge >= 0) || isinf(options->ridge))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "ridge is %g, but must be finite and not negative",
                    options->ridge);
  *problem =
      (skf_problem){.ridge = options->ridge,
                    .method = options->method == SKF_METHOD_QR ? SKF_METHOD_QR : SKF_METHOD_EXACT,
                    .seed = options->seed,
                    .residual_norms = options->residual_norms,
                    .error_estimates = options->error_estimates};
  SKF_TRY(read_data(ctx, a, b, options, &problem->rows));
  if (!options->standard_errors) return SKF_OK;
  SKF_TRY(
      skf_read_view(ctx, "standard_errors", options->standard_errors, &problem->standard_errors));
  return skf_check_shape(ctx, "standard_errors", problem->standard_errors,
                         skf_unknowns(&problem->rows), b->cols, skf_real_dtype(a->dtype));
}

static skf_status choose_engine(skf_context *ctx, const skf_problem *problem, skf_matrix x,
                                skf_engine **engine) {
  enum { INPUTS = 3, VIEWS = 5 };
  const char *names[VIEWS] = {"A", "B", "weights", "X", "standard_errors"};
  const skf_rows *rows = &problem->rows;
  const skf_matrix views[VIEWS] = {rows->a, rows->b, rows->weights, x, problem->standard_errors};
  double entries = (double)rows->a.rows * (double)x.rows, parts = skf_parts(x.dtype);
  double flops = parts * parts * entries * (double)(skf_min(rows->a.rows, x.rows) + 4 * x.cols);
  double bytes = (double)rows->a.rows * (double)skf_width(rows) * (double)skf_entry_bytes(x.dtype);
  return skf_engine_for_views(ctx, names, views, INPUTS, VIEWS, flops, bytes, engine);
}

static skf_status answer(skf_engine *engine, const skf_problem *problem,
                         skf_approximation *approximation, bool check, double start, skf_matrix x,
                         skf_lstsq_report *report) {
  skf_context *ctx = engine->ctx;
  skf_outcome outcome;
  skf_status status = skf_solve_approximately(engine, problem, approximation, x, &outcome);
  if (!skf_has_answer(status) && status != SKF_NOT_CONVERGED) return status;
  report->seconds = skf_now() - start;
  report->rows = problem->shared_rows ? problem->shared_rows : problem->rows.a.rows;
  report->cols = x.rows;
  report->rank = outcome.rank;
  report->residual_df = skf_max(outcome.used_rows - outcome.rank, 0);
  report->condition = outcome.condition;
  report->residual_norm = outcome.residual_norm;
  report->error_estimate = outcome.error_estimate;
  report->method = approximation->count ? approximation->method : problem->method;
  report->count = approximation->count;
  report->excess = approximation->excess;
  report->device = engine == &ctx->cpu ? SKF_DEVICE_CPU : SKF_DEVICE_CUDA;
  report->device_index = engine == &ctx->cpu ? 0 : ctx->options.device_index;
  report->reads = outcome.reads;
  report->minimum_norm = outcome.minimum_norm;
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

static skf_status solve(skf_context *ctx, const skf_matrix *a, const skf_matrix *b,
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
  SKF_TRY(skf_read_view(ctx, "X", given_x, &x));
  SKF_TRY(skf_check_shape(ctx, "X", x, skf_unknowns(&problem.rows), b->cols, a->dtype));
  SKF_TRY(choose_engine(ctx, &problem, x, &engine));
  if (ctx->peers) SKF_TRY(skf_join_problem(ctx, &options, &approximation, &problem));
  skf_status status = answer(engine, &problem, &approximation, options.check, start, x, report);
  return ctx->peers ? skf_share_answer(ctx, &options, &problem, x, status, report) : status;
}

skf_status skf_lstsq(skf_context *ctx, const skf_matrix *a, const skf_matrix *b,
                     const skf_lstsq_options *options, skf_matrix *x, skf_lstsq_report *report) {
  SKF_TRY(skf_collective_begin(ctx));
  skf_status sized = skf_check_size(ctx, "skf_lstsq_report", report);
  if (sized != SKF_OK) return skf_collective_end(ctx, sized);
  skf_lstsq_report filled = {.condition = NAN,
                             .residual_norm = NAN,
                             .error_estimate = NAN,
                             .excess = NAN,
                             .check_excess = NAN,
                             .check_difference = NAN,
                             .check_backward_error = NAN};
  filled.status = skf_collective_end(ctx, solve(ctx, a, b, options, x, &filled));
  skf_write_report(&filled, sizeof filled, report);
  return filled.status;
}
