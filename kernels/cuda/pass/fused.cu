/* Chooses the blocks, tiles and grid of sum_tiles. */
#include "cuda/pass/fused.cuh"

#include "cuda/pass/routes.h"

namespace skf {
namespace {

using Kernel = void (*)(FusedJob);

constexpr int MOST_TILE_ROWS = 256;
/* Up to here memory is the limit, so records stay out of it until the end. */
constexpr int NARROW_GROUPS = 4;
constexpr size_t BLOCK_RESERVE = 1024; /* of shared memory, which the driver takes */

struct Plan {
  FusedJob job;
  Kernel kernel;
  int64_t parts; /* blocks that take the same tiles */

  size_t shared_bytes() const { return job.end * sizeof(double); }
};

template <bool BY_ROWS> Kernel fixed_kernel(bool solve, int groups) {
  switch (groups) {
  case 1: return solve ? sum_tiles<true, 1, BY_ROWS> : sum_tiles<false, 1, BY_ROWS>;
  case 2: return solve ? sum_tiles<true, 2, BY_ROWS> : sum_tiles<false, 2, BY_ROWS>;
  case 3: return solve ? nullptr : sum_tiles<false, 3, BY_ROWS>;
  case 4: return solve ? nullptr : sum_tiles<false, 4, BY_ROWS>;
  case 8: return sum_tiles<false, 8, BY_ROWS>;
  case 16: return sum_tiles<false, 16, BY_ROWS>;
  default: return nullptr;
  }
}

/* Takes the shape, and says whether it fits in `room`. */
bool try_shape(Plan *plan, TileShape shape, bool shared_record, size_t room) {
  FusedJob &job = plan->job;
  const Problem &problem = job.problem;
  job.shape = shape;
  job.period = MOST_ADDITIONS / (shape.rows / shape.teams);
  job.stage_bytes = shape.m_bytes() + (problem.sides + problem.weights.count) * shape.side_step;
  job.triangle = STAGES * job.stage_bytes / SLOT;
  job.x = job.triangle + (problem.triangle ? 2 * diagonal_length(shape.groups) : 0);
  job.scale = job.x + problem.sides * shape.columns();
  job.end = job.scale + (problem.scale ? shape.columns() + problem.sides : 0);
  job.record = shared_record ? job.end : 0;
  if (shared_record) job.end += (int)(job.gram_doubles + job.side_doubles);
  return shape.rows % (4 * shape.teams) == 0 && plan->shared_bytes() <= room;
}

/* Takes a fixed shape, or else the tallest tiles that fit and leave no SM idle. */
bool choose_tiles(const skf_device_state *state, int groups, Plan *plan) {
  const Problem &problem = plan->job.problem;
  bool by_rows = problem.a.by_rows, solve = problem.triangle;
  size_t half_room = (state->shared_limit - BLOCK_RESERVE) / 2;
  plan->kernel = by_rows ? fixed_kernel<true>(solve, groups) : fixed_kernel<false>(solve, groups);
  if (plan->kernel && state->code >= 90 &&
      try_shape(plan, tile_shape(by_rows, fixed_rows(groups), groups), groups <= NARROW_GROUPS,
                groups <= USUAL_WARPS ? half_room : state->shared_limit))
    return true;

  plan->kernel = solve ? sum_tiles<true> : sum_tiles<false>;
  bool two_blocks = groups <= USUAL_WARPS && !solve && half_room > 64 << 10;
  int64_t share = skf_ceil_div(problem.rows * plan->parts, state->processors * (1 + two_blocks));
  int least = solve ? 16 : 8;
  for (auto rows = (int)skf_min(skf_round_up(share, 32), MOST_TILE_ROWS); rows >= least;
       rows -= rows > 16 ? 16 : 8)
    if (try_shape(plan, tile_shape(by_rows, rows, groups), groups <= NARROW_GROUPS && !solve,
                  two_blocks ? half_room : state->shared_limit))
      return true;
  return try_shape(plan, tile_shape(by_rows, least, groups, 0), false, state->shared_limit);
}

bool copies_pairs(const Problem &problem, Sharing sharing) {
  const Columns &a = problem.a;
  int64_t line = a.by_rows ? a.row_step : a.entry_step;
  if (a.real_bytes != SLOT || a.split || ((size_t)a.data | (size_t)line) % 16) return false;
  return !a.by_rows || (a.count % 2 == 0 && (sharing != Sharing::PANELS || problem.lead != 1));
}

bool make_plan(const skf_device_state *state, const Problem &problem, Sharing sharing, Plan *plan) {
  int groups = problem.groups();
  int tile_groups = sharing == Sharing::PANELS ? 2 * PANEL_GROUPS : groups;
  *plan = {};
  if (tile_groups > (problem.triangle ? MOST_SOLVED_GROUPS : MOST_WARPS)) return false;
  FusedJob &job = plan->job;
  job.problem = problem;
  job.sharing = sharing;
  job.pairs = copies_pairs(problem, sharing);
  /* Skipping a slot before a real lead column keeps the rows of `a` aligned to 16 bytes. */
  job.m_offset = problem.a.by_rows ? problem.lead % 2 * SLOT : 0;
  job.gram_doubles = sharing == Sharing::NO_GRAM ? 0 : gram_length(groups);
  job.side_doubles = problem.sides * (int)side_length(groups);
  plan->parts = sharing == Sharing::HALVES ? 2 : 1;
  if (sharing == Sharing::PANELS)
    plan->parts = triangular_index(0, skf_ceil_div(groups, PANEL_GROUPS));
  return choose_tiles(state, tile_groups, plan);
}

/* Sets of blocks, each with its own tiles and record. Panels differ in cost and seldom fill the GPU
 * evenly, so they go in several waves if each block still gets enough tiles to repay its start. */
int64_t slab_count(const Plan &plan, int resident, int64_t budget) {
  const FusedJob &job = plan.job;
  int64_t tiles = skf_ceil_div(job.problem.rows, job.shape.rows), waves = 1;
  if (job.sharing == Sharing::PANELS) waves = skf_min(tiles * plan.parts / resident / 48, 8);
  int64_t slabs = skf_min(skf_max(waves, 1) * resident / plan.parts, tiles);
  int64_t record_bytes = (job.gram_doubles + plan.parts * job.side_doubles) * sizeof(double);
  return skf_max(skf_min(slabs, budget / record_bytes), 1);
}

skf_status sum_shared_out(skf_device_state *state, const Problem &problem, Sharing sharing,
                          Destination to) {
  Plan plan;
  if (!make_plan(state, problem, sharing, &plan))
    return SKF_CUDA_FAIL(SKF_DEVICE_ERROR, "sm_%d has too little shared memory", state->capability);
  ScratchScope scope(state);
  FusedJob job = plan.job;
  int resident = 0, threads = WARP * job.shape.warps();
  SKF_TRY(resident_blocks(state, plan.kernel, threads, plan.shared_bytes(), &resident));
  int64_t slabs = slab_count(plan, resident, to.budget);
  SKF_TRY(scratch(state, slabs * job.gram_doubles, &job.grams));
  SKF_TRY(scratch(state, slabs * plan.parts * job.side_doubles, &job.sides));
  /* Each team adds to the record once a period, and perhaps at each end besides. */
  int64_t most_rows = slabs * (MOST_ADDITIONS / job.shape.teams - 2) * job.period * job.shape.rows;
  for (int64_t first = 0; first < problem.rows; first += most_rows) {
    job.problem = row_range(problem, first, most_rows);
    job.tiles = (int)skf_ceil_div(job.problem.rows, job.shape.rows);
    dim3 grid((unsigned)plan.parts, (unsigned)slabs);
    SKF_TRY(launch(state, plan.kernel, grid, threads, plan.shared_bytes(), job));
    SKF_TRY(add_records(state, {job.grams, slabs, job.gram_doubles, to.gram},
                        {job.sides, slabs * plan.parts, job.side_doubles, to.sides}));
  }
  return SKF_OK;
}

} // namespace

bool fits_whole_rows(const skf_device_state *state, const Problem &problem) {
  Plan plan;
  return make_plan(state, problem, Sharing::WHOLE, &plan);
}

skf_status sum_whole_rows(skf_device_state *state, const Problem &problem, Destination to) {
  Sharing sharing = problem.groups() > MOST_WHOLE_GROUPS ? Sharing::HALVES : Sharing::WHOLE;
  return sum_shared_out(state, problem, to.gram ? sharing : Sharing::NO_GRAM, to);
}

skf_status sum_panels(skf_device_state *state, Problem problem, Destination to) {
  problem.sides = problem.b.count = 0;
  return sum_shared_out(state, problem, Sharing::PANELS, to);
}

} // namespace skf
