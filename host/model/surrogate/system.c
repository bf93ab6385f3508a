/* Turns runs into weighted rows. A derivative is damped so that the basis stays orthogonal with it,
 * and weighted up by the share of the runs that lack it. */
#include <inttypes.h>
#include <string.h>

#include "lstsq/algebra.h"
#include "model/surrogate/samples.h"

typedef struct {
  skf_context *ctx;
  skf_engine *engine;
  const skf_terms *terms;
  const skf_runs *runs;
  skf_system *system;
  skf_matrix points; /* by row */
} builder;

static bool knows_gradient(const skf_runs *runs, int64_t run, int64_t output, int64_t input) {
  int64_t col = output * runs->given.points.cols + input;
  return runs->weights[run] > 0 && !isnan(skf_magnitude(skf_get(runs->given.gradients, run, col)));
}

static bool same_gradients(const skf_runs *runs, int64_t output, int64_t other) {
  for (int64_t run = 0; run < runs->given.gradients.rows; run++)
    for (int64_t input = 0; input < runs->given.points.cols; input++)
      if (knows_gradient(runs, run, output, input) != knows_gradient(runs, run, other, input))
        return false;
  return true;
}

static skf_status refuse_infinite_gradients(skf_context *ctx, const skf_terms *terms,
                                            const skf_runs *runs) {
  skf_matrix gradients = runs->given.gradients;
  for (int64_t run = 0; run < gradients.rows; run++)
    for (int64_t col = 0; runs->weights[run] > 0 && col < gradients.cols; col++)
      if (isinf(skf_magnitude(skf_get(gradients, run, col))))
        return skf_fail(ctx, SKF_NON_FINITE,
                        "row %" PRId64 " of the samples has an infinite derivative by %s", run,
                        terms->space.inputs[col % terms->inputs].name);
  return SKF_OK;
}

/* How the rows of a caller's view add up to a slab's targets. */
typedef struct {
  skf_real_columns from;
  int64_t count;
  int64_t *rows;
  double *shares; /* 0: leave this one out */
  double *shifts; /* how much of the constant function each holds; NULL: none */
} gathering;

static skf_status open_gathering(skf_context *ctx, skf_real_columns from, int64_t count,
                                 gathering *how) {
  *how = (gathering){.from = from, .count = count};
  SKF_TRY(SKF_TAKE(ctx, count, &how->rows));
  return skf_scratch_doubles(ctx, count, &how->shares);
}

/* Adds some rows of one column, whose first entry is at `place`. */
static void gather_rows(const builder *self, gathering how, int64_t column, int64_t place,
                        int64_t first, int64_t end, double *to) {
  double shift = self->runs->shift[column], scale = self->runs->scale[column];
  for (int64_t i = first; i < end; i++) {
    if (how.shares[i] == 0) continue;
    double value = skf_get_real(how.from, place + i * how.from.row_step);
    double part = how.shifts ? how.shifts[i] : 0;
    to[how.rows[i]] += how.shares[i] * ((value - part * shift) * scale);
  }
}

static void gather_band(const builder *self, const gathering *how, int64_t first, skf_matrix to) {
  const int64_t *columns = self->system->column_of + first;
  int64_t count = skf_min(SKF_BAND, to.cols - first), places[SKF_BAND];
  double *band = skf_address(to, 0, first);
  for (int64_t c = 0; c < count; c++) places[c] = skf_real_place(how->from, 0, columns[c]);
  memset(band, 0, count * to.ld * sizeof *band);
  for (int64_t top = 0; top < how->count; top += SKF_BAND) {
    int64_t end = skf_min(top + SKF_BAND, how->count);
    for (int64_t c = 0; c < count; c++) {
      skf_prefetch_band(how->from, places, count, top + c, how->count);
      gather_rows(self, *how, columns[c], places[c], top, end, band + c * to.ld);
    }
  }
}

/* Appends a slab whose points are in the engine's memory, and whose factors are on the host. */
static skf_status add_slab(const builder *self, skf_slab_rows slab, const gathering *how) {
  skf_system *system = self->system;
  skf_memory memory = self->engine->ops->memory;
  skf_matrix to;
  SKF_TRY(skf_work_matrix(&self->ctx->cpu, slab.points.rows, system->columns, SKF_FLOAT64, &to));
#pragma omp parallel for if (to.cols > SKF_BAND && to.rows * to.cols > SKF_PARALLEL_ENTRIES)
  for (int64_t first = 0; first < to.cols; first += SKF_BAND) gather_band(self, how, first, to);
  int64_t used_rows = 0;
#pragma omp parallel for reduction(+ : used_rows) if (to.rows > SKF_PARALLEL_ENTRIES)
  for (int64_t row = 0; row < to.rows; row++) {
    bool used = false;
    for (int64_t part = 0; part < slab.parts; part++)
      used |= skf_real_entry(slab.factors, row, part) != 0;
    used_rows += used;
  }
  system->rows += used_rows;
  SKF_TRY(skf_in_memory(self->ctx, memory, slab.factors, &slab.factors));
  SKF_TRY(skf_in_memory(self->ctx, memory, to, &slab.targets));
  system->host_targets[system->slab_count] = to;
  system->slabs[system->slab_count++] = slab;
  return SKF_OK;
}

