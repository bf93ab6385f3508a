/* Chooses terms stepwise, jointly for all outputs. If no few terms fit exactly, their number is
 * that with the least error on held-out samples. */
#include <cblas.h>
#include <inttypes.h>
#include <string.h>

#include "common/blas_threads.h"
#include "lstsq/algebra.h"
#include "model/surrogate/folds.h"
#include "model/surrogate/stepwise.h"
#include "recover/recover.h"

/* There is a path without each fold, and a last one with all the rows. */
enum { WHOLE = SKF_FOLDS };

typedef struct {
  const skf_study *study;
  const skf_system *system;
  skf_stepwise steps;
  skf_matrix targets;
  skf_matrix residuals; /* of the whole's path */
  skf_matrix misses;    /* of each value, by the path that lacks it */
  skf_matrix amounts;   /* of each of the whole's steps */
  double *held_out;     /* the square of the misses, by the number of steps */
  double tolerance;     /* of an exact fit */
  double goal;          /* its squared residual */
  double noise; /* its share of the targets' square; NaN until that is needed, 0 if unknown */
  int64_t count, best; /* steps so far, and those with the least held-out error */
  bool exact;
} selection;

static double square_of(skf_matrix m) {
  double sum = 0;
  for (int64_t col = 0; col < m.cols; col++) sum += pow(skf_column_length(m, col), 2);
  return sum;
}

static skf_status open_selection(const skf_terms *terms, int64_t most, selection *self) {
  self->tolerance = skf_is_single(self->study->runs.given.values.dtype) ? 1e-6 : 1e-12;
  skf_context *ctx = self->study->ctx;
  skf_folds folds;
  SKF_TRY(skf_open_folds(self->study, self->system, terms, &folds));
  self->targets = folds.b;
  SKF_TRY(skf_clone(ctx, SKF_HOST, self->targets, &self->residuals));
  SKF_TRY(skf_clone(ctx, SKF_HOST, skf_row_range(self->residuals, 0, folds.values), &self->misses));
  SKF_TRY(skf_work_matrix(&ctx->cpu, self->residuals.cols, most, SKF_FLOAT64, &self->amounts));
  SKF_TRY(SKF_TAKE(ctx, most + 1, &self->held_out));
  self->held_out[0] = square_of(self->misses);
  self->goal = pow(self->tolerance, 2) * square_of(self->residuals);
  SKF_TRY(skf_open_stepwise(ctx, folds.a, folds.b, folds.masks, most, &self->steps));
  for (int64_t term = 0; term < terms->count; term++)
    if (!isfinite(self->steps.paths[WHOLE].lengths[term]))
      return skf_fail(ctx, SKF_NON_FINITE, "the basis is not finite at some of the points");
  return SKF_OK;
}

/* Takes the last step of some paths from the first rows of a matrix of residuals. */
static void subtract_step(const skf_stepwise *steps, int first, int count, skf_matrix from) {
  SKF_BLAS_THREADS_FOR(SKF_STREAMED_WORK * from.rows * from.cols);
  cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, (int)from.rows, (int)from.cols, count, -1,
              skf_address(steps->directions, 0, first), (int)steps->directions.ld,
              skf_address(steps->amounts, 0, first), (int)steps->amounts.ld, 1, from.data,
              (int)from.ld);
}

static skf_status advance(selection *self, int64_t forced) {
  skf_context *ctx = self->study->ctx;
  skf_stepwise *steps = &self->steps;
  SKF_TRY(skf_step_forward(steps, forced));
  SKF_TRY(skf_copy(ctx, skf_col_range(steps->amounts, WHOLE, 1),
                   skf_col_range(self->amounts, self->count++, 1)));
  subtract_step(steps, WHOLE, 1, self->residuals);
  /* A fold's direction less its masked form is its part on the rows that are held out. */
  SKF_TRY(SKF_RUN(&ctx->cpu, add, -1, steps->masked, steps->directions));
  subtract_step(steps, 0, SKF_FOLDS, self->misses);
  self->held_out[self->count] = square_of(self->misses);
  if (self->count == 1 ||
      skf_is_progress(self->study, self->held_out[self->count], self->held_out[self->best]))
    self->best = self->count;
  self->exact = square_of(self->residuals) <= self->goal;
  return SKF_OK;
}

