#include "lstsq/wide_system.h"

#include "lstsq/algebra.h"
#include "lstsq/balanced_rank.h"
#include "lstsq/gram.h"
#include "lstsq/merge.h"
#include "lstsq/sparse_route.h"
#include "lstsq/wide_basis.h"
#include "lstsq/wide_conflict.h"

/* Brings B and the weights to the host, and checks them. */
static skf_status read_targets(skf_context *ctx, const skf_problem *problem,
                               skf_wide_system *system, skf_matrix *b) {
  skf_rows rows = {.weights = problem->rows.weights};
  SKF_TRY(skf_on_host(ctx, problem->rows.b, &rows.b));
  if (rows.weights.data) SKF_TRY(skf_on_host(ctx, rows.weights, &rows.weights));
  rows.a = skf_col_range(rows.b, 0, 0);
  *b = rows.b;
  double *maxima;
  SKF_TRY(skf_scratch_doubles(ctx, b->cols, &maxima));
  skf_source origin = {.engine = &ctx->cpu, .first_target = problem->first_target};
  SKF_TRY(skf_inspect_block(&origin, &rows, maxima, &system->used_rows));
  SKF_TRY(skf_constant_vector(ctx, b->rows, 1, &system->roots));
  for (int64_t i = 0; i < b->rows && rows.weights.data; i++)
    system->roots[i] = sqrt(creal(skf_get(rows.weights, i, 0)));
  return SKF_OK;
}

/* Refinement makes up for a factor from a Gram matrix of this condition, in one more sweep. */
static const double refinable_condition = 1e4;

static bool can_keep_reflections(const skf_source *source, int64_t targets) {
  const int64_t most_rows = 1 << 18; /* or their sums would grow long */
  int64_t m = source->unknowns, entry = skf_entry_bytes(skf_work_dtype(source->dtype));
  if (source->engine != &source->engine->ctx->cpu || source->crosses_bus) return false;
  return source->rows <= skf_min(most_rows, source->budget / 2 / ((m + 3 * targets) * entry)) ||
         (source->rows <= 4 * m && targets <= m);
}

static bool has_dead_column(const skf_factor *factor) {
  for (int64_t j = 0; j < factor->r.cols; j++)
    if (factor->dead[j]) return true;
  return false;
}

/* Tries the Gram matrix first, where that is cheaper. */
static skf_status factor_keeping_reflections(skf_wide_system *system, skf_method method,
                                             skf_solution *solution) {
  skf_source *source = &system->transposed.source;
  skf_factor *factor = &solution->factor;
  if (!skf_prefers_householder(source, method)) {
    bool usable;
    solution->reads++;
    SKF_TRY(skf_plain_cholesky(source, refinable_condition, factor, &usable));
    if (usable && !has_dead_column(factor)) return SKF_OK;
  }
  solution->reads++;
  SKF_TRY(skf_survey(source, &solution->columns));
  SKF_TRY(skf_cpu_keep_block(source->engine->state, &system->transposed.whole,
                             skf_pass_scale(&solution->columns), factor->r, &system->reflections));
  /* A dead column's entry is taken out again with its length, when the factor is extended. */
  for (int64_t j = 0; j < source->unknowns; j++)
    if (factor->dead[j]) skf_set(factor->r, j, j, 1);
  return skf_normalise_factor(factor, factor->r);
}

static skf_status factor_transposed(skf_source *source, skf_method method, skf_solution *solution) {
  if (method != SKF_METHOD_QR && skf_follows_entries(source))
    SKF_TRY(skf_factor_by_entries(source, refinable_condition, solution));
  if (solution->converged) return SKF_OK;
  bool householder = skf_prefers_householder(source, method), usable;
  if (householder || source->crosses_bus) return skf_merge_rows(source, householder, solution);
  skf_factor *factor = &solution->factor;
  SKF_TRY(skf_cholesky_qr(source, NULL, refinable_condition, factor, &usable, &solution->reads));
  if (usable && !has_dead_column(factor)) return SKF_OK;
  solution->reads++;
  SKF_TRY(skf_survey(source, &solution->columns));
  if (!solution->columns.rescaled) return SKF_OK;
  SKF_TRY(skf_cholesky_qr(source, solution->columns.scale, refinable_condition, factor, &usable,
                          &solution->reads));
  return usable ? SKF_OK : skf_reject_range(source);
}

/* Under ridge the lead's share of z is driven to zero, so any entry will do; one of the rows' own
 * size keeps S well conditioned. */
static double lead_entry(const skf_problem *problem, const skf_wide_system *system,
                         const skf_factor *factor) {
  if (!problem->rows.lead) return 0;
  if (problem->ridge == 0) return 1;
  double smallest = INFINITY;
  for (int64_t i = 0; i < factor->r.cols; i++) {
    double length = factor->dead[i] ? 0 : factor->lengths[i] / system->columns.scale[i];
    smallest = fmin(smallest, hypot(length, sqrt(problem->ridge) / system->roots[i]));
  }
  return isfinite(smallest) ? smallest : 1;
}

