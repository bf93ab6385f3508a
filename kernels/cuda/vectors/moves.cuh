/* The vector steps that work an entry at a time. */
#ifndef SKF_CUDA_VECTOR_MOVES_CUH
#define SKF_CUDA_VECTOR_MOVES_CUH

#include "common/vectors.h"
#include "cuda/vectors/blocks.cuh"

namespace skf {
namespace {

template <class Number>
__global__ void spread_entries(skf_matrix diagonals, skf_matrix one, skf_matrix many) {
  for_entries(one.rows, one.cols, [&](int64_t row, int64_t col) {
    Number value = entry<Number>(one, row, col);
    for (int64_t c = 0; c < diagonals.cols; c++)
      entry<Number>(many, c * one.rows + row, col) = entry<Number>(diagonals, row, c) * value;
  });
}

template <class Number>
__global__ void merge_entries(skf_matrix diagonals, skf_matrix many, skf_matrix one) {
  for_entries(one.rows, one.cols, [&](int64_t row, int64_t col) {
    Number sum = {};
    for (int64_t c = 0; c < diagonals.cols; c++)
      sum += conjugate(entry<Number>(diagonals, row, c)) *
             entry<Number>(many, c * one.rows + row, col);
    entry<Number>(one, row, col) = sum;
  });
}

template <class Number>
__global__ void gather_entries(skf_picking picking, skf_matrix from, skf_matrix to) {
  const auto *factors = static_cast<const Number *>(picking.factors);
  for_entries(to.rows, to.cols, [&](int64_t row, int64_t col) {
    Number value = entry<Number>(from, picking.indices[row], col);
    entry<Number>(to, row, col) = factors ? factors[row] * value : value;
  });
}

/* One thread sums all the rows that share an index. */
template <class Number>
__global__ void scatter_entries(skf_picking picking, skf_matrix from, skf_matrix to) {
  const auto *factors = static_cast<const Number *>(picking.factors);
  for_entries(picking.distinct, to.cols, [&](int64_t k, int64_t col) {
    int64_t first = picking.firsts ? picking.firsts[k] : k;
    Number sum = {};
    for (int64_t i = first; i >= 0; i = picking.next ? picking.next[i] : -1) {
      Number value = entry<Number>(from, i, col);
      sum += factors ? conjugate(factors[i]) * value : value;
    }
    entry<Number>(to, picking.indices[first], col) = sum;
  });
}

__global__ void convert_entries(skf_matrix from, bool conjugated, skf_matrix to) {
  for_entries(to.rows, to.cols,
              [&](int64_t row, int64_t col) { skf_convert_entry(from, conjugated, to, row, col); });
}

} // namespace
} // namespace skf
#endif