/* Given each run's weight as its share, finds the root of each row's, and the shares that make a
 * row's target that root times the weighted mean. */
static skf_status merge_shares(const builder *self, gathering *how, int64_t rows, double **roots) {
  SKF_TRY(skf_scratch_doubles(self->ctx, rows, roots));
  /* Without repeats, no two runs have one row. */
#pragma omp parallel for if (rows > SKF_PARALLEL_ENTRIES && self->runs->points == self->runs->used)
  for (int64_t run = 0; run < how->count; run++) {
    if (how->shares[run] == 0) continue;
    how->rows[run] = self->system->row_of[self->runs->point_of[run]];
    (*roots)[how->rows[run]] += how->shares[run];
  }
#pragma omp parallel for if (rows > SKF_PARALLEL_ENTRIES)
  for (int64_t row = 0; row < rows; row++) (*roots)[row] = sqrt((*roots)[row]);
#pragma omp parallel for if (rows > SKF_PARALLEL_ENTRIES)
  for (int64_t run = 0; run < how->count; run++)
    if (how->shares[run] != 0) how->shares[run] /= (*roots)[how->rows[run]];
  return SKF_OK;
}

static skf_status add_values(const builder *self) {
  const skf_runs *runs = self->runs;
  skf_matrix values = runs->given.values;
  gathering how;
  SKF_TRY(open_gathering(self->ctx, skf_real_columns_of(values, 0, 1), values.rows, &how));
  SKF_TRY(skf_constant_vector(self->ctx, values.rows, 1, &how.shifts));
  memcpy(how.shares, runs->weights, values.rows * sizeof *how.shares);
  SKF_TRY(merge_shares(self, &how, runs->points, &self->system->roots));
  skf_slab_rows slab = {.parts = 1, .factors = skf_as_column(self->system->roots, runs->points)};
  SKF_TRY(skf_in_memory(self->ctx, self->engine->ops->memory, self->points, &slab.points));
  return add_slab(self, slab, &how);
}

static skf_status add_gradients(const builder *self, int input) {
  const skf_runs *runs = self->runs;
  const skf_terms *terms = self->terms;
  skf_system *system = self->system;
  skf_matrix gradients = runs->given.gradients;
  gathering how;
  SKF_TRY(open_gathering(self->ctx, skf_real_columns_of(gradients, input, terms->inputs),
                         gradients.rows, &how));
  int64_t known = 0;
  for (int64_t run = 0; run < how.count; run++) {
    if (!knows_gradient(runs, run, system->column_of[0] / runs->parts, input)) continue;
    double damping = skf_gradient_damping(&terms->space.inputs[input], &terms->axes[input],
                                          skf_real_entry(runs->given.points, run, input));
    how.shares[run] = damping;
    known++;
  }
  /* The damping is kept out of the weights, where its square could leave the range of a double. */
  double *dampings, *roots;
  SKF_TRY(skf_scratch_doubles(self->ctx, system->linked, &dampings));
  for (int64_t run = 0; run < how.count; run++) {
    if (how.shares[run] == 0) continue;
    dampings[system->row_of[runs->point_of[run]]] = how.shares[run];
    how.shares[run] = runs->weights[run] * (double)runs->used / (double)known;
  }
  SKF_TRY(merge_shares(self, &how, system->linked, &roots));
  for (int64_t row = 0; row < system->linked; row++) roots[row] *= dampings[row];
  for (int64_t run = 0; run < how.count; run++)
    if (how.shares[run] != 0) how.shares[run] *= dampings[how.rows[run]];

  int32_t *orders;
  const int32_t **list;
  SKF_TRY(SKF_TAKE(self->ctx, terms->inputs, &orders));
  SKF_TRY(SKF_TAKE(self->ctx, 1, &list));
  for (int j = 0; j < terms->inputs; j++) orders[j] = j == input;
  list[0] = orders;
  system->gradient_slabs++;
  skf_slab_rows slab = {.points = skf_row_range(system->slabs->points, 0, system->linked),
                        .parts = 1,
                        .orders = list,
                        .factors = skf_as_column(roots, system->linked)};
  return add_slab(self, slab, &how);
}

