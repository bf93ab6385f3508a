/* Chooses and launches the sketching kernels. */
#include "cuda/sketch/sketch.h"

#include "cuda/sketch/direct.cuh"
#include "cuda/sketch/entries.cuh"
#include "cuda/sketch/staged.cuh"
#include "cuda/transfer.h"

namespace skf {
namespace {

/* Splits the runs so that the last wave of blocks is nearly full. Starting a block, and writing
 * sums that must be read again, costs as much as a few runs. All those sums take less room than the
 * data, and fit the budget. */
int64_t runs_in_split(const SketchJob &job, int64_t patches, int resident) {
  const int64_t most_waves = 8, most_runs = 1 << 30;
  int64_t runs = job.end_run - job.first_run, overhead = 4 + 2 * skf_min(job.sketch.bands, 8);
  int64_t fitting = job.sketch.budget / (int64_t)sizeof(double) / job.sketch.rows / job.columns;
  int64_t most_splits =
      skf_min(skf_min(job.rows.a.rows / 2 / job.sketch.rows, fitting), UINT16_MAX);
  int64_t best = 0, least_cost = INT64_MAX;
  for (int64_t waves = 0; waves <= most_waves; waves++) {
    int64_t wanted = skf_max(skf_min(waves * resident / patches, most_splits), 1);
    int64_t each = skf_min(skf_ceil_div(runs, wanted), most_runs);
    int64_t splits = skf_ceil_div(runs, each);
    int64_t cost = skf_ceil_div(splits * patches, resident) * (each + overhead);
    if (cost >= least_cost - least_cost / 32) continue;
    least_cost = cost;
    best = each;
  }
  return best;
}

template <class Shape>
skf_status run_sketch(skf_device_state *state, void (*kernel)(SketchJob, Shape), SketchJob job,
                      const Shape &shape, int threads, size_t shared_bytes) {
  int resident = 0;
  SKF_TRY(resident_blocks(state, kernel, threads, shared_bytes, &resident));
  job.split_runs = runs_in_split(job, shape.patches, resident);
  int splits = (int)skf_ceil_div(job.end_run - job.first_run, job.split_runs);
  dim3 grid((unsigned)skf_min(shape.patches, INT32_MAX), splits);
  if (splits == 1) return launch(state, kernel, grid, threads, shared_bytes, job, shape);

  const Destination total = job.sums;
  job.sums = {{}, 1, false};
  SKF_TRY(
      scratch_matrix(state, total.to.rows, splits * total.to.cols, total.to.dtype, &job.sums.to));
  SKF_TRY(launch(state, kernel, grid, threads, shared_bytes, job, shape));
  int warps = (int)skf_min(skf_ceil_div(splits, 8), SPLIT_WARPS);
  int64_t groups = skf_ceil_div(job.columns * job.sketch.rows, WARP);
  return launch(state, add_splits, (unsigned)skf_min(groups, 64 * state->processors), warps * WARP,
                0, static_cast<const double *>(job.sums.to.data), splits, total);
}

DirectShape direct_shape(const SketchJob &job) {
  const skf_rows &rows = job.rows;
  bool row_major = (rows.a.cols >= rows.b.cols ? rows.a : rows.b).layout == SKF_ROW_MAJOR;
  int64_t length = skf_band_length(job.sketch, 0);
  int64_t wanted = !row_major ? skf_parts(rows.a.dtype) : job.sketch.bands > 1 ? 16 : 64;
  DirectShape shape;
  shape.across = (int)skf_min(skf_max(wanted, DIRECT_THREADS / length), job.columns);
  shape.down = DIRECT_THREADS / shape.across;
  shape.patches_in_band = skf_ceil_div(length, shape.down);
  shape.patches =
      shape.patches_in_band * job.sketch.bands * skf_ceil_div(job.columns, shape.across);
  return shape;
}

/* As few slabs as there can be, and no more threads than a slab or a run needs. */
skf_status run_in_stages(skf_device_state *state, void (*kernel)(SketchJob, StagedShape),
                         const SketchJob &job, int most_threads) {
  skf_sparse_sign sketch = job.sketch;
  int64_t fitting = skf_min(SLOTS * most_threads / skf_band_length(sketch, 0), MOST_SHIFTS);
  StagedShape shape;
  shape.slabs = (int)skf_ceil_div(sketch.bands, fitting);
  shape.slab_bands = (int)skf_ceil_div(sketch.bands, shape.slabs);
  int64_t needed = skf_max(skf_ceil_div(skf_band_start(sketch, shape.slab_bands), SLOTS),
                           skf_ceil_div(sketch.run, STAGED_ROWS));
  int threads = (int)skf_round_up(needed, WARP);
  shape.depth = (int)skf_min(STAGED_ROWS * threads / sketch.run, MOST_SHIFTS / shape.slab_bands);
  shape.patches = shape.slabs * skf_ceil_div(job.columns, PANEL);
  return run_sketch(state, kernel, job, shape, threads,
                    STAGED_BLOCK_BYTES + threads * STAGED_THREAD_BYTES);
}

template <class Real, bool WEIGHTED>
skf_status choose_kernel(skf_device_state *state, const SketchJob &job) {
  int64_t fitting = (state->shared_limit - STAGED_BLOCK_BYTES) / STAGED_THREAD_BYTES / WARP * WARP;
  int most_threads = (int)skf_min(fitting, STAGED_THREADS);
  if (job.sketch.bands > 1 && job.sketch.run <= STAGED_ROWS * most_threads)
    return run_in_stages(state, sketch_in_stages<Real, WEIGHTED>, job, most_threads);
  return run_sketch(state, sketch_directly<Real, WEIGHTED>, job, direct_shape(job), DIRECT_THREADS,
                    0);
}

} // namespace

skf_status sparse_sketch(skf_device_state *state, skf_sparse_sign sketch, const skf_rows *rows,
                         const double *scale, bool add, skf_matrix to) {
  ScratchScope scope(state);
  SketchJob job = {};
  job.sketch = sketch;
  job.rows = *rows;
  SKF_TRY(on_device(state, scale, to.cols, &job.scale));
  job.columns = to.cols * skf_parts(to.dtype);
  job.first_run = skf_first_run(sketch, rows);
  job.end_run = skf_end_run(sketch, rows);
  job.sums = {to, 1 / sqrt((double)sketch.bands), add};
  bool weighted = rows->weights.data;
  if (skf_is_single(rows->a.dtype))
    return (weighted ? choose_kernel<float, true> : choose_kernel<float, false>)(state, job);
  return (weighted ? choose_kernel<double, true> : choose_kernel<double, false>)(state, job);
}

skf_status add_picks(skf_device_state *state, skf_picks picks, const skf_rows *rows,
                     const double *scale, skf_matrix to) {
  ScratchScope scope(state);
  SKF_TRY(on_device(state, scale, to.cols, &scale));
  auto kernel =
      skf_is_complex(to.dtype) ? add_picked_entries<Complex<double>> : add_picked_entries<double>;
  unsigned grid = striding_grid(state, StripOrder{picks.count, to.cols}.count(), SKETCH_THREADS);
  return launch(state, kernel, grid, SKETCH_THREADS, 0, picks, *rows, scale, to);
}

skf_status draw_normals(skf_device_state *state, uint64_t seed, int64_t first_row, skf_matrix to) {
  unsigned grid = striding_grid(state, skf_ceil_div(to.rows, 2) * to.cols, SKETCH_THREADS);
  return launch(state, write_normals, grid, SKETCH_THREADS, 0, seed, first_row, to);
}

} // namespace skf
