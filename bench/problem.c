#include "problem.h"

#include <stdlib.h>

#include "devices/entries.h"

skf_matrix bench_view(bench_stack stack, int64_t member) {
  skf_matrix view =
      skf_view(bench_member(stack, member), stack.rows, stack.cols, stack.layout, stack.dtype);
  view.memory = stack.memory;
  return view;
}

/* Sizes from half to one and a half times the given one, each with an equal share of the bytes. */
static bench_spec group_spec(bench_spec spec, int index) {
  if (!spec.mixed) return spec;
  double scale = 0.5 + (double)index / (BENCH_MIXED_SIZES - 1);
  double entries = (double)spec.count * spec.rows * spec.cols / BENCH_MIXED_SIZES;
  spec.rows = fmin(ceil(scale * spec.rows), INT32_MAX);
  spec.cols = fmin(ceil(scale * spec.cols), INT32_MAX);
  spec.count = fmax(1, round(entries / spec.rows / spec.cols));
  return spec;
}

/* stacks: one for each group. Equal seeds give equal shuffles. */
static skf_batch shuffled_batch(bench_problem *problem, const bench_stack *stacks) {
  skf_matrix *views = bench_allocate(problem->machine, problem->count * sizeof *views, SKF_HOST);
  unsigned short random[3] = {problem->spec.seed};
  int64_t placed = 0;
  for (int group = 0; group < problem->group_count; group++)
    for (int64_t member = 0; member < stacks[group].count; member++, placed++) {
      int64_t position = erand48(random) * (placed + 1);
      if (position != placed) views[placed] = views[position];
      views[position] = bench_view(stacks[group], member);
    }
  return skf_batch_views(bench_view(stacks[problem->group_count - 1], 0),
                         bench_share(problem->machine, views, problem->count * sizeof *views));
}

static skf_batch batch_of(bench_problem *problem, const bench_stack *stacks) {
  if (problem->spec.mixed) return shuffled_batch(problem, stacks);
  return skf_batch_strided(bench_view(stacks[0], 0), stacks[0].rows * stacks[0].cols);
}

static void describe_batch(bench_problem *problem) {
  struct {
    bench_stack a[BENCH_MIXED_SIZES], b[BENCH_MIXED_SIZES];
    bench_stack weights[BENCH_MIXED_SIZES], x[BENCH_MIXED_SIZES];
  } stacks = {0};
  for (int i = 0; i < problem->group_count; i++) {
    const bench_group *group = &problem->groups[i];
    stacks.a[i] = group->given.a;
    stacks.b[i] = group->given.b;
    stacks.weights[i] = group->given.weights;
    stacks.x[i] = group->x;
    problem->count += group->x.count;
  }
  problem->a = batch_of(problem, stacks.a);
  problem->b = batch_of(problem, stacks.b);
  problem->x = batch_of(problem, stacks.x);
  if (problem->spec.weighted) problem->weights = batch_of(problem, stacks.weights);
  problem->statuses =
      bench_allocate(problem->machine, problem->count * sizeof(int32_t), problem->a.memory);
}

void bench_make_problem(bench_machine *machine, const bench_spec *spec, bench_problem *problem) {
  /* The inputs, and a copy for the peers. Counting in doubles also rules out overflow later. */
  bench_require_memory(machine, 2 * bench_spec_input_bytes(spec), machine->device->memory);

  *problem = (bench_problem){
      .machine = machine, .spec = *spec, .group_count = spec->mixed ? BENCH_MIXED_SIZES : 1};
  if (spec->work == BENCH_DRAWS) problem->group_count = 0;
  uint64_t scrambled = (spec->seed + 1) * 0x9e3779b97f4a7c15;
  unsigned short random[3] = {scrambled >> 16, scrambled >> 32, scrambled >> 48};
  for (int i = 0; i < problem->group_count; i++) {
    bench_spec sized = group_spec(*spec, i);
    bench_make_group(machine, &sized, random, &problem->groups[i]);
  }
  if (spec->count) describe_batch(problem);
}

const char *bench_complaint(const bench_problem *problem) {
  return skf_has_answer(problem->status) ? NULL : skf_message(problem->machine->ctx);
}

const char *bench_solve(bench_problem *problem, skf_lstsq_options options) {
  const bench_group *group = problem->groups;
  skf_matrix a = bench_view(group->given.a, 0), b = bench_view(group->given.b, 0);
  skf_matrix weights = bench_view(group->given.weights, 0), x = bench_view(group->x, 0);
  options.size = sizeof options;
  options.weights = problem->spec.weighted ? &weights : NULL;
  problem->report.size = sizeof problem->report;
  problem->status = skf_lstsq(problem->machine->ctx, &a, &b, &options, &x, &problem->report);
  return bench_complaint(problem);
}

/* With statuses and no report, a call on a GPU only queues its kernels, as the peers' calls do. */
const char *bench_solve_batch(bench_problem *problem) {
  skf_batched_options options = {.size = sizeof options,
                                 .weights = problem->spec.weighted ? &problem->weights : NULL,
                                 .statuses = problem->statuses};
  problem->status = skf_lstsq_batched(problem->machine->ctx, problem->count, &problem->a,
                                      &problem->b, &options, &problem->x, NULL);
  return bench_complaint(problem);
}
