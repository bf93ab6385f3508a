/* The distortion of draws that have been made. */
#include <inttypes.h>

#include "core/matrix.h"
#include "draw/distribution.h"
#include "jobs/plan_spectrum.h"
#include "lstsq/algebra.h"
#include "lstsq/input.h"

/* The caller's lists as views. `host_starts` and `host_indices` are for checking them. */
typedef struct {
  skf_row_lists given;
  skf_matrix weights;
  const int64_t *host_starts, *host_indices;
} checked_lists;

static skf_status words_on_host(skf_context *ctx, const char *name, const int64_t *words,
                                int64_t count, skf_memory memory, const int64_t **on_host) {
  *on_host = NULL;
  if (!words) return SKF_OK;
  skf_matrix given = skf_word_view(words, count, memory), view, host;
  SKF_TRY(skf_read_vector(ctx, name, &given, &view));
  SKF_TRY(skf_on_host(ctx, view, &host));
  *on_host = host.data;
  return SKF_OK;
}

static skf_status read_lists(skf_context *ctx, skf_matrix a, int64_t count,
                             const skf_row_lists *given, checked_lists *lists) {
  *lists = (checked_lists){.given = *given};
  SKF_TRY(words_on_host(ctx, "starts", given->starts, count + 1, a.memory, &lists->host_starts));
  SKF_TRY(
      words_on_host(ctx, "indices", given->indices, given->total, a.memory, &lists->host_indices));
  for (int64_t at = 0; lists->host_indices && at < given->total; at++)
    if (lists->host_indices[at] < 0 || lists->host_indices[at] >= a.rows)
      return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                      "indices[%" PRId64 "] is %" PRId64 ", but A has %" PRId64 " rows", at,
                      lists->host_indices[at], a.rows);
  if (!given->weights) return SKF_OK;
  skf_matrix weights = skf_word_view(given->weights, given->total, a.memory);
  weights.dtype = skf_real_dtype(a.dtype);
  return skf_read_vector(ctx, "weights", &weights, &lists->weights);
}

/* A sparse draw is all of A, with each row weighted by the sum over its draws. */
static skf_status weigh_all_rows(skf_context *ctx, skf_matrix a, const checked_lists *lists,
                                 int64_t first, int64_t count, skf_rows *rows) {
  skf_matrix weights = skf_row_range(lists->weights, first, count);
  double *sums;
  SKF_TRY(skf_scratch_doubles(ctx, a.rows, &sums));
  if (weights.data) SKF_TRY(skf_on_host(ctx, weights, &weights));
  for (int64_t i = 0; i < count; i++) {
    double weight = weights.data ? creal(skf_get(weights, i, 0)) : 1;
    if (weight < 0)
      return skf_fail(ctx, SKF_INVALID_ARGUMENT, "weights[%" PRId64 "] is negative (%g)", first + i,
                      weight);
    sums[lists->host_indices ? lists->host_indices[first + i] : first + i] += weight;
  }
  *rows = (skf_rows){.a = a};
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, a.rows, 1, skf_real_dtype(a.dtype), &rows->weights));
  return skf_store(ctx, skf_as_column(sums, a.rows), rows->weights);
}

