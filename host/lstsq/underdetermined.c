#include "lstsq/underdetermined.h"

#include "lstsq/algebra.h"

/* The null space writes each dependent column in terms of the basic ones. Rounding moves those
 * coefficients, and the basic unknowns, by equal amounts when the columns have unit length. */
typedef struct {
  double smallest_basic, largest_dependent; /* units */
  double growth;                            /* the largest coefficient, or 1 */
} echelon;

static bool is_dependent(const skf_null_space *space, int64_t col) {
  for (int64_t j = 0; space && j < space->basis.cols; j++)
    if (space->pivots[j] == col) return true;
  return false;
}

static echelon measure_echelon(const skf_factor *factor, const double *units,
                               const skf_null_space *space) {
  echelon found = {.smallest_basic = INFINITY, .growth = 1};
  for (int64_t i = 0; i < factor->r.cols; i++) {
    if (factor->dead[i]) continue;
    if (is_dependent(space, i)) {
      skf_raise(&found.largest_dependent, units[i]);
      continue;
    }
    found.smallest_basic = fmin(found.smallest_basic, units[i]);
    for (int64_t j = 0; space && j < space->basis.cols; j++)
      skf_raise(&found.growth, skf_magnitude(skf_get(space->basis, i, j)) * space->units[i] /
                                   space->units[space->pivots[j]]);
  }
  return found;
}

void skf_cover_unscaled(const skf_factor *factor, const double *units, const skf_null_space *space,
                        skf_dtype dtype, skf_matrix x, double *errors) {
  echelon form = measure_echelon(factor, units, space);
  double noise = space ? skf_null_noise(factor, dtype) : 0;
  for (int64_t target = 0; target < x.cols; target++) {
    double scaled = 0, unscaled = 0;
    for (int64_t i = 0; i < x.rows; i++) {
      double y = factor->dead[i] ? 0 : factor->lengths[i] * cabs(skf_get(x, i, target));
      scaled = hypot(scaled, y);
      unscaled = hypot(unscaled, y / units[i]);
    }
    if (scaled == 0) continue;
    double reach = (scaled / unscaled + form.growth * form.largest_dependent) / form.smallest_basic;
    double error = fmax(errors[target], noise) * form.growth * reach;
    errors[target] = isnan(error) ? INFINITY : fmax(errors[target], error);
  }
}
