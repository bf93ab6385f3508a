#include "lstsq/wide_basis.h"

#include "lstsq/algebra.h"

/* The extension factors a band: the lead, and then each row of the triangle, followed by one of the
 * slack if there is any. */
static int64_t band_row(const skf_wide_system *system, int64_t row) {
  return 1 + (row << system->has_slack);
}

static skf_status zero_band(const skf_wide_system *system, int64_t cols, skf_matrix *band) {
  const skf_factor *factor = &system->factor;
  SKF_TRY(skf_work_matrix(factor->engine, band_row(system, factor->r.cols), cols, factor->r.dtype,
                          band));
  return skf_set_zero(factor->engine, *band);
}

skf_status skf_extend_basis(skf_wide_system *system, const double *shares) {
  skf_engine *cpu = system->factor.engine;
  skf_matrix r = system->factor.r, band;
  int64_t parts = skf_parts(r.dtype);
  for (int64_t i = 0; i < r.cols; i++) system->has_slack |= system->slack[i] != 0;
  if (!system->has_slack && system->lead_entry == 0) return SKF_OK;
  skf_mark mark = skf_scratch_mark(cpu->ctx);
  SKF_TRY(zero_band(system, r.cols, &band));
  for (int64_t j = 0; j < r.cols; j++) {
    const double *in = skf_address(r, 0, j);
    double *out = skf_address(band, 0, j);
    for (int64_t part = 0; part < parts; part++)
      for (int64_t i = 0; i <= j; i++)
        out[band_row(system, i) * parts + part] = in[i * parts + part] * shares[j];
    skf_set(band, 0, j, skf_get(system->lead, j, 0));
    if (system->has_slack) skf_set(band, band_row(system, j) + 1, j, system->slack[j]);
  }
  SKF_TRY(system->reflections
              ? skf_cpu_keep_reflections(cpu->state, band, r.cols, &system->extension)
              : SKF_RUN(cpu, householder, band, r.cols));
  SKF_TRY(SKF_RUN(cpu, copy, skf_row_range(band, 0, r.cols), r));
  if (!system->reflections) skf_scratch_rewind(cpu->ctx, mark);
  return SKF_OK;
}

static skf_status reflect_lead(const skf_wide_system *system, skf_matrix column) {
  skf_engine *cpu = system->factor.engine;
  skf_matrix band;
  SKF_TRY(zero_band(system, 1, &band));
  skf_set(band, 0, 0, 1);
  SKF_TRY(skf_cpu_apply_reflections(cpu->state, system->extension, true, band));
  SKF_TRY(SKF_RUN(cpu, copy, skf_row_range(band, 0, column.rows), column));
  return skf_rotate(&system->factor, true, column);
}

skf_status skf_open_basis(skf_wide_system *system) {
  skf_factor *factor = &system->factor;
  system->whitens_rows = !system->reflections && factor->norm * factor->inverse_norm > 1e7;
  if (system->whitens_rows) SKF_TRY(skf_form_pseudo_inverse(factor));
  skf_matrix column;
  SKF_TRY(skf_clone(factor->engine->ctx, SKF_HOST, system->lead, &column));
  if (system->lead_entry != 0)
    SKF_TRY(system->reflections ? reflect_lead(system, column)
                                : skf_whiten_wide(system, true, system->lead, column));
  for (int64_t i = 0; i < column.rows; i++) skf_set(column, i, 0, conj(skf_get(column, i, 0)));
  system->whitened_lead = skf_view(column.data, 1, column.rows, SKF_COLUMN_MAJOR, column.dtype);
  return SKF_OK;
}

skf_status skf_whiten_wide(const skf_wide_system *system, bool adjoint, skf_matrix from,
                           skf_matrix to) {
  const skf_factor *factor = &system->factor;
  if (system->whitens_rows)
    return SKF_RUN(factor->engine, multiply, 1, factor->pseudo_inverse, adjoint, from, 0, to);
  SKF_TRY(SKF_RUN(factor->engine, copy, from, to));
  return skf_whiten(factor, adjoint, to);
}

/* Sets `to` to the step's rows for the triangle, or to those for the slack. */
static skf_status undo_extension(const skf_wide_system *system, skf_matrix step, bool slack,
                                 skf_matrix to) {
  skf_engine *cpu = system->factor.engine;
  SKF_TRY(SKF_RUN(cpu, copy, step, to));
  SKF_TRY(skf_rotate(&system->factor, false, to));
  if (!system->extension) return SKF_OK;
  skf_mark mark = skf_scratch_mark(cpu->ctx);
  skf_matrix band;
  SKF_TRY(zero_band(system, step.cols, &band));
  SKF_TRY(SKF_RUN(cpu, copy, to, skf_row_range(band, 0, to.rows)));
  SKF_TRY(skf_cpu_apply_reflections(cpu->state, system->extension, false, band));
  for (int64_t j = 0; j < to.cols; j++)
    for (int64_t i = 0; i < to.rows; i++)
      skf_set(to, i, j, skf_get(band, band_row(system, i) + slack, j));
  skf_scratch_rewind(cpu->ctx, mark);
  return SKF_OK;
}

skf_status skf_find_slack(const skf_wide_system *system, skf_matrix step, skf_matrix slack) {
  if (system->reflections) return undo_extension(system, step, true, slack);
  SKF_TRY(skf_whiten_wide(system, false, step, slack));
  return SKF_RUN(system->factor.engine, rescale, system->slack, slack, NULL, NULL, slack);
}

skf_status skf_reflect_step(const skf_wide_system *system, skf_matrix step, skf_matrix x) {
  skf_engine *cpu = system->factor.engine;
  SKF_TRY(undo_extension(system, step, false, skf_row_range(x, 0, step.rows)));
  SKF_TRY(skf_set_zero(cpu, skf_row_range(x, step.rows, x.rows - step.rows)));
  return skf_cpu_apply_reflections(cpu->state, system->reflections, false, x);
}
