/* Finds a basis if the scores need one, then squares the rows in one more read. */
#include "jobs/scores.h"

#include <float.h>
#include <inttypes.h>

#include "core/peers.h"
#include "jobs/shared.h"
#include "jobs/sparse.h"
#include "lstsq/algebra.h"
#include "lstsq/passes.h"

/* The basis has a row and a column for each target. */
enum { MOST_TARGETS = 1024 };

typedef struct {
  skf_source *source;
  skf_basis basis;
  double *squares;
  int64_t done;
} squaring;

static skf_status square_block(void *user, const skf_rows *block) {
  squaring *self = user;
  const skf_basis *basis = &self->basis;
  double *squares = self->squares + self->done;
  self->done += block->a.rows;
  return SKF_RUN(self->source->engine, row_squares, block, basis->scale, basis->w, basis->upper,
                 self->source->budget, squares);
}

static skf_status fill_with_ones(skf_context *ctx, skf_matrix column) {
  double *ones;
  SKF_TRY(skf_constant_vector(ctx, column.rows, 1, &ones));
  return skf_copy(ctx, skf_as_column(ones, column.rows), column);
}

static skf_status score_wide_rows(skf_matrix_source *rows, skf_matrix scores,
                                  skf_score_outcome *outcome) {
  skf_context *ctx = rows->source.engine->ctx;
  skf_rows span;
  SKF_TRY(skf_wide_span(rows, &span, outcome));
  if (!span.a.data) return fill_with_ones(ctx, scores);
  skf_matrix on_host;
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, scores, &on_host));
  if (skf_width(&span))
    SKF_TRY(SKF_RUN(&ctx->cpu, row_squares, &span, NULL, (skf_matrix){0}, false,
                    rows->source.budget, on_host.data));
  else
    SKF_TRY(skf_set_zero(&ctx->cpu, on_host));
  return skf_copy(ctx, on_host, scores);
}

int64_t skf_leverage_sketch_rows(const skf_source *source) {
  const int64_t fewest_rows = 1024, shrinkage = 8;
  int64_t rows = skf_max(4 * (source->unknowns + source->targets), fewest_rows);
  return source->unknowns > SKF_UNPROJECTED_RANK && skf_all_rows(source) >= shrinkage * rows ? rows
                                                                                             : 0;
}

static skf_status score_rows(skf_matrix_source *rows, const skf_score_request *request,
                             skf_matrix scores, skf_score_outcome *outcome) {
  skf_source *source = &rows->source;
  skf_basis basis = {0};
  if (request->kind != SKF_SCORES_NORM) {
    outcome->kind = SKF_SCORES_LEVERAGE;
    if (skf_all_rows(source) < source->unknowns) return score_wide_rows(rows, scores, outcome);
    int64_t sketch_rows = request->sketch_rows;
    if (!sketch_rows && request->kind == SKF_SCORES_APPROXIMATE)
      sketch_rows = skf_leverage_sketch_rows(source);
    if (sketch_rows) outcome->kind = SKF_SCORES_APPROXIMATE;
    SKF_TRY(sketch_rows ? skf_sketched_basis(source, sketch_rows, request->seed, &basis, outcome)
                        : skf_exact_basis(source, request->seed, &basis, outcome));
    if (source->shared_rows) SKF_TRY(skf_share_basis(source, &basis, outcome));
  }
  outcome->reads++;
  if (rows->sparse && (!basis.w.data || skf_follows_entries(source)))
    return skf_square_sparse_rows(source, basis, outcome->condition, scores.data);
  return source->read(source, square_block, &(squaring){source, basis, scores.data, 0});
}

static skf_status sum_blocks(skf_engine *engine, skf_matrix of_rows, bool stacked,
                             skf_matrix scores) {
  skf_matrix ones, table = of_rows;
  SKF_TRY(skf_work_matrix(engine, of_rows.rows / scores.rows, 1, SKF_FLOAT64, &ones));
  SKF_TRY(fill_with_ones(engine->ctx, ones));
  table.ld = table.rows = stacked ? scores.rows : ones.rows;
  table.cols = of_rows.rows / table.rows;
  return SKF_RUN(engine, multiply, 1, table, !stacked, ones, 0, scores);
}

