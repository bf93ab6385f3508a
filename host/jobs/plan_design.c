/* Plans the groups of a design: their variation, their best probabilities, and alpha and beta. */
#include <inttypes.h>

#include "core/arguments.h"
#include "draw/distribution.h"
#include "draw/groups.h"
#include "jobs/plan_profile.h"
#include "jobs/plan_spectrum.h"
#include "lstsq/algebra.h"

typedef struct {
  skf_context *ctx;
  skf_model model;
  skf_plan_options options;
  skf_sampler sampler;
  skf_profile profile;
  bool degenerate; /* some vector is invisible to all rows that can be drawn */
} planner;

/* A plan holds for any count, and coins are at least as good as draws with the same scores. Only
 * within a family do the counts matter, as the proportions of its mixture. */
static skf_status prepare_any_count(planner *self, const skf_design *given, int64_t rows) {
  skf_group uniform = {.outcomes = rows}, *groups;
  skf_design design = given ? *given : (skf_design){&uniform, 1};
  SKF_TRY(skf_copy_groups(self->ctx, &design, &groups));
  for (skf_group *group = groups; group < groups + design.count; group++) {
    group->allow_zeros = 1;
    if (group->family) continue;
    group->count = group->outcomes > 0;
    if (group->rule == SKF_RULE_BERNOULLI) group->rule = SKF_RULE_IID;
  }
  design.groups = groups;
  return skf_prepare_on_host(self->ctx, &design, &self->sampler);
}

static skf_status read_profile(planner *self, const skf_design *design) {
  skf_context *ctx = self->ctx;
  const skf_matrix *given = self->options.profile;
  const skf_distribution *checked;
  skf_matrix profile;
  SKF_TRY(skf_prepare_scores(&ctx->cpu, "profile", *given, &checked));
  SKF_TRY(skf_work_matrix(&ctx->cpu, given->rows, 1, SKF_FLOAT64, &profile));
  self->profile.whole = profile.data;
  for (int64_t row = 0; row < given->rows; row++)
    self->profile.whole[row] = skf_value(&checked->index.scores, row);
  SKF_TRY(prepare_any_count(self, design, given->rows));
  return skf_check_rows_exist(&self->sampler, "the profile", given->rows);
}

static skf_status find_bounds(planner *self, skf_engine *engine, skf_matrix a, skf_matrix masses) {
  skf_matrix drawable, basis;
  SKF_TRY(skf_row_masses(&self->sampler, a, true, &drawable));
  bool from_rows = skf_takes_norm_from_rows(&self->model);
  skf_distortion bounds = {1, 1, 0};
  if (!from_rows ||
      memcmp(drawable.data, masses.data, a.rows * skf_entry_bytes(masses.dtype)) != 0) {
    SKF_TRY(skf_norm_basis(engine, a, NULL, masses, !from_rows, &basis));
    SKF_TRY(
        skf_measure_rows(engine, (skf_rows){.a = a, .weights = drawable}, NULL, basis, &bounds));
  }
  self->degenerate = bounds.smallest == 0;
  self->options.alpha = bounds.smallest;
  self->options.beta = bounds.largest;
  return SKF_OK;
}

static skf_status study_rows(planner *self, skf_engine *engine, skf_matrix a,
                             const skf_design *design) {
  skf_matrix masses;
  SKF_TRY(prepare_any_count(self, design, a.rows));
  SKF_TRY(skf_row_masses(&self->sampler, a, false, &masses));
  SKF_TRY(skf_find_profile(engine, &self->model, a, masses, &self->profile));
  if (skf_takes_norm_from_rows(&self->model)) {
    self->model.dimension = self->profile.rank;
    if (!self->profile.rank)
      return skf_fail(self->ctx, SKF_INVALID_ARGUMENT, "A is zero in the design's rows");
  }
  bool given = self->options.alpha > 0 || self->options.beta > 0;
  return given || self->model.kind == SKF_MODEL_TONES ? SKF_OK
                                                      : find_bounds(self, engine, a, masses);
}

/* An outcome's mass times the profile of its block, which that of its rows together bounds. */
static double seen_by(const skf_draw_group *group, const double *profile, int64_t outcome) {
  double sum = 0;
  for (int64_t within = 0; profile && within < group->block_rows; within++)
    sum += profile[skf_block_row(group, outcome, within)];
  return skf_mass(group, outcome) * sum;
}

typedef struct {
  double whole, spike; /* variations, over the outcomes that can be drawn */
  double best;
  bool misses; /* an outcome that sees the class cannot be drawn */
} variations;

static variations find_variations(const planner *self, int64_t at) {
  const skf_draw_group *groups = self->sampler.prepared, *group = &groups[at];
  double draws = group->first_relative < 0 ? (double)group->count : 0;
  for (int32_t other = group->first_relative; other >= 0; other = groups[other].next_relative)
    draws += (double)groups[other].count;
  variations found = {0};
  for (int64_t outcome = 0; outcome < group->outcomes; outcome++) {
    double seen = seen_by(group, self->profile.whole, outcome);
    double probability = draws > 0 ? skf_family_expects(&self->sampler, at, outcome) / draws : 0;
    found.best += seen;
    found.misses |= seen > 0 && probability == 0;
    if (probability == 0) continue;
    found.whole = fmax(found.whole, seen / probability);
    found.spike = fmax(found.spike, seen_by(group, self->profile.spike, outcome) / probability);
  }
  return found;
}

