/* Sparse, block sparse and sparse in levels: runs the pursuit on a section of the batch at a time,
 * then judges its answers and writes them. */
#include <float.h>
#include <string.h>

#include "recover/columns.h"
#include "recover/fit.h"
#include "recover/sparse_section.h"

/* Counts a member's nonzero rows and blocks, and measures the blocks for the judge. An exact fit
 * first loses the rows that hold only its rounding, which sets *dropped. */
static int64_t tidy_support(const sections *self, int64_t at, bool *dropped) {
  const skf_recovery *problem = &self->problem;
  skf_case *member = case_of(self, at);
  skf_matrix values = values_of(self, &self->supports, at);
  int64_t *rows = rows_of(&self->supports, at), blocks = 0, last_block = -1;
  double negligible = 0;
  if (skf_fits_exactly(problem, member, member->residual))
    negligible = fmin(problem->options.tolerance * member->norm / 4,
                      32 * fmax(member->residual, DBL_EPSILON * member->norm));
  for (int64_t i = 0; i < self->longest && rows[i] >= 0; i++) {
    double energy = skf_row_energy(problem, values, i, rows[i]);
    if (energy <= negligible * negligible) {
      rows[i] = -1;
      *dropped = true;
      continue;
    }
    member->sparsity++;
    if (rows[i] / problem->model.width != last_block) self->judge.energies[blocks++] = 0;
    self->judge.energies[blocks - 1] += energy;
    last_block = rows[i] / problem->model.width;
  }
  return blocks;
}

static skf_status measure_again(const sections *self) {
  const skf_recovery *problem = &self->problem;
  skf_engine *engine = problem->engine;
  int64_t joint = problem->joint;
  int64_t most = skf_ceil_div(skf_columns_at_once(problem, problem->map->cols), joint);
  for (int64_t first = 0; first < self->count; first += most) {
    skf_mark mark = skf_scratch_mark(problem->ctx);
    int64_t count = skf_min(most, self->count - first);
    skf_matrix x, residual, b = skf_col_range(self->b, first * joint, count * joint);
    double *norms;
    SKF_TRY(skf_new_block(engine, problem->map->cols, b.cols, b.dtype, &x));
    SKF_TRY(skf_new_block(engine, b.rows, b.cols, b.dtype, &residual));
    SKF_TRY(skf_scratch_doubles(problem->ctx, count, &norms));
    SKF_TRY(skf_set_zero(engine, x));
    SKF_TRY(skf_place_supports(problem, part_of(self, first, count), x));
    SKF_TRY(skf_find_residual(problem->map, b, x, residual));
    residual.ld = residual.rows *= joint;
    residual.cols = count;
    SKF_TRY(skf_block_norms(engine, residual, norms));
    for (int64_t at = 0; at < count; at++) case_of(self, first + at)->residual = norms[at];
    skf_scratch_rewind(problem->ctx, mark);
  }
  return SKF_OK;
}

static skf_status write_section(const sections *self) {
  const skf_recovery *problem = &self->problem;
  double largest = skf_is_single(problem->x.dtype) ? FLT_MAX : DBL_MAX;
  for (int64_t at = 0; at < self->count; at++) {
    skf_matrix values = values_of(self, &self->supports, at);
    for (int64_t col = 0; col < values.cols; col++)
      for (int64_t i = 0; i < self->longest; i++) {
        if (rows_of(&self->supports, at)[i] < 0) continue;
        double complex value = skf_get(values, i, col) / case_of(self, at)->scale;
        if (!(skf_magnitude(value) <= largest)) return skf_fail_on_overflow(problem);
        skf_set(values, i, col, value);
      }
  }
  return skf_place_supports(problem, self->supports,
                            skf_col_range(problem->x, self->first * problem->joint, self->b.cols));
}

