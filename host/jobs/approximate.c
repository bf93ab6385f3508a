#include "jobs/approximate.h"

#include <inttypes.h>

#include "core/peers.h"
#include "draw/slice.h"
#include "jobs/plan.h"
#include "jobs/scores_basis.h"
#include "jobs/sketch.h"
#include "lstsq/algebra.h"
#include "lstsq/answer.h"
#include "lstsq/sparse_source.h"

skf_status skf_read_approximation(skf_context *ctx, const skf_lstsq_options *options,
                                  skf_approximation *approximation) {
  if (!(options->epsilon >= 0) || isinf(options->epsilon))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "epsilon is %g, but must be positive and finite",
                    options->epsilon);
  if (!(options->failure >= 0 && options->failure < 1))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "failure is %g, but must lie between 0 and 1",
                    options->failure);
  if (options->count < 0 || options->count > INT32_MAX)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "count is %" PRId64 ", but must lie from 1 to %d",
                    options->count, INT32_MAX);
  if (options->count && options->method != SKF_METHOD_SKETCH &&
      options->method != SKF_METHOD_SAMPLE)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "count needs the method sketch or sample, not %s",
                    skf_method_name(options->method));
  *approximation = (skf_approximation){.method = options->method,
                                       .epsilon = options->epsilon ? options->epsilon : 0.1,
                                       .failure = options->failure ? options->failure : 0.05,
                                       .forced_count = options->count,
                                       .full_pass = !options->skip_full_pass};
  return SKF_OK;
}

typedef struct {
  const skf_problem *problem;
  skf_approximation *approximation;
  skf_matrix_source rows;
  skf_sketch sketch;
  skf_group group; /* of a sample */
  skf_design design;
  int reads;
} attempt;

static skf_status plan_sketch(attempt *self) {
  const skf_source *source = &self->rows.source;
  const skf_approximation *wanted = self->approximation;
  int64_t n = source->unknowns;
  self->sketch = skf_sketch_for(n, wanted->epsilon, wanted->failure, self->problem->seed);
  if (wanted->method == SKF_METHOD_SAMPLE) {
    /* Approximate leverage may be too small by about half. */
    double variation = (double)(n + source->targets) * (skf_leverage_sketch_rows(source) ? 2 : 1);
    skf_plan plan;
    SKF_TRY(skf_count_samples(source->engine->ctx, &(skf_model){.dimension = n},
                              &(skf_plan_options){.epsilon = wanted->epsilon,
                                                  .failure = wanted->failure,
                                                  .variation = variation},
                              &plan));
    self->sketch = (skf_sketch){.kind = SKF_SKETCH_SAMPLE,
                                .seed = self->problem->seed,
                                .rows = plan.practical,
                                .design = &self->design};
  }
  if (wanted->forced_count) self->sketch.rows = wanted->forced_count;
  self->sketch.nonzeros = skf_min(self->sketch.nonzeros, self->sketch.rows);
  return SKF_OK;
}

/* Compares rough costs, in reads of A. */
static bool exact_is_cheaper(const attempt *self) {
  const skf_source *source = &self->rows.source;
  if (skf_follows_entries(source)) return true; /* measuring a draw would cost as much */
  bool on_cpu = source->engine == &source->engine->ctx->cpu;
  double width = (double)(source->unknowns * skf_parts(source->dtype));
  /* How many columns of a Gram matrix, or nonzeros of a sketch, take as long as a read. */
  double bus = source->crosses_bus ? 60 : 1;
  double gram = width / (source->engine->ctx->tuning.gram_columns * (on_cpu ? 1 : 7.5) * bus);
  double nonzero = 1 / ((on_cpu ? 2.5 : 5) * bus);
  double share = (double)self->sketch.rows / (double)skf_all_rows(source);
  double cost = 1 + self->approximation->full_pass + 1.5 * share * (1 + gram);
  double projection = 2 * gram * SKF_PROJECTED_COLUMNS / (double)source->unknowns;
  double scores = skf_leverage_sketch_rows(source) ? 2 + 8 * nonzero + projection : 2 + 2 * gram;
  if (self->approximation->method == SKF_METHOD_SKETCH)
    cost += (double)self->sketch.nonzeros * nonzero;
  else
    cost += 2 * share * gram + scores;
  double bytes = (double)self->sketch.rows * width * sizeof(double);
  bool fits = bytes <= fmax((double)source->budget, 16 * width * width * sizeof(double));
  return !fits || cost >= 1 + gram;
}

