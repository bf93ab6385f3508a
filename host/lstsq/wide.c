/* Forming z from the factor alone gives an accurate z whose residual is too large by the condition
 * number. Each step of refinement shrinks that by eps times the condition number. */
#include "lstsq/wide.h"

#include "lstsq/algebra.h"
#include "lstsq/answer.h"
#include "lstsq/wide_basis.h"
#include "lstsq/wide_sweep.h"

enum { MOST_SWEEPS = 12 };

/* In the system's units, on the host. */
typedef struct {
  const skf_problem *problem;
  skf_wide_system system;
  skf_sweep sweep;
  skf_matrix all_steps;
  skf_matrix response;   /* [R Q^H] of S^H (S W), if the system whitens its rows */
  skf_matrix intercept;  /* 1 x k */
  skf_matrix lead_share; /* of z; under ridge it must vanish, and the intercept is free */
  skf_matrix slack;      /* the last block of z */
  skf_matrix misfit;     /* b less the fit of x and the intercept */
  skf_matrix residual;   /* the part of b - S^H z that some z removes */
  skf_matrix spare;
  double *lengths, *sizes, *remaining; /* |x|, |S| |z| + |b|, and |residual| */
} solver;

static skf_status open_solver(skf_engine *engine, const skf_problem *problem, bool check,
                              solver *self) {
  skf_context *ctx = engine->ctx;
  *self = (solver){.problem = problem};
  SKF_TRY(skf_open_wide_system(engine, problem, check, &self->system));
  if (self->system.hides_rank) return SKF_OK;
  skf_matrix b = self->system.b;
  SKF_TRY(skf_work_matrix(&ctx->cpu, b.rows, MOST_SWEEPS * b.cols, b.dtype, &self->all_steps));
  skf_matrix *parts[] = {&self->intercept, &self->lead_share,   &self->slack, &self->misfit,
                         &self->residual,  &self->sweep.fitted, &self->spare};
  for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++) {
    *parts[i] = skf_row_range(b, 0, i < 2 ? 1 : b.rows);
    parts[i]->ld = parts[i]->rows;
    SKF_TRY(skf_scratch_doubles(ctx, parts[i]->rows * b.cols * skf_parts(b.dtype),
                                (double **)&parts[i]->data));
  }
  double **arrays[] = {&self->sweep.squares, &self->lengths, &self->sizes, &self->remaining};
  for (size_t i = 0; i < sizeof arrays / sizeof arrays[0]; i++)
    SKF_TRY(skf_scratch_doubles(ctx, b.cols, arrays[i]));
  return SKF_OK;
}

static skf_status update_residual(solver *self) {
  const skf_wide_system *system = &self->system;
  skf_engine *cpu = system->factor.engine;
  skf_matrix misfit = self->misfit, residual = self->residual;
  SKF_TRY(SKF_RUN(cpu, copy, system->b, misfit));
  SKF_TRY(SKF_RUN(cpu, add, -1, self->sweep.fitted, misfit));
  if (self->problem->rows.lead)
    SKF_TRY(SKF_RUN(cpu, multiply, -1, system->lead, false, self->intercept, 1, misfit));
  SKF_TRY(SKF_RUN(cpu, copy, misfit, residual));
  if (system->has_slack) {
    SKF_TRY(SKF_RUN(cpu, rescale, system->slack, self->slack, NULL, NULL, self->spare));
    SKF_TRY(SKF_RUN(cpu, add, -1, self->spare, residual));
  }
  if (system->factor.nullity) SKF_TRY(SKF_RUN(cpu, add, -1, system->conflict, residual));
  SKF_TRY(skf_subtract_null_part(&system->factor, residual, residual));
  SKF_TRY(SKF_RUN(cpu, column_norms, residual, self->remaining));

  SKF_TRY(SKF_RUN(cpu, column_norms, system->b, self->sizes));
  for (int64_t j = 0; j < residual.cols; j++) {
    self->lengths[j] = hypot(sqrt(self->sweep.squares[j]), skf_column_length(self->intercept, j));
    self->sizes[j] +=
        system->factor.norm * hypot(self->lengths[j], skf_column_length(self->slack, j));
  }
  return SKF_OK;
}

/* With a large condition number, S W as it rounds is too far from orthonormal for W^H to invert
 * S^H (S W). One more sweep measures that product, and it is factored instead. */