/* Bad data spoils its row's norm, so the data is searched only if the norms look wrong. */
static skf_status check_norms(skf_source *source, skf_matrix norms, skf_score_outcome *outcome) {
  skf_rows rows = {.a = norms, .b = skf_col_range(norms, 0, 0)};
  skf_findings found = {.bad_row = -1};
  double largest = 0;
  if (norms.rows) SKF_TRY(SKF_RUN(source->engine, inspect, &rows, &largest, &found));
  enum { SPOILT = 1, IN_RANGE = 2 };
  skf_tally seen = {.flags = found.bad_row >= 0                 ? SPOILT
                             : largest >= DBL_MIN / DBL_EPSILON ? IN_RANGE
                                                                : 0};
  if (source->shared_rows) SKF_TRY(skf_peers_tally(source->engine->ctx, "norms to check", &seen));
  if (seen.flags == IN_RANGE) return SKF_OK;
  skf_columns columns;
  SKF_TRY(skf_open_columns(source, &columns));
  SKF_TRY(skf_survey(source, &columns));
  outcome->reads++;
  if (found.bad_row >= 0)
    return skf_fail(source->engine->ctx, SKF_INVALID_ARGUMENT,
                    "squared norm %" PRId64 " overflows float64: rescale the data", found.bad_row);
  if (seen.flags & SPOILT) return SKF_OK; /* another rank reports it */
  for (int64_t j = 0; j < source->unknowns + source->targets; j++)
    if (!columns.dead[j])
      return skf_fail(source->engine->ctx, SKF_INVALID_ARGUMENT,
                      "the squared norms underflow float64: rescale the data");
  return SKF_OK;
}

skf_status skf_check_score_request(skf_context *ctx, const skf_score_request *request) {
  const skf_rows *rows = &request->rows;
  if ((unsigned)request->kind > SKF_SCORES_NORM)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%d is not an skf_score_kind", (int)request->kind);
  if ((!rows->a.rows && !ctx->peers) || !skf_unknowns(rows))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "A is empty: it is %" PRId64 " x %" PRId64,
                    rows->a.rows, rows->a.cols);
  if (request->block_rows < 0 || rows->a.rows % skf_max(request->block_rows, 1))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "block_rows is %" PRId64 ", but must be positive and divide the %" PRId64
                    " rows of A",
                    request->block_rows, rows->a.rows);
  if (request->kind != SKF_SCORES_NORM && rows->b.cols > MOST_TARGETS)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "B has %" PRId64 " columns, but leverage takes at most %d", rows->b.cols,
                    MOST_TARGETS);
  if (!request->sketch_rows) return SKF_OK;
  if (request->kind != SKF_SCORES_APPROXIMATE)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "sketch_rows is only for approximate leverage");
  if (request->sketch_rows < 2 * skf_width(rows) || request->sketch_rows > INT32_MAX)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "sketch_rows is %" PRId64 ", but must be from %" PRId64
                    ", twice the columns, to 2^31 - 1",
                    request->sketch_rows, 2 * skf_width(rows));
  return SKF_OK;
}

static skf_status find_scores(skf_engine *engine, const skf_score_request *request,
                              skf_matrix scores, skf_score_outcome *outcome) {
  skf_rows whole = request->rows;
  if (!whole.b.cols) whole.b = skf_col_range(whole.a, 0, 0);
  skf_matrix_source rows;
  SKF_TRY(skf_open_rows(engine, whole, request->sparse, engine->ctx->tuning.budget, &rows));
  rows.source.shared_rows = request->shared_rows;
  skf_matrix of_rows = scores;
  bool blocked = request->block_rows > 1 && whole.a.rows;
  if (blocked) SKF_TRY(skf_work_matrix(engine, whole.a.rows, 1, SKF_FLOAT64, &of_rows));
  SKF_TRY(score_rows(&rows, request, of_rows, outcome));
  if (blocked) SKF_TRY(sum_blocks(engine, of_rows, request->stacked, scores));
  return request->kind == SKF_SCORES_NORM ? check_norms(&rows.source, scores, outcome) : SKF_OK;
}

skf_status skf_find_scores(skf_engine *engine, const skf_score_request *request, skf_matrix scores,
                           skf_score_outcome *outcome) {
  *outcome = (skf_score_outcome){.kind = request->kind, .condition = NAN};
  SKF_TRY(skf_check_score_request(engine->ctx, request));
  skf_mark mark = skf_scratch_mark(engine->ctx);
  skf_status status = find_scores(engine, request, scores, outcome);
  skf_scratch_rewind(engine->ctx, mark);
  return status;
}
