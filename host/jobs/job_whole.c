/* What jobs need to know about the whole problem: its fit, its basis and an answer's residual. */
#include "jobs/job.h"
#include "jobs/plan_spectrum.h"
#include "lstsq/algebra.h"
#include "lstsq/passes.h"
#include "lstsq/solve.h"

skf_status skf_find_exact_fit(skf_dataset *data, double ridge) {
  if (data->exact.known && data->exact.ridge == ridge) return SKF_OK;
  skf_problem problem = {.rows = data->rows, .ridge = ridge};
  skf_outcome outcome;
  skf_status status =
      skf_solve_problem(data->engine->ctx, data->engine, &problem, data->exact.x, &outcome);
  data->exact.known = skf_has_answer(status);
  data->exact.deficient = status == SKF_RANK_DEFICIENT;
  data->exact.ridge = ridge;
  data->exact.rank = outcome.rank;
  data->reads += outcome.reads;
  return data->exact.known ? SKF_OK : status;
}

skf_status skf_find_dataset_basis(skf_dataset *data) {
  if (data->basis.data) return SKF_OK;
  skf_matrix basis;
  SKF_TRY(skf_norm_basis(data->engine, data->rows.a, NULL, data->rows.weights, false, &basis));
  data->basis = basis;
  data->reads++;
  skf_keep_scratch(data);
  return SKF_OK;
}

/* The sum of squares for each right-hand side, in the columns' scales. */
static skf_status sum_squares(skf_source *source, const skf_columns *columns, skf_matrix x,
                              double *squares) {
  skf_engine *cpu = &source->engine->ctx->cpu;
  const double *scale = columns->scale;
  skf_pass pass = {.kind = SKF_PASS_GRADIENT, .scale = skf_pass_scale(columns)};
  pass.squares = squares;
  SKF_TRY(skf_work_matrix(cpu, x.rows, x.cols, x.dtype, &pass.x));
  SKF_TRY(skf_work_matrix(cpu, x.rows, x.cols, x.dtype, &pass.gradient));
  for (int64_t j = 0; j < x.cols; j++)
    for (int64_t i = 0; i < x.rows; i++)
      skf_set(pass.x, i, j,
              skf_times_power(skf_get(x, i, j), ilogb(scale[x.rows + j]) - ilogb(scale[i])));
  return skf_run_pass(source, pass);
}

skf_status skf_find_job_residual(skf_dataset *data, skf_matrix x, double *norm) {
  skf_context *ctx = data->engine->ctx;
  skf_matrix_source rows;
  skf_columns columns;
  double *squares;
  SKF_TRY(skf_open_matrix_source(data->engine, data->rows, ctx->tuning.budget, &rows));
  SKF_TRY(skf_open_columns(&rows.source, &columns));
  SKF_TRY(skf_scratch_doubles(ctx, x.cols, &squares));
  SKF_TRY(sum_squares(&rows.source, &columns, x, squares));
  data->reads++;
  bool in_range = true;
  for (int64_t j = 0; j < x.cols; j++) in_range &= skf_squares_in_range(squares[j]);
  if (!in_range) SKF_TRY(skf_survey(&rows.source, &columns));
  if (columns.rescaled) SKF_TRY(sum_squares(&rows.source, &columns, x, squares));
  data->reads += columns.surveyed + columns.rescaled;
  *norm = 0;
  for (int64_t j = 0; j < x.cols; j++)
    *norm = hypot(*norm, sqrt(squares[j]) / columns.scale[x.rows + j]);
  return SKF_OK;
}
