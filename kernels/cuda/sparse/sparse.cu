#include "cuda/sparse/sparse.h"

#include "cuda/sparse/products.cuh"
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

constexpr skf_sparse_ops make_table() {
  skf_sparse_ops table = {};
  table.examine = examine;
  table.multiply = multiply_sparse;
  return table;
}

} // namespace

const skf_sparse_ops sparse_ops = make_table();

} // namespace skf
