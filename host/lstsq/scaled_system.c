#include "lstsq/scaled_system.h"

#include "lstsq/algebra.h"
#include "operator/operator.h"

static skf_term term_of(double factor, const void *diagonal, skf_matrix x) {
  return (skf_term){.x = x, .factor = factor, .diagonal = diagonal};
}

/* Leaves out the terms whose x has NULL data. */
static skf_status combine(const skf_scaled_system *system, skf_term first, skf_term second,
                          skf_term third, skf_matrix to, double *squares) {
  skf_sum sum = {{first, second.x.data ? second : third}};
  if (second.x.data) sum.terms[2] = third;
  return SKF_VECTORS(system->engine, combine, &sum, to, squares);
}

static skf_status set_product(const skf_scaled_system *system, double factor, const void *diagonal,
                              skf_matrix x, skf_matrix to) {
  return combine(system, term_of(factor, diagonal, x), (skf_term){0}, (skf_term){0}, to, NULL);
}

static skf_matrix stretch(skf_matrix vector, int64_t first, int64_t count) {
  vector = skf_row_range(vector, first, count);
  vector.ld = skf_max(count, 1);
  return vector;
}

/* The part of a vector of unknowns that A multiplies. */
static skf_matrix without_lead(const skf_scaled_system *system, skf_matrix x) {
  return stretch(x, x.rows - system->a.cols, system->a.cols);
}

/* y = factor S x + keep from, or the same with S^H. */
typedef struct {
  double factor, keep;
  skf_matrix x, from, y;
  bool travels;  /* `from` is y, and the product with A is to be a round trip */
  bool returned; /* a round trip has already formed it */
} product;

static skf_status travel(const skf_scaled_system *system, skf_matrix x, const void *diagonal,
                         double complex offset, double keep, skf_matrix y) {
  const skf_sparse *a = system->tripper;
  skf_round_trip trip = {.out = {a->csr, a->structure.longest, system->trip_is_adjoint, x, y},
                         .diagonal = diagonal,
                         .offset = {creal(offset), cimag(offset)},
                         .keep = keep,
                         .squares = system->squares,
                         .back = system->trip_is_adjoint ? system->returned
                                                         : without_lead(system, system->returned)};
  return SKF_SPARSE(a->engine, round_trip, &trip);
}

/* The rows of the data. */
static skf_status apply_to_data(skf_scaled_system *system, product p) {
  int64_t m = system->a.rows;
  skf_matrix scaled = system->short_spare, y = stretch(p.y, 0, m);
  skf_term image = term_of(p.factor, system->roots, system->returned);
  if (!p.returned) {
    SKF_TRY(set_product(system, p.factor, system->scale, p.x, scaled));
    if (p.travels)
      return travel(system, without_lead(system, scaled), system->roots,
                    system->lead.data ? skf_get(scaled, 0, 0) : 0, p.keep, y);
    SKF_TRY(skf_map_apply(&system->a, without_lead(system, scaled), system->long_spare));
    image = term_of(1, system->roots, system->long_spare);
  }
  if (system->lead.data)
    SKF_TRY(SKF_VECTORS(system->engine, multiply, system->lead, SKF_PLAIN, stretch(scaled, 0, 1),
                        system->lead_spare));
  return combine(system, image, term_of(1, NULL, system->lead_spare),
                 term_of(p.keep, NULL, stretch(p.from, 0, m)), y, system->squares);
}

static skf_status apply_forward(skf_scaled_system *system, product p) {
  int64_t m = system->a.rows;
  SKF_TRY(apply_to_data(system, p));
  if (!system->penalty) return SKF_OK;
  return combine(system, term_of(p.factor, system->penalty, p.x),
                 term_of(p.keep, NULL, stretch(p.from, m, p.x.rows)), (skf_term){0},
                 stretch(p.y, m, p.x.rows), system->squares + 1);
}

