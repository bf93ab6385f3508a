#include "lstsq/sparse_source.h"

#include "lstsq/algebra.h"

skf_matrix skf_shape_of(const skf_csr *a) {
  return (skf_matrix){.rows = a->rows,
                      .cols = a->cols,
                      .ld = skf_max(a->cols, 1),
                      .layout = SKF_ROW_MAJOR,
                      .dtype = a->dtype,
                      .memory = a->memory};
}

static skf_status new_block(const skf_sparse_source *self, int64_t rows, skf_matrix *block) {
  return skf_scratch_like(self->a.engine->ctx, self->a.csr.memory,
                          skf_row_range(skf_shape_of(&self->a.csr), 0, rows), block);
}

static skf_status expand(const skf_sparse_source *self, int64_t first, skf_matrix buffer,
                         skf_rows *block) {
  *block = skf_rows_range(self->rows.dense, first, buffer.rows);
  block->a = buffer;
  if (!block->b.cols) block->b = skf_col_range(buffer, 0, 0);
  return buffer.cols ? SKF_SPARSE(self->a.engine, expand, &self->a.csr, first, buffer) : SKF_OK;
}

/* The buffer is left for the reader to rewind, with whatever its visitor has taken since. Merging a
 * block costs as much as factoring a square one, so blocks are taller than that if they can be. */
static skf_status read_expanded(skf_source *source, skf_visitor visit, void *user) {
  const skf_sparse_source *self = ((skf_matrix_source *)source)->sparse;
  int64_t bytes = skf_min(source->budget / 4, self->a.csr.memory == SKF_HOST ? 8 << 20 : 256 << 20);
  int64_t fitting = bytes / (source->unknowns * skf_entry_bytes(source->dtype));
  int64_t least = self->a.csr.cols <= SKF_SPARSE_MOST_FACTORED ? 2 * source->unknowns : 1;
  skf_matrix buffer;
  SKF_TRY(new_block(self, skf_min(skf_max(fitting, least), source->rows), &buffer));
  for (int64_t first = 0; first < source->rows; first += buffer.rows) {
    skf_rows block;
    SKF_TRY(expand(self, first,
                   skf_row_range(buffer, 0, skf_min(buffer.rows, source->rows - first)), &block));
    SKF_TRY(visit(user, &block));
  }
  return SKF_OK;
}

skf_status skf_open_rows(skf_engine *engine, skf_rows whole, const skf_sparse *sparse,
                         int64_t budget, skf_matrix_source *opened) {
  if (!sparse) return skf_open_matrix_source(engine, whole, budget, opened);
  skf_context *ctx = engine->ctx;
  skf_memory memory = engine->ops->memory;
  skf_sparse_source *self;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, sizeof *self, (void **)&self));
  *self = (skf_sparse_source){.a = *sparse};
  self->a.engine = engine;
  SKF_TRY(skf_csr_in_memory(ctx, memory, sparse->csr, &self->a.csr));
  if (whole.b.cols) SKF_TRY(skf_in_memory(ctx, memory, whole.b, &whole.b));
  if (whole.weights.data) SKF_TRY(skf_in_memory(ctx, memory, whole.weights, &whole.weights));
  self->rows = (skf_sparse_rows){self->a.csr, whole, sparse->structure.pairs};
  SKF_TRY(skf_scratch(ctx, SKF_HOST, skf_width(&whole) * sizeof(double), (void **)&self->maxima));
  SKF_TRY(skf_open_matrix_source(engine, whole, budget, opened));
  opened->sparse = self;
  opened->source.read = read_expanded;
  opened->source.sample = NULL;
  return SKF_OK;
}

skf_sparse_source *skf_sparse_behind(const skf_source *source) {
  const skf_ridge_source *ridged = skf_as_ridge_source(source);
  if (ridged) source = ridged->data;
  return source->read == read_expanded ? ((const skf_matrix_source *)source)->sparse : NULL;
}

bool skf_follows_entries(const skf_source *source) {
  /* In the time of one exact product, a dense Gram matrix takes this many, and its block is filled
   * as if it had these further columns. */
  const double dense_products = 30, filling = 64, negligible = 1e6;
  const skf_sparse_source *self = skf_sparse_behind(source);
  if (!self || self->a.csr.cols > SKF_SPARSE_MOST_FACTORED ||
      source->rows * skf_parts(source->dtype) >= SKF_MOST_EXACT_PRODUCTS)
    return false;
  double exact = skf_gram_products(&self->rows), width = (double)skf_real_width(&self->rows);
  return exact <= negligible ||
         dense_products * exact <= (double)source->rows * width * (width / 2 + filling);
}

