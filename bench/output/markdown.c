/* Markdown: a table for each suite, with a row for each case and a column for each method. */
#include <string.h>

#include "output/output.h"
#include "output/text.h"

enum { MOST_COLUMNS = 32 };

typedef struct {
  const char *names[MOST_COLUMNS];
  int count;
  bool has_targets;
} method_columns;

static method_columns find_columns(const bench_case *first, const bench_case *end) {
  method_columns columns = {0};
  for (const bench_case *item = first; item < end; item++) {
    columns.has_targets |= item->target_count > 0;
    for (int i = 0; i < item->result_count; i++) {
      int column = 0;
      while (column < columns.count && strcmp(columns.names[column], item->results[i].name) != 0)
        column++;
      if (column == columns.count && column < MOST_COLUMNS)
        columns.names[columns.count++] = item->results[i].name;
    }
  }
  return columns;
}

static void print_result(const bench_case *item, const bench_result *result) {
  if (result->outcome == BENCH_REFUSED) {
    printf("refused");
    return;
  }
  printf("%s", bench_time_text(result->seconds).text);
  if (result->form && result->reads) printf(", %s", result->form);
  if (result->reads) printf(", %d read%s", result->reads, result->reads == 1 ? "" : "s");
  if (result->outcome == BENCH_FAILED) printf("<br>no answer");
  if (result->outcome == BENCH_ANSWERED)
    printf("<br>%s / %s", bench_error_text(result->errors.forward).text,
           bench_second_error_text(&item->spec, result->errors).text);
}

static void print_row(const bench_case *item, const method_columns *columns) {
  printf("| %s", bench_case_text(&item->spec).text);
  for (int column = 0; column < columns->count; column++) {
    printf(" | ");
    for (int i = 0; i < item->result_count; i++)
      if (!strcmp(item->results[i].name, columns->names[column]))
        print_result(item, &item->results[i]);
  }
  if (columns->has_targets) {
    printf(" | ");
    for (int i = 0; i < item->target_count; i++)
      printf("%s%s", i ? "<br>" : "", bench_target_text(&item->targets[i]).text);
    printf(" | ");
    for (int i = 0; i < item->target_count; i++)
      printf("%s%s, %s", i ? "<br>" : "", bench_ratio_text(item->targets[i].measured).text,
             bench_verdict_name(&item->targets[i]));
  }
  puts(" |");
}

static void print_suite(const bench_case *first, const bench_case *end) {
  method_columns columns = find_columns(first, end);
  printf("\n### %s\n\n| Case", first->suite->summary);
  for (int column = 0; column < columns.count; column++) printf(" | %s", columns.names[column]);
  puts(columns.has_targets ? " | Target | Measured |" : " |");
  for (int column = 0; column <= columns.count + 2 * columns.has_targets; column++) printf("|---");
  puts("|");
  for (const bench_case *item = first; item < end; item++) print_row(item, &columns);
}

void bench_print_markdown(const bench_machine *machine, const bench_plan *plan) {
  printf("sketchfit %s on %s. Peers: %s.\n\n", skf_version(), bench_machine_text(machine).text,
         machine->device->libraries());
  puts(
      "Cases are float64, column-major and well conditioned unless they say otherwise. Under each\n"
      "time are the error in x and the backward error, or for sketches and samples the excess.");
  for (int first = 0; first < plan->count; first = bench_suite_end(plan, first))
    print_suite(plan->cases + first, plan->cases + bench_suite_end(plan, first));
  bench_print_table_end(plan);
}
