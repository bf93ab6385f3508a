#include "recover/sparse_verdict.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "recover/fit.h"
#include "recover/sparsity.h"
#include "recover/twins.h"

skf_status skf_open_support_judge(const skf_recovery *problem, bool searching, int64_t most_blocks,
                                  skf_support_judge *judge) {
  *judge = (skf_support_judge){.problem = problem, .searching = searching};
  SKF_TRY(skf_scratch_doubles(problem->ctx, most_blocks + 1, &judge->decoys));
  for (int64_t blocks = 0; blocks <= most_blocks; blocks++) judge->decoys[blocks] = NAN;
  SKF_TRY(skf_find_twins(problem, &judge->twins));
  const size_t bytes = problem->map->cols * sizeof *judge->lonely;
  SKF_TRY(skf_scratch(problem->ctx, SKF_HOST, bytes, (void **)&judge->lonely));
  memset(judge->lonely, false, bytes);
  return skf_scratch_doubles(problem->ctx, most_blocks, &judge->energies);
}

/* How well so many blocks fit data that they did not make. Rows that repeat, or nearly do, let them
 * fit far better than the number of rows suggests. */
static skf_status try_decoy(const skf_support_judge *self, int64_t blocks, double *fraction) {
  skf_recovery single = *self->problem;
  if (isnan(self->decoys[blocks])) {
    skf_mark mark = skf_scratch_mark(single.ctx);
    int64_t size = single.map->cols / single.model.width;
    const skf_pattern pattern = {1, single.model.width, &size, &blocks};
    const double goal = 0;
    skf_chase chase = {&pattern, .goals = &goal, .most_rounds = 1};
    skf_pursued *result;
    skf_supports unused;
    single.joint = 1;
    SKF_TRY(skf_new_block(single.engine, single.map->rows, 1, single.map->dtype, &chase.b));
    SKF_TRY(skf_make_decoy(&single, chase.b));
    SKF_TRY(skf_pursue(&single, &chase, &result, &unused));
    self->decoys[blocks] = result->residual;
    skf_scratch_rewind(single.ctx, mark);
  }
  *fraction = self->decoys[blocks];
  return SKF_OK;
}

/* Whether `added` blocks, beside `others`, cut the residual to a `fraction` that they could not on
 * noise. */
static bool gain_beats_chance(const skf_recovery *problem, int64_t others, int64_t added,
                              double fraction) {
  skf_evidence fitted = skf_first_evidence(problem, skf_block_freedom(problem, others));
  return skf_beats_chance(fitted.measurements - fitted.freedom.dimension,
                          skf_block_freedom(problem, added), fraction);
}

/* A pursuit that misses entries fills their places with blocks that only fit the residual by
 * chance. If even the weakest blocks earn their places, the given sparsity has no room for more. */
static bool every_block_counts(const skf_support_judge *self, const skf_pursued *result,
                               int64_t blocks) {
  const skf_recovery *problem = self->problem;
  double left = result->residual * result->residual, energy = 0;
  qsort(self->energies, blocks, sizeof *self->energies, skf_by_first_double);
  for (int64_t weakest = 1; weakest <= blocks; weakest++) {
    energy += self->energies[weakest - 1];
    /* The other columns could take over part of their work. */
    double own =
        energy * (1 - (double)(blocks * problem->model.width) / (double)problem->measurements);
    if (!gain_beats_chance(problem, blocks - weakest, weakest, sqrt(left / (left + own))))
      return false;
  }
  return true;
}

/* Whether the measurements are too few to tell an inexact fit's residual from missed entries. */
static skf_status find_scarcity(const skf_support_judge *self, const skf_pursued *result,
                                int64_t blocks, double fraction, skf_evidence *evidence) {
  const double margin = 3, faint = 0.015;
  const int64_t reserve = 5;
  const skf_recovery *problem = self->problem;
  skf_model model = problem->model;
  model.sparsity = blocks;
  /* A search that finds only the large entries sees a small sparsity, for which few rows seem
   * ample. So unless it leaves next to nothing, they must be ample for some entries more. */
  if (self->searching && fraction > faint)
    model.sparsity =
        skf_min(blocks + skf_ceil_div(reserve, model.width), problem->map->cols / model.width);
  SKF_TRY(skf_find_scarcity(problem, &model, &evidence->scarce));
  bool clear = skf_beats_chance(evidence->measurements, evidence->freedom, margin * fraction);
  if (self->searching)
    evidence->scarce |= !clear;
  else if (evidence->scarce && clear)
    evidence->scarce = !every_block_counts(self, result, blocks);
  return SKF_OK;
}