/* Ranks may differ in their devices and memory; any that has rows can ask for the exact solve. */
static skf_status weigh_costs(const attempt *self, bool *exact) {
  const skf_source *source = &self->rows.source;
  *exact = !self->approximation->forced_count && source->rows && exact_is_cheaper(self);
  return source->shared_rows ? skf_peers_any(source->engine->ctx, "costs to weigh", exact) : SKF_OK;
}

/* Leaves the group without a distribution if every score is zero. */
static skf_status prepare_sample(attempt *self) {
  skf_source *source = &self->rows.source;
  skf_score_request request = {.rows = self->rows.whole,
                               .sparse = self->problem->sparse,
                               .shared_rows = source->shared_rows,
                               .kind = SKF_SCORES_APPROXIMATE,
                               .seed = self->problem->seed};
  skf_matrix scores;
  skf_score_outcome found;
  SKF_TRY(skf_work_matrix(source->engine, source->rows, 1, SKF_FLOAT64, &scores));
  SKF_TRY(skf_find_scores(source->engine, &request, scores, &found));
  self->reads += found.reads;
  self->group = (skf_group){.outcomes = skf_all_rows(source), .allow_zeros = true};
  self->design = (skf_design){&self->group, 1};
  if (!found.rank) return SKF_OK;
  if (source->shared_rows)
    return skf_slice_scores(source->engine, scores, self->rows.whole.first_row, source->shared_rows,
                            &self->group.distribution);
  return skf_prepare_scores(source->engine, "the leverage", scores, &self->group.distribution);
}

/* Whether the gradient points along something that the sketch took for a dependency. */
static skf_status find_lost_rank(const skf_factor *factor, skf_matrix gradient, skf_dtype dtype,
                                 double size, bool *lost) {
  skf_context *ctx = factor->engine->ctx;
  skf_matrix part;
  double length;
  SKF_TRY(skf_scratch_like(ctx, gradient.memory, gradient, &part));
  SKF_TRY(skf_set_zero(factor->engine, part));
  SKF_TRY(skf_subtract_null_part(factor, gradient, part));
  SKF_TRY(SKF_RUN(factor->engine, column_norms, part, &length));
  *lost = length > 16 * skf_rank_tolerance(dtype) * factor->norm * size;
  SKF_TRY(SKF_RUN(factor->engine, rescale, factor->dead, gradient, NULL, NULL, part));
  SKF_TRY(skf_on_host(ctx, part, &part));
  for (int64_t i = 0; i < part.rows; i++) *lost |= skf_get(part, i, 0) != 0;
  return SKF_OK;
}

/* A sketch cannot measure its own error. One pass over all rows gives the true residual r, and with
 * the sketch's factor R, |R^-H M^H r| estimates how much of it could have been avoided. */
