/* Fits every system in one space. */
#include <float.h>
#include <inttypes.h>
#include <string.h>

#include "lstsq/algebra.h"
#include "model/surrogate/study.h"

static skf_status refuse_few_samples(const skf_study *study, const skf_system *system,
                                     const skf_terms *terms) {
  const skf_runs *runs = &study->runs;
  return skf_fail(study->ctx, SKF_INVALID_ARGUMENT,
                  "too few samples: %" PRId64 " %s%s cannot determine %d terms; add samples, lower "
                  "the degree, or ask for a sparse fit",
                  system->rows, system->slab_count > 1 ? "values and derivatives" : "points",
                  runs->dropped               ? ", without the failed runs,"
                  : runs->points < runs->used ? ", without repeats,"
                                              : "",
                  terms->count);
}

/* Choosing terms flatters the leave-one-out errors, so they are raised to the held-out error. */
static void respect_held_out(const skf_study *study, const skf_system *system, double held_out,
                             skf_trial *trial) {
  const skf_mass *mass = &study->mass;
  double total = 0;
  for (int64_t col = 0; col < system->columns; col++)
    total += trial->errors[system->column_of[col]];
  if (mass->given)
    total =
        skf_mass_is_diagonal(mass) ? skf_diagonal_square(mass, trial->errors) : trial->whole_error;
  if (!(held_out > total && total > 0)) return;
  for (int64_t col = 0; col < system->columns; col++)
    trial->errors[system->column_of[col]] *= held_out / total;
  trial->whole_error *= held_out / total;
}

static skf_status try_system(const skf_study *study, const skf_system *system,
                             const skf_terms *space, bool final, skf_trial *trial) {
  skf_context *ctx = study->ctx;
  skf_terms terms = *space;
  bool *keep, determined = true;
  double held_out = 0, *errors;
  SKF_TRY(SKF_TAKE(ctx, space->count, &keep));
  memset(keep, true, space->count * sizeof *keep);
  if (study->options.sparse) {
    SKF_TRY(skf_choose_sparse_terms(study, system, space, keep, &held_out));
    SKF_TRY(skf_select_terms(ctx, space, keep, &terms));
  }

  skf_basis_source source;
  skf_basis_solution solution;
  skf_matrix x;
  SKF_TRY(skf_open_basis_source(study->engine, &terms, system->slabs, system->slab_count, &source));
  SKF_TRY(skf_solve_basis(&source, &solution));
  SKF_TRY(skf_scratch_doubles(ctx, system->columns, &errors));
  SKF_TRY(skf_leave_out(study, system, &source, &solution, final && study->left_out.data, errors,
                        &trial->whole_error));
  if (final) SKF_TRY(skf_measure_trial(study, system, &source, &solution, trial, &determined));
  SKF_TRY(skf_on_host(ctx, solution.x, &x));

  /* The condition matters only where the statistics come from the coefficients. */
  double gain = 1;
  if (skf_is_orthonormal(study, space)) gain = solution.condition;
  if (trial->stability > 0) gain = fmax(gain, 1 / sqrt(trial->stability));
  for (int64_t col = 0; col < system->columns; col++) {
    int64_t column = system->column_of[col];
    const double *from = skf_address(x, 0, col);
    double *to = skf_address(trial->coefficients, 0, column);
    for (int32_t term = 0; term < space->count; term++) to[term] = keep[term] ? *from++ : 0;
    trial->errors[column] = errors[col];
    trial->gains[column] = determined ? gain : NAN;
  }
  for (int32_t term = 0; term < space->count; term++) trial->kept[term] |= keep[term];
  trial->rank = skf_min(trial->rank, solution.rank);
  trial->deficient |= solution.rank < terms.count;
  respect_held_out(study, system, held_out, trial);
  return SKF_OK;
}

skf_status skf_try_terms(const skf_study *study, const skf_terms *terms, bool final,
                         skf_trial *trial) {
  skf_context *ctx = study->ctx;
  int64_t columns = study->runs.columns;
  *trial = (skf_trial){.rank = terms->count, .stability = NAN, .distortion = NAN};
  for (int64_t index = 0; !study->options.sparse && index < study->system_count; index++)
    if (study->systems[index].rows < terms->count)
      return refuse_few_samples(study, &study->systems[index], terms);
  SKF_TRY(skf_work_matrix(&ctx->cpu, terms->count, columns, SKF_FLOAT64, &trial->coefficients));
  SKF_TRY(SKF_TAKE(ctx, terms->count, &trial->kept));
  memset(trial->kept, 0, terms->count * sizeof *trial->kept);
  SKF_TRY(skf_scratch_doubles(ctx, columns, &trial->errors));
  SKF_TRY(skf_scratch_doubles(ctx, columns, &trial->gains));
  SKF_TRY(skf_scratch_doubles(ctx, columns, &trial->means));
  SKF_TRY(skf_scratch_doubles(ctx, columns, &trial->variances));
  for (int64_t index = 0; index < study->system_count; index++) {
    skf_mark mark = skf_scratch_mark(ctx);
    SKF_TRY(try_system(study, &study->systems[index], terms, final, trial));
    skf_scratch_rewind(ctx, mark);
  }
  if (!skf_mass_is_diagonal(&study->mass)) return SKF_OK;
  trial->whole_error = skf_diagonal_square(&study->mass, trial->errors);
  trial->whole_variance = skf_diagonal_square(&study->mass, trial->variances);
  return SKF_OK;
}

/* The values were rounded in proportion to their size, and the solver and the points' own rounding
 * disturb what is left of them once the mean is gone. */
double skf_rounding_level(const skf_study *study, const skf_terms *terms, const skf_trial *trial,
                          int64_t column) {
  const skf_runs *runs = &study->runs;
  double coarseness = 1;
  for (int j = 0; j < terms->inputs; j++) {
    const skf_axis *axis = &terms->axes[j];
    coarseness = fmax(coarseness, (fabs(axis->centre) + axis->logarithmic) * axis->gain);
  }
  double spread = skf_is_orthonormal(study, terms) ? skf_column_length(trial->coefficients, column)
                                                   : sqrt(trial->variances[column]);
  double size = fabs(runs->shift[column]) * runs->scale[column] + spread;
  double of_points = skf_epsilon(runs->given.points.dtype) * coarseness;
  return trial->gains[column] * (2 * skf_epsilon(runs->given.values.dtype) * size +
                                 (16 * DBL_EPSILON + of_points) * spread);
}
