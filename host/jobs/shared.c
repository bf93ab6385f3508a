#include "jobs/shared.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/peers.h"
#include "lstsq/algebra.h"

static const char *yes_or_no(bool holds) { return holds ? "yes" : "no"; }

/* A rank with no rows may pass weights with NULL data. */
static bool has_weights(const skf_rows *rows) { return rows->weights.cols != 0; }

skf_status skf_join_rows(skf_context *ctx, const char *terms, skf_rows *rows, int64_t *total) {
  char text[sizeof(skf_note)];
  snprintf(text, sizeof text,
           "%s; dtype %s; %" PRId64 " columns of A; %" PRId64
           " columns of B; intercept %s; weights %s",
           terms, skf_dtype_name(rows->a.dtype), rows->a.cols, rows->b.cols, yes_or_no(rows->lead),
           yes_or_no(has_weights(rows)));
  skf_tally tally = {.sum = rows->a.rows};
  SKF_TRY(skf_peers_place(ctx, text, &tally, &rows->first_row));
  *total = (int64_t)tally.sum;
  return SKF_OK;
}

static skf_status refuse_empty(skf_context *ctx) {
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "A is empty: no rank has any rows");
}

static skf_status gather_rows(skf_context *ctx, int64_t total, skf_rows *rows) {
  skf_matrix views[] = {rows->a, rows->b, rows->weights};
  SKF_TRY(skf_peers_gather(ctx, rows->first_row, total, views, 3));
  *rows = (skf_rows){views[0], views[1], views[2], rows->lead, .first_row = 0};
  rows->a.rows = rows->b.rows = total;
  return SKF_OK;
}

/* ---- Solves. */

skf_status skf_join_problem(skf_context *ctx, const skf_lstsq_options *options,
                            const skf_approximation *approximation, skf_problem *problem) {
  char terms[320];
  snprintf(terms, sizeof terms,
           "the call skf_lstsq; method %s; ridge %.17g; seed %" PRIu64 "; epsilon %.17g; failure "
           "%.17g; count %" PRId64 "; full pass %s; check %s; standard errors %s",
           skf_method_name(options->method), problem->ridge + 0.0, options->seed,
           approximation->epsilon, approximation->failure, options->count,
           yes_or_no(approximation->full_pass), yes_or_no(options->check),
           yes_or_no(options->standard_errors));
  int64_t total, targets = problem->rows.b.cols;
  SKF_TRY(skf_join_rows(ctx, terms, &problem->rows, &total));
  if (!total) return refuse_empty(ctx);
  /* Any rank may want these, and gets rank 0's. */
  SKF_TRY(skf_scratch_doubles(ctx, targets, &problem->residual_norms));
  SKF_TRY(skf_scratch_doubles(ctx, targets, &problem->error_estimates));
  if (total < skf_unknowns(&problem->rows)) return gather_rows(ctx, total, &problem->rows);
  problem->shared_rows = total;
  return SKF_OK;
}

skf_status skf_share_answer(skf_context *ctx, const skf_lstsq_options *options,
                            const skf_problem *problem, skf_matrix x, skf_status status,
                            skf_lstsq_report *report) {
  if (!skf_has_answer(status) && status != SKF_NOT_CONVERGED && status != SKF_CHECK_FAILED)
    return status;
  skf_lstsq_report own = *report;
  report->status = status;
  const skf_matrix views[] = {skf_bytes_view(report, sizeof *report),
                              skf_bytes_view(ctx->message, sizeof ctx->message),
                              skf_as_column(problem->residual_norms, x.cols),
                              skf_as_column(problem->error_estimates, x.cols),
                              x,
                              problem->standard_errors};
  SKF_TRY(skf_peers_combine(ctx, "an answer", SKF_COMBINE_FIRST, views, 6));
  report->device = own.device;
  report->device_index = own.device_index;
  report->reads = own.reads;
  report->seconds = own.seconds;
  size_t bytes = x.cols * sizeof(double);
  if (options->residual_norms) memcpy(options->residual_norms, problem->residual_norms, bytes);
  if (options->error_estimates) memcpy(options->error_estimates, problem->error_estimates, bytes);
  return report->status;
}

