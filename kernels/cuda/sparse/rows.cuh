/* Reads of sparse rows: their maxima, exact Gram matrix, scores, sketches and dense blocks. A
 * `team` of neighbouring lanes, a power of two, shares a row. */
#ifndef SKF_CUDA_SPARSE_ROWS_CUH
#define SKF_CUDA_SPARSE_ROWS_CUH

#include "common/sparse.h"
#include "cuda/sparse/products.cuh"

namespace skf {
namespace {

/* Blocks take turns among `copies` of an array of atomic sums, so that fewer meet at one place. */
template <class T> struct Copies {
  T *data;
  int64_t copies, count;
  __device__ T *mine() const { return data + blockIdx.x % copies * count; }
};

/* Numbers that are not negative are ordered as their bits are. */
__global__ void survey_rows(skf_sparse_rows rows, int team, Copies<double> maxima,
                            skf_findings *total) {
  int member = threadIdx.x % team, split = skf_is_complex(rows.a.dtype);
  double *largest = maxima.mine();
  int64_t bad_row = INT64_MAX, used_rows = 0;
  for (int64_t i = grid_thread() / team; i < rows.a.rows; i += grid_threads() / team) {
    skf_sparse_row row = skf_open_row(&rows.a, &rows.dense, i);
    if (!(row.root <= DBL_MAX)) bad_row = skf_min(bad_row, i);
    used_rows += !member && row.root != 0;
    for (int64_t at = member; at < row.terms; at += team) {
      skf_row_term term = skf_term_of(&rows.a, &rows.dense, &row, at);
      if (!(fabs(term.value) <= DBL_MAX)) bad_row = skf_min(bad_row, i);
      double size = skf_term_size(term.value, row.root);
      if (size > 0)
        atomicMax(atomic_bits(largest + (term.column >> split)), __double_as_longlong(size));
    }
  }
  if (bad_row < INT64_MAX) atomicMin(atomic(&total->bad_row), bad_row);
  used_rows = warp_sum(used_rows);
  if (threadIdx.x % WARP == 0) atomicAdd(atomic_bits(&total->used_rows), used_rows);
}

__global__ void merge_maxima(Copies<double> maxima, double *merged) {
  for (int64_t j = grid_thread(); j < maxima.count; j += grid_threads()) {
    double largest = 0;
    for (int64_t copy = 0; copy < maxima.copies; copy++)
      largest = fmax(largest, maxima.data[copy * maxima.count + j]);
    merged[j] = largest;
  }
}

/* Whoever makes the low word wrap around carries the one. */
__device__ __forceinline__ void add_product(int64_t first, int64_t second, skf_cell *cell) {
  __int128 product = (__int128)first * second;
  uint64_t low = (uint64_t)product;
  int64_t high = (int64_t)(product >> 64);
  bool carry = low && atomicAdd(atomic_bits(&cell->low), low) + low < low;
  atomicAdd(atomic_bits(&cell->high), high + carry);
  atomicAdd(atomic_bits(&cell->coarse), high >> SKF_COARSE_BITS);
}

__global__ void sum_gram(skf_sparse_rows rows, int team, const double *units,
                         Copies<skf_cell> sums) {
  int member = threadIdx.x % team, split = skf_is_complex(rows.a.dtype);

  skf_cell *cells = sums.mine();
  for (int64_t i = grid_thread() / team; i < rows.a.rows; i += grid_threads() / team) {
    skf_sparse_row row = skf_open_row(&rows.a, &rows.dense, i);
    for (int64_t at = member; at < row.terms; at += team) {
      skf_row_term second = skf_term_of(&rows.a, &rows.dense, &row, at);
      int64_t value = skf_fixed_point(second.value, row.root, units[second.column >> split]);
      if (!value) continue;
      int64_t later = second.column >> split;
      skf_cell *column = cells + (later << split);
      add_product(value, value, column + skf_cell_row(&rows, later));
      for (int64_t before = 0; before < skf_min(at - (at & split), row.unknowns); before++) {
        skf_row_term first = skf_term_of(&rows.a, &rows.dense, &row, before);
        int64_t earlier = first.column >> split, part = (before ^ at) & split;
        int64_t factor = skf_fixed_point(first.value, row.root, units[earlier]);
        add_product(part & before ? -factor : factor, value,
                    column + skf_cell_row(&rows, earlier) + part);
      }
    }
  }
}

/* Into the first copy. */
__global__ void merge_cells(Copies<skf_cell> sums) {
  for (int64_t at = grid_thread(); at < sums.count; at += grid_threads()) {
    skf_cell total = sums.data[at];
    for (int64_t copy = 1; copy < sums.copies; copy++)
      skf_add_cell(sums.data[copy * sums.count + at], &total);
    sums.data[at] = total;
  }
}

/* A whole warp multiplies one row by W. */
__device__ __forceinline__ double square_by_basis(const skf_sparse_rows &rows, int64_t index,
                                                  const double *scale,
                                                  const skf_real_basis &basis) {
  skf_sparse_row row = skf_open_row(&rows.a, &rows.dense, index);
  double square = 0;
  for (int64_t col = threadIdx.x % WARP; col < basis.length; col += WARP) {
    double sum = 0;
    for (int64_t at = 0; at < row.terms; at++) {
      skf_row_term term = skf_scaled_term(&rows, &row, scale, at);
      sum += term.value * basis.w[term.column * basis.length + col];
    }
    square += sum * sum;
  }
  return warp_sum(square);
}

/* Each lane tries a row alone, and the warp then takes in turn those that need W itself. */
__global__ void square_rows(skf_sparse_rows rows, const double *scale, skf_real_basis basis,
                            double *squares) {
  int lane = threadIdx.x % WARP;
  for (int64_t i = grid_thread(); i - lane < rows.a.rows; i += grid_threads()) {
    double square = 0;
    bool done = i >= rows.a.rows;
    if (!done) {
      skf_sparse_row row = skf_open_row(&rows.a, &rows.dense, i);
      done = skf_try_row_square(&rows, &row, scale, nullptr, &basis, &square);
    }
    for (unsigned left = __ballot_sync(ALL_LANES, !done); left; left &= left - 1) {
      int owner = __ffs((int)left) - 1;
      double shared = square_by_basis(rows, i - lane + owner, scale, basis);
      if (lane == owner) square = shared;
    }
    if (i < rows.a.rows) squares[i] = square;
  }
}

/* A thread owns a row of the sketch, in one of the `shares` matrices side by side in `to`. Those
 * take turns at the groups of runs that have one draw of signs. */
__global__ void sketch_rows(skf_sparse_sign sketch, skf_sparse_rows rows, const double *scale,
                            int64_t shares, skf_matrix to) {
  int64_t first_run = skf_first_run(sketch, &rows.dense),
          end_run = skf_end_run(sketch, &rows.dense);
  int64_t width = skf_width(&rows.dense), pitch = sketch.run + 1LL;
  double size = 1 / sqrt((double)sketch.bands);
  for (int64_t slot = grid_thread(); slot < shares * sketch.bands * pitch; slot += grid_threads()) {
    int32_t place = (int32_t)(slot % pitch), band = (int32_t)(slot / pitch % sketch.bands);
    int64_t share = slot / pitch / sketch.bands;
    if (place >= skf_band_length(sketch, band)) continue;
    skf_matrix mine = skf_col_range(to, share * width, width);
    for (int64_t group = first_run / SKF_SIGNS_IN_A_DRAW + share;
         group * SKF_SIGNS_IN_A_DRAW < end_run; group += shares) {
      uint4 words =
          random_words(sketch.seed, group, skf_band_start(sketch, band) + place, SKF_PURPOSE_SIGNS);
      const uint32_t signs[4] = {words.x, words.y, words.z, words.w};
      for (int64_t run = skf_max(group * SKF_SIGNS_IN_A_DRAW, first_run);
           run < skf_min((group + 1) * SKF_SIGNS_IN_A_DRAW, end_run); run++) {
        uint32_t word = random_words(sketch.seed, run, band, SKF_PURPOSE_SHIFTS).x;
        skf_add_signed_row(&rows, sketch, band, place, run, skf_band_shift(sketch, band, word),
                           signs, scale, size, mine);
      }
    }
  }
}

__global__ void pick_rows(skf_picks picks, skf_sparse_rows rows, const double *scale,
                          skf_matrix to) {
  for (int64_t pick = grid_thread(); pick < picks.count; pick += grid_threads())
    skf_add_sparse_pick(&rows, picks, pick, scale, to);
}

__global__ void expand_rows(skf_csr a, int team, int64_t first, skf_matrix to) {
  for (int64_t row = grid_thread() / team; row < to.rows; row += grid_threads() / team)
    for (int64_t entry = skf_row_start(&a, first + row) + threadIdx.x % team;
         entry < skf_row_start(&a, first + row + 1); entry += team)
      skf_expand_entry(&a, entry, to, row);
}

} // namespace
} // namespace skf
#endif
