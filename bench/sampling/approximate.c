/* Sketch-and-solve and sample-and-solve, each with its pass over all rows that finds the excess. */
#include "sampling/sampling.h"

static skf_method method_of(const bench_spec *spec) {
  return spec->work == BENCH_SKETCH_SOLVE ? SKF_METHOD_SKETCH : SKF_METHOD_SAMPLE;
}

static bool approximates_leverage(bench_problem *problem) {
  const bench_inputs *inputs = &problem->groups->given;
  skf_matrix a = bench_view(inputs->a, 0), b = bench_view(inputs->b, 0);
  skf_matrix scores = bench_view(bench_new_doubles(problem->machine, 1, a.rows, 1), 0);
  skf_scores_options options = {
      .size = sizeof options, .target = &b, .kind = SKF_SCORES_APPROXIMATE};
  skf_scores_report report = {.size = sizeof report};
  problem->status = skf_scores(problem->machine->ctx, &a, &options, &scores, &report);
  bench_must(bench_complaint(problem));
  return report.kind == SKF_SCORES_APPROXIMATE;
}

/* The count is the one that sketchfit would choose. Where it samples by approximate leverage, it
 * allows for twice the variation. */
void bench_plan_approximation(bench_problem *problem) {
  bench_spec *spec = &problem->spec;
  skf_context *ctx = problem->machine->ctx;
  if (!spec->epsilon) spec->epsilon = 0.5;
  if (spec->drawn) return;
  if (spec->work == BENCH_SKETCH_SOLVE) {
    skf_sketch sketch = {.size = sizeof sketch};
    problem->status = skf_sketch_plan(ctx, spec->cols, spec->epsilon, 0, &sketch);
    spec->drawn = sketch.rows;
  } else {
    skf_model model = {.size = sizeof model, .dimension = spec->cols};
    skf_plan_options options = {.size = sizeof options,
                                .epsilon = spec->epsilon,
                                .variation = (spec->cols + spec->right_sides) *
                                             (approximates_leverage(problem) ? 2 : 1)};
    skf_plan plan = {.size = sizeof plan};
    problem->status = skf_plan_counts(ctx, &model, &options, &plan);
    spec->drawn = plan.practical;
  }
  bench_must(bench_complaint(problem));
}

static const char *approximate(bench_problem *problem, int64_t count) {
  const bench_spec *spec = &problem->spec;
  return bench_solve(problem, (skf_lstsq_options){.seed = spec->seed,
                                                  .method = method_of(spec),
                                                  .epsilon = spec->epsilon,
                                                  .count = count});
}

const char *bench_forced_approximation(bench_problem *problem) {
  const char *reason = approximate(problem, problem->spec.drawn);
  if (reason || problem->report.method == method_of(&problem->spec)) return reason;
  return "it solved exactly, although the count was forced";
}

const char *bench_unforced_approximation(bench_problem *problem) { return approximate(problem, 0); }