static skf_status add_equations(const builder *self, const skf_equations *set) {
  int64_t rows = set->points.rows, parts = set->coefficients.cols;
  skf_slab_rows slab = {.parts = parts};
  const int32_t **orders;
  gathering how;
  SKF_TRY(SKF_TAKE(self->ctx, parts, &orders));
  for (int64_t part = 0; part < parts; part++) {
    orders[part] = set->orders + part * self->terms->inputs;
    SKF_TRY(skf_read_orders(self->ctx, self->terms, &orders[part]));
  }
  slab.orders = orders;
  SKF_TRY(open_gathering(self->ctx, skf_real_columns_of(set->values, 0, 1), rows, &how));
  SKF_TRY(skf_scratch_doubles(self->ctx, rows, &how.shifts));
  SKF_TRY(skf_work_matrix(&self->ctx->cpu, rows, parts, SKF_FLOAT64, &slab.factors));
  for (int64_t row = 0; row < rows; row++) {
    double weight = set->weights.data ? skf_real_entry(set->weights, row, 0) : 1;
    how.rows[row] = row;
    how.shares[row] = sqrt(weight / self->runs->total_weight);
    for (int64_t part = 0; part < parts; part++) {
      double coefficient = skf_real_entry(set->coefficients, row, part);
      skf_set(slab.factors, row, part, how.shares[row] * coefficient);
      if (!orders[part]) how.shifts[row] += coefficient;
    }
  }
  SKF_TRY(skf_in_memory(self->ctx, self->engine->ops->memory, set->points, &slab.points));
  return add_slab(self, slab, &how);
}

/* Points with any gradient come first. If that moves none, the caller's points serve. */
static skf_status order_points(builder *self) {
  const skf_runs *runs = self->runs;
  skf_system *system = self->system;
  skf_matrix given = runs->given.points;
  SKF_TRY(SKF_TAKE(self->ctx, runs->points, &system->row_of));
  SKF_TRY(SKF_TAKE(self->ctx, given.cols, &system->has_gradient));
  memset(system->row_of, -1, runs->points * sizeof *system->row_of);
  memset(system->has_gradient, 0, given.cols * sizeof *system->has_gradient);
  for (int64_t run = 0; run < runs->given.gradients.rows; run++)
    for (int64_t input = 0; input < given.cols; input++) {
      if (!knows_gradient(runs, run, system->column_of[0] / runs->parts, input)) continue;
      int64_t *row = &system->row_of[runs->point_of[run]];
      if (*row < 0) *row = system->linked++;
      system->has_gradient[input] = true;
    }
  bool moved = false;
  for (int64_t point = 0, next = system->linked; point < runs->points; point++) {
    if (system->row_of[point] < 0) system->row_of[point] = next++;
    moved |= system->row_of[point] != runs->run_of[point];
  }
  bool resident = runs->callers_points.memory == self->engine->ops->memory;
  self->points = skf_row_range(resident ? runs->callers_points : given, 0, runs->points);
  if (!moved) return SKF_OK;
  SKF_TRY(skf_work_matrix(&self->ctx->cpu, runs->points, given.cols, SKF_FLOAT64, &self->points));
#pragma omp parallel for if (runs->points * given.cols > SKF_PARALLEL_ENTRIES)
  for (int64_t point = 0; point < runs->points; point++)
    for (int64_t j = 0; j < given.cols; j++)
      skf_set(self->points, system->row_of[point], j,
              skf_real_entry(given, runs->run_of[point], j));
  return SKF_OK;
}

static skf_status build_system(builder self) {
  const skf_samples *given = &self.runs->given;
  int64_t most_slabs = 1 + self.terms->inputs + given->equation_count;
  SKF_TRY(SKF_TAKE(self.ctx, most_slabs, &self.system->slabs));
  SKF_TRY(SKF_TAKE(self.ctx, most_slabs, &self.system->host_targets));
  SKF_TRY(order_points(&self));
  SKF_TRY(add_values(&self));
  for (int input = 0; input < self.terms->inputs; input++)
    if (self.system->has_gradient[input]) SKF_TRY(add_gradients(&self, input));
  for (int64_t i = 0; i < given->equation_count; i++)
    SKF_TRY(add_equations(&self, &given->equations[i]));
  return SKF_OK;
}

skf_status skf_build_systems(skf_engine *engine, const skf_terms *terms, const skf_runs *runs,
                             skf_system **systems, int64_t *count) {
  skf_context *ctx = engine->ctx;
  int64_t *leaders, *system_of, *columns;
  SKF_TRY(refuse_infinite_gradients(ctx, terms, runs));
  SKF_TRY(SKF_TAKE(ctx, runs->outputs, &leaders));
  SKF_TRY(SKF_TAKE(ctx, runs->outputs, &system_of));
  SKF_TRY(SKF_TAKE(ctx, runs->columns, &columns));
  *count = 0;
  for (int64_t output = 0; output < runs->outputs; output++) {
    int64_t index = 0;
    while (index < *count && !same_gradients(runs, output, leaders[index])) index++;
    if (index == *count) leaders[(*count)++] = output;
    system_of[output] = index;
  }
  SKF_TRY(SKF_TAKE(ctx, *count, systems));
  for (int64_t index = 0; index < *count; index++) {
    skf_system *system = *systems + index;
    *system = (skf_system){.column_of = columns};
    for (int64_t column = 0; column < runs->columns; column++)
      if (system_of[column / runs->parts] == index) columns[system->columns++] = column;
    system->outputs = system->columns / runs->parts;
    columns += system->columns;
    SKF_TRY(build_system(
        (builder){.ctx = ctx, .engine = engine, .terms = terms, .runs = runs, .system = system}));
  }
  return SKF_OK;
}
