/* Fourier transforms, an axis at a time. FFTW gets only lines with no gaps that fit in the cache:
 * its untimed plans for whole grids and for long lines are up to ten times slower. */
#include <string.h>

#include "cpu/bands.h"
#include "cpu/transforms/lines.h"
#include "cpu/transforms/transforms.h"

/* A tile of interleaved lines is TILE_BYTES wide. Short lines with no gaps go RUN_ENTRIES at a
 * time, and those of LONG_BYTES are split in two axes. */
enum { TILE_BYTES = 128, RUN_ENTRIES = 512, LONG_BYTES = 192 << 10 };
enum { CACHE_LINE = 64, ROWS_AHEAD = 16 };

/* Half of a grid passes between two threads from one axis to the next, which a small one does not
 * repay. A convolution is several times the work. */
enum { ENTRY_WORK = 20, CONVOLVED_WORK = 100 };

/* The lines along one axis. Each of `slabs` holds `step` lines, interleaved. */
typedef struct {
  skf_line_transform lines; /* of a tile */
  const char *from;
  char *to;
  int64_t entry_bytes, step, slabs;
  bool turning; /* the results are turned, and written one after another */

  /* Set by transform_axis. Each thread has two tiles, and the room that the plan needs. */
  const skf_fftw_module *fftw;
  const skf_line_plan *plan;
  int64_t tile_bytes, thread_bytes;
  char *tiles;
} axis_job;

static void transform_run(void *shared, int64_t task, int thread) {
  const axis_job *job = shared;
  const int64_t count = job->lines.count, line_bytes = job->lines.length * job->entry_bytes;
  const int64_t whole = count * line_bytes,
                bytes = skf_min(whole, job->slabs * line_bytes - task * whole);
  const char *from = job->from + task * whole;
  char *to = job->to + task * whole, *in = job->tiles + thread * job->thread_bytes;
  char *out = in + job->tile_bytes;
  bool direct = bytes == whole && job->fftw->is_aligned(to, job->lines.single);
  if (bytes < whole || from == to || !job->fftw->is_aligned(from, job->lines.single)) {
    from = memcpy(in, from, bytes);
    memset(in + bytes, 0, whole - bytes);
  }
  skf_run_lines(job->plan, from, direct ? to : out, out + job->tile_bytes);
  if (!direct) memcpy(to, out, bytes);
}

/* Between `count` interleaved lines and a tile. A constant `bytes` makes each copy one move. */
static inline __attribute__((always_inline)) void
move_lines(const axis_job *job, char *lines, char *tile, int64_t count, bool back, int64_t bytes) {
  const int64_t length = job->lines.length, pitch = job->lines.pitch * bytes;
  const int64_t stride = job->step * bytes;
  for (int64_t at = 0; at < length; at++, lines += stride, tile += bytes) {
    for (int64_t k = 0; at + ROWS_AHEAD < length && k <= TILE_BYTES; k += CACHE_LINE)
      __builtin_prefetch(lines + ROWS_AHEAD * stride + k);
    for (int64_t k = 0; k < count; k++)
      memcpy(back ? lines + k * bytes : tile + k * pitch,
             back ? tile + k * pitch : lines + k * bytes, bytes);
  }
}

static inline __attribute__((always_inline)) void move_tile(const axis_job *job, char *lines,
                                                            char *tile, int64_t count, bool back) {
  const int64_t narrow = 2 * sizeof(float), wide = 2 * sizeof(double);
  if (count * job->entry_bytes == TILE_BYTES && job->lines.single)
    move_lines(job, lines, tile, TILE_BYTES / narrow, back, narrow);
  else if (count * job->entry_bytes == TILE_BYTES)
    move_lines(job, lines, tile, TILE_BYTES / wide, back, wide);
  else if (job->lines.single)
    move_lines(job, lines, tile, count, back, narrow);
  else
    move_lines(job, lines, tile, count, back, wide);
}

