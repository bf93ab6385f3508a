/* Sparse matrices as operators. */
#include <sketchfit/sparse.h>
#include <string.h>

#include "core/arguments.h"
#include "operator/csr.h"
#include "operator/operator.h"

static skf_status open_sparse(skf_map *map) {
  const skf_csr *a = map->op->own;
  skf_matrix arrays[SKF_CSR_ARRAYS];
  skf_csr_arrays(a, arrays);
  for (int i = 0; i < SKF_CSR_ARRAYS; i++)
    SKF_TRY(skf_check_reachable(map->engine->ctx, "the operator's matrix", arrays[i]));
  skf_sparse opened;
  SKF_TRY(skf_open_sparse(map->engine, "the operator's matrix", *a, &opened));
  SKF_TRY(skf_scratch(map->engine->ctx, SKF_HOST, sizeof(skf_sparse_pair), &map->own));
  return skf_open_sparse_pair(&opened, map->own);
}

static skf_status apply(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y) {
  const skf_sparse_pair *pair = map->own;
  return adjoint ? skf_sparse_multiply_adjoint(pair, x, y)
                 : skf_sparse_multiply(&pair->a, false, x, y);
}

static skf_status column_norms(const skf_map *map, double *norms, bool *found) {
  const skf_sparse_pair *pair = map->own;
  skf_csr a;
  double *largest;
  SKF_TRY(skf_csr_in_memory(map->engine->ctx, SKF_HOST, pair->a.csr, &a));
  SKF_TRY(skf_scratch_doubles(map->engine->ctx, a.cols, &largest));
  memset(norms, 0, a.cols * sizeof *norms);
  for (int64_t entry = 0; entry < a.entries; entry++) {
    int64_t col = skf_entry_column(&a, entry);
    for (int64_t part = 0; part < skf_parts(a.dtype); part++)
      skf_add_square(skf_entry_part(&a, entry, part), &largest[col], &norms[col]);
  }
  for (int64_t col = 0; col < a.cols; col++) norms[col] = largest[col] * sqrt(norms[col]);
  *found = true;
  return SKF_OK;
}

static const skf_operator_kind sparse_kind = {
    .open = open_sparse, .apply = apply, .column_norms = column_norms};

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