static skf_status measure_response(solver *self) {
  skf_wide_system *system = &self->system;
  skf_engine *cpu = system->factor.engine;
  int64_t m = system->b.rows, kept = m - system->factor.nullity;
  SKF_TRY(skf_work_matrix(cpu, m, 2 * m, system->b.dtype, &self->response));
  skf_matrix product = skf_col_range(self->response, 0, m),
             spare = skf_col_range(self->response, m, m);
  skf_sweep sweep = {.steps = spare, .fitted = product};
  SKF_TRY(skf_scratch_doubles(cpu->ctx, m, &sweep.squares));
  SKF_TRY(skf_set_identity(cpu, 1, spare));
  SKF_TRY(skf_sweep_wide(system, &sweep));
  for (int64_t i = 0; i < m; i++) sweep.squares[i] = system->slack[i] * system->slack[i];
  SKF_TRY(SKF_RUN(cpu, rescale, sweep.squares, system->factor.pseudo_inverse, NULL, NULL, spare));
  SKF_TRY(SKF_RUN(cpu, add, 1, spare, product));
  skf_matrix lead_row = skf_row_range(spare, 0, 1);
  SKF_TRY(SKF_RUN(cpu, copy, system->whitened_lead, lead_row));
  SKF_TRY(SKF_RUN(cpu, multiply, 1, system->lead, false, lead_row, 1, product));
  SKF_TRY(skf_set_identity(cpu, 1, spare));
  return SKF_RUN(cpu, householder, self->response, kept);
}

/* The step that changes S^H z by `change`. */
static skf_status find_step(const solver *self, skf_matrix change, skf_matrix step) {
  skf_engine *cpu = self->system.factor.engine;
  if (!self->response.data) return skf_whiten_wide(&self->system, true, change, step);
  int64_t m = step.rows, kept = m - self->system.factor.nullity;
  SKF_TRY(SKF_RUN(cpu, multiply, 1, skf_col_range(self->response, m, m), false, change, 0, step));
  return SKF_RUN(cpu, triangular, SKF_TRIANGLE_SOLVE, 1, skf_part(self->response, 0, 0, kept, kept),
                 skf_row_range(step, 0, kept));
}

/* Moves to the unpenalised intercept as much of the step as makes the lead's share of z vanish. */
static skf_status free_intercept(solver *self, skf_matrix step) {
  const skf_wide_system *system = &self->system;
  skf_engine *cpu = system->factor.engine;
  skf_matrix direction, amounts;
  double complex effect = 0;
  SKF_TRY(skf_scratch_like(cpu->ctx, SKF_HOST, system->lead, &direction));
  SKF_TRY(find_step(self, system->lead, direction));
  SKF_TRY(SKF_RUN(cpu, multiply, 1, system->whitened_lead, false, direction, 0,
                  skf_view(&effect, 1, 1, SKF_COLUMN_MAJOR, step.dtype)));
  if (effect == 0) return SKF_OK; /* no row has any weight */
  SKF_TRY(skf_clone(cpu->ctx, SKF_HOST, self->lead_share, &amounts));
  SKF_TRY(SKF_RUN(cpu, multiply, 1, system->whitened_lead, false, step, 1, amounts));
  SKF_TRY(SKF_RUN(cpu, multiply, -1 / creal(effect), direction, false, amounts, 1, step));
  return SKF_RUN(cpu, add, 1 / creal(effect), amounts, self->intercept);
}

/* Finds the step, and applies it to all of z but x. */
static skf_status take_step(solver *self, skf_matrix step) {
  const skf_wide_system *system = &self->system;
  skf_engine *cpu = system->factor.engine;
  SKF_TRY(find_step(self, self->residual, step));
  if (self->problem->rows.lead) {
    if (self->problem->ridge > 0) SKF_TRY(free_intercept(self, step));
    SKF_TRY(SKF_RUN(cpu, multiply, 1, system->whitened_lead, false, step, 1, self->lead_share));
    SKF_TRY(SKF_RUN(cpu, multiply, 1, system->whitened_lead, false, step, 1, self->intercept));
  }
  if (!system->has_slack) return SKF_OK;
  SKF_TRY(skf_find_slack(system, step, self->spare));
  return SKF_RUN(cpu, add, 1, self->spare, self->slack);
}

