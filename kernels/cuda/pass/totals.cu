#include "cuda/pass/totals.cuh"

#include "cuda/transfer.h"

namespace skf {

skf_status add_records(skf_device_state *state, Records first, Records second) {
  int lanes = 1;
  while (lanes < 32 && 16 * lanes < skf_max(first.count, second.count)) lanes *= 2;
  dim3 grid(striding_grid(state, skf_max(first.length, second.length), TOTAL_THREADS / lanes),
            second.length ? 2 : 1);
  return launch(state, fold_records, grid, TOTAL_THREADS, 0, first, second, lanes);
}

skf_status count_used_rows(skf_device_state *state, const Problem &problem, Total counts) {
  int threads = (int)skf_min(skf_round_up(skf_ceil_div(problem.rows, 16), WARP), 1024);
  auto blocks = (unsigned)skf_min(striding_grid(state, problem.rows, 16 * threads), COUNTERS);
  return launch(state, problem.single() ? count_weights<float> : count_weights<double>, blocks,
                threads, 0, problem.weights, problem.rows, counts);
}

skf_status write_outputs(skf_device_state *state, const skf_pass &pass, const Problem &problem,
                         const Totals &totals, int64_t more_rows) {
  Outputs outputs(state);
  OutputViews views = {};
  double counts[COUNTERS] = {};
  SKF_TRY(outputs.add(counts, COUNTERS, &views.counts));
  SKF_TRY(outputs.add(pass.squares, pass.x.cols, &views.squares));
  SKF_TRY(outputs.add(pass.gradient, &views.gradient));
  if (totals.gram) SKF_TRY(outputs.add(pass.gram, &views.gram));
  int64_t entries = pass.unknowns * skf_max(totals.gram ? pass.unknowns : 0, pass.x.cols);
  SKF_TRY(launch(state, write_totals, striding_grid(state, entries + 1, TOTAL_THREADS),
                 TOTAL_THREADS, 0, totals, problem.groups(), views));
  SKF_TRY(outputs.deliver());
  for (double count : counts) more_rows += (int64_t)count;
  *pass.used_rows = more_rows;
  return SKF_OK;
}

} // namespace skf
