/* The span of a wide M. With unit columns, M^T = Q R, so that M spans what the square R^T does. */
#include "jobs/scores_basis.h"

#include "lstsq/algebra.h"
#include "lstsq/solve.h"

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
  return skf_find_solution(&columns.source, &(skf_problem){.sharp_factor = true}, solution);
}

/* The left singular vectors of R^T that the rank rule keeps, or one column of zeros. */
static skf_status find_span(const skf_solution *solution, skf_dtype dtype, skf_matrix *span,
                            skf_score_outcome *outcome) {
  const skf_factor *factor = &solution->factor;
  skf_context *ctx = factor->engine->ctx;
  int64_t m = factor->r.cols, rank = 0;
  double *lengths, *values;
  skf_matrix r, u, v;
  SKF_TRY(skf_scratch_doubles(ctx, m, &lengths));
  SKF_TRY(skf_scratch_doubles(ctx, m, &values));
  for (int64_t i = 0; i < m; i++)
    lengths[i] = factor->dead[i] ? 0 : factor->lengths[i] / solution->columns.scale[i];
  SKF_TRY(skf_on_host(ctx, factor->r, &r));
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, r, &u));
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, r, &v));
  SKF_TRY(skf_store(ctx, skf_transposed(r), u));
  SKF_TRY(SKF_RUN(&ctx->cpu, rescale, lengths, u, NULL, NULL, u));
  SKF_TRY(skf_cpu_svd(&ctx->services, u, values, v));
  while (rank < m && values[rank] > skf_rank_tolerance(dtype) * values[0]) rank++;
  outcome->rank = rank;
  outcome->condition = rank ? values[0] / values[rank - 1] : 1;
  *span = skf_col_range(u, 0, skf_max(rank, 1));
  for (int64_t i = 0; i < m; i++) lengths[i] = !factor->dead[i];
  return SKF_RUN(&ctx->cpu, rescale, lengths, *span, NULL, NULL, *span);
}

skf_status skf_wide_span(skf_matrix_source *rows, skf_rows *span, skf_score_outcome *outcome) {
  skf_source *data = &rows->source;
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

  SKF_TRY(find_span(&solution, data->dtype, &span->a, outcome));
  span->b = skf_col_range(span->a, 0, 0);
  if (!data->targets) return SKF_OK;
  SKF_TRY(skf_work_matrix(data->engine, data->rows, data->targets, data->dtype, &span->b));
  SKF_TRY(pack_columns(data->engine, rows->whole, columns.scale, data->unknowns, span->b));
  return skf_on_host(data->engine->ctx, span->b, &span->b);
}
