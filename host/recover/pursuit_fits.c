/* Least squares on each member's support: by QR of its columns, or by LSMR where they are too many
 * to get from an operator. */
#include "recover/columns.h"
#include "recover/fit.h"
#include "recover/pursuit_state.h"

/* What the fits of one set leave for the stopping test. */
typedef struct {
  double *sizes; /* of each residual: its norm from a direct fit, and its square from LSMR */
  double *conditions;
  int32_t *statuses;
} findings;

/* Those of the wide set and of the trials lie together, so that one copy fetches them. */
static findings findings_of(const pursuit *self, const fitted *set, double *readings) {
  if (set == &self->trial) readings += reading_count(self) / 2;
  double *conditions = readings + self->active * self->joint;
  return (findings){readings, conditions, (int32_t *)(conditions + self->active)};
}

static double *estimate_of(const pursuit *self, const fitted *set, int64_t at) {
  return &self->estimates[2 * at + (set == &self->trial)];
}

/* The columns that `indices`, in the engine's memory, names: of `table`, or if that has no data,
 * of A. */
static skf_status take_columns(const skf_recovery *problem, skf_matrix table, int64_t *indices,
                               skf_matrix to) {
  skf_engine *engine = problem->engine;
  const skf_map *map = problem->map;
  if (table.data) return SKF_SELECT(engine, move, &(skf_move){table, to, indices, NULL, to.cols});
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
  return (skf_fits){.b = members_of(self, self->b, first, count),
                    .x = members_of(self, set->values, first, count),
                    .joint = self->joint,
                    .statuses = found.statuses + first,
                    .residual_norms = found.sizes + first * self->joint,
                    .conditions = found.conditions + first};
}

/* Fits the members from `first` to `end`, whose lists of the table's columns are in `indices`. */
static skf_status fit_members(const pursuit *self, const fitted *set, int64_t first, int64_t end,
                              skf_matrix table, int64_t *indices) {
  const skf_map *map = self->problem->map;
  skf_fits all = fits_of(self, set, first, end - first);
  skf_matrix room, residuals = set->residual;
  all.a = table;
  if (residuals.data) residuals = members_of(self, residuals, first, end - first);
  if (self->engine->ops->selection->fit_columns && table.data &&
      skf_suits_kernels(self->engine, &all))
    return SKF_SELECT(self->engine, fit_columns, &all, indices, residuals);
  int64_t length = set->rows.rows, most = skf_columns_at_once(self->problem, map->rows) / length;
  most = skf_min(skf_max(most, 1), end - first);
  SKF_TRY(skf_new_block(self->engine, map->rows, most * length, map->dtype, &room));
  for (int64_t done = 0; first + done < end; done += most) {
    int64_t count = skf_min(most, end - first - done);
    skf_fits fits = fits_of(self, set, first + done, count);
    fits.a = skf_col_range(room, 0, count * length);
    SKF_TRY(take_columns(self->problem, table, indices + done * length, fits.a));
    SKF_TRY(skf_fit_together(self->engine, &fits));
    if (!residuals.data) continue;
    skf_misfit misfit = {fits.a, fits.x, fits.b, members_of(self, residuals, done, count),
                         self->joint};
    SKF_TRY(SKF_SELECT(self->engine, misfit, &misfit));
  }
  return SKF_OK;
}

static skf_status fit_directly(const pursuit *self, const fitted *set) {
  skf_column_cache *cache = self->problem->cache;
  skf_context *ctx = self->engine->ctx;
  if (!cache)
    return fit_members(self, set, 0, self->active, self->problem->map->matrix, set->rows.data);
  int64_t length = set->rows.rows, *slots;
  int64_t most = skf_holds_every_column(cache) ? self->active : cache->table.cols / length;
  SKF_TRY(skf_scratch_indices(ctx, skf_min(most, self->active) * length, &slots));
  for (int64_t first = 0; first < self->active; first += most) {
    skf_mark mark = skf_scratch_mark(ctx);
    int64_t count = skf_min(most, self->active - first);
    SKF_TRY(
        skf_find_columns(cache, lists_of(set, first, 0, length).indices, count * length, slots));
    SKF_TRY(fit_members(self, set, first, first + count, cache->table, slots));
    skf_scratch_rewind(ctx, mark);
  }
  return SKF_OK;
}

/* The first round and rough ones have only to rank columns. The others must go far enough to feel
 * columns that are nearly dependent. A trial goes on for as long as it heads for an exact fit. */
static skf_refinement refinement_of(const pursuit *self, int64_t at, const fitted *set) {
  const bool loose = !self->round || self->chase->rough, is_trial = set == &self->trial;
  const double reduction = loose ? 3e-2 : is_trial ? 1e-3 : 1e-2, angle = 3e-2;
  return (skf_refinement){reduction, is_trial ? angle : 0,
                          .residual = self->chase->goals[self->members[at]] / 30};
}

/* Starts from the values of another set, unless that is NULL. */
static skf_status fit_iteratively(const pursuit *self, int64_t at, const fitted *start,
                                  const fitted *set) {
  double *squares = findings_of(self, set, self->readings).sizes;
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
  SKF_TRY(skf_refine_fit(&part, members_of(self, self->b, at, 1), refinement_of(self, at, set),
                         values, residual, estimate_of(self, set, at)));
  SKF_TRY(SKF_VECTORS(engine, dots, residual, residual, squares + at * self->joint, NULL));
  return skf_to_callers_units(&part, values);
}

/* Without a matrix, each column of a support costs a product, as half a step of LSMR does, unless
 * the members of a batch share the cost. */
bool skf_fits_directly(const pursuit *self) {
  const int64_t most_columns = 64, most_shared_columns = 128, columns = self->wide.rows.rows;
  const skf_recovery *problem = self->problem;
  if (problem->map->matrix.data) return true;
  if (skf_holds_every_column(problem->cache) &&
      problem->map->cols <= most_columns * problem->count && columns <= most_shared_columns)
    return true;
  return columns <= most_columns && columns * problem->map->rows <= skf_support_entries(problem);
}

skf_status skf_fit_supports(const pursuit *self, const fitted *start, const fitted *set) {
  skf_mark mark = skf_scratch_mark(self->engine->ctx);
  if (skf_fits_directly(self)) SKF_TRY(fit_directly(self, set));
  for (int64_t at = 0; !skf_fits_directly(self) && at < self->active; at++) {
    SKF_TRY(fit_iteratively(self, at, start, set));
    skf_scratch_rewind(self->engine->ctx, mark);
  }
  skf_scratch_rewind(self->engine->ctx, mark);
  return SKF_OK;
}

double skf_fit_residual(const pursuit *self, const fitted *set, double *readings, int64_t at) {
  const double *sizes = findings_of(self, set, readings).sizes;
  double sum = 0;
  for (int64_t col = at * self->joint; col < (at + 1) * self->joint; col++)
    sum += skf_fits_directly(self) ? sizes[col] * sizes[col] : sizes[col];
  return sqrt(sum);
}

double skf_fit_condition(const pursuit *self, const fitted *set, double *readings, int64_t at,
                         double before) {
  findings found = findings_of(self, set, readings);
  if (!skf_fits_directly(self)) return fmax(*estimate_of(self, set, at), before);
  return found.statuses[at] == SKF_OK ? found.conditions[at] : INFINITY;
}