static skf_status apply_adjoint(skf_scaled_system *system, product p) {
  skf_matrix data = stretch(p.x, 0, system->a.rows), penalised = {0};
  skf_matrix sums = p.returned ? system->returned : system->short_spare;
  if (p.travels) {
    SKF_TRY(set_product(system, p.factor, system->roots, data, system->long_spare));
    return travel(system, system->long_spare, system->scale, 0, p.keep, p.y);
  }
  if (system->lead.data)
    SKF_TRY(SKF_VECTORS(system->engine, multiply, system->lead, SKF_ADJOINT, data,
                        stretch(sums, 0, 1)));
  if (!p.returned) {
    if (system->roots) SKF_TRY(set_product(system, 1, system->roots, data, system->long_spare));
    SKF_TRY(skf_map_adjoint(&system->a, system->roots ? system->long_spare : data,
                            without_lead(system, sums)));
  }
  if (system->penalty) penalised = stretch(p.x, data.rows, p.y.rows);
  return combine(system, term_of(p.factor, system->scale, sums),
                 term_of(p.factor, system->penalty, penalised), term_of(p.keep, NULL, p.from), p.y,
                 system->squares);
}

static skf_status apply(skf_scaled_system *system, bool adjoint, product p, double *norm) {
  double squares[2] = {0, 0};
  system->products++;
  SKF_TRY((adjoint ? apply_adjoint : apply_forward)(system, p));
  SKF_TRY(skf_fetch_scalars(system->engine, system->squares, !adjoint && system->penalty ? 2 : 1,
                            squares));
  *norm = sqrt(squares[0] + squares[1]);
  if (isfinite(*norm)) return SKF_OK;
  return skf_fail(system->engine->ctx, SKF_NON_FINITE,
                  "a product with the operator gave NaN or infinity");
}

skf_status skf_apply_system(skf_scaled_system *system, bool adjoint, double factor, skf_matrix x,
                            double keep, skf_matrix from, skf_matrix y, double *norm) {
  return apply(system, adjoint, (product){factor, keep, x, from, .y = y}, norm);
}

/* A round trip serves the second product of a step, or the first of the next. */
skf_status skf_bidiagonalise(skf_scaled_system *system, bool adjoint, bool follows, skf_matrix u,
                             skf_matrix v, double *alpha, double *beta) {
  bool first = system->tripper && system->trip_is_adjoint == adjoint;
  bool second = system->tripper && !first;
  product out = {skf_over(1, *alpha), -skf_over(*alpha, *beta), v, u, u, first, second && follows};
  SKF_TRY(apply(system, adjoint, out, beta));
  product back = {skf_over(1, *beta), -skf_over(*beta, *alpha), u, v, v, second, first};
  return apply(system, !adjoint, back, alpha);
}

/* Host doubles as a vector of `dtype` in the engine's memory. */
static skf_status place(const skf_scaled_system *system, double *values, int64_t count,
                        skf_dtype dtype, skf_matrix *vector) {
  SKF_TRY(skf_new_block(system->engine, count, 1, dtype, vector));
  return skf_transfer(system->engine, skf_as_column(values, count), *vector);
}

static skf_status place_diagonal(const skf_scaled_system *system, double *values, int64_t count,
                                 const void **diagonal) {
  skf_matrix vector;
  SKF_TRY(place(system, values, count, skf_real_dtype(system->a.dtype), &vector));
  *diagonal = vector.data;
  return SKF_OK;
}

