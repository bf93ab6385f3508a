/* Chooses terms by subspace pursuit, jointly for all outputs. If no few terms fit exactly, their
 * number is that with the least error on held-out samples. */
#include <inttypes.h>

#include "lstsq/algebra.h"
#include "model/surrogate/study.h"
#include "recover/recover.h"

enum { FOLDS = 5 };

typedef struct {
  const skf_study *study;
  const skf_system *system;
  skf_basis_source source;
  skf_matrix a, b;      /* in the engine's memory; b is in the mass matrix's coordinates */
  skf_matrix b_part, x; /* the same */
  double size;          /* |the rows of b that are values|^2 */
  double *mask, *lengths;
} pursuit;

static skf_status generate_matrix(const pursuit *self) {
  for (int64_t slab = 0, first = 0; slab < self->system->slab_count; slab++) {
    int64_t rows = self->system->slabs[slab].points.rows;
    SKF_TRY(skf_generate_rows(&self->source, slab, 0, skf_row_range(self->a, first, rows)));
    first += rows;
  }
  return SKF_OK;
}

static skf_status open_pursuit(const skf_terms *terms, pursuit *self) {
  const skf_study *study = self->study;
  const skf_system *system = self->system;
  skf_context *ctx = study->ctx;
  skf_engine *engine = study->engine;
  SKF_TRY(skf_open_basis_source(engine, terms, system->slabs, system->slab_count, &self->source));
  int64_t rows = self->source.source.rows;
  if (rows > SKF_MOST_STORED_ENTRIES / terms->count)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "a sparse fit stores its design matrix, and %" PRId64 " rows times %d terms is "
                    "past the limit of 2^28 entries: lower the degree, or use the hyperbolic set",
                    rows, terms->count);
  skf_matrix targets;
  SKF_TRY(skf_work_matrix(engine, rows, terms->count, SKF_FLOAT64, &self->a));
  SKF_TRY(skf_work_matrix(&ctx->cpu, rows, system->columns, SKF_FLOAT64, &targets));
  for (int64_t slab = 0, first = 0; slab < system->slab_count; slab++) {
    skf_matrix part = system->host_targets[slab];
    SKF_TRY(skf_copy(ctx, part, skf_row_range(targets, first, part.rows)));
    first += part.rows;
  }
  if (study->mass.given) {
    SKF_TRY(skf_mass_coordinates(&study->mass, targets, &targets));
  } else if (targets.cols > rows) { /* the same norms, in fewer columns */
    skf_mass plain = {.ctx = ctx, .outputs = targets.cols, .parts = 1};
    SKF_TRY(skf_mass_coordinates(&plain, targets, &targets));
  }
  for (int64_t col = 0; col < targets.cols; col++)
    self->size += pow(skf_column_length(skf_row_range(targets, 0, study->runs.points), col), 2);
  SKF_TRY(skf_in_memory(ctx, engine->ops->memory, targets, &self->b));
  SKF_TRY(generate_matrix(self));
  SKF_TRY(skf_scratch_like(ctx, engine->ops->memory, self->b, &self->b_part));
  SKF_TRY(skf_work_matrix(engine, terms->count, targets.cols, SKF_FLOAT64, &self->x));
  SKF_TRY(SKF_TAKE(ctx, targets.cols, &self->lengths));
  return SKF_TAKE(ctx, rows, &self->mask);
}

