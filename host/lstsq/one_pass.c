/* The pass gives the Gram matrix C^H C of Q = M P^-1, and Q^H E for E = T - M X. Then R = C P, the
 * projected targets are R X + z with z = C^-H Q^H E, and |E|^2 - |z|^2 is left of their squares. */
#include "lstsq/one_pass.h"

#include "lstsq/algebra.h"
#include "lstsq/pilot.h"

/* Rounding in M X acts on T, so X may not be much longer than its target, with unit columns. */
static const double longest_start = 8;

/* From a start of zero, a residual smaller than this share of its target would cancel, unless
 * the data is in single precision. */
static const double least_misfit = 1.0 / 16;

typedef struct {
  skf_source *source;
  skf_factor factor;
  skf_gram gram;
  skf_matrix x;
  double most_condition; /* of C; single-precision data can spare half of the sums' digits */
} reduction;

/* 0 if a pilot would not repay, or the rows cannot be read twice cheaply. */
static int64_t pilot_rows(const skf_source *source) {
  return source->rereadable && !source->crosses_bus ? skf_pilot_rows(source) : 0;
}

/* Starts from the sample's solution where a target needs that. `sample` factors [M T]. */
static skf_status choose_start(reduction *self, const skf_factor *sample, bool *promising) {
  skf_engine *engine = sample->engine;
  skf_matrix x = self->x;
  int64_t n = x.rows, targets = x.cols;
  double *misfits, *lengths;
  SKF_TRY(skf_scratch_doubles(engine->ctx, targets, &misfits));
  SKF_TRY(skf_scratch_doubles(engine->ctx, targets, &lengths));
  SKF_TRY(SKF_RUN(engine, column_norms, skf_part(sample->r, n, n, targets, targets), misfits));
  SKF_TRY(SKF_RUN(engine, copy, skf_part(sample->r, 0, n, n, targets), x));
  SKF_TRY(SKF_RUN(engine, triangular, SKF_TRIANGLE_SOLVE, 1, skf_part(sample->r, 0, 0, n, n), x));
  SKF_TRY(SKF_RUN(engine, column_norms, x, lengths));
  for (int64_t j = 0; j < targets; j++) {
    bool needed = misfits[j] < 2 * least_misfit && !skf_is_single(self->source->dtype);
    *promising &= !needed || lengths[j] <= longest_start;
    lengths[j] = needed ? sample->lengths[n + j] : 0;
  }
  SKF_TRY(skf_divide(engine, sample->lengths, x, NULL, x));
  return SKF_RUN(engine, rescale, NULL, x, lengths, NULL, x);
}

static skf_status consult_pilot(reduction *self, bool *promising) {
  /* Beyond this the sample may well be singular, and the pass would be wasted. */
  const double hopeless_condition = 1e13;
  skf_source *source = self->source;
  skf_factor sample;
  SKF_TRY(skf_factor_pilot(source, pilot_rows(source), 0, NULL, self->factor.engine, &sample,
                           promising));
  for (int64_t j = 0; j < sample.r.cols; j++) *promising &= !sample.dead[j];
  if (!*promising) return SKF_OK;
  skf_factor leading = sample;
  leading.r = skf_part(sample.r, 0, 0, source->unknowns, source->unknowns);
  SKF_TRY(skf_measure_factor(&leading));
  double condition = leading.norm * leading.inverse_norm;
  *promising = condition < hopeless_condition;
  if (!*promising) return SKF_OK;
  if (condition > self->most_condition / 2) SKF_TRY(skf_precondition(&self->gram, &leading));
  return choose_start(self, &sample, promising);
}

/* A triangle that leaves its columns unscaled may give their lengths as their maxima. */
static bool needs_no_scale(double length) {
  return length > 0 && isfinite(length) && skf_scale_for(length) == 1;
}

/* Clears *sound unless the pass gave a factor of M as accurate as QR's. */
static skf_status factor_sums(reduction *self, bool *sound) {
  const double most_growth = 4;
  const skf_gram *gram = &self->gram;
  int64_t n = self->x.rows;
  for (int64_t j = 0; j < n; j++) *sound &= skf_squares_in_range(gram->squares[j]);
  if (!*sound) return SKF_OK;
  SKF_TRY(skf_factor_gram(&self->gram, &self->factor));
  *sound = gram->shift == 0 && gram->norm * gram->inverse_norm < self->most_condition &&
           gram->growth <= most_growth;
  for (int64_t j = 0; j < n; j++) *sound &= needs_no_scale(self->factor.lengths[j]);
  return SKF_OK;
}

