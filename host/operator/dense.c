/* Dense matrices. */
#include "core/arguments.h"
#include "operator/operator.h"

/* A row-major A is read as the column-major A^T. */
static skf_status apply(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y) {
  skf_engine *engine = map->engine;
  if (map->matrix.layout == SKF_COLUMN_MAJOR)
    return SKF_VECTORS(engine, multiply, map->matrix, adjoint ? SKF_ADJOINT : SKF_PLAIN, x, y);
  skf_matrix stored = skf_transposed(map->matrix), conjugate;
  if (!adjoint || !skf_is_complex(map->dtype))
    return SKF_VECTORS(engine, multiply, stored, adjoint ? SKF_PLAIN : SKF_TRANSPOSE, x, y);
  SKF_TRY(skf_new_block(engine, x.rows, x.cols, x.dtype, &conjugate));
  SKF_TRY(SKF_VECTORS(engine, convert, x, true, conjugate));
  SKF_TRY(SKF_VECTORS(engine, multiply, stored, SKF_PLAIN, conjugate, y));
  return SKF_VECTORS(engine, convert, y, true, y);
}

static skf_status open_dense(skf_map *map) {
  return skf_open_matrix(map, *(const skf_matrix *)map->op->own);
}

static const skf_operator_kind dense_kind = {.open = open_dense, .apply = apply};

skf_status skf_open_matrix(skf_map *map, skf_matrix a) {
  skf_engine *engine = map->engine;
  SKF_TRY(skf_check_reachable(engine->ctx, "the operator's matrix", a));
  map->kind = &dense_kind;
  map->matrix = a;
  if (a.data && a.memory == engine->ops->memory && a.dtype == map->dtype &&
      (uintptr_t)a.data % skf_entry_bytes(a.dtype) == 0)
    return SKF_OK;
  map->matrix.dtype = map->dtype;
  SKF_TRY(skf_scratch_like(engine->ctx, engine->ops->memory, map->matrix, &map->matrix));
  return skf_transfer(engine, a, map->matrix);
}

skf_status skf_map_open_narrow(skf_engine *engine, const skf_operator *op, skf_dtype dtype,
                               skf_map *map) {
  const skf_matrix *a = op->kind == &dense_kind ? op->own : NULL;
  const bool narrow = a && engine->ops->memory == SKF_HOST && skf_work_dtype(a->dtype) == dtype;
  SKF_TRY(skf_map_open(engine, op, narrow ? a->dtype : dtype, map));
  map->dtype = dtype;
  return SKF_OK;
}

skf_status skf_make_dense(skf_context *ctx, skf_matrix a, double own_bytes, skf_operator **op) {
  const int64_t head = skf_round_up(sizeof a, sizeof(double complex));
  SKF_TRY(
      skf_new_operator(ctx, &dense_kind, a.rows, a.cols, NULL, 0, (double)head + own_bytes, op));
  if (own_bytes > 0) a.data = (char *)(*op)->own + head;
  *(skf_matrix *)(*op)->own = a;
  skf_note_entries(*op, a);
  return SKF_OK;
}

skf_status skf_operator_dense(skf_context *ctx, const skf_matrix *a, skf_operator **op) {
  SKF_TRY(skf_begin_operator(ctx, op));
  skf_matrix view;
  SKF_TRY(skf_read_view(ctx, "a", a, &view));
  return skf_end_operator(ctx, skf_make_dense(ctx, view, 0, op), op);
}
