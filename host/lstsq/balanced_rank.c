#include "lstsq/balanced_rank.h"

#include "lstsq/algebra.h"
#include "lstsq/merge.h"
#include "lstsq/sparse_route.h"

typedef struct {
  skf_source source;
  skf_source *transposed;
  const double *roots;
  bool intercept;
  skf_visitor visit;
  void *user;
} balanced_source;

/* Hands on a piece of A^T, which lies on the host, with its rows balanced. */
static skf_status visit_balanced(const balanced_source *self, skf_matrix host) {
  skf_engine *engine = self->source.engine;
  double *largest;
  SKF_TRY(skf_scratch_doubles(engine->ctx, host.rows, &largest));
  for (int64_t j = 0; j < host.cols; j++)
    for (int64_t i = 0; i < host.rows; i++) {
      if (self->roots[j] == 0) skf_set(host, i, j, 0);
      skf_raise(&largest[i], skf_magnitude(skf_get(host, i, j) / 2));
    }
  for (int64_t i = 0; i < host.rows; i++) largest[i] = fmax(largest[i], 0x1p-1020);
  SKF_TRY(skf_divide(&engine->ctx->cpu, largest, host, NULL, host));
  skf_matrix piece;
  SKF_TRY(skf_in_memory(engine->ctx, engine->ops->memory, host, &piece));
  return self->visit(self->user, &(skf_rows){.a = piece, .b = skf_col_range(piece, 0, 0)});
}

static skf_status balance_block(void *user, const skf_rows *block) {
  const balanced_source *self = user;
  skf_engine *engine = self->source.engine;
  int64_t m = block->a.cols, fitting = self->source.budget / (32 * m);
  int64_t piece_rows = skf_max(4 * m, skf_min(fitting, 4096));
  for (int64_t first = 0; first < block->a.rows; first += piece_rows) {
    skf_rows rows = skf_rows_range(*block, first, skf_min(piece_rows, block->a.rows - first));
    skf_mark mark = skf_scratch_mark(engine->ctx);
    skf_matrix packed;
    SKF_TRY(skf_work_matrix(engine, rows.a.rows, m, rows.a.dtype, &packed));
    SKF_TRY(SKF_RUN(engine, pack, &rows, NULL, NULL, packed));
    SKF_TRY(skf_on_host(engine->ctx, packed, &packed));
    SKF_TRY(visit_balanced(self, packed));
    skf_scratch_rewind(engine->ctx, mark);
  }
  return SKF_OK;
}

static skf_status read_balanced(skf_source *source, skf_visitor visit, void *user) {
  balanced_source *self = (balanced_source *)source;
  self->visit = visit;
  self->user = user;
  SKF_TRY(self->transposed->read(self->transposed, balance_block, self));
  if (!self->intercept) return SKF_OK;
  skf_matrix ones;
  SKF_TRY(skf_work_matrix(&source->engine->ctx->cpu, 1, source->unknowns, source->dtype, &ones));
  for (int64_t j = 0; j < ones.cols; j++) skf_set(ones, 0, j, 1);
  return visit_balanced(self, ones);
}

static skf_status find_rank(skf_source *balanced, int64_t *rank) {
  const double margin = 16;
  skf_solution solution;
  SKF_TRY(skf_open_solution(balanced, &solution));
  if (skf_follows_entries(balanced))
    SKF_TRY(skf_factor_by_entries(balanced, SKF_SHARP_CONDITION, &solution));
  if (!solution.converged) SKF_TRY(skf_merge_rows(balanced, true, &solution));
  SKF_TRY(skf_measure_factor(&solution.factor));
  SKF_TRY(skf_reveal_rank(&solution.factor, margin * skf_rank_tolerance(balanced->dtype)));
  *rank = solution.factor.rank;
  return SKF_OK;
}

static skf_status find_sparse_rank(const skf_source *transposed, const skf_sparse *a,
                                   const double *roots, bool intercept, int64_t *rank) {
  skf_context *ctx = transposed->engine->ctx;
  skf_rows rows = {.a = skf_shape_of(&a->csr), .lead = intercept ? SKF_LEAD_ONES : SKF_LEAD_NONE};
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, rows.a.rows, 1, skf_real_dtype(rows.a.dtype),
                             &rows.weights));
  for (int64_t i = 0; i < rows.a.rows; i++) skf_set(rows.weights, i, 0, roots[i] > 0);
  skf_matrix_source used, balanced;
  skf_columns columns;
  SKF_TRY(skf_open_rows(transposed->engine, rows, a, transposed->budget, &used));
  used.source.weighted = false; /* weights of 0 and 1 take nothing out of range */
  SKF_TRY(skf_open_columns(&used.source, &columns));
  SKF_TRY(skf_survey(&used.source, &columns));
  SKF_TRY(skf_open_unit_columns(&used.source, columns.scale, &balanced));
  return find_rank(&balanced.source, rank);
}

skf_status skf_balanced_rank(skf_source *transposed, const skf_sparse *sparse, const double *roots,
                             bool intercept, int64_t *rank) {
  skf_context *ctx = transposed->engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  balanced_source balanced = {
      .source = *transposed, .transposed = transposed, .roots = roots, .intercept = intercept};
  balanced.source.read = read_balanced;
  balanced.source.budget /= 2;
  SKF_TRY(sparse ? find_sparse_rank(transposed, sparse, roots, intercept, rank)
                 : find_rank(&balanced.source, rank));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}
