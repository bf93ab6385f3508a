/* Where to sample: skf_plan_points and skf_choose_points. */
#include <inttypes.h>

#include "core/arguments.h"
#include "draw/draw.h"
#include "jobs/plan.h"
#include "lstsq/algebra.h"
#include "model/basis/density.h"
#include "model/basis/envelopes.h"
#include "model/basis/repeats.h"
#include "model/basis/source.h"

const char *skf_sampling_name(skf_sampling sampling) {
  static const char *const names[] = {"christoffel", "arcsine", "inputs"};
  return (unsigned)sampling <= SKF_SAMPLING_INPUTS ? names[sampling] : "unknown";
}

enum { POOL, EXISTING, EXISTING_WEIGHTS, POINTS, WEIGHTS, VIEWS };
static const char *const view_names[VIEWS] = {"the pool", "the existing points",
                                              "the existing weights", "points", "weights"};

typedef struct {
  skf_context *ctx;
  skf_engine *engine;
  skf_terms terms;
  skf_points_options options;
  skf_point_rule rule;
  skf_matrix views[VIEWS];
} request;

static skf_status check_rule(const request *self) {
  const skf_input *unbounded = skf_unbounded_input(&self->terms);
  skf_sampling sampling = self->options.sampling;
  if ((unsigned)sampling > SKF_SAMPLING_INPUTS)
    return skf_fail(self->ctx, SKF_INVALID_ARGUMENT, "%d is not an skf_sampling", (int)sampling);
  if (!self->terms.has_laws && !self->options.pool)
    return skf_fail(self->ctx, SKF_INVALID_ARGUMENT, "a space without inputs needs a pool");
  if (sampling != SKF_SAMPLING_ARCSINE) return SKF_OK;
  if (self->options.pool)
    return skf_fail(self->ctx, SKF_INVALID_ARGUMENT, "arcsine sampling does not use a pool");
  if (!unbounded) return SKF_OK;
  return skf_fail(self->ctx, SKF_INVALID_ARGUMENT,
                  "arcsine sampling needs bounded inputs, but %s is %s", unbounded->name,
                  skf_law_name(unbounded->law));
}

static skf_status read_request(skf_context *ctx, const skf_space *space,
                               const skf_points_options *given, request *self) {
  static const skf_point_rule rules[] = {SKF_DRAW_FROM_TERMS, SKF_DRAW_ARCSINE, SKF_DRAW_FROM_LAWS};
  *self = (request){.ctx = ctx};
  skf_points_options *options = &self->options;
  skf_matrix *views = self->views;
  SKF_TRY(skf_open_terms(ctx, space, &self->terms));
  SKF_TRY(skf_read_options(ctx, "skf_points_options", given, options, sizeof *options));
  SKF_TRY(check_rule(self));
  self->rule = rules[options->sampling];
  if (options->pool) {
    SKF_TRY(skf_read_points(ctx, &self->terms, view_names[POOL], options->pool, &views[POOL]));
    if (views[POOL].rows < self->terms.count)
      return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                      "the pool has %" PRId64 " candidates, too few for the space's %d terms",
                      views[POOL].rows, self->terms.count);
  }
  if (options->existing)
    SKF_TRY(skf_read_points(ctx, &self->terms, view_names[EXISTING], options->existing,
                            &views[EXISTING]));
  if (!options->existing_weights) return SKF_OK;
  skf_matrix *weights = &views[EXISTING_WEIGHTS];
  SKF_TRY(skf_read_view(ctx, view_names[EXISTING_WEIGHTS], options->existing_weights, weights));
  return skf_check_shape(ctx, view_names[EXISTING_WEIGHTS], *weights, views[EXISTING].rows, 1,
                         skf_real_dtype(weights->dtype));
}