static skf_status measure(attempt *self, skf_source *whole, skf_solution *solution) {
  enum { Y, AVOIDABLE, STEP, VECTORS };
  const skf_factor *factor = &solution->factor;
  skf_engine *engine = factor->engine;
  int64_t targets = whole->targets;
  skf_matrix gradient, all, v[VECTORS];
  double *lengths;
  SKF_TRY(skf_scratch_like(engine->ctx, solution->x.memory, solution->x, &gradient));
  SKF_TRY(skf_work_matrix(engine, whole->unknowns, VECTORS * targets, whole->dtype, &all));
  SKF_TRY(skf_scratch_doubles(engine->ctx, all.cols, &lengths));
  for (int i = 0; i < VECTORS; i++) v[i] = skf_col_range(all, i * targets, targets);
  SKF_TRY(skf_run_pass(whole, (skf_pass){.kind = SKF_PASS_GRADIENT,
                                         .scale = skf_pass_scale(&solution->columns),
                                         .x = solution->x,
                                         .gradient = gradient,
                                         .squares = solution->residuals,
                                         .used_rows = &solution->used_rows}));
  self->reads++;
  SKF_TRY(skf_divide(engine, factor->lengths, gradient, NULL, gradient));
  SKF_TRY(skf_solve_factor_adjoint(factor, gradient, v[AVOIDABLE]));
  SKF_TRY(skf_solve_factor(factor, v[AVOIDABLE], v[STEP]));
  SKF_TRY(SKF_RUN(engine, rescale, factor->lengths, solution->x, NULL, NULL, v[Y]));
  SKF_TRY(SKF_RUN(engine, column_norms, all, lengths));

  /* The inverse of a random Gram matrix is too large on average, by a known factor. */
  double crowding = self->problem->ridge > 0 ? 0 : (double)factor->rank / (double)self->sketch.rows;
  double unbiased = 1 - fmin(crowding, 0.5);
  for (int64_t j = 0; j < targets; j++) {
    double residual = solution->residuals[j] = sqrt(solution->residuals[j]);
    double y = lengths[Y * targets + j], avoidable = unbiased * lengths[AVOIDABLE * targets + j];
    double size = factor->norm * y + residual;
    /* With very few rows, the estimate may pass the residual. */
    double best = residual * sqrt(fmax(1 - pow(skf_relative(avoidable, residual), 2), 0));
    bool lost = false;
    if (factor->rank < whole->unknowns)
      SKF_TRY(find_lost_rank(factor, skf_col_range(gradient, j, 1), whole->dtype, size, &lost));
    skf_raise(&self->approximation->excess,
              lost ? INFINITY : skf_excess(whole->dtype, avoidable, best, size));
    solution->errors[j] += lost ? INFINITY : 4 * skf_relative(lengths[STEP * targets + j], y);
  }
  return SKF_OK;
}

static void leave_unmeasured(attempt *self, skf_solution *solution) {
  self->approximation->excess = NAN;
  for (int64_t j = 0; j < solution->x.cols; j++) solution->residuals[j] = solution->errors[j] = NAN;
  solution->used_rows += skf_all_rows(&self->rows.source) - self->sketch.rows;
}

/* Draws, solves and measures. A ridge penalty is never sketched, but added as it is. */
static skf_status draw_and_solve(attempt *self, skf_solution *solution) {
  const skf_problem *problem = self->problem;
  skf_source *data = &self->rows.source, *whole = data;
  int64_t n = data->unknowns;
  skf_matrix sketched;
  self->group.count = self->sketch.rows;
  SKF_TRY(
      skf_work_matrix(data->engine, self->sketch.rows, n + data->targets, data->dtype, &sketched));
  SKF_TRY(skf_sketch_source(data, self->sketch, NULL, sketched));
  self->reads += self->sketch.kind != SKF_SKETCH_SAMPLE || data->crosses_bus;

  skf_matrix_source few;
  skf_ridge_source with_ridge;
  skf_source *source = &few.source;
  skf_rows rows = {.a = skf_col_range(sketched, 0, n),
                   .b = skf_col_range(sketched, n, data->targets)};
  SKF_TRY(skf_open_matrix_source(data->engine, rows, data->budget, &few));
  few.source.dtype = data->dtype; /* for the rank rule */
  few.source.sample = NULL;
  SKF_TRY(skf_add_ridge(problem->ridge, problem->rows.lead, &with_ridge, &source));
  SKF_TRY(skf_find_solution(source, &(skf_problem){.seed = problem->seed}, solution));
  solution->approximate = true;
  self->approximation->excess = 0;
  if (!self->approximation->full_pass) {
    leave_unmeasured(self, solution);
    return SKF_OK;
  }
  SKF_TRY(skf_add_ridge(problem->ridge, problem->rows.lead, &with_ridge, &whole));
  return measure(self, whole, solution);
}

