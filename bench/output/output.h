/* The ways to show measured cases. All but the chart go to standard output. */
#ifndef BENCH_OUTPUT_H
#define BENCH_OUTPUT_H

#include <stdio.h>

#include "case.h"
#include "machine.h"

/* The table comes in parts, so that each case shows as soon as it is measured. */
void bench_print_table_start(const bench_machine *machine);
void bench_print_table_case(const bench_plan *plan, int index);
void bench_print_table_end(const bench_plan *plan);

void bench_print_markdown(const bench_machine *machine, const bench_plan *plan);
void bench_print_json(const bench_machine *machine, const bench_plan *plan);

/* Draws the first suite as SVG. */
void bench_write_chart(FILE *file, const bench_machine *machine, const bench_plan *plan);

/* One past the last case of the suite that starts at `first`. */
static inline int bench_suite_end(const bench_plan *plan, int first) {
  int end = first;
  while (end < plan->count && plan->cases[end].suite == plan->cases[first].suite) end++;
  return end;
}

#endif
