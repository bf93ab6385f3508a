/* Finds room for the tables, and launches the bases' kernels. */
#include "cuda/basis/basis.cuh"

#include "cuda/basis/basis.h"

namespace skf {
namespace {

struct Shape {
  dim3 grid;
  int threads;
  size_t shared_bytes;
  double *spill; /* the tables, if they are not in shared memory */
};

/* With few points, the groups are divided into up to `most_parts`, so that the GPU is full. */
skf_status find_shape(skf_device_state *state, const skf_basis_program *program, int64_t points,
                      int64_t most_parts, Shape *shape) {
  const int64_t most_spilled = 32 << 20, resident_threads = 512;
  int64_t column_bytes = program->entries * (int64_t)sizeof(double);
  int threads = BASIS_THREADS;
  while (threads > WARP && 2 * threads * column_bytes > (int64_t)state->shared_limit) threads /= 2;
  int64_t table_bytes = threads * column_bytes;
  int64_t blocks = skf_min(skf_ceil_div(points, threads), 64 * (int64_t)state->processors);
  int64_t parts = skf_ceil_div(2 * resident_threads * state->processors, blocks * threads);
  parts = skf_max(skf_min(parts, most_parts), 1);
  *shape = {dim3((unsigned)blocks, (unsigned)parts), threads, (size_t)table_bytes, nullptr};
  if (table_bytes <= (int64_t)state->shared_limit) return SKF_OK;
  blocks = skf_max(skf_min(blocks, most_spilled / table_bytes), 1);
  *shape = {dim3((unsigned)blocks), threads, 0, nullptr};
  return scratch(state, blocks * threads * program->entries, &shape->spill);
}

skf_status evaluate(skf_device_state *state, const skf_basis_program *program, skf_matrix points,
                    const double *factors, bool add, skf_matrix to) {
  ScratchScope scope(state);
  Shape shape;
  /* Each part fills the table again, which should stay the smaller cost. */
  int64_t most_parts = skf_min(program->terms / (2 * program->entries), program->groups);
  SKF_TRY(find_shape(state, program, points.rows, most_parts, &shape));
  return launch(state, shape.spill ? evaluate_terms<true> : evaluate_terms<false>, shape.grid,
                shape.threads, shape.shared_bytes, *program, points, factors, add, to, shape.spill);
}

skf_status combine(skf_device_state *state, const skf_basis_program *program, skf_matrix points,
                   skf_matrix coefficients, bool squared, skf_real_columns to) {
  ScratchScope scope(state);
  Shape shape;
  SKF_TRY(find_shape(state, program, points.rows, 1, &shape));
  return launch(state, shape.spill ? combine_terms<true> : combine_terms<false>, shape.grid,
                shape.threads, shape.shared_bytes, *program, points, coefficients, squared, to,
                shape.spill);
}

skf_status store(skf_device_state *state, skf_matrix from, skf_real_columns to) {
  const int threads = 256;
  unsigned grid = striding_grid(state, from.rows * from.cols, threads);
  return launch(state, store_columns, grid, threads, 0, from, to);
}

skf_status draw_points(skf_device_state *state, const skf_point_job *job, skf_matrix points) {
  unsigned grid = striding_grid(state, points.rows, BASIS_THREADS);
  return launch(state, draw_rows, grid, BASIS_THREADS, 0, *job, points);
}

} // namespace

const skf_basis_ops basis_ops = {evaluate, combine, store, draw_points};

} // namespace skf