/* Sets x. A smooth function is only nearly sparse, so an inexact fit is no failure here. */
static skf_status pursue(const pursuit *self, skf_matrix b, int64_t sparsity, bool *exact) {
  skf_context *ctx = self->study->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_model model = {.size = sizeof model, .kind = SKF_MODEL_SPARSE, .sparsity = sparsity};
  skf_recover_options options = {.size = sizeof options, .joint = 1};
  options.tolerance = skf_is_single(self->study->runs.given.values.dtype) ? 1e-6 : 1e-12;
  skf_recover_report report = {.size = sizeof report};
  skf_map map;
  SKF_TRY(skf_map_of_matrix(self->study->engine, self->a, SKF_FLOAT64, &map));
  skf_status status = skf_recover_with_map(&map, b, &model, &options, self->x, &report);
  if (status != SKF_OK && status != SKF_NOT_CONVERGED) return status;
  ctx->message[0] = '\0';
  *exact = report.stop == SKF_RECOVER_EXACT;
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

/* Even, and out of step with any grid. */
static int fold_of(int64_t row) {
  return (int)(((uint64_t)row * 0x9e3779b97f4a7c15 >> 32) * FOLDS >> 32);
}

/* A point's value and derivatives are held out together, and equations never. The matrix is
 * masked in place and then generated again, which spares a second copy. */
static skf_status add_fold(const pursuit *self, int fold, int64_t sparsity, double *error) {
  skf_engine *engine = self->study->engine;
  const skf_system *system = self->system;
  double *mask = self->mask;
  for (int64_t slab = 0; slab < system->slab_count; slab++)
    for (int64_t row = 0; row < system->slabs[slab].points.rows; row++)
      *mask++ = slab > system->gradient_slabs || fold_of(row) != fold;
  bool exact;
  SKF_TRY(SKF_RUN(engine, rescale, self->mask, self->a, NULL, NULL, self->a));
  SKF_TRY(SKF_RUN(engine, rescale, self->mask, self->b, NULL, NULL, self->b_part));
  SKF_TRY(pursue(self, self->b_part, sparsity, &exact));
  SKF_TRY(generate_matrix(self));

  int64_t points = self->study->runs.points;
  skf_matrix misses = skf_row_range(self->b_part, 0, points);
  for (int64_t row = 0; row < points; row++) self->mask[row] = 1 - self->mask[row];
  SKF_TRY(SKF_RUN(engine, copy, skf_row_range(self->b, 0, points), misses));
  SKF_TRY(
      SKF_RUN(engine, multiply, -1, skf_row_range(self->a, 0, points), false, self->x, 1, misses));
  SKF_TRY(SKF_RUN(engine, rescale, self->mask, misses, NULL, NULL, misses));
  SKF_TRY(SKF_RUN(engine, column_norms, misses, self->lengths));
  for (int64_t col = 0; col < misses.cols; col++) *error += pow(self->lengths[col], 2);
  return SKF_OK;
}

static skf_status hold_out(const pursuit *self, int64_t sparsity, double *error) {
  *error = 0;
  for (int fold = 0; fold < FOLDS; fold++) SKF_TRY(add_fold(self, fold, sparsity, error));
  return SKF_OK;
}

/* A fold must have twice as many rows as terms. Until most of the signal is explained, a lack of
 * progress means nothing: terms of equal size are found all together or not at all. */
static skf_status search_sparsity(const pursuit *self, int64_t *best, double *least) {
  int64_t most = skf_min(self->system->rows * (FOLDS - 1) / (2 * (int64_t)FOLDS), self->a.cols);
  int failures = 0;
  *least = INFINITY;
  for (int64_t sparsity = 1;; sparsity = skf_min(sparsity + 1 + sparsity / 3, most)) {
    double error;
    SKF_TRY(hold_out(self, sparsity, &error));
    failures++;
    if (error < 0.98 * *least) {
      *least = error;
      *best = sparsity;
      failures = 0;
    }
    bool past_best = failures >= 3 || (failures >= 2 && error > 2 * *least);
    bool settled = past_best && (*least < self->size / 2 || sparsity > 64);
    if (settled || sparsity >= most) return SKF_OK;
  }
}

/* Marks the rows of x that are more than rounding, but at most `most` beside the constant. */
static skf_status mark_support(const pursuit *self, int32_t constant, int64_t most, bool *keep) {
  skf_matrix x;
  double *sizes, *lengths, largest = 0;
  SKF_TRY(skf_on_host(self->study->ctx, self->x, &x));
  SKF_TRY(skf_scratch_doubles(self->study->ctx, x.rows, &sizes));
  SKF_TRY(SKF_TAKE(self->study->ctx, x.rows, &lengths));
  SKF_TRY(SKF_RUN(self->study->engine, column_norms, self->a, lengths));
  for (int64_t col = 0; col < x.cols; col++)
    for (int64_t term = 0; term < x.rows; term++) {
      sizes[term] = fmax(sizes[term], lengths[term] * fabs(skf_real_entry(x, term, col)));
      largest = fmax(largest, sizes[term]);
    }
  int64_t kept = 0, weakest = 0;
  for (int64_t term = 0; term < x.rows; term++) {
    keep[term] = sizes[term] > 1e-13 * largest && term != constant;
    if (keep[term] && (!kept++ || sizes[term] < sizes[weakest])) weakest = term;
  }
  if (kept > most) keep[weakest] = false;
  if (constant >= 0 || !kept) keep[skf_max(constant, 0)] = true;
  return SKF_OK;
}

skf_status skf_pursue_terms(const skf_study *study, const skf_system *system,
                            const skf_terms *terms, bool *keep, double *held_out) {
  int64_t wanted = study->options.sparsity;
  int64_t sparsity = skf_min(wanted + (terms->constant >= 0), terms->count);
  int64_t needed = skf_max(wanted ? 2 * sparsity : 0, FOLDS);
  if (system->rows < needed)
    return skf_fail(study->ctx, SKF_INVALID_ARGUMENT,
                    "too few samples: this sparse fit needs %" PRId64 ", but there are %" PRId64,
                    needed, system->rows);
  skf_mark mark = skf_scratch_mark(study->ctx);
  pursuit self = {.study = study, .system = system};
  bool exact;
  SKF_TRY(open_pursuit(terms, &self));
  SKF_TRY(pursue(&self, self.b, wanted ? sparsity : 0, &exact));
  *held_out = 0;
  if (!exact) {
    SKF_TRY(wanted ? hold_out(&self, sparsity, held_out)
                   : search_sparsity(&self, &sparsity, held_out));
    SKF_TRY(pursue(&self, self.b, sparsity, &exact));
  }
  /* The values are centred, so an error above their size means that the constant alone is best. */
  if (!wanted && terms->constant >= 0 && *held_out > self.size) {
    SKF_TRY(skf_set_zero(study->engine, self.x));
    *held_out = 0;
  }
  SKF_TRY(mark_support(&self, terms->constant, wanted ? wanted : terms->count, keep));
  skf_scratch_rewind(study->ctx, mark);
  return SKF_OK;
}
