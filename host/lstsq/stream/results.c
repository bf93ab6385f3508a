/* What an accumulator gives: a solution, or its triangle. */
#include "core/arguments.h"
#include "lstsq/algebra.h"
#include "lstsq/call.h"
#include "lstsq/merge.h"
#include "lstsq/stream/accumulator.h"

static skf_status check_options(skf_context *ctx, const skf_accumulator *self,
                                const skf_lstsq_options *options) {
  const char *fault = NULL;
  if (options->weights) fault = "takes its weights with the rows";
  if (options->check) fault = "cannot be checked, since it does not keep the rows";
  if ((unsigned)options->method > SKF_METHOD_QR || options->count) fault = "only solves exactly";
  if (options->intercept && !self->lead) fault = "has an intercept only if it was created with one";
  if (!self->rows) fault = "needs some rows before it can be solved";
  return fault ? skf_fail(ctx, SKF_INVALID_ARGUMENT, "an accumulator %s", fault) : SKF_OK;
}

static skf_status solve_problem(skf_engine *engine, const skf_accumulator *self,
                                skf_problem *problem, skf_matrix x, skf_outcome *outcome) {
  bool wide = self->rows < x.rows;
  if (wide && self->waiting_rows == self->rows)
    return skf_solve_problem(engine->ctx, engine, problem, x, outcome);
  skf_source source = skf_accumulator_source(engine, self);
  skf_triangle whole;
  problem->as_tall = wide;
  SKF_TRY(skf_accumulated_triangle(engine, self, true, &whole));
  SKF_TRY(skf_solve_triangle(&source, &whole, problem, x, outcome));
  return skf_outcome_status(outcome, x.rows);
}

static skf_status solve(skf_context *ctx, const skf_accumulator *self,
                        const skf_lstsq_options *given, const skf_matrix *given_x,
                        skf_lstsq_report *report) {
  double start = skf_now();
  skf_lstsq_options options;
  skf_problem problem = {.rows = skf_waiting_rows(self, 0, self->waiting_rows),
                         .method = self->method};
  skf_matrix x;
  skf_engine *engine;
  SKF_TRY(skf_read_options(ctx, "skf_lstsq_options", given, &options, sizeof options));
  SKF_TRY(check_options(ctx, self, &options));
  SKF_TRY(skf_read_outputs(ctx, &options, given_x, &problem, &x));
  SKF_TRY(skf_engine_for_problem(ctx, &problem, self->waiting_rows, x, &engine));
  skf_outcome outcome = {.minimum_norm = true};
  skf_status status = solve_problem(engine, self, &problem, x, &outcome);
  if (!skf_has_answer(status) && status != SKF_NOT_CONVERGED) return status;
  outcome.reads = 1;
  skf_report_outcome(engine, &outcome, self->rows, x.rows, report);
  report->method = self->method;
  report->excess = 0;
  report->seconds = skf_now() - start;
  return status;
}

skf_status skf_accumulator_solve(skf_context *ctx, const skf_accumulator *self,
                                 const skf_lstsq_options *options, skf_matrix *x,
                                 skf_lstsq_report *report) {
  SKF_TRY(skf_accumulator_begin(ctx, self));
  skf_status sized = skf_check_size(ctx, "skf_lstsq_report", report);
  if (sized != SKF_OK) return skf_call_end(ctx, sized, true);
  skf_lstsq_report filled = skf_empty_report();
  SKF_RETRY(ctx, filled.status, solve(ctx, self, options, x, &filled));
  filled.status = skf_call_end(ctx, filled.status, true);
  skf_write_report(&filled, sizeof filled, report);
  return filled.status;
}

static skf_status read_output(skf_context *ctx, const skf_accumulator *self, const char *name,
                              const skf_matrix *given, int64_t cols, skf_matrix *view) {
  *view = (skf_matrix){0};
  if (!given) return SKF_OK;
  SKF_TRY(skf_read_view(ctx, name, given, view));
  skf_dtype dtype = view->dtype == self->dtype ? self->dtype : skf_work_dtype(self->dtype);
  return skf_check_shape(ctx, name, *view, skf_accumulator_unknowns(self), cols, dtype);
}

/* Brings a host triangle to the form and units that the caller was promised. */
static skf_status normalise(skf_context *ctx, const skf_accumulator *self, skf_triangle *whole) {
  skf_engine *cpu = &ctx->cpu;
  int64_t n = whole->top.rows;
  skf_source source = skf_accumulator_source(cpu, self);
  skf_columns columns;
  double *signs;
  SKF_TRY(skf_open_columns(&source, &columns));
  SKF_TRY(skf_scratch_doubles(ctx, n, &signs));
  SKF_TRY(skf_adopt_maxima(&source, whole->maxima, &columns));
  SKF_TRY(skf_add_diagonal(cpu, columns.dead, false, whole));
  for (int64_t i = 0; i < n; i++)
    signs[i] = columns.dead[i] ? 0 : copysign(1, creal(skf_get(whole->top, i, i)));
  SKF_TRY(SKF_RUN(cpu, rescale, signs, whole->top, NULL, NULL, whole->top));
  for (int64_t j = 0; j < self->targets; j++) whole->residuals[j] /= columns.scale[n + j];
  return skf_divide(cpu, NULL, whole->top, columns.scale, whole->top);
}

static skf_status write_triangle(skf_context *ctx, const skf_accumulator *self, const skf_matrix *r,
                                 const skf_matrix *projected, double *remainders) {
  const char *names[] = {"r", "projected"};
  int64_t n = skf_accumulator_unknowns(self);
  skf_matrix views[2];
  skf_engine *engine;
  skf_triangle whole;
  SKF_TRY(read_output(ctx, self, names[0], r, n, &views[0]));
  SKF_TRY(read_output(ctx, self, names[1], projected, self->targets, &views[1]));
  SKF_TRY(skf_engine_for_views(ctx, names, views, 0, 2, 0, 0, &engine));
  SKF_TRY(skf_accumulated_triangle(engine, self, true, &whole));
  SKF_TRY(whole.filled ? normalise(ctx, self, &whole) : skf_set_zero(&ctx->cpu, whole.top));
  for (int64_t j = 0; remainders && j < self->targets; j++) remainders[j] = whole.residuals[j];
  SKF_TRY(skf_store(ctx, whole.top, views[0]));
  return skf_store(ctx, skf_col_range(whole.top, n, self->targets), views[1]);
}

skf_status skf_accumulator_triangle(skf_context *ctx, const skf_accumulator *self, skf_matrix *r,
                                    skf_matrix *projected, double *remainders) {
  SKF_TRY(skf_accumulator_begin(ctx, self));
  return skf_call_end(ctx, write_triangle(ctx, self, r, projected, remainders), true);
}
