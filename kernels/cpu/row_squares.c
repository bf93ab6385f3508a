/* row_squares: threads take runs of tiles, and prefetch each tile while they multiply the last. */
#include <string.h>

#include "cpu/pass.h"
#include "cpu/reader.h"
#include "cpu/tasks.h"

typedef struct {
  skf_reader reader; /* with no rows yet */
  skf_tile factors;
  bool upper;
  skf_tile tile; /* with no data yet; two more columns hold the roots and the sums */
  int64_t task_rows, tile_work, listed_lines;
  char *room; /* for each thread, those columns and a list of lines */
  int64_t room_bytes;
  double *squares;
} squares_job;

static skf_reader reader_from(const squares_job *job, int64_t first, skf_lookahead *ahead) {
  skf_reader reader = job->reader;
  reader.first = first;
  reader.count = skf_min(job->tile.rows, reader.block->a.rows - first);
  reader.ahead = ahead;
  return reader;
}

static void square_tiles(void *shared, int64_t index, int thread) {
  const squares_job *job = shared;
  const skf_rows *block = job->reader.block;
  skf_tile tile = job->tile;
  tile.data = (double *)(job->room + thread * job->room_bytes);
  double *roots = tile.data + tile.cols * tile.ld, *sums = roots + tile.ld;
  skf_lookahead ahead = {.lines = (const char **)(sums + tile.ld)};
  int64_t end = skf_min((index + 1) * job->task_rows, block->a.rows);
  for (int64_t first = index * job->task_rows; first < end; first += job->tile.rows) {
    if (first + job->tile.rows < end) {
      skf_reader next = reader_from(job, first + job->tile.rows, &ahead);
      int64_t lines = skf_list_lines(&next, 0, skf_width(block), ahead.lines, job->listed_lines);
      skf_pace_lookahead(&ahead, lines, job->tile_work);
    }
    skf_reader reader = reader_from(job, first, &ahead);
    tile.rows = skf_reader_rows(&reader);
    skf_read_weights(&reader, roots);
    skf_read_columns(&reader, 0, tile);
    reader.leaves->row_squares(tile, job->factors, job->upper, sums, &ahead);
    memcpy(job->squares + first, sums, reader.count * sizeof *sums);
  }
}

/* Tall enough for long runs of memory, and short enough to stay in the second-level cache. */
static int64_t tile_rows(int64_t columns, int64_t budget) {
  enum { TILE_BYTES = 128 << 10, MOST_ROWS = 1024 };
  int64_t rows = skf_min(TILE_BYTES, budget / 4) / (columns * (int64_t)sizeof(double));
  return skf_max(skf_min(rows, MOST_ROWS) / SKF_STRIP, 1) * SKF_STRIP;
}

skf_status skf_cpu_row_squares(skf_device_state *state, const skf_rows *rows, const double *scale,
                               skf_matrix w, bool upper, int64_t budget, double *squares) {
  enum { LISTED_LINES = 8192, MOST_TILES_IN_A_TASK = 64, TASKS_FOR_A_THREAD = 8 };
  const int64_t line = SKF_LINE / sizeof(double);
  skf_mark mark = skf_cpu_mark(state);
  squares_job job = {.reader = {.leaves = state->leaves, .block = rows, .scale = scale},
                     .upper = upper};
  job.squares = squares;
  SKF_TRY(skf_real_form(state, w, &job.factors));
  int64_t columns = skf_width(rows) * skf_parts(rows->a.dtype), height = tile_rows(columns, budget);
  int64_t products = w.data ? job.factors.cols / (upper ? 2 : 1) : SKF_WORK_TO_LOAD;
  job.tile = (skf_tile){.rows = height, .cols = columns, .ld = height + line};
  job.tile_work = height * columns * (SKF_WORK_TO_LOAD + products);
  job.listed_lines = skf_min((columns + 1) * (height / line + 1), LISTED_LINES);
  job.room_bytes = skf_round_up((columns + 2) * job.tile.ld + job.listed_lines + 1, line) *
                   (int64_t)sizeof(double);

  int64_t tiles = skf_ceil_div(rows->a.rows, height);
  int64_t threads = skf_threads_for(tiles * job.tile_work);
  threads = skf_max(skf_min(skf_min(threads, tiles), budget / job.room_bytes), 1);
  job.task_rows =
      height * skf_min(skf_ceil_div(tiles, threads * TASKS_FOR_A_THREAD), MOST_TILES_IN_A_TASK);
  SKF_TRY(skf_cpu_scratch(state, threads * job.room_bytes, &job.room));
  SKF_TRY(skf_run_long_tasks(state, square_tiles, &job, skf_ceil_div(rows->a.rows, job.task_rows),
                             threads, job.task_rows / height * job.tile_work));
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}
