/* Shares the tiles of one block among threads. With few sums, threads take chunks of rows and keep
 * sums of their own; with many, they share the tiles and divide the sums. Either way the order of
 * additions, and so the result, does not depend on the number of threads. */
#include <string.h>

#include "cpu/tasks.h"
#include "cpu/tile_steps.h"

typedef struct {
  skf_tiling tiling;
  int64_t squares_across;        /* the Gram matrix */
  char *tile_room, *thread_room; /* arrays of skf_row_tiles, and of workspaces */
  int64_t first_tile, end_tile;  /* those in hand */
  int64_t chunk_tiles;
  double *sums; /* one set for each chunk in hand */
} block_job;

static skf_status take_room(skf_device_state *state, block_job *job, int64_t tiles,
                            int64_t threads) {
  SKF_TRY(skf_cpu_scratch(state, tiles * job->tiling.tiles_bytes, &job->tile_room));
  return skf_cpu_scratch(state, threads * job->tiling.workspace_bytes, &job->thread_room);
}

static skf_row_tiles *tiles_at(const block_job *job, int64_t place) {
  return (skf_row_tiles *)(job->tile_room + place * job->tiling.tiles_bytes);
}

static skf_workspace workspace_of(const block_job *job, int thread) {
  return skf_open_workspace(&job->tiling, job->thread_room + thread * job->tiling.workspace_bytes);
}

/* Counts tiles into the recent sums, and empties those before their chains grow long. */
static void note_recent(skf_cpu_pass *pass, int64_t tiles) {
  pass->recent_tiles += tiles;
  if (pass->recent_tiles < SKF_TILES_IN_A_SUM) return;
  skf_absorb_sums(pass, pass->recent, 1);
  pass->recent_tiles = 0;
}

/* ---- Few sums. */

static void add_chunk(void *shared, int64_t index, int thread) {
  const block_job *job = shared;
  const skf_tiling *tiling = &job->tiling;
  skf_workspace own = workspace_of(job, thread);
  skf_row_tiles *tiles = tiles_at(job, thread);
  double *sums = job->sums + index * tiling->pass->sum_count;
  int64_t first = job->first_tile + index * job->chunk_tiles, used_rows = 0;
  int64_t end = skf_min(first + job->chunk_tiles, job->end_tile);
  for (int64_t tile = first; tile < end; tile++) {
    for (int64_t panel = 0; panel < tiling->panels; panel++) {
      if (panel + 1 < tiling->panels)
        skf_expect(tiling, tile, panel + 1, false, tiling->panel_work, &own);
      else if (tile + 1 < end)
        skf_expect(tiling, tile + 1, 0, true, tiling->tile_work - panel * tiling->panel_work, &own);
      if (panel == 0) used_rows += skf_make_tiles(tiling, tile, tiles, &own);
      skf_add_panel(tiling, tiles, panel, &own, sums);
    }
    for (int64_t row = 0; row < job->squares_across; row++)
      for (int64_t col = row; col < job->squares_across; col++)
        skf_add_gram(tiling, tiles, row, col, &own, sums);
  }
  __atomic_fetch_add(&tiling->pass->used_rows, used_rows, __ATOMIC_RELAXED);
}

static skf_status add_by_chunks(skf_device_state *state, block_job *job, int64_t threads) {
  enum { CHUNKS_WANTED = 64, ROOM_FOR_SETS = 4 << 20 };
  const skf_tiling *tiling = &job->tiling;
  skf_cpu_pass *pass = tiling->pass;
  int64_t fewest = skf_max(SKF_THREAD_WORK / tiling->tile_work, tiling->count < 16 ? 1 : 2);
  job->chunk_tiles = skf_min(skf_max(tiling->count / CHUNKS_WANTED, fewest), SKF_TILES_IN_A_SUM);
  int64_t chunks = skf_ceil_div(tiling->count, job->chunk_tiles);
  int64_t budget = pass->request.budget, set_bytes = pass->sum_count * (int64_t)sizeof(double);
  int64_t thread_bytes = tiling->tiles_bytes + tiling->workspace_bytes;
  threads = skf_max(skf_min(skf_min(threads, chunks), budget / (thread_bytes + set_bytes)), 1);
  SKF_TRY(take_room(state, job, threads, threads));
  if (chunks == 1) {
    job->end_tile = tiling->count;
    job->sums = pass->recent;
    add_chunk(job, 0, 0);
    note_recent(pass, tiling->count);
    return SKF_OK;
  }

  /* Several sets for each thread let a slow one fall behind without holding up the others. */
  int64_t each = skf_min(budget - threads * thread_bytes, ROOM_FOR_SETS) / (threads * set_bytes);
  each = threads == 1 ? 1 : skf_min(skf_max(each, 1), CHUNKS_WANTED);
  int64_t sets = skf_min(threads * each, chunks);
  SKF_TRY(skf_cpu_scratch(state, sets * set_bytes, &job->sums));
  memset(job->sums, 0, sets * set_bytes);
  for (; chunks > 0; chunks -= sets) {
    SKF_TRY(skf_cpu_poll(state));
    sets = skf_min(sets, chunks);
    job->first_tile = job->end_tile;
    job->end_tile = skf_min(job->first_tile + sets * job->chunk_tiles, tiling->count);
    skf_run_tasks(add_chunk, job, sets, threads);
    skf_absorb_sums(pass, job->sums, sets);
  }
  return SKF_OK;
}

