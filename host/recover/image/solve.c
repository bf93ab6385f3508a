/* The steps that the proximal iteration takes for an image, and the choice of its defaults. */
#include "recover/image/solve.h"

#include <inttypes.h>

#include "recover/proximal.h"

/* Penalties are thresholds over the start's largest part. They fall by this factor each step. */
static const double fall = 0.88, first_penalty = 2e-2;
static const double least_default_penalty = 1e-4;
enum { STEPS_PER_TEST = 5, STEPS_BEFORE_CHOICE = 20, HAAR_TAPS = 2 };

typedef struct {
  skf_image_problem p;
  skf_matrix start; /* A^H b */
  skf_matrix coils; /* room for every coil's image */
  double peak;      /* the start's largest part */
  skf_shrinkage shrinkage;
  double last_threshold;
  int64_t falling_steps;
} reconstruction;

/* to = from + step (A^H b - A^H A from) */
static skf_status descend(void *user, double step, skf_matrix from, skf_matrix to) {
  const reconstruction *r = user;
  const skf_image_problem *p = &r->p;
  skf_engine *engine = p->engine;
  skf_grid grid = {{1, p->rows, p->cols}};
  skf_matrix coils = p->maps.data ? r->coils : to;
  skf_matrix stacked = skf_reshaped(coils, coils.rows * coils.cols);
  if (p->maps.data) SKF_TRY(SKF_VECTORS(engine, spread, p->maps, from, stacked));
  SKF_TRY(SKF_TRANSFORMS(engine, fourier, grid, false, p->maps.data ? coils : from, coils));
  skf_sum filtered = {{{.x = coils, .factor = 1, .diagonal = p->filter}}};
  SKF_TRY(SKF_VECTORS(engine, combine, &filtered, coils, NULL));
  SKF_TRY(SKF_TRANSFORMS(engine, fourier, grid, true, coils, coils));
  if (p->maps.data) SKF_TRY(SKF_VECTORS(engine, merge, p->maps, stacked, to));
  skf_sum moved = {
      {{.x = from, .factor = 1}, {.x = r->start, .factor = step}, {.x = to, .factor = -step}}};
  return SKF_VECTORS(engine, combine, &moved, to, NULL);
}

static skf_status shrink(void *user, int64_t iteration, double step, skf_matrix v) {
  reconstruction *r = user;
  double steps_left = (double)skf_max(r->falling_steps - iteration, 0);
  double highest = fmax(first_penalty * r->peak, r->last_threshold);
  r->shrinkage.threshold = step * fmin(r->last_threshold * pow(fall, -steps_left), highest);
  return SKF_TRANSFORMS(r->p.engine, shrink_image, &r->shrinkage, v);
}

static void use_wavelet(int taps, skf_shrinkage *shrinkage) {
  skf_filters filters;
  skf_daubechies_filters(taps, &filters);
  for (int tap = 0; tap < SKF_SHRINK_TAPS; tap++) {
    shrinkage->low[tap] = M_SQRT1_2 * filters.low[tap];
    shrinkage->high[tap] = M_SQRT1_2 * filters.high[tap];
  }
}

/* Forms the start, and from it the thresholds. */
static skf_status prepare(reconstruction *r, double penalty) {
  const skf_image_problem *p = &r->p;
  skf_matrix samples = p->samples;
  SKF_TRY(skf_new_block(p->engine, samples.rows, samples.cols, samples.dtype, &r->coils));
  SKF_TRY(skf_new_block(p->engine, samples.rows, 1, samples.dtype, &r->start));
  SKF_TRY(skf_map_adjoint(&p->fourier, samples, p->maps.data ? r->coils : r->start));
  if (p->maps.data)
    SKF_TRY(SKF_VECTORS(p->engine, merge, p->maps,
                        skf_reshaped(r->coils, samples.rows * samples.cols), r->start));
  SKF_TRY(skf_check_finite(p->engine, "the zero-filled image", r->start, &r->peak));
  if (r->peak == 0) r->peak = 1;
  /* The outermost samples bound the noise, and hold the finest detail too. */
  const double outer_share = 0.1;
  /* Below this, rounding outweighs the threshold, and what was not sampled drifts. */
  const double least_penalty = skf_is_single(samples.dtype) ? 1e-6 : 1e-12;
  double natural = fmin(outer_share * p->outer_level / r->peak, first_penalty);
  penalty = penalty ? fmax(penalty, least_penalty) : fmax(natural, least_default_penalty);
  r->last_threshold = penalty * r->peak;
  r->falling_steps = (int64_t)fmax(ceil(log(penalty / first_penalty) / log(fall)), 0);
  return SKF_OK;
}

