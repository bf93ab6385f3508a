#include "operator/csr.h"

#include <inttypes.h>

#include "core/arguments.h"
#include "core/matrix.h"

static const char *const array_names[SKF_CSR_ARRAYS] = {"offsets", "columns", "values"};

void skf_csr_arrays(const skf_csr *a, skf_matrix arrays[SKF_CSR_ARRAYS]) {
  skf_dtype words = a->index_type == SKF_INDEX64 ? SKF_FLOAT64 : SKF_FLOAT32;
  arrays[0] = skf_view(a->offsets, a->rows + 1, 1, SKF_COLUMN_MAJOR, words);
  arrays[1] = skf_view(a->columns, a->entries, 1, SKF_COLUMN_MAJOR, words);
  arrays[2] = skf_view(a->values, a->entries * skf_parts(a->dtype), 1, SKF_COLUMN_MAJOR,
                       skf_real_dtype(a->dtype));
  for (int i = 0; i < SKF_CSR_ARRAYS; i++) {
    arrays[i].memory = a->memory;
    arrays[i].ld = skf_max(arrays[i].rows, 1);
  }
}

skf_status skf_read_csr(skf_context *ctx, const char *name, const skf_csr *given, skf_csr *a) {
  const int64_t largest = INT64_C(1) << 52;
  if (!given) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is NULL", name);
  *a = *given;
  if ((unsigned)a->dtype > SKF_COMPLEX64 || (unsigned)a->index_type > SKF_INDEX64 ||
      (unsigned)a->memory > SKF_PINNED)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s has an unknown dtype, index type or memory",
                    name);
  if (a->base != 0 && a->base != 1)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s.base is %d, but must be 0 or 1", name, a->base);
  if (a->rows < 0 || a->cols < 0 || a->entries < 0)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "%s has a negative size: %" PRId64 " x %" PRId64 " with %" PRId64 " entries",
                    name, a->rows, a->cols, a->entries);
  if (a->rows > largest || a->cols > largest || a->entries > largest)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is larger than any memory", name);
  if (a->memory == SKF_PINNED) a->memory = SKF_HOST;
  skf_matrix arrays[SKF_CSR_ARRAYS];
  skf_csr_arrays(a, arrays);
  for (int i = 0; i < SKF_CSR_ARRAYS; i++) {
    if (arrays[i].rows && !arrays[i].data)
      return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s.%s is NULL", name, array_names[i]);
    if ((uintptr_t)arrays[i].data % skf_entry_bytes(arrays[i].dtype))
      return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s.%s is not aligned for its type", name,
                      array_names[i]);
  }
  return SKF_OK;
}

static skf_status reject_indices(skf_context *ctx, const char *name, skf_csr a,
                                 skf_structure found) {
  SKF_TRY(skf_csr_in_memory(ctx, SKF_HOST, a, &a));
  int64_t at = found.bad_offset, last = a.entries + a.base;
  if (at == INT64_MAX)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "%s.columns[%" PRId64 "], in row %" PRId64 ", is %" PRId64
                    ", but must be from %d to %" PRId64,
                    name, found.bad_entry, skf_entry_row(&a, found.bad_entry),
                    skf_index_at(a.columns, a.index_type, found.bad_entry), a.base,
                    a.cols - 1 + a.base);
  int64_t offset = skf_index_at(a.offsets, a.index_type, at);
  if (at == 0 && offset != a.base)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "%s.offsets[0] is %" PRId64 ", but must be the base, %d", name, offset, a.base);
  if (at > 0 && offset < skf_index_at(a.offsets, a.index_type, at - 1))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "%s.offsets[%" PRId64 "] is %" PRId64 ", less than the %" PRId64 " before it",
                    name, at, offset, skf_index_at(a.offsets, a.index_type, at - 1));
  return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                  "%s.offsets[%" PRId64 "] is %" PRId64 ", but the %" PRId64
                  " entries end at %" PRId64,
                  name, at, offset, a.entries, last);
}

skf_status skf_open_sparse(skf_engine *engine, const char *name, skf_csr a, skf_sparse *opened) {
  skf_context *ctx = engine->ctx;
  skf_matrix arrays[SKF_CSR_ARRAYS];
  skf_csr_arrays(&a, arrays);
  for (int i = 0; i < SKF_CSR_ARRAYS; i++) SKF_TRY(skf_check_reachable(ctx, name, arrays[i]));
  *opened = (skf_sparse){.engine = engine};
  skf_structure *found = &opened->structure;
  SKF_TRY(SKF_SPARSE(a.memory == SKF_HOST ? &ctx->cpu : &ctx->cuda, examine, &a, found));
  if (found->bad_offset < INT64_MAX || found->bad_entry < INT64_MAX)
    return reject_indices(ctx, name, a, *found);
  if (found->disorder) {
    SKF_TRY(skf_csr_in_memory(ctx, SKF_HOST, a, &a));
    SKF_TRY(skf_sort_csr(ctx, a, &a));
    SKF_TRY(SKF_SPARSE(&ctx->cpu, examine, &a, found));
  }
  return skf_csr_in_memory(ctx, engine->ops->memory, a, &opened->csr);
}

skf_status skf_transpose_sparse(const skf_sparse *a, skf_sparse *transposed) {
  skf_csr host;
  SKF_TRY(skf_csr_in_memory(a->engine->ctx, SKF_HOST, a->csr, &host));
  SKF_TRY(skf_transpose_csr(a->engine->ctx, host, &host));
  return skf_open_sparse(a->engine, "the transpose", host, transposed);
}

skf_status skf_sparse_multiply(const skf_sparse *a, bool conjugate, skf_matrix x, skf_matrix y) {
  skf_sparse_product product = {a->csr, a->structure.longest, conjugate, x, y};
  return SKF_SPARSE(a->engine, multiply, &product);
}

skf_status skf_open_sparse_pair(const skf_sparse *a, skf_sparse_pair *pair) {
  *pair = (skf_sparse_pair){.a = *a};
  if (a->engine->ops->sparse->scatter && skf_can_scatter(&a->csr)) return SKF_OK;
  return skf_transpose_sparse(a, &pair->transposed);
}

skf_status skf_sparse_multiply_adjoint(const skf_sparse_pair *pair, skf_matrix x, skf_matrix y) {
  if (pair->transposed.engine) return skf_sparse_multiply(&pair->transposed, true, x, y);
  skf_sparse_product product = {pair->a.csr, pair->a.structure.longest, true, x, y};
  return SKF_SPARSE(pair->a.engine, scatter, &product);
}

const skf_sparse *skf_round_tripper(const skf_sparse_pair *pair, skf_dtype dtype) {
  const skf_sparse *tall = pair->transposed.engine ? &pair->transposed : &pair->a;
  bool able = tall->engine->ops->sparse->round_trip && skf_can_scatter(&tall->csr);
  return able && tall->csr.dtype == dtype ? tall : NULL;
}