/* A bad row is made dense, to be named as any other. */
static skf_status survey_once(const skf_source *source, skf_sparse_source *self) {
  if (self->surveyed) return SKF_OK;
  skf_findings found;
  SKF_TRY(SKF_SPARSE(source->engine, inspect, &self->rows, self->maxima, &found));
  self->used_rows = found.used_rows;
  self->surveyed = found.bad_row < 0;
  if (self->surveyed) return SKF_OK;
  skf_matrix buffer;
  skf_rows block;
  SKF_TRY(new_block(self, 1, &buffer));
  SKF_TRY(expand(self, found.bad_row, buffer, &block));
  return skf_inspect_block(source, &block, self->maxima, &found.used_rows);
}

skf_status skf_survey_sparse(skf_source *source, skf_columns *columns) {
  skf_context *ctx = source->engine->ctx;
  skf_sparse_source *self = skf_sparse_behind(source);
  const skf_ridge_source *ridged = skf_as_ridge_source(source);
  SKF_TRY(survey_once(source, self));
  if (!ridged) return skf_adopt_maxima(source, self->maxima, columns);
  skf_mark mark = skf_scratch_mark(ctx);
  double *maxima;
  SKF_TRY(skf_scratch_doubles(ctx, source->unknowns + source->targets, &maxima));
  for (int64_t j = 0; j < source->unknowns + source->targets; j++) {
    bool penalised = j < source->unknowns && (j > 0 || !self->rows.dense.lead);
    maxima[j] = fmax(self->maxima[j], penalised ? sqrt(ridged->ridge) : 0);
  }
  SKF_TRY(skf_adopt_maxima(source, maxima, columns));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

/* M on the host, in double precision. */
static skf_status form_unknowns(skf_context *ctx, skf_sparse_rows rows, const double *scale,
                                skf_csr *m) {
  SKF_TRY(skf_csr_in_memory(ctx, SKF_HOST, rows.a, &rows.a));
  if (rows.dense.weights.data) SKF_TRY(skf_on_host(ctx, rows.dense.weights, &rows.dense.weights));
  skf_csr model = {.rows = rows.a.rows,
                   .cols = skf_unknowns(&rows.dense),
                   .entries = rows.a.entries + (rows.dense.lead ? rows.a.rows : 0),
                   .dtype = skf_work_dtype(rows.a.dtype),
                   .index_type = SKF_INDEX64};
  SKF_TRY(skf_scratch_csr(ctx, model, m));
  int64_t parts = skf_parts(m->dtype), written = 0;
  skf_set_index(m->offsets, SKF_INDEX64, 0, 0);
  for (int64_t i = 0; i < m->rows; i++) {
    skf_sparse_row row = skf_open_row(&rows.a, &rows.dense, i);
    for (int64_t at = 0; at < row.unknowns; at++, written++) {
      skf_row_term term = skf_scaled_term(&rows, &row, scale, at);
      skf_set_index(m->columns, SKF_INDEX64, written / parts, term.column / parts);
      ((double *)m->values)[written] = row.root > 0 ? term.value : 0; /* it may have overflowed */
    }
    skf_set_index(m->offsets, SKF_INDEX64, i + 1, written / parts);
  }
  return SKF_OK;
}

skf_status skf_open_unit_columns(const skf_source *source, const double *scale,
                                 skf_matrix_source *opened) {
  skf_context *ctx = source->engine->ctx;
  skf_csr m;
  SKF_TRY(form_unknowns(ctx, skf_sparse_behind(source)->rows, scale, &m));
  SKF_TRY(skf_transpose_csr(ctx, m, &m));
  int64_t parts = skf_parts(m.dtype);
  for (int64_t row = 0; row < m.rows; row++) {
    double *values = (double *)m.values + skf_row_start(&m, row) * parts, squares = 0;
    int64_t count = (skf_row_start(&m, row + 1) - skf_row_start(&m, row)) * parts;
    for (int64_t at = 0; at < count; at++) squares += values[at] * values[at];
    for (int64_t at = 0; at < count && squares > 0; at++) values[at] /= sqrt(squares);
  }
  skf_sparse columns;
  skf_rows shape = {.a = skf_shape_of(&m), .b = skf_col_range(skf_shape_of(&m), 0, 0)};
  SKF_TRY(skf_open_sparse(source->engine, "the transpose", m, &columns));
  SKF_TRY(skf_open_rows(source->engine, shape, &columns, source->budget, opened));
  opened->source.dtype = source->dtype; /* for the rank rule */
  return SKF_OK;
}
