/* Reduces the table to a triangle, through the accumulator.
 *
 * With an intercept, a column whose values all lie within a factor of two of its first is measured
 * from that value. The subtraction is then exact, and only the triangle's first row depends on it,
 * so a timestamp or a target far from zero keeps the digits in which it varies. */
#include <inttypes.h>
#include <math.h>
#include <sketchfit/stream.h>

#include "lstsq/call.h"
#include "model/regression/fitting.h"
#include "model/regression/groups.h"

typedef struct {
  skf_accumulator *accumulator; /* NULL until a row counts */
  skf_method method;
  int64_t terms;
  double *origins; /* for each column of [X Y], or 0 */
  skf_groups groups;
} reduction;

static skf_status start_accumulator(skf_fitting *self, reduction *r) {
  skf_accumulator_destroy(r->accumulator);
  skf_accumulator_options options = {.size = sizeof options, .method = r->method};
  return skf_accumulator_create(self->ctx, r->terms, self->fit->terms.target_count, SKF_FLOAT64,
                                &options, &r->accumulator);
}

static skf_status take_triangle(skf_fitting *self, const reduction *r, skf_pool *pool,
                                skf_matrix *reduced) {
  int64_t n = r->terms, targets = self->fit->terms.target_count;
  double *remainders;
  SKF_TRY(skf_pool_matrix(self->ctx, pool, n + 1, n + targets, reduced));
  SKF_TRY(SKF_TAKE(self->ctx, pool, targets, remainders));
  skf_matrix triangle = skf_part(*reduced, 0, 0, n, n);
  skf_matrix projected = skf_part(*reduced, 0, n, n, targets);
  SKF_TRY(skf_accumulator_triangle(self->ctx, r->accumulator, &triangle, &projected, remainders));
  for (int64_t k = 0; k < targets; k++) skf_doubles(*reduced, n + k)[n] = remainders[k];
  return SKF_OK;
}

static void forget_origin(reduction *r, int64_t column, skf_matrix reduced) {
  skf_doubles(reduced, column)[0] += r->origins[column] * skf_doubles(reduced, 0)[0];
  r->origins[column] = 0;
}

static bool stays_near(const skf_expansion *rows, int64_t column, double origin) {
  const double *values = skf_doubles(rows->both, column);
  double low = fmin(origin / 2, origin * 2), high = fmax(origin / 2, origin * 2);
  for (int64_t i = 0; i < rows->both.rows; i++)
    if (!(values[i] >= low && values[i] <= high) && !rows->states[i]) return false;
  return true;
}

static skf_status choose_origins(skf_fitting *self, reduction *r) {
  const skf_expansion *rows = &self->expansion;
  SKF_TRY(SKF_TAKE(self->ctx, &self->pool, rows->both.cols, r->origins));
  int64_t first = 0;
  while (rows->states[first]) first++;
  if (!self->fit->terms.intercept || self->fit->terms.grouped) return SKF_OK;
  for (int64_t j = 1; j < rows->both.cols; j++) {
    double origin = skf_doubles(rows->both, j)[first];
    if (fabs(origin) > 1e-100 && fabs(origin) < 1e100 && stays_near(rows, j, origin))
      r->origins[j] = origin;
  }
  return SKF_OK;
}

static skf_status restart_with(skf_fitting *self, reduction *r, skf_matrix both) {
  skf_matrix x = skf_col_range(both, 0, r->terms);
  skf_matrix y = skf_col_range(both, r->terms, both.cols - r->terms);
  SKF_TRY(start_accumulator(self, r));
  return skf_accumulator_add(self->ctx, r->accumulator, &x, &y, NULL);
}

/* Columns that have strayed go back to zero, and the triangle starts a new accumulator. */
static skf_status keep_origins_exact(skf_fitting *self, reduction *r, skf_pool *pool) {
  skf_matrix reduced = {0};
  for (int64_t j = 0; j < self->expansion.both.cols; j++) {
    if (r->origins[j] == 0 || stays_near(&self->expansion, j, r->origins[j])) continue;
    if (!reduced.data) SKF_TRY(take_triangle(self, r, pool, &reduced));
    forget_origin(r, j, reduced);
  }
  return reduced.data ? restart_with(self, r, reduced) : SKF_OK;
}

/* Asks again what the accumulator asked, but never starts a GPU. */
static skf_status note_device(skf_fitting *self) {
  skf_context *ctx = self->ctx;
  if (!ctx->cuda.state) return SKF_OK;
  skf_problem block = {.rows = {.a = self->expansion.x, .b = self->expansion.y}};
  skf_engine *engine;
  SKF_TRY(skf_engine_for_problem(ctx, &block, block.rows.a.rows, (skf_matrix){0}, &engine));
  if (engine == &ctx->cuda) {
    self->report->device = SKF_DEVICE_CUDA;
    self->report->device_index = ctx->options.device_index;
  }
  return skf_call_end(ctx, SKF_OK, false);
}

