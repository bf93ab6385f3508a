/* Chooses the shape in which warps hold their rows, and starts the kernels. */
#include "cuda/row_squares.cuh"

#include "cuda/operations.h"
#include "cuda/transfer.h"

namespace skf {
namespace {

struct Shape {
  void (*kernel)(SquaresJob);
  int steps, rows;
};

template <class Real, int STEPS, int TILES, int GROUPS> Shape make_shape() {
  return {square_rows<Real, STEPS, TILES, GROUPS>, STEPS, TILES * ROWS_IN_A_TILE};
}

/* Each keeps several kilobytes in flight for a warp. The third has room for 64 columns together
 * with an intercept and a few targets. */
template <class Real> Shape choose_shape(int width) {
  if (width <= 4 * STEP_COLUMNS) return make_shape<Real, 4, 2, 1>();
  if (width <= 8 * STEP_COLUMNS) return make_shape<Real, 8, 1, 1>();
  if (width <= 18 * STEP_COLUMNS) return make_shape<Real, 18, 1, 1>();
  return make_shape<Real, 8, 1, 4>();
}

} // namespace

skf_status row_squares(skf_device_state *state, const skf_rows *rows, const double *scale,
                       skf_matrix w, bool upper, int64_t /* budget */, double *squares) {
  int64_t parts = skf_parts(rows->a.dtype);
  if (skf_width(rows) * parts > INT32_MAX / 2)
    return SKF_CUDA_FAIL(SKF_INVALID_ARGUMENT, "too many columns for a GPU");
  ScratchScope scope(state);
  SquaresJob job = {};
  job.rows = *rows;
  job.width = (int)(skf_width(rows) * parts);
  const Shape shape = skf_is_single(rows->a.dtype) ? choose_shape<float>(job.width)
                                                   : choose_shape<double>(job.width);
  job.steps = (int)skf_round_up(skf_ceil_div(job.width, STEP_COLUMNS), shape.steps);
  job.groups = w.data ? (int)skf_ceil_div(w.cols * parts, GROUP_COLUMNS) : 0;
  job.upper = upper && w.data;
  job.squares = squares;
  int64_t columns = (int64_t)job.steps * STEP_COLUMNS;
  int64_t factors = (int64_t)job.groups * job.steps * WARP;
  SKF_TRY(scratch(state, 2, &job.constants));
  SKF_TRY(scratch(state, columns, &job.columns));
  SKF_TRY(scratch(state, factors, &job.factors));
  if (scale) SKF_TRY(scratch(state, columns, &job.scale));
  SKF_TRY(on_device(state, scale, skf_width(rows), &scale));
  SKF_TRY(launch(state, prepare_squares,
                 striding_grid(state, skf_max(columns, factors), SQUARES_THREADS), SQUARES_THREADS,
                 0, job, scale, w));

  int resident = 0;
  SKF_TRY(resident_blocks(state, shape.kernel, SQUARES_THREADS, 0, &resident));
  int64_t blocks = skf_ceil_div(rows->a.rows, shape.rows * (SQUARES_THREADS / WARP));
  return launch(state, shape.kernel, (unsigned)skf_min(blocks, resident), SQUARES_THREADS, 0, job);
}

} // namespace skf
