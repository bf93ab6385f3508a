#include "recover/fit.h"

#include <float.h>

#include "lstsq/batched.h"
#include "lstsq/lsmr.h"
#include "operator/csr.h"
#include "operator/operator.h"

bool skf_suits_kernels(skf_engine *engine, const skf_fits *fits) {
  return fits->b.rows <= SKF_BATCH_MOST_ROWS &&
         fits->x.rows + fits->joint <= SKF_RUN(engine, batch_width, fits->b.dtype);
}

skf_status skf_fit_together(skf_engine *engine, const skf_fits *fits) {
  skf_batch_job job = {0};
  skf_describe_fits(fits, SKF_RUN(engine, batch_width, fits->b.dtype), &job);
  if (skf_suits_kernels(engine, fits)) return SKF_RUN(engine, solve_batch, &job);
  skf_mark mark = skf_scratch_mark(engine->ctx);
  SKF_TRY(skf_solve_section(engine, job, false, &(skf_batched_report){0}));
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

typedef struct {
  const skf_map *whole;
  skf_picking picking;
  const double *factors; /* of the columns taken */
  skf_map copied;        /* those columns, if they can be copied */
} submap;

static skf_status apply_factors(const skf_map *part, skf_matrix from, skf_matrix to) {
  const submap *own = part->own;
  skf_sum sum = {{{.x = from, .factor = 1, .diagonal = own->factors}}};
  return SKF_VECTORS(part->engine, combine, &sum, to, NULL);
}

skf_status skf_to_callers_units(const skf_map *part, skf_matrix x) {
  return apply_factors(part, x, x);
}

static skf_status apply_submap(const skf_map *part, bool adjoint, skf_matrix x, skf_matrix y) {
  const submap *own = part->own;
  skf_engine *engine = part->engine;
  if (own->copied.kind) return skf_map_run(&own->copied, adjoint, x, y);
  skf_matrix taken = y;
  if (!adjoint) SKF_TRY(skf_new_block(engine, x.rows, x.cols, x.dtype, &taken));
  skf_matrix whole = taken;
  if (own->picking.indices)
    SKF_TRY(skf_new_block(engine, own->whole->cols, x.cols, x.dtype, &whole));
  if (adjoint) {
    SKF_TRY(skf_map_adjoint(own->whole, x, whole));
    if (own->picking.indices) SKF_TRY(SKF_VECTORS(engine, gather, own->picking, whole, taken));
    return apply_factors(part, taken, y);
  }
  SKF_TRY(apply_factors(part, x, taken));
  if (own->picking.indices) SKF_TRY(SKF_VECTORS(engine, scatter, own->picking, taken, whole));
  return skf_map_apply(own->whole, whole, y);
}

bool skf_can_copy_columns(const skf_map *map) {
  return map->matrix.data || (skf_sparse_of_map(map) && map->engine->ops->memory == SKF_HOST);
}

static skf_status copy_columns(submap *own, skf_map *part) {
  skf_engine *engine = part->engine;
  if (!own->whole->matrix.data)
    return skf_open_sparse_columns(own->whole, own->picking.indices, part->cols, own->factors,
                                   &own->copied);
  skf_move move = {own->whole->matrix, .from_columns = own->picking.indices, .count = part->cols};
  SKF_TRY(skf_new_block(engine, part->rows, part->cols, part->dtype, &move.to));
  SKF_TRY(SKF_SELECT(engine, move, &move));
  skf_sum scaled = {{{.x = move.to, .factor = 1, .times = own->factors}}};
  if (own->factors) SKF_TRY(SKF_VECTORS(engine, combine, &scaled, move.to, NULL));
  part->matrix = move.to;
  return skf_map_of_matrix(engine, move.to, part->dtype, &own->copied);
}

skf_status skf_open_submap(const skf_map *whole, const int64_t *indices, int64_t count,
                           const double *factors, skf_map *part) {
  static const skf_operator_kind kind = {.apply = apply_submap};
  skf_engine *engine = whole->engine;
  submap *own;
  SKF_TRY(skf_scratch(engine->ctx, SKF_HOST, sizeof *own, (void **)&own));
  *own = (submap){whole, {.indices = indices}, .factors = factors};
  *part = (skf_map){engine, whole->rows, count, whole->dtype, .kind = &kind, .own = own};
  if (!indices) return SKF_OK;
  if (!factors) return copy_columns(own, part);
  skf_matrix all = skf_view(factors, whole->cols, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64), taken;
  all.memory = engine->ops->memory;
  SKF_TRY(skf_new_block(engine, count, 1, SKF_FLOAT64, &taken));
  own->factors = taken.data;
  SKF_TRY(SKF_VECTORS(engine, gather, own->picking, all, taken));
  return skf_can_copy_columns(whole) ? copy_columns(own, part) : SKF_OK;
}

/* Of a vector in host memory. Stops after `most`, for which `rows` has room. */
static int64_t list_nonzeros(skf_matrix x, int64_t most, int64_t *rows) {
  const int64_t parts = skf_parts(x.dtype);
  const double *entry = x.data;
  int64_t count = 0;
  for (int64_t row = 0; row < x.rows && count < most; row++, entry += parts)
    if (entry[0] != 0 || entry[parts - 1] != 0) rows[count++] = row;
  return count;
}

skf_status skf_apply_to_iterate(const skf_map *map, skf_matrix x, skf_matrix y) {
  /* Copying a column costs as much as reading a few, or a cache line of each row. */
  const int64_t most = map->cols / (map->matrix.layout == SKF_ROW_MAJOR ? 32 : 8);
  const int64_t fewest_entries = 1 << 14;
  if (!map->matrix.data || x.memory != SKF_HOST || x.cols != 1 || !most ||
      map->rows * map->cols < fewest_entries)
    return skf_map_apply(map, x, y);
  skf_engine *engine = map->engine;
  skf_mark mark = skf_scratch_mark(engine->ctx);
  int64_t *rows;
  SKF_TRY(skf_scratch_indices(engine->ctx, most, &rows));
  const int64_t count = list_nonzeros(x, most, rows);
  skf_matrix values = x;
  skf_map part = *map;
  if (count && count < most) {
    SKF_TRY(skf_new_block(engine, count, 1, x.dtype, &values));
    SKF_TRY(SKF_VECTORS(engine, gather, (skf_picking){.indices = rows}, x, values));
    SKF_TRY(skf_open_submap(map, rows, count, NULL, &part));
  }
  SKF_TRY(skf_map_apply(&part, values, y));
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

skf_status skf_find_residual(const skf_map *map, skf_matrix b, skf_matrix x, skf_matrix residual) {
  SKF_TRY(skf_apply_to_iterate(map, x, residual));
  return skf_add_scaled(map->engine, 1, b, -1, residual, residual);
}

skf_status skf_refine_fit(const skf_map *map, skf_matrix b, skf_refinement goal, skf_matrix x,
                          skf_matrix residual, double *condition) {
  const int64_t usual_iterations = 300;
  skf_engine *engine = map->engine;
  skf_mark mark = skf_scratch_mark(engine->ctx);
  skf_scaled_system system = {.engine = engine, .a = *map, .rows = map->rows, .cols = map->cols};
  skf_lsmr lsmr;
  skf_matrix change;
  SKF_TRY(skf_new_block(engine, map->cols, 1, map->dtype, &system.short_spare));
  SKF_TRY(skf_new_block(engine, map->rows, 1, map->dtype, &system.long_spare));
  SKF_TRY(skf_new_block(engine, map->cols, 1, map->dtype, &change));
  SKF_TRY(skf_new_scalars(engine, 2, &system.squares));
  SKF_TRY(skf_open_lsmr(&system, false, &lsmr));
  lsmr.inverse_norm = *condition = 1;
  for (int64_t col = 0; col < b.cols; col++) {
    skf_matrix column = skf_col_range(x, col, 1);
    /* LSMR stops at the rounding of a target. */
    skf_lsmr_goal own = {.tolerance = goal.reduction,
                         .angle = goal.angle,
                         .target = 1 + goal.residual / (2 * DBL_EPSILON * sqrt((double)b.cols))};
    skf_lsmr_result result;
    double norm;
    lsmr.iterations_left = goal.iterations ? goal.iterations : usual_iterations;
    SKF_TRY(skf_find_residual(map, skf_col_range(b, col, 1), column, lsmr.u));
    SKF_TRY(skf_block_norms(engine, lsmr.u, &norm));
    SKF_TRY(skf_set_zero(engine, change));
    SKF_TRY(skf_run_lsmr(&lsmr, norm, own, change, &result));
    *condition = fmax(*condition, lsmr.norm * sqrt(result.inverse_squares));
    SKF_TRY(skf_add_scaled(engine, 1, column, 1, change, column));
  }
  skf_scratch_rewind(engine->ctx, mark);
  return skf_find_residual(map, b, x, residual);
}

skf_status skf_new_probes(const skf_recovery *self, int64_t rows, int64_t cols,
                          skf_matrix *probes) {
  SKF_TRY(skf_scratch_matrix(self->ctx, SKF_HOST, rows, cols, self->map->dtype, probes));
  for (int64_t at = 0; at < rows * cols * skf_parts(probes->dtype); at++)
    ((double *)probes->data)[at] = skf_start_vector((int)(at & INT32_MAX / 2));
  return skf_in_memory(self->ctx, self->engine->ops->memory, *probes, probes);
}

skf_status skf_make_decoy(const skf_recovery *self, skf_matrix b) {
  skf_matrix probes;
  skf_map unit;
  double norm;
  SKF_TRY(skf_new_probes(self, self->map->cols, 1, &probes));
  SKF_TRY(skf_open_submap(self->map, NULL, probes.rows, self->placed_reciprocals, &unit));
  SKF_TRY(skf_map_apply(&unit, probes, b));
  SKF_TRY(skf_block_norms(self->engine, b, &norm));
  return skf_scale_block(self->engine, 1 / norm, b, b);
}

/* Any direction that A hardly sees would keep about a unit of the probe from coming back. */
skf_status skf_find_whole_condition(const skf_recovery *self, double *condition) {
  const skf_refinement goal = {.reduction = 1e-7, .iterations = 50};
  const double most_missed = 1e-3;
  const skf_map *map = self->map;
  skf_mark mark = skf_scratch_mark(self->ctx);
  skf_matrix probe, found, b, residual;
  skf_map unit;
  double missed;
  SKF_TRY(skf_new_probes(self, map->cols, 1, &probe));
  SKF_TRY(skf_new_block(self->engine, map->cols, 1, map->dtype, &found));
  SKF_TRY(skf_new_block(self->engine, map->rows, 1, map->dtype, &b));
  SKF_TRY(skf_new_block(self->engine, map->rows, 1, map->dtype, &residual));
  SKF_TRY(skf_open_submap(map, NULL, map->cols, self->placed_reciprocals, &unit));
  SKF_TRY(skf_map_apply(&unit, probe, b));
  SKF_TRY(skf_set_zero(self->engine, found));
  SKF_TRY(skf_refine_fit(&unit, b, goal, found, residual, condition));
  SKF_TRY(skf_add_scaled(self->engine, 1, found, -1, probe, found));
  SKF_TRY(skf_block_norms(self->engine, found, &missed));
  if (!(missed <= most_missed)) *condition = INFINITY;
  skf_scratch_rewind(self->ctx, mark);
  return SKF_OK;
}
