/* Named lists of cases. To add a suite, write a function that adds its cases and list it in
 * bench_suites; a new method goes in bench_methods. */
#ifndef BENCH_SUITES_H
#define BENCH_SUITES_H

#include "case.h"

typedef struct {
  bench_plan *plan;
  const bench_heading *suite;
  bool is_gpu;
  double memory; /* all of the device's bytes */
  double bytes;  /* of A, in place of the suite's own size; 0: none given */
  uint64_t seed;
} bench_planner;

typedef struct {
  bench_heading heading;
  void (*add_cases)(const bench_planner *planner);
  bool has_targets; /* "targets" names all of these together */
} bench_suite;

/* Ends with an entry that has no name. The first is the default. */
extern const bench_suite bench_suites[];

/* Well conditioned, float64 and column-major, with a residual a tenth of b. */
bench_spec bench_default_spec(void);

#define BENCH_FROM_BYTES (-1)

/* Replaces a count or rows of BENCH_FROM_BYTES, so that A fills `bytes`. */
bench_spec bench_sized(bench_spec spec, double bytes);

/* Adds a case, sized to the planner's bytes. */
bench_case *bench_add_case(const bench_planner *planner, bench_spec spec);

#endif
