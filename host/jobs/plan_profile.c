#include "jobs/plan_profile.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/arguments.h"
#include "core/numbers.h"
#include "jobs/plan_spectrum.h"
#include "jobs/scores.h"
#include "lstsq/algebra.h"

/* What a class does with a run of A's rows, which is a work matrix on the host. */
typedef struct {
  skf_context *ctx;
  const skf_model *model;
  skf_matrix vectors; /* the model's, as a work matrix on the host */
  skf_matrix rows;
  double *whole, *spike; /* from the run's first row */
} run;

static skf_status as_work_matrix(skf_context *ctx, skf_matrix from, skf_matrix *work) {
  skf_matrix host;
  SKF_TRY(skf_on_host(ctx, from, &host));
  SKF_TRY(skf_work_matrix(&ctx->cpu, host.rows, host.cols, host.dtype, work));
  return SKF_RUN(&ctx->cpu, pack, &(skf_rows){.a = host, .b = skf_col_range(host, 0, 0)}, NULL,
                 NULL, *work);
}

static int descending(const void *first, const void *second) {
  double a = *(const double *)first, b = *(const double *)second;
  return (a < b) - (a > b);
}

/* What a difference of two vectors with `kept` nonzeros each can reach. It reorders the squares. */
static double sum_of_largest(double *squares, int64_t count, int64_t kept) {
  qsort(squares, count, sizeof *squares, descending);
  double sum = 0;
  for (int64_t at = 0; at < skf_min(2 * kept, count); at++) sum += squares[at];
  return sum;
}

static skf_status sparse_profile(const run *part) {
  const skf_model *model = part->model;
  int64_t width = model->kind == SKF_MODEL_BLOCKS ? model->width : 1;
  int64_t blocks = part->rows.cols / width;
  double *squares;
  SKF_TRY(skf_scratch_doubles(part->ctx, blocks, &squares));
  for (int64_t row = 0; row < part->rows.rows; row++) {
    for (int64_t block = 0; block < blocks; block++) {
      squares[block] = 0;
      for (int64_t col = block * width; col < (block + 1) * width; col++) {
        double square = skf_abs_square(skf_get(part->rows, row, col));
        squares[block] += square;
        skf_raise(&part->spike[row], square);
      }
    }
    if (model->kind != SKF_MODEL_LEVELS)
      part->whole[row] = sum_of_largest(squares, blocks, model->sparsity);
    else
      for (int64_t level = 0, first = 0; level < model->parts; first += model->sizes[level++])
        part->whole[row] +=
            sum_of_largest(squares + first, model->sizes[level], model->ranks[level]);
  }
  return SKF_OK;
}

/* Raises each row's profile to what it sees of the span of two runs of `width` vectors. `seen` is
 * the rows times all the vectors. */
static skf_status raise_to_span(const run *part, skf_matrix seen, int64_t first, int64_t second,
                                int64_t width) {
  skf_engine *cpu = &part->ctx->cpu;
  skf_mark mark = skf_scratch_mark(part->ctx);
  const int64_t starts[] = {first, second}, runs = first == second ? 1 : 2;
  skf_matrix spanning, basis, inside;
  SKF_TRY(skf_work_matrix(cpu, part->vectors.rows, runs * width, seen.dtype, &spanning));
  for (int64_t at = 0; at < runs; at++)
    SKF_TRY(SKF_RUN(cpu, copy, skf_col_range(part->vectors, starts[at], width),
                    skf_col_range(spanning, at * width, width)));
  SKF_TRY(skf_orthonormalise(cpu, (skf_rows){.a = spanning}, NULL,
                             skf_rank_tolerance(part->model->vectors->dtype), &basis));
  SKF_TRY(skf_work_matrix(cpu, seen.rows, basis.cols, seen.dtype, &inside));
  for (int64_t at = 0; at < runs; at++)
    SKF_TRY(SKF_RUN(cpu, multiply, 1, skf_col_range(seen, starts[at], width), false,
                    skf_row_range(basis, at * width, width), at > 0, inside));
  for (int64_t row = 0; row < seen.rows; row++) {
    double sum = 0;
    for (int64_t col = 0; col < inside.cols; col++)
      sum += skf_abs_square(skf_get(inside, row, col));
    skf_raise(&part->whole[row], sum);
  }
  skf_scratch_rewind(part->ctx, mark);
  return SKF_OK;
}

/* A union's differences lie in the sums of two pieces. A network's are given, one to a column. */
static skf_status spanned_profile(const run *part) {
  skf_engine *cpu = &part->ctx->cpu;
  int64_t cols = part->vectors.cols;
  int64_t width = part->model->kind == SKF_MODEL_UNION ? part->model->dimension : 1;
  bool pairs = part->model->kind == SKF_MODEL_UNION && cols > width;
  skf_matrix seen;
  SKF_TRY(skf_work_matrix(cpu, part->rows.rows, cols, part->rows.dtype, &seen));
  SKF_TRY(SKF_RUN(cpu, multiply, 1, part->rows, false, part->vectors, 0, seen));
  for (int64_t first = 0; first < cols; first += width) {
    if (!pairs) SKF_TRY(raise_to_span(part, seen, first, first, width));
    for (int64_t second = 0; pairs && second < first; second += width)
      SKF_TRY(raise_to_span(part, seen, first, second, width));
  }
  return SKF_OK;
}