/* The targets' columns hold Q^H E, and the residuals |E|^2. */
static skf_status project_targets(reduction *self, skf_triangle *whole, bool *sound) {
  const skf_factor *factor = &self->factor;
  skf_engine *engine = factor->engine;
  skf_matrix y = self->x, z = skf_col_range(whole->top, y.rows, y.cols);
  double *explained, *starts, *lengths = whole->maxima + y.rows;
  SKF_TRY(skf_scratch_doubles(engine->ctx, y.cols, &explained));
  SKF_TRY(skf_scratch_doubles(engine->ctx, y.cols, &starts));
  SKF_TRY(skf_divide(engine, self->gram.lengths, z, NULL, z));
  SKF_TRY(SKF_RUN(engine, triangular, SKF_TRIANGLE_SOLVE_ADJOINT, 1, self->gram.c, z));
  SKF_TRY(SKF_RUN(engine, column_norms, z, explained));
  SKF_TRY(SKF_RUN(engine, rescale, factor->lengths, y, NULL, NULL, y));
  SKF_TRY(SKF_RUN(engine, column_norms, y, starts));
  SKF_TRY(SKF_RUN(engine, multiply, 1, factor->r, false, y, 1, z));
  SKF_TRY(SKF_RUN(engine, column_norms, z, lengths));
  double epsilon = skf_epsilon(self->source->dtype);
  for (int64_t j = 0; j < y.cols; j++) {
    double squares = whole->residuals[j];
    double residual = whole->residuals[j] = sqrt(fmax(squares - explained[j] * explained[j], 0));
    double length = lengths[j] = hypot(lengths[j], residual);
    /* The subtraction must move the residual no more than rounding the target would. */
    double allowed = epsilon * length * fmax(residual, epsilon * length) / least_misfit;
    *sound &= needs_no_scale(length) && starts[j] <= 2 * longest_start * length &&
              skf_epsilon(SKF_FLOAT64) * squares <= allowed;
  }
  return SKF_OK;
}

static skf_status reduce(reduction *self, skf_triangle *whole) {
  skf_source *source = self->source;
  int64_t n = source->unknowns;
  bool sound;
  SKF_TRY(consult_pilot(self, &sound));
  if (!sound) return SKF_OK;
  SKF_TRY(skf_gram_pass(source, &self->gram,
                        (skf_pass){.kind = SKF_PASS_GRAM,
                                   .x = self->x,
                                   .gradient = skf_col_range(whole->top, n, source->targets),
                                   .squares = whole->residuals,
                                   .used_rows = &whole->used_rows}));
  SKF_TRY(factor_sums(self, &sound));
  if (sound) SKF_TRY(project_targets(self, whole, &sound));
  source->spare_reads += !sound;
  whole->filled = sound;
  if (!sound) return SKF_OK;
  for (int64_t j = 0; j < n; j++) whole->maxima[j] = self->factor.lengths[j];
  return SKF_RUN(self->factor.engine, rescale, NULL, self->factor.r, self->factor.lengths, NULL,
                 skf_col_range(whole->top, 0, n));
}

skf_status skf_reduce_in_one_pass(skf_source *source, skf_triangle *whole) {
  skf_engine *algebra = skf_algebra_engine(source->engine, source->unknowns);
  int64_t n = source->unknowns;
  if (!pilot_rows(source)) return SKF_OK;
  SKF_TRY(skf_open_triangle(algebra, n, source->targets, source->dtype, whole));
  skf_mark mark = skf_scratch_mark(algebra->ctx);
  reduction self = {.source = source,
                    .most_condition = skf_is_single(source->dtype) ? 1e4 : SKF_ACCURATE_CONDITION};
  SKF_TRY(skf_open_factor(algebra, n, source->dtype, &self.factor));
  SKF_TRY(skf_open_gram(&self.factor, &self.gram));
  SKF_TRY(skf_work_matrix(algebra, n, source->targets, source->dtype, &self.x));
  SKF_TRY(reduce(&self, whole));
  skf_scratch_rewind(algebra->ctx, mark);
  return SKF_OK;
}
