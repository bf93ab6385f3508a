/* Leave-one-out errors without refitting. With residuals r and the block H of the hat matrix that
 * belongs to a point's rows, the residuals of a fit without that point are (I - H)^-1 r. */
#include <cblas.h>
#include <lapacke.h>

#include "lstsq/algebra.h"
#include "model/surrogate/study.h"

typedef struct {
  const skf_study *study;
  const skf_system *system;
  const skf_basis_source *source;
  const skf_basis_solution *solution;
  double least_slack; /* a leverage this near to 1 is 1 */
  double *errors, *whole;
  skf_matrix record; /* all weighted errors; NULL data if they are not wanted */
} leaving;

/* Generates the same points of the first few slabs, one after another, and fits them. */
static skf_status fit_rows(const leaving *self, int64_t slabs, int64_t first, int64_t count,
                           skf_matrix *block, skf_matrix *fitted) {
  skf_engine *engine = self->study->engine;
  skf_matrix x = self->solution->x;
  *block = skf_row_range(self->source->buffer, 0, slabs * count);
  if (block->rows > self->source->buffer.rows)
    SKF_TRY(skf_work_matrix(engine, slabs * count, x.rows, SKF_FLOAT64, block));
  SKF_TRY(skf_work_matrix(engine, slabs * count, x.cols, SKF_FLOAT64, fitted));
  for (int64_t slab = 0; slab < slabs; slab++)
    SKF_TRY(
        skf_generate_rows(self->source, slab, first, skf_row_range(*block, slab * count, count)));
  SKF_TRY(SKF_RUN(engine, multiply, 1, *block, false, x, 0, *fitted));
  return skf_on_host(engine->ctx, *fitted, fitted);
}

/* Writes row 0 of (I - H)^-1 for each point, as a column for each slab. */
static skf_status weigh_single_rows(const leaving *self, skf_matrix block, skf_matrix *mix) {
  SKF_TRY(skf_work_matrix(self->study->engine, block.rows, 1, SKF_FLOAT64, mix));
  SKF_TRY(skf_block_leverage(self->source, self->solution, block, mix->data));
  SKF_TRY(skf_on_host(self->study->ctx, *mix, mix));
  double *values = mix->data;
  for (int64_t i = 0; i < block.rows; i++)
    values[i] = 1 - values[i] > self->least_slack ? 1 / (1 - values[i]) : NAN;
  return SKF_OK;
}

static skf_status weigh_linked_rows(const leaving *self, skf_matrix block, int size,
                                    skf_matrix *mix) {
  skf_engine *engine = self->study->engine;
  skf_context *ctx = engine->ctx;
  int64_t count = block.rows / size;
  int rank = (int)self->solution->inverse.cols;
  skf_matrix q;
  double *rows, *slack, *column;
  SKF_TRY(skf_work_matrix(&ctx->cpu, count, size, SKF_FLOAT64, mix));
  SKF_TRY(skf_work_matrix(engine, block.rows, rank, SKF_FLOAT64, &q));
  SKF_TRY(SKF_RUN(engine, multiply, 1, block, false, self->solution->inverse, 0, q));
  SKF_TRY(skf_on_host(ctx, q, &q));
  SKF_TRY(SKF_TAKE(ctx, (int64_t)size * rank, &rows));
  SKF_TRY(SKF_TAKE(ctx, (int64_t)size * size, &slack));
  SKF_TRY(SKF_TAKE(ctx, size, &column));
  for (int64_t i = 0; i < count; i++) {
    for (int64_t slab = 0; slab < size; slab++)
      cblas_dcopy(rank, skf_address(q, slab * count + i, 0), (int)q.ld, rows + slab * rank, 1);
    cblas_dsyrk(CblasColMajor, CblasUpper, CblasTrans, size, rank, -1, rows, (int)skf_max(rank, 1),
                0, slack, size);
    for (int64_t slab = 0; slab < size; slab++) {
      slack[slab * (size + 1)] += 1;
      column[slab] = slab == 0;
    }
    bool spare = !LAPACKE_dposv_work(LAPACK_COL_MAJOR, 'U', size, 1, slack, size, column, size);
    for (int64_t slab = 0; spare && slab < size; slab++)
      spare = pow(slack[slab * (size + 1)], 2) > self->least_slack;
    for (int64_t slab = 0; slab < size; slab++) skf_set(*mix, i, slab, spare ? column[slab] : NAN);
  }
  return SKF_OK;
}

