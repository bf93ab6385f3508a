/* Puts the rows of a set of jobs where the engine can draw from them. */
#include "core/matrix.h"
#include "jobs/job.h"

/* Rows that one thread turns round in its cache. */
enum { ROWS_IN_CACHE = 256 };

/* No larger copy is made only to change the layout. */
#define MOST_TURNED_BYTES 0x1p30

static double bytes_of(const skf_task *task) {
  return (double)task->rows * (double)(task->unknowns + task->targets + 1) *
         (double)skf_entry_bytes(task->dtype);
}

/* Whether a copy that is not essential leaves enough of the memory limit for the solver. */
static bool has_room(const skf_context *ctx, double bytes) {
  return !ctx->options.memory_limit ||
         (double)ctx->arena.held + bytes <= (double)ctx->options.memory_limit / 4;
}

static skf_slice slice_of(skf_matrix m) {
  return (skf_slice){m.data, skf_row_step(m), skf_col_step(m)};
}

/* A and B side by side in row-major order, so that a drawn row is one run of bytes. */
static skf_status allocate_rows(skf_context *ctx, const skf_task *task, skf_memory memory,
                                skf_rows *rows) {
  skf_matrix both =
      skf_view(NULL, task->rows, task->unknowns + task->targets, SKF_ROW_MAJOR, task->dtype);
  SKF_TRY(skf_scratch_like(ctx, memory, both, &both));
  *rows = (skf_rows){.a = skf_col_range(both, 0, task->unknowns),
                     .b = skf_col_range(both, task->unknowns, task->targets)};
  return SKF_OK;
}

/* Copies A and B, in one memory, to any layout. The weights of `to`, if it has any, become ones. */
static skf_status turn_rows(skf_context *ctx, skf_rows from, skf_rows to) {
  int64_t rows = from.a.rows;
  skf_member member = {.rows = rows,
                       .unknowns = from.a.cols,
                       .targets = from.b.cols,
                       .source_rows = rows,
                       .a = slice_of(from.a),
                       .b = slice_of(from.b)};
  to.first_row = 0;
  if (to.a.memory == SKF_DEVICE) return SKF_RUN(&ctx->cuda, gather, &member, &to);
#pragma omp parallel for if (rows > 64 * (int64_t)ROWS_IN_CACHE)
  for (int64_t first = 0; first < rows; first += ROWS_IN_CACHE) {
    skf_rows block = skf_rows_range(to, first, skf_min(ROWS_IN_CACHE, rows - first));
    SKF_RUN(&ctx->cpu, gather, &member, &block); /* which cannot fail */
  }
  return SKF_OK;
}

/* A column in the one layout that can express any step. */
static skf_matrix strided(skf_matrix column) {
  column.ld = skf_row_step(column);
  column.layout = SKF_ROW_MAJOR;
  return column;
}

static skf_status append_part(skf_context *ctx, skf_rows part, skf_rows stack) {
  int64_t step = skf_max(ctx->tuning.budget / 4 / 16 / skf_width(&part), 1);
  for (int64_t first = 0; first < part.a.rows; first += step) {
    skf_mark mark = skf_scratch_mark(ctx);
    skf_rows from = skf_rows_range(part, first, skf_min(step, part.a.rows - first));
    skf_rows to = skf_rows_range(stack, from.first_row, from.a.rows);
    SKF_TRY(skf_in_memory(ctx, to.a.memory, from.a, &from.a));
    SKF_TRY(skf_in_memory(ctx, to.a.memory, from.b, &from.b));
    SKF_TRY(turn_rows(ctx, from, to));
    if (from.weights.data) SKF_TRY(skf_copy(ctx, strided(from.weights), strided(to.weights)));
    skf_scratch_rewind(ctx, mark);
  }
  return SKF_OK;
}

static skf_status stack_parts(skf_context *ctx, const skf_task *task, skf_memory memory,
                              skf_rows *stack) {
  SKF_TRY(allocate_rows(ctx, task, memory, stack));
  for (int64_t at = 0; at < task->job.parts; at++)
    if (task->parts[at].weights.data && !stack->weights.data)
      SKF_TRY(skf_scratch_matrix(ctx, memory, task->rows, 1, skf_real_dtype(task->dtype),
                                 &stack->weights));
  for (int64_t at = 0; at < task->job.parts; at++)
    SKF_TRY(append_part(ctx, task->parts[at], *stack));
  return SKF_OK;
}

static skf_status place_rows(skf_context *ctx, const skf_task *task, skf_memory memory,
                             skf_rows *rows) {
  if (task->job.parts > 1) return stack_parts(ctx, task, memory, rows);
  *rows = task->parts[0];
  SKF_TRY(skf_in_memory(ctx, memory, rows->a, &rows->a));
  SKF_TRY(skf_in_memory(ctx, memory, rows->b, &rows->b));
  return rows->weights.data ? skf_in_memory(ctx, memory, rows->weights, &rows->weights) : SKF_OK;
}

/* Rows that do not fit on the GPU stay on the host, and only those drawn cross the bus. */
static skf_status place_near_engine(skf_dataset *data, const skf_task *task) {
  skf_context *ctx = data->engine->ctx;
  bool on_device = task->parts[0].a.memory == SKF_DEVICE;
  if (data->engine != &ctx->cpu && (on_device || has_room(ctx, bytes_of(task)))) {
    skf_mark mark = skf_scratch_mark(ctx);
    skf_status status = place_rows(ctx, task, SKF_DEVICE, &data->rows);
    if (status != SKF_OUT_OF_MEMORY) return status;
    skf_scratch_rewind(ctx, mark);
  }
  return place_rows(ctx, task, SKF_HOST, &data->rows);
}

/* Each entry of a drawn row of a column-major matrix costs a cache line, so a copy soon repays. */
static skf_status turn_if_quicker(skf_dataset *data, const skf_task *task) {
  skf_context *ctx = data->engine->ctx;
  skf_rows turned;
  data->by_rows = data->rows;
  if (task->unknowns == 1 || data->rows.a.layout == SKF_ROW_MAJOR ||
      data->drawn_rows < (double)task->rows || bytes_of(task) > MOST_TURNED_BYTES ||
      !has_room(ctx, bytes_of(task)) ||
      allocate_rows(ctx, task, data->rows.a.memory, &turned) != SKF_OK)
    return SKF_OK;
  data->by_rows.a = turned.a;
  data->by_rows.b = turned.b;
  return turn_rows(ctx, data->rows, turned);
}

skf_status skf_open_dataset(skf_dataset *data, const skf_task *task) {
  skf_context *ctx = data->engine->ctx;
  if (data->open) return SKF_OK;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, SKF_MOST_SHARED_DISTRIBUTIONS * sizeof *data->distributions,
                      (void **)&data->distributions));
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, task->unknowns, task->targets, task->dtype,
                             &data->exact.x));
  SKF_TRY(place_near_engine(data, task));
  SKF_TRY(turn_if_quicker(data, task));
  data->open = true;
  skf_keep_scratch(data);
  return SKF_OK;
}
