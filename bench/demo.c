#include "demo.h"

#include <err.h>
#include <math.h>
#include <stdio.h>

#include "output/text.h"

/* LAPACK's check runs on the CPU, and limits the size that takes only seconds. */
static bench_spec choose_problem(const bench_machine *machine, const bench_options *options) {
  double bytes = machine->is_gpu ? 1 << 30 : 1 << 29;
  while (8 * bytes > fmin(bench_memory_bytes(machine), machine->cpu.memory_bytes)) bytes /= 2;
  bench_spec spec = options->spec;
  spec.cols = 32;
  spec.condition = 1e4;
  return bench_sized(spec, options->bytes ? options->bytes : bytes);
}

static void solve(bench_problem *problem, bool check) {
  const char *reason = bench_solve(problem, (skf_lstsq_options){.check = check});
  if (reason) errx(BENCH_EXIT_FAILURE, "%s: %s", skf_status_name(problem->status), reason);
}

void bench_run_demo(bench_machine *machine, const bench_options *options) {
  bench_spec spec = choose_problem(machine, options);
  printf("Device:   %s: %s\n", machine->is_gpu ? "GPU" : "CPU", bench_machine_text(machine).text);
  printf("Problem:  %s (%s of float64), generated with a known answer\n",
         bench_case_text(&spec).text, bench_size_text(bench_spec_bytes(&spec)).text);
  fflush(stdout);
  bench_problem problem;
  bench_make_problem(machine, &spec, &problem);
  const skf_lstsq_report *report = &problem.report;

  solve(&problem, false);
  double first = report->seconds;
  solve(&problem, false);
  bench_errors errors = {0};
  bench_check_group(machine, problem.groups, problem.groups->x, false, &errors);
  printf("Time:     %s, in %d read%s of the data (the first call took %s)\n",
         bench_time_text(report->seconds).text, report->reads, report->reads == 1 ? "" : "s",
         bench_time_text(first).text);
  printf("Error:    %s in x, against the known answer (sketchfit's own estimate: %s)\n",
         bench_error_text(errors.forward).text, bench_error_text(report->error_estimate).text);
  fflush(stdout);

  solve(&problem, true);
  printf("Check:    passed: x is within %s of LAPACK's, with a backward error of %s\n",
         bench_error_text(report->check_difference).text,
         bench_error_text(report->check_backward_error).text);
}
