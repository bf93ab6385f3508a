/* Queues the kernels of every route that a batch's members may take. */
#include "cuda/batched/batched.h"

#include "cuda/batched/careful.cuh"
#include "cuda/batched/gram.cuh"
#include "cuda/batched/shared_design.cuh"

namespace skf {
namespace {

/* Covers the static shared memory of the kernels that may need all of the dynamic. */
constexpr int64_t STATIC_BYTES = 3 << 10;
static_assert(sizeof(LargestMemory) + sizeof(skf_member) <= STATIC_BYTES);

__global__ void choose_routes(const __grid_constant__ skf_batch_job job, bool gram_allowed) {
  for (int64_t index = grid_thread(); index < job.count; index += grid_threads()) {
    skf_member member;
    int status = skf_find_member(&job, index, &member), route = CAREFUL;
    if (status == SKF_OK && member.unknowns && member.targets && member.rows >= member.unknowns &&
        is_readable(member, job.a.dtype))
      route = first_route(member.rows, member.unknowns, member.targets, gram_allowed);
    job.statuses[index] = status == SKF_MEMBER_LARGE ? status : waiting_for(route);
  }
}

class Launcher {
public:
  Launcher(skf_device_state *device, const skf_batch_job &batch)
      : state(device), job(batch), k(job.b.cols), rows(skf_min(skf_job_rows(&job), job.most_rows)),
        n(skf_min(job.a.cols, job.most_width - k)),
        gram_allowed(state->capability >= 80 && state->fp64_ratio <= 4 &&
                     !skf_is_complex(job.a.dtype) && k <= GRAM_TARGETS) {}

  skf_status run() {
    const int threads = 256;
    SKF_TRY(launch(state, choose_routes, striding_grid(state, job.count, threads), threads, 0, job,
                   gram_allowed));
    find_routes();
    switch (job.a.dtype) {
    case SKF_FLOAT64: SKF_TRY(run_fast<double>()); break;
    case SKF_FLOAT32: SKF_TRY(run_fast<float>()); break;
    case SKF_COMPLEX128: SKF_TRY(run_fast<Complex<double>>()); break;
    case SKF_COMPLEX64: SKF_TRY(run_fast<Complex<float>>()); break;
    }
    SKF_TRY(queue(solve_deficient, DEFICIENT, 1, careful_bytes(skf_min(n, DEFICIENT_WIDTH - k))));
    return queue(solve_carefully, CAREFUL, 1, careful_bytes(n));
  }

private:
  skf_device_state *state;
  const skf_batch_job &job;
  int64_t k, rows, n; /* the last two are bounds */
  bool gram_allowed;
  unsigned routes = 1U << CAREFUL; /* a bit for each that a member may take */

  /* With too many right-hand sides there are only failures to write. */
  size_t careful_bytes(int64_t unknowns) const {
    return unknowns < 0 ? 0 : skf_careful_bytes(unknowns, k, job.a.dtype);
  }

  /* Members' own sizes are on the device, so this tries each that may make a difference. */
  void find_routes() {
    for (int64_t unknowns = job.a.views ? 1 : job.a.cols; unknowns <= n; unknowns++)
      for (int64_t step : {(int64_t)SHORT_ROWS, (int64_t)NARROW_ROWS, rows}) {
        int64_t m = skf_job_uniform(&job) ? rows : skf_min(step, rows);
        routes |= 1U << first_route(m, unknowns, k, gram_allowed);
        routes |= 1U << householder_route(m, unknowns, k);
        routes |= 1U << last_route(unknowns, k, job.a.dtype);
      }
  }

  /* Blocks are many times those that run at once, which evens out members of unequal cost, and few
   * enough that a route with no members ends quickly. */
  skf_status queue(void (*kernel)(skf_batch_job, int, int, int), int route, int teams, size_t bytes,
                   int stride = 0) {
    if (!(routes >> route & 1)) return SKF_OK;
    int64_t rounds = job.count / (64 * state->processors * teams);
    int span = (int)skf_min(skf_max(rounds, 1) * teams, WARP);
    unsigned grid = (unsigned)skf_min(skf_ceil_div(job.count, span), 128 * state->processors);
    return launch(state, kernel, grid, WARP, bytes, job, route, span, stride);
  }

  template <class T>
  skf_status queue_fast(void (*kernel)(skf_batch_job, int, int, int), int route) {
    int stride = packed(0, (int)skf_min(n + k, T::WIDTH));
    return queue(kernel, route, T::TEAMS, T::TEAMS * stride * sizeof(typename T::Number), stride);
  }

  template <class Data> skf_status run_shared() {
    using Solver = SharedDesign<Data>;
    static_assert(sizeof(FoldMemory<typename Solver::T>) <= STATIC_BYTES);
    if (!skf_job_shares_factor(&job) || n < job.a.cols || n < 1 || n > Solver::T::WIDTH ||
        rows < job.a.rows || rows < n)
      return SKF_OK;
    size_t bytes = Solver::shared_bytes((int)n);
    if (bytes + STATIC_BYTES > state->shared_limit) return SKF_OK;
    int blocks = 0;
    SKF_TRY(resident_blocks(state, solve_with_shared_design<Data>, WARP, bytes, &blocks));
    skf_batch_job design = job;
    design.b.cols = 0;
    return launch(state, solve_with_shared_design<Data>,
                  (unsigned)skf_min(skf_ceil_div(job.count, WARP), blocks), WARP, bytes, job,
                  design);
  }

  template <class Data, int ROUTE = GRAM> skf_status run_fast() {
    if constexpr (ROUTE == GRAM) SKF_TRY(run_shared<Data>());
    if constexpr (ROUTE >= HOUSEHOLDER) {
      using T = typename HouseholderClass<Data, ROUTE - HOUSEHOLDER>::Type;
      SKF_TRY(queue_fast<T>(solve_by_householder<T>, ROUTE));
    } else if constexpr (!is_complex<Data>) {
      using T = GramTeam<Data, ROUTE - GRAM>;
      SKF_TRY(queue_fast<T>(solve_by_gram<T>, ROUTE));
    }
    if constexpr (ROUTE + 1 < DEFICIENT) SKF_TRY((run_fast<Data, ROUTE + 1>()));
    return SKF_OK;
  }
};

} // namespace

/* The careful route needs the most memory, however the width is split between A and B. */
int64_t batch_width(skf_device_state *state, skf_dtype dtype) {
  int64_t width = householder_width(HOUSEHOLDER_CLASSES - 1);
  for (int64_t n = 0; n <= width; n++)
    while (skf_careful_bytes(n, width - n, dtype) > (int64_t)state->shared_limit - STATIC_BYTES)
      n = skf_min(n, --width);
  return width;
}

skf_status solve_batch(skf_device_state *state, const skf_batch_job *job) {
  return Launcher(state, *job).run();
}

} // namespace skf
