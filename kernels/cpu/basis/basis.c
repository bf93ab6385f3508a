/* Shares tiles of points among threads. */
#include "cpu/basis/basis.h"

#include "cpu/state.h"
#include "cpu/tasks.h"

enum { TILES_IN_A_TASK = 2 };

typedef struct tiled_job {
  void (*run)(const struct tiled_job *job, int64_t first, skf_matrix points, double *table);
  const skf_basis_leaves *leaves;
  skf_matrix points;
  double *tables;
  int64_t table_size;

  const skf_basis_program *program;
  const skf_point_job *draws;
  const double *factors;
  bool add, squared;
  skf_matrix matrix;
  skf_real_columns columns;
} tiled_job;

static const skf_basis_leaves *leaves_for(const skf_device_state *state) {
#ifdef SKF_X86_LEAVES
  if (state->leaves == &skf_avx512_leaves) return &skf_avx512_basis;
  if (state->leaves == &skf_avx2_leaves) return &skf_avx2_basis;
#endif
  (void)state;
  return &skf_portable_basis;
}

static void run_task(void *shared, int64_t index, int thread) {
  const tiled_job *job = shared;
  int64_t tile = job->leaves->tile, start = index * TILES_IN_A_TASK * tile;
  int64_t end = skf_min(start + TILES_IN_A_TASK * tile, job->points.rows);
  for (int64_t first = start; first < end; first += tile)
    job->run(job, first, skf_row_range(job->points, first, skf_min(tile, end - first)),
             job->tables + thread * job->table_size);
}

static skf_status run_tiles(skf_device_state *state, tiled_job job, int64_t table_rows,
                            int64_t work_for_a_point) {
  skf_mark mark = skf_cpu_mark(state);
  job.leaves = leaves_for(state);
  job.table_size = table_rows * job.leaves->tile;
  int64_t tasks = skf_ceil_div(job.points.rows, TILES_IN_A_TASK * job.leaves->tile);
  int64_t threads = skf_min(skf_threads_for(job.points.rows * work_for_a_point), tasks);
  SKF_TRY(skf_cpu_scratch(state, threads * job.table_size * (int64_t)sizeof(double), &job.tables));
  skf_run_tasks(run_task, &job, tasks, threads);
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}

static int64_t program_work(const skf_basis_program *program) {
  int64_t for_a_term = program->waves ? program->inputs + 32 : SKF_WORK_TO_LOAD;
  return for_a_term * program->terms + 16 * (int64_t)program->entries;
}

static void evaluate_tile(const tiled_job *job, int64_t first, skf_matrix points, double *table) {
  job->leaves->evaluate(job->program, points, job->factors ? job->factors + first : NULL, job->add,
                        skf_row_range(job->matrix, first, points.rows), table);
}

static skf_status evaluate(skf_device_state *state, const skf_basis_program *program,
                           skf_matrix points, const double *factors, bool add, skf_matrix to) {
  tiled_job job = {.run = evaluate_tile,
                   .points = points,
                   .program = program,
                   .factors = factors,
                   .add = add,
                   .matrix = to};
  return run_tiles(state, job, program->entries, program_work(program));
}

static void combine_tile(const tiled_job *job, int64_t first, skf_matrix points, double *table) {
  job->leaves->combine(job->program, points, job->matrix, job->squared, job->columns, first, table);
}

static skf_status combine(skf_device_state *state, const skf_basis_program *program,
                          skf_matrix points, skf_matrix coefficients, bool squared,
                          skf_real_columns to) {
  tiled_job job = {.run = combine_tile,
                   .points = points,
                   .program = program,
                   .squared = squared,
                   .matrix = coefficients,
                   .columns = to};
  return run_tiles(state, job, program->entries, coefficients.cols * program_work(program));
}

enum { STORED_ROWS = 64 };

/* A few rows at a time, so that either layout of the outputs stays in the cache. */
static void store_rows(void *shared, int64_t index, int thread) {
  (void)thread;
  const tiled_job *job = shared;
  skf_real_columns to = job->columns;
  int64_t first = index * STORED_ROWS, count = skf_min(STORED_ROWS, job->matrix.rows - first);
  for (int64_t col = 0; col < job->matrix.cols; col++) {
    const double *from = skf_cpu_column(job->matrix, col) + first;
    int64_t place = skf_real_place(to, first, col);
    for (int64_t i = 0; i < count; i++) skf_put_real(to, place + i * to.row_step, from[i]);
  }
}

static skf_status store(skf_device_state *state, skf_matrix from, skf_real_columns to) {
  (void)state;
  skf_run_tasks(store_rows, &(tiled_job){.matrix = from, .columns = to},
                skf_ceil_div(from.rows, STORED_ROWS), skf_threads_for(16 * from.rows * from.cols));
  return SKF_OK;
}

static void draw_tile(const tiled_job *job, int64_t first, skf_matrix points, double *table) {
  job->leaves->draw(job->draws, job->draws->first + first, points, table);
}

static skf_status draw_points(skf_device_state *state, const skf_point_job *draws,
                              skf_matrix points) {
  tiled_job job = {.run = draw_tile, .points = points, .draws = draws};
  return run_tiles(state, job, draws->inputs + 2, 128 * (int64_t)draws->inputs);
}

const skf_basis_ops skf_cpu_bases = {
    .evaluate = evaluate, .combine = combine, .store = store, .draw_points = draw_points};
