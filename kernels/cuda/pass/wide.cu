/* Starts the kernels that read wide rows straight into registers. */
#include "cuda/pass/gradient.cuh"
#include "cuda/pass/routes.h"
#include "cuda/pass/solve.cuh"

namespace skf {
namespace {

constexpr int64_t LARGEST_SHARED_RECORD = 40 << 10;
/* With more, the next tile would push the present one out of L2 before its second read. */
constexpr int MOST_PREFETCHED_BANDS = 24;

} // namespace

skf_status sum_wide_gradient(skf_device_state *state, const Problem &problem, Destination to,
                             HalfCopy copy) {
  ScratchScope scope(state);
  auto kernel = problem.single() ? sum_gradient<float> : sum_gradient<double>;
  int bands = problem.padded / BAND;
  auto threads = (int)skf_max(WARP * skf_min(bands, GRADIENT_WARPS), MOST_SIDES * GRADIENT_ROWS);
  int64_t length = problem.sides * side_length(problem.groups());
  int64_t record_bytes = length * (int64_t)sizeof(double);
  GradientJob job = {};
  job.shared_record = record_bytes <= LARGEST_SHARED_RECORD;
  job.prefetch = bands <= MOST_PREFETCHED_BANDS;
  size_t shared_bytes = job.shared_record ? record_bytes : 0;
  int resident = 0;
  SKF_TRY(resident_blocks(state, kernel, threads, shared_bytes, &resident));
  int64_t tiles = skf_ceil_div(skf_max(problem.rows, copy.rows), GRADIENT_ROWS);
  int64_t blocks = skf_min(skf_min(resident, tiles), 1 + to.budget / (record_bytes + 1));
  SKF_TRY(scratch(state, blocks * length, &job.records));

  /* A record takes one addition for each tile. The last launch also pads the copy. */
  int64_t most_rows = blocks * (MOST_ADDITIONS / 2) * GRADIENT_ROWS;
  for (int64_t first = 0; first < problem.rows; first += most_rows) {
    job.problem = row_range(problem, first, most_rows);
    int64_t rows = first + most_rows < problem.rows ? most_rows : tiles * GRADIENT_ROWS - first;
    job.tiles = (int)(rows / GRADIENT_ROWS);
    job.halves = copy.data ? copy.data + first * problem.padded : nullptr;
    SKF_TRY(launch(state, kernel, (unsigned)blocks, threads, shared_bytes, job));
    SKF_TRY(add_records(state, {job.records, blocks, length, to.sides}));
  }
  return SKF_OK;
}

int64_t even_solve_rows(const skf_device_state *state, int64_t rows) {
  int64_t wave = (int64_t)state->processors * SOLVE_WARPS * 16;
  if (rows >= 2 * wave) wave *= 2;
  return rows < wave ? rows : rows - rows % wave;
}

skf_status solve_rows(skf_device_state *state, const Problem &problem, double *solved, int64_t ld) {
  int64_t warps = skf_min(skf_ceil_div(problem.rows, 16 * state->processors), SOLVE_WARPS);
  unsigned blocks = striding_grid(state, problem.rows, 16 * warps), threads = WARP * warps;
  double *residuals = solved + problem.unknowns * ld;
  SKF_TRY(launch(state, problem.single() ? solve_bands<float> : solve_bands<double>, blocks,
                 threads, SOLVE_SHARED_BYTES, side_range(problem, 0), solved, residuals, ld));
  for (int first = MOST_SIDES; first < problem.sides; first += MOST_SIDES)
    SKF_TRY(launch(state, problem.single() ? write_residuals<float> : write_residuals<double>,
                   blocks, threads, 0, side_range(problem, first), residuals + first * ld, ld));
  return SKF_OK;
}

} // namespace skf
