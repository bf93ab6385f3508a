#include "jobs/sketch.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/arguments.h"
#include "core/matrix.h"
#include "core/peers.h"
#include "draw/groups.h"
#include "draw/shared_design.h"
#include "jobs/shared.h"
#include "jobs/sparse.h"
#include "lstsq/passes.h"
#include "operator/vectors.h"

/* ---- Sources. */

typedef struct {
  skf_sketcher sketcher;
  const double *scale;
  int64_t budget;
  bool started; /* `to` holds a sum */
  skf_matrix to;
} sketch_sum;

static skf_status add_block(void *user, const skf_rows *block) {
  sketch_sum *sum = user;
  bool add = sum->started;
  sum->started = true;
  return skf_sketch_block(&sum->sketcher, block, sum->scale, sum->budget, add, sum->to);
}

/* `total_rows` is 0 if it is not known. */
static skf_status sum_blocks(skf_source *source, skf_sketch sketch, int64_t total_rows,
                             sketch_sum sum) {
  skf_context *ctx = source->engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  SKF_TRY(skf_prepare_sketch(source->engine, sketch, &sum.sketcher));
  if (total_rows && sum.sketcher.end_row > total_rows)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the design can draw row %" PRId64 ", but the matrix has %" PRId64 " rows",
                    sum.sketcher.end_row - 1, total_rows);
  sum.budget = source->budget;
  if (skf_sparse_behind(source) && sketch.kind != SKF_SKETCH_GAUSSIAN) {
    SKF_TRY(skf_sketch_sparse_rows(&sum.sketcher, source, sum.scale, sum.started, sum.to));
  } else {
    SKF_TRY(source->read(source, add_block, &sum));
    if (!sum.started) SKF_TRY(skf_clear_sketch(source->engine, sum.to));
  }
  skf_scratch_rewind(ctx, mark);
  if (!source->shared_rows) return SKF_OK;
  return skf_peers_combine(ctx, "a sketch", SKF_COMBINE_SUM, &sum.to, 1);
}

skf_status skf_sketch_source(skf_source *source, skf_sketch sketch, const double *scale,
                             skf_matrix to) {
  sketch_sum sum = {.scale = scale, .to = to};
  return sum_blocks(source, sketch, skf_all_rows(source), sum);
}

/* ---- The public calls. */

typedef struct {
  skf_sketch sketch;
  skf_sketch_options options;
  skf_matrix a, sa;
  const skf_sparse *sparse; /* A, unless it is dense */
} request;

static skf_rows rows_of(skf_matrix m, int64_t first_row) {
  return (skf_rows){.a = m, .b = skf_col_range(m, 0, 0), .first_row = first_row};
}

static skf_status read_sketch(skf_context *ctx, const skf_sketch *given, skf_sketch *sketch) {
  if (!given) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the sketch is NULL");
  return skf_read_options(ctx, "skf_sketch", given, sketch, sizeof *sketch);
}

static skf_status place_block(skf_context *ctx, int64_t rows, request *call) {
  skf_sketch_options *options = &call->options;
  if (!call->a.cols || (!rows && !options->total_rows))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "A is empty: it is %" PRId64 " x %" PRId64, rows,
                    call->a.cols);
  if (options->first_row < 0 || options->first_row > INT64_C(1) << 62)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "first_row is %" PRId64 ", but must be from 0 to 2^62", options->first_row);
  int64_t end = options->first_row + rows;
  if (!options->total_rows) options->total_rows = end;
  if (options->total_rows >= end) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                  "total_rows is %" PRId64 ", but the block ends at row %" PRId64,
                  options->total_rows, end - 1);
}

/* The ranks' rows together make the block. */
static skf_status join_ranks(skf_engine *engine, request *call, skf_rows *own, int64_t *rows) {
  const skf_sketch *sketch = &call->sketch;
  char terms[256];
  snprintf(terms, sizeof terms,
           "the call skf_sketch_apply; kind %s; %" PRId64 " sketch rows; nonzeros %" PRId64
           "; seed %" PRIu64 "; first_row %" PRId64 "; total_rows %" PRId64 "; accumulate %d",
           skf_sketch_kind_name(sketch->kind), sketch->rows, sketch->nonzeros, sketch->seed,
           call->options.first_row, call->options.total_rows, call->options.accumulate != 0);
  SKF_TRY(skf_join_rows(engine->ctx, terms, own, rows));
  SKF_TRY(place_block(engine->ctx, *rows, call));
  if (!sketch->design) return SKF_OK;
  return skf_join_design(engine->ctx, engine, "a design to sketch by", &call->sketch.design);
}