static void transform_tile(void *shared, int64_t task, int thread) {
  const axis_job *job = shared;
  const skf_line_transform lines = job->lines;
  const int64_t bytes = job->entry_bytes, across = skf_ceil_div(job->step, lines.count);
  const int64_t first = task % across * lines.count,
                count = skf_min(lines.count, job->step - first);
  const int64_t slab = task / across * lines.length * job->step * bytes,
                pitch = lines.pitch * bytes;
  char *in = job->tiles + thread * job->thread_bytes, *out = in + job->tile_bytes;
  move_tile(job, (char *)job->from + slab + first * bytes, in, count, false);
  memset(in + count * pitch, 0, (lines.count - count) * pitch);
  skf_run_lines(job->plan, in, out, out + job->tile_bytes);
  if (!job->turning) move_tile(job, job->to + slab + first * bytes, out, count, true);
  for (int64_t k = 0; job->turning && k < count; k++)
    skf_turn_line(job->plan, first + k, out + k * pitch,
                  job->to + slab + (first + k) * lines.length * bytes);
}

/* Tiles are about equally full. Their lines are an odd number of cache lines apart. */
static skf_status transform_axis(skf_device_state *state, axis_job job) {
  const int64_t length = job.lines.length, in_cache_line = CACHE_LINE / job.entry_bytes;
  const bool strided = job.step > 1;
  const int64_t together = strided ? job.step : job.slabs;
  const int64_t most = strided ? TILE_BYTES / job.entry_bytes : skf_ceil_div(RUN_ENTRIES, length);
  const int64_t tiles = skf_ceil_div(together, most), tasks = strided ? job.slabs * tiles : tiles;
  job.lines.count = skf_ceil_div(together, tiles);
  job.lines.pitch = strided ? (skf_ceil_div(length, in_cache_line) | 1) * in_cache_line : length;
  job.fftw = state->fftw;
  job.tile_bytes = skf_round_up(job.lines.count * job.lines.pitch * job.entry_bytes, CACHE_LINE);
  const int64_t room_bytes = skf_line_room_bytes(job.lines);
  job.thread_bytes = 2 * job.tile_bytes + room_bytes;
  int64_t work = room_bytes ? CONVOLVED_WORK : ENTRY_WORK;
  int64_t threads = skf_min(skf_threads_for(job.slabs * length * job.step * work), tasks);
  skf_mark mark = skf_cpu_mark(state);
  SKF_TRY(skf_cpu_scratch(state, threads * job.thread_bytes, &job.tiles));
  SKF_TRY(
      skf_plan_lines(state, job.lines, job.turning ? length * job.step : 0, job.tiles, &job.plan));
  skf_run_bands(strided ? transform_tile : transform_run, &job, tasks, threads);
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}

/* A long line is a grid of its two nearest factors: the columns are transformed and turned, and
 * then the rows. Writing the former as rows leaves the result in order. */
static skf_status transform_any_axis(skf_device_state *state, axis_job job) {
  const int64_t length = job.lines.length;
  const int64_t padded = job.step == 1 && length > RUN_ENTRIES ? skf_padded_length(length) : 0;
  if (job.step > 1 || skf_max(length, 2 * padded) * job.entry_bytes < LONG_BYTES)
    return transform_axis(state, job);
  int64_t part = (int64_t)sqrt((double)length);
  while (length % part) part--;
  if (part == 1) return transform_axis(state, job);
  skf_mark mark = skf_cpu_mark(state);
  axis_job columns = job, rows = job;
  if (job.from == job.to)
    SKF_TRY(skf_cpu_scratch(state, job.slabs * length * job.entry_bytes, &columns.to));
  columns.turning = true;
  columns.lines.length = rows.step = length / part;
  columns.step = rows.lines.length = part;
  rows.from = columns.to;
  SKF_TRY(transform_axis(state, columns));
  SKF_TRY(transform_axis(state, rows));
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}

skf_status skf_cpu_fourier(skf_device_state *state, skf_grid grid, bool adjoint, skf_matrix from,
                           skf_matrix to) {
  for (int axis = SKF_AXES - 1; axis >= 0 && to.cols; axis--) {
    int64_t length = grid.lengths[axis], step = skf_grid_step(grid, axis);
    if (length == 1) continue;
    axis_job job = {.lines = {length, .single = skf_is_single(to.dtype), .adjoint = adjoint},
                    .from = from.data,
                    .to = to.data,
                    .entry_bytes = skf_entry_bytes(to.dtype),
                    .step = step,
                    .slabs = to.rows / (length * step) * to.cols};
    SKF_TRY(transform_any_axis(state, job));
    from = to;
  }
  return from.data == to.data ? SKF_OK : skf_cpu_copy(state, from, to);
}
