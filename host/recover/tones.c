/* Fourier-sparse signals. Each tone starts at the best frequency of a fine grid, and then all are
 * refined together. The points are moved to [-1, 1], and the frequencies scaled to match. */
#include <stdlib.h>

#include "core/arguments.h"
#include "recover/marquardt.h"
#include "recover/pursuit.h"

enum { TONE_PARAMETERS = 3, MOST_GRID = 1 << 26 };

/* A quarter of the distance at which two tones are told apart. */
static const double spacing = M_PI / 4;

typedef struct {
  const skf_recovery *problem;
  skf_matrix points;
  double centre, half_width; /* of the caller's points */
  double lowest, highest;
  double period; /* frequencies so far apart agree at all points; infinite if none do */
  int64_t grid;  /* frequencies from `lowest` on */
} tone_search;

static skf_status generate(const void *user, skf_matrix parameters, skf_matrix to) {
  const tone_search *self = user;
  skf_waves waves = {SKF_WAVES_TONES, .points = self->points, .parameters = parameters, .to = to};
  return SKF_SELECT(self->problem->engine, waves, &waves);
}

/* Correlates a signal with the whole grid. Each wave is one of a few slow ones times one of a few
 * fast ones, so that a product of two thin matrices does the work. */
static skf_status correlate(const tone_search *self, skf_matrix signal, skf_matrix *correlations) {
  skf_engine *engine = self->problem->engine;
  int64_t side = (int64_t)ceil(sqrt((double)self->grid));
  int64_t most = skf_min(skf_max(skf_columns_at_once(self->problem, side), 64), signal.rows);
  skf_waves slow = {SKF_WAVES_GRID, .spacing = spacing};
  skf_waves fast = {SKF_WAVES_GRID, .first = -self->lowest, .spacing = -spacing * (double)side};
  SKF_TRY(skf_new_block(engine, side, side, signal.dtype, correlations));
  SKF_TRY(skf_new_block(engine, most, side, signal.dtype, &slow.to));
  SKF_TRY(skf_new_block(engine, most, side, signal.dtype, &fast.to));
  for (int64_t first = 0; first < signal.rows; first += most) {
    slow.to.rows = fast.to.rows = skf_min(most, signal.rows - first);
    slow.points = fast.points = skf_row_range(self->points, first, slow.to.rows);
    fast.weights = skf_row_range(signal, first, slow.to.rows);
    SKF_TRY(SKF_SELECT(engine, waves, &slow));
    SKF_TRY(SKF_SELECT(engine, waves, &fast));
    SKF_TRY(SKF_RUN(engine, multiply, 1, slow.to, true, fast.to, first > 0, *correlations));
  }
  correlations->ld = correlations->rows = self->grid;
  correlations->cols = 1;
  return SKF_OK;
}

/* Adds a last tone to `parameters`, with no amplitude yet, and refines them all. */
static skf_status add_tone(const tone_search *self, skf_parametric *run, skf_matrix parameters) {
  const skf_recovery *problem = self->problem;
  skf_engine *engine = problem->engine;
  skf_mark mark = skf_scratch_mark(problem->ctx);
  int64_t known = parameters.rows - TONE_PARAMETERS;
  union {
    double bits;
    int64_t index;
  } best;
  skf_matrix residual, signal;
  skf_choice choice = {.joint = 1, .width = 1, .keep = 1};
  double *chosen;
  SKF_TRY(skf_new_block(engine, problem->map->rows, 1, problem->map->dtype, &residual));
  SKF_TRY(skf_new_block(engine, problem->map->cols, 1, problem->map->dtype, &signal));
  SKF_TRY(skf_new_scalars(engine, 1, &chosen));
  SKF_TRY(skf_linearise(run, skf_row_range(parameters, 0, known), residual));
  SKF_TRY(skf_map_adjoint(problem->map, residual, signal));
  SKF_TRY(skf_scale_block(engine, problem->gain, signal, signal));
  SKF_TRY(correlate(self, signal, &choice.values));
  choice.chosen = (skf_lists){(int64_t *)chosen, 1, 1};
  SKF_TRY(SKF_SELECT(engine, choose, &choice));
  SKF_TRY(skf_fetch_scalars(engine, chosen, 1, &best.bits));
  double tone[TONE_PARAMETERS] = {self->lowest + spacing * (double)best.index};
  SKF_TRY(skf_copy(problem->ctx, skf_view(tone, TONE_PARAMETERS, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64),
                   skf_row_range(parameters, known, TONE_PARAMETERS)));
  skf_scratch_rewind(problem->ctx, mark);
  return skf_marquardt(run, parameters);
}

/* Whether the searched range holds another frequency that gives the same samples. */
static bool has_alias(const tone_search *self, double frequency) {
  return frequency + self->period < self->highest || frequency - self->period > self->lowest;
}

/* Tones that were not needed come last, with a frequency of NaN and no amplitude. */
static skf_status report_tones(const tone_search *self, int64_t index, skf_matrix parameters,
                               double unit, bool *aliased) {
  const skf_recovery *problem = self->problem;
  int64_t found = parameters.rows / TONE_PARAMETERS, count = problem->model.sparsity;
  skf_matrix host, column;
  SKF_TRY(skf_clone(problem->ctx, SKF_HOST, parameters, &host));
  SKF_TRY(skf_scratch_matrix(problem->ctx, SKF_HOST, 2 * count, 1, SKF_COMPLEX128, &column));
  qsort(host.data, found, TONE_PARAMETERS * sizeof(double), skf_by_first_double);
  for (int64_t at = 0; at < count; at++) {
    const double *tone = (const double *)host.data + TONE_PARAMETERS * skf_min(at, found);
    double frequency = at < found ? tone[0] / self->half_width : NAN;
    double complex amplitude =
        at < found ? unit * (tone[1] + I * tone[2]) * cexp(-I * frequency * self->centre) : 0;
    *aliased |= at < found && has_alias(self, tone[0]);
    skf_set(column, at, 0, frequency);
    skf_set(column, count + at, 0, amplitude);
  }
  return skf_write_parameters(problem, index, column);
}