static skf_status read_request(skf_context *ctx, const skf_sketch *sketch, skf_input *input,
                               const skf_sketch_options *options, const skf_matrix *sa,
                               request *call) {
  SKF_TRY(read_sketch(ctx, sketch, &call->sketch));
  SKF_TRY(skf_check_sketch(ctx, &call->sketch));
  SKF_TRY(
      skf_read_options(ctx, "skf_sketch_options", options, &call->options, sizeof call->options));
  const skf_matrix *a = &call->a;
  SKF_TRY(skf_read_input(ctx, input, &call->a));
  SKF_TRY(skf_read_view(ctx, "SA", sa, &call->sa));
  if (!ctx->peers) SKF_TRY(place_block(ctx, a->rows, call));
  return skf_check_shape(ctx, "SA", call->sa, call->sketch.rows, a->cols, a->dtype);
}

static skf_status choose_engine(skf_context *ctx, skf_input *a, request *call,
                                skf_engine **engine) {
  const double flops_to_draw = 500, flops_to_add = 8; /* as long as these take on a CPU */
  const skf_sketch *sketch = &call->sketch;
  double rows = (double)call->a.rows;
  double numbers = (double)call->a.cols * (double)skf_parts(call->a.dtype);
  double flops = sketch->kind == SKF_SKETCH_GAUSSIAN
                     ? rows * (double)sketch->rows * (2 * numbers + flops_to_draw)
                     : rows * (double)sketch->nonzeros * numbers * flops_to_add;
  double bytes = rows * (double)call->a.cols * (double)skf_entry_bytes(call->a.dtype);
  if (sketch->kind == SKF_SKETCH_SAMPLE) bytes = 0; /* the CPU reads only the drawn rows */
  /* A design that lies on the GPU counts as an input there. */
  const skf_matrix design = {.memory =
                                 skf_design_on_device(sketch->design) ? SKF_DEVICE : SKF_HOST};
  const char *const names[] = {"the design", "A", "SA"};
  const skf_matrix views[] = {design, call->a, call->sa};
  return skf_engine_for_input(ctx, a, names, views, 2, 3, flops, bytes, engine, &call->sparse);
}

/* Every bad entry spoils the sums, so A is searched only if they are spoilt. */
static skf_status check_sums(skf_source *source, skf_matrix sums, bool accumulated) {
  skf_context *ctx = source->engine->ctx;
  skf_rows rows = rows_of(sums, 0);
  skf_findings found;
  double *maxima, largest = skf_is_single(source->dtype) ? FLT_MAX : DBL_MAX;
  SKF_TRY(skf_scratch_doubles(ctx, sums.cols, &maxima));
  SKF_TRY(SKF_RUN(source->engine, inspect, &rows, maxima, &found));
  int64_t col = found.bad_row >= 0 ? found.bad_column : 0;
  while (found.bad_row < 0 && col < sums.cols && maxima[col] <= largest) col++;
  if (col == sums.cols) return SKF_OK;
  skf_columns columns;
  SKF_TRY(skf_open_columns(source, &columns));
  SKF_TRY(skf_survey(source, &columns));
  return skf_fail(ctx, SKF_NON_FINITE, "column %" PRId64 " of SA overflows %s%s", col,
                  skf_dtype_name(source->dtype), accumulated ? ", or was not finite before" : "");
}

/* Where SA is summed: in place if it can be. The CPU adds sparse rows in either layout, which saves
 * transposing an SA that may be far larger than A. */
static skf_status open_sums(skf_engine *engine, const request *call, skf_matrix *sums) {
  skf_matrix sa = call->sa, model = sa;
  bool any_layout =
      call->sparse && call->sketch.kind != SKF_SKETCH_GAUSSIAN && engine == &engine->ctx->cpu;
  model.layout = any_layout ? sa.layout : SKF_COLUMN_MAJOR;
  model.dtype = skf_work_dtype(sa.dtype);
  *sums = sa;
  if (!call->options.accumulate && sa.memory == engine->ops->memory && sa.layout == model.layout &&
      sa.dtype == model.dtype && (uintptr_t)sa.data % skf_entry_bytes(sa.dtype) == 0)
    return SKF_OK;
  return skf_scratch_like(engine->ctx, engine->ops->memory, model, sums);
}