/* Also brings the pool and the existing points to the host, and checks them. */
static skf_status choose_engine(request *self) {
  double terms = self->terms.count;
  double flops =
      terms * (2 * terms * (double)self->views[POOL].rows + 4 * (double)self->views[POINTS].rows);
  SKF_TRY(skf_engine_for_terms(self->ctx, &self->terms, view_names, self->views, POINTS, VIEWS,
                               flops, &self->engine));
  for (int view = POOL; view <= EXISTING_WEIGHTS; view++)
    SKF_TRY(skf_on_host(self->ctx, self->views[view], &self->views[view]));
  for (int view = POOL; view <= EXISTING; view++)
    SKF_TRY(
        skf_check_points(self->ctx, &self->terms, view_names[view], self->views[view], 0, false));
  return SKF_OK;
}

/* The squared rows of the basis once it is orthonormal on the pool, in the engine's memory. */
static skf_status score_pool(const request *self, skf_matrix *scores) {
  skf_matrix pool = self->views[POOL];
  SKF_TRY(skf_work_matrix(self->engine, pool.rows, 1, SKF_FLOAT64, scores));
  skf_mark mark = skf_scratch_mark(self->ctx);
  skf_slab_rows slab;
  skf_basis_source source;
  skf_basis_solution solution;
  SKF_TRY(skf_pool_rows(self->engine, pool, &slab));
  SKF_TRY(skf_open_basis_source(self->engine, &self->terms, &slab, 1, &source));
  SKF_TRY(skf_solve_basis(&source, &solution));
  for (int64_t first = 0; first < pool.rows; first += source.buffer.rows) {
    skf_matrix block =
        skf_row_range(source.buffer, 0, skf_min(source.buffer.rows, pool.rows - first));
    SKF_TRY(skf_generate_rows(&source, 0, first, block));
    SKF_TRY(skf_block_leverage(&source, &solution, block, skf_address(*scores, first, 0)));
  }
  skf_scratch_rewind(self->ctx, mark);
  return SKF_OK;
}

static skf_status find_variation(request *self, double *variation) {
  *variation = self->terms.count;
  if (self->rule == SKF_DRAW_FROM_TERMS) return SKF_OK;
  if (self->options.pool) {
    skf_matrix scores;
    SKF_TRY(choose_engine(self));
    SKF_TRY(score_pool(self, &scores));
    SKF_TRY(skf_on_host(self->ctx, scores, &scores));
    for (int64_t row = 0; row < scores.rows; row++)
      *variation = fmax(*variation, (double)scores.rows * skf_real_entry(scores, row, 0));
    return SKF_OK;
  }
  if (self->terms.space.kind == SKF_BASIS_PRODUCT && !skf_unbounded_input(&self->terms))
    return skf_bound_variation(self->ctx, &self->terms, self->rule, variation);
  return skf_fail(self->ctx, SKF_INVALID_ARGUMENT,
                  "no count is known to be enough for this space with sampling \"%s\": give a "
                  "count, or use christoffel",
                  skf_sampling_name(self->options.sampling));
}

static skf_status plan_points(skf_context *ctx, const skf_space *space,
                              const skf_points_options *given, int64_t *count) {
  request self;
  if (!count) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "count is NULL");
  SKF_TRY(read_request(ctx, space, given, &self));
  skf_model model = {.size = sizeof model, .dimension = self.terms.count};
  skf_plan_options options = {
      .size = sizeof options, .failure = self.options.failure, .outcomes = self.views[POOL].rows};
  skf_plan plan = {.size = sizeof plan};
  SKF_TRY(find_variation(&self, &options.variation));
  options.variation = fmax(options.variation, self.terms.count);
  SKF_TRY(skf_count_samples(ctx, &model, &options, &plan));
  if (!plan.practical) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s", plan.note);
  *count = skf_max(plan.practical, self.views[EXISTING].rows);
  return SKF_OK;
}

skf_status skf_plan_points(skf_context *ctx, const skf_space *space,
                           const skf_points_options *options, int64_t *count) {
  SKF_TRY(skf_call_begin(ctx));
  return skf_call_end(ctx, plan_points(ctx, space, options, count), true);
}

