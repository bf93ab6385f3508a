/* Each round adds the columns best correlated with the residual to the support, fits, keeps the
 * largest coefficients and fits again. Members leave as they finish, and the rest close ranks. */
#include "recover/pursuit.h"

#include <omp.h>

#include "recover/fit.h"
#include "recover/pursuit_state.h"

int64_t skf_pattern_columns(const skf_pattern *pattern) {
  int64_t blocks = 0;
  for (int64_t level = 0; level < pattern->levels; level++) blocks += pattern->kept[level];
  return blocks * pattern->width;
}

int64_t skf_columns_at_once(const skf_recovery *self, int64_t rows) {
  const int64_t cache_bytes = 512 << 10;
  int64_t bytes = self->ctx->tuning.budget / 4;
  if (self->engine == &self->ctx->cpu) bytes = skf_min(bytes, cache_bytes * omp_get_max_threads());
  return skf_max(bytes / (rows * skf_entry_bytes(self->map->dtype)), 1);
}

/* Chooses level by level. From correlations, which have a row for each of A's columns, it keeps
 * the `forced` set too; from the values of the wide set, it keeps the names that those have. */
static skf_status choose(const pursuit *self, skf_matrix values, int64_t first,
                         const fitted *forced, const fitted *to) {
  const skf_pattern *pattern = self->pattern;
  bool pruning = !forced && self->round;
  int64_t width = pattern->width, row = 0, narrow_row = 0, wide_row = 0;
  for (int64_t level = 0; level < pattern->levels; level++) {
    int64_t narrow = pattern->kept[level] * width, wide = self->widened[level] * width;
    int64_t size = pruning ? wide : pattern->sizes[level] * width;
    skf_choice choice = {
        .values = skf_row_range(values, row, size),
        .joint = self->joint,
        .width = width,
        .keep = (forced ? wide : narrow) / width,
        .first_name = row,
        .factors = pruning ? self->problem->placed_lengths : self->problem->placed_reciprocals,
        .chosen = lists_of(to, first, forced ? wide_row : narrow_row, forced ? wide : narrow)};
    if (pruning) choice.names = lists_of(&self->wide, first, wide_row, wide);
    if (forced) choice.forced = lists_of(forced, first, narrow_row, narrow);
    if (narrow) SKF_TRY(SKF_SELECT(self->engine, choose, &choice));
    row += size;
    narrow_row += narrow;
    wide_row += wide;
  }
  return SKF_OK;
}

/* For the guesses of members from `first` on: their entries plus what each column alone would add
 * to fit the rest, in the units of correlations. */
static skf_status correlate_guesses(const pursuit *self, int64_t first, skf_matrix to) {
  const skf_recovery *problem = self->problem;
  const int64_t count = to.cols / self->joint;
  skf_mark mark = skf_scratch_mark(problem->ctx);
  skf_placing placing = {.values = members_of(self, self->guess.values, first, count),
                         .rows = lists_of(&self->guess, first, 0, self->guess.rows.rows),
                         .joint = self->joint};
  skf_matrix residual = members_of(self, self->current.residual, first, count);
  SKF_TRY(skf_new_block(self->engine, to.rows, to.cols, to.dtype, &placing.to));
  SKF_TRY(skf_set_zero(self->engine, placing.to));
  SKF_TRY(SKF_SELECT(self->engine, place, &placing));
  SKF_TRY(skf_find_residual(problem->map, members_of(self, self->b, first, count), placing.to,
                            residual));
  SKF_TRY(skf_map_adjoint(problem->map, residual, to));
  skf_sum sum = {{{.x = placing.to, .factor = 1, .diagonal = problem->placed_lengths}}};
  SKF_TRY(SKF_VECTORS(self->engine, combine, &sum, placing.to, NULL));
  sum.terms[1] = (skf_term){.x = to, .factor = 1};
  SKF_TRY(SKF_VECTORS(self->engine, combine, &sum, to, NULL));
  skf_scratch_rewind(problem->ctx, mark);
  return SKF_OK;
}

