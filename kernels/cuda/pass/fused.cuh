/* The main kernel of a pass. Tiles of rows stream through three stages of shared memory: while one
 * arrives, the next becomes [Q E] and the third is summed, with one barrier for each tile.
 *
 * The blocks of one blockIdx.y take the same tiles, and leave one record of sums between them. */
#ifndef SKF_CUDA_PASS_FUSED_CUH
#define SKF_CUDA_PASS_FUSED_CUH

#include "cuda/pass/fetch.cuh"
#include "cuda/pass/strip.cuh"

namespace skf {
namespace {

constexpr int STAGES = 3, MOST_WARPS = 16;
constexpr int PANEL_GROUPS = 8, PANEL = PANEL_GROUPS * GROUP;
constexpr int MOST_WHOLE_GROUPS = 9, MOST_SOLVED_GROUPS = 4; /* for a warp's registers */

/* Rows of the tiles whose shape is fixed, which nearly fill the shared memory of an sm_90. */
__host__ __device__ constexpr int fixed_rows(int groups) { return groups <= 4 ? 192 / groups : 32; }

/* How blocks share out the Gram matrix. */
enum class Sharing {
  NO_GRAM, /* a tile holds whole rows, and each warp one group of the gradient */
  WHOLE,   /* also the whole strip of that group */
  HALVES,  /* two blocks each take half of every strip, and E of every other tile */
  PANELS   /* a tile holds two panels of columns, or one on the diagonal; there is no E */
};

struct FusedJob {
  Problem problem;
  Sharing sharing;
  TileShape shape;
  int tiles, stage_bytes, m_offset;
  bool pairs; /* see fetch_columns */
  int period; /* tiles after which registers are moved to the record */
  /* Doubles into shared memory, after the stages. With `record` 0, records are not kept there. */
  int triangle, x, scale, record, end;
  double *grams, *sides; /* a Gram record for each blockIdx.y; the other for each block */
  int64_t gram_doubles;
  int side_doubles;
};

/* The columns of M in a block's tiles: from group `first`, and after one panel from `second`. */
struct Panels {
  int first = 0, second = PANEL_GROUPS, count = 1;

  __device__ explicit Panels(Sharing sharing) {
    if (sharing != Sharing::PANELS) return;
    int row = (int)blockIdx.x, column = 0;
    while (row > column) row -= ++column;
    first = row * PANEL_GROUPS;
    second = column * PANEL_GROUPS;
    count = row == column ? 1 : 2;
  }
  __device__ int operator()(int group) const {
    return group + (group < PANEL_GROUPS ? first : second - PANEL_GROUPS);
  }
};

/* `member` is the warp's place in its team, and M has `groups`. */
__device__ __forceinline__ Strip warp_strip(Sharing sharing, const Panels &panels, int member,
                                            int groups) {
  if (sharing == Sharing::NO_GRAM) return {member, member, 0, groups};
  if (sharing == Sharing::WHOLE) return circular_strip(member, groups);
  if (sharing == Sharing::HALVES) return circular_strip(member, groups).half((int)blockIdx.x);
  int group = member % PANEL_GROUPS, width = min(PANEL_GROUPS, groups - panels.second);
  Strip strip = {group, PANEL_GROUPS, width, 2 * PANEL_GROUPS};
  if (panels.count == 1) strip = circular_strip(group, width);
  if (panels.count == 1 && group >= width) strip.length = 0;
  return strip.half(member / PANEL_GROUPS);
}

/* Zeroes the stages, whose padding nothing else writes, and brings in the small inputs. */
__device__ __forceinline__ void fill_shared(const FusedJob &job, const Panels &panels, int columns,
                                            double *shared) {
  const Problem &problem = job.problem;
  int thread = (int)threadIdx.x, threads = (int)blockDim.x;
#pragma unroll 1
  for (int i = job.triangle + 2 * thread; i < job.x; i += 2 * threads)
    copy_async<16>(&shared[i], &problem.triangle[(i - job.triangle) / 2]);
  commit_copies();
  for (int i = 2 * thread; i < job.triangle; i += 2 * threads) *(double2 *)&shared[i] = {0, 0};
#pragma unroll 1
  for (int i = thread; i < problem.sides * columns; i += threads)
    shared[job.x + i] = problem.x ? problem.x[i / columns * problem.padded + i % columns] : 0;
  if (!problem.scale) return;
  int column = panels(thread / GROUP) * GROUP + thread % GROUP;
  if (thread < columns)
    shared[job.scale + thread] = column < problem.unknowns ? problem.scale[column] : 1;
  if (thread < problem.sides) shared[job.scale + columns + thread] = problem.target_scale[thread];
}

__device__ __forceinline__ void fetch_tile(const FusedJob &job, Sharing sharing,
                                           const Panels &panels, int64_t top, const Tile &tile,
                                           int warp) {
  const Problem &problem = job.problem;
  int rows = (int)skf_min(tile.shape.rows, problem.rows - top);
#pragma unroll 1
  for (int i = 0; warp < copying_warps(tile.shape) && i < panels.count; i++) {
    int first = panels(i * PANEL_GROUPS) * GROUP, lead = first ? 0 : problem.lead;
    int end = sharing == Sharing::PANELS ? min(first + PANEL, problem.unknowns) : problem.unknowns;
    fetch_columns(problem.a, job.pairs, top, rows, first + lead - problem.lead, end - first - lead,
                  tile.shape, tile.at(0, i * PANEL + lead));
  }
  fetch_beside(problem, top, rows, tile, panels.first == 0);
  if (rows < tile.shape.rows) clear_rows(tile, rows, problem.sides + problem.weights.count);
}

/* The last warps, whose strips are the shorter ones, are the first to take rows. P is applied
 * unless SOLVED, the most groups that it may have, is 0. */
template <int SOLVED>
__device__ __forceinline__ void prepare_tile(const Problem &problem, const Tile &tile,
                                             const TileInputs &inputs, int warp, int sides) {
  constexpr int ROWS = SOLVED ? 16 : 8;
  int warps = tile.shape.warps();
#pragma unroll 1
  for (int row = (warps - 1 - warp) * ROWS; row < tile.shape.rows; row += warps * ROWS) {
    if constexpr (SOLVED > 0)
      prepare_and_solve_rows<SOLVED>(problem, tile, inputs, row);
    else
      prepare_rows(problem, tile, inputs, row, sides);
  }
}

/* Finding addresses at run time takes about as many instructions as all the rest. So unless
 * FIXED_GROUPS is 0, the job's shape is the fixed one of that many groups and of this layout. */
template <bool SOLVE, int FIXED_GROUPS = 0, bool BY_ROWS = false>
__global__ void __launch_bounds__(WARP *(SOLVE && !FIXED_GROUPS ? USUAL_WARPS : MOST_WARPS), 1)
    sum_tiles(const __grid_constant__ FusedJob job) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 900
  if (FIXED_GROUPS) __trap(); /* never chosen, so not worth compiling */
#endif
  constexpr bool FIXED = FIXED_GROUPS > 0;
  constexpr int GROUPS = FIXED ? FIXED_GROUPS : SOLVE ? MOST_SOLVED_GROUPS : MOST_WARPS;
  constexpr bool SPLIT = !SOLVE && GROUPS == MOST_WARPS;
  const TileShape shape = FIXED ? tile_shape(BY_ROWS, fixed_rows(GROUPS), GROUPS) : job.shape;
  const Sharing sharing = SPLIT || job.sharing == Sharing::NO_GRAM ? job.sharing : Sharing::WHOLE;
  const Problem &problem = job.problem;
  const int groups = SPLIT ? problem.groups() : shape.groups;
  const int warp = warp_index(), team = warp % shape.teams;
  const Panels panels(SPLIT ? sharing : Sharing::WHOLE);
  const Strip strip = warp_strip(sharing, panels, warp / shape.teams, groups);
  const int tiles = (job.tiles + (int)(gridDim.y - 1 - blockIdx.y)) / (int)gridDim.y;

