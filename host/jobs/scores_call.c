/* The public call: validates its views, picks the device and fills in the report. */
#include <math.h>

#include "core/arguments.h"
#include "core/matrix.h"
#include "core/peers.h"
#include "jobs/shared.h"
#include "lstsq/input.h"

const char *skf_score_kind_name(skf_score_kind kind) {
  static const char *const names[] = {"leverage", "approximate", "norm"};
  return (unsigned)kind <= SKF_SCORES_NORM ? names[kind] : "unknown";
}

static skf_status read_request(skf_context *ctx, skf_input *input, const skf_scores_options *given,
                               skf_score_request *request) {
  skf_scores_options options;
  SKF_TRY(skf_read_options(ctx, "skf_scores_options", given, &options, sizeof options));
  *request = (skf_score_request){.rows.lead = options.intercept ? SKF_LEAD_ONES : SKF_LEAD_NONE,
                                 .kind = options.kind,
                                 .seed = options.seed,
                                 .block_rows = options.block_rows,
                                 .sketch_rows = options.sketch_rows,
                                 .stacked = options.stacked != 0};
  skf_rows *rows = &request->rows;
  const skf_matrix *a = &rows->a;
  SKF_TRY(skf_read_input(ctx, input, &rows->a));
  if (options.kind != SKF_SCORES_NORM && skf_too_large_to_factor(input))
    return skf_refuse_unfactored(ctx, input, "leverage");
  if (options.target) {
    SKF_TRY(skf_read_view(ctx, "B", options.target, &rows->b));
    SKF_TRY(skf_check_shape(ctx, "B", rows->b, a->rows, rows->b.cols, a->dtype));
  }
  if (options.weights) {
    SKF_TRY(skf_read_view(ctx, "weights", options.weights, &rows->weights));
    SKF_TRY(skf_check_shape(ctx, "weights", rows->weights, a->rows, 1, skf_real_dtype(a->dtype)));
  }
  return skf_check_score_request(ctx, request);
}

static skf_status choose_engine(skf_context *ctx, skf_input *a, skf_score_request *request,
                                skf_matrix scores, skf_engine **engine) {
  enum { INPUTS = 3 };
  const char *names[] = {"A", "B", "weights", "scores"};
  const skf_rows *rows = &request->rows;
  const skf_matrix views[] = {rows->a, rows->b, rows->weights, scores};
  double entries = (double)rows->a.rows * (double)skf_width(rows), parts = skf_parts(rows->a.dtype);
  double depth = request->kind == SKF_SCORES_NORM ? 1 : skf_min(rows->a.rows, skf_width(rows));
  return skf_engine_for_input(
      ctx, a, names, views, INPUTS, INPUTS + 1, 2 * parts * parts * entries * depth,
      entries * (double)skf_entry_bytes(rows->a.dtype), engine, &request->sparse);
}

static skf_status score(skf_context *ctx, skf_input *a, const skf_scores_options *options,
                        const skf_matrix *given_scores, skf_scores_report *report) {
  skf_score_request request;
  skf_matrix scores, column;
  skf_engine *engine;
  SKF_TRY(read_request(ctx, a, options, &request));
  SKF_TRY(skf_read_view(ctx, "scores", given_scores, &scores));
  int64_t count = request.rows.a.rows / skf_max(request.block_rows, 1);
  SKF_TRY(skf_check_shape(ctx, "scores", scores, count, 1, SKF_FLOAT64));
  SKF_TRY(choose_engine(ctx, a, &request, scores, &engine));

  bool direct = scores.memory == engine->ops->memory && skf_row_step(scores) == 1;
  column = skf_view(scores.data, count, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  column.memory = engine->ops->memory;
  if (!direct) SKF_TRY(skf_scratch_like(ctx, column.memory, column, &column));
  skf_score_outcome outcome;
  int64_t all_rows = request.rows.a.rows;
  SKF_TRY(ctx->peers ? skf_find_shared_scores(engine, request, column, &all_rows, &outcome)
                     : skf_find_scores(engine, &request, column, &outcome));
  column.layout = scores.layout;
  column.ld = scores.layout == SKF_ROW_MAJOR ? 1 : count;
  if (!direct) SKF_TRY(skf_copy(ctx, column, scores));
  *report = (skf_scores_report){.rows = all_rows,
                                .cols = skf_unknowns(&request.rows),
                                .rank = outcome.rank,
                                .residuals = outcome.residuals,
                                .condition = outcome.condition,
                                .kind = outcome.kind,
                                .device = engine == &ctx->cpu ? SKF_DEVICE_CPU : SKF_DEVICE_CUDA,
                                .device_index = engine == &ctx->cpu ? 0 : ctx->options.device_index,
                                .reads = outcome.reads};
  return SKF_OK;
}

static skf_status call(skf_context *ctx, skf_input *a, const skf_scores_options *options,
                       skf_matrix *scores, skf_scores_report *report) {
  SKF_TRY(skf_collective_begin(ctx));
  skf_status sized = skf_check_size(ctx, "skf_scores_report", report);
  if (sized != SKF_OK) return skf_collective_end(ctx, sized);
  double start = skf_now();
  skf_scores_report filled = {.condition = NAN};
  skf_status status;
  SKF_RETRY(ctx, status, score(ctx, a, options, scores, &filled));
  status = skf_collective_end(ctx, status);
  filled.seconds = skf_now() - start;
  skf_write_report(&filled, sizeof filled, report);
  return status;
}

skf_status skf_scores(skf_context *ctx, const skf_matrix *a, const skf_scores_options *options,
                      skf_matrix *scores, skf_scores_report *report) {
  return call(ctx, &(skf_input){.dense = a}, options, scores, report);
}

skf_status skf_scores_sparse(skf_context *ctx, const skf_csr *a, const skf_scores_options *options,
                             skf_matrix *scores, skf_scores_report *report) {
  return call(ctx, &(skf_input){SKF_INPUT_SPARSE, .csr = a}, options, scores, report);
}