/* Haar suits flat regions and sharp edges, and the longer filter texture. Which an image has shows
 * in the l1 norms of its details, which are in proportion to what a slight shrinkage removes.
 * After the first steps, which use Haar, its norm is up to about 1.1 times the other on phantoms,
 * and from 1.15 on anatomy. */
static skf_status choose_wavelet(reconstruction *r, const skf_proximal *run, double *norms,
                                 int32_t *taps) {
  const double slight = 1e-4, dividing_ratio = 1.125;
  skf_engine *engine = r->p.engine;
  r->shrinkage.threshold = slight * r->peak;
  for (int haar = 0; haar < 2; haar++) {
    use_wavelet(haar ? HAAR_TAPS : SKF_SHRINK_TAPS, &r->shrinkage);
    SKF_TRY(skf_copy(engine->ctx, run->x, run->ahead));
    SKF_TRY(SKF_TRANSFORMS(engine, shrink_image, &r->shrinkage, run->ahead));
    SKF_TRY(skf_add_scaled(engine, 1, run->x, -1, run->ahead, run->ahead));
    SKF_TRY(SKF_VECTORS(engine, dots, run->x, run->ahead, norms + haar, NULL));
  }
  double host[2];
  SKF_TRY(skf_fetch_scalars(engine, norms, 2, host));
  *taps = host[1] < dividing_ratio * host[0] ? HAAR_TAPS : SKF_SHRINK_TAPS;
  use_wavelet(*taps, &r->shrinkage);
  return SKF_OK;
}

/* `ahead` is free between steps. */
static skf_status measure_change(const skf_proximal *run, double *squares, double *change) {
  skf_engine *engine = run->engine;
  skf_sum difference = {{{.x = run->x, .factor = 1}, {.x = run->previous, .factor = -1}}};
  double host[2];
  SKF_TRY(SKF_VECTORS(engine, combine, &difference, run->ahead, squares));
  SKF_TRY(SKF_VECTORS(engine, dots, run->x, run->x, squares + 1, NULL));
  SKF_TRY(skf_fetch_scalars(engine, squares, 2, host));
  *change = host[0] == 0 ? 0 : sqrt(host[0] / host[1]);
  return SKF_OK;
}

static skf_status measure_residual(const reconstruction *r, skf_matrix x, double *norm) {
  const skf_image_problem *p = &r->p;
  int64_t entries = r->coils.rows * r->coils.cols;
  skf_mark mark = skf_scratch_mark(p->engine->ctx);
  skf_matrix misfit;
  SKF_TRY(skf_new_block(p->engine, x.rows, r->coils.cols, x.dtype, &misfit));
  if (p->maps.data)
    SKF_TRY(SKF_VECTORS(p->engine, spread, p->maps, x, skf_reshaped(r->coils, entries)));
  SKF_TRY(skf_map_apply(&p->fourier, p->maps.data ? r->coils : x, misfit));
  skf_sum sum = {
      {{.x = misfit, .factor = 1, .diagonal = p->mask}, {.x = p->samples, .factor = -1}}};
  SKF_TRY(SKF_VECTORS(p->engine, combine, &sum, misfit, NULL));
  SKF_TRY(skf_block_norms(p->engine, skf_reshaped(misfit, entries), norm));
  skf_scratch_rewind(p->engine->ctx, mark);
  return SKF_OK;
}

/* Several coils measure more than an image can fit, so their residual shows the noise itself. Too
 * low a threshold would let their weakest combinations magnify it. */
