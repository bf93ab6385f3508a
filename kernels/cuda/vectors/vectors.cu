#include "cuda/vectors/vectors.h"

#include "cuda/vectors/moves.cuh"
#include "cuda/vectors/sums.cuh"

namespace skf {
namespace {

/* Launches a kernel over the pieces of x's columns, and joins their results if those are wanted. */
template <class Kernel, class... Arguments>
skf_status reduce(skf_device_state *state, Kernel kernel, skf_matrix x, bool greatest,
                  double *results, const Arguments &...arguments) {
  constexpr int64_t SHORTEST = 4 * BLOCK_THREADS, MOST_PIECES = 2048;
  ScratchScope scope(state);
  int64_t height = x.rows * skf_parts(x.dtype);
  int64_t length = skf_round_up(skf_max(skf_ceil_div(height, MOST_PIECES), 1), SHORTEST);
  int64_t count = skf_max(skf_ceil_div(height, length), 1);
  ColumnPieces pieces = {height, x.cols, length, count, nullptr, greatest};
  pieces.partial = results;
  if (results && count > 1) SKF_TRY(scratch(state, count * x.cols, &pieces.partial));
  int threads = height > BLOCK_THREADS ? BLOCK_THREADS : WARP;
  SKF_TRY(launch(state, kernel, striding_grid(state, count * x.cols, 1), threads, 0, pieces,
                 arguments...));
  if (pieces.partial == results) return SKF_OK;
  return launch(state, join_pieces, striding_grid(state, x.cols, 1), WARP, 0, pieces, results);
}

skf_status combine(skf_device_state *state, const skf_sum *sum, skf_matrix to, double *squares) {
  int terms = 0;
  while (terms < SKF_MOST_TERMS && sum->terms[terms].x.data) terms++;
  return reduce(state, SKF_FOR_PRECISION(combine_terms, to.dtype), to, false, squares, *sum, terms,
                to);
}

skf_status dots(skf_device_state *state, skf_matrix x, skf_matrix y, double *real,
                double *imaginary) {
  auto kernel = SKF_FOR_PRECISION(inner_products, x.dtype);
  SKF_TRY(reduce(state, kernel, x, false, real, x, y, false));
  if (!imaginary) return SKF_OK;
  if (!skf_is_complex(x.dtype)) x.rows = 0;
  return reduce(state, kernel, x, false, imaginary, x, y, true);
}

skf_status find_maxima(skf_device_state *state, skf_matrix x, double *maxima) {
  return reduce(state, SKF_FOR_PRECISION(largest_parts, x.dtype), x, true, maxima, x);
}

skf_status spread(skf_device_state *state, skf_matrix diagonals, skf_matrix one, skf_matrix many) {
  return launch_entries(state, SKF_FOR_DTYPE(spread_entries, one.dtype), one.rows, one.cols,
                        diagonals, one, many);
}

skf_status merge(skf_device_state *state, skf_matrix diagonals, skf_matrix many, skf_matrix one) {
  return launch_entries(state, SKF_FOR_DTYPE(merge_entries, one.dtype), one.rows, one.cols,
                        diagonals, many, one);
}

skf_status gather_rows(skf_device_state *state, skf_picking picking, skf_matrix from,
                       skf_matrix to) {
  return launch_entries(state, SKF_FOR_DTYPE(gather_entries, to.dtype), to.rows, to.cols, picking,
                        from, to);
}

skf_status scatter_rows(skf_device_state *state, skf_picking picking, skf_matrix from,
                        skf_matrix to) {
  const skf_sum nothing = {};
  if (!picking.firsts) picking.distinct = from.rows;
  if (picking.distinct < to.rows) SKF_TRY(combine(state, &nothing, to, nullptr));
  return launch_entries(state, SKF_FOR_DTYPE(scatter_entries, to.dtype), picking.distinct, to.cols,
                        picking, from, to);
}

skf_status convert(skf_device_state *state, skf_matrix from, bool conjugated, skf_matrix to) {
  if (to.layout == SKF_ROW_MAJOR ? to.cols > 1 : to.rows == 1) {
    from = skf_transposed(from);
    to = skf_transposed(to);
  }
  return launch_entries(state, convert_entries, to.rows, to.cols, from, conjugated, to);
}

} // namespace

const skf_vector_ops vector_ops = {combine,     dots,         find_maxima, spread,         merge,
                                   gather_rows, scatter_rows, convert,     multiply_blocks};

} // namespace skf
