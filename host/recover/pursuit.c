/* Each round adds the columns best correlated with the residual to the support, fits, keeps the
 * largest coefficients and fits again. Members leave as they finish, and the rest close ranks. */
#include "recover/pursuit.h"

#include <omp.h>

#include "recover/fit.h"

/* Supports and their fits, in the engine's memory. A member has a column of `rows`, whose entries
 * are indices, and `joint` columns of the other two. */
typedef struct {
  skf_matrix rows, values, residual;
} fitted;

typedef struct {
  const skf_recovery *problem;
  skf_engine *engine;
  const skf_pattern *pattern;
  int64_t *widened; /* blocks of each level in a wide support */
  int64_t joint, round;
  int64_t active, *members; /* those not finished, in host memory */
  skf_matrix b;             /* of the active members, like the next three */
  fitted current, wide, trial;
  fitted best;      /* of every member */
  double *readings; /* for the stopping test */
} pursuit;

/* What the fits of one set leave for the stopping test. */
typedef struct {
  double *sizes; /* of each residual: its norm from a direct fit, and its square from LSMR */
  double *conditions;
  int32_t *statuses;
} findings;

/* Those of the wide set and of the trials lie together, so that one copy fetches them. */
static int64_t reading_count(const pursuit *self) { return 2 * self->active * (self->joint + 2); }

static findings findings_of(const pursuit *self, const fitted *set, double *readings) {
  if (set == &self->trial) readings += reading_count(self) / 2;
  double *conditions = readings + self->active * self->joint;
  return (findings){readings, conditions, (int32_t *)(conditions + self->active)};
}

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

/* Part of the lists of members from `first` on. */
static skf_lists lists_of(const fitted *set, int64_t first, int64_t offset, int64_t length) {
  return (skf_lists){skf_address(set->rows, offset, first), length, set->rows.ld};
}

static skf_matrix members_of(const pursuit *self, skf_matrix m, int64_t first, int64_t count) {
  return skf_col_range(m, first * self->joint, count * self->joint);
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
    SKF_TRY(skf_map_adjoint(map, members_of(self, residuals, first, count), correlations));
    SKF_TRY(self->round ? choose(self, correlations, first, &self->current, &self->wide)
                        : choose(self, correlations, first, NULL, &self->trial));
  }
  skf_scratch_rewind(self->engine->ctx, mark);
  return SKF_OK;
}

