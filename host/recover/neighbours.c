#include "recover/neighbours.h"

#include <string.h>

#include "recover/fit.h"

typedef struct {
  const skf_recovery *problem;
  const skf_case *member;
  const skf_sparse_fit *fit;
  skf_matrix x, products; /* one column each, in host memory */
  skf_matrix gradient;    /* A^H times the residual, in host memory; NULL data until needed */
} search;

/* products = A^H (A x), or with data in b, A^H (b - A x). Both x and products are in host memory,
 * and may be the same. */
static skf_status correlate(const skf_recovery *problem, skf_matrix b, skf_matrix x,
                            skf_matrix products) {
  const skf_map *map = problem->map;
  skf_mark mark = skf_scratch_mark(problem->ctx);
  skf_matrix image, back;
  SKF_TRY(skf_as_block(problem->engine, x, map->dtype, &x));
  SKF_TRY(skf_new_block(problem->engine, map->rows, x.cols, map->dtype, &image));
  SKF_TRY(skf_new_block(problem->engine, map->cols, x.cols, map->dtype, &back));
  SKF_TRY(b.data ? skf_find_residual(map, b, x, image) : skf_apply_to_iterate(map, x, image));
  SKF_TRY(skf_map_adjoint(map, image, back));
  SKF_TRY(skf_copy(problem->ctx, back, products));
  skf_scratch_rewind(problem->ctx, mark);
  return SKF_OK;
}

/* Of every column with a sum of unit ones, which are named by their places in the fit. */
static skf_status correlate_sum(const search *self, const int64_t *places, int64_t count) {
  memset(self->x.data, 0, self->x.rows * skf_entry_bytes(self->x.dtype));
  for (int64_t at = 0; at < count; at++) {
    const int64_t col = self->fit->rows.indices[places[at]];
    skf_set(self->x, col, 0, 1 / self->problem->lengths[col]);
  }
  return correlate(self->problem, (skf_matrix){0}, self->x, self->products);
}

/* A neighbour of any column in the sum correlates with it by nearly 1. */
static bool shows_neighbour(const search *self) {
  const double near = 0.6, *products = self->products.data, *x = self->x.data;
  const int64_t parts = skf_parts(self->x.dtype);
  for (int64_t col = 0; col < self->x.rows; col++) {
    const double unit = 1 / self->problem->lengths[col];
    const double re = unit * products[parts * col],
                 im = parts == 2 ? unit * products[2 * col + 1] : 0;
    if (re * re + im * im > near * near && x[parts * col] == 0) return true;
  }
  return false;
}

static skf_status find_gradient(search *self) {
  const skf_sparse_fit *fit = self->fit;
  skf_matrix *all = &self->gradient;
  SKF_TRY(skf_scratch_matrix(self->problem->ctx, SKF_HOST, self->x.rows, fit->values.cols,
                             self->x.dtype, all));
  memset(all->data, 0, all->rows * all->cols * skf_entry_bytes(all->dtype));
  for (int64_t at = 0; at < fit->rows.length; at++)
    for (int64_t k = 0; fit->rows.indices[at] >= 0 && k < all->cols; k++)
      skf_set(*all, fit->rows.indices[at], k, skf_get(fit->values, at, k));
  return correlate(self->problem, fit->b, *all, *all);
}

/* The energy that a column of this length would fit, were the entry at `place` taken out. The
 * products are those with that entry's column. */
static double energy_taken(const search *self, int64_t place, int64_t col, double length) {
  const double own_length = self->problem->lengths[self->fit->rows.indices[place]];
  const double complex overlap = skf_get(self->products, col, 0) / length;
  double energy = 0;
  for (int64_t k = 0; k < self->gradient.cols; k++)
    energy += skf_abs_square(skf_get(self->gradient, col, k) / length +
                             own_length * skf_get(self->fit->values, place, k) * overlap);
  return energy;
}

