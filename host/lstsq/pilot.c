#include "lstsq/pilot.h"

#include <math.h>

#include "lstsq/algebra.h"

skf_status skf_draw_sample(skf_source *source, int64_t count, uint64_t seed, const double *scale,
                           skf_matrix *packed) {
  SKF_TRY(skf_work_matrix(source->engine, count + source->sample_extra,
                          source->unknowns + source->targets, source->dtype, packed));
  return source->sample(source, (skf_strata){count, seed}, scale, *packed);
}

int64_t skf_pilot_rows(const skf_source *source) {
  int64_t n = source->unknowns, width = n + source->targets;
  if (!source->sample || source->targets > skf_max(n, 64)) return 0;
  int64_t affordable = source->budget / 2 / (width * skf_entry_bytes(source->dtype));
  int64_t wanted = skf_max(source->engine->ctx->tuning.pilot_rows, 8 * n);
  int64_t count = skf_max(skf_min(wanted, affordable), 4 * n);
  if (source->rows < 4 * count) return 0;
  /* A row of the sample costs about four of a pass, so a short problem gets a smaller one. */
  return skf_min(count, skf_max(source->rows / 32, 32 * n));
}

/* With many columns, a preconditioned pass costs more than a plain one and a refinement. With no
 * targets, only the factor has to be accurate. */
static bool needs_preconditioner(skf_matrix x, double condition, bool statistics) {
  const int64_t few_columns = 64;
  return !(condition <= (x.rows <= few_columns && x.cols ? 4 : statistics ? 30 : 1e4));
}

/* Solves [r; damping I] y = [z; 0], where `top` is [r z]. */
static skf_status damped_solve(skf_engine *engine, skf_matrix top, double damping, skf_matrix y) {
  int64_t n = top.rows;
  if (damping > 0) {
    skf_matrix stack;
    SKF_TRY(skf_work_matrix(engine, 2 * n, top.cols, top.dtype, &stack));
    SKF_TRY(SKF_RUN(engine, copy, top, skf_row_range(stack, 0, n)));
    SKF_TRY(skf_set_identity(engine, damping, skf_row_range(stack, n, n)));
    SKF_TRY(skf_reflect_stacked(engine, stack));
    top = skf_row_range(stack, 0, n);
  }
  SKF_TRY(SKF_RUN(engine, copy, skf_col_range(top, n, y.cols), y));
  return SKF_RUN(engine, triangular, SKF_TRIANGLE_SOLVE, 1, skf_col_range(top, 0, n), y);
}

/* The start keeps the residual from cancelling when the fit is close. The sample's own solution
 * is about misfit |r^-1| long from noise alone, which damping by the misfit removes; but with a
 * large misfit, zero is as good a start and costs nothing. */
static skf_status choose_start(const skf_factor *sample, double inverse_norm, bool statistics,
                               skf_matrix x) {
  skf_engine *engine = sample->engine;
  int64_t n = x.rows, targets = x.cols;
  double *misfits, largest = 0, smallest = 1;
  SKF_TRY(skf_scratch_doubles(engine->ctx, targets, &misfits));
  SKF_TRY(SKF_RUN(engine, column_norms, skf_part(sample->r, n, n, targets, targets), misfits));
  for (int64_t j = 0; j < targets; j++) {
    if (sample->dead[n + j]) continue;
    largest = fmax(largest, misfits[j]);
    smallest = fmin(smallest, misfits[j]);
  }
  double damping = fmax(largest, skf_rank_tolerance(x.dtype));
  if (damping * inverse_norm <= 4) damping = 0;
  if (damping > 0 && smallest > 1e-2 && !statistics) return skf_set_zero(engine, x);
  SKF_TRY(damped_solve(engine, skf_row_range(sample->r, 0, n), damping, x));
  SKF_TRY(skf_divide(engine, sample->lengths, x, NULL, x));
  return SKF_RUN(engine, rescale, NULL, x, sample->lengths + n, NULL, x);
}

static skf_status propose(const skf_factor *sample, bool statistics, skf_matrix x, skf_gram *gram) {
  int64_t n = x.rows;
  skf_factor leading = *sample;
  leading.r = skf_part(sample->r, 0, 0, n, n);
  SKF_TRY(skf_measure_factor(&leading));
  if (needs_preconditioner(x, leading.norm * leading.inverse_norm, statistics))
    SKF_TRY(skf_precondition(gram, &leading));
  return choose_start(sample, leading.inverse_norm, statistics, x);
}

skf_status skf_factor_pilot(skf_source *source, int64_t count, uint64_t seed, const double *scale,
                            skf_engine *algebra, skf_factor *sample, bool *usable) {
  /* A preconditioner need only be roughly right. */
  const double rough_condition = 1e6;
  skf_matrix packed;
  SKF_TRY(skf_draw_sample(source, count, seed, scale, &packed));
  skf_matrix_source rows = skf_work_source(source->engine, packed, source->budget / 2);
  SKF_TRY(skf_open_factor(algebra, packed.cols, packed.dtype, sample));
  int passes = 0;
  return skf_cholesky_qr(&rows.source, NULL, rough_condition, sample, usable, &passes);
}

skf_status skf_run_pilot(skf_source *source, uint64_t seed, bool statistics, skf_solution *solution,
                         skf_gram *gram, double *seen, skf_pilot_result *result) {
  skf_context *ctx = source->engine->ctx;
  /* Single precision takes one read without a pilot: its sums are in double. */
  int64_t count = skf_is_single(source->dtype) ? 0 : skf_pilot_rows(source);
  *result = SKF_PILOT_SKIPPED;
  if (!count) return SKF_OK;

  skf_mark mark = skf_scratch_mark(ctx);
  skf_factor sample;
  bool usable;
  SKF_TRY(skf_factor_pilot(source, count, seed, skf_pass_scale(&solution->columns),
                           solution->factor.engine, &sample, &usable));
  *result = usable ? SKF_PILOT_READY : SKF_PILOT_UNUSABLE;
  if (usable) {
    for (int64_t j = 0; j < sample.r.cols; j++) seen[j] = !sample.dead[j];
    SKF_TRY(propose(&sample, statistics, solution->x, gram));
  }
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}
