/* Times methods from call to answer, and checks what they leave. */
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "devices/entries.h"
#include "methods.h"
#include "sampling/sampling.h"

enum { FEW_RUNS = 5, OVERTIME = 3, MOST_RUNS = 2001 };

static unsigned kind_of(const bench_machine *machine, const bench_spec *spec) {
  if (spec->work != BENCH_SOLVE)
    return machine->is_gpu ? BENCH_ON_GPU(spec->work) : BENCH_ON_CPU(spec->work);
  if (spec->data == BENCH_PINNED) return BENCH_FROM_PINNED;
  if (spec->data == BENCH_PAGEABLE) return BENCH_FROM_PAGEABLE;
  if (spec->count) return machine->is_gpu ? BENCH_GPU_BATCH : BENCH_CPU_BATCH;
  return machine->is_gpu ? BENCH_GPU_TALL : BENCH_CPU_TALL;
}

static bool applies(const bench_method *method, const bench_machine *machine, bench_effort effort,
                    const bench_case *item) {
  if (!(method->kinds & kind_of(machine, &item->spec))) return false;
  switch (method->when) {
  case BENCH_AS_PEER: return !item->without_peers;
  case BENCH_WITH_QR: return effort.with_qr;
  case BENCH_WITH_DX: return !item->without_peers && machine->device->dx_solve;
  default: return true;
  }
}

static const char *for_each_group(bench_step *step, const bench_problem *problem) {
  const char *reason = NULL;
  for (int i = 0; i < problem->group_count && !reason; i++)
    reason = step(problem->machine->device, &problem->groups[i]);
  return reason;
}

static const char *run_once(const bench_method *method, bench_problem *problem, double *seconds) {
  const bench_device *device = problem->machine->device;
  if (method->prepare) bench_must(for_each_group(method->prepare, problem));
  bench_must(device->wait());
  double start = omp_get_wtime();
  const char *reason =
      method->solve ? method->solve(problem) : for_each_group(method->run, problem);
  bench_must(device->wait());
  *seconds = omp_get_wtime() - start;
  return reason;
}

static int compare_times(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

/* The first run warms up and is not counted. A slow method may go on for longer than the budget,
 * to get a few runs. */
static const char *time_method(const bench_method *method, bench_problem *problem, double budget,
                               bench_result *result) {
  double times[MOST_RUNS];
  const char *reason = run_once(method, problem, times);
  double start = omp_get_wtime();
  int runs = 0;
  while (!reason && runs < MOST_RUNS) {
    reason = run_once(method, problem, &times[runs++]);
    if (omp_get_wtime() - start >= (runs < FEW_RUNS ? OVERTIME * budget : budget)) break;
  }
  if (reason) return reason;
  qsort(times, runs, sizeof *times, compare_times);
  result->seconds = (times[(runs - 1) / 2] + times[runs / 2]) / 2;
  result->runs = runs;
  return NULL;
}

static bench_errors errors_in_x(const bench_method *method, const bench_problem *problem) {
  bench_errors worst = {0};
  bool is_normal = method->answer == BENCH_IN_NORMAL_X;
  for (int i = 0; i < problem->group_count; i++) {
    const bench_group *group = &problem->groups[i];
    bench_stack answer = method->solve ? group->x : is_normal ? group->normal_x : group->spare_b;
    bench_check_group(problem->machine, group, answer,
                      is_normal && problem->spec.layout == SKF_ROW_MAJOR, &worst);
  }
  return worst;
}

static void check_answer(const bench_method *method, bench_problem *problem, bench_result *result) {
  result->outcome = BENCH_FAILED;
  if (method->run && !problem->spec.count && problem->machine->device->broke_down()) {
    snprintf(result->reason, sizeof result->reason, "the factorisation broke down");
    return;
  }
  bench_errors worst = method->check ? method->check(problem) : errors_in_x(method, problem);
  if (!isfinite(worst.forward)) {
    snprintf(result->reason, sizeof result->reason, "the answer is not finite");
    return;
  }
  result->outcome = BENCH_ANSWERED;
  result->errors = worst;
}

/* Fills sketchfit's X with a wrong answer, so that one left by an earlier call cannot pass. */
static const char *spoil_answer(const bench_device *device, const bench_group *group) {
  return device->transfer(group->x.data, group->y.data, bench_bytes(group->x));
}

/* Bytes of all ones are NaN as numbers, and -1 as rows. */
static void spoil_output(bench_machine *machine, bench_stack output) {
  bench_stack host = bench_on_host(machine, output);
  memset(host.data, 0xff, bench_bytes(host));
  if (machine->is_gpu)
    bench_must(machine->device->transfer(output.data, host.data, bench_bytes(host)));
}

static bench_result measure_method(const bench_method *method, bench_problem *problem,
                                   double budget) {
  bench_result result = {.key = method->key,
                         .name = method->name,
                         .form = method->form,
                         .outcome = BENCH_TIMED,
                         .seconds = NAN,
                         .errors = {NAN, NAN, NAN}};
  if (method->solve) bench_must(for_each_group(spoil_answer, problem));
  if (method->check) spoil_output(problem->machine, problem->sampling.output);
  problem->report.reads = 0;
  const char *reason = time_method(method, problem, budget, &result);
  if (reason) {
    result.outcome = BENCH_REFUSED;
    snprintf(result.reason, sizeof result.reason, "%s", reason);
    return result;
  }
  result.reads = problem->report.reads;
  if (method->solve == bench_forced_approximation || method->solve == bench_unforced_approximation)
    result.form = skf_method_name(problem->report.method);
  if (method->check || method->answer != BENCH_NO_ANSWER) check_answer(method, problem, &result);
  return result;
}

static void make_sampling(bench_problem *problem) {
  switch (problem->spec.work) {
  case BENCH_SOLVE: break;
  case BENCH_SKETCH_SOLVE:
  case BENCH_SAMPLE_SOLVE: bench_plan_approximation(problem); break;
  case BENCH_JOBS: bench_make_jobs(problem); break;
  case BENCH_LEVERAGE: bench_make_leverage(problem); break;
  case BENCH_SKETCH: bench_make_sketch(problem); break;
  case BENCH_DRAWS: bench_make_draws(problem); break;
  }
}

void bench_measure(bench_machine *machine, bench_effort effort, bench_case *item) {
  bench_problem problem;
  bench_make_problem(machine, &item->spec, &problem);
  make_sampling(&problem);
  item->spec = problem.spec;
  for (const bench_method *method = bench_methods; method->key; method++) {
    if (!applies(method, machine, effort, item)) continue;
    bench_result result = measure_method(method, &problem, effort.seconds);
    bench_result *rival = (bench_result *)bench_find_result(item, method->key);
    if (!rival)
      item->results[item->result_count++] = result;
    else if (result.seconds < rival->seconds || rival->outcome == BENCH_REFUSED)
      *rival = result;
  }
  skf_distribution_destroy(problem.sampling.distribution);
  bench_release_all(machine);
}
