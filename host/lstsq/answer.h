/* From a tall solution to what the user asked for, in the user's units. */
#ifndef SKF_LSTSQ_ANSWER_H
#define SKF_LSTSQ_ANSWER_H

#include "core/matrix.h"
#include "lstsq/solution.h"
#include "lstsq/solve.h"

/* Writes x and the problem's outputs, and adds to the outcome. `data` has no ridge rows. */
skf_status skf_write_answer(skf_source *data, const skf_problem *problem, skf_solution *solution,
                            skf_matrix x, skf_outcome *outcome);

/* The power of two that turns an entry of the solution's x into the user's. */
int skf_user_exponent(const skf_solution *solution, int64_t row, int64_t target);

/* Multiplication by a power of two, then rounding to a dtype. Three factors reach any exponent that
 * two doubles can differ by. */
typedef struct {
  double twice, once, inverse_twice, inverse_once;
  bool single;
} skf_unit_change;

skf_unit_change skf_unit_change_for(int exponent, skf_dtype dtype);

/* Of a real number. *lost is what rounding changed, in the old units. */
static inline double skf_in_user_units(skf_unit_change change, double value, double *lost) {
  double stored = value * change.twice * change.twice * change.once;
  if (change.single) {
    /* GCC 12 drops a conversion to float and back once it has vectorised a pair of them. */
    volatile float rounded = (float)stored;
    stored = rounded;
  }
  *lost = fabs(stored * change.inverse_twice * change.inverse_twice * change.inverse_once - value);
  return stored;
}

/* These add to the outcome, and the first also to the problem's outputs. */
void skf_record_target(const skf_problem *problem, int64_t target, double residual, double error,
                       skf_outcome *outcome);
void skf_record_factor(const skf_factor *factor, int64_t used_rows, int reads,
                       skf_outcome *outcome);

void skf_record_tall_factor(const skf_problem *problem, const skf_solution *solution,
                            skf_outcome *outcome);

/* The failures that come with an answer, which is not to be trusted. */
skf_status skf_fail_out_of_range(skf_context *ctx, skf_dtype dtype);
skf_status skf_fail_to_converge(skf_context *ctx, int reads);

#endif
