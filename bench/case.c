#include "case.h"

#include <math.h>
#include <string.h>

#include "devices/entries.h"

const bench_result *bench_find_result(const bench_case *item, const char *key) {
  for (int i = 0; i < item->result_count; i++)
    if (!strcmp(item->results[i].key, key)) return &item->results[i];
  return NULL;
}

void bench_judge(bench_case *item, const bench_case *previous) {
  const bench_result *ours = &item->results[0];
  for (bench_target *target = item->targets; target < item->targets + item->target_count;
       target++) {
    const bench_result *other = strcmp(target->versus, BENCH_PREVIOUS)
                                    ? bench_find_result(item, target->versus)
                                    : &previous->results[0];
    if (!target->name) target->name = other ? other->name : target->versus;
    double speedup = other ? other->seconds / ours->seconds : NAN;
    target->measured = target->speedup ? speedup : 1 / speedup;
    bool is_fast = target->speedup ? speedup >= target->speedup : 1 / speedup <= target->cost;
    if (ours->outcome != BENCH_ANSWERED)
      target->verdict = BENCH_MISSED;
    else if (is_fast || ours->seconds <= target->or_seconds)
      target->verdict = BENCH_MET;
    else
      target->verdict = isnan(speedup) ? BENCH_UNMEASURED : BENCH_MISSED;
  }
}

double bench_spec_bytes(const bench_spec *spec) {
  return fmax(spec->count, 1) * spec->rows * spec->cols * skf_dtype_size(spec->dtype);
}

double bench_spec_input_bytes(const bench_spec *spec) {
  if (spec->work >= BENCH_LEVERAGE) return bench_spec_bytes(spec);
  double others = spec->right_sides + (double)spec->weighted / bench_parts(spec->dtype);
  return bench_spec_bytes(spec) * (1 + others / spec->cols);
}
