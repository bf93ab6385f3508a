/* The table for a terminal: a block for each case, and a line for each method. */
#include <math.h>
#include <string.h>

#include "output/output.h"
#include "output/text.h"

#define COLUMNS "  %-24s %9s %9s %9s"

void bench_print_table_start(const bench_machine *machine) {
  printf("sketchfit %s on %s\nPeers: %s\n", skf_version(), bench_machine_text(machine).text,
         machine->device->libraries());
  puts("Cases are float64, column-major and well conditioned unless they say otherwise.\n"
       "Times are medians. Errors are relative: in x against the known answer, and backward.\n"
       "For sketches and samples, the excess is the share by which the squared residual is too "
       "large.");
}

static void print_result(const bench_case *item, const bench_result *result) {
  bench_text name = {""};
  bench_append(&name, "%s", result->name);
  if (result->outcome == BENCH_REFUSED) {
    printf("  %-24s refused: %s\n", name.text, result->reason);
    return;
  }
  if (result->form) bench_append(&name, " (%s)", result->form);
  const bench_result *read = bench_find_result(item, "read");
  printf(COLUMNS, name.text, bench_time_text(result->seconds).text,
         bench_ratio_text(result->seconds / item->results[0].seconds).text,
         bench_ratio_text(read ? result->seconds / read->seconds : NAN).text);
  if (result->outcome == BENCH_FAILED) printf("   %s", result->reason);
  if (result->outcome == BENCH_ANSWERED)
    printf(" %7s %9s", bench_error_text(result->errors.forward).text,
           bench_second_error_text(&item->spec, result->errors).text);
  if (result->reads) printf(" %6d", result->reads);
  if (result->outcome == BENCH_TIMED && strcmp(result->key, "geqrf") != 0)
    printf("   %.1f GB/s", 1e-9 * bench_spec_input_bytes(&item->spec) / result->seconds);
  putchar('\n');
}

void bench_print_table_case(const bench_plan *plan, int index) {
  const bench_case *item = &plan->cases[index];
  if (!index || item->suite != item[-1].suite) printf("\n== %s ==\n", item->suite->summary);
  printf("\n%s (%s)\n", bench_case_text(&item->spec).text,
         bench_size_text(bench_spec_bytes(&item->spec)).text);
  printf(COLUMNS " %7s %9s %6s\n", "", "time", "/ ours", "/ read", "error",
         bench_has_excess(&item->spec) ? "excess" : "backward", "reads");
  for (int i = 0; i < item->result_count; i++) print_result(item, &item->results[i]);
  for (int i = 0; i < item->target_count; i++) {
    const bench_target *target = &item->targets[i];
    printf("  target: %s: %s, %s\n", bench_target_text(target).text,
           bench_ratio_text(target->measured).text, bench_verdict_name(target));
  }
}

void bench_print_table_end(const bench_plan *plan) {
  int counts[BENCH_MISSED + 1] = {0};
  for (const bench_case *item = plan->cases; item < plan->cases + plan->count; item++)
    for (int i = 0; i < item->target_count; i++) counts[item->targets[i].verdict]++;
  if (counts[BENCH_MET] || counts[BENCH_MISSED] || counts[BENCH_UNMEASURED])
    printf("\nTargets: %d met, %d missed, %d not measured.\n", counts[BENCH_MET],
           counts[BENCH_MISSED], counts[BENCH_UNMEASURED]);
}