/* Turns the factor of A^T into that of S. A row of zeros or of no weight becomes a dead column. */
static skf_status extend_factor(const skf_problem *problem, skf_wide_system *system) {
  skf_factor *factor = &system->factor;
  skf_context *ctx = factor->engine->ctx;
  int64_t m = factor->r.cols;
  double *shares;
  SKF_TRY(skf_scratch_doubles(ctx, m, &shares));
  SKF_TRY(skf_scratch_doubles(ctx, m, &system->factors));
  SKF_TRY(skf_scratch_doubles(ctx, m, &system->norms));
  SKF_TRY(skf_scratch_doubles(ctx, m, &system->slack));
  SKF_TRY(skf_work_matrix(&ctx->cpu, m, 1, factor->r.dtype, &system->lead));
  system->lead_entry = lead_entry(problem, system, factor);
  for (int64_t i = 0; i < m; i++) {
    double scale = system->columns.scale[i], used = system->roots[i] > 0;
    double length = factor->dead[i] ? 0 : used * factor->lengths[i];
    double lead = used * system->lead_entry * scale;
    double slack = used ? sqrt(problem->ridge) / system->roots[i] * scale : 0;
    double norm = hypot(hypot(length, lead), slack);
    if (!isfinite(norm)) return skf_reject_range(&system->transposed.source);
    factor->dead[i] = norm == 0;
    system->norms[i] = norm + factor->dead[i];
    shares[i] = length / system->norms[i];
    skf_set(system->lead, i, 0, lead / system->norms[i]);
    system->slack[i] = slack / system->norms[i] + factor->dead[i];
    system->factors[i] = factor->dead[i] ? 0 : 1 / norm;
  }
  return skf_extend_basis(system, shares);
}

static skf_status scale_targets(skf_context *ctx, skf_matrix b, skf_wide_system *system) {
  SKF_TRY(skf_work_matrix(&ctx->cpu, b.rows, b.cols, b.dtype, &system->b));
  SKF_TRY(skf_scratch(ctx, SKF_HOST, b.cols * sizeof(int), (void **)&system->exponents));
  for (int64_t j = 0; j < b.cols; j++) {
    int64_t largest = INT32_MIN;
    for (int64_t i = 0; i < b.rows; i++) {
      double size = skf_magnitude(skf_get(b, i, j) / 2);
      if (size > 0 && !system->factor.dead[i])
        largest = skf_max(largest, ilogb(size) - skf_row_exponent(system, i));
    }
    system->exponents[j] = largest == INT32_MIN ? 0 : (int)largest;
    for (int64_t i = 0; i < b.rows; i++) {
      double complex entry = system->factor.dead[i] ? 0 : conj(skf_get(b, i, j));
      entry = skf_times_power(entry, -skf_row_exponent(system, i) - system->exponents[j]);
      skf_set(system->b, i, j, entry / skf_row_mantissa(system, i));
    }
  }
  system->given = b;
  return SKF_OK;
}

skf_status skf_open_wide_system(skf_engine *engine, const skf_problem *problem, bool check,
                                skf_wide_system *system) {
  skf_context *ctx = engine->ctx;
  *system = (skf_wide_system){.magnification = 1};
  skf_matrix b, transposed = skf_transposed(problem->rows.a);
  SKF_TRY(read_targets(ctx, problem, system, &b));
  skf_rows rows = {.a = transposed, .b = skf_col_range(transposed, 0, 0)};
  skf_sparse flipped;
  if (problem->sparse) {
    system->sparse = *problem->sparse;
    SKF_TRY(skf_transpose_sparse(problem->sparse, &flipped));
  }
  SKF_TRY(skf_open_rows(engine, rows, problem->sparse ? &flipped : NULL, ctx->tuning.budget,
                        &system->transposed));
  skf_source *source = &system->transposed.source;
  source->transposed = true;

  skf_solution solution;
  SKF_TRY(skf_open_solution(source, &solution));
  SKF_TRY(!check && !problem->sparse && can_keep_reflections(source, b.cols)
              ? factor_keeping_reflections(system, problem->method, &solution)
              : factor_transposed(source, problem->method, &solution));
  system->columns = solution.columns;
  system->reads = solution.reads;
  system->factor = solution.factor;
  system->factor.engine = &ctx->cpu;
  SKF_TRY(skf_on_host(ctx, solution.factor.r, &system->factor.r));
  SKF_TRY(extend_factor(problem, system));
  SKF_TRY(skf_measure_factor(&system->factor));
  SKF_TRY(skf_reveal_rank(&system->factor, skf_rank_tolerance(b.dtype)));
  if (system->factor.nullity) {
    int64_t rank;
    SKF_TRY(skf_balanced_rank(source, problem->sparse, system->roots, problem->rows.lead, &rank));
    system->reads++;
    system->hides_rank = rank > system->factor.rank;
    if (system->hides_rank) return SKF_OK;
  }
  SKF_TRY(skf_open_basis(system));
  SKF_TRY(scale_targets(ctx, b, system));
  SKF_TRY(skf_scratch_doubles(ctx, b.cols, &system->fragility));
  return system->factor.nullity ? skf_find_conflict(b.dtype, system) : SKF_OK;
}

double skf_wide_residual_norm(const skf_wide_system *system, skf_matrix residual, int64_t target) {
  double norm = 0;
  for (int64_t i = 0; i < residual.rows; i++) {
    double length = cabs(skf_get(residual, i, target)) * skf_row_mantissa(system, i);
    length = ldexp(length, skf_row_exponent(system, i) + system->exponents[target]);
    if (system->factor.dead[i]) length = cabs(skf_get(system->given, i, target));
    norm = hypot(norm, system->roots[i] * length);
  }
  return norm;
}
