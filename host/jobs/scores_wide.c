/* The span of a wide M. With unit columns, M^T = Q R, so that M spans what the square R^T does. */
#include "jobs/scores_basis.h"

#include "lstsq/algebra.h"
#include "lstsq/solve.h"
#include "lstsq/sparse_source.h"

/* M's columns, brought to unit length a band at a time, as the rows of a tall matrix. */
typedef struct {
  skf_source source;
  skf_rows data;
  const double *scale;
  skf_matrix band;
  double *lengths;
} column_source;

/* Packs `to.cols` columns of [M T] from `first`, which lie all in M or all in T. */
static skf_status pack_columns(skf_engine *engine, skf_rows data, const double *scale,
                               int64_t first, skf_matrix to) {
  skf_memory memory = engine->ops->memory;
  int64_t n = skf_unknowns(&data), lead = data.lead != SKF_LEAD_NONE;
  skf_rows part = {.weights = data.weights, .lead = first ? SKF_LEAD_NONE : data.lead};
  part.a = first >= n ? skf_col_range(data.b, first - n, to.cols)
           : first    ? skf_col_range(data.a, first - lead, to.cols)
                      : skf_col_range(data.a, 0, to.cols - lead);
  skf_mark mark = skf_scratch_mark(engine->ctx);
  SKF_TRY(skf_in_memory(engine->ctx, memory, part.a, &part.a));
  if (part.weights.data) SKF_TRY(skf_in_memory(engine->ctx, memory, part.weights, &part.weights));
  part.b = skf_col_range(part.a, 0, 0);
  SKF_TRY(SKF_RUN(engine, pack, &part, NULL, scale + first, to));
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

static skf_status read_columns(skf_source *source, skf_visitor visit, void *user) {
  const column_source *self = (column_source *)source;
  for (int64_t first = 0; first < source->rows; first += self->band.cols) {
    skf_matrix band = skf_col_range(self->band, 0, skf_min(self->band.cols, source->rows - first));
    SKF_TRY(pack_columns(source->engine, self->data, self->scale, first, band));
    SKF_TRY(SKF_RUN(source->engine, column_norms, band, self->lengths));
    for (int64_t j = 0; j < band.cols; j++) self->lengths[j] += self->lengths[j] == 0;
    SKF_TRY(skf_divide(source->engine, NULL, band, self->lengths, band));
    skf_rows block = {.a = skf_transposed(band), .first_row = first};
    block.b = skf_col_range(block.a, 0, 0);
    SKF_TRY(visit(user, &block));
  }
  return SKF_OK;
}

static skf_status factor_columns(const skf_matrix_source *rows, const double *scale,
                                 skf_solution *solution) {
  const skf_source *data = &rows->source;
  const skf_problem sharp = {.sharp_factor = true};
  if (rows->sparse) {
    skf_matrix_source transposed;
    SKF_TRY(skf_open_unit_columns(data, scale, &transposed));
    return skf_find_solution(&transposed.source, &sharp, solution);
  }
  column_source columns = {.source = {.engine = data->engine,
                                      .rows = data->unknowns,
                                      .unknowns = data->rows,
                                      .dtype = data->dtype,
                                      .budget = data->budget / 2,
                                      .read = read_columns},
                           .data = rows->whole,
                           .scale = scale};
  int64_t column_bytes = data->rows * skf_entry_bytes(skf_work_dtype(data->dtype));
  int64_t count = skf_min(skf_max(data->budget / 8 / column_bytes, data->rows), data->unknowns);
  SKF_TRY(skf_work_matrix(data->engine, data->rows, count, data->dtype, &columns.band));
  SKF_TRY(skf_scratch_doubles(data->engine->ctx, count, &columns.lengths));
  return skf_find_solution(&columns.source, &sharp, solution);
}

/* The left singular vectors of R^T that the rank rule keeps, on the host, and their values. */
static skf_status find_span(const skf_solution *solution, skf_dtype dtype, skf_matrix *u,
                            double *values) {
  const skf_factor *factor = &solution->factor;
  skf_context *ctx = factor->engine->ctx;
  int64_t m = factor->r.cols, rank = 0;
  double *live, *lengths;
  skf_matrix r, v;
  SKF_TRY(skf_scratch_doubles(ctx, m, &live));
  SKF_TRY(skf_scratch_doubles(ctx, m, &lengths));
  for (int64_t i = 0; i < m; i++) {
    live[i] = !factor->dead[i];
    lengths[i] = live[i] * factor->lengths[i] / solution->columns.scale[i];
  }
  SKF_TRY(skf_on_host(ctx, factor->r, &r));
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, r, u));
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, r, &v));
  SKF_TRY(skf_store(ctx, skf_transposed(r), *u));
  /* The lengths of independent rows have no bearing on the span. */
  SKF_TRY(SKF_RUN(&ctx->cpu, rescale, factor->nullity ? lengths : live, *u, NULL, NULL, *u));
  SKF_TRY(skf_cpu_svd(&ctx->services, *u, values, v));
  while (rank < m && values[rank] > skf_rank_tolerance(dtype) * values[0]) rank++;
  u->cols = rank;
  return SKF_RUN(&ctx->cpu, rescale, live, *u, NULL, NULL, *u);
}

