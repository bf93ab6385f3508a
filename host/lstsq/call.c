#include "lstsq/call.h"

#include <inttypes.h>
#include <math.h>

#include "core/arguments.h"

skf_status skf_read_targets(skf_context *ctx, const skf_matrix *b, const skf_matrix *weights,
                            skf_rows *rows) {
  skf_matrix a = rows->a;
  SKF_TRY(skf_read_view(ctx, "B", b, &rows->b));
  if (b->rows != a.rows)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "A has %" PRId64 " rows, but B has %" PRId64, a.rows,
                    b->rows);
  if (!b->cols) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "B is empty: it has no columns");
  SKF_TRY(skf_check_shape(ctx, "B", rows->b, a.rows, b->cols, a.dtype));
  if (!weights) return SKF_OK;
  SKF_TRY(skf_read_view(ctx, "weights", weights, &rows->weights));
  return skf_check_shape(ctx, "weights", rows->weights, a.rows, 1, skf_real_dtype(a.dtype));
}

skf_status skf_read_outputs(skf_context *ctx, const skf_lstsq_options *options,
                            const skf_matrix *given_x, skf_problem *problem, skf_matrix *x) {
  if (!(options->ridge >= 0) || isinf(options->ridge))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "ridge is %g, but must be finite and not negative",
                    options->ridge);
  problem->ridge = options->ridge;
  problem->residual_norms = options->residual_norms;
  problem->error_estimates = options->error_estimates;
  skf_matrix b = problem->rows.b;
  int64_t unknowns = skf_unknowns(&problem->rows);
  SKF_TRY(skf_read_view(ctx, "X", given_x, x));
  SKF_TRY(skf_check_shape(ctx, "X", *x, unknowns, b.cols, b.dtype));
  if (!options->standard_errors) return SKF_OK;
  SKF_TRY(
      skf_read_view(ctx, "standard_errors", options->standard_errors, &problem->standard_errors));
  return skf_check_shape(ctx, "standard_errors", problem->standard_errors, unknowns, b.cols,
                         skf_real_dtype(b.dtype));
}

skf_status skf_engine_for_solve(skf_context *ctx, skf_input *a, skf_problem *problem, int64_t rows,
                                skf_matrix x, skf_engine **engine) {
  enum { INPUTS = 3, VIEWS = 5 };
  const char *names[VIEWS] = {"A", "B", "weights", "X", "standard_errors"};
  const skf_rows *data = &problem->rows;
  const skf_matrix views[VIEWS] = {data->a, data->b, data->weights, x, problem->standard_errors};
  int64_t n = skf_unknowns(data);
  double entries = (double)rows * (double)n, parts = skf_parts(data->b.dtype);
  double flops = parts * parts * entries * (double)(skf_min(rows, n) + 4 * data->b.cols);
  double bytes = (double)rows * (double)skf_width(data) * (double)skf_entry_bytes(data->b.dtype);
  return skf_engine_for_input(ctx, a, names, views, INPUTS, VIEWS, flops, bytes, engine,
                              &problem->sparse);
}

skf_status skf_engine_for_problem(skf_context *ctx, const skf_problem *problem, int64_t rows,
                                  skf_matrix x, skf_engine **engine) {
  skf_problem dense = *problem;
  return skf_engine_for_solve(ctx, &(skf_input){0}, &dense, rows, x, engine);
}

skf_lstsq_report skf_empty_report(void) {
  return (skf_lstsq_report){.condition = NAN,
                            .residual_norm = NAN,
                            .error_estimate = NAN,
                            .excess = NAN,
                            .check_excess = NAN,
                            .check_difference = NAN,
                            .check_backward_error = NAN};
}

void skf_report_outcome(const skf_engine *engine, const skf_outcome *outcome, int64_t rows,
                        int64_t cols, skf_lstsq_report *report) {
  const skf_context *ctx = engine->ctx;
  report->rows = rows;
  report->cols = cols;
  report->rank = outcome->rank;
  report->residual_df = outcome->rank < 0 ? -1 : skf_max(outcome->used_rows - outcome->rank, 0);
  report->condition = outcome->condition;
  report->residual_norm = outcome->residual_norm;
  report->error_estimate = outcome->error_estimate;
  report->device = engine == &ctx->cpu ? SKF_DEVICE_CPU : SKF_DEVICE_CUDA;
  report->device_index = engine == &ctx->cpu ? 0 : ctx->options.device_index;
  report->reads = outcome->reads;
  report->minimum_norm = outcome->minimum_norm;
}