static skf_freedom freedom_of(const tone_search *self, int64_t tones) {
  return (skf_freedom){(double)(TONE_PARAMETERS * tones), (double)tones * log((double)self->grid)};
}

static skf_status solve_member(void *solver, int64_t index, skf_matrix b, skf_matrix x) {
  const tone_search *self = solver;
  const skf_recovery *problem = self->problem;
  skf_case *member = &problem->cases[index];
  skf_parametric run = {
      problem, problem->map, generate, self, member, b, problem->gain, .residual = member->norm};
  skf_matrix parameters;
  int64_t tones = 0, most = problem->model.sparsity;
  SKF_TRY(
      skf_new_block(problem->engine, TONE_PARAMETERS * (most + 1), 1, SKF_FLOAT64, &parameters));
  for (parameters.rows = 0; tones < most && !skf_fits_exactly(problem, member, run.residual);
       tones++) {
    parameters.rows += TONE_PARAMETERS;
    SKF_TRY(add_tone(self, &run, parameters));
  }
  double unit = problem->gain / member->scale;
  member->residual = run.residual;
  member->iterations = run.iterations;
  SKF_TRY(generate(self, parameters, x));
  SKF_TRY(skf_scale_block(problem->engine, unit, x, x));

  skf_evidence evidence = skf_first_evidence(problem, freedom_of(self, tones));
  SKF_TRY(report_tones(self, index, parameters, unit, &evidence.ambiguous));
  evidence.exhausted = run.exhausted;
  SKF_TRY(skf_find_scarcity(problem, &problem->model, &evidence.scarce));
  if (skf_judge(problem, member, &evidence) == SKF_RECOVER_SETTLED) {
    parameters.rows += TONE_PARAMETERS;
    SKF_TRY(add_tone(self, &run, parameters));
    evidence.unexplained = skf_beats_chance(evidence.measurements - evidence.freedom.dimension,
                                            freedom_of(self, 1), run.residual / member->residual);
  }
  skf_conclude(problem, member, &evidence);
  return SKF_OK;
}

/* Sorts the points, and sees whether they lie on a grid whose step is their least distance. */
static double find_period(double *points, int64_t count) {
  const double slack = 1e-6;
  double step = INFINITY;
  qsort(points, count, sizeof *points, skf_by_first_double);
  for (int64_t at = 1; at < count; at++)
    if (points[at] > points[at - 1]) step = fmin(step, points[at] - points[at - 1]);
  for (int64_t at = 1; at < count; at++)
    if (fabs(remainder(points[at] - points[at - 1], step)) > slack * step) return INFINITY;
  return 2 * M_PI / step;
}

static skf_status read_points(tone_search *self) {
  const skf_recovery *problem = self->problem;
  skf_matrix host;
  SKF_TRY(skf_load_finite(problem->engine, "points", problem->options.points, SKF_FLOAT64,
                          &self->points));
  SKF_TRY(
      skf_check_shape(problem->ctx, "points", self->points, problem->map->cols, 1, SKF_FLOAT64));
  SKF_TRY(skf_clone(problem->ctx, SKF_HOST, self->points, &host));
  double *points = host.data, low = INFINITY, high = -INFINITY;
  for (int64_t at = 0; at < host.rows; at++) {
    low = fmin(low, points[at]);
    high = fmax(high, points[at]);
  }
  if (low == high)
    return skf_fail(problem->ctx, SKF_INVALID_ARGUMENT, "tones need two different points");
  self->centre = low / 2 + high / 2;
  self->half_width = high / 2 - low / 2;
  for (int64_t at = 0; at < host.rows; at++)
    points[at] = (points[at] - self->centre) / self->half_width;
  SKF_TRY(skf_copy(problem->ctx, host, self->points));
  self->period = find_period(points, host.rows);
  return SKF_OK;
}

skf_status skf_recover_tones(const skf_recovery *problem) {
  const skf_recover_options *options = &problem->options;
  double low = options->lowest_frequency, high = options->highest_frequency;
  tone_search self = {.problem = problem};
  if (!skf_is_complex(problem->map->dtype))
    return skf_fail(problem->ctx, SKF_INVALID_ARGUMENT, "tones need B and X to be complex");
  if (!(low < high && isfinite(high - low)))
    return skf_fail(problem->ctx, SKF_INVALID_ARGUMENT,
                    "tones need a range of frequencies to search, but it is from %g to %g", low,
                    high);
  SKF_TRY(skf_check_parameters(problem, 2 * problem->model.sparsity, true));
  SKF_TRY(read_points(&self));
  double grid = floor((high - low) * self.half_width / spacing) + 1;
  if (grid > MOST_GRID)
    return skf_fail(
        problem->ctx, SKF_INVALID_ARGUMENT,
        "that range of frequencies needs a grid of %.3g, and the limit is %d; narrow it", grid,
        MOST_GRID);
  self.grid = (int64_t)grid;
  self.lowest = low * self.half_width;
  self.highest = high * self.half_width;
  return skf_solve_members(problem, solve_member, &self);
}
