/* Weighted draws with replacement. Both methods start from scores that have not been summed. */
#include <string.h>

#include "devices/entries.h"
#include "sampling/sampling.h"

void bench_make_draws(bench_problem *problem) {
  bench_machine *machine = problem->machine;
  bench_spec *spec = &problem->spec;
  bench_sampling *sampling = &problem->sampling;
  if (!spec->drawn) spec->drawn = (spec->rows + 9) / 10;
  sampling->scores = bench_new_doubles(machine, 1, spec->rows, 1);
  sampling->sums = bench_new_doubles(machine, 1, spec->rows, 1);
  sampling->output = bench_new_doubles(machine, 1, spec->drawn, 1);
  sampling->weights = bench_new_doubles(machine, 1, spec->drawn, 1);
  sampling->host_data = bench_new_stack(machine, sampling->scores, spec->rows, 1, SKF_HOST);
  /* Later rows score more on the whole, so that draws which ignore the scores fail the check. */
  double *scores = sampling->host_data.data;
  for (int64_t row = 0; row < spec->rows; row++)
    scores[row] = (row + 1) * (0.01 + bench_uniform(~spec->seed, row));
  bench_must(
      machine->device->transfer(sampling->scores.data, scores, bench_bytes(sampling->scores)));
}

const char *bench_draw(bench_problem *problem, skf_group group, bench_stack rows) {
  skf_sample sample = {.size = sizeof sample,
                       .capacity = bench_entries(rows),
                       .rows = rows.data,
                       .weights = problem->sampling.weights.data,
                       .memory = rows.memory};
  skf_draw_options options = {
      .size = sizeof options, .seed = problem->spec.seed, .replicates = rows.count};
  problem->status =
      skf_draw(problem->machine->ctx, &(skf_design){&group, 1}, &options, &sample, NULL);
  return bench_complaint(problem);
}

const char *bench_our_draws(bench_problem *problem) {
  skf_group group = {.outcomes = problem->spec.rows,
                     .count = problem->spec.drawn,
                     .scores = bench_view(problem->sampling.scores, 0)};
  return bench_draw(problem, group, problem->sampling.output);
}

/* Unlike sketchfit, it neither checks the scores nor writes weights. */
const char *bench_scan_and_search(bench_problem *problem) {
  const bench_sampling *sampling = &problem->sampling;
  return problem->machine->device->draw(sampling->scores, sampling->sums.data, problem->spec.seed,
                                        sampling->output);
}

bench_errors bench_check_draws(bench_problem *problem) {
  int64_t outcomes = problem->spec.rows, count = problem->spec.drawn;
  const int64_t *rows = bench_on_host(problem->machine, problem->sampling.output).data;
  const double *scores = problem->sampling.host_data.data;
  int32_t *hits = bench_allocate(problem->machine, outcomes * sizeof *hits, SKF_HOST);
  memset(hits, 0, outcomes * sizeof *hits);
  for (int64_t i = 0; i < count; i++) {
    if (rows[i] < 0 || rows[i] >= outcomes) return (bench_errors){INFINITY, NAN, NAN};
    hits[rows[i]]++;
  }
  double total = 0, gap = 0, worst = 0;
  for (int64_t row = 0; row < outcomes; row++) total += scores[row];
  for (int64_t row = 0; row < outcomes; row++) {
    gap += (double)hits[row] / count - scores[row] / total;
    worst = fmax(worst, fabs(gap));
  }
  return (bench_errors){worst, NAN, NAN};
}
