/* The cosine transform, through a Fourier transform (Makhoul's method): along each axis the even
 * entries come first and the odd ones follow backwards, and output k is a combination of
 * frequencies k and -k. Real rows of even length are read as complex ones of half that length. */
#include "operator/transforms.h"

enum { LAST = SKF_AXES - 1, PACKED_TABLE = SKF_AXES, TABLES };

/* The factors of `mirror` for each axis, and then those of `unpack`, in both precisions. */
typedef struct {
  skf_grid grid;
  int64_t starts[TABLES + 1];
  double complex *wide;
  float complex *narrow;
} cosine;

static bool is_packed(const skf_map *map) {
  return !skf_is_complex(map->dtype) && ((const cosine *)map->op->own)->grid.lengths[LAST] % 2 == 0;
}

static bool needs_table(const skf_map *map, int table) {
  if (table >= LAST && is_packed(map)) return table == PACKED_TABLE;
  return table <= LAST && ((const cosine *)map->op->own)->grid.lengths[table] > 1;
}

/* map->own lists the tables in the engine's memory, with NULL for those that are not needed. */
static skf_status open_cosine(skf_map *map) {
  const cosine *own = map->op->own;
  const bool single = skf_is_single(map->dtype);
  const int64_t bytes = single ? sizeof *own->narrow : sizeof *own->wide;
  const char *factors = single ? (char *)own->narrow : (char *)own->wide;
  SKF_TRY(skf_prepare_fourier(map->engine));
  SKF_TRY(skf_scratch(map->engine->ctx, SKF_HOST, TABLES * sizeof(void *), &map->own));
  for (int table = 0; table < TABLES; table++)
    SKF_TRY(skf_place_array(
        map->engine, needs_table(map, table) ? factors + own->starts[table] * bytes : NULL,
        (own->starts[table + 1] - own->starts[table]) * bytes, (const void **)map->own + table));
  return SKF_OK;
}

static skf_status mirror_axes(const skf_map *map, skf_grid grid, bool adjoint, skf_matrix signals) {
  const void *const *tables = map->own;
  for (int axis = 0; axis < SKF_AXES; axis++)
    if (tables[axis])
      SKF_TRY(SKF_TRANSFORMS(map->engine, mirror, grid, axis, tables[axis], adjoint, signals));
  return SKF_OK;
}

/* Between the mirrored signals and the transform's values, which may be the same. */
static skf_status exchange(const skf_map *map, int64_t length, bool adjoint, skf_matrix signals,
                           skf_matrix values) {
  if (signals.data == values.data) return SKF_OK;
  if (!is_packed(map))
    return skf_transfer(map->engine, adjoint ? values : signals, adjoint ? signals : values);
  return SKF_TRANSFORMS(map->engine, unpack, ((const void *const *)map->own)[PACKED_TABLE], adjoint,
                        skf_reshaped(signals, length / 2), skf_reshaped(values, length));
}

/* The Fourier transform's input and output. One is y itself, if that can hold it. */
static skf_status find_room(const skf_map *map, skf_grid inner, bool adjoint, skf_matrix y,
                            skf_matrix *in, skf_matrix *out) {
  const skf_dtype dtype = skf_wider_dtype(y.dtype, SKF_COMPLEX64);
  SKF_TRY(skf_new_block(map->engine, skf_grid_step(inner, -1), y.cols, dtype, in));
  *out = *in;
  if (dtype == y.dtype)
    (adjoint ? in : out)->data = y.data;
  else if (is_packed(map) && (uintptr_t)y.data % skf_entry_bytes(dtype) == 0)
    in->data = y.data;
  else
    return skf_new_block(map->engine, in->rows, in->cols, dtype, out);
  return SKF_OK;
}

static skf_status apply(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y) {
  skf_engine *engine = map->engine;
  const skf_grid grid = ((const cosine *)map->op->own)->grid;
  skf_grid inner = grid;
  skf_matrix in, out;
  if (is_packed(map)) inner.lengths[LAST] /= 2;
  SKF_TRY(find_room(map, inner, adjoint, y, &in, &out));
  skf_matrix folded = is_packed(map) ? y : in;
  folded.data = adjoint ? out.data : in.data;
  if (adjoint) {
    SKF_TRY(exchange(map, grid.lengths[LAST], true, in, x));
    SKF_TRY(mirror_axes(map, inner, true, in));
    SKF_TRY(SKF_TRANSFORMS(engine, fourier, inner, true, in, out));
    return SKF_TRANSFORMS(engine, fold, grid, true, y, folded);
  }
  SKF_TRY(SKF_TRANSFORMS(engine, fold, grid, false, x, folded));
  SKF_TRY(SKF_TRANSFORMS(engine, fourier, inner, false, in, out));
  SKF_TRY(mirror_axes(map, inner, false, out));
  return exchange(map, grid.lengths[LAST], false, out, y);
}

