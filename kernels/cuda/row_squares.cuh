/* Squared row lengths of [M T] W. A warp reads its rows straight into the tensor core's operands,
 * and the product never leaves its registers. W comes through L1, so warps never wait for each
 * other.
 *
 * Everything is real: a complex column is two columns. A "step" is 4 columns of [M T], and a
 * "group" is 16 columns of W. Lane (g, t) holds column t of each step, in rows g and g + 8 of each
 * tile of 16 rows. */
#ifndef SKF_CUDA_ROW_SQUARES_CUH
#define SKF_CUDA_ROW_SQUARES_CUH

#include "cuda/entries.cuh"
#include "cuda/wrappers.cuh"

namespace skf {
namespace {

constexpr int SQUARES_THREADS = 256, STEP_COLUMNS = 4, GROUP_COLUMNS = 16, ROWS_IN_A_TILE = 16;

/* The lead and the padding are constants with a step of 0, so that loads need no branches. */
struct alignas(16) ColumnSource {
  const char *data;
  int64_t row_step; /* in bytes */
};

struct SquaresJob {
  skf_rows rows;
  int width;         /* of [M T] */
  int steps, groups; /* the steps include padding; there are no groups without a W */
  bool upper;
  ColumnSource *columns;
  double *scale;     /* for each column, or NULL */
  double2 *factors;  /* W by [group][step][lane]: row t, columns g and g + 8 */
  double *constants; /* 0 and 1, in the data's precision */
  double *squares;

  /* How many steps a group takes. */
  __device__ int depth(int group) const {
    return (min(upper ? (group + 1) * GROUP_COLUMNS : width, width) - 1) / STEP_COLUMNS + 1;
  }
};

__device__ __forceinline__ ColumnSource find_column(const SquaresJob &job, int column) {
  const skf_rows &rows = job.rows;
  const int split = skf_is_complex(rows.a.dtype);
  int64_t col = (column >> split) - (rows.lead != SKF_LEAD_NONE);
  if (col < 0 || column >= job.width)
    return {(const char *)(job.constants + (column == 0 && rows.lead == SKF_LEAD_ONES)), 0};
  const skf_matrix view = col < rows.a.cols ? rows.a : rows.b;
  const int64_t entry = skf_entry_bytes(view.dtype);
  const auto *first =
      (const char *)skf_address(view, 0, col < rows.a.cols ? col : col - rows.a.cols);
  return {first + (column & split) * entry / 2, skf_row_step(view) * entry};
}

/* Fills the job's tables. */
__global__ void __launch_bounds__(SQUARES_THREADS)
    prepare_squares(const SquaresJob job, const double *scale, const skf_matrix w) {
  if (grid_thread() < 2) {
    double *constant = job.constants + grid_thread();
    if (skf_is_single(job.rows.a.dtype))
      *(float *)constant = (float)grid_thread();
    else
      *constant = (double)grid_thread();
  }
  for (int64_t i = grid_thread(); i < job.steps * STEP_COLUMNS; i += grid_threads()) {
    job.columns[i] = find_column(job, (int)i);
    if (scale) job.scale[i] = i < job.width ? scale[i / skf_parts(job.rows.a.dtype)] : 1;
  }
  for (int64_t i = grid_thread(); i < (int64_t)job.groups * job.steps * WARP; i += grid_threads()) {
    int row = (int)(i / WARP % job.steps * STEP_COLUMNS + i % 4);
    int column = (int)(i / WARP / job.steps * GROUP_COLUMNS + i % WARP / 4);
    job.factors[i] = {real_entry(w, row, column, 0), real_entry(w, row, column + 8, 0)};
  }
}

/* A lane's share of STEPS steps of TILES tiles. Rows past the last one repeat it. */
template <class Real, int STEPS, int TILES> struct Operands {
  static constexpr int ROWS = 2 * TILES;
  double values[STEPS][ROWS];

  __device__ __forceinline__ void read(const SquaresJob &job, int64_t first_row, int first_step) {
    const skf_matrix &weights = job.rows.weights;
    const int column = first_step * STEP_COLUMNS + (int)threadIdx.x % 4;
    int64_t row[ROWS];
    Real weight[ROWS], raw[STEPS][ROWS];
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
      row[i] = skf_min(first_row + 8 * i, job.rows.a.rows - 1);
      weight[i] =
          weights.data ? __ldg((const Real *)weights.data + row[i] * skf_row_step(weights)) : 1;
    }
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
      const ColumnSource source = job.columns[column + step * STEP_COLUMNS];
      for (int i = 0; i < ROWS; i++)
        raw[step][i] = __ldg((const Real *)(source.data + row[i] * source.row_step));
    }
#pragma unroll
    for (int step = 0; step < STEPS; step++)
      for (int i = 0; i < ROWS; i++) values[step][i] = raw[step][i];
    if (job.scale) {
#pragma unroll
      for (int step = 0; step < STEPS; step++)
        for (int i = 0; i < ROWS; i++) values[step][i] *= job.scale[column + step * STEP_COLUMNS];
    }
    if (!weights.data) return;
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
      double root = sqrt((double)weight[i]);
      for (int step = 0; step < STEPS; step++) values[step][i] *= root;
    }
  }

  __device__ __forceinline__ void add_squares(double (&sums)[ROWS]) const {
#pragma unroll
    for (int step = 0; step < STEPS; step++)
      for (int i = 0; i < ROWS; i++) sums[i] += values[step][i] * values[step][i];
  }

  /* Adds their share of one group of the product. Steps go in pairs, to overlap their loads. */
  __device__ __forceinline__ void add_product(const SquaresJob &job, int first_step, int group,
                                              double (&product)[TILES][2][4]) const {
    const int steps = group < job.groups ? job.depth(group) - first_step : 0;
    if (steps <= 0) return;
    const double2 *factors =
        job.factors + ((int64_t)group * job.steps + first_step) * WARP + threadIdx.x % WARP;
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
      if (step % 2 == 0 && step >= steps) break;
      const double2 pair = factors[step * WARP];
      const double right[2] = {pair.x, pair.y};
      mma_tiles(product, values[step], right);
    }
  }
};

