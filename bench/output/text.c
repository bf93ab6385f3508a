#include "output/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "suites.h"

static const bench_text missing = {"-"};

void bench_append(bench_text *text, const char *format, ...) {
  size_t used = strlen(text->text);
  va_list arguments;
  va_start(arguments, format);
  /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it loses va_start between files */
  vsnprintf(text->text + used, sizeof text->text - used, format, arguments);
  va_end(arguments);
}

/* Three digits, or all those before the point. */
static bench_text with_unit(double value, const char *unit) {
  if (isnan(value)) return missing;
  bench_text text = {""};
  bench_append(&text, "%.*f%s", value < 9.995 ? 2 : value < 99.95, value, unit);
  return text;
}

bench_text bench_size_text(double bytes) {
  static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
  int unit = 0;
  while (unit < 4 && ldexp(bytes, -10 * unit) >= 999.5) unit++;
  bench_text text = {""};
  bench_append(&text, "%.3g %s", ldexp(bytes, -10 * unit), units[unit]);
  return text;
}

bench_text bench_time_text(double seconds) {
  if (seconds < 0.9995e-3) return with_unit(1e6 * seconds, " us");
  return seconds < 0.9995 ? with_unit(1e3 * seconds, " ms") : with_unit(seconds, " s");
}

bench_text bench_ratio_text(double ratio) { return with_unit(ratio, "x"); }

bench_text bench_error_text(double error) {
  if (isnan(error)) return missing;
  bench_text text = {""};
  bench_append(&text, error ? "%.0e" : "%g", error);
  return text;
}

bench_text bench_second_error_text(const bench_spec *spec, bench_errors errors) {
  if (!bench_has_excess(spec)) return bench_error_text(errors.backward);
  if (!isfinite(errors.excess)) return missing;
  bench_text text = {""};
  bench_append(&text, "%.2g", errors.excess);
  return text;
}

static void append_count(bench_text *text, int64_t count) {
  int64_t power = 1;
  while (count / power >= 1000) power *= 1000;
  bench_append(text, "%" PRId64, count / power);
  while ((power /= 1000)) bench_append(text, ",%03" PRId64, count / power % 1000);
}

static void append_condition(bench_text *text, double condition) {
  int exponent = condition < 1e4 ? 0 : floor(log10(condition));
  bench_append(text, ", condition %g", condition / pow(10, exponent));
  if (exponent) bench_append(text, "e%d", exponent);
}

static void append_work(bench_text *text, const bench_spec *spec) {
  static const char *const nouns[] = {[BENCH_SKETCH_SOLVE] = "sketch",
                                      [BENCH_SAMPLE_SOLVE] = "sample",
                                      [BENCH_JOBS] = "samples",
                                      [BENCH_SKETCH] = "sketch",
                                      [BENCH_DRAWS] = "sample"};
  if (spec->work == BENCH_LEVERAGE) bench_append(text, ", leverage");
  if (!spec->drawn) return;
  bench_append(text, ", ");
  if (spec->replicates) {
    append_count(text, spec->replicates);
    bench_append(text, " ");
  }
  bench_append(text, "%s of ", nouns[spec->work]);
  append_count(text, spec->drawn);
  if (spec->epsilon) bench_append(text, ", epsilon %g", spec->epsilon);
  if (spec->nonzeros)
    bench_append(text, ", %" PRId64 " nonzero%s", spec->nonzeros, spec->nonzeros == 1 ? "" : "s");
}

bench_text bench_case_text(const bench_spec *spec) {
  const bench_spec usual = bench_default_spec();
  bench_text text = {""};
  if (spec->count) {
    append_count(&text, spec->count);
    bench_append(&text, " of ");
  }
  append_count(&text, spec->rows);
  bench_append(&text, " x ");
  append_count(&text, spec->cols);
  append_work(&text, spec);
  if (spec->dtype != usual.dtype) bench_append(&text, ", %s", skf_dtype_name(spec->dtype));
  if (spec->condition != usual.condition) append_condition(&text, spec->condition);
  if (spec->layout == SKF_ROW_MAJOR) bench_append(&text, ", row-major");
  if (spec->residual != usual.residual) bench_append(&text, ", residual %g", spec->residual);
  if (spec->right_sides > 1)
    bench_append(&text, ", %" PRId64 " right-hand sides", spec->right_sides);
  if (spec->weighted) bench_append(&text, ", weighted");
  if (spec->mixed) bench_append(&text, ", as mixed sizes");
  if (spec->deficient) bench_append(&text, ", %g%% deficient", 100 * spec->deficient);
  if (spec->data != BENCH_RESIDENT)
    bench_append(&text, spec->data == BENCH_PINNED ? ", pinned" : ", pageable");
  return text;
}

bench_text bench_target_text(const bench_target *target) {
  bench_text text = {""};
  if (target->speedup)
    bench_append(&text, "%gx as fast as %s", target->speedup, target->name);
  else
    bench_append(&text, "at most %gx the time of %s", target->cost, target->name);
  if (target->or_seconds) bench_append(&text, ", or %g us", 1e6 * target->or_seconds);
  return text;
}

const char *bench_verdict_name(const bench_target *target) {
  static const char *const names[] = {"not measured", "met", "missed"};
  return names[target->verdict];
}

bench_text bench_machine_text(const bench_machine *machine) {
  bench_text text = {""};
  if (machine->is_gpu)
    bench_append(&text, "%s", machine->gpu.name);
  else
    bench_append(&text, "%s, %d thread%s (%s)", machine->processor, machine->cpu.processors,
                 machine->cpu.processors == 1 ? "" : "s", machine->cpu.name);
  return text;
}
