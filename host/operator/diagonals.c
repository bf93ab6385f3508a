/* A diagonal matrix, or a stack of them: coil sensitivities. */
#include <inttypes.h>

#include "core/arguments.h"
#include "core/numbers.h"
#include "operator/operator.h"

static skf_matrix diagonals_of(const skf_operator *op) { return *(const skf_matrix *)op->own; }

static skf_status open_diagonals(skf_map *map) {
  SKF_TRY(skf_scratch(map->engine->ctx, SKF_HOST, sizeof(skf_matrix), &map->own));
  return skf_as_block(map->engine, diagonals_of(map->op), map->dtype, map->own);
}

static skf_status apply(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y) {
  const skf_matrix *diagonals = map->own;
  return adjoint ? SKF_VECTORS(map->engine, merge, *diagonals, x, y)
                 : SKF_VECTORS(map->engine, spread, *diagonals, x, y);
}

/* The norm of each row of `diagonals`, which is a column of the operator. */
static skf_status measure(skf_context *ctx, skf_matrix diagonals, double *norms) {
  skf_matrix host;
  SKF_TRY(skf_on_host(ctx, diagonals, &host));
  for (int64_t row = 0; row < host.rows; row++) {
    double sum = 0;
    for (int64_t col = 0; col < host.cols; col++) {
      double complex value = skf_get(host, row, col);
      sum += skf_abs_square(value);
    }
    norms[row] = sqrt(sum);
    if (isnormal(sum)) continue;
    norms[row] = 0;
    for (int64_t col = 0; col < host.cols; col++)
      norms[row] = hypot(norms[row], cabs(skf_get(host, row, col)));
  }
  return SKF_OK;
}

static skf_status column_norms(const skf_map *map, double *norms, bool *found) {
  *found = true;
  return measure(map->engine->ctx, diagonals_of(map->op), norms);
}

static const skf_operator_kind diagonals_kind = {
    .open = open_diagonals, .apply = apply, .column_norms = column_norms};

static skf_status make(skf_context *ctx, const char *name, skf_matrix diagonals,
                       skf_operator **op) {
  SKF_TRY(skf_new_operator(ctx, &diagonals_kind, diagonals.rows * diagonals.cols, diagonals.rows,
                           NULL, 0, sizeof diagonals, op));
  *(skf_matrix *)(*op)->own = diagonals;
  skf_note_entries(*op, diagonals);
  SKF_TRY(skf_reach_view(ctx, name, diagonals));
  double *norms, least = INFINITY, most = 0;
  SKF_TRY(skf_scratch_doubles(ctx, diagonals.rows, &norms));
  SKF_TRY(measure(ctx, diagonals, norms));
  for (int64_t row = 0; row < diagonals.rows; row++) {
    if (!isfinite(norms[row]))
      return skf_fail(ctx, SKF_NON_FINITE, "%s has NaN or infinity at position %" PRId64, name,
                      row);
    least = fmin(least, norms[row]);
    most = fmax(most, norms[row]);
  }
  (*op)->info.alpha = least * least;
  (*op)->info.beta = most * most;
  (*op)->info.norm = most;
  (*op)->diagonal = diagonals.cols == 1;
  return SKF_OK;
}

skf_status skf_operator_diagonal(skf_context *ctx, const skf_matrix *diagonal, skf_operator **op) {
  SKF_TRY(skf_begin_operator(ctx, op));
  skf_matrix view;
  SKF_TRY(skf_read_view(ctx, "the diagonal", diagonal, &view));
  SKF_TRY(skf_check_shape(ctx, "the diagonal", view, view.rows, 1, view.dtype));
  return skf_end_operator(ctx, make(ctx, "the diagonal", view, op), op);
}

skf_status skf_operator_coils(skf_context *ctx, const skf_matrix *maps, skf_operator **op) {
  SKF_TRY(skf_begin_operator(ctx, op));
  skf_matrix view;
  SKF_TRY(skf_read_view(ctx, "maps", maps, &view));
  return skf_end_operator(ctx, make(ctx, "maps", skf_transposed(view), op), op);
}
