#include "lstsq/passes.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/numbers.h"
#include "core/peers.h"
#include "lstsq/algebra.h"
#include "lstsq/sparse_gram.h"

static skf_status add_block(void *engine, const skf_rows *block) {
  return SKF_RUN((skf_engine *)engine, pass_rows, block);
}

static skf_status run_locally(skf_source *source, const skf_pass *pass) {
  if (pass->kind == SKF_PASS_GRADIENT && skf_follows_entries(source))
    return skf_sparse_gradient_pass(source, pass);
  skf_engine *engine = source->engine;
  skf_mark mark = skf_scratch_mark(engine->ctx);
  SKF_TRY(SKF_RUN(engine, pass_begin, pass));
  SKF_TRY(source->read(source, add_block, engine));
  SKF_TRY(engine->ops->pass_end(engine->state));
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

/* All ranks use the x and the scales of rank 0. They never share a Gram matrix: see lstsq/shared.h.
 */
static skf_status run_on_all_ranks(skf_source *source, skf_pass pass) {
  skf_context *ctx = source->engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  int64_t width = source->unknowns + source->targets;
  double *scale;
  SKF_TRY(skf_constant_vector(ctx, width, 1, &scale));
  for (int64_t j = 0; pass.scale && j < width; j++) scale[j] = pass.scale[j];
  SKF_TRY(skf_clone(ctx, SKF_HOST, pass.x, &pass.x));
  const skf_matrix inputs[] = {pass.x, skf_as_column(scale, width)};
  SKF_TRY(skf_peers_combine(ctx, "an x to measure", SKF_COMBINE_FIRST, inputs, 2));
  pass.scale = NULL;
  for (int64_t j = 0; j < width; j++)
    if (scale[j] != 1) pass.scale = scale;

  SKF_TRY(run_locally(source, &pass));
  double used_rows = (double)*pass.used_rows;
  const skf_matrix sums[] = {pass.gradient, skf_as_column(pass.squares, pass.x.cols),
                             skf_as_column(&used_rows, 1)};
  SKF_TRY(skf_peers_combine(ctx, "residuals", SKF_COMBINE_SUM, sums, 3));
  *pass.used_rows = (int64_t)used_rows;
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

skf_status skf_follow_first_rank(const skf_source *source, const char *question, bool *answer) {
  if (!source->shared_rows) return SKF_OK;
  if (skf_rank(source->engine->ctx)) *answer = false;
  return skf_peers_any(source->engine->ctx, question, answer);
}

skf_status skf_run_pass(skf_source *source, skf_pass pass) {
  int64_t used_rows = 0, *wanted_rows = pass.used_rows;
  pass.unknowns = source->unknowns;
  pass.targets = source->targets;
  pass.budget = source->budget;
  pass.used_rows = &used_rows;
  SKF_TRY(source->shared_rows ? run_on_all_ranks(source, pass) : run_locally(source, &pass));
  if (wanted_rows) *wanted_rows = used_rows;
  return SKF_OK;
}

bool skf_squares_in_range(double squares) { return squares >= 0x1p-400 && squares <= 0x1p400; }

double skf_scale_for(double maximum) {
  if (maximum == 0 || (maximum >= 0x1p-150 && maximum <= 0x1p150)) return 1;
  return ldexp(1, -(int)skf_max(-1020, skf_min(ilogb(maximum), 1020)));
}

static skf_status reject_finding(const skf_source *source, const skf_rows *block,
                                 skf_findings found) {
  int64_t row = block->first_row + found.bad_row;
  int64_t col = found.bad_column - (block->lead != SKF_LEAD_NONE);
  const char *name = "A";
  skf_matrix view = block->a;
  if (col >= block->a.cols) {
    col -= block->a.cols;
    name = col < block->b.cols ? "B" : "weights";
    view = col < block->b.cols ? block->b : block->weights;
    col = col < block->b.cols ? col : 0;
  }
  skf_context *ctx = source->engine->ctx;
  skf_matrix entry;
  SKF_TRY(skf_on_host(ctx, skf_part(view, found.bad_row, col, 1, 1), &entry));
  if (name[0] == 'B') col += source->first_target;
  char place[64];
  if (name[0] == 'w')
    snprintf(place, sizeof place, "weights[%" PRId64 "]", row);
  else
    snprintf(place, sizeof place, "%s[%" PRId64 ", %" PRId64 "]", name,
             source->transposed ? col : row, source->transposed ? row : col);
  double complex value = skf_get(entry, 0, 0);
  if (skf_is_finite(value))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is negative (%g)", place, creal(value));
  return skf_fail(ctx, SKF_NON_FINITE, "%s is not finite (%s)", place,
                  isnan(creal(value)) || isnan(cimag(value)) ? "NaN" : "infinity");
}

skf_status skf_inspect_block(const skf_source *source, const skf_rows *block, double *maxima,
                             int64_t *used_rows) {
  skf_findings found;
  SKF_TRY(SKF_RUN(source->engine, inspect, block, maxima, &found));
  if (found.bad_row >= 0) return reject_finding(source, block, found);
  *used_rows += found.used_rows;
  return SKF_OK;
}

skf_status skf_open_columns(const skf_source *source, skf_columns *columns) {
  int64_t width = source->unknowns + source->targets;
  *columns = (skf_columns){0};
  SKF_TRY(skf_constant_vector(source->engine->ctx, width, 1, &columns->scale));
  return skf_scratch_doubles(source->engine->ctx, width, &columns->dead);
}

skf_status skf_reject_range(const skf_source *source) {
  return skf_fail(source->engine->ctx, SKF_INVALID_ARGUMENT,
                  "the entries and the roots of the weights together span more than the range of "
                  "double precision: rescale the weights, or remove rows of negligible weight");
}

skf_status skf_adopt_maxima(const skf_source *source, const double *maxima, skf_columns *columns) {
  columns->surveyed = true;
  for (int64_t j = 0; j < source->unknowns + source->targets; j++) {
    if (isinf(maxima[j]) || (source->weighted && maxima[j] > 0 && maxima[j] < DBL_MIN))
      return skf_reject_range(source);
    columns->scale[j] = skf_scale_for(maxima[j]);
    columns->dead[j] = maxima[j] == 0;
    columns->rescaled |= columns->scale[j] != 1;
  }
  return SKF_OK;
}

typedef struct {
  const skf_source *source;
  double *maxima, *block_maxima;
  int64_t used_rows;
} survey_state;

static skf_status survey_block(void *user, const skf_rows *block) {
  survey_state *state = user;
  SKF_TRY(skf_inspect_block(state->source, block, state->block_maxima, &state->used_rows));
  for (int64_t j = 0; j < skf_width(block); j++)
    state->maxima[j] = fmax(state->maxima[j], state->block_maxima[j]);
  return SKF_OK;
}

skf_status skf_survey(skf_source *source, skf_columns *columns) {
  if (skf_sparse_behind(source)) return skf_survey_sparse(source, columns);
  skf_context *ctx = source->engine->ctx;
  int64_t width = source->unknowns + source->targets;
  skf_mark mark = skf_scratch_mark(ctx);
  survey_state state = {.source = source};
  SKF_TRY(skf_scratch_doubles(ctx, width, &state.maxima));
  SKF_TRY(skf_scratch_doubles(ctx, width, &state.block_maxima));
  SKF_TRY(source->read(source, survey_block, &state));
  skf_matrix maxima = skf_as_column(state.maxima, width);
  if (source->shared_rows)
    SKF_TRY(skf_peers_combine(ctx, "column maxima", SKF_COMBINE_LARGEST, &maxima, 1));
  SKF_TRY(skf_adopt_maxima(source, state.maxima, columns));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}