/* The columns of A that `indices`, in the engine's memory, names. */
static skf_status take_columns(const skf_recovery *problem, int64_t *indices, skf_matrix to) {
  skf_engine *engine = problem->engine;
  const skf_map *map = problem->map;
  if (map->matrix.data)
    return SKF_SELECT(engine, move, &(skf_move){map->matrix, to, indices, NULL, to.cols});
  skf_mark mark = skf_scratch_mark(engine->ctx);
  int64_t most = skf_min(skf_columns_at_once(problem, map->cols), to.cols);
  skf_matrix room;
  SKF_TRY(skf_new_block(engine, map->cols, most, map->dtype, &room));
  for (int64_t first = 0; first < to.cols; first += most) {
    skf_matrix units = skf_col_range(room, 0, skf_min(most, to.cols - first));
    SKF_TRY(skf_set_zero(engine, units));
    SKF_TRY(SKF_SELECT(engine, place,
                       &(skf_placing){.to = units, .rows = {indices + first, 1, 1}, .joint = 1}));
    SKF_TRY(skf_map_apply(map, units, skf_col_range(to, first, units.cols)));
  }
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

static skf_fits fits_of(const pursuit *self, const fitted *set, int64_t first, int64_t count) {
  findings found = findings_of(self, set, self->readings);
  return (skf_fits){.a = self->problem->map->matrix,
                    .b = members_of(self, self->b, first, count),
                    .x = members_of(self, set->values, first, count),
                    .joint = self->joint,
                    .statuses = found.statuses + first,
                    .residual_norms = found.sizes + first * self->joint,
                    .conditions = found.conditions + first};
}

static skf_status fit_directly(const pursuit *self, const fitted *set) {
  const skf_map *map = self->problem->map;
  skf_fits all = fits_of(self, set, 0, self->active);
  if (self->engine->ops->selection->fit_columns && all.a.data &&
      skf_suits_kernels(self->engine, &all))
    return SKF_SELECT(self->engine, fit_columns, &all, set->rows.data, set->residual);
  int64_t length = set->rows.rows, most = skf_columns_at_once(self->problem, map->rows) / length;
  most = skf_min(skf_max(most, 1), self->active);
  skf_matrix room;
  SKF_TRY(skf_new_block(self->engine, map->rows, most * length, map->dtype, &room));
  for (int64_t first = 0; first < self->active; first += most) {
    int64_t count = skf_min(most, self->active - first);
    skf_fits fits = fits_of(self, set, first, count);
    fits.a = skf_col_range(room, 0, count * length);
    SKF_TRY(take_columns(self->problem, lists_of(set, first, 0, length).indices, fits.a));
    SKF_TRY(skf_fit_together(self->engine, &fits));
    if (!set->residual.data) continue;
    skf_misfit misfit = {fits.a, fits.x, fits.b, members_of(self, set->residual, first, count),
                         self->joint};
    SKF_TRY(SKF_SELECT(self->engine, misfit, &misfit));
  }
  return SKF_OK;
}

/* Starts from the values of another set, unless that is NULL. Later rounds refine the fit, so it
 * need not be sharp. */
static skf_status fit_iteratively(const pursuit *self, int64_t at, const fitted *start,
                                  const fitted *set) {
  double *squares = findings_of(self, set, self->readings).sizes;
  const double reduction = set == &self->wide ? 1e-2 : 1e-3;
  skf_engine *engine = self->engine;
  const skf_map *map = self->problem->map;
  skf_picking picking = {.indices = lists_of(set, at, 0, 0).indices};
  skf_matrix whole, residual, values = members_of(self, set->values, at, 1);
  SKF_TRY(skf_new_block(engine, map->cols, self->joint, map->dtype, &whole));
  SKF_TRY(skf_set_zero(engine, whole));
  if (start) {
    skf_placing placing = {members_of(self, start->values, at, 1), whole,
                           lists_of(start, at, 0, start->rows.rows), self->joint};
    SKF_TRY(SKF_SELECT(engine, place, &placing));
  }
  skf_sum rescaled = {{{.x = whole, .factor = 1, .diagonal = self->problem->placed_lengths}}};
  SKF_TRY(SKF_VECTORS(engine, combine, &rescaled, whole, NULL));
  SKF_TRY(SKF_VECTORS(engine, gather, picking, whole, values));

  skf_map part;
  SKF_TRY(
      skf_open_submap(map, picking.indices, values.rows, self->problem->placed_reciprocals, &part));
  if (set->residual.data)
    residual = members_of(self, set->residual, at, 1);
  else
    SKF_TRY(skf_new_block(engine, map->rows, self->joint, map->dtype, &residual));
  SKF_TRY(skf_refine_fit(&part, members_of(self, self->b, at, 1), reduction, values, residual));
  SKF_TRY(SKF_VECTORS(engine, dots, residual, residual, squares + at * self->joint, NULL));
  return skf_to_callers_units(&part, values);
}

/* Without a matrix, each column of a support costs a product, as half a step of LSMR does. */
static bool fits_directly(const pursuit *self) {
  const int64_t most_columns = 64;
 int64_t most_entries = skf_min(1 << 18, self->engine->ctx->tuning.budget / 256);
  int64_t columns = self->wide.rows.rows;
  const skf_map *map = self->problem->map;
  return map->matrix.data || (columns <= most_columns && columns * map->rows <= most_entries);
}

static skf_status fit(const pursuit *self, const fitted *start, const fitted *set) {
  skf_mark mark = skf_scratch_mark(self->engine->ctx);
  if (fits_directly(self)) SKF_TRY(fit_directly(self, set));
  for (int64_t at = 0; !fits_directly(self) && at < self->active; at++) {
    SKF_TRY(fit_iteratively(self, at, start, set));
    skf_scratch_rewind(self->engine->ctx, mark);
  }
  skf_scratch_rewind(self->engine->ctx, mark);
  return SKF_OK;
}

static skf_status take_round(const pursuit *self) {
  SKF_TRY(choose_by_correlation(self));
  if (self->round) {
    SKF_TRY(fit(self, &self->current, &self->wide));
    SKF_TRY(
        choose(self, members_of(self, self->wide.values, 0, self->active), 0, NULL, &self->trial));
  }
  return fit(self, self->round ? &self->wide : NULL, &self->trial);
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

static double member_norm(const pursuit *self, const double *sizes, int64_t at) {
  double sum = 0;
  for (int64_t col = at * self->joint; col < (at + 1) * self->joint; col++)
    sum += fits_directly(self) ? sizes[col] * sizes[col] : sizes[col];
  return sqrt(sum);
}

static double member_condition(const pursuit *self, findings found, int64_t at) {
  if (!fits_directly(self)) return 1;
  return found.statuses[at] == SKF_OK ? found.conditions[at] : INFINITY;
}

/* The stopping test: keeps the trials that improve, and drops the members that have finished. */
static skf_status review(pursuit *self, skf_matrix all_b, const double *goals,
                         skf_pursued *results) {
  skf_context *ctx = self->engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  double *readings;
  int64_t *improved, count = 0, going = 0;
  SKF_TRY(skf_scratch_doubles(ctx, reading_count(self), &readings));
  SKF_TRY(skf_scratch(ctx, SKF_HOST, 3 * self->active * sizeof *improved, (void **)&improved));
  SKF_TRY(skf_fetch_scalars(self->engine, self->readings, reading_count(self), readings));
  int64_t *owners = improved + self->active, *continuing = owners + self->active;
  findings trial = findings_of(self, &self->trial, readings);
  findings wide = self->round ? findings_of(self, &self->wide, readings) : trial;
  for (int64_t at = 0; at < self->active; at++) {
    int64_t member = self->members[at];
    skf_pursued *result = &results[member];
    double before = result->residual, residual = member_norm(self, trial.sizes, at);
    if (!isfinite(residual)) return skf_fail_on_products(self->problem);
    result->rounds++;
    result->wide_residual = member_norm(self, wide.sizes, at);
    result->wide_condition = member_condition(self, wide, at);
    if (residual >= before) continue;
    result->residual = residual;
    result->condition = member_condition(self, trial, at);
    improved[count] = at;
    owners[count++] = member;
    if (residual <= goals[member] || residual > (1 - SKF_LEAST_PROGRESS) * before) continue;
    if (!result->extra && fits_directly(self)) continue;
    continuing[going] = at;
    self->members[going++] = member;
  }
  SKF_TRY(keep_trials(self, improved, owners, count, &self->best));
  SKF_TRY(keep_trials(self, continuing, NULL, going, &self->current));
  if (going && going < self->active) {
    skf_move move = {.from = all_b, .to = self->b, .count = going};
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
  int64_t spare = skf_max(((self->problem->map->rows - 1) / pattern->width - kept) * 2 / 3, 1);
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

static skf_status prepare(pursuit *self, skf_matrix b, skf_pursued *results) {
  skf_context *ctx = self->engine->ctx;
  const skf_pattern *pattern = self->pattern;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, pattern->levels * sizeof(int64_t), (void **)&self->widened));
  SKF_TRY(skf_scratch(ctx, SKF_HOST, self->active * sizeof(int64_t), (void **)&self->members));
  int64_t length = skf_pattern_columns(pattern), extra = widen(self);
  for (int64_t at = 0; at < self->active; at++) {
    self->members[at] = at;
    results[at] = (skf_pursued){.residual = INFINITY, .extra = extra};
  }
  SKF_TRY(skf_clone(ctx, b.memory, b, &self->b));
  SKF_TRY(new_set(self, length, true, &self->current));
  SKF_TRY(new_set(self, length + extra * pattern->width, false, &self->wide));
  SKF_TRY(new_set(self, length, true, &self->trial));
  SKF_TRY(new_set(self, length, false, &self->best));
  return skf_new_scalars(self->engine, reading_count(self), &self->readings);
}

skf_status skf_pursue(const skf_recovery *self, const skf_pattern *pattern, skf_matrix b,
                      const double *goals, int64_t most_rounds, skf_pursued **results,
                      skf_supports *supports) {
  skf_context *ctx = self->ctx;
  int64_t count = b.cols / self->joint, length = skf_pattern_columns(pattern);
  skf_matrix rows;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, count * sizeof **results, (void **)results));
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, length, count, SKF_FLOAT64, &rows));
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, length, b.cols, b.dtype, &supports->values));
  supports->rows = (skf_lists){rows.data, length, length};

  skf_mark mark = skf_scratch_mark(ctx);
  pursuit run = {.problem = self,
                 .engine = self->engine,
                 .pattern = pattern,
                 .joint = self->joint,
                 .active = count};
  SKF_TRY(prepare(&run, b, *results));
  for (; run.active && run.round < most_rounds; run.round++) {
    SKF_TRY(take_round(&run));
    SKF_TRY(review(&run, b, goals, *results));
  }
  for (int64_t at = 0; at < run.active; at++) (*results)[run.members[at]].exhausted = true;
  SKF_TRY(skf_copy(ctx, run.best.rows, rows));
  SKF_TRY(skf_copy(ctx, run.best.values, supports->values));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}