/* A basis that is not orthonormal is made so on points from the inputs' laws. */
static skf_status draw_own_pool(request *self, int64_t count) {
  int64_t size = skf_max(20 * skf_max(count, self->terms.count), 20000);
  int64_t first = self->views[EXISTING].rows << 24;
  SKF_TRY(skf_scratch_matrix(self->ctx, SKF_HOST, size, self->terms.inputs, SKF_FLOAT64,
                             &self->views[POOL]));
  self->options.pool_rows = NULL;
  return skf_draw_points(self->engine, &self->terms, SKF_DRAW_FROM_LAWS, self->options.seed, first,
                         self->views[POOL]);
}

/* Draws *count candidates into `rows` and `weights`, or lowers it to take them all. */
static skf_status draw_candidates(const request *self, int64_t *rows, double *weights,
                                  int64_t *count) {
  int64_t size = self->views[POOL].rows;
  skf_group group = {.outcomes = size, .count = *count, .allow_zeros = 1, .mass = 1 / (double)size};
  if (*count >= size)
    group.rule = SKF_RULE_EVERY;
  else if (self->rule == SKF_DRAW_FROM_TERMS)
    SKF_TRY(score_pool(self, &group.scores));
  skf_sample sample = {.capacity = *count};
  sample.rows = rows;
  sample.weights = weights;
  skf_sampler sampler;
  skf_row_lists lists;
  SKF_TRY(skf_prepare_design(self->engine, &(skf_design){&group, 1}, &sampler));
  *count = skf_min(*count, size);
  return skf_draw_into(&sampler, self->options.seed, self->views[EXISTING].rows, 1, sample, &lists);
}

/* Weighs two designs together, by their numbers of draws. The new one has `added` rows. */
static void average_designs(int64_t old, int64_t draws, int64_t added, double *weights) {
  for (int64_t row = 0; row < old + added; row++)
    weights[row] *= (double)(row < old ? old : draws) / (double)(old + draws);
}

/* A point that is in the design already only gains weight, so that nobody runs it twice. */
static skf_status add_from_pool(request *self, double *weights, int64_t *added) {
  skf_context *ctx = self->ctx;
  int64_t old = self->views[EXISTING].rows, draws = *added, *firsts;
  if (!self->options.pool) SKF_TRY(draw_own_pool(self, draws));
  int64_t *rows = self->options.pool_rows, drawn = draws;
  if (!rows) SKF_TRY(SKF_TAKE(ctx, draws, &rows));
  SKF_TRY(draw_candidates(self, rows, weights + old, &drawn));
  average_designs(old, draws, drawn, weights);

  skf_matrix all = skf_row_range(self->views[POINTS], 0, old + drawn);
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, all, &all));
  SKF_TRY(SKF_TAKE(ctx, all.rows, &firsts));
  for (int64_t row = 0; row < all.rows; row++)
    for (int64_t j = 0; j < all.cols; j++)
      skf_set(all, row, j,
              row < old ? skf_real_entry(self->views[EXISTING], row, j)
                        : skf_real_entry(self->views[POOL], rows[row - old], j));
  SKF_TRY(skf_find_repeats(ctx, all, weights, firsts));
  for (int64_t row = old; row < all.rows; row++)
    if (firsts[row] >= 0 && firsts[row] < row) weights[firsts[row]] += weights[row];
  *added = 0;
  for (int64_t row = old; row < all.rows; row++) {
    if (firsts[row] != row) continue;
    for (int64_t j = 0; j < all.cols; j++) skf_set(all, old + *added, j, skf_get(all, row, j));
    weights[old + *added] = weights[row];
    rows[(*added)++] = rows[row - old];
  }
  return skf_copy(ctx, skf_row_range(all, old, *added),
                  skf_row_range(self->views[POINTS], old, *added));
}

/* Weights that are plainly on another scale are brought to a sum of 1. */
static skf_status read_existing_weights(const request *self, double *weights) {
  skf_matrix given = self->views[EXISTING_WEIGHTS];
  int64_t count = self->views[EXISTING].rows;
  double sum = 0;
  for (int64_t row = 0; row < count; row++) {
    weights[row] = given.data ? skf_real_entry(given, row, 0) : 1 / (double)count;
    if (!(weights[row] > 0 && isfinite(weights[row])))
      return skf_fail(self->ctx, SKF_INVALID_ARGUMENT,
                      "existing weight %" PRId64 " is %g, but must be positive", row, weights[row]);
    sum += weights[row];
  }
  for (int64_t row = 0; (sum < 0.25 || sum > 4) && row < count; row++) weights[row] /= sum;
  return SKF_OK;
}