static skf_status add_rows(skf_fitting *self, void *state) {
  reduction *r = state;
  const skf_expansion *rows = &self->expansion;
  if (!rows->x.cols) return SKF_OK;
  if (r->accumulator) {
    skf_pool pool = {0};
    skf_status status = keep_origins_exact(self, r, &pool);
    skf_pool_empty(&pool);
    SKF_TRY(status);
  } else {
    r->terms = rows->x.cols;
    SKF_TRY(choose_origins(self, r));
    SKF_TRY(start_accumulator(self, r));
  }
  for (int64_t j = 0; j < rows->both.cols; j++) {
    double origin = r->origins[j], *values = skf_doubles(rows->both, j);
    for (int64_t i = 0, count = origin != 0 ? rows->both.rows : 0; i < count; i++)
      values[i] -= origin;
  }
  const skf_terms *terms = &self->fit->terms;
  if (terms->grouped) SKF_TRY(skf_take_out_means(&self->expansion, &r->groups));
  skf_matrix weights = skf_view(rows->weights, rows->x.rows, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  SKF_TRY(skf_accumulator_add(self->ctx, r->accumulator, &rows->x, &rows->y,
                              terms->weighted || terms->grouped || rows->flawed ? &weights : NULL));
  return note_device(self);
}

/* Follows a change in the terms. */
static skf_status move_columns(skf_fitting *self, reduction *r, const int64_t *sources) {
  const skf_terms *terms = &self->fit->terms;
  double *origins;
  SKF_TRY(SKF_TAKE(self->ctx, &self->pool, terms->count + terms->target_count, origins));
  for (int64_t j = 0; j < terms->count; j++)
    origins[j] = sources[j] < 0 ? 0 : r->origins[sources[j]];
  for (int64_t k = 0; k < terms->target_count; k++)
    origins[terms->count + k] = r->origins[r->terms + k];
  r->origins = origins;
  r->terms = terms->count;
  return skf_accumulator_select_columns(self->ctx, r->accumulator, terms->count, sources);
}

static skf_status admit_levels(skf_fitting *self, void *state) {
  reduction *r = state;
  int64_t *sources;
  SKF_TRY(skf_learn_levels(self, &sources));
  if (!sources) return SKF_OK;
  skf_terms *terms = &self->fit->terms;
  if (!r->accumulator) SKF_TRY(skf_choose_groups(&self->expansion, terms));
  if (terms->grouped) SKF_TRY(skf_follow_terms(self->ctx, terms, sources, &r->groups));
  return r->accumulator && terms->count > r->terms ? move_columns(self, r, sources) : SKF_OK;
}

static skf_status restore_groups(skf_fitting *self, reduction *r, int64_t predictor,
                                 const int64_t *sources) {
  const skf_terms *terms = &self->fit->terms;
  skf_matrix within, whole;
  SKF_TRY(take_triangle(self, r, &r->groups.pool, &within));
  r->terms = terms->count;
  SKF_TRY(SKF_TAKE(self->ctx, &self->pool, terms->count + terms->target_count, r->origins));
  SKF_TRY(skf_restore_means(self->ctx, terms, predictor, sources, within, &r->groups, r->origins,
                            &whole));
  return restart_with(self, r, whole);
}

static skf_status reject_gaps(skf_fitting *self) {
  const skf_terms *terms = &self->fit->terms;
  int64_t worst = 0;
  for (int64_t j = 1; j < skf_column_count(terms); j++)
    if (self->gaps[j] > self->gaps[worst]) worst = j;
  return skf_fail(self->ctx, SKF_INVALID_ARGUMENT,
                  "no row is left: all %" PRId64 " have a missing value, %" PRId64
                  " of them in \"%.80s\"; fill that column, or leave it out",
                  self->rows.all, self->gaps[worst], terms->columns[worst].name);
}

static skf_status settle_terms(skf_fitting *self, reduction *r) {
  skf_context *ctx = self->ctx;
  skf_row_tally rows = self->rows;
  if (!rows.all) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the table has no rows of data");
  if (rows.dropped == rows.all) return reject_gaps(self);
  if (!rows.counted) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "every weight is zero");
  int64_t *sources;
  skf_terms *terms = &self->fit->terms;
  const skf_column *grouped = terms->grouped;
  terms->grouped = NULL;
  SKF_TRY(skf_code_levels(self, &sources));
  SKF_TRY(skf_open_regression(ctx, self->fit));
  if (grouped) return restore_groups(self, r, grouped - terms->columns, sources);
  return terms->count < r->terms ? move_columns(self, r, sources) : SKF_OK;
}

static skf_status reduce(skf_fitting *self, reduction *r, skf_matrix *reduced) {
  bool first_pass = !self->report->reads;
  SKF_TRY(skf_pass_over_table(self, first_pass ? admit_levels : NULL, add_rows, r));
  if (first_pass) SKF_TRY(settle_terms(self, r));
  SKF_TRY(take_triangle(self, r, &self->pool, reduced));
  for (int64_t j = 1; r->origins && j < reduced->cols; j++) forget_origin(r, j, *reduced);
  return SKF_OK;
}

skf_status skf_reduce_table(skf_fitting *self, skf_method method, skf_matrix *reduced) {
  reduction r = {.method = method};
  skf_status status = reduce(self, &r, reduced);
  skf_accumulator_destroy(r.accumulator);
  skf_pool_empty(&r.groups.pool);
  return status;
}
