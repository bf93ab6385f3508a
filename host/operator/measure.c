/* What solvers ask of a map besides products: columns, and their norms. */
#include <string.h>

#include "core/numbers.h"
#include "operator/operator.h"

enum { PROBES = 32, CACHED_ENTRIES = 1 << 15, GROUP_ENTRIES = 1 << 20 };

/* How many vectors to push through the map at once. */
static int64_t group_size(const skf_map *map) {
  int64_t entries = map->engine->ops->memory == SKF_HOST ? CACHED_ENTRIES : GROUP_ENTRIES;
  return skf_max(entries / skf_max(skf_max(map->rows, map->cols), 1), 1);
}

/* Column j of `to` becomes the unit vector indices[j]. */
static skf_status write_units(skf_engine *engine, const int64_t *indices, skf_matrix to) {
  skf_mark mark = skf_scratch_mark(engine->ctx);
  int64_t *places;
  skf_matrix ones;
  SKF_TRY(skf_scratch(engine->ctx, SKF_HOST, to.cols * sizeof *places, (void **)&places));
  SKF_TRY(skf_scratch_matrix(engine->ctx, SKF_HOST, to.cols, 1, to.dtype, &ones));
  for (int64_t col = 0; col < to.cols; col++) {
    places[col] = col * to.rows + indices[col];
    skf_set(ones, col, 0, 1);
  }
  skf_picking picking = {0};
  SKF_TRY(skf_place_array(engine, places, to.cols * (int64_t)sizeof *places, &picking.indices));
  SKF_TRY(skf_as_block(engine, ones, to.dtype, &ones));
  SKF_TRY(SKF_VECTORS(engine, scatter, picking, ones, skf_reshaped(to, to.rows * to.cols)));
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

skf_status skf_map_columns(const skf_map *map, const int64_t *indices, skf_matrix to) {
  skf_engine *engine = map->engine;
  skf_mark mark = skf_scratch_mark(engine->ctx);
  if (map->matrix.data && map->matrix.dtype != to.dtype) {
    for (int64_t col = 0; col < to.cols; col++)
      SKF_TRY(skf_transfer(engine, skf_col_range(map->matrix, indices[col], 1),
                           skf_col_range(to, col, 1)));
  } else if (map->matrix.data) {
    skf_picking picking = {0};
    SKF_TRY(skf_place_array(engine, indices, to.cols * (int64_t)sizeof *indices, &picking.indices));
    SKF_TRY(SKF_VECTORS(engine, gather, picking, skf_transposed(map->matrix), skf_transposed(to)));
  } else if (map->kind->columns && to.memory == SKF_HOST) {
    SKF_TRY(map->kind->columns(map, indices, to));
  } else {
    skf_matrix units;
    int64_t group = skf_min(group_size(map), to.cols);
    SKF_TRY(skf_new_block(engine, map->cols, group, map->dtype, &units));
    for (int64_t first = 0; first < to.cols; first += group) {
      units.cols = skf_min(group, to.cols - first);
      SKF_TRY(write_units(engine, indices + first, units));
      SKF_TRY(skf_map_apply(map, units, skf_col_range(to, first, units.cols)));
    }
  }
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

static skf_status not_finite(const skf_map *map) {
  return skf_fail(map->engine->ctx, SKF_NON_FINITE, "the operator holds or gives NaN or infinity");
}

/* Divides each column by its largest part, and gives its norm before that. */
static skf_status shrink_and_measure(const skf_map *map, skf_matrix block, double *norms) {
  skf_engine *engine = map->engine;
  skf_mark mark = skf_scratch_mark(engine->ctx);
  double *sizes, *maxima;
  SKF_TRY(skf_scratch_doubles(engine->ctx, block.cols, &sizes));
  SKF_TRY(skf_new_scalars(engine, block.cols, &maxima));
  SKF_TRY(SKF_VECTORS(engine, maxima, block, maxima));
  skf_sum shrunk = {{{.x = block, .factor = 1, .over = maxima}}};
  SKF_TRY(SKF_VECTORS(engine, combine, &shrunk, block, NULL));
  SKF_TRY(skf_fetch_scalars(engine, maxima, block.cols, sizes));
  SKF_TRY(skf_block_norms(engine, block, norms));
  for (int64_t col = 0; col < block.cols; col++) {
    if (!isfinite(sizes[col])) return not_finite(map);
    /* The inverse of a subnormal maximum overflows, and the maximum itself is then near enough. */
    norms[col] = isfinite(norms[col]) ? norms[col] * sizes[col] : sizes[col];
  }
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

static skf_status norms_by_columns(const skf_map *map, double *norms) {
  int64_t group = skf_min(group_size(map), map->cols), *indices;
  skf_matrix columns;
  SKF_TRY(skf_scratch(map->engine->ctx, SKF_HOST, group * sizeof *indices, (void **)&indices));
  SKF_TRY(skf_new_block(map->engine, map->rows, group, map->dtype, &columns));
  for (int64_t first = 0; first < map->cols; first += group) {
    columns.cols = skf_min(group, map->cols - first);
    for (int64_t col = 0; col < columns.cols; col++) indices[col] = first + col;
    SKF_TRY(skf_map_columns(map, indices, columns));
    SKF_TRY(shrink_and_measure(map, columns, norms + first));
  }
  return SKF_OK;
}

/* Unless one of them may have lost digits to its range. */
static bool take_roots(double *squares, int64_t count) {
  const double least = 1e-280, most = 1e280;
  for (int64_t at = 0; at < count; at++)
    if (!(squares[at] > least && squares[at] < most)) return false;
  for (int64_t at = 0; at < count; at++) squares[at] = sqrt(squares[at]);
  return true;
}

/* In one read, unless some squares are out of range. */
static skf_status norms_of_matrix(const skf_map *map, double *norms) {
  skf_engine *engine = map->engine;
  double *squares;
  if (!map->rows || !map->cols) return norms_by_columns(map, norms);
  SKF_TRY(skf_new_scalars(engine, map->cols, &squares));
  skf_rows rows = {.a = skf_transposed(map->matrix)};
  rows.b = skf_col_range(rows.a, 0, 0);
  SKF_TRY(map->matrix.layout == SKF_COLUMN_MAJOR
              ? SKF_VECTORS(engine, dots, map->matrix, map->matrix, squares, NULL)
              : SKF_RUN(engine, row_squares, &rows, NULL, (skf_matrix){0}, false,
                        engine->ctx->tuning.budget, squares));
  SKF_TRY(skf_fetch_scalars(engine, squares, map->cols, norms));
  return take_roots(norms, map->cols) ? SKF_OK : norms_by_columns(map, norms);
}

skf_status skf_write_probe(skf_engine *engine, int64_t number, skf_matrix to) {
  skf_mark mark = skf_scratch_mark(engine->ctx);
  const int64_t run = 1024; /* a column of normals is one task */
  skf_matrix normals;
  SKF_TRY(skf_new_block(engine, run, skf_ceil_div(to.rows, run), SKF_FLOAT64, &normals));
  if (normals.cols == 1) normals.rows = to.rows;
  SKF_TRY(SKF_RUN(engine, draw_normals, 0, number * normals.cols, normals));
  normals = (skf_matrix){normals.data, to.rows, 1, to.rows, .memory = normals.memory};
  SKF_TRY(SKF_VECTORS(engine, convert, normals, false, to));
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

/* Sums the squares of adjoint products: with every unit vector, or else with random ones. */
static skf_status norms_by_rows(const skf_map *map, bool every, double *norms) {
  skf_context *ctx = map->engine->ctx;
  skf_matrix probe, row, host;
  SKF_TRY(skf_new_block(map->engine, map->rows, 1, map->dtype, &probe));
  SKF_TRY(skf_new_block(map->engine, map->cols, 1, map->dtype, &row));
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, row, &host));
  double *largest;
  SKF_TRY(skf_scratch_doubles(ctx, map->cols, &largest));
  memset(norms, 0, map->cols * sizeof *norms);
  for (int64_t i = 0; i < (every ? map->rows : PROBES); i++) {
    SKF_TRY(every ? write_units(map->engine, &i, probe) : skf_write_probe(map->engine, i, probe));
    SKF_TRY(skf_map_adjoint(map, probe, row));
    SKF_TRY(skf_copy(ctx, row, host));
    for (int64_t col = 0; col < map->cols; col++) {
      double complex value = skf_get(host, col, 0);
      if (!skf_is_finite(value)) return not_finite(map);
      skf_add_square(creal(value), &largest[col], &norms[col]);
      skf_add_square(cimag(value), &largest[col], &norms[col]);
    }
  }
  for (int64_t col = 0; col < map->cols; col++)
    norms[col] = largest[col] * sqrt(every ? norms[col] : norms[col] / PROBES);
  return SKF_OK;
}

skf_status skf_map_cheap_norms(const skf_map *map, double *norms, bool *found) {
  skf_mark mark = skf_scratch_mark(map->engine->ctx);
  *found = map->matrix.data || (map->op && map->op->unitary);
  if (map->matrix.data)
    SKF_TRY(norms_of_matrix(map, norms));
  else if (*found)
    for (int64_t col = 0; col < map->cols; col++) norms[col] = 1;
  else if (map->kind->column_norms)
    SKF_TRY(map->kind->column_norms(map, norms, found));
  skf_scratch_rewind(map->engine->ctx, mark);
  for (int64_t col = 0; *found && col < map->cols; col++)
    if (!isfinite(norms[col])) return not_finite(map);
  return SKF_OK;
}

skf_status skf_map_column_norms(const skf_map *map, double *norms, bool *exact) {
  /* Exact norms are worth this many products, or this much work on a small problem. */
  const double most_products = 2 * PROBES, most_flops = 2e8;
  bool found;
  SKF_TRY(skf_map_cheap_norms(map, norms, &found));
  double side = (double)skf_min(map->rows, map->cols);
  bool short_side =
      found || side <= most_products || (map->op && side * map->op->flops <= most_flops);
  if (exact) *exact = short_side;
  if (found) return SKF_OK;
  skf_mark mark = skf_scratch_mark(map->engine->ctx);
  SKF_TRY(short_side && map->cols <= map->rows ? norms_by_columns(map, norms)
                                               : norms_by_rows(map, short_side, norms));
  skf_scratch_rewind(map->engine->ctx, mark);
  return SKF_OK;
}

/* Gives every column a lower bound on the map's norm, from one product. */
static skf_status bound_norm(const skf_map *map, double *norms) {
  skf_engine *engine = map->engine;
  skf_mark mark = skf_scratch_mark(engine->ctx);
  skf_matrix probe, image;
  double length, largest;
  SKF_TRY(skf_new_block(engine, map->rows, 1, map->dtype, &probe));
  SKF_TRY(skf_new_block(engine, map->cols, 1, map->dtype, &image));
  SKF_TRY(skf_write_probe(engine, 0, probe));
  SKF_TRY(skf_block_norms(engine, probe, &length));
  SKF_TRY(skf_map_adjoint(map, probe, image));
  SKF_TRY(skf_check_finite(engine, "a product with the operator", image, &largest));
  for (int64_t j = 0; j < map->cols; j++) norms[j] = largest / length;
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

/* Where columns are alike, the noise in their estimated norms would only raise the condition
 * number. So the logarithms move towards their mean, by the share of their variance that is noise,
 * but no further than noise could have taken them. */
static void shrink_estimates(double *norms, int64_t count) {
  const double noise = 1.0 / (2 * PROBES), furthest = 5 * sqrt(noise);
  double sum = 0, squares = 0;
  int64_t live = 0;
  for (int64_t j = 0; j < count; j++) {
    if (norms[j] == 0) continue;
    double logarithm = log(norms[j]);
    sum += logarithm;
    squares += logarithm * logarithm;
    live++;
  }
  if (!live) return;
  double mean = sum / (double)live, variance = squares / (double)live - mean * mean;
  double share = noise / fmax(variance, noise);
  for (int64_t j = 0; j < count; j++)
    if (norms[j] > 0)
      norms[j] *= exp(fmax(fmin(share * (mean - log(norms[j])), furthest), -furthest));
}

skf_status skf_map_column_sizes(const skf_map *map, bool uniform, double *norms) {
  bool exact;
  if (uniform) {
    SKF_TRY(skf_map_cheap_norms(map, norms, &exact));
    return exact ? SKF_OK : bound_norm(map, norms);
  }
  SKF_TRY(skf_map_column_norms(map, norms, &exact));
  if (!exact) shrink_estimates(norms, map->cols);
  return SKF_OK;
}