/* A network's profile is only what some of its differences show, so a tenth stays uniform. */
static void write_best(const planner *self, const skf_draw_group *group, double sum, double *best) {
  double uniform = sum == 0 ? 1 : self->model.kind == SKF_MODEL_NETWORK ? 0.1 : 0;
  for (int64_t outcome = 0; outcome < group->outcomes; outcome++)
    best[outcome] =
        (1 - uniform) * skf_relative(seen_by(group, self->profile.whole, outcome), sum) +
        uniform / (double)group->outcomes;
}

static void set_counts(skf_plan *plan, int64_t count, const char *note) {
  plan->guaranteed = plan->practical = plan->two_sided = count;
  plan->note = note;
}

static skf_status plan_group(const planner *self, int64_t at, variations found, skf_plan *plan) {
  const skf_draw_group *group = &self->sampler.prepared[at];
  if (!isfinite(found.whole) || !isfinite(found.best))
    return skf_fail(self->ctx, SKF_NON_FINITE,
                    "the variation of group %" PRId64 " overflows float64", at);
  skf_plan_options options = self->options;
  options.variation = found.whole;
  if (self->profile.spike) options.coherence = found.spike;
  options.outcomes = group->outcomes;
  SKF_TRY(skf_count_samples(self->ctx, &self->model, &options, plan));
  bool shape_only = self->model.kind == SKF_MODEL_TONES && !options.profile;
  plan->variation = shape_only ? NAN : found.whole;
  plan->best_variation = shape_only ? NAN : found.best;
  if (self->degenerate) {
    plan->alpha = 0;
    plan->beta = options.beta;
    set_counts(plan, 0,
               "no count is enough: some vector is invisible to the rows that can be drawn");
  } else if (found.misses && options.profile) {
    plan->variation = INFINITY;
    set_counts(plan, 0, "no count is enough: a row whose profile is not 0 can never be drawn");
  } else if (group->rule == SKF_RULE_EVERY && group->first_relative < 0) {
    set_counts(plan, group->outcomes, "the group takes every outcome");
  } else if (found.whole == 0) {
    set_counts(plan, group->outcomes > 0, "the group's rows see nothing of the class");
  }
  return SKF_OK;
}

static skf_status plan_groups(const planner *self, skf_plan *plans) {
  skf_context *ctx = self->ctx;
  skf_matrix best = {0}, host = {0};
  if (self->options.best) {
    SKF_TRY(skf_read_vector(ctx, "best", self->options.best, &best));
    SKF_TRY(skf_check_per_outcome(&self->sampler, "best", best));
    SKF_TRY(skf_work_matrix(&ctx->cpu, best.rows, 1, SKF_FLOAT64, &host));
  }
  uint64_t size = plans->size;
  for (int64_t at = 0, first = 0; at < self->sampler.count; at++) {
    const skf_draw_group *group = &self->sampler.prepared[at];
    variations found = find_variations(self, at);
    skf_plan plan, *given = (skf_plan *)((char *)plans + at * size);
    SKF_TRY(plan_group(self, at, found, &plan));
    given->size = size;
    skf_write_report(&plan, sizeof plan, given);
    if (host.data) write_best(self, group, found.best, (double *)host.data + first);
    first += group->outcomes;
  }
  return host.data ? skf_store(ctx, host, best) : SKF_OK;
}

static bool on_device(const skf_matrix *view) { return view && view->memory == SKF_DEVICE; }

static skf_status plan_design(planner *self, const skf_matrix *given, const skf_design *design,
                              skf_plan *plans) {
  skf_context *ctx = self->ctx;
  skf_plan_options *options = &self->options;
  skf_model *model = &self->model;
  if (options->measurement != SKF_MEASURE_ROWS && options->measurement != SKF_MEASURE_ENTRIES)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "a design draws rows or entries, not random matrices");
  skf_engine *engine;
  skf_matrix a;
  SKF_TRY(skf_choose_engine(
      ctx, on_device(options->profile) || on_device(options->best) || on_device(model->vectors), 0,
      0, &engine));
  if (!options->profile) {
    SKF_TRY(skf_read_planned_rows(ctx, given, &a, &engine));
    if (!model->dimension && model->kind != SKF_MODEL_UNION && model->kind != SKF_MODEL_NETWORK &&
        model->kind != SKF_MODEL_PROJECTION)
      model->dimension = a.cols;
  }
  /* Checks the numbers before any work is done. */
  skf_plan unused;
  options->variation = 1;
  SKF_TRY(skf_count_samples(ctx, model, options, &unused));
  SKF_TRY(options->profile ? read_profile(self, design) : study_rows(self, engine, a, design));
  return plan_groups(self, plans);
}

skf_status skf_plan_design(skf_context *ctx, const skf_model *model, const skf_matrix *a,
                           const skf_design *design, const skf_plan_options *options,
                           skf_plan *plans) {
  SKF_TRY(skf_call_begin(ctx));
  planner self = {.ctx = ctx};
  SKF_TRY(skf_read_plan_arguments(ctx, model, &self.model, options, &self.options, plans));
  return skf_call_end(ctx, plan_design(&self, a, design, plans), true);
}