/* Leaves the errors of the values in the first rows of `fitted`. */
static void mix_residuals(const leaving *self, int64_t first, skf_matrix mix, skf_matrix fitted) {
  int64_t count = mix.rows;
#pragma omp parallel for if (fitted.cols > 1 && fitted.rows * fitted.cols > SKF_PARALLEL_ENTRIES)
  for (int64_t col = 0; col < fitted.cols; col++) {
    double *errors = skf_address(fitted, 0, col), sum = 0;
    for (int64_t slab = 0; slab < mix.cols; slab++) {
      const double *targets = skf_address(self->system->host_targets[slab], first, col);
      const double *shares = skf_address(mix, 0, slab), *values = errors + slab * count;
#pragma omp simd
      for (int64_t i = 0; i < count; i++)
        errors[i] = (slab ? errors[i] : 0) + shares[i] * (targets[i] - values[i]);
    }
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++) sum += errors[i] * errors[i];
    self->errors[col] += sum;
  }
}

static skf_status leave_out_block(const leaving *self, int64_t slabs, int64_t first,
                                  int64_t count) {
  skf_context *ctx = self->study->ctx;
  skf_matrix block, fitted, mix;
  SKF_TRY(fit_rows(self, slabs, first, count, &block, &fitted));
  SKF_TRY(slabs == 1 ? weigh_single_rows(self, block, &mix)
                     : weigh_linked_rows(self, block, (int)slabs, &mix));
  mix_residuals(self, first, mix, fitted);
  skf_matrix errors = skf_row_range(fitted, 0, count);
  if (self->record.data) SKF_TRY(skf_copy(ctx, errors, skf_row_range(self->record, first, count)));
  if (skf_mass_is_diagonal(&self->study->mass)) return SKF_OK;
  SKF_TRY(skf_mass_squares(&self->study->mass, errors, mix.data));
  for (int64_t i = 0; i < count; i++) *self->whole += skf_real_entry(mix, i, 0);
  return SKF_OK;
}

static skf_status leave_out_range(const leaving *self, int64_t slabs, int64_t first, int64_t end) {
  skf_context *ctx = self->study->ctx;
  skf_matrix buffer = self->source->buffer;
  int64_t width = skf_max(self->system->columns, slabs > 1 ? buffer.cols : 0);
  int64_t height = skf_max(skf_points_at_once(self->study->engine, buffer.rows, width) / slabs, 1);
  for (; first < end; first += height) {
    skf_mark mark = skf_scratch_mark(ctx);
    SKF_TRY(leave_out_block(self, slabs, first, skf_min(height, end - first)));
    skf_scratch_rewind(ctx, mark);
  }
  return SKF_OK;
}

static void write_predictions(const leaving *self) {
  const skf_runs *runs = &self->study->runs;
  const skf_system *system = self->system;
  skf_real_columns to = skf_real_columns_of(self->study->left_out, 0, 1);
  for (int64_t col = 0; col < system->columns; col++) {
    int64_t column = system->column_of[col];
    for (int64_t run = 0; run < runs->given.points.rows; run++) {
      double value = NAN;
      if (runs->point_of[run] >= 0) {
        int64_t row = system->row_of[runs->point_of[run]];
        value = skf_real_entry(system->host_targets[0], row, col) -
                skf_real_entry(self->record, row, col);
        value = runs->shift[column] + value / system->roots[row] / runs->scale[column];
      }
      skf_put_real(to, skf_real_place(to, run, column), value);
    }
  }
}

skf_status skf_leave_out(const skf_study *study, const skf_system *system,
                         const skf_basis_source *source, const skf_basis_solution *solution,
                         bool record, double *errors, double *whole) {
  leaving self = {.study = study, .system = system, .source = source, .solution = solution};
  self.errors = errors;
  self.whole = whole;
  self.least_slack = fmin(solution->leverage_error, 1e-6);
  if (solution->rank >= system->rows) self.least_slack = 1;
  if (record)
    SKF_TRY(skf_scratch_like(study->ctx, SKF_HOST, system->host_targets[0], &self.record));
  SKF_TRY(leave_out_range(&self, 1 + system->gradient_slabs, 0, system->linked));
  SKF_TRY(leave_out_range(&self, 1, system->linked, study->runs.points));
  if (record) write_predictions(&self);
  for (int64_t col = 0; col < system->columns; col++)
    if (isnan(errors[col])) errors[col] = INFINITY;
  if (isnan(*whole)) *whole = INFINITY;
  return SKF_OK;
}