/* Replaces each target by its residual, of length 1 or, if it is negligible, 0. */
static skf_status find_residuals(skf_engine *cpu, skf_dtype dtype, const double *values,
                                 skf_rows span, int64_t *kept) {
  skf_matrix y;
  double *gains;
  SKF_TRY(skf_work_matrix(cpu, span.a.cols, span.b.cols, dtype, &y));
  SKF_TRY(skf_scratch_doubles(cpu->ctx, y.cols, &gains));
  SKF_TRY(SKF_RUN(cpu, multiply, 1, span.a, true, span.b, 0, y));
  SKF_TRY(SKF_RUN(cpu, multiply, -1, span.a, false, y, 1, span.b));
  SKF_TRY(skf_divide(cpu, values, y, NULL, y));
  for (int64_t j = 0; j < y.cols; j++) {
    double size = values[0] * skf_column_length(y, j);
    gains[j] = skf_residual_gain(skf_column_length(span.b, j), size, dtype);
    *kept += gains[j] > 0;
  }
  return SKF_RUN(cpu, rescale, NULL, span.b, gains, NULL, span.b);
}

skf_status skf_wide_span(skf_matrix_source *rows, skf_rows *span, skf_score_outcome *outcome) {
  skf_source *data = &rows->source;
  skf_context *ctx = data->engine->ctx;
  skf_columns columns;
  skf_solution solution;
  SKF_TRY(skf_open_columns(data, &columns));
  SKF_TRY(skf_survey(data, &columns));
  SKF_TRY(factor_columns(rows, columns.scale, &solution));
  outcome->reads += 1 + solution.reads;
  outcome->rank = solution.factor.rank;
  outcome->condition = solution.factor.norm * solution.factor.inverse_norm;
  *span = (skf_rows){0};
  if (outcome->rank == data->rows) return SKF_OK;

  double *values;
  SKF_TRY(skf_scratch_doubles(ctx, data->rows, &values));
  SKF_TRY(find_span(&solution, data->dtype, &span->a, values));
  int64_t rank = outcome->rank = span->a.cols;
  outcome->condition = rank ? values[0] / values[rank - 1] : 1;
  span->b = skf_col_range(span->a, 0, 0);
  if (!data->targets || rank == data->rows) return SKF_OK;
  SKF_TRY(skf_work_matrix(data->engine, data->rows, data->targets, data->dtype, &span->b));
  SKF_TRY(pack_columns(data->engine, rows->whole, columns.scale, data->unknowns, span->b));
  SKF_TRY(skf_on_host(ctx, span->b, &span->b));
  SKF_TRY(find_residuals(&ctx->cpu, data->dtype, values, *span, &outcome->residuals));
  outcome->rank += outcome->residuals;
  return SKF_OK;
}