static skf_status choose_by_correlation(const pursuit *self) {
  const skf_map *map = self->problem->map;
  /* A product with fewer columns than this would spend its time reading A. */
  const int64_t fewest = skf_min(64, map->matrix.data ? map->rows : 1);
  int64_t most = skf_max(skf_columns_at_once(self->problem, map->cols), fewest);
  most = skf_min(skf_ceil_div(most, self->joint), self->active);
  skf_mark mark = skf_scratch_mark(self->engine->ctx);
  skf_matrix room, residuals = self->round ? self->current.residual : self->b;
  SKF_TRY(skf_new_block(self->engine, map->cols, most * self->joint, map->dtype, &room));
  for (int64_t first = 0; first < self->active; first += most) {
    int64_t count = skf_min(most, self->active - first);
    skf_matrix correlations = members_of(self, room, 0, count);
    SKF_TRY(!self->round && self->guess.rows.data
                ? correlate_guesses(self, first, correlations)
                : skf_map_adjoint(map, members_of(self, residuals, first, count), correlations));
    SKF_TRY(self->round ? choose(self, correlations, first, &self->current, &self->wide)
                        : choose(self, correlations, first, NULL, &self->trial));
  }
  skf_scratch_rewind(self->engine->ctx, mark);
  return SKF_OK;
}

static skf_status take_round(const pursuit *self) {
  SKF_TRY(choose_by_correlation(self));
  if (self->round) {
    SKF_TRY(skf_fit_supports(self, &self->current, &self->wide));
    SKF_TRY(
        choose(self, members_of(self, self->wide.values, 0, self->active), 0, NULL, &self->trial));
  }
  const fitted *guess = self->guess.rows.data ? &self->guess : NULL;
  return skf_fit_supports(self, self->round ? &self->wide : guess, &self->trial);
}

/* Moves whole members, which have `joint` columns. The lists are in the engine's memory. */
static skf_status move_members(const pursuit *self, skf_move move, int64_t joint) {
  move.from.ld = move.from.rows *= joint;
  move.to.ld = move.to.rows *= joint;
  return SKF_SELECT(self->engine, move, &move);
}

/* Copies some of the trials to another set. NULL `places` packs them. */
static skf_status keep_trials(const pursuit *self, const int64_t *chosen, const int64_t *places,
                              int64_t count, const fitted *to) {
  const fitted *from = &self->trial;
  skf_move move = {.count = count};
  if (!count) return SKF_OK;
  SKF_TRY(
      skf_place_array(self->engine, chosen, count * (int64_t)sizeof *chosen, &move.from_columns));
  SKF_TRY(skf_place_array(self->engine, places, count * (int64_t)sizeof *places, &move.to_columns));
  const skf_matrix pairs[][2] = {
      {from->rows, to->rows}, {from->values, to->values}, {from->residual, to->residual}};
  for (int at = 0; at < 3 && pairs[at][1].data; at++) {
    move.from = pairs[at][0];
    move.to = pairs[at][1];
    SKF_TRY(move_members(self, move, at ? self->joint : 1));
  }
  return SKF_OK;
}

