#include "cuda/sparse/sparse.h"

#include "cuda/operations.h"
#include "cuda/sparse/rows.cuh"
#include "cuda/transfer.h"

namespace skf {
namespace {

/* Copies whole words of eight bytes, between any two memories. */
skf_status copy_words(skf_device_state *state, const void *from, skf_memory source, int64_t bytes,
                      void *to, skf_memory target) {
  int64_t words = bytes / (int64_t)sizeof(double);
  return copy(state, dense_view(from, words, 1, SKF_FLOAT64, source),
              dense_view(to, words, 1, SKF_FLOAT64, target));
}

unsigned grid_for(const skf_device_state *state, int64_t threads) {
  return striding_grid(state, threads, SPARSE_THREADS);
}

/* The lanes that share a row, so that each has two to four entries of a typical one. */
int team_for(int64_t entries, int64_t rows) {
  int team = 1;
  while (team < WARP && 4 * team * rows <= entries) team *= 2;
  return team;
}

skf_status examine(skf_device_state *state, const skf_csr *a, skf_structure *found) {
  ScratchScope scope(state);
  skf_structure *total;
  *found = skf_blank_structure();
  SKF_TRY(scratch(state, 1, &total));
  SKF_TRY(copy_words(state, found, SKF_HOST, sizeof *found, total, SKF_DEVICE));
  SKF_TRY(launch(state, examine_indices, grid_for(state, skf_max(a->entries, a->rows + 1)),
                 SPARSE_THREADS, 0, *a, total));
  return copy_words(state, total, SKF_DEVICE, sizeof *found, found, SKF_HOST);
}

skf_status multiply_sparse(skf_device_state *state, const skf_sparse_product *product) {
  const skf_csr &a = product->a;
  ScratchScope scope(state);
  double *partial = nullptr;
  if (product->longest > PIECE) {
    int64_t pieces = skf_ceil_div(a.entries, PIECE);
    SKF_TRY(scratch(state, 4 * pieces * skf_product_vectors(product), &partial));
    SKF_TRY(launch(state, sum_pieces, grid_for(state, pieces * WARP), SPARSE_THREADS, 0, *product,
                   partial));
  }
  int team = team_for(a.entries, a.rows);
  return launch(state, multiply_rows, grid_for(state, a.rows * team), SPARSE_THREADS, 0, *product,
                team, partial);
}

skf_status clear(skf_device_state *state, void *data, int64_t bytes) {
  SKF_CUDA_TRY(cudaMemsetAsync(data, 0, bytes, state->stream));
  return SKF_OK;
}

skf_status expand(skf_device_state *state, const skf_csr *a, int64_t first, skf_matrix to) {
  int team = team_for(a->entries, a->rows);
  SKF_TRY(clear(state, to.data, to.rows * to.cols * skf_entry_bytes(to.dtype)));
  return launch(state, expand_rows, grid_for(state, to.rows * team), SPARSE_THREADS, 0, *a, team,
                first, to);
}

/* Zeros, in as many copies as stay in the L2 cache, where atomics are carried out. */
template <class T>
skf_status open_copies(skf_device_state *state, int64_t count, unsigned grid, int64_t budget,
                       Copies<T> *opened) {
  const int64_t cached_bytes = 16 << 20, most = 128;
  int64_t bytes = count * (int64_t)sizeof(T), fitting = skf_min(budget, cached_bytes) / bytes;
  *opened = {nullptr, skf_max(skf_min(fitting, skf_min(grid, most)), 1), count};
  SKF_TRY(scratch(state, opened->copies * count, &opened->data));
  return clear(state, opened->data, opened->copies * bytes);
}

skf_status survey(skf_device_state *state, const skf_sparse_rows *rows, double *maxima,
                  skf_findings *found) {
  const int64_t budget = 1 << 20;
  ScratchScope scope(state);
  int team = team_for(rows->a.entries, rows->a.rows);
  unsigned grid = grid_for(state, rows->a.rows * team);
  Copies<double> largest;
  skf_findings *total;
  *found = {INT64_MAX, 0, 0};
  SKF_TRY(open_copies(state, skf_width(&rows->dense), grid, budget, &largest));
  SKF_TRY(scratch(state, 1, &total));
  SKF_TRY(copy_words(state, found, SKF_HOST, sizeof *found, total, SKF_DEVICE));
  SKF_TRY(launch(state, survey_rows, grid, SPARSE_THREADS, 0, *rows, team, largest, total));
  Outputs outputs(state);
  SKF_TRY(outputs.add(maxima, largest.count, &maxima));
  SKF_TRY(launch(state, merge_maxima, grid_for(state, largest.count), SPARSE_THREADS, 0, largest,
                 maxima));
  SKF_TRY(outputs.deliver());
  SKF_TRY(copy_words(state, total, SKF_DEVICE, sizeof *found, found, SKF_HOST));
  if (found->bad_row == INT64_MAX) found->bad_row = -1;
  return SKF_OK;
}

skf_status gram(skf_device_state *state, const skf_sparse_rows *rows, const double *units,
                int64_t budget, skf_cell *cells) {
  ScratchScope scope(state);
  int team = team_for(rows->a.entries, rows->a.rows);
  unsigned grid = grid_for(state, rows->a.rows * team);
  Copies<skf_cell> sums;
  SKF_TRY(on_device(state, units, skf_width(&rows->dense), &units));
  SKF_TRY(open_copies(state, skf_cell_count(rows), grid, budget, &sums));
  SKF_TRY(launch(state, sum_gram, grid, SPARSE_THREADS, 0, *rows, team, units, sums));
  SKF_TRY(launch(state, merge_cells, grid_for(state, sums.count), SPARSE_THREADS, 0, sums));
  return copy_words(state, sums.data, SKF_DEVICE, sums.count * (int64_t)sizeof *cells, cells,
                    SKF_HOST);
}

skf_status square_sparse_rows(skf_device_state *state, const skf_sparse_rows *rows,
                              const double *scale, const skf_real_basis *basis, double *squares) {
  ScratchScope scope(state);
  SKF_TRY(on_device(state, scale, skf_width(&rows->dense), &scale));
  return launch(state, square_rows, grid_for(state, rows->a.rows), SPARSE_THREADS, 0, *rows, scale,
                *basis, squares);
}

/* A short sketch has too few rows to fill the GPU, so several are summed and then added. */
skf_status add_signs(skf_device_state *state, skf_sparse_sign sketch, const skf_sparse_rows *rows,
                     const double *scale, skf_matrix to) {
  const int64_t threads_for_each_processor = 1024;
  ScratchScope scope(state);
  SKF_TRY(on_device(state, scale, to.cols, &scale));
  int64_t threads = sketch.bands * (sketch.run + 1LL);
  int64_t bytes = to.rows * to.cols * skf_entry_bytes(to.dtype);
  int64_t groups = skf_ceil_div(rows->a.rows, (int64_t)sketch.run * SKF_SIGNS_IN_A_DRAW);
  int64_t wanted = skf_min(groups, threads_for_each_processor * state->processors / threads);
  int64_t shares = skf_max(skf_min(wanted, sketch.budget / bytes), 1);
  skf_matrix sums = to;
  if (shares > 1) {
    SKF_TRY(scratch_matrix(state, to.rows, shares * to.cols, to.dtype, &sums));
    SKF_TRY(clear(state, sums.data, shares * bytes));
  }
  SKF_TRY(launch(state, sketch_rows, grid_for(state, shares * threads), SPARSE_THREADS, 0, sketch,
                 *rows, scale, shares, sums));
  for (int64_t share = 0; shares > 1 && share < shares; share++)
    SKF_TRY(add(state, 1, skf_col_range(sums, share * to.cols, to.cols), to));
  return SKF_OK;
}

skf_status add_sparse_picks(skf_device_state *state, skf_picks picks, const skf_sparse_rows *rows,
                            const double *scale, skf_matrix to) {
  ScratchScope scope(state);
  SKF_TRY(on_device(state, scale, to.cols, &scale));
  return launch(state, pick_rows, grid_for(state, picks.count), SPARSE_THREADS, 0, picks, *rows,
                scale, to);
}

constexpr skf_sparse_ops make_table() {
  skf_sparse_ops table = {};
  table.examine = examine;
  table.multiply = multiply_sparse;
  table.expand = expand;
  table.gram = gram;
  table.inspect = survey;
  table.row_squares = square_sparse_rows;
  table.sparse_sketch = add_signs;
  table.add_picks = add_sparse_picks;
  return table;
}

} // namespace

const skf_sparse_ops sparse_ops = make_table();

} // namespace skf
