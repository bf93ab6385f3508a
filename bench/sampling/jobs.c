/* Replicates of a leverage sample, with the scores known. sketchfit's time includes drawing, while
 * the peer gets the same draws for nothing. */
#include <err.h>

#include "devices/entries.h"
#include "sampling/sampling.h"

enum { USUAL_ROWS_PER_COLUMN = 32, USUAL_REPLICATES = 1000 };

static skf_group drawn_group(const bench_problem *problem) {
  return (skf_group){.outcomes = problem->spec.rows,
                     .count = problem->spec.drawn,
                     .distribution = problem->sampling.distribution,
                     .allow_zeros = true};
}

void bench_make_jobs(bench_problem *problem) {
  bench_machine *machine = problem->machine;
  bench_spec *spec = &problem->spec;
  bench_sampling *sampling = &problem->sampling;
  if (!spec->drawn) spec->drawn = USUAL_ROWS_PER_COLUMN * spec->cols;
  if (!spec->replicates) spec->replicates = USUAL_REPLICATES;
  if (spec->drawn < spec->cols)
    errx(BENCH_EXIT_USAGE, "--count is below the columns, which the peers cannot solve");
  bench_require_memory(machine,
                       sizeof(double) * (spec->cols + 3.0) * spec->drawn * spec->replicates,
                       machine->device->memory);

  bench_make_leverage(problem);
  bench_must(bench_our_leverage(problem));
  skf_matrix scores = bench_view(sampling->output, 0);
  problem->status = skf_distribution_create(machine->ctx, &scores, &sampling->distribution);
  bench_must(bench_complaint(problem));

  sampling->output = bench_new_doubles(machine, spec->replicates, spec->cols, 1);
  sampling->rows = bench_new_doubles(machine, spec->replicates, spec->drawn, 1);
  sampling->weights = bench_new_doubles(machine, spec->replicates, spec->drawn, 1);
  sampling->gathered_a = bench_peer_stack(machine, sampling->rows, spec->drawn, spec->cols, true);
  sampling->gathered_b = bench_peer_stack(machine, sampling->rows, spec->drawn, 1, true);
  bench_must(bench_draw(problem, drawn_group(problem), sampling->rows));
}

const char *bench_our_jobs(bench_problem *problem) {
  const bench_spec *spec = &problem->spec;
  const bench_inputs *inputs = &problem->groups->given;
  skf_job_data data = {.a = bench_view(inputs->a, 0), .b = bench_view(inputs->b, 0)};
  skf_group group = drawn_group(problem);
  skf_job job = {.size = sizeof job,
                 .data = &data,
                 .design = {&group, 1},
                 .seed = spec->seed,
                 .replicates = spec->replicates,
                 .skip_residual = true,
                 .each = skf_view(problem->sampling.output.data, spec->replicates, spec->cols,
                                  SKF_ROW_MAJOR, SKF_FLOAT64)};
  job.each.memory = problem->sampling.output.memory;
  skf_job_result result = {.size = sizeof result};
  problem->status = skf_run_jobs(problem->machine->ctx, 1, &job, &result);
  return bench_complaint(problem);
}

const char *bench_gather_and_solve(bench_problem *problem) {
  const bench_device *device = problem->machine->device;
  const bench_sampling *sampling = &problem->sampling;
  const bench_inputs *inputs = &problem->groups->resident;
  const char *reason =
      device->gather((bench_gathering){sampling->rows.data, sampling->weights.data, inputs->a,
                                       inputs->b, sampling->gathered_a, sampling->gathered_b});
  return reason ? reason : device->qr_solve(sampling->gathered_a, sampling->gathered_b);
}

static bench_errors worst_replicate(bench_problem *problem, bench_stack answers) {
  answers = bench_on_host(problem->machine, answers);
  bench_stack one = answers;
  one.count = 1;
  bench_errors worst = {0};
  for (int64_t replicate = 0; replicate < answers.count; replicate++) {
    one.data = bench_member(answers, replicate);
    bench_check_group(problem->machine, problem->groups, one, false, &worst);
  }
  return worst;
}

bench_errors bench_check_our_jobs(bench_problem *problem) {
  return worst_replicate(problem, problem->sampling.output);
}

bench_errors bench_check_gathered_jobs(bench_problem *problem) {
  return worst_replicate(problem, problem->sampling.gathered_b);
}
