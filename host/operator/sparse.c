/* Sparse matrices as operators. */
#include <sketchfit/sparse.h>
#include <string.h>

#include "core/arguments.h"
#include "operator/csr.h"
#include "operator/operator.h"

static skf_status open_entries(skf_map *map, skf_csr a) {
  skf_sparse opened;
  SKF_TRY(skf_open_sparse(map->engine, "the operator's matrix", a, &opened));
  SKF_TRY(skf_scratch(map->engine->ctx, SKF_HOST, sizeof(skf_sparse_pair), &map->own));
  return skf_open_sparse_pair(&opened, map->own);
}

static skf_status open_sparse(skf_map *map) {
  const skf_csr *a = map->op->own;
  skf_matrix arrays[SKF_CSR_ARRAYS];
  skf_csr_arrays(a, arrays);
  for (int i = 0; i < SKF_CSR_ARRAYS; i++)
    SKF_TRY(skf_check_reachable(map->engine->ctx, "the operator's matrix", arrays[i]));
  return open_entries(map, *a);
}

static skf_status apply(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y) {
  const skf_sparse_pair *pair = map->own;
  return adjoint ? skf_sparse_multiply_adjoint(pair, x, y)
                 : skf_sparse_multiply(&pair->a, false, x, y);
}

/* Without `largest` the squares are added plainly. */
SKF_SPECIALISED void add_squares(const skf_csr *a, int64_t first, int64_t end, double root,
                                 double *largest, double *sums) {
  for (int64_t entry = first; entry < end; entry++) {
    int64_t col = skf_entry_column(a, entry);
    for (int64_t part = 0; part < skf_parts(a->dtype); part++) {
      double value = root * skf_entry_part(a, entry, part);
      if (largest)
        skf_add_square(value, &largest[col], &sums[col]);
      else
        sums[col] += value * value;
    }
  }
}

SKF_SPECIALISED void sum_columns(skf_csr a, const double *roots, double *largest, double *sums) {
  memset(sums, 0, a.cols * sizeof *sums);
  if (!roots) add_squares(&a, 0, a.entries, 1, largest, sums);
  for (int64_t row = 0; roots && row < a.rows; row++)
    add_squares(&a, skf_row_start(&a, row), skf_row_start(&a, row + 1), roots[row], largest, sums);
}

skf_status skf_sparse_column_norms(const skf_sparse *given, const double *roots, double *norms) {
  skf_context *ctx = given->engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_csr a;
  double *largest = NULL;
  SKF_TRY(skf_csr_in_memory(ctx, SKF_HOST, given->csr, &a));
  sum_columns(a, roots, NULL, norms);
  bool in_range = true;
  for (int64_t col = 0; col < a.cols; col++)
    in_range &= norms[col] > 0x1p-900 && norms[col] <= DBL_MAX;
  if (!in_range) {
    SKF_TRY(skf_scratch_doubles(ctx, a.cols, &largest));
    sum_columns(a, roots, largest, norms);
  }
  for (int64_t col = 0; col < a.cols; col++)
    norms[col] = (largest ? largest[col] : 1) * sqrt(norms[col]);
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

static skf_status column_norms(const skf_map *map, double *norms, bool *found) {
  *found = true;
  return skf_sparse_column_norms(&((const skf_sparse_pair *)map->own)->a, NULL, norms);
}

/* For each column, its last place among `indices`, or -1. */
static skf_status find_places(const skf_map *map, const int64_t *indices, int64_t count,
                              int64_t **places) {
  SKF_TRY(skf_scratch_indices(map->engine->ctx, map->cols, places));
  memset(*places, -1, map->cols * sizeof **places);
  for (int64_t at = 0; at < count; at++) (*places)[indices[at]] = at;
  return SKF_OK;
}

/* One read serves all the columns. */
static skf_status columns(const skf_map *map, const int64_t *indices, skf_matrix to) {
  const skf_csr a = ((const skf_sparse_pair *)map->own)->a.csr;
  int64_t *places;
  SKF_TRY(find_places(map, indices, to.cols, &places));
  SKF_TRY(skf_set_zero(map->engine, to));
  for (int64_t row = 0, entry = 0; row < a.rows; row++)
    for (int64_t end = skf_row_start(&a, row + 1); entry < end; entry++) {
      int64_t at = places[skf_entry_column(&a, entry)];
      for (int64_t part = 0; at >= 0 && part < skf_parts(a.dtype); part++)
        skf_write_real(skf_address(to, row, at), part, to.dtype, skf_entry_part(&a, entry, part));
    }
  for (int64_t at = 0; at < to.cols; at++)
    if (places[indices[at]] != at)
      SKF_TRY(skf_copy(map->engine->ctx, skf_col_range(to, places[indices[at]], 1),
                       skf_col_range(to, at, 1)));
  return SKF_OK;
}

static const skf_operator_kind sparse_kind = {
    .open = open_sparse, .apply = apply, .column_norms = column_norms, .columns = columns};

const skf_sparse_pair *skf_sparse_of_map(const skf_map *map) {
  return map->kind == &sparse_kind ? map->own : NULL;
}

skf_status skf_open_sparse_columns(const skf_map *map, const int64_t *indices, int64_t count,
                                   const double *factors, skf_map *part) {
  skf_context *ctx = map->engine->ctx;
  const skf_csr a = skf_sparse_of_map(map)->a.csr;
  const int64_t parts = skf_parts(a.dtype);
  skf_csr copy = {
      .rows = a.rows, .cols = count, .dtype = skf_work_dtype(a.dtype), .index_type = a.index_type};
  int64_t *places, *entries;
  SKF_TRY(find_places(map, indices, count, &places));
  SKF_TRY(skf_scratch_indices(ctx, a.entries + 1, &entries));
  for (int64_t entry = 0; entry < a.entries; entry++) {
    entries[copy.entries] = entry;
    copy.entries += places[skf_entry_column(&a, entry)] >= 0;
  }
  SKF_TRY(skf_scratch_csr(ctx, copy, &copy));
  for (int64_t row = 0, at = 0; row <= a.rows; row++) {
    for (; at < copy.entries && entries[at] < skf_row_start(&a, row); at++) {
      int64_t col = places[skf_entry_column(&a, entries[at])];
      skf_set_index(copy.columns, copy.index_type, at, col);
      for (int64_t k = 0; k < parts; k++)
        ((double *)copy.values)[parts * at + k] =
            (factors ? factors[col] : 1) * skf_entry_part(&a, entries[at], k);
    }
    skf_set_index(copy.offsets, copy.index_type, row, at);
  }
  *part = (skf_map){map->engine, a.rows, count, map->dtype, .kind = &sparse_kind};
  return open_entries(part, copy);
}

skf_status skf_make_sparse(skf_context *ctx, const skf_csr *given, skf_operator **op) {
  skf_csr a;
  SKF_TRY(skf_read_csr(ctx, "a", given, &a));
  SKF_TRY(skf_new_operator(ctx, &sparse_kind, a.rows, a.cols, NULL, 0, sizeof a, op));
  *(skf_csr *)(*op)->own = a;
  skf_note_entries(*op, (skf_matrix){NULL, a.entries, 1, .dtype = a.dtype, .memory = a.memory});
  return SKF_OK;
}

skf_status skf_operator_sparse(skf_context *ctx, const skf_csr *a, skf_operator **op) {
  SKF_TRY(skf_begin_operator(ctx, op));
  return skf_end_operator(ctx, skf_make_sparse(ctx, a, op), op);
}