/* ---- Many sums. A part of them is a few panels of T, or a square of the Gram matrix. */

enum { PANELS_IN_A_PART = 4 };

static int64_t target_parts(const block_job *job) {
  return skf_ceil_div(job->tiling.panels, PANELS_IN_A_PART);
}

static void make_shared_tiles(void *shared, int64_t index, int thread) {
  const block_job *job = shared;
  skf_workspace own = workspace_of(job, thread);
  int64_t used = skf_make_tiles(&job->tiling, job->first_tile + index, tiles_at(job, index), &own);
  __atomic_fetch_add(&job->tiling.pass->used_rows, used, __ATOMIC_RELAXED);
}

static void add_target_part(const block_job *job, int64_t part, skf_workspace *own) {
  const skf_tiling *tiling = &job->tiling;
  int64_t first = part * PANELS_IN_A_PART, end = skf_min(first + PANELS_IN_A_PART, tiling->panels);
  for (int64_t tile = job->first_tile; tile < job->end_tile; tile++)
    for (int64_t panel = first; panel < end; panel++) {
      if (panel + 1 < end)
        skf_expect(tiling, tile, panel + 1, false, tiling->panel_work, own);
      else if (tile + 1 < job->end_tile && tiling->panel_work)
        skf_expect(tiling, tile + 1, first, false, tiling->panel_work, own);
      skf_add_panel(tiling, tiles_at(job, tile - job->first_tile), panel, own,
                    tiling->pass->recent);
    }
}

static void add_part(void *shared, int64_t index, int thread) {
  const block_job *job = shared;
  skf_workspace own = workspace_of(job, thread);
  if (index < target_parts(job)) {
    add_target_part(job, index, &own);
    return;
  }
  int64_t row = index - target_parts(job), col = 0;
  while (row > col) row -= ++col;
  for (int64_t place = 0; place < job->end_tile - job->first_tile; place++)
    skf_add_gram(&job->tiling, tiles_at(job, place), row, col, &own, job->tiling.pass->recent);
}

static skf_status add_by_parts(skf_device_state *state, block_job *job, int64_t threads) {
  enum { ROOM_FOR_TILES = 1 << 20 }; /* of each thread, unless two tiles need more */
  const skf_tiling *tiling = &job->tiling;
  skf_cpu_pass *pass = tiling->pass;
  int64_t budget = pass->request.budget;
  threads = skf_max(skf_min(threads, budget / 2 / tiling->workspace_bytes), 1);
  int64_t wanted = threads * skf_max(ROOM_FOR_TILES / tiling->tiles_bytes, 2);
  int64_t affordable = (budget - threads * tiling->workspace_bytes) / tiling->tiles_bytes;
  int64_t held = skf_min(skf_min(wanted, skf_max(affordable, 1)), tiling->count);
  held = skf_min(held, SKF_TILES_IN_A_SUM);
  SKF_TRY(take_room(state, job, held, threads));
  int64_t parts = target_parts(job) + job->squares_across * (job->squares_across + 1) / 2;
  while (job->end_tile < tiling->count) {
    SKF_TRY(skf_cpu_poll(state));
    job->first_tile = job->end_tile;
    int64_t count = skf_min(held, tiling->count - job->first_tile);
    count = skf_min(count, SKF_TILES_IN_A_SUM - pass->recent_tiles);
    job->end_tile += count;
    skf_run_tasks(make_shared_tiles, job, count, threads);
    skf_run_tasks(add_part, job, parts, threads);
    note_recent(pass, count);
  }
  return SKF_OK;
}

skf_status skf_cpu_pass_rows(skf_device_state *state, const skf_rows *rows) {
  enum { FEW_SUMS = 110000, FEW_TARGETS = 2048 };
  skf_cpu_pass *pass = state->pass;
  if (!rows->a.rows) return SKF_OK;
  block_job job = {.tiling = skf_plan_tiles(pass, rows),
                   .squares_across = skf_ceil_div(pass->gram_columns, SKF_GRAM_BLOCK)};
  int64_t threads = skf_threads_for(job.tiling.count * job.tiling.tile_work);
  bool few = pass->sum_count <= FEW_SUMS && pass->x.cols <= FEW_TARGETS;
  /* For a few tiles, adding up their sets of sums would be much of the work. */
  few &= job.tiling.count > 2 * job.squares_across || job.squares_across < 4;
  skf_mark mark = skf_cpu_mark(state);
  SKF_TRY(few ? add_by_chunks(state, &job, threads) : add_by_parts(state, &job, threads));
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}