/* With one of the GROUPS at a time, whole rows fit in STEPS and are read once. Otherwise they are
 * read again for every GROUPS, STEPS at a time. */
template <class Real, int STEPS, int TILES, int GROUPS>
__global__ void __launch_bounds__(SQUARES_THREADS, 2)
    square_rows(const __grid_constant__ SquaresJob job) {
  constexpr int ROWS = 2 * TILES, HEIGHT = TILES * ROWS_IN_A_TILE;
  constexpr bool WHOLE = GROUPS == 1;
  const int g = (int)threadIdx.x % WARP / 4, t = (int)threadIdx.x % 4;
  const int64_t warp = (int64_t)blockIdx.x * (SQUARES_THREADS / WARP) + warp_index();
  for (int64_t top = warp * HEIGHT; top < job.rows.a.rows; top += grid_threads() / WARP * HEIGHT) {
    Operands<Real, STEPS, TILES> operands;
    double sums[ROWS] = {};
    if constexpr (WHOLE) operands.read(job, top + g, 0);
#pragma unroll 1
    for (int group = 0; group == 0 || group < job.groups; group += GROUPS) {
      double products[GROUPS][TILES][2][4] = {};
#pragma unroll 1
      for (int step = 0; step < (WHOLE ? 1 : job.depth(group + GROUPS - 1)); step += STEPS) {
        if constexpr (!WHOLE) operands.read(job, top + g, step);
        if (!job.groups) operands.add_squares(sums);
#pragma unroll
        for (int i = 0; i < GROUPS; i++) operands.add_product(job, step, group + i, products[i]);
      }
#pragma unroll
      for (int i = 0; i < GROUPS * TILES * 8; i++) {
        double entry = products[i / 8 / TILES][i / 8 % TILES][i / 4 % 2][i % 4];
        sums[i / 8 % TILES * 2 + i / 2 % 2] += entry * entry;
      }
    }
    /* The four lanes that share some rows each write one. */
    double own = 0;
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
      double total = warp_sum<4>(sums[i]);
      if (t == i) own = total;
    }
    static_assert(ROWS <= 4);
    if (t < ROWS && top + g + 8 * t < job.rows.a.rows) job.squares[top + g + 8 * t] = own;
  }
}

} // namespace
} // namespace skf
#endif