/* ---- Scores. */

/* What the ranks share of a basis and its outcome, besides the scales and W. */
typedef struct {
  int64_t cols, upper, scaled, rank, residuals;
  double condition;
} basis_facts;

/* Ranks that round differently may keep different numbers of columns, so W travels as a square. */
skf_status skf_share_basis(const skf_source *source, skf_basis *basis, skf_score_outcome *outcome) {
  skf_context *ctx = source->engine->ctx;
  int64_t width = basis->w.rows;
  basis_facts facts = {basis->w.cols, basis->upper,       basis->scale != NULL,
                       outcome->rank, outcome->residuals, outcome->condition};
  skf_matrix square;
  double *scale;
  SKF_TRY(skf_work_matrix(&ctx->cpu, width, width, source->dtype, &square));
  SKF_TRY(skf_set_zero(&ctx->cpu, square));
  SKF_TRY(skf_copy(ctx, basis->w, skf_col_range(square, 0, basis->w.cols)));
  SKF_TRY(skf_scratch_doubles(ctx, width, &scale));
  if (basis->scale) memcpy(scale, basis->scale, width * sizeof *scale);
  const skf_matrix views[] = {skf_bytes_view(&facts, sizeof facts), skf_as_column(scale, width),
                              square};
  SKF_TRY(skf_peers_combine(ctx, "a basis", SKF_COMBINE_FIRST, views, 3));
  *basis = (skf_basis){.scale = facts.scaled ? scale : NULL, .upper = facts.upper};
  outcome->rank = facts.rank;
  outcome->residuals = facts.residuals;
  outcome->condition = facts.condition;
  return skf_in_memory(ctx, source->engine->ops->memory, skf_col_range(square, 0, facts.cols),
                       &basis->w);
}

/* Every rank scores all of a wide matrix, and keeps its own part of rank 0's result. */
static skf_status score_gathered(skf_engine *engine, skf_score_request request, int64_t total,
                                 skf_matrix scores, skf_score_outcome *outcome) {
  skf_context *ctx = engine->ctx;
  int64_t first = request.rows.first_row / skf_max(request.block_rows, 1);
  skf_matrix all;
  SKF_TRY(gather_rows(ctx, total, &request.rows));
  SKF_TRY(skf_work_matrix(engine, total / skf_max(request.block_rows, 1), 1, SKF_FLOAT64, &all));
  SKF_TRY(skf_find_scores(engine, &request, all, outcome));
  const skf_matrix views[] = {skf_bytes_view(outcome, sizeof *outcome), all};
  SKF_TRY(skf_peers_combine(ctx, "scores", SKF_COMBINE_FIRST, views, 2));
  return skf_copy(ctx, skf_row_range(all, first, scores.rows), scores);
}

skf_status skf_find_shared_scores(skf_engine *engine, skf_score_request request, skf_matrix scores,
                                  int64_t *total, skf_score_outcome *outcome) {
  skf_context *ctx = engine->ctx;
  if (request.stacked && request.block_rows > 1)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "stacked blocks would span the ranks: keep each block's rows together");
  char terms[192];
  snprintf(terms, sizeof terms,
           "the call skf_scores; kind %s; seed %" PRIu64 "; block_rows %" PRId64
           "; sketch_rows %" PRId64,
           skf_score_kind_name(request.kind), request.seed, skf_max(request.block_rows, 1),
           request.sketch_rows);
  SKF_TRY(skf_join_rows(ctx, terms, &request.rows, total));
  if (!*total) return refuse_empty(ctx);
  if (request.kind != SKF_SCORES_NORM && *total < skf_unknowns(&request.rows))
    return score_gathered(engine, request, *total, scores, outcome);
  request.shared_rows = *total;
  return skf_find_scores(engine, &request, scores, outcome);
}