/* Also finds the length of the lead. */
static skf_status read_weights(skf_scaled_system *system, const skf_rows *rows, double *length) {
  skf_context *ctx = system->engine->ctx;
  int64_t m = system->used_rows = system->a.rows;
  if (!rows->weights.data && !rows->lead) return SKF_OK;
  double *roots, largest = 0, sum = 0;
  skf_matrix weights = rows->weights;
  SKF_TRY(skf_constant_vector(ctx, m, 1, &roots));
  if (weights.data) SKF_TRY(skf_on_host(ctx, weights, &weights));
  for (int64_t i = 0; i < m; i++) {
    if (weights.data) roots[i] = sqrt(creal(skf_get(weights, i, 0)));
    system->used_rows -= roots[i] == 0;
    skf_add_square(roots[i], &largest, &sum);
  }
  *length = largest * sqrt(sum);
  if (rows->lead) {
    SKF_TRY(place(system, roots, m, system->a.dtype, &system->lead));
    SKF_TRY(skf_new_block(system->engine, m, 1, system->a.dtype, &system->lead_spare));
  }
  if (!weights.data) return SKF_OK;
  SKF_TRY(place_diagonal(system, roots, m, &system->roots));
  system->host_roots = roots;
  double *used;
  SKF_TRY(skf_scratch_doubles(ctx, m, &used));
  for (int64_t i = 0; i < m; i++) used[i] = roots[i] > 0;
  return place_diagonal(system, used, m, &system->used);
}

/* diag(roots) A, as a map whose columns can be measured. */
static skf_status apply_weighted(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y) {
  const skf_scaled_system *system = map->own;
  if (!adjoint) {
    SKF_TRY(skf_map_apply(&system->a, x, y));
    return set_product(system, 1, system->roots, y, y);
  }
  skf_matrix weighted;
  SKF_TRY(skf_new_block(map->engine, x.rows, x.cols, x.dtype, &weighted));
  SKF_TRY(set_product(system, 1, system->roots, x, weighted));
  return skf_map_adjoint(&system->a, weighted, y);
}

static skf_status measure_columns(skf_scaled_system *system, double *norms) {
  static const skf_operator_kind weighted_kind = {.apply = apply_weighted};
  const skf_map *a = &system->a;
  if (!system->roots) return skf_map_column_sizes(a, system->uniform, norms);
  const skf_sparse_pair *sparse = skf_sparse_of_map(a);
  if (sparse) return skf_sparse_column_norms(&sparse->a, system->host_roots, norms);
  skf_operator costs = {.flops = a->op->flops};
  skf_map weighted = {
      a->engine, a->rows, a->cols, a->dtype, .op = &costs, .own = system, .kind = &weighted_kind};
  return skf_map_column_sizes(&weighted, system->uniform, norms);
}

static skf_status choose_scale(skf_scaled_system *system, double ridge, double lead_length) {
  skf_context *ctx = system->engine->ctx;
  int64_t n = system->cols, lead = n - system->a.cols;
  double *scale, *penalty, largest = 0;
  SKF_TRY(skf_constant_vector(ctx, n, lead_length, &scale));
  SKF_TRY(measure_columns(system, scale + lead));
  for (int64_t j = 0; j < n; j++) {
    if (j >= lead) scale[j] = hypot(scale[j], sqrt(ridge));
    largest = fmax(largest, scale[j]);
  }
  double limit = skf_is_single(system->a.dtype) ? 0x1p100 : 0x1p960;
  for (int64_t j = 0; j < n; j++) {
    /* A column that seems empty keeps a scale, in case its norm was only the caller's guess. */
    double norm = system->uniform || scale[j] == 0 ? largest : scale[j];
    if (norm > limit || (norm > 0 && norm < 1 / limit))
      return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                      "a column of A has norm %g, too near the limits of %s to iterate: rescale it",
                      norm, skf_dtype_name(system->a.dtype));
    scale[j] = norm > 0 ? 1 / norm : 1;
  }
  system->host_scale = scale;
  SKF_TRY(place_diagonal(system, scale, n, &system->scale));
  if (ridge == 0) return SKF_OK;
  SKF_TRY(skf_scratch_doubles(ctx, n, &penalty));
  for (int64_t j = lead; j < n; j++) penalty[j] = sqrt(ridge) * scale[j];
  return place_diagonal(system, penalty, n, &system->penalty);
}

