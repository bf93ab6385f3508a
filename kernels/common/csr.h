/* Reading compressed rows, for host and device code. Inside the library an skf_csr's `memory` is
 * SKF_HOST or SKF_DEVICE. */
#ifndef SKF_CSR_H
#define SKF_CSR_H

#include <sketchfit/sparse.h>

#include "common/view.h"

/* For loops whose types are fixed by their caller's constants. */
#define SKF_SPECIALISED SKF_INLINE __attribute__((always_inline))

SKF_INLINE int64_t skf_index_bytes(skf_index_type type) { return type == SKF_INDEX64 ? 8 : 4; }

SKF_SPECIALISED int64_t skf_index_at(const void *indices, skf_index_type type, int64_t at) {
  return type == SKF_INDEX64 ? ((const int64_t *)indices)[at] : ((const int32_t *)indices)[at];
}

/* Real number `at` of an array of `dtype`. */
SKF_SPECIALISED double skf_real_at(const void *data, skf_dtype dtype, int64_t at) {
  return skf_is_single(dtype) ? ((const float *)data)[at] : ((const double *)data)[at];
}

SKF_SPECIALISED void skf_set_real(void *data, skf_dtype dtype, int64_t at, double value) {
  if (skf_is_single(dtype))
    ((float *)data)[at] = (float)value;
  else
    ((double *)data)[at] = value;
}

/* These three count from 0, whatever the base. `row` may be a->rows. */
SKF_SPECIALISED int64_t skf_row_start(const skf_csr *a, int64_t row) {
  return skf_index_at(a->offsets, a->index_type, row) - a->base;
}
SKF_SPECIALISED int64_t skf_entry_column(const skf_csr *a, int64_t entry) {
  return skf_index_at(a->columns, a->index_type, entry) - a->base;
}
SKF_INLINE int64_t skf_entry_row(const skf_csr *a, int64_t entry) {
  int64_t low = 0, high = a->rows - 1;
  while (low < high) {
    int64_t middle = low + (high - low) / 2;
    if (skf_row_start(a, middle + 1) > entry)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

/* Part 0 is real, and part 1 imaginary. */
SKF_SPECIALISED double skf_entry_part(const skf_csr *a, int64_t entry, int64_t part) {
  return skf_real_at(a->values, a->dtype, entry * skf_parts(a->dtype) + part);
}

/* What the indices are like. With a fault, the rest means nothing. */
typedef struct {
  int64_t bad_offset; /* the first that is out of place; INT64_MAX if none */
  int64_t bad_entry;  /* the first whose column is out of range; INT64_MAX if none */
  int64_t disorder;   /* entries whose column is not above the one before in their row */
  int64_t longest;    /* the most entries in a row */
  uint64_t pairs;     /* the sum of the rows' squared lengths */
} skf_structure;

SKF_INLINE skf_structure skf_blank_structure(void) {
  skf_structure blank = {INT64_MAX, INT64_MAX, 0, 0, 0};
  return blank;
}

SKF_SPECIALISED bool skf_descends(const skf_csr *a, int64_t entry) {
  return entry > 0 && skf_index_at(a->columns, a->index_type, entry) <=
                          skf_index_at(a->columns, a->index_type, entry - 1);
}

/* The structure is these two, over every entry and every offset, in any order. They stay within the
 * arrays whatever those hold. A descent at the start of a row is counted by the first and taken
 * back by the second, so that neither has to walk along a row. */
SKF_SPECIALISED void skf_examine_entry(const skf_csr *a, int64_t entry, skf_structure *found) {
  uint64_t column = (uint64_t)skf_index_at(a->columns, a->index_type, entry) - (uint64_t)a->base;
  if (column >= (uint64_t)a->cols) found->bad_entry = skf_min(found->bad_entry, entry);
  found->disorder += skf_descends(a, entry);
}

SKF_SPECIALISED void skf_examine_offset(const skf_csr *a, int64_t at, skf_structure *found) {
  int64_t offset = skf_index_at(a->offsets, a->index_type, at), last = a->entries + a->base;
  int64_t before = at ? skf_index_at(a->offsets, a->index_type, at - 1) : a->base;
  if (offset < before || offset > (at ? last : a->base) || (at == a->rows && offset != last)) {
    found->bad_offset = skf_min(found->bad_offset, at);
  } else if (before >= a->base && offset > before) {
    found->disorder -= skf_descends(a, before - a->base);
    found->longest = skf_max(found->longest, offset - before);
    found->pairs += (uint64_t)(offset - before) * (uint64_t)(offset - before);
  }
}

/* y = A x, or with `conjugate` conj(A) x. The views have any layouts and share a dtype, which is
 * complex if A's is. Sums are in double, and in levels. */
typedef struct {
  skf_csr a;
  int64_t longest; /* as in skf_structure */
  bool conjugate;
  skf_matrix x, y;
} skf_sparse_product;

/* Adds the products of entries first, first + step and so on, below `end`, with the numbers of `x`
 * that lie `stride` real numbers apart. If A is real, only sum[0] changes. */
SKF_SPECIALISED void skf_add_products(const skf_csr *a, bool conjugate, int64_t first, int64_t end,
                                      int64_t step, const void *x, skf_dtype dtype, int64_t stride,
                                      double sum[2]) {
  for (int64_t entry = first; entry < end; entry += step) {
    int64_t at = skf_entry_column(a, entry) * stride;
    double real = skf_entry_part(a, entry, 0);
    sum[0] += real * skf_real_at(x, dtype, at);
    if (!skf_is_complex(a->dtype)) continue;
    double imaginary = (conjugate ? -1 : 1) * skf_entry_part(a, entry, 1);
    sum[0] -= imaginary * skf_real_at(x, dtype, at + 1);
    sum[1] += real * skf_real_at(x, dtype, at + 1) + imaginary * skf_real_at(x, dtype, at);
  }
}

/* A real A takes each complex vector as two real ones. */
SKF_INLINE int64_t skf_product_vectors(const skf_sparse_product *product) {
  return product->x.cols * skf_parts(product->x.dtype) / skf_parts(product->a.dtype);
}

/* Where one of those starts in x or y, and the real numbers from one of its entries to the next. */
SKF_INLINE void *skf_product_vector(const skf_csr *a, skf_matrix m, int64_t vector) {
  int64_t split = skf_is_complex(m.dtype) && !skf_is_complex(a->dtype) ? 2 : 1;
  return (char *)skf_address(m, 0, vector / split) +
         vector % split * skf_entry_bytes(skf_real_dtype(m.dtype));
}
SKF_INLINE int64_t skf_product_stride(skf_matrix m) { return skf_row_step(m) * skf_parts(m.dtype); }

#endif