static skf_status refine(solver *self, bool *converged) {
  int64_t targets = self->residual.cols;
  double epsilon = skf_epsilon(self->problem->rows.a.dtype);
  if (self->system.whitens_rows) SKF_TRY(measure_response(self));
  SKF_TRY(update_residual(self));
  *converged = false;
  for (int sweeps = 1; sweeps <= MOST_SWEEPS && !*converged; sweeps++) {
    SKF_TRY(take_step(self, skf_col_range(self->all_steps, (sweeps - 1) * targets, targets)));
    self->sweep.steps = skf_col_range(self->all_steps, 0, sweeps * targets);
    SKF_TRY(skf_sweep_wide(&self->system, &self->sweep));
    SKF_TRY(update_residual(self));
    *converged = true;
    for (int64_t j = 0; j < targets; j++)
      *converged &= self->remaining[j] <= 4 * epsilon * self->sizes[j];
  }
  return SKF_OK;
}

static double estimate_error(const solver *self, int64_t target) {
  skf_dtype dtype = self->problem->rows.a.dtype;
  double rounding = 4 * skf_epsilon(dtype) * self->sizes[target];
  skf_fit_lengths fit = {.y = self->lengths[target],
                         .residual = SKF_NULL_NOISE * self->system.fragility[target],
                         .size = self->sizes[target],
                         .slip = self->remaining[target] + self->system.magnification * rounding};
  return skf_error_estimate(&self->system.factor, dtype, fit);
}

/* Under ridge the system's intercept is not in the user's unit, and may be a far larger or smaller
 * part of the solution. */
static double in_user_norm(const solver *self, int64_t target, double error) {
  if (!self->problem->rows.lead || self->lengths[target] == 0) return error;
  double unit = self->system.lead_entry, length = self->lengths[target];
  double share = skf_column_length(self->intercept, target) / length;
  double rest = sqrt(self->sweep.squares[target]) / length;
  return error * fmax(fmax(unit, 1) / hypot(rest, unit * share), 1);
}

/* Exchanges pieces of x with the user's, whose first row may be the intercept. */
typedef struct {
  const solver *solver;
  skf_matrix x;
  double *squares; /* for each target, of what storing lost, or of the difference */
} exchange;

static double row_factor(const exchange *self, int64_t row) {
  return row < 0 ? self->solver->system.lead_entry : 1;
}

static skf_matrix user_rows(const exchange *self, int64_t first, int64_t count) {
  return skf_row_range(self->x, first + (self->solver->problem->rows.lead != SKF_LEAD_NONE), count);
}

/* Row -1 is the intercept. */
static skf_status store_piece(void *user, int64_t first, skf_matrix piece) {
  exchange *self = user;
  skf_context *ctx = self->solver->system.factor.engine->ctx;
  int64_t count = piece.rows * skf_parts(piece.dtype);
  double factor = row_factor(self, first);
  double factors[] = {factor, skf_is_complex(piece.dtype) ? -factor : factor}; /* to conjugate */
  skf_matrix converted;
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, piece, &converted));
  for (int64_t j = 0; j < piece.cols; j++) {
    skf_unit_change change = skf_unit_change_for(self->solver->system.exponents[j], self->x.dtype);
    const double *in = skf_address(piece, 0, j);
    double *out = skf_address(converted, 0, j), squares = 0, lost;
    for (int64_t i = 0; i < count; i++) {
      out[i] = skf_in_user_units(change, in[i] * factors[i & 1], &lost);
      if (first < 0) lost /= factor;
      squares += lost * lost;
    }
    self->squares[j] = first == 0 ? squares : self->squares[j] + squares;
  }
  return skf_store(ctx, converted, user_rows(self, first, piece.rows));
}

static skf_status replace_piece(void *user, int64_t first, skf_matrix piece) {
  exchange *self = user;
  const skf_wide_system *system = &self->solver->system;
  skf_matrix given;
  SKF_TRY(skf_on_host(system->factor.engine->ctx, user_rows(self, first, piece.rows), &given));
  for (int64_t j = 0; j < piece.cols; j++)
    for (int64_t i = 0; i < piece.rows; i++) {
      double complex value = skf_times_power(conj(skf_get(given, i, j)), -system->exponents[j]);
      value /= row_factor(self, first);
      self->squares[j] += pow(cabs(value - skf_get(piece, i, j)), 2);
      skf_set(piece, i, j, value);
    }
  return SKF_OK;
}

