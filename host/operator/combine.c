/* Products, stacks, repeats and adjoints of operators. */
#include <inttypes.h>
#include <string.h>

#include "operator/operator.h"

static skf_status require(skf_context *ctx, const skf_operator *part) {
  return part ? SKF_OK : skf_fail(ctx, SKF_INVALID_ARGUMENT, "a part of the operator is NULL");
}

/* ---- Products: parts[0] * parts[1]. */

static skf_status apply_product(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y) {
  skf_matrix between;
  SKF_TRY(skf_new_block(map->engine, map->parts[1].rows, x.cols, x.dtype, &between));
  SKF_TRY(skf_map_run(&map->parts[!adjoint], adjoint, x, between));
  return skf_map_run(&map->parts[adjoint], adjoint, between, y);
}

static skf_status product_norms(const skf_map *map, double *norms, bool *found) {
  if (map->parts[0].op->unitary) return skf_map_cheap_norms(&map->parts[1], norms, found);
  if (!map->parts[1].op->diagonal) return SKF_OK;
  double *factors;
  SKF_TRY(skf_scratch_doubles(map->engine->ctx, map->cols, &factors));
  SKF_TRY(skf_map_cheap_norms(&map->parts[1], factors, found));
  SKF_TRY(skf_map_cheap_norms(&map->parts[0], norms, found));
  for (int64_t col = 0; *found && col < map->cols; col++) norms[col] *= factors[col];
  return SKF_OK;
}

static const skf_operator_kind product_kind = {.apply = apply_product,
                                               .column_norms = product_norms};

skf_status skf_make_product(skf_context *ctx, const skf_operator *left, const skf_operator *right,
                            skf_operator **op) {
  SKF_TRY(require(ctx, left));
  SKF_TRY(require(ctx, right));
  if (left->info.cols != right->info.rows)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the left operator has %" PRId64 " columns, but the right has %" PRId64 " rows",
                    left->info.cols, right->info.rows);
  SKF_TRY(skf_fuse_rows(ctx, left, right, op));
  if (!*op) {
    const skf_operator *parts[] = {left, right};
    SKF_TRY(
        skf_new_operator(ctx, &product_kind, left->info.rows, right->info.cols, parts, 2, 0, op));
    (*op)->info.norm = left->info.norm * right->info.norm;

    (*op)->unitary = left->unitary && right->unitary;
  }
  (*op)->info.alpha = left->info.alpha * right->info.alpha;
  (*op)->info.beta = left->info.beta * right->info.beta;
  return SKF_OK;
}

skf_status skf_operator_product(skf_context *ctx, const skf_operator *left,
                                const skf_operator *right, skf_operator **op) {
  SKF_TRY(skf_begin_operator(ctx, op));
  return skf_end_operator(ctx, skf_make_product(ctx, left, right, op), op);
}

/* ---- Stacks. */

/* One part's share of a product. `stretch` is its rows of the tall block. */
static skf_status apply_part(const skf_map *part, bool adjoint, skf_matrix stretch,
                             skf_matrix other) {
  skf_mark mark = skf_scratch_mark(part->engine->ctx);
  skf_matrix packed;
  if (adjoint || stretch.cols == 1)
    SKF_TRY(skf_as_block(part->engine, stretch, stretch.dtype, &packed));
  else
    SKF_TRY(skf_new_block(part->engine, stretch.rows, stretch.cols, stretch.dtype, &packed));
  SKF_TRY(adjoint ? skf_map_adjoint(part, packed, other) : skf_map_apply(part, other, packed));
  if (!adjoint && packed.data != stretch.data)
    SKF_TRY(skf_copy(part->engine->ctx, packed, stretch));
  skf_scratch_rewind(part->engine->ctx, mark);
  return SKF_OK;
}

static skf_status apply_stack(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y) {
  skf_matrix share = y;
  if (adjoint) SKF_TRY(skf_new_block(map->engine, y.rows, y.cols, y.dtype, &share));
  for (int64_t i = 0, first = 0; i < map->op->part_count; first += map->parts[i++].rows) {
    skf_matrix stretch = skf_row_range(adjoint ? x : y, first, map->parts[i].rows);
    SKF_TRY(apply_part(&map->parts[i], adjoint, stretch, !adjoint ? x : i ? share : y));
    if (adjoint && i) SKF_TRY(skf_add_scaled(map->engine, 1, y, 1, share, y));
  }
  return SKF_OK;
}

static skf_status stack_norms(const skf_map *map, double *norms, bool *found) {
  double *share;
  SKF_TRY(skf_scratch_doubles(map->engine->ctx, map->cols, &share));
  SKF_TRY(skf_map_cheap_norms(&map->parts[0], norms, found));
  for (int64_t i = 1; *found && i < map->op->part_count; i++) {
    SKF_TRY(skf_map_cheap_norms(&map->parts[i], share, found));
    for (int64_t col = 0; col < map->cols; col++) norms[col] = hypot(norms[col], share[col]);
  }
  return SKF_OK;
}