static bool all_finite(const double *values, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    if (!isfinite(values[i])) return false;
  return true;
}

/* Sets approximation->count if a draw is accepted, and then writes the answer. */
static skf_status try_draws(attempt *self, skf_matrix x, skf_outcome *outcome) {
  const int most_draws = 2;
  skf_approximation *approximation = self->approximation;
  skf_context *ctx = self->rows.source.engine->ctx;
  bool forced = approximation->forced_count != 0;
  SKF_TRY(plan_sketch(self));
  for (int draws = 0; draws < most_draws; draws++) {
    bool exact;
    SKF_TRY(weigh_costs(self, &exact));
    if (exact) break;
    if (!draws && approximation->method == SKF_METHOD_SAMPLE) SKF_TRY(prepare_sample(self));
    if (self->sketch.design && !self->group.distribution) break;
    skf_mark mark = skf_scratch_mark(ctx);
    skf_solution solution;
    skf_status status = draw_and_solve(self, &solution);
    /* The exact solver names the bad entry, or scales what overflowed. */
    if (status == SKF_NON_FINITE) break;
    SKF_TRY(status);
    if (approximation->full_pass && !all_finite(solution.residuals, x.cols)) break;
    bool full_rank = solution.factor.rank == x.rows;
    bool accepted = forced || (full_rank && !(approximation->excess > approximation->epsilon));
    SKF_TRY(skf_follow_first_rank(&self->rows.source, "a draw to judge", &accepted));
    if (accepted) {
      approximation->count = self->sketch.rows;
      solution.reads = self->reads;
      return skf_write_answer(&self->rows.source, self->problem, &solution, x, outcome);
    }
    SKF_TRY(skf_follow_first_rank(&self->rows.source, "a draw to repeat", &full_rank));
    if (!full_rank) break;
    skf_scratch_rewind(ctx, mark);
    self->sketch.rows *= 2;
    self->sketch.seed = ~self->sketch.seed;
  }
  ctx->message[0] = '\0';
  return SKF_OK;
}

skf_status skf_solve_approximately(skf_engine *engine, const skf_problem *problem,
                                   skf_approximation *approximation, skf_matrix x,
                                   skf_outcome *outcome) {
  skf_context *ctx = engine->ctx;
  attempt self = {.problem = problem, .approximation = approximation};
  if (approximation->method >= SKF_METHOD_SKETCH && !skf_is_wide(problem) &&
      x.cols <= skf_targets_at_once(ctx, problem)) {
    skf_mark mark = skf_scratch_mark(ctx);
    *outcome = (skf_outcome){.minimum_norm = true};
    SKF_TRY(skf_open_rows(engine, problem->rows, problem->sparse, ctx->tuning.budget, &self.rows));
    self.rows.source.shared_rows = problem->shared_rows;
    SKF_TRY(try_draws(&self, x, outcome));
    if (approximation->count) return skf_outcome_status(outcome, x.rows);
    skf_scratch_rewind(ctx, mark);
  }
  approximation->excess = 0;
  skf_status status = skf_solve_problem(ctx, engine, problem, x, outcome);
  outcome->reads += self.reads;
  return status;
}

skf_status skf_check_approximation(skf_context *ctx, const skf_problem *problem,
                                   const skf_approximation *approximation, skf_matrix x,
                                   skf_comparison *comparison) {
  SKF_TRY(skf_compare_answer(ctx, problem, x, comparison));
  double allowed = approximation->epsilon;
  if (approximation->forced_count) allowed = fmax(allowed, 4 * approximation->excess);
  if (comparison->excess <= allowed) return SKF_OK;
  return skf_fail(
      ctx, SKF_CHECK_FAILED,
      "the check failed: the squared residual is 1 + %.2g times LAPACK's, above 1 + %.2g",
      comparison->excess, allowed);
}