static bool uses_pool(const request *self) {
  return self->options.pool ||
         (self->rule == SKF_DRAW_FROM_TERMS && self->terms.space.kind != SKF_BASIS_PRODUCT);
}

/* Where the existing points' density is known, all points count as one batch. Otherwise the two
 * designs are averaged, which is unbiased too, and the same if their densities are. */
static skf_status add_from_laws(const request *self, double *weights, int64_t draws) {
  const skf_terms *terms = &self->terms;
  int64_t old = self->views[EXISTING].rows;
  skf_matrix points = self->views[POINTS], fresh = skf_row_range(points, old, draws);
  skf_density density;
  bool joined = !old;
  SKF_TRY(skf_draw_points(self->engine, terms, self->rule, self->options.seed, old, fresh));
  SKF_TRY(skf_open_density(self->ctx, terms, &density));
  skf_add_batch(terms, self->rule, draws, &density);
  if (old)
    SKF_TRY(
        skf_add_existing(self->engine, terms, self->views[EXISTING], weights, &density, &joined));
  if (joined) return skf_weigh_points(self->engine, terms, &density, points, weights);
  SKF_TRY(skf_weigh_points(self->engine, terms, &density, fresh, weights + old));
  average_designs(old, draws, draws, weights);
  return SKF_OK;
}

static skf_status choose_points(skf_context *ctx, const skf_space *space,
                                const skf_points_options *given, const skf_matrix *points,
                                const skf_matrix *weights, int64_t *written) {
  request self;
  skf_matrix *views = self.views;
  SKF_TRY(read_request(ctx, space, given, &self));
  SKF_TRY(skf_read_view(ctx, "points", points, &views[POINTS]));
  SKF_TRY(skf_read_view(ctx, "weights", weights, &views[WEIGHTS]));
  int64_t count = views[POINTS].rows, old = views[EXISTING].rows, added = count - old;
  SKF_TRY(skf_check_shape(ctx, "points", views[POINTS], count, self.terms.inputs, SKF_FLOAT64));
  SKF_TRY(skf_check_shape(ctx, "weights", views[WEIGHTS], count, 1, SKF_FLOAT64));
  if (count < skf_max(old, 1))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the count is %" PRId64 ", but must be positive, and include the %" PRId64
                    " existing points",
                    count, old);
  if (!written && uses_pool(&self))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "written is NULL, but a draw from a pool may fill fewer rows than it is given");
  SKF_TRY(choose_engine(&self));

  double *found = views[WEIGHTS].data;
  bool in_place = views[WEIGHTS].memory == SKF_HOST && skf_row_step(views[WEIGHTS]) == 1;
  if (!in_place) SKF_TRY(SKF_TAKE(ctx, count, &found));
  SKF_TRY(read_existing_weights(&self, found));
  if (old) SKF_TRY(skf_store(ctx, views[EXISTING], skf_row_range(views[POINTS], 0, old)));
  if (added)
    SKF_TRY(uses_pool(&self) ? add_from_pool(&self, found, &added)
                             : add_from_laws(&self, found, added));
  if (written) *written = old + added;
  if (in_place) return SKF_OK;
  return skf_store(ctx, skf_as_column(found, old + added),
                   skf_row_range(views[WEIGHTS], 0, old + added));
}

skf_status skf_choose_points(skf_context *ctx, const skf_space *space,
                             const skf_points_options *options, skf_matrix *points,
                             skf_matrix *weights, int64_t *written) {
  SKF_TRY(skf_call_begin(ctx));
  skf_status status;
  SKF_RETRY(ctx, status, choose_points(ctx, space, options, points, weights, written));
  return skf_call_end(ctx, status, true);
}