/* Names the first bad entry of B or the weights, as a dense solve would. */
static skf_status inspect_targets(skf_engine *engine, const skf_problem *problem) {
  skf_mark mark = skf_scratch_mark(engine->ctx);
  skf_rows rows = {.a = skf_col_range(problem->rows.b, 0, 0),
                   .b = problem->rows.b,
                   .weights = problem->rows.weights};
  skf_matrix_source targets;
  skf_columns columns;
  SKF_TRY(skf_open_matrix_source(engine, rows, engine->ctx->tuning.budget, &targets));
  SKF_TRY(skf_open_columns(&targets.source, &columns));
  SKF_TRY(skf_survey(&targets.source, &columns));
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

/* Setting out along the adjoint, there is no place for a lead or a penalty. */
static skf_status prepare_round_trips(skf_scaled_system *system) {
  const skf_sparse_pair *pair = skf_sparse_of_map(&system->a);
  const skf_sparse *tripper = pair ? skf_round_tripper(pair, system->a.dtype) : NULL;
  if (!tripper) return SKF_OK;
  system->trip_is_adjoint = tripper != &pair->a;
  if (system->trip_is_adjoint && (system->lead.data || system->penalty)) return SKF_OK;
  system->tripper = tripper;
  return skf_new_block(system->engine, system->trip_is_adjoint ? system->a.rows : system->cols, 1,
                       system->a.dtype, &system->returned);
}

/* A wide problem keeps its columns' sizes, which decide the shortest x. */
skf_status skf_open_scaled_system(skf_engine *engine, const skf_operator *a,
                                  const skf_problem *problem, bool unscaled,
                                  skf_scaled_system *system) {
  skf_dtype dtype = problem->rows.b.dtype;
  int64_t m = problem->rows.a.rows, n = skf_unknowns(&problem->rows);
  double lead_length = 0;
  *system =
      (skf_scaled_system){.engine = engine, .rows = problem->ridge > 0 ? m + n : m, .cols = n};
  SKF_TRY(inspect_targets(engine, problem));
  SKF_TRY(skf_map_open(engine, a, dtype, &system->a));
  SKF_TRY(read_weights(system, &problem->rows, &lead_length));
  system->uniform = unscaled || system->used_rows < n;
  system->wide = problem->ridge == 0 && system->used_rows < n;
  SKF_TRY(choose_scale(system, problem->ridge, lead_length));
  SKF_TRY(skf_new_block(engine, n, 1, dtype, &system->short_spare));
  SKF_TRY(skf_new_block(engine, m, 1, dtype, &system->long_spare));
  SKF_TRY(prepare_round_trips(system));
  return skf_new_scalars(engine, 2, &system->squares);
}

/* Brings the largest entry near 1, in two steps so that each factor is within single precision. */
static skf_status normalise(const skf_scaled_system *system, skf_matrix vector, int *exponent) {
  double largest;
  SKF_TRY(skf_check_finite(system->engine, "B", vector, &largest));
  int found = largest > 0 ? ilogb(largest) : 0;
  *exponent += found;
  SKF_TRY(set_product(system, ldexp(1, -found / 2), NULL, vector, vector));
  return set_product(system, ldexp(1, found / 2 - found), NULL, vector, vector);
}

skf_status skf_system_target(const skf_scaled_system *system, skf_matrix b, skf_matrix to,
                             int *exponent) {
  skf_matrix data = stretch(to, 0, b.rows);
  *exponent = 0;
  SKF_TRY(SKF_VECTORS(system->engine, combine, &(skf_sum){0}, to, NULL));
  SKF_TRY(skf_transfer(system->engine, b, data));
  if (system->roots) {
    SKF_TRY(set_product(system, 1, system->used, data, data));
    SKF_TRY(normalise(system, data, exponent));
    SKF_TRY(set_product(system, 1, system->roots, data, data));
  }
  return normalise(system, data, exponent);
}