/* Along one axis, the square of function k is a constant plus a multiple of function 2 k, which
 * past the end comes back with the other sign. Replaces the weights of the squares by those of the
 * functions. */
static void expand_squares(int64_t n, int64_t step, double *line, double *weights) {
  const double multiple = 1 / sqrt(2 * (double)n);
  double sum = 0;
  for (int64_t k = 0; k < n; k++) {
    sum += weights[k] = line[k * step];
    line[k * step] = 0;
  }
  line[0] = sum / sqrt((double)n);
  for (int64_t k = 1; 2 * k < n; k++) line[2 * k * step] = multiple * (weights[k] - weights[n - k]);
}

static skf_status weighted_squares(const skf_map *map, double *squares) {
  const skf_grid grid = ((const cosine *)map->op->own)->grid;
  skf_matrix host = skf_view(squares, map->rows, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64), in, out;
  skf_map precise;
  double *room;
  SKF_TRY(skf_scratch_doubles(map->engine->ctx, map->rows, &room));
  for (int axis = 0; axis < SKF_AXES; axis++) {
    const int64_t n = grid.lengths[axis], step = skf_grid_step(grid, axis);
    for (int64_t slab = 0; n > 1 && slab < map->rows; slab += n * step)
      for (int64_t i = 0; i < step; i++) expand_squares(n, step, squares + slab + i, room);
  }
  SKF_TRY(skf_map_open(map->engine, map->op, SKF_FLOAT64, &precise));
  SKF_TRY(skf_as_block(map->engine, host, SKF_FLOAT64, &in));
  SKF_TRY(skf_new_block(map->engine, map->rows, 1, SKF_FLOAT64, &out));
  SKF_TRY(skf_map_adjoint(&precise, in, out));
  return skf_copy(map->engine->ctx, out, host);
}

static const skf_operator_kind cosine_kind = {
    .open = open_cosine, .apply = apply, .weighted_squares = weighted_squares};

static void fill_mirror_table(int64_t n, double complex *factors) {
  for (int64_t k = 0; k < n; k++)
    factors[k] = sqrt((k ? 0.5 : 0.25) / (double)n) * cexp(-I * M_PI * (double)k / (2 * (double)n));
}

/* From the last axis's table. The fourth power of its turn joins the even and odd entries. */
static void fill_packed_table(int64_t n, const double complex *turns, double complex *factors) {
  for (int64_t k = 0; k < n / 2; k++) {
    double complex odd = I * cexp(-2 * I * M_PI * (double)k / (double)n);
    factors[2 * k] = turns[k] * (k ? 1 - odd : 2 - 2 * I);
    factors[2 * k + 1] = k ? turns[k] * (1 + odd) : 0;
  }
}

skf_status skf_make_cosine(skf_context *ctx, skf_grid grid, skf_operator **op) {
  const int64_t head = skf_round_up(sizeof(cosine), sizeof(double complex)), n = grid.lengths[LAST];
  cosine made = {.grid = grid};
  for (int table = 0; table < TABLES; table++)
    made.starts[table + 1] = made.starts[table] + (table <= LAST ? grid.lengths[table]
                                                   : n % 2       ? 0
                                                                 : n);
  const int64_t count = made.starts[TABLES];
  double bytes = (double)head + (double)count * (sizeof *made.wide + sizeof *made.narrow);
  SKF_TRY(skf_new_transform(ctx, &cosine_kind, grid, bytes, op));
  (*op)->needs_fourier = true;
  (*op)->host_bytes = bytes / 2;
  made.wide = (double complex *)((char *)(*op)->own + head);
  made.narrow = (float complex *)(made.wide + count);
  for (int axis = 0; axis < SKF_AXES; axis++)
    fill_mirror_table(grid.lengths[axis], made.wide + made.starts[axis]);
  if (n % 2 == 0)
    fill_packed_table(n, made.wide + made.starts[LAST], made.wide + made.starts[PACKED_TABLE]);
  for (int64_t k = 0; k < count; k++) made.narrow[k] = (float complex)made.wide[k];
  *(cosine *)(*op)->own = made;
  return SKF_OK;
}