static skf_status read_vectors(skf_context *ctx, const skf_model *model, skf_matrix a,
                               skf_matrix *work) {
  const char *name = "the model's vectors";
  skf_matrix vectors;
  SKF_TRY(skf_read_view(ctx, name, model->vectors, &vectors));
  SKF_TRY(skf_check_reachable(ctx, name, vectors));
  int64_t cols = skf_max(vectors.cols, 1);
  if (model->kind == SKF_MODEL_UNION &&
      __builtin_mul_overflow(model->pieces, model->dimension, &cols))
    cols = INT64_MAX;
  SKF_TRY(skf_check_shape(ctx, name, vectors, a.cols, cols, a.dtype));
  SKF_TRY(as_work_matrix(ctx, vectors, work));
  for (int64_t col = 0; col < cols; col++)
    for (int64_t row = 0; row < work->rows; row++)
      if (!isfinite(skf_magnitude(skf_get(*work, row, col))))
        return skf_fail(ctx, SKF_NON_FINITE,
                        "%s are not finite at row %" PRId64 ", column %" PRId64, name, row, col);
  return SKF_OK;
}

static skf_status profile_by_runs(skf_context *ctx, const skf_model *model, skf_matrix a,
                                  skf_profile *profile) {
  bool spanned = model->kind == SKF_MODEL_UNION || model->kind == SKF_MODEL_NETWORK;
  run part = {.ctx = ctx, .model = model};
  SKF_TRY(skf_scratch_doubles(ctx, a.rows, &profile->whole));
  SKF_TRY(spanned ? read_vectors(ctx, model, a, &part.vectors)
                  : skf_scratch_doubles(ctx, a.rows, &profile->spike));
  int64_t row_bytes = 2 * (a.cols + part.vectors.cols) * (int64_t)sizeof(double complex);
  int64_t rows = skf_max(ctx->tuning.budget / 2 / row_bytes, 1);
  for (int64_t first = 0; first < a.rows; first += rows) {
    skf_mark mark = skf_scratch_mark(ctx);
    SKF_TRY(
        as_work_matrix(ctx, skf_row_range(a, first, skf_min(rows, a.rows - first)), &part.rows));
    part.whole = profile->whole + first;
    part.spike = spanned ? NULL : profile->spike + first;
    SKF_TRY(spanned ? spanned_profile(&part) : sparse_profile(&part));
    skf_scratch_rewind(ctx, mark);
  }
  return SKF_OK;
}

/* The arcsine law, on an interval that reaches half a mean spacing past the outermost points. */
static skf_status arcsine_profile(skf_context *ctx, skf_matrix points, double *profile) {
  SKF_TRY(skf_check_shape(ctx, "A, the points of the tones,", points, points.rows, 1,
                          skf_real_dtype(points.dtype)));
  skf_matrix host;
  SKF_TRY(as_work_matrix(ctx, points, &host));
  const double *at = host.data;
  double low = INFINITY, high = -INFINITY;
  for (int64_t row = 0; row < host.rows; row++) {
    low = fmin(low, at[row]);
    high = fmax(high, at[row]);
  }
  if (low == high) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "tones need two different points");
  double margin = 0.5 / (double)(host.rows - 1);
  for (int64_t row = 0; row < host.rows; row++) {
    double along = (at[row] - low) / (high - low);
    profile[row] = 1 / sqrt((along + margin) * (1 - along + margin));
  }
  return SKF_OK;
}

static skf_status host_scores(skf_engine *engine, skf_score_request request, skf_profile *profile) {
  skf_matrix scores, host;
  skf_score_outcome outcome = {0};
  request.rows.b = skf_col_range(request.rows.a, 0, 0);
  SKF_TRY(skf_work_matrix(engine, request.rows.a.rows, 1, SKF_FLOAT64, &scores));
  SKF_TRY(skf_find_scores(engine, &request, scores, &outcome));
  SKF_TRY(skf_on_host(engine->ctx, scores, &host));
  profile->whole = host.data;
  profile->rank = outcome.rank;
  return SKF_OK;
}

/* How many columns the model's sizes call for. */
static double model_columns(const skf_model *model, skf_matrix a) {
  if (model->kind == SKF_MODEL_SUBSPACE || model->kind == SKF_MODEL_SPARSE ||
      model->kind == SKF_MODEL_BLOCKS)
    return (double)model->dimension;
  bool levels = model->kind == SKF_MODEL_LEVELS;
  if (!levels && model->kind != SKF_MODEL_LOW_RANK) return (double)a.cols;
  double cols = !levels;
  for (int64_t part = 0; part < model->parts; part++)
    cols = levels ? cols + (double)model->sizes[part] : cols * (double)model->sizes[part];
  return cols;
}

skf_status skf_find_profile(skf_engine *engine, const skf_model *model, skf_matrix a,
                            skf_matrix masses, skf_profile *profile) {
  skf_context *ctx = engine->ctx;
  *profile = (skf_profile){0};
  if (model_columns(model, a) != (double)a.cols)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "A has %" PRId64 " columns, but the model's members have %.0f entries", a.cols,
                    model_columns(model, a));
  if (skf_takes_norm_from_rows(model)) {
    SKF_TRY(host_scores(engine, (skf_score_request){.rows = {.a = a, .weights = masses}}, profile));
    for (int64_t row = 0; row < a.rows; row++) {
      double mass = creal(skf_get(masses, row, 0));
      profile->whole[row] = mass > 0 ? profile->whole[row] / mass : 0;
    }
    return SKF_OK;
  }
  /* A row's squared norm bounds what it sees of any class. Finding it also checks the entries. */
  SKF_TRY(host_scores(engine, (skf_score_request){.rows.a = a, .kind = SKF_SCORES_NORM}, profile));
  switch (model->kind) {
  case SKF_MODEL_SUBSPACE:
  case SKF_MODEL_LOW_RANK:
  case SKF_MODEL_PROJECTION: return SKF_OK;
  case SKF_MODEL_TONES: return arcsine_profile(ctx, a, profile->whole);
  default: return profile_by_runs(ctx, model, a, profile);
  }
}