  double *shared = dynamic_shared<double>();
  const TileInputs inputs = {shared + job.x, shared + job.scale,
                             (const double2 *)(shared + job.triangle)};
  auto gram_record = [&] { return job.grams + blockIdx.y * job.gram_doubles; };
  auto side_record = [&] {
    return job.sides + (int64_t)(blockIdx.y * gridDim.x + blockIdx.x) * job.side_doubles;
  };
  auto tile_at = [&](int step) {
    double *stage = moved(shared, (unsigned)step % STAGES * job.stage_bytes);
    return Tile{moved(stage, job.m_offset), moved(stage, shape.m_bytes()), shape};
  };
  auto sides_at = [&](int step) {
    return SPLIT && sharing == Sharing::HALVES && (step & 1) != (int)blockIdx.x ? 0 : problem.sides;
  };

  fill_shared(job, panels, shape.columns(), shared);
  StripSums<(SPLIT ? MOST_WHOLE_GROUPS : GROUPS) / 2 + 1, SPLIT> sums;
  /* Teams reach the record in different steps. Blocks do too, to spread the traffic. */
  int countdown = job.period - (int)(blockIdx.y + team) % job.period;
  for (int step = -2; step < tiles + shape.teams; step++) {
    wait_copies<0>();
    __syncthreads();
    if (step + 2 < tiles) {
      int64_t top = (int64_t)(blockIdx.y + (step + 2) * gridDim.y) * shape.rows;
      fetch_tile(job, SPLIT ? sharing : Sharing::WHOLE, panels, top, tile_at(step + 2), warp);
      commit_copies();
    }
    if (step >= -1 && step + 1 < tiles)
      prepare_tile<SOLVE ? GROUPS : 0>(problem, tile_at(step + 1), inputs, warp,
                                       sides_at(step + 1));
    bool due = step == tiles + team || (step == -2 && team == 0);
    if (step >= 0 && step < tiles) {
      sums.add(tile_at(step), SPLIT ? fresh(strip) : strip, sides_at(step), team);
      due = --countdown == 0;
    }
    if (!due) continue;
    if (step >= 0) countdown = job.period;
    const Strip done = fresh(strip);
    const int kept = fresh(job.record);
    sums.move_gram(kept ? shared + kept : gram_record(), done, panels, step >= 0);
    sums.move_sides(kept ? shared + kept + job.gram_doubles : side_record(), done.left, groups,
                    problem.sides, step >= 0);
  }

  if (!job.record) return;
  __syncthreads();
  const double *record = shared + job.record;
  for (int i = (int)threadIdx.x; i < job.gram_doubles; i += (int)blockDim.x)
    gram_record()[i] = record[i];
  for (int i = (int)threadIdx.x; i < job.side_doubles; i += (int)blockDim.x)
    side_record()[i] = record[job.gram_doubles + i];
}

} // namespace
} // namespace skf
#endif
