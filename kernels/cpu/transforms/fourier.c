/* Fourier transforms, an axis at a time. FFTW gets only lines with no gaps: its untimed plans for
 * whole grids are up to ten times slower, because strides of a power of two defeat the cache. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/fftw_module.h"
#include "cpu/bands.h"
#include "cpu/transforms/transforms.h"

/* From IN_PLACE_BYTES, a line and its result would crowd each other out of the cache. */
enum { KEPT_PLANS = 16, TILE_LINES = 8, IN_PLACE_BYTES = 512 << 10, ENTRY_WORK = 60 };

struct skf_cpu_plans {
  struct {
    skf_line_transform line;
    void *plan;
  } kept[KEPT_PLANS];
  size_t made;
};

void skf_cpu_attach_fftw(skf_device_state *state, const skf_fftw_module *module) {
  state->fftw = module;
}

void skf_cpu_forget_plans(skf_device_state *state) {
  for (int i = 0; state->plans && i < KEPT_PLANS && state->plans->kept[i].plan; i++)
    state->fftw->destroy(state->plans->kept[i].plan, state->plans->kept[i].line.single);
  free(state->plans);
}

static skf_status find_plan(skf_device_state *state, skf_line_transform line, void *from, void *to,
                            void **plan) {
  if (!state->plans) state->plans = calloc(1, sizeof *state->plans);
  struct skf_cpu_plans *plans = state->plans;
  for (int i = 0; plans && i < KEPT_PLANS; i++) {
    skf_line_transform known = plans->kept[i].line;
    *plan = plans->kept[i].plan;
    if (known.length == line.length && known.single == line.single && known.adjoint == line.adjoint)
      return SKF_OK;
  }
  *plan = plans ? state->fftw->plan(line, from, to) : NULL;
  if (!*plan)
    return state->services->fail(state->services->ctx, SKF_OUT_OF_MEMORY,
                                 "could not plan a Fourier transform of length %" PRId64,
                                 line.length);
  size_t place = plans->made++ % KEPT_PLANS;
  if (plans->kept[place].plan)
    state->fftw->destroy(plans->kept[place].plan, plans->kept[place].line.single);
  plans->kept[place].line = line;
  plans->kept[place].plan = *plan;
  return SKF_OK;
}

/* The lines along one axis. Each of `slabs` holds `step` lines, interleaved. */
typedef struct {
  const skf_fftw_module *fftw;
  void *plan;
  skf_line_transform line;
  const char *from;
  char *to;
  int64_t entry_bytes, step, slabs;
  int64_t tile_lines, pitch; /* a tile has one line more, and they lie `pitch` bytes apart */
  char *tiles;
} axis_job;

static void run_line(const axis_job *job, const char *from, char *to) {
  if (job->line.in_place && from != to)
    from = memcpy(to, from, job->line.length * job->entry_bytes);
  job->fftw->run(job->plan, job->line.single, from, to);
}

static bool is_aligned(const void *line) { return (uintptr_t)line % SKF_FFTW_ALIGNMENT == 0; }

static char *tile_of(const axis_job *job, int thread) {
  return job->tiles + thread * (job->tile_lines + 1) * job->pitch;
}

static void transform_runs(void *shared, int64_t task, int thread) {
  const axis_job *job = shared;
  int64_t bytes = job->line.length * job->entry_bytes;
  char *tile = tile_of(job, thread);
  for (int64_t k = task * job->tile_lines; k < skf_min((task + 1) * job->tile_lines, job->slabs);
       k++) {
    const char *from = job->from + k * bytes;
    char *to = job->to + k * bytes;
    if (!is_aligned(from)) from = memcpy(tile + job->pitch, from, bytes);
    bool direct = is_aligned(to) && (from != to || job->line.in_place);
    run_line(job, from, direct ? to : tile);
    if (!direct) memcpy(to, tile, bytes);
  }
}

