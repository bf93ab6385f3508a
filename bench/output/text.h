/* Numbers and descriptions as short texts. They are returned by value, so `f(x).text` can be
 * passed straight to printf. */
#ifndef BENCH_TEXT_H
#define BENCH_TEXT_H

#include "case.h"
#include "machine.h"

typedef struct {
  char text[512];
} bench_text;

__attribute__((format(printf, 2, 3))) void bench_append(bench_text *text, const char *format, ...);

bench_text bench_size_text(double bytes);

/* These give "-" for NaN. */
bench_text bench_time_text(double seconds);
bench_text bench_ratio_text(double ratio);
bench_text bench_error_text(double error);

/* The excess where the case has one, and otherwise the backward error. */
bench_text bench_second_error_text(const bench_spec *spec, bench_errors errors);

/* Such as "1,000 x 10, condition 1e6, row-major": the shape, and what is not the default. */
bench_text bench_case_text(const bench_spec *spec);

/* Such as "at least 2x as fast as normal equations". */
bench_text bench_target_text(const bench_target *target);

/* "met", "missed" or "not measured". */
const char *bench_verdict_name(const bench_target *target);

bench_text bench_machine_text(const bench_machine *machine);

#endif