static skf_status drawn_rows(skf_engine *engine, skf_matrix a, bool sparse,
                             const checked_lists *lists, int64_t draw, skf_rows *rows) {
  const skf_row_lists *given = &lists->given;
  const int64_t *starts = lists->host_starts;
  __int128_t start = starts ? starts[draw] : (__int128_t)draw * given->longest;
  __int128_t end = starts ? starts[draw + 1] : start + given->longest;
  if (start < 0 || end < start || end > given->total || (!given->indices && end > a.rows))
    return skf_fail(engine->ctx, SKF_INVALID_ARGUMENT,
                    "list %" PRId64 " does not lie within its arrays", draw);
  int64_t first = (int64_t)start, count = (int64_t)(end - start);
  if (sparse) return weigh_all_rows(engine->ctx, a, lists, first, count, rows);
  *rows = (skf_rows){.b = skf_part(a, 0, 0, count, 0)};
  if (given->indices) {
    SKF_TRY(skf_scratch_like(engine->ctx, a.memory, skf_row_range(a, 0, count), &rows->a));
    skf_member member = {.rows = count,
                         .unknowns = a.cols,
                         .source_rows = a.rows,
                         .a = {a.data, skf_row_step(a), skf_col_step(a)},
                         .indices = given->indices + first};
    SKF_TRY(SKF_RUN(engine, gather, &member, rows));
  } else {
    rows->a = skf_row_range(a, first, count);
  }
  rows->weights = skf_row_range(lists->weights, first, count);
  rows->first_row = first;
  return SKF_OK;
}

static skf_status read_rows(skf_context *ctx, skf_input *input, skf_matrix *a, skf_engine **engine,
                            const skf_sparse **sparse) {
  *sparse = NULL;
  if (input->kind == SKF_INPUT_DENSE) return skf_read_planned_rows(ctx, input->dense, a, engine);
  SKF_TRY(skf_read_input(ctx, input, a));
  if (!a->rows || !a->cols || a->cols > SKF_SPARSE_MOST_FACTORED)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "A is %" PRId64 " x %" PRId64 ", but must have rows, and from 1 to %d columns",
                    a->rows, a->cols, SKF_SPARSE_MOST_FACTORED);
  return skf_engine_for_input(ctx, input, (const char *[]){"A"}, a, 1, 1, 0, 0, engine, sparse);
}

static skf_status measure_draws(skf_context *ctx, skf_input *input, bool orthonormal,
                                const skf_design *design, int64_t count,
                                const skf_row_lists *given_lists, skf_distortion *results) {
  if (!given_lists || !results || count < 0 || count == INT64_MAX)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "lists or results is NULL, or count is out of range");
  skf_matrix a, masses = {0}, basis;
  skf_engine *engine;
  checked_lists lists;
  const skf_sparse *sparse;
  SKF_TRY(read_rows(ctx, input, &a, &engine, &sparse));
  SKF_TRY(read_lists(ctx, a, count, given_lists, &lists));
  if (design && !orthonormal) {
    skf_sampler sampler;
    SKF_TRY(skf_prepare_on_host(ctx, design, &sampler));
    SKF_TRY(skf_row_masses(&sampler, a, false, &masses));
  }
  SKF_TRY(skf_norm_basis(engine, a, sparse, masses, orthonormal, &basis));
  for (int64_t draw = 0; draw < count; draw++) {
    skf_mark mark = skf_scratch_mark(ctx);
    skf_rows rows;
    SKF_TRY(drawn_rows(engine, a, sparse != NULL, &lists, draw, &rows));
    SKF_TRY(skf_measure_rows(engine, rows, sparse, basis, &results[draw]));
    skf_scratch_rewind(ctx, mark);
  }
  return SKF_OK;
}

skf_status skf_measure_draws(skf_context *ctx, const skf_matrix *a, int orthonormal,
                             const skf_design *design, int64_t count, const skf_row_lists *lists,
                             skf_distortion *results) {
  SKF_TRY(skf_call_begin(ctx));
  skf_input input = {.dense = a};
  return skf_call_end(ctx, measure_draws(ctx, &input, orthonormal, design, count, lists, results),
                      true);
}

skf_status skf_measure_draws_sparse(skf_context *ctx, const skf_csr *a, int orthonormal,
                                    const skf_design *design, int64_t count,
                                    const skf_row_lists *lists, skf_distortion *results) {
  SKF_TRY(skf_call_begin(ctx));
  skf_input input = {SKF_INPUT_SPARSE, .csr = a};
  return skf_call_end(ctx, measure_draws(ctx, &input, orthonormal, design, count, lists, results),
                      true);
}