static const skf_operator_kind stack_kind = {.apply = apply_stack, .column_norms = stack_norms};

static skf_status make_stack(skf_context *ctx, int64_t count, const skf_operator *const *parts,
                             skf_operator **op) {
  if (count < 1 || !parts) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "a stack needs some parts");
  double rows = 0, alpha = 0, beta = 0, norm = 0; /* an unknown bound counts as infinite */
  for (int64_t i = 0; i < count; i++) {
    SKF_TRY(require(ctx, parts[i]));
    const skf_operator_info *info = &parts[i]->info;
    if (info->cols != parts[0]->info.cols)
      return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                      "part %" PRId64 " of the stack has %" PRId64
                      " columns, but part 0 has %" PRId64,
                      i, info->cols, parts[0]->info.cols);
    rows += (double)info->rows;
    alpha += info->alpha;
    beta += info->beta > 0 ? info->beta : INFINITY;
    norm = hypot(norm, info->norm > 0 ? info->norm : INFINITY);
  }
  SKF_TRY(skf_new_operator(ctx, &stack_kind, (int64_t)fmin(rows, 0x1p62), parts[0]->info.cols,
                           parts, count, 0, op));
  (*op)->info.alpha = alpha;
  (*op)->info.beta = isfinite(beta) ? beta : 0;
  (*op)->info.norm = isfinite(norm) ? norm : 0;
  return SKF_OK;
}

skf_status skf_operator_stack(skf_context *ctx, int64_t count, const skf_operator *const *parts,
                              skf_operator **op) {
  SKF_TRY(skf_begin_operator(ctx, op));
  return skf_end_operator(ctx, make_stack(ctx, count, parts, op), op);
}

/* ---- Repeats: to the part, each stretch is a column of its own. */

static skf_status apply_repeat(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y) {
  int64_t sides[] = {map->parts->cols, map->parts->rows};
  return skf_map_run(map->parts, adjoint, skf_reshaped(x, sides[adjoint]),
                     skf_reshaped(y, sides[!adjoint]));
}

static skf_status repeat_norms(const skf_map *map, double *norms, bool *found) {
  int64_t cols = map->parts->cols;
  SKF_TRY(skf_map_cheap_norms(map->parts, norms, found));
  for (int64_t first = cols; *found && first < map->cols; first += cols)
    memcpy(norms + first, norms, cols * sizeof *norms);
  return SKF_OK;
}

static const skf_operator_kind repeat_kind = {.apply = apply_repeat, .column_norms = repeat_norms};

static void share_norm(skf_operator *op, const skf_operator *part) {
  op->info.norm = part->info.norm;

  op->unitary = part->unitary;
  op->diagonal = part->diagonal;
}

static skf_status make_repeat(skf_context *ctx, const skf_operator *part, int64_t copies,
                              skf_operator **op) {
  SKF_TRY(require(ctx, part));
  int64_t rows, cols;
  if (copies < 1 || __builtin_mul_overflow(copies, part->info.rows, &rows) ||
      __builtin_mul_overflow(copies, part->info.cols, &cols))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "cannot repeat an operator %" PRId64 " times",
                    copies);
  SKF_TRY(skf_new_operator(ctx, &repeat_kind, rows, cols, &part, 1, 0, op));
  share_norm(*op, part);
  (*op)->info.alpha = part->info.alpha;
  (*op)->info.beta = part->info.beta;
  (*op)->flops *= (double)copies;
  return SKF_OK;
}

skf_status skf_operator_repeat(skf_context *ctx, const skf_operator *part, int64_t copies,
                               skf_operator **op) {
  SKF_TRY(skf_begin_operator(ctx, op));
  return skf_end_operator(ctx, make_repeat(ctx, part, copies, op), op);
}

/* ---- Adjoints. */

static skf_status apply_adjoint(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y) {
  return skf_map_run(map->parts, !adjoint, x, y);
}

static const skf_operator_kind adjoint_kind = {.apply = apply_adjoint};

static skf_status make_adjoint(skf_context *ctx, const skf_operator *part, skf_operator **op) {
  SKF_TRY(require(ctx, part));
  if (part->kind == &adjoint_kind) {
    *op = skf_hold_operator(part->parts[0]);
    return SKF_OK;
  }
  SKF_TRY(skf_new_operator(ctx, &adjoint_kind, part->info.cols, part->info.rows, &part, 1, 0, op));
  share_norm(*op, part);
  (*op)->diagonal = false; /* it has no column norms of its own */
  (*op)->flat = part->flat;
  (*op)->info.alpha = part->unitary;
  (*op)->info.beta = part->info.norm * part->info.norm;
  return SKF_OK;
}

skf_status skf_operator_adjoint(skf_context *ctx, const skf_operator *part, skf_operator **op) {
  SKF_TRY(skf_begin_operator(ctx, op));
  return skf_end_operator(ctx, make_adjoint(ctx, part, op), op);
}