/* The stopping test: keeps the trials that improve, and drops the members that have finished. */
static skf_status review(pursuit *self, skf_pursued *results) {
  const double progress = self->chase->rough ? 0.05 : SKF_LEAST_PROGRESS;
  skf_context *ctx = self->engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  double *readings;
  int64_t *improved, count = 0, going = 0;
  SKF_TRY(skf_scratch_doubles(ctx, reading_count(self), &readings));
  SKF_TRY(skf_scratch(ctx, SKF_HOST, 3 * self->active * sizeof *improved, (void **)&improved));
  SKF_TRY(skf_fetch_scalars(self->engine, self->readings, reading_count(self), readings));
  int64_t *owners = improved + self->active, *continuing = owners + self->active;
  const fitted *trial = &self->trial, *wide = self->round ? &self->wide : trial;
  for (int64_t at = 0; at < self->active; at++) {
    int64_t member = self->members[at];
    skf_pursued *result = &results[member];
    double before = result->residual, residual = skf_fit_residual(self, trial, readings, at);
    if (!isfinite(residual)) return skf_fail_on_products(self->problem);
    result->rounds++;
    result->wide_residual = skf_fit_residual(self, wide, readings, at);
    result->wide_condition = skf_fit_condition(self, wide, readings, at, result->wide_condition);
    if (residual >= before) continue;
    result->residual = residual;
    result->condition = skf_fit_condition(self, trial, readings, at, result->condition);
    improved[count] = at;
    owners[count++] = member;
    if (residual <= self->chase->goals[member] || residual > (1 - progress) * before) continue;
    if (!result->extra && skf_fits_directly(self)) continue;
    continuing[going] = at;
    self->members[going++] = member;
  }
  SKF_TRY(keep_trials(self, improved, owners, count, &self->best));
  SKF_TRY(keep_trials(self, continuing, NULL, going, &self->current));
  if (going && going < self->active) {
    skf_move move = {.from = self->chase->b, .to = self->b, .count = going};
    SKF_TRY(skf_place_array(self->engine, self->members, going * (int64_t)sizeof *self->members,
                            &move.from_columns));
    SKF_TRY(move_members(self, move, self->joint));
  }
  self->active = going;
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

/* Doubles each level's blocks, or adds fewer if the fit would have no measurements to spare.
 * Returns how many it added. */
static int64_t widen(pursuit *self) {
  const skf_pattern *pattern = self->pattern;
  int64_t kept = skf_pattern_columns(pattern) / pattern->width, added = 0;
  int64_t spare = skf_max(((self->problem->measurements - 1) / pattern->width - kept) * 2 / 3, 1);
  for (int64_t level = 0; level < pattern->levels; level++) {
    int64_t extra = skf_ceil_div(pattern->kept[level] * skf_min(spare, kept), kept);
    self->widened[level] = skf_min(pattern->kept[level] + extra, pattern->sizes[level]);
    added += self->widened[level] - pattern->kept[level];
  }
  return added;
}

static skf_status new_set(const pursuit *self, int64_t length, bool with_residual, fitted *set) {
  const skf_map *map = self->problem->map;
  int64_t cols = self->active * self->joint;
  SKF_TRY(skf_new_block(self->engine, length, self->active, SKF_FLOAT64, &set->rows));
  SKF_TRY(skf_new_block(self->engine, length, cols, map->dtype, &set->values));
  if (!with_residual) return SKF_OK;
  return skf_new_block(self->engine, map->rows, cols, map->dtype, &set->residual);
}

static skf_status place_guess(pursuit *self) {
  const skf_supports *start = &self->chase->start;
  if (!start->rows.indices) return SKF_OK;
  skf_memory memory = self->engine->ops->memory;
  skf_matrix rows = {start->rows.indices, start->rows.length, self->active,
                     .ld = start->rows.pitch};
  SKF_TRY(skf_in_memory(self->engine->ctx, memory, rows, &self->guess.rows));
  return skf_in_memory(self->engine->ctx, memory, start->values, &self->guess.values);
}

static skf_status prepare(pursuit *self, skf_pursued *results) {
  const skf_matrix b = self->chase->b;
  skf_context *ctx = self->engine->ctx;
  const skf_pattern *pattern = self->pattern;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, pattern->levels * sizeof(int64_t), (void **)&self->widened));
  SKF_TRY(skf_count_up(ctx, self->active, &self->members));
  int64_t length = skf_pattern_columns(pattern), extra = widen(self);
  for (int64_t at = 0; at < self->active; at++)
    results[at] = (skf_pursued){.residual = INFINITY, .extra = extra};
  SKF_TRY(skf_scratch_doubles(ctx, 2 * self->active, &self->estimates));
  SKF_TRY(skf_clone(ctx, b.memory, b, &self->b));
  SKF_TRY(new_set(self, length, true, &self->current));
  SKF_TRY(new_set(self, length + extra * pattern->width, false, &self->wide));
  SKF_TRY(new_set(self, length, true, &self->trial));
  SKF_TRY(new_set(self, length, false, &self->best));
  SKF_TRY(place_guess(self));
  return skf_new_scalars(self->engine, reading_count(self), &self->readings);
}

skf_status skf_pursue(const skf_recovery *self, const skf_chase *chase, skf_pursued **results,
                      skf_supports *supports) {
  skf_context *ctx = self->ctx;
  const skf_matrix b = chase->b;
  int64_t count = b.cols / self->joint, length = skf_pattern_columns(chase->pattern);
  skf_matrix rows;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, count * sizeof **results, (void **)results));
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, length, count, SKF_FLOAT64, &rows));
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, length, b.cols, b.dtype, &supports->values));
  supports->rows = (skf_lists){rows.data, length, length};

  skf_mark mark = skf_scratch_mark(ctx);
  pursuit run = {.problem = self,
                 .engine = self->engine,
                 .chase = chase,
                 .pattern = chase->pattern,
                 .joint = self->joint,
                 .active = count};
  SKF_TRY(prepare(&run, *results));
  for (; run.active && run.round < chase->most_rounds; run.round++) {
    SKF_TRY(take_round(&run));
    SKF_TRY(review(&run, *results));
  }
  for (int64_t at = 0; at < run.active; at++) (*results)[run.members[at]].exhausted = true;
  SKF_TRY(skf_copy(ctx, run.best.rows, rows));
  SKF_TRY(skf_copy(ctx, run.best.values, supports->values));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}
