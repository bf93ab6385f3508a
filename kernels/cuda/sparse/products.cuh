/* The check of a sparse matrix's indices, and its products with dense vectors. */
#ifndef SKF_CUDA_SPARSE_PRODUCTS_CUH
#define SKF_CUDA_SPARSE_PRODUCTS_CUH

#include "common/csr.h"
#include "cuda/wrappers.cuh"

namespace skf {
namespace {

constexpr int SPARSE_THREADS = 256;

/* Integer atomics give the same result in any order. These are the types that CUDA has them for. */
__device__ __forceinline__ long long *atomic(int64_t *place) {
  return reinterpret_cast<long long *>(place);
}
__device__ __forceinline__ unsigned long long *atomic_bits(void *place) {
  return static_cast<unsigned long long *>(place);
}

__global__ void examine_indices(skf_csr a, skf_structure *total) {
  skf_structure found = skf_blank_structure();
  for (int64_t at = grid_thread(); at < a.entries; at += grid_threads())
    skf_examine_entry(&a, at, &found);
  for (int64_t at = grid_thread(); at <= a.rows; at += grid_threads())
    skf_examine_offset(&a, at, &found);
  if (found.bad_offset < INT64_MAX) atomicMin(atomic(&total->bad_offset), found.bad_offset);
  if (found.bad_entry < INT64_MAX) atomicMin(atomic(&total->bad_entry), found.bad_entry);
  for (int flip = WARP / 2; flip; flip /= 2)
    found.longest = skf_max(found.longest, __shfl_xor_sync(ALL_LANES, found.longest, flip));
  found.disorder = warp_sum(found.disorder);
  found.pairs = warp_sum(found.pairs);
  if (threadIdx.x % WARP) return;
  atomicAdd(atomic_bits(&total->disorder), found.disorder);
  atomicAdd(atomic_bits(&total->pairs), found.pairs);
  atomicMax(atomic(&total->longest), found.longest);
}

/* Rows with more entries than a piece are shared among warps, so that none holds up the rest. The
 * entries are cut into pieces regardless of rows, so such a row can only be a piece's first or
 * last. `partial` has, for each vector and piece, the sum over the row that reaches into the piece
 * from before and then that over the row that starts in it, each with two parts. */
constexpr int64_t PIECE = 1024;

__device__ __forceinline__ int64_t partial_place(const skf_csr &a, int64_t vector, int64_t piece,
                                                 int64_t row_start) {
  return 4 * (vector * skf_ceil_div(a.entries, PIECE) + piece) + 2 * (row_start >= piece * PIECE);
}

__device__ __forceinline__ void add_products(const skf_sparse_product &product, int64_t vector,
                                             int64_t first, int64_t end, int step, double sum[2]) {
  skf_add_products(&product.a, product.conjugate, first, end, step,
                   skf_product_vector(&product.a, product.x, vector), product.x.dtype,
                   skf_product_stride(product.x), sum);
}

/* A warp for each piece. */
__global__ void sum_pieces(skf_sparse_product product, double *partial) {
  const skf_csr &a = product.a;
  int lane = threadIdx.x % WARP;
  for (int64_t piece = grid_thread() / WARP; piece * PIECE < a.entries;
       piece += grid_threads() / WARP) {
    int64_t first = piece * PIECE, end = skf_min(first + PIECE, a.entries);
    int64_t first_row = skf_entry_row(&a, first), last_row = skf_entry_row(&a, end - 1);
    for (int side = 0; side <= (last_row > first_row); side++) {
      int64_t row = side ? last_row : first_row;
      int64_t start = skf_row_start(&a, row), stop = skf_row_start(&a, row + 1);
      for (int64_t vector = 0; stop - start > PIECE && vector < skf_product_vectors(&product);
           vector++) {
        double sum[2] = {0, 0};
        add_products(product, vector, skf_max(first, start) + lane, skf_min(end, stop), WARP, sum);
        for (int part = 0; part < 2; part++) {
          sum[part] = warp_sum(sum[part]);
          if (!lane) partial[partial_place(a, vector, piece, start) + part] = sum[part];
        }
      }
    }
  }
}

/* `team` lanes for each row: a power of two, up to a warp. */
__global__ void multiply_rows(skf_sparse_product product, int team, const double *partial) {
  const skf_csr &a = product.a;
  int member = threadIdx.x % team;
  int64_t slots = skf_round_up(a.rows * team, WARP);
  for (int64_t vector = 0; vector < skf_product_vectors(&product); vector++) {
    void *y = skf_product_vector(&a, product.y, vector);
    for (int64_t slot = grid_thread(); slot < slots; slot += grid_threads()) {
      int64_t row = slot >> (__ffs(team) - 1);
      int64_t start = skf_row_start(&a, skf_min(row, a.rows));
      int64_t stop = skf_row_start(&a, skf_min(row + 1, a.rows));
      double sum[2] = {0, 0};
      if (stop - start <= PIECE) {
        add_products(product, vector, start + member, stop, team, sum);
      } else {
        for (int64_t piece = start / PIECE + member; piece * PIECE < stop; piece += team)
          for (int part = 0; part < 2; part++)
            sum[part] += partial[partial_place(a, vector, piece, start) + part];
      }
#pragma unroll
      for (int part = 0; part < 2; part++) {
        if (part == skf_parts(a.dtype)) break;
        for (int flip = team / 2; flip; flip /= 2)
          sum[part] += __shfl_xor_sync(ALL_LANES, sum[part], flip);
        if (!member && row < a.rows)
          skf_set_real(y, product.y.dtype, row * skf_product_stride(product.y) + part, sum[part]);
      }
    }
  }
}

} // namespace
} // namespace skf
#endif