/* A few times the condition number of so many blocks of Gaussian columns. */
static double generic_condition(const skf_recovery *problem, int64_t blocks) {
  double root =
      sqrt(fmin((double)(blocks * problem->model.width) / (double)problem->measurements, 0.8));
  return 3 * (1 + root) / (1 - root);
}

static bool is_tall(const skf_recovery *problem) {
  return problem->measurements >= 2 * problem->map->cols;
}

/* A tall A has a small range, in which any decoy fits well. If its columns are far from dependent,
 * the residual bounds the error all the same. */
static skf_status weigh_decoy(skf_support_judge *self, const skf_pursued *result, int64_t blocks,
                              const skf_case *member, skf_evidence *evidence) {
  const double overstated = 4;
  /* With many rows the bound on chance is so tight that an uneven spectrum alone passes it. */
  const double slack = 1.1;
  const bool scarce = evidence->scarce;
  SKF_TRY(try_decoy(self, blocks, &evidence->decoy));
  evidence->scarce |= result->extra && skf_beats_chance(evidence->measurements, evidence->freedom,
                                                        slack * evidence->decoy);
  if (!is_tall(self->problem) ||
      skf_stop_status(skf_judge(self->problem, member, evidence)) == SKF_OK)
    return SKF_OK;
  if (self->whole_condition == 0)
    SKF_TRY(skf_find_whole_condition(self->problem, &self->whole_condition));
  if (isinf(self->whole_condition)) return SKF_OK;
  evidence->scarce = scarce;
  evidence->decoy = fmin(overstated / self->whole_condition, 1);
  return SKF_OK;
}

/* Chance is reckoned for generic rows. Nearly dependent columns, or a decoy that fits better than
 * chance, show that these are not: a small residual then says little of x. */
skf_status skf_judge_support(skf_support_judge *judge, const skf_pursued *result,
                             const skf_sparse_fit *fit, int64_t blocks, skf_case *member) {
  const skf_recovery *problem = judge->problem;
  skf_evidence evidence = skf_first_evidence(problem, skf_block_freedom(problem, blocks));
  bool exact = skf_fits_exactly(problem, member, member->residual);
  double fraction = fmax(member->residual / member->norm, DBL_EPSILON);
  /* The condition number bounds the error on this support, but a neighbour's may be far larger. */
  double tolerance = problem->options.tolerance,
         exact_error = fmin(1e3 * tolerance, sqrt(tolerance));
  evidence.ambiguous = result->condition > generic_condition(problem, blocks) &&
                       result->condition * fraction > (exact ? exact_error : 1);
  evidence.ambiguous |= skf_any_twin(judge->twins, fit->rows.indices, fit->rows.length);
  evidence.exhausted = result->exhausted;
  /* Unless most of b's space is out of A's reach, small entries of x may pass for all the noise. */
  if (judge->searching && !is_tall(problem)) evidence.most_error = 0.1;
  if (blocks && !exact) {
    SKF_TRY(find_scarcity(judge, result, blocks, fraction, &evidence));
    evidence.scarce |= result->extra &&
                       result->wide_condition > generic_condition(problem, blocks + result->extra);
    evidence.unexplained = gain_beats_chance(problem, blocks, result->extra,
                                             result->wide_residual / result->residual) ||
                           (evidence.scarce && result->condition * fraction > 1e-4);
  }
  if (blocks && skf_stop_status(skf_judge(problem, member, &evidence)) == SKF_OK)
    SKF_TRY(weigh_decoy(judge, result, blocks, member, &evidence));
  if (blocks && !exact && problem->model.width == 1 &&
      skf_stop_status(skf_judge(problem, member, &evidence)) == SKF_OK)
    SKF_TRY(skf_find_rival_column(problem, member, fit, judge->lonely, &evidence.ambiguous));
  skf_conclude(problem, member, &evidence);
  return SKF_OK;
}