/* Between `count` interleaved lines and a tile. A constant `bytes` makes each copy one move. */
static inline __attribute__((always_inline)) void
move_lines(const axis_job *job, char *lines, char *tile, int64_t count, bool back, int64_t bytes) {
  const int64_t length = job->line.length, pitch = job->pitch, stride = job->step * bytes;
  for (int64_t at = 0; at < length; at++, lines += stride, tile += bytes)
    for (int64_t k = 0; k < count; k++)
      memcpy(back ? lines + k * bytes : tile + k * pitch,
             back ? tile + k * pitch : lines + k * bytes, bytes);
}

static inline __attribute__((always_inline)) void move_tile(const axis_job *job, char *lines,
                                                            char *tile, int64_t count, bool back) {
  if (!job->line.single)
    move_lines(job, lines, tile, count, back, 2 * sizeof(double));
  else if (count == TILE_LINES)
    move_lines(job, lines, tile, TILE_LINES, back, 2 * sizeof(float));
  else
    move_lines(job, lines, tile, count, back, 2 * sizeof(float));
}

/* Each line's result takes the place of the line before it. */
static void transform_tile(void *shared, int64_t task, int thread) {
  const axis_job *job = shared;
  int64_t across = skf_ceil_div(job->step, job->tile_lines);
  int64_t first = task % across * job->tile_lines;
  int64_t count = skf_min(job->tile_lines, job->step - first);
  int64_t start = (task / across * job->line.length * job->step + first) * job->entry_bytes;
  char *tile = tile_of(job, thread);
  move_tile(job, (char *)job->from + start, tile + job->pitch, count, false);
  for (int64_t k = 0; k < count; k++)
    run_line(job, tile + (k + 1) * job->pitch, tile + k * job->pitch);
  move_tile(job, job->to + start, tile, count, true);
}

static skf_status transform_axis(skf_device_state *state, axis_job job) {
  int64_t length = job.line.length, bytes = length * job.entry_bytes;
  job.line.in_place = bytes >= IN_PLACE_BYTES;
  job.tile_lines = job.step > 1        ? skf_min(TILE_LINES, job.step)
                   : job.line.in_place ? 1
                                       : TILE_LINES;
  job.pitch = (skf_ceil_div(bytes, SKF_FFTW_ALIGNMENT) | 1) * SKF_FFTW_ALIGNMENT;
  int64_t tasks = job.step > 1 ? job.slabs * skf_ceil_div(job.step, job.tile_lines)
                               : skf_ceil_div(job.slabs, job.tile_lines);
  int64_t threads = skf_min(skf_threads_for(job.slabs * length * job.step * ENTRY_WORK), tasks);
  skf_mark mark = skf_cpu_mark(state);
  SKF_TRY(skf_cpu_scratch(state, threads * (job.tile_lines + 1) * job.pitch, &job.tiles));
  SKF_TRY(find_plan(state, job.line, job.tiles + (job.line.in_place ? 0 : job.pitch), job.tiles,
                    &job.plan));
  skf_run_bands(job.step > 1 ? transform_tile : transform_runs, &job, tasks, threads);
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}

skf_status skf_cpu_fourier(skf_device_state *state, skf_grid grid, bool adjoint, skf_matrix from,
                           skf_matrix to) {
  for (int axis = SKF_AXES - 1; axis >= 0 && to.cols; axis--) {
    int64_t length = grid.lengths[axis], step = skf_grid_step(grid, axis);
    if (length == 1) continue;
    SKF_TRY(transform_axis(state,
                           (axis_job){.fftw = state->fftw,
                                      .line = {length, skf_is_single(to.dtype), .adjoint = adjoint},
                                      .from = from.data,
                                      .to = to.data,
                                      .entry_bytes = skf_entry_bytes(to.dtype),
                                      .step = step,
                                      .slabs = to.rows / (length * step) * to.cols}));
    from = to;
  }
  return from.data == to.data ? SKF_OK : skf_cpu_copy(state, from, to);
}
