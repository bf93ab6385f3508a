/* Raises the degree until the leave-one-out error has clearly stopped falling. */
#include <inttypes.h>

#include "model/surrogate/study.h"

enum { MOST_SEARCHED_TERMS = 5000 };

/* The error, and the level below which it is rounding. Without a mass matrix, each output counts in
 * proportion to its own spread, whatever its units. */
static skf_status score(const skf_study *study, const skf_terms *terms, double *error,
                        double *floor) {
  skf_mark mark = skf_scratch_mark(study->ctx);
  skf_trial trial;
  double *floors;
  SKF_TRY(skf_try_terms(study, terms, false, &trial));
  SKF_TRY(SKF_TAKE(study->ctx, study->runs.columns, &floors));
  *error = *floor = 0;
  for (int64_t column = 0; column < study->runs.columns; column++) {
    trial.gains[column] = fmin(trial.gains[column], 8);
    trial.variances[column] = 1; /* about that, after scaling */
    floors[column] = pow(skf_rounding_level(study, terms, &trial, column), 2);
    *error += trial.errors[column];
    *floor += floors[column];
  }
  if (study->mass.given) {
    *error = trial.whole_error;
    *floor = skf_diagonal_square(&study->mass, floors);
  }
  if (trial.deficient && skf_is_orthonormal(study, terms)) *error = INFINITY;
  skf_scratch_rewind(study->ctx, mark);
  return SKF_OK;
}

static int64_t most_terms(const skf_study *study) {
  const skf_surrogate_options *options = &study->options;
  int64_t most = options->sparse ? SKF_MOST_BASIS_TERMS : SKF_MOST_FACTORED_TERMS;
  if (!options->most_degree) most = MOST_SEARCHED_TERMS;
  for (int64_t index = 0; !options->sparse && index < study->system_count; index++)
    most = skf_min(most, study->systems[index].rows - 1);
  return most;
}

skf_status skf_choose_degree(const skf_study *study, skf_terms *terms) {
  /* An even or odd function gains nothing from every other degree, and an oscillating one nothing
   * from the first few. So the search goes on for two more, and while it is cheap. */
  const int64_t patience = 2, cheap_terms = 128;
  int64_t last = study->options.most_degree ? study->options.most_degree : SKF_MOST_BASIS_DEGREE;
  int64_t most = most_terms(study), best = -1, best_terms = 0, failures = 0;
  double least = INFINITY;
  for (int64_t degree = 0; degree <= last; degree += 1 + degree / 16) {
    skf_mark mark = skf_scratch_mark(study->ctx);
    skf_terms candidate;
    double error, floor;
    SKF_TRY(skf_terms_of_degree(study->ctx, terms, degree, most, &candidate));
    if (!candidate.count) break;
    SKF_TRY(score(study, &candidate, &error, &floor));
    skf_scratch_rewind(study->ctx, mark);
    failures++;
    if (error < 0.98 * least) {
      least = error;
      best = degree;
      best_terms = candidate.count;
      failures = 0;
    }
    if (least <= floor) break;
    if (failures >= patience && candidate.count >= skf_max(2 * best_terms, cheap_terms)) break;
  }
  if (best < 0)
    return skf_fail(study->ctx, SKF_INVALID_ARGUMENT,
                    "too few samples to choose a degree: at none can each of the %" PRId64
                    " points be left out",
                    study->runs.points);
  skf_terms given = *terms;
  return skf_terms_of_degree(study->ctx, &given, best, most, terms);
}