static skf_status apply(skf_context *ctx, const skf_sketch *sketch, skf_input *a,
                        const skf_sketch_options *options, const skf_matrix *sa) {
  request call;
  skf_engine *engine;
  SKF_TRY(read_request(ctx, sketch, a, options, sa, &call));
  SKF_TRY(choose_engine(ctx, a, &call, &engine));

  skf_rows own = rows_of(call.a, 0);
  int64_t shared_rows = 0;
  if (ctx->peers) SKF_TRY(join_ranks(engine, &call, &own, &shared_rows));
  own.first_row += call.options.first_row;

  bool accumulate = call.options.accumulate;
  sketch_sum sum = {.started = accumulate && !skf_rank(ctx)};
  SKF_TRY(open_sums(engine, &call, &sum.to));
  if (sum.started) SKF_TRY(skf_transfer(engine, call.sa, sum.to));

  skf_matrix_source rows;
  SKF_TRY(skf_open_rows(engine, own, call.sparse, ctx->tuning.budget, &rows));
  /* Even a block of no rows is shared. */
  rows.source.shared_rows = ctx->peers ? skf_max(shared_rows, 1) : 0;
  SKF_TRY(sum_blocks(&rows.source, call.sketch, call.options.total_rows, sum));
  SKF_TRY(check_sums(&rows.source, sum.to, accumulate));
  return sum.to.data == call.sa.data ? SKF_OK : skf_transfer(engine, sum.to, call.sa);
}

static skf_status sketch_input(skf_context *ctx, const skf_sketch *sketch, skf_input *a,
                               const skf_sketch_options *options, const skf_matrix *sa) {
  SKF_TRY(skf_collective_begin(ctx));
  skf_status status;
  SKF_RETRY(ctx, status, apply(ctx, sketch, a, options, sa));
  return skf_collective_end(ctx, status);
}

skf_status skf_sketch_apply(skf_context *ctx, const skf_sketch *sketch, const skf_matrix *a,
                            const skf_sketch_options *options, skf_matrix *sa) {
  return sketch_input(ctx, sketch, &(skf_input){.dense = a}, options, sa);
}

skf_status skf_sketch_apply_sparse(skf_context *ctx, const skf_sketch *sketch, const skf_csr *a,
                                   const skf_sketch_options *options, skf_matrix *sa) {
  return sketch_input(ctx, sketch, &(skf_input){SKF_INPUT_SPARSE, .csr = a}, options, sa);
}

static skf_status plan(skf_context *ctx, int64_t unknowns, double epsilon, double failure,
                       skf_sketch *given) {
  skf_sketch sketch;
  SKF_TRY(read_sketch(ctx, given, &sketch));
  if (sketch.size < sizeof sketch)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "set skf_sketch.size to sizeof(skf_sketch)");
  if (sketch.kind == SKF_SKETCH_SAMPLE)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "samples are planned by skf_plan_counts");
  if (unknowns < 1)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "unknowns is %" PRId64 ", but must be positive",
                    unknowns);
  if (!(epsilon > 0) || isinf(epsilon))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "epsilon is %g, but must be finite and positive",
                    epsilon);
  if (!(failure > 0 && failure < 1))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "failure is %g, but must be between 0 and 1",
                    failure);
  skf_sketch sized = skf_sketch_for(unknowns, epsilon, failure, sketch.seed);
  sketch.rows = sized.rows;
  sketch.nonzeros = sketch.kind == SKF_SKETCH_SPARSE_SIGN ? sized.nonzeros : 0;
  SKF_TRY(skf_check_sketch(ctx, &sketch));
  given->rows = sketch.rows;
  given->nonzeros = sketch.nonzeros;
  return SKF_OK;
}

skf_status skf_sketch_plan(skf_context *ctx, int64_t unknowns, double epsilon, double failure,
                           skf_sketch *sketch) {
  SKF_TRY(skf_call_begin(ctx));
  skf_status status =
      plan(ctx, unknowns, epsilon == 0 ? 0.1 : epsilon, failure == 0 ? 0.05 : failure, sketch);
  return skf_call_end(ctx, status, false);
}

const char *skf_sketch_kind_name(skf_sketch_kind kind) {
  static const char *const names[] = {"sparse", "gaussian", "sample"};
  return (unsigned)kind <= SKF_SKETCH_SAMPLE ? names[kind] : "unknown";
}
