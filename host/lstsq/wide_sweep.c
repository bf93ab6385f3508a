#include "lstsq/wide_sweep.h"

#include "lstsq/algebra.h"
#include "lstsq/wide_basis.h"

typedef struct {
  skf_wide_system *system;
  const skf_sweep *sweep;
  skf_matrix steps, packed, piece, product; /* in the engine's memory */
  skf_matrix whitener, whitened;            /* likewise, but absent if W is already in `steps` */
  skf_matrix whole; /* x, if reflections have formed it; then there are no `steps` */
  skf_matrix lost;  /* what rounding has dropped from `fitted` */
} sweeper;

/* Kahan's summation: there may be very many pieces. */
static void accumulate(skf_matrix part, skf_matrix sum, skf_matrix lost) {
  const double *parts = part.data;
  double *sums = sum.data, *losses = lost.data;
  for (int64_t i = 0; i < sum.rows * sum.cols * skf_parts(sum.dtype); i++) {
    double added = parts[i] + losses[i], total = sums[i] + added;
    losses[i] = added - (total - sums[i]);
    sums[i] = total;
  }
}

static skf_status sweep_piece(sweeper *self, const skf_rows *rows) {
  skf_engine *engine = self->system->transposed.source.engine;
  const skf_sweep *sweep = self->sweep;
  skf_matrix packed = skf_row_range(self->packed, 0, rows->a.rows), on_host;
  skf_matrix piece = self->whole.data ? skf_row_range(self->whole, rows->first_row, rows->a.rows)
                                      : skf_row_range(self->piece, 0, rows->a.rows);
  SKF_TRY(SKF_RUN(engine, pack, rows, NULL, skf_pass_scale(&self->system->columns), packed));
  skf_matrix basis = packed;
  if (self->whitener.data) {
    basis = skf_row_range(self->whitened, 0, packed.rows);
    SKF_TRY(SKF_RUN(engine, multiply, 1, packed, false, self->whitener, 0, basis));
  }
  for (int64_t first = 0; first < self->steps.cols; first += piece.cols)
    SKF_TRY(SKF_RUN(engine, multiply, 1, basis, false,
                    skf_col_range(self->steps, first, piece.cols), first > 0, piece));
  SKF_TRY(skf_on_host(engine->ctx, piece, &on_host));
  if (sweep->visit) SKF_TRY(sweep->visit(sweep->user, rows->first_row, on_host));
  skf_add_squares(on_host, sweep->squares);
  SKF_TRY(SKF_RUN(engine, multiply, 1, packed, true, piece, 0, self->product));
  SKF_TRY(skf_on_host(engine->ctx, self->product, &on_host));
  accumulate(on_host, sweep->fitted, self->lost);
  return SKF_OK;
}

static skf_status sweep_block(void *user, const skf_rows *block) {
  sweeper *self = user;
  skf_context *ctx = self->system->factor.engine->ctx;
  for (int64_t first = 0; first < block->a.rows; first += self->packed.rows) {
    skf_rows rows =
        skf_rows_range(*block, first, skf_min(self->packed.rows, block->a.rows - first));
    skf_mark mark = skf_scratch_mark(ctx);
    SKF_TRY(sweep_piece(self, &rows));
    skf_scratch_rewind(ctx, mark);
  }
  return SKF_OK;
}

/* For a sparse A, all of x is one piece. */
static skf_status sweep_entries(const sweeper *self) {
  const skf_sparse *transposed = &self->system->transposed.sparse->a;
  skf_engine *engine = transposed->engine;
  const skf_sweep *sweep = self->sweep;
  skf_matrix x, part, on_host;
  SKF_TRY(skf_work_matrix(engine, transposed->csr.rows, self->piece.cols, self->piece.dtype, &x));
  SKF_TRY(skf_scratch_like(engine->ctx, x.memory, x, &part));
  for (int64_t first = 0; first < self->steps.cols; first += x.cols) {
    SKF_TRY(skf_sparse_multiply(transposed, false, skf_col_range(self->steps, first, x.cols),
                                first ? part : x));
    if (first) SKF_TRY(SKF_RUN(engine, add, 1, part, x));
  }
  SKF_TRY(skf_on_host(engine->ctx, x, &on_host));
  if (sweep->visit) SKF_TRY(sweep->visit(sweep->user, 0, on_host));
  skf_add_squares(on_host, sweep->squares);
  SKF_TRY(skf_sparse_multiply(&self->system->sparse, true, x, self->product));
  return skf_copy(engine->ctx, self->product, sweep->fitted);
}