static skf_status follow_noise(reconstruction *r, skf_matrix x) {
  const double noise_share = 0.5;
  double norm;
  SKF_TRY(measure_residual(r, x, &norm));
  double noise = norm / sqrt((double)(r->p.count * r->coils.cols));
  r->last_threshold = fmax(r->last_threshold, fmin(noise_share * noise, first_penalty * r->peak));
  return SKF_OK;
}

/* With the right maps and the default penalty, the misfit is about the noise, which the outermost
 * samples bound. Measured maps add some percent of the data. */
static skf_status check_misfit(const skf_image_problem *p, double residual) {
  const double usual_share = 0.25, noise_margin = 1.5;
  double norm, noise = p->outer_level * sqrt((double)(p->count * p->samples.cols));
  SKF_TRY(skf_block_norms(p->engine, skf_reshaped(p->samples, p->samples.rows * p->samples.cols),
                          &norm));
  if (residual <= hypot(usual_share * norm, noise_margin * noise)) return SKF_OK;
  return skf_fail(p->engine->ctx, SKF_NOT_CONVERGED,
                  "no image fits: %.0f%% of the samples' norm is left, far more than their noise. "
                  "Are the maps those of this scan, in its order of coils and not conjugated? To "
                  "accept the misfit, give a penalty",
                  100 * residual / norm);
}

static skf_status advance_to(skf_proximal *run, int64_t iteration,
                             const skf_image_options *options) {
  return skf_proximal_steps(run, skf_min(iteration, options->max_iterations) - run->iteration);
}

skf_status skf_solve_image(const skf_image_problem *p, const skf_image_options *options,
                           skf_matrix *x, skf_matrix *start, skf_image_report *report) {
  reconstruction r = {*p,
                      .shrinkage = {.rows = p->rows, .cols = p->cols, .levels = options->levels}};
  skf_proximal run = {
      .engine = p->engine, .step = 1, .shrink = shrink, .descend = descend, .user = &r};
  double *scalars;
  SKF_TRY(prepare(&r, options->penalty));
  SKF_TRY(skf_clone(p->engine->ctx, r.start.memory, r.start, &run.x));
  SKF_TRY(skf_new_scalars(p->engine, 2, &scalars));
  SKF_TRY(skf_proximal_begin(&run));
  report->taps = options->taps ? options->taps : HAAR_TAPS;
  use_wavelet(report->taps, &r.shrinkage);
  if (!options->taps) {
    SKF_TRY(advance_to(&run, STEPS_BEFORE_CHOICE, options));
    SKF_TRY(choose_wavelet(&r, &run, scalars, &report->taps));
    /* A low threshold would take long to wear Haar's steps away, so it falls again. */
    if (report->taps != HAAR_TAPS) {
      r.falling_steps = skf_max(r.falling_steps, run.iteration + STEPS_BEFORE_CHOICE);
      run.momentum_steps = 0;
    }
  }
  SKF_TRY(advance_to(&run, r.falling_steps, options));
  if (!options->penalty && r.coils.cols > 1) SKF_TRY(follow_noise(&r, run.x));
  bool settled;
  do {
    SKF_TRY(advance_to(&run, run.iteration + STEPS_PER_TEST, options));
    SKF_TRY(measure_change(&run, scalars, &report->change));
    settled = run.iteration > r.falling_steps && report->change <= options->tolerance;
  } while (!settled && run.iteration < options->max_iterations);

  *x = run.x;
  *start = r.start;
  report->iterations = run.iteration;
  report->penalty = r.last_threshold / r.peak;
  SKF_TRY(measure_residual(&r, run.x, &report->residual_norm));
  if (settled && p->centre_missed && !options->allow_missing_centre)
    return skf_fail(
        p->engine->ctx, SKF_NOT_CONVERGED,
        "the mask misses many of the lowest frequencies, where this image is strongest, so "
        "the samples do not determine it. Sample the centre fully, or allow a missing centre");
  if (settled)
    return p->maps.data && !options->penalty ? check_misfit(p, report->residual_norm) : SKF_OK;
  return skf_fail(p->engine->ctx, SKF_NOT_CONVERGED,
                  "the image had not settled after %" PRId64 " iterations: the last changed it by "
                  "%.2g, and the threshold reaches its final value after %" PRId64,
                  run.iteration, report->change, r.falling_steps);
}
