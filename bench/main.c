/* sketchfit-bench: times sketchfit beside its peers, with the error next to every time. */
#include <err.h>
#include <stdio.h>
#include <unistd.h>

#include "demo.h"
#include "output/output.h"

/* Returns whether sketchfit answered every case. */
static bool run_plan(bench_machine *machine, const bench_options *options, bench_plan *plan) {
  bool is_table = options->format == BENCH_TABLE, all_answered = true;
  bool shows_progress = !is_table && isatty(STDERR_FILENO);
  if (is_table) bench_print_table_start(machine);
  for (int i = 0; i < plan->count; i++) {
    bench_case *item = &plan->cases[i];
    fflush(stdout);
    if (shows_progress) fprintf(stderr, "\rcase %d of %d", i + 1, plan->count);
    bench_measure(machine, options->effort, item);
    if (shows_progress) fputs("\r\033[K", stderr);
    bench_judge(item, i ? item - 1 : NULL);
    if (is_table) bench_print_table_case(plan, i);
    if (item->results[0].outcome == BENCH_ANSWERED) continue;
    warnx("sketchfit did not answer case %d: %s", i + 1, item->results[0].reason);
    all_answered = false;
  }
  if (is_table) bench_print_table_end(plan);
  if (options->format == BENCH_JSON) bench_print_json(machine, plan);
  if (options->format == BENCH_MARKDOWN) bench_print_markdown(machine, plan);
  return all_answered;
}

static bool run_cases(bench_machine *machine, const bench_options *options) {
  static bench_plan plan; /* too large for the stack */
  bench_make_plan(options, machine, &plan);
  /* A bad path shows before the long run, and an old chart survives until after it. */
  FILE *chart = options->chart ? fopen(options->chart, "a") : NULL;
  if (options->chart && !chart) err(BENCH_EXIT_USAGE, "cannot write %s", options->chart);
  bool all_answered = run_plan(machine, options, &plan);
  if (chart) {
    chart = freopen(options->chart, "w", chart);
    if (chart) bench_write_chart(chart, machine, &plan);
    if (!chart || ferror(chart) || fclose(chart))
      err(BENCH_EXIT_FAILURE, "cannot write %s", options->chart);
  }
  return all_answered;
}

int main(int argc, char **argv) {
  bench_options options;
  bench_parse_options(argc, argv, &options);
  static bench_machine machine;
  bench_open_machine(&machine, options.device, options.device_index);
  bool succeeded = true;
  if (options.is_demo)
    bench_run_demo(&machine, &options);
  else
    succeeded = run_cases(&machine, &options);
  bench_close_machine(&machine);
  if (fflush(stdout) || ferror(stdout)) err(BENCH_EXIT_FAILURE, "cannot write the results");
  return succeeded ? 0 : BENCH_EXIT_FAILURE;
}
