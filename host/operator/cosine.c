/* The cosine transform, through a Fourier transform of the same size (Makhoul's method): along each
 * axis the even entries come first and the odd ones follow backwards, and output k is a combination
 * of frequencies k and -k. */
#include "operator/transforms.h"

typedef struct {
  skf_grid grid;
  int64_t *order;
  double complex *factors; /* for each axis, those of `mirror` and then those of its adjoint */
} cosine;

typedef struct {
  skf_picking order;
  skf_matrix factors;
} placed_cosine;

static int64_t factors_before(skf_grid grid, int end) {
  int64_t count = 0;
  for (int axis = 0; axis < end; axis++) count += 4 * grid.lengths[axis];
  return count;
}

static skf_dtype complex_dtype(const skf_map *map) {
  return skf_wider_dtype(map->dtype, SKF_COMPLEX64);
}

static skf_status open_cosine(skf_map *map) {
  const cosine *tables = map->op->own;
  SKF_TRY(skf_prepare_fourier(map->engine));
  SKF_TRY(skf_scratch(map->engine->ctx, SKF_HOST, sizeof(placed_cosine), &map->own));
  placed_cosine *placed = map->own;
  placed->order = (skf_picking){0};
  SKF_TRY(skf_place_array(map->engine, tables->order, map->rows * (int64_t)sizeof(int64_t),
                          &placed->order.indices));
  int64_t count = factors_before(tables->grid, SKF_AXES);
  skf_matrix factors = {tables->factors, count, 1, count, .dtype = SKF_COMPLEX128};
  return skf_as_block(map->engine, factors, complex_dtype(map), &placed->factors);
}

static skf_status mirror_axes(const skf_map *map, bool adjoint, skf_matrix signals) {
  const skf_grid grid = ((const cosine *)map->op->own)->grid;
  const placed_cosine *placed = map->own;
  for (int axis = 0; axis < SKF_AXES; axis++) {
    int64_t first = factors_before(grid, axis) + (adjoint ? 2 * grid.lengths[axis] : 0);
    if (grid.lengths[axis] > 1)
      SKF_TRY(SKF_TRANSFORMS(map->engine, mirror, grid, axis,
                             skf_address(placed->factors, first, 0), signals));
  }
  return SKF_OK;
}

static skf_status apply(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y) {
  skf_engine *engine = map->engine;
  const skf_grid grid = ((const cosine *)map->op->own)->grid;
  const placed_cosine *placed = map->own;
  skf_matrix reordered, signals;
  SKF_TRY(skf_new_block(engine, y.rows, y.cols, y.dtype, &reordered));
  SKF_TRY(skf_new_block(engine, y.rows, y.cols, complex_dtype(map), &signals));
  if (!adjoint) SKF_TRY(SKF_VECTORS(engine, gather, placed->order, x, reordered));
  SKF_TRY(SKF_VECTORS(engine, convert, adjoint ? x : reordered, false, signals));
  if (adjoint) SKF_TRY(mirror_axes(map, true, signals));
  SKF_TRY(SKF_TRANSFORMS(engine, fourier, grid, adjoint, signals, signals));
  if (!adjoint) SKF_TRY(mirror_axes(map, false, signals));
  SKF_TRY(SKF_VECTORS(engine, convert, signals, false, adjoint ? reordered : y));
  return adjoint ? SKF_VECTORS(engine, scatter, placed->order, reordered, y) : SKF_OK;
}

static const skf_operator_kind cosine_kind = {.open = open_cosine, .apply = apply};

static void fill_factors(int64_t n, double complex *factors) {
  for (int64_t k = 0; k < n; k++) {
    double half_scale = sqrt((k ? 2 : 1) / (double)n) / 2;
    double complex own = half_scale * cexp(-I * M_PI * (double)k / (2 * (double)n));
    factors[k] = factors[3 * n + (n - k) % n] = own;
    factors[n + k] = factors[2 * n + k] = conj(own);
  }
}

skf_status skf_make_cosine(skf_context *ctx, skf_grid grid, skf_operator **op) {
  int64_t size = skf_grid_step(grid, -1), count = factors_before(grid, SKF_AXES);
  const int64_t head = skf_round_up(sizeof(cosine), sizeof(double complex));
  double bytes = head + (double)count * sizeof(double complex) + (double)size * sizeof(int64_t);
  SKF_TRY(skf_new_transform(ctx, &cosine_kind, grid, bytes, op));
  (*op)->needs_fourier = true;
  (*op)->host_bytes = bytes;
  cosine *tables = (*op)->own;
  tables->grid = grid;
  tables->factors = (double complex *)((char *)tables + head);
  tables->order = (int64_t *)(tables->factors + count);
  for (int axis = SKF_AXES - 1; axis >= 0; axis--) {
    int64_t n = grid.lengths[axis], step = skf_grid_step(grid, axis);
    fill_factors(n, tables->factors + factors_before(grid, axis));
    for (int64_t k = 1; k < n; k++) {
      int64_t source = 2 * k < n ? 2 * k : 2 * (n - k) - 1;
      for (int64_t i = 0; i < step; i++)
        tables->order[k * step + i] = source * step + tables->order[i];
    }
  }
  return SKF_OK;
}