static skf_status reflect_steps(sweeper *self) {
  const skf_wide_system *system = self->system;
  skf_engine *cpu = system->factor.engine;
  skf_matrix steps = self->sweep->steps, part;
  int64_t count = self->sweep->fitted.cols;
  SKF_TRY(skf_work_matrix(cpu, system->transposed.source.rows, count, steps.dtype, &self->whole));
  SKF_TRY(skf_reflect_step(system, skf_col_range(steps, 0, count), self->whole));
  if (steps.cols > count) SKF_TRY(skf_scratch_like(cpu->ctx, SKF_HOST, self->whole, &part));
  for (int64_t first = count; first < steps.cols; first += count) {
    SKF_TRY(skf_reflect_step(system, skf_col_range(steps, first, count), part));
    SKF_TRY(SKF_RUN(cpu, add, 1, part, self->whole));
  }
  return SKF_OK;
}

static skf_status prepare_steps(sweeper *self, int64_t piece_rows) {
  const skf_wide_system *system = self->system;
  skf_engine *engine = system->transposed.source.engine, *cpu = system->factor.engine;
  skf_context *ctx = engine->ctx;
  skf_matrix steps = self->sweep->steps, scaled;
  if (system->whitens_rows) {
    skf_matrix whitener = system->factor.pseudo_inverse;
    SKF_TRY(skf_scratch_like(ctx, SKF_HOST, whitener, &scaled));
    SKF_TRY(SKF_RUN(cpu, rescale, system->factors, whitener, NULL, NULL, scaled));
    SKF_TRY(skf_in_memory(ctx, engine->ops->memory, scaled, &self->whitener));
    SKF_TRY(skf_work_matrix(engine, piece_rows, steps.rows, steps.dtype, &self->whitened));
    return skf_in_memory(ctx, engine->ops->memory, steps, &self->steps);
  }
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, steps, &scaled));
  /* Block by block, so that an old step gives the same bits in every sweep. */
  for (int64_t first = 0, count = self->sweep->fitted.cols; first < steps.cols; first += count)
    SKF_TRY(skf_whiten_wide(system, false, skf_col_range(steps, first, count),
                            skf_col_range(scaled, first, count)));
  SKF_TRY(SKF_RUN(cpu, rescale, system->factors, scaled, NULL, NULL, scaled));
  return skf_in_memory(ctx, engine->ops->memory, scaled, &self->steps);
}

skf_status skf_sweep_wide(skf_wide_system *system, const skf_sweep *sweep) {
  skf_source *source = &system->transposed.source;
  skf_engine *engine = source->engine, *cpu = system->factor.engine;
  skf_context *ctx = engine->ctx;
  int64_t m = source->unknowns, targets = sweep->fitted.cols;
  /* Every sweep must cut the same pieces, to round in the same way. */
  int64_t row_bytes =
      (2 * m + 3 * skf_max(m, system->b.cols)) * skf_entry_bytes(sweep->fitted.dtype);
  int64_t rows = skf_min(source->budget / row_bytes, source->rows);
  if (engine == cpu) rows = skf_min(rows, 512);
  rows = skf_max(rows, 1);

  skf_mark mark = skf_scratch_mark(ctx);
  sweeper self = {.system = system, .sweep = sweep};
  SKF_TRY(system->reflections ? reflect_steps(&self) : prepare_steps(&self, rows));
  SKF_TRY(skf_work_matrix(engine, rows, m, source->dtype, &self.packed));
  SKF_TRY(skf_work_matrix(engine, rows, targets, source->dtype, &self.piece));
  SKF_TRY(skf_work_matrix(engine, m, targets, source->dtype, &self.product));
  SKF_TRY(skf_work_matrix(cpu, m, targets, source->dtype, &self.lost));
  SKF_TRY(skf_set_zero(cpu, self.lost));
  SKF_TRY(skf_set_zero(cpu, sweep->fitted));
  for (int64_t j = 0; j < targets; j++) sweep->squares[j] = 0;
  bool by_entries =
      system->sparse.engine == engine && !system->whitens_rows && !system->columns.rescaled;
  SKF_TRY(by_entries ? sweep_entries(&self) : source->read(source, sweep_block, &self));
  system->reads++;
  skf_scratch_rewind(ctx, mark);
  return SKF_RUN(cpu, rescale, system->factors, sweep->fitted, NULL, NULL, sweep->fitted);
}
