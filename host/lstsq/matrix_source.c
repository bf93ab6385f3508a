#include "core/matrix.h"
#include "lstsq/source.h"

enum { VIEWS = 3 };

static skf_matrix *view_of(skf_rows *rows, int index) {
  return index == 0 ? &rows->a : index == 1 ? &rows->b : &rows->weights;
}

static bool must_move(skf_matrix view, skf_memory memory) {
  return view.data && view.cols && view.memory != memory;
}

static int64_t moved_row_bytes(skf_rows rows, skf_memory memory) {
  int64_t bytes = 0;
  for (int i = 0; i < VIEWS; i++) {
    skf_matrix view = *view_of(&rows, i);
    if (must_move(view, memory)) bytes += view.cols * skf_entry_bytes(view.dtype);
  }
  return bytes;
}

/* Starts bringing one block to the engine. `block` is ready after finish_fetch. */
static skf_status start_fetch(skf_matrix_source *self, int64_t index, skf_rows *block) {
  skf_engine *engine = self->source.engine;
  int64_t first = index * self->block_rows;
  int64_t count = skf_min(self->block_rows, self->whole.a.rows - first);
  *block = skf_rows_range(self->whole, first, count);
  skf_matrix from[VIEWS], to[VIEWS];
  int moved = 0;
  for (int i = 0; i < VIEWS; i++) {
    skf_matrix *view = view_of(block, i);
    if (!must_move(*view, engine->ops->memory)) continue;
    from[moved] = *view;
    to[moved++] = *view = skf_row_range(*view_of(&self->buffers[index % 2], i), 0, count);
  }
  if (engine->ops->upload_start)
    return SKF_RUN(engine, upload_start, from, to, moved, self->staging, self->staging_bytes);
  for (int i = 0; i < moved; i++) SKF_TRY(skf_copy(engine->ctx, from[i], to[i]));
  return SKF_OK;
}

static skf_status finish_fetch(const skf_engine *engine) {
  return engine->ops->upload_finish ? engine->ops->upload_finish(engine->state) : SKF_OK;
}

static skf_status read_resident(skf_source *source, skf_visitor visit, void *user) {
  return source->rows ? visit(user, &((skf_matrix_source *)source)->whole) : SKF_OK;
}

static skf_status read_in_blocks(skf_source *source, skf_visitor visit, void *user) {
  skf_matrix_source *self = (skf_matrix_source *)source;
  int64_t blocks = skf_ceil_div(self->whole.a.rows, self->block_rows);
  skf_rows next;
  SKF_TRY(start_fetch(self, 0, &next));
  for (int64_t index = 0; index < blocks; index++) {
    SKF_TRY(finish_fetch(source->engine));
    SKF_TRY(skf_poll(source->engine->ctx));
    skf_rows block = next;
    if (index + 1 < blocks) SKF_TRY(start_fetch(self, index + 1, &next));
    skf_status status = visit(user, &block);
    if (status == SKF_OK) continue;
    if (index + 1 < blocks) finish_fetch(source->engine); /* its buffer is about to be reused */
    return status;
  }
  return SKF_OK;
}

static skf_status sample_rows(skf_source *source, skf_strata strata, const double *scale,
                              skf_matrix packed) {
  const skf_rows *whole = &((skf_matrix_source *)source)->whole;
  skf_context *ctx = source->engine->ctx;
  if (!source->crosses_bus) return SKF_RUN(source->engine, pack, whole, &strata, scale, packed);
  skf_mark mark = skf_scratch_mark(ctx);
  skf_matrix on_host;
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, packed, &on_host));
  SKF_TRY(SKF_RUN(&ctx->cpu, pack, whole, &strata, scale, on_host));
  SKF_TRY(skf_copy(ctx, on_host, packed));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

static skf_matrix_source resident_source(skf_engine *engine, skf_rows whole, int64_t budget) {
  skf_source source = {.engine = engine,
                       .rows = whole.a.rows,
                       .unknowns = skf_unknowns(&whole),
                       .targets = whole.b.cols,
                       .dtype = whole.a.dtype,
                       .budget = budget,
                       .rereadable = true,
                       .weighted = whole.weights.data != NULL,
                       .read = read_resident,
                       .sample = sample_rows};
  return (skf_matrix_source){.source = source, .whole = whole};
}

skf_matrix_source skf_work_source(skf_engine *engine, skf_matrix m, int64_t budget) {
  return resident_source(engine, (skf_rows){.a = m, .b = skf_col_range(m, 0, 0)}, budget);
}

static skf_status allocate_buffers(skf_matrix_source *self, int count, int64_t row_bytes) {
  skf_engine *engine = self->source.engine;
  for (int buffer = 0; buffer < count; buffer++)
    for (int i = 0; i < VIEWS; i++) {
      skf_matrix model = skf_row_range(*view_of(&self->whole, i), 0, self->block_rows);
      if (must_move(model, engine->ops->memory))
        SKF_TRY(skf_scratch_like(engine->ctx, engine->ops->memory, model,
                                 view_of(&self->buffers[buffer], i)));
    }
  int64_t block_bytes = self->block_rows * row_bytes;
  if (engine->ops->upload_start) {
    const int64_t least_staging = 64 << 10;
    self->staging_bytes = skf_max(skf_min(self->source.budget / 8, block_bytes), least_staging);
    SKF_TRY(skf_scratch(engine->ctx, SKF_PINNED, self->staging_bytes, &self->staging));
  }
  int64_t left = self->source.budget - count * block_bytes - (int64_t)self->staging_bytes;
  self->source.budget = skf_max(left, self->source.budget / 4);
  return SKF_OK;
}

skf_status skf_open_matrix_source(skf_engine *engine, skf_rows whole, int64_t budget,
                                  skf_matrix_source *opened) {
  *opened = resident_source(engine, whole, budget);
  int64_t row_bytes = moved_row_bytes(whole, engine->ops->memory);
  if (!row_bytes || !whole.a.rows) return SKF_OK;
  if (whole.a.rows <= budget / 2 / row_bytes) {
    skf_rows moved;
    opened->block_rows = whole.a.rows;
    SKF_TRY(allocate_buffers(opened, 1, row_bytes));
    SKF_TRY(start_fetch(opened, 0, &moved));
    opened->whole = moved;
    return finish_fetch(engine);
  }
  const int64_t aligned_rows = 64;
  int64_t fitting = skf_max(budget / 4 / row_bytes, 1);
  opened->block_rows = fitting > aligned_rows ? fitting / aligned_rows * aligned_rows : fitting;
  opened->source.crosses_bus = true;
  opened->source.read = read_in_blocks;
  if (moved_row_bytes(whole, SKF_HOST)) opened->source.sample = NULL;
  return allocate_buffers(opened, 2, row_bytes);
}