static skf_status write_no_standard_errors(skf_context *ctx, skf_matrix errors) {
  const int64_t piece_rows = 4096;
  double *nans;
  SKF_TRY(skf_constant_vector(ctx, piece_rows, NAN, &nans));
  for (int64_t first = 0; first < errors.rows; first += piece_rows) {
    skf_matrix piece = skf_row_range(errors, first, skf_min(piece_rows, errors.rows - first));
    skf_matrix repeated = {.data = nans, .rows = piece.rows, .cols = piece.cols, .ld = 0};
    SKF_TRY(skf_store(ctx, repeated, piece));
  }
  return SKF_OK;
}

static skf_status hand_over(skf_context *ctx, skf_problem *problem) {
  problem->as_tall = true;
  problem->method = SKF_METHOD_QR;
  if (skf_unknowns(&problem->rows) <= SKF_MOST_COLUMNS_AS_TALL) return SKF_OK;
  return skf_fail(
      ctx, SKF_INVALID_ARGUMENT,
      "some columns of A are so much larger than the rest that they hide its rank, which a "
      "wide problem may do only up to %d columns: scale the columns to similar sizes",
      SKF_MOST_COLUMNS_AS_TALL);
}

skf_status skf_solve_wide(skf_engine *engine, skf_problem *problem, skf_matrix x,
                          skf_outcome *outcome) {
  skf_context *ctx = engine->ctx;
  solver self;
  exchange output = {.solver = &self, .x = x};
  bool converged, out_of_range = false;
  SKF_TRY(open_solver(engine, problem, false, &self));
  if (self.system.hides_rank) {
    outcome->reads += self.system.reads;
    return hand_over(ctx, problem);
  }
  SKF_TRY(skf_scratch_doubles(ctx, x.cols, &output.squares));
  self.sweep.visit = store_piece;
  self.sweep.user = &output;
  SKF_TRY(refine(&self, &converged));
  if (problem->rows.lead) SKF_TRY(store_piece(&output, -1, self.intercept));
  if (problem->standard_errors.data)
    SKF_TRY(write_no_standard_errors(ctx, problem->standard_errors));

  for (int64_t j = 0; j < x.cols; j++) {
    double error = estimate_error(&self, j);
    bool lost = !(sqrt(output.squares[j]) <= error * self.lengths[j]);
    skf_record_target(problem, j, skf_wide_residual_norm(&self.system, self.misfit, j),
                      lost ? INFINITY : in_user_norm(&self, j, error), outcome);
    out_of_range |= lost;
  }
  skf_record_factor(&self.system.factor, self.system.used_rows, self.system.reads, outcome);
  if (!converged) return skf_fail_to_converge(ctx, self.system.reads);
  return out_of_range ? skf_fail_out_of_range(ctx, x.dtype) : SKF_OK;
}

skf_status skf_compare_wide(skf_context *ctx, skf_problem *problem, skf_matrix x,
                            skf_comparison *comparison) {
  solver self;
  exchange input = {.solver = &self, .x = x};
  bool converged;
  SKF_TRY(open_solver(&ctx->cpu, problem, true, &self));
  if (self.system.hides_rank) return hand_over(ctx, problem);
  SKF_TRY(skf_scratch_doubles(ctx, x.cols, &input.squares));
  SKF_TRY(refine(&self, &converged));
  skf_record_factor(&self.system.factor, self.system.used_rows, 0, &comparison->reference);
  for (int64_t j = 0; j < x.cols; j++)
    skf_raise(&comparison->reference.error_estimate, estimate_error(&self, j));

  self.sweep.visit = replace_piece;
  self.sweep.user = &input;
  SKF_TRY(skf_sweep_wide(&self.system, &self.sweep));
  if (problem->rows.lead) SKF_TRY(replace_piece(&input, -1, self.intercept));
  SKF_TRY(update_residual(&self));
  const skf_factor *factor = &self.system.factor;
  for (int64_t j = 0; j < x.cols; j++) {
    skf_raise(&comparison->difference, skf_relative(sqrt(input.squares[j]), self.lengths[j]));
    /* Where b is not fitted exactly, a small change in A moves the best fit by more. */
    double unfitted =
        problem->ridge > 0 ? skf_column_length(self.misfit, j) : self.system.fragility[j];
    double conflict = factor->norm * factor->inverse_norm * unfitted;
    double size = self.system.magnification * self.sizes[j] + conflict;
    skf_raise(&comparison->backward_error, skf_relative(self.remaining[j], size));
  }
  return SKF_OK;
}