/* The same with the column's true length, since the problem's may be an estimate. */
static skf_status measure_energy(const search *self, int64_t place, int64_t col, double *energy) {
  const skf_recovery *problem = self->problem;
  skf_mark mark = skf_scratch_mark(problem->ctx);
  skf_matrix column;
  double length;
  SKF_TRY(skf_new_block(problem->engine, problem->map->rows, 1, problem->map->dtype, &column));
  SKF_TRY(skf_map_columns(problem->map, &col, column));
  SKF_TRY(skf_scale_block(problem->engine, 1 / problem->lengths[col], column, column));
  SKF_TRY(skf_block_norms(problem->engine, column, &length));
  *energy = energy_taken(self, place, col, length * problem->lengths[col]);
  skf_scratch_rewind(problem->ctx, mark);
  return SKF_OK;
}

/* The best other column must fit less than the entry's own, by three standard deviations. */
static skf_status try_moving(search *self, int64_t place, bool *found) {
  const skf_recovery *problem = self->problem;
  const skf_case *member = self->member;
  const int64_t own = self->fit->rows.indices[place];
  /* Complex entries count once, since their noise may all be in one part. */
  const int64_t spare = skf_max(problem->measurements - member->sparsity, 1) * problem->joint;
  if (!self->gradient.data) SKF_TRY(find_gradient(self));
  SKF_TRY(correlate_sum(self, &place, 1));
  int64_t best = -1;
  double most = 0, kept;
  for (int64_t col = 0; col < self->x.rows; col++) {
    if (col == own || !isnormal(problem->lengths[col])) continue;
    const double energy = energy_taken(self, place, col, problem->lengths[col]);
    if (energy > most) best = col;
    most = fmax(most, energy);
  }
  if (best < 0) return SKF_OK;
  SKF_TRY(measure_energy(self, place, own, &kept));
  SKF_TRY(measure_energy(self, place, best, &most));
  *found = kept - most < 9 * member->residual * member->residual / (double)spare;
  return SKF_OK;
}

/* Columns are screened in groups so small that others correlate with their sum by at most about a
 * half. An entry not far above the residual is left to the error estimate. */
skf_status skf_find_rival_column(const skf_recovery *problem, const skf_case *member,
                                 const skf_sparse_fit *fit, bool *lonely, bool *found) {
  const skf_map *map = problem->map;
  const double least = fmax(2 * member->residual, 0.05 * member->norm);
  const int64_t group =
      skf_max((int64_t)((double)problem->measurements / (8 * log((double)map->cols + 1))), 1);
  const int64_t *rows = fit->rows.indices;
  skf_mark mark = skf_scratch_mark(problem->ctx);
  search self = {.problem = problem, .member = member, .fit = fit};
  int64_t *places, count = 0;
  *found = false;
  SKF_TRY(skf_scratch_indices(problem->ctx, fit->rows.length, &places));
  for (int64_t at = 0; at < fit->rows.length; at++)
    if (rows[at] >= 0 && !lonely[rows[at]] &&
        skf_row_energy(problem, fit->values, at, rows[at]) > least * least)
      places[count++] = at;
  if (count) {
    SKF_TRY(skf_scratch_matrix(problem->ctx, SKF_HOST, map->cols, 1, map->dtype, &self.x));
    SKF_TRY(skf_scratch_like(problem->ctx, SKF_HOST, self.x, &self.products));
  }
  for (int64_t first = 0; first < count && !*found; first += group) {
    const int64_t end = skf_min(first + group, count);
    SKF_TRY(correlate_sum(&self, places + first, end - first));
    const bool crowded = shows_neighbour(&self);
    for (int64_t at = first; at < end && !*found; at++) {
      lonely[rows[places[at]]] = !crowded;
      if (crowded) SKF_TRY(try_moving(&self, places[at], found));
    }
  }
  skf_scratch_rewind(problem->ctx, mark);
  return SKF_OK;
}