static skf_status solve_section(sections *self) {
  const skf_recovery *problem = &self->problem;
  skf_context *ctx = problem->ctx;
  int64_t count = self->count, cols = count * problem->joint;
  skf_lists *rows = &self->supports.rows;
  *rows = (skf_lists){NULL, self->longest, self->longest};
  SKF_TRY(skf_new_block(problem->engine, problem->map->rows, cols, problem->map->dtype, &self->b));
  SKF_TRY(skf_scratch(ctx, SKF_HOST, count * sizeof *self->searches, (void **)&self->searches));
  SKF_TRY(skf_scratch(ctx, SKF_HOST, count * sizeof *self->results, (void **)&self->results));
  SKF_TRY(
      skf_scratch(ctx, SKF_HOST, count * rows->pitch * sizeof(int64_t), (void **)&rows->indices));
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, self->longest, cols, self->b.dtype,
                             &self->supports.values));
  memset(rows->indices, -1, count * rows->pitch * sizeof(int64_t));
  SKF_TRY(skf_load_members(problem, self->first, self->b));
  SKF_TRY(skf_search_section(self));
  bool dropped = false;
  for (int64_t at = 0; at < count; at++) {
    if (case_of(self, at)->scale == 0) continue;
    case_of(self, at)->residual = self->results[at].residual;
    int64_t blocks = tidy_support(self, at, &dropped);
    const skf_sparse_fit fit = {skf_col_range(self->b, at * problem->joint, problem->joint),
                                {rows_of(&self->supports, at), self->longest, self->longest},
                                values_of(self, &self->supports, at)};
    SKF_TRY(skf_judge_support(&self->judge, &self->results[at], &fit, blocks, case_of(self, at)));
  }
  if (dropped) SKF_TRY(measure_again(self));
  return write_section(self);
}

static skf_status clear_output(const skf_recovery *self) {
  skf_matrix x = self->x.layout == SKF_ROW_MAJOR ? skf_transposed(self->x) : self->x;
  x.rows *= skf_parts(x.dtype);
  x.ld *= skf_parts(x.dtype);
  x.dtype = skf_real_dtype(x.dtype);
  skf_engine *engine = x.memory == SKF_HOST ? &self->ctx->cpu : self->engine;
  return skf_set_zero(engine, x);
}

/* A batch that takes more columns than A has repays a copy in which each is contiguous. */
static skf_status store_by_columns(sections *self) {
  const skf_map *map = self->problem.map;
  skf_matrix table;
  if (!map->matrix.data || map->matrix.layout == SKF_COLUMN_MAJOR) return SKF_OK;
  if (self->problem.count * self->longest < map->cols) return SKF_OK;
  SKF_TRY(skf_as_block(map->engine, map->matrix, map->dtype, &table));
  self->problem.map = &self->map;
  return skf_map_of_matrix(map->engine, table, map->dtype, &self->map);
}

skf_status skf_recover_sparse(const skf_recovery *problem) {
  const skf_model *model = &problem->model;
  const int64_t most_on_cpu = 2048, vectors_of_a_member = 8;
  sections self = {.problem = *problem, .size = problem->map->cols / model->width};
  skf_column_cache cache;
  self.pattern = (skf_pattern){1, model->width, &self.size, &self.kept};
  self.kept = model->sparsity;
  if (model->kind == SKF_MODEL_LEVELS) {
    self.pattern = (skf_pattern){model->parts, 1, model->sizes, model->ranks};
    self.kept = skf_pattern_columns(&self.pattern);
  }
  int64_t most_blocks = self.kept ? self.kept : skf_begin_search(problem, &(skf_case){0}).most;
  self.longest = most_blocks * model->width;
  SKF_TRY(skf_open_support_judge(&self.problem, !self.kept, most_blocks, &self.judge));
  SKF_TRY(store_by_columns(&self));
  if (!problem->map->matrix.data && problem->engine->ops->memory == SKF_HOST) {
    SKF_TRY(skf_open_column_cache(problem, &cache));
    self.problem.cache = &cache;
  }
  SKF_TRY(clear_output(problem));

  int64_t bytes = vectors_of_a_member * (problem->map->rows + 2 * self.longest) *
                  skf_entry_bytes(problem->map->dtype);
  int64_t most = skf_max(problem->ctx->tuning.budget / bytes, 1);
  if (problem->engine == &problem->ctx->cpu) most = skf_min(most, most_on_cpu);
  for (; self.first < problem->count; self.first += most) {
    skf_mark mark = skf_scratch_mark(problem->ctx);
    self.count = skf_min(most, problem->count - self.first);
    SKF_TRY(solve_section(&self));
    skf_scratch_rewind(problem->ctx, mark);
  }
  return SKF_OK;
}
