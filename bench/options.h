/* The command line. A mistake in it ends the program with a message and status 2. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "methods.h"
#include "suites.h"

enum { BENCH_MOST_SHAPES = 64 };

typedef struct {
  bool is_demo;
  char **suites; /* names */
  int suite_count;

  /* The user's own cases: every shape in every layout. */
  struct {
    int64_t rows, cols;
  } shapes[BENCH_MOST_SHAPES];
  int shape_count;
  bench_spec spec;
  bool both_layouts;

  double bytes; /* 0: not given */
  skf_device device;
  int device_index;
  bench_effort effort;
  enum { BENCH_TABLE, BENCH_JSON, BENCH_MARKDOWN } format;
  const char *chart;
} bench_options;

void bench_parse_options(int argc, char **argv, bench_options *options);

/* Lists the cases that the options ask for on this machine; there is at least one. */
void bench_make_plan(const bench_options *options, const bench_machine *machine, bench_plan *plan);

#endif