/* With rows to spare, a fit of all terms shows what share of the targets is noise. */
static skf_status measure_noise(selection *self) {
  skf_context *ctx = self->study->ctx;
  skf_matrix a = self->steps.a, both;
  int64_t rows = self->system->rows, targets = self->targets.cols;
  self->noise = 0;
  if (4 * rows < 5 * a.cols || a.rows <= a.cols) return SKF_OK;
  skf_mark mark = skf_scratch_mark(ctx);
  SKF_TRY(skf_work_matrix(&ctx->cpu, a.rows, a.cols + targets, SKF_FLOAT64, &both));
  SKF_TRY(skf_copy(ctx, a, skf_col_range(both, 0, a.cols)));
  SKF_TRY(skf_copy(ctx, self->targets, skf_col_range(both, a.cols, targets)));
  SKF_TRY(SKF_RUN(&ctx->cpu, householder, both, a.cols));
  double left = square_of(skf_part(both, a.cols, a.cols, a.rows - a.cols, targets));
  self->noise = left / square_of(self->targets) * (double)rows / (double)(rows - a.cols);
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

/* Whether little is left, or little but noise. */
static bool is_explained(const selection *self) {
  return self->held_out[self->best] < self->held_out[0] * fmax(0.1, 1.25 * self->noise);
}

/* Until the signal is explained, a lack of progress means nothing: terms of equal size are found
 * all together or not at all, in at most about so many steps. */
static skf_status judge_progress(selection *self, bool *settled) {
  const int64_t patience = 8;
  double hopeful = 3 * (double)self->system->rows / log((double)self->steps.a.cols + 2);
  *settled = self->count >= 2 * self->best + patience;
  if (*settled && !is_explained(self) && isnan(self->noise)) SKF_TRY(measure_noise(self));
  *settled &= is_explained(self) || (double)self->count >= hopeful;
  return SKF_OK;
}

/* A wrong term that came early adds little once the right ones are there. */
static double negligible_loss(const selection *self, int64_t first, int64_t count) {
  double least = INFINITY;
  for (int64_t step = first; step < count; step++)
    least = fmin(least, square_of(skf_col_range(self->amounts, step, 1)));
  return least / 2;
}

/* `sparsity` counts the constant, or is 0 for the best. */
static skf_status choose_terms(selection *self, int32_t constant, int64_t sparsity, int64_t most,
                               bool *keep, double *held_out) {
  const skf_path *whole = &self->steps.paths[WHOLE];
  for (bool settled = false; !settled || self->count < 2 * sparsity;) {
    SKF_TRY(advance(self, self->count ? -1 : constant));
    if (self->exact || self->count == most || whole->count < self->count) break;
    SKF_TRY(judge_progress(self, &settled));
  }
  int64_t count = self->exact ? self->count : skf_max(self->best, 2 * sparsity);
  count = skf_min(count, whole->count);
  double negligible = self->exact || sparsity ? self->goal / (double)self->count
                                              : negligible_loss(self, constant >= 0, count);
  SKF_TRY(skf_step_back(self->study->ctx, whole, skf_col_range(self->amounts, 0, count), constant,
                        sparsity ? sparsity : count, negligible, keep));
  *held_out = self->exact || (!sparsity && count == 1) ? 0 : INFINITY;
  for (int64_t steps = sparsity ? skf_min(sparsity, count) : count; steps <= count; steps++)
    *held_out = fmin(*held_out, self->held_out[steps]);
  return SKF_OK;
}

/* Among terms of equal size, subspace pursuit finds an exact fit from fewer samples than steps do.
 * If it finds one with at most `most` beside the constant, that replaces the choice. */
static skf_status try_pursuit(const selection *self, int32_t constant, int64_t sparsity,
                              int64_t most, bool *keep, double *held_out) {
  skf_context *ctx = self->study->ctx;
  skf_model model = {.size = sizeof model, .kind = SKF_MODEL_SPARSE, .sparsity = sparsity};
  skf_recover_options options = {.size = sizeof options, .joint = 1, .tolerance = self->tolerance};
  skf_recover_report report = {.size = sizeof report};
  skf_map map;
  skf_matrix x;
  bool *found;
  SKF_TRY(skf_work_matrix(&ctx->cpu, self->steps.a.cols, self->targets.cols, SKF_FLOAT64, &x));
  SKF_TRY(SKF_TAKE(ctx, x.rows, &found));
  SKF_TRY(skf_map_of_matrix(&ctx->cpu, self->steps.a, SKF_FLOAT64, &map));
  skf_status status = skf_recover_with_map(&map, self->targets, &model, &options, x, &report);
  if (status != SKF_OK && status != SKF_NOT_CONVERGED) return status;
  ctx->message[0] = '\0';
  int64_t count = 0;
  for (int64_t term = 0; term < x.rows; term++) {
    found[term] = square_of(skf_row_range(x, term, 1)) > 0;
    count += found[term] && term != constant;
  }
  if (report.stop != SKF_RECOVER_EXACT || count > most) return SKF_OK;
  memcpy(keep, found, x.rows * sizeof *keep);
  *held_out = 0;
  return SKF_OK;
}

skf_status skf_choose_sparse_terms(const skf_study *study, const skf_system *system,
                                   const skf_terms *terms, bool *keep, double *held_out) {
  int64_t wanted = skf_min(study->options.sparsity, terms->count);
  int64_t sparsity = wanted ? skf_min(wanted + (terms->constant >= 0), terms->count) : 0;
  int64_t needed = skf_max(2 * sparsity, SKF_FOLDS);
  if (system->rows < needed)
    return skf_fail(study->ctx, SKF_INVALID_ARGUMENT,
                    "too few samples: this sparse fit needs %" PRId64 ", but there are %" PRId64,
                    needed, system->rows);
  /* With rows to spare, so that an exact fit is no accident. */
  int64_t most =
      skf_min(skf_max(system->rows * 3 / 5, 2), skf_min(terms->count, SKF_MOST_FACTORED_TERMS));
  skf_mark mark = skf_scratch_mark(study->ctx);
  selection self = {.study = study, .system = system, .noise = NAN};
  memset(keep, false, terms->count * sizeof *keep);
  SKF_TRY(open_selection(terms, most, &self));
  SKF_TRY(choose_terms(&self, terms->constant, sparsity, most, keep, held_out));
  if (!self.exact && !is_explained(&self) && self.count < terms->count)
    SKF_TRY(try_pursuit(&self, terms->constant, sparsity, wanted ? wanted : most, keep, held_out));
  if (terms->constant >= 0 || !memchr(keep, true, terms->count))
    keep[skf_max(terms->constant, 0)] = true;
  skf_scratch_rewind(study->ctx, mark);
  return SKF_OK;
}
