/* Raises the degree until the leave-one-out error has clearly stopped falling. */
#include <inttypes.h>

#include "lstsq/algebra.h"
#include "model/surrogate/study.h"

enum { MOST_SEARCHED_TERMS = 5000, MOST_SEARCHED_SPARSE_TERMS = 25000, CHEAP_TERMS = 128 };

typedef struct {
  const skf_study *study;
  int64_t degree, best_terms; /* of the best so far; the degree is -1 until there is one */
  int64_t best_kept;          /* of those terms, by a sparse fit */
  double least, floor;        /* its squared error, and the level below which that is rounding */
  int64_t failures, last_terms;
  bool confounded; /* even degree 1 is not determined, so that is held against no degree */
  bool finished;   /* the caller's terms and trial are already the best degree's final ones */
} search;

/* The error, and the level below which it is rounding. Without a mass matrix, each output counts in
 * proportion to its own spread, whatever its units. */
static skf_status score(const skf_study *study, const skf_terms *terms, skf_trial trial,
                        double *error, double *floor) {
  const double *gains = trial.gains;
  double *floors;
  SKF_TRY(SKF_TAKE(study->ctx, study->runs.columns, &floors));
  SKF_TRY(SKF_TAKE(study->ctx, study->runs.columns, &trial.gains));
  /* The variances are about 1, after scaling. */
  SKF_TRY(skf_constant_vector(study->ctx, study->runs.columns, 1, &trial.variances));
  *error = *floor = 0;
  for (int64_t column = 0; column < study->runs.columns; column++) {
    trial.gains[column] = fmin(gains[column], 8);
    floors[column] = pow(skf_rounding_level(study, terms, &trial, column), 2);
    *error += trial.errors[column];
    *floor += floors[column];
  }
  if (!study->mass.given) return SKF_OK;
  *error = trial.whole_error;
  *floor = skf_diagonal_square(&study->mass, floors);
  return SKF_OK;
}

/* What the samples and the solver allow. */
static int64_t most_possible_terms(const skf_study *study) {
  bool sparse = study->options.sparse;
  int64_t most = sparse ? SKF_MOST_BASIS_TERMS : SKF_MOST_FACTORED_TERMS;
  for (int64_t index = 0; index < study->system_count; index++) {
    const skf_system *system = &study->systems[index];
    int64_t stored_rows = study->runs.points + system->gradient_slabs * system->linked;
    for (int64_t slab = 1 + system->gradient_slabs; slab < system->slab_count; slab++)
      stored_rows += system->slabs[slab].points.rows;
    most = skf_min(most, sparse ? SKF_MOST_STORED_ENTRIES / stored_rows : system->rows - 1);
  }
  return most;
}

/* An even or odd function gains nothing from every other degree, and an oscillating one nothing
 * from the first few. So the search goes on for two more, and then among small spaces. */
static bool has_stalled(const search *self) { return self->failures >= 2; }

/* Dear fits are spaced out, so that all of them cost a few times the largest. So are those after a
 * stall, until the points run short and only a few degrees may still serve. */
static bool is_worth_trying(const search *self, int64_t terms, bool last) {
  const double cheap_work = 0x1p24, dear_work = 0x1p30;
  int64_t points = self->study->runs.points;
  double work = (double)points * (double)(terms * terms);
  bool spaced = last || 4 * terms >= 5 * self->last_terms;
  if (terms == self->last_terms) return false;
  if (!has_stalled(self)) return work < dear_work || spaced;
  return work < cheap_work ? spaced || 2 * terms > points : terms >= 2 * self->last_terms;
}

/* After a stall many degrees are tried, and the luck of the best grows with the terms it adds. */
static double handicap(const search *self, int64_t kept) {
  const double per_term = 3;
  int64_t added = has_stalled(self) ? skf_max(kept - self->best_kept, 0) : 0;
  return 1 + per_term * (double)added / (double)self->study->systems[0].rows;
}

/* A large fit is finished at once, and stays in scratch if it is the best so far. */
static skf_status try_degree(search *self, const skf_terms *candidate, skf_terms *best,
                             skf_trial *best_trial) {
  const skf_study *study = self->study;
  bool orthonormal = skf_is_orthonormal(study, candidate);
  bool final = orthonormal && candidate->count >= skf_max(CHEAP_TERMS, study->runs.columns);
  skf_mark mark = skf_scratch_mark(study->ctx);
  skf_trial trial;
  double error;
  SKF_TRY(skf_try_terms(study, candidate, final, &trial));
  SKF_TRY(score(study, candidate, trial, &error, &self->floor));
  self->confounded |= trial.deficient && candidate->space.degree == 1;
  if (trial.deficient && orthonormal && !self->confounded) error = INFINITY;
  int64_t kept = 0;
  for (int64_t term = 0; term < candidate->count; term++) kept += trial.kept[term];
  bool better = skf_is_progress(study, error * handicap(self, kept), self->least);
  self->last_terms = candidate->count;
  self->failures++;
  if (final && study->left_out.data) self->finished = false; /* that has been overwritten */
  if (better) {
    self->least = error;
    self->degree = candidate->space.degree;
    self->best_terms = candidate->count;
    self->best_kept = kept;
    self->failures = 0;
    self->finished = final;
    *best = *candidate;
    *best_trial = trial;
    if (final) return SKF_OK;
  }
  skf_scratch_rewind(study->ctx, mark);
  return SKF_OK;
}

skf_status skf_fit_best_degree(skf_study *study, skf_terms *terms, skf_trial *trial) {
  const skf_surrogate_options *options = &study->options;
  const skf_terms given = *terms;
  int64_t last =
      skf_min(options->most_degree ? options->most_degree : INT64_MAX, SKF_MOST_BASIS_DEGREE);
  int64_t possible = most_possible_terms(study);
  int64_t usual = options->sparse ? MOST_SEARCHED_SPARSE_TERMS : MOST_SEARCHED_TERMS;
  search self = {.study = study, .degree = -1, .least = INFINITY};
  for (int64_t degree = 0;; degree = skf_min(degree + 1 + degree / 16, last)) {
    skf_mark mark = skf_scratch_mark(study->ctx);
    skf_terms candidate;
    SKF_TRY(skf_terms_of_degree(study->ctx, &given, degree, possible, &candidate));
    if (!candidate.count) break;
    if (!options->most_degree && candidate.count > usual) {
      study->cut_short = self.failures ? 0 : usual;
      break;
    }
    if (is_worth_trying(&self, candidate.count, degree == last))
      SKF_TRY(try_degree(&self, &candidate, terms, trial));
    if (!self.finished || self.degree != degree) skf_scratch_rewind(study->ctx, mark);
    if (self.least <= self.floor || degree == last) break;
    if (has_stalled(&self) && self.last_terms >= skf_max(2 * self.best_terms, CHEAP_TERMS)) break;
  }
  if (self.degree < 0)
    return skf_fail(study->ctx, SKF_INVALID_ARGUMENT,
                    "too few samples to choose a degree: at none can each of the %" PRId64
                    " points be left out",
                    study->runs.points);
  if (self.finished) return SKF_OK;
  SKF_TRY(skf_terms_of_degree(study->ctx, &given, self.degree, possible, terms));
  return skf_try_terms(study, terms, true, trial);
}
