/* The careful route's choice among the minimisers of a rank-deficient member: the shortest in the
 * user's units, although the columns may differ in size by hundreds of orders.
 *
 * y is the solution for unit columns, so that x = y / units. Exchanges in the tableau make the
 * large columns basic, after which T is small in the user's units too, and a well-conditioned
 * system gives the free variables. */
#ifndef SKF_BATCH_SHORTEST_H
#define SKF_BATCH_SHORTEST_H

#include "common/batch/rank.h"
#include "common/determined.h"

/* The column of A that a variable of the tableau stands for: the basic ones come first. */
SKF_TEAM_INLINE int careful_column(const skf_careful *work, int variable) {
  return work->order[work->variables[variable]];
}

SKF_TEAM_INLINE double careful_unit(const skf_careful *work, int variable) {
  return work->units[careful_column(work, variable)];
}

/* Only ratios of units matter, so they are centred, and clamped where ratios would overflow. */
SKF_TEAM_INLINE void careful_set_units(const skf_careful *work, bool users) {
  const int widest = 500;
  int low = 0, high = 0;
  for (int j = 0; work->rescaled && j < work->n; j++) {
    low = j ? (int)skf_min(low, work->exponents[j]) : work->exponents[j];
    high = j ? (int)skf_max(high, work->exponents[j]) : work->exponents[j];
  }
  SKF_FOR_LANE (work, j, 0, work->n) {
    int exponent = work->rescaled ? work->exponents[j] - (low + high) / 2 : 0;
    exponent = (int)skf_max(-widest, skf_min(exponent, widest));
    work->units[j] = users ? careful_shifted(work->lengths[j], exponent) : 1;
    work->variables[j] = j;
  }
  SKF_TEAM_SYNC();
}

/* Scores each column of T by its largest entry, or 1. Each lane writes only its own scores. */
SKF_TEAM_INLINE void careful_score_by_largest(const skf_careful *work, skf_panel tableau) {
  SKF_FOR_LANE (work, j, 0, work->n - work->rank) {
    double largest = 1;
    for (int i = 0; i < work->rank; i++)
      largest = careful_larger(careful_size(work, skf_careful_at(work, tableau, i, j)), largest);
    work->scores[j] = largest;
  }
}

/* Which entries of T are only rounding, relative to the largest of their column. Rows that take
 * part in a dependency pass their noise on to each other, but get none from the rest, so
 * ill-conditioning among other columns hides no share. */
typedef struct {
  double noise, involved_noise;
  bool carried; /* their part in the fit is kept, as it was for the y in `solution` */
} skf_cleaning;

/* `scores` holds each column's largest entry. Exchanges only ever move the involved rows. */
SKF_TEAM_INLINE bool careful_is_noise(const skf_careful *work, skf_cleaning cleaning, double size,
                                      int row, int col) {
  bool involved = isnan(work->variances[row]);
  return size < (involved ? cleaning.involved_noise : cleaning.noise) * work->scores[col];
}

/* Moves those entries to the right-hand sides. */
SKF_TEAM_INLINE void careful_carry(const skf_careful *work, skf_panel tableau,
                                   skf_cleaning cleaning) {
  int rank = work->rank, free_count = work->n - rank;
  SKF_TEAM_SYNC();
  SKF_FOR_LANE (work, i, 0, rank) {
    for (int j = 0; j < free_count; j++) {
      const double *entry = skf_careful_at(work, tableau, i, j);
      if (!careful_is_noise(work, cleaning, careful_size(work, entry), i, j)) continue;
      for (int target = 0; target < work->k; target++) {
        const double *y = skf_careful_at(work, work->solution, work->variables[rank + j], target);
        careful_subtract(work, careful_get(work, y), entry,
                         skf_careful_at(work, tableau, i, free_count + target), 1);
      }
    }
  }
  SKF_TEAM_SYNC();
}

/* Zeroes entries of T that are only rounding, since they are no dependency. Then scores each column
 * by its largest entry in the user's units, whose row is its pick. */
SKF_TEAM_INLINE void careful_clean(const skf_careful *work, skf_panel tableau,
                                   skf_cleaning cleaning) {
  int rank = work->rank;
  careful_score_by_largest(work, tableau);
  if (cleaning.carried) careful_carry(work, tableau, cleaning);
  SKF_FOR_LANE (work, j, 0, work->n - rank) {
    double score = 0;
    work->picks[j] = 0;
    for (int i = 0; i < rank; i++) {
      double *entry = skf_careful_at(work, tableau, i, j), size = careful_size(work, entry);
      if (careful_is_noise(work, cleaning, size, i, j)) {
        careful_clear(work, entry, 1);
      } else if (size > score * careful_unit(work, i)) {
        score = size / careful_unit(work, i);
        work->picks[j] = i;
      }
    }
    work->scores[j] = score * careful_unit(work, rank + j);
  }
  SKF_TEAM_SYNC();
}

/* A Gauss-Jordan step: basic variable `row` and free variable `col` change places. */
SKF_TEAM_INLINE void careful_exchange(const skf_careful *work, skf_panel tableau, int row,
                                      int col) {
  int rank = work->rank;
  double *pivots = skf_careful_at(work, tableau, 0, col);
  skf_number pivot = careful_get(work, pivots + row * work->parts);
  skf_number reciprocal = careful_scaled(careful_conjugate(pivot), 1 / careful_square(work, pivot));
  SKF_FOR_LANE (work, j, 0, work->n - rank + work->k) {
    if (j == col) continue;
    double *entry = skf_careful_at(work, tableau, row, j);
    skf_number ratio = careful_product(work, careful_get(work, entry), reciprocal);
    careful_subtract(work, ratio, pivots, skf_careful_at(work, tableau, 0, j), rank);
    careful_put(work, entry, ratio);
  }
  SKF_TEAM_SYNC();
  SKF_FOR_LANE (work, i, 0, rank) {
    double *entry = pivots + i * work->parts;
    skf_number ratio = careful_product(work, careful_get(work, entry), reciprocal);
    careful_put(work, entry, i == row ? reciprocal : careful_scaled(ratio, -1));
  }
  if (work->team.lane == 0) {
    int kept = work->variables[row];
    work->variables[row] = work->variables[rank + col];
    work->variables[rank + col] = kept;
  }
  SKF_TEAM_SYNC();
}

/* Rewrites the tableau for x in place of y, and returns the Cholesky factor of I + T^H T. */
SKF_TEAM_INLINE skf_panel careful_factor_tableau(const skf_careful *work, skf_panel tableau) {
  int rank = work->rank, free_count = work->n - rank;
  skf_panel factor = skf_panel_of(skf_careful_at(work, tableau, 0, free_count + work->k), 0);
  SKF_FOR_LANE (work, j, 0, free_count + work->k) {
    double unit = j < free_count ? careful_unit(work, rank + j) : 1;
    for (int i = 0; i < rank; i++) {
      double *entry = skf_careful_at(work, tableau, i, j);
      careful_scale(work, unit / careful_unit(work, i), entry, entry, 1);
    }
  }
  SKF_TEAM_SYNC();
  for (int i = 0; i < free_count; i++) {
    const double *own = skf_careful_at(work, tableau, 0, i);
    const double *above = skf_careful_at(work, factor, 0, i);
    double root = sqrt(1 + careful_squares(work, own, rank) - careful_squares(work, above, i));
    SKF_FOR_LANE (work, j, i, free_count) {
      skf_number entry = careful_dot(work, own, skf_careful_at(work, tableau, 0, j), rank);
      skf_number known = careful_dot(work, above, skf_careful_at(work, factor, 0, j), i);
      entry = careful_scaled(careful_sum(entry, careful_scaled(known, -1)), 1 / root);
      careful_put(work, skf_careful_at(work, factor, i, j),
                  j == i ? skf_number_of(root, 0) : entry);
    }
    SKF_TEAM_SYNC();
  }
  return factor;
}

/* Moves the free variables to where |basic|^2 + |loose|^2 is least, on one lane. */
SKF_TEAM_INLINE void careful_step(const skf_careful *work, skf_panel tableau, skf_panel factor,
                                  double *basic, double *loose) {
  int rank = work->rank, free_count = work->n - rank, parts = work->parts;
  double *step = work->vectors;
  for (int j = 0; j < free_count; j++)
    careful_put(work, step + j * parts,
                careful_dot(work, skf_careful_at(work, tableau, 0, j), basic, rank));
  for (int i = 0; i < free_count * parts; i++) step[i] -= loose[i];
  careful_substitute_adjoint(work, factor, free_count, step);
  careful_substitute(work, factor, free_count, step);
  for (int i = 0; i < free_count * parts; i++) loose[i] += step[i];
  for (int j = 0; j < free_count; j++)
    careful_subtract(work, careful_get(work, step + j * parts), skf_careful_at(work, tableau, 0, j),
                     basic, rank);
}

/* The largest entry of T, or 1. */
SKF_TEAM_INLINE double careful_growth(const skf_careful *work, skf_panel tableau) {
  SKF_TEAM_SYNC();
  careful_score_by_largest(work, tableau);
  SKF_TEAM_SYNC();
  double growth = work->scores[careful_best(work, 0, work->n - work->rank)];
  SKF_TEAM_SYNC();
  return growth;
}

/* Fills `solution` with y, by pivoted columns. */
SKF_TEAM_INLINE void careful_minimise(skf_careful *work, skf_panel tableau, skf_cleaning cleaning) {
  int rank = work->rank, free_count = work->n - rank, parts = work->parts;
  for (int exchanges = 0; exchanges < 8 * work->n; exchanges++) {
    int best = careful_best(work, 0, free_count);
    if (!(work->scores[best] > 2)) break;
    careful_exchange(work, tableau, work->picks[best], best);
    careful_clean(work, tableau, cleaning);
  }
  if (work->used_rows <= rank) work->growth = careful_growth(work, tableau);
  skf_panel factor = careful_factor_tableau(work, tableau);
  /* The normal equations lose a few digits when there are many free variables; a second step
   * wins them back. */
  for (int target = 0; work->team.lane == 0 && target < work->k; target++) {
    double *y = skf_careful_at(work, work->solution, 0, target);
    careful_clear(work, y, free_count);
    for (int step = 0; step < 2; step++)
      careful_step(work, tableau, factor, skf_careful_at(work, tableau, 0, free_count + target), y);
  }
  SKF_TEAM_SYNC();
  for (int target = 0; target < work->k; target++) {
    double *y = skf_careful_at(work, work->solution, 0, target);
    SKF_FOR_LANE (work, j, 0, work->n) {
      const double *x =
          j < rank ? skf_careful_at(work, tableau, j, free_count + target) : y + (j - rank) * parts;
      careful_scale(work, careful_unit(work, j), x, work->vectors + work->variables[j] * parts, 1);
    }
    SKF_TEAM_SYNC();
    SKF_FOR_LANE (work, i, 0, work->n * parts) y[i] = work->vectors[i];
    SKF_TEAM_SYNC();
  }
}

/* Whether `solution` fits as well as the basic solution does. */
SKF_TEAM_INLINE bool careful_still_fits(const skf_careful *work) {
  int n = work->n, rank = work->rank;
  SKF_FOR_LANE (work, target, 0, work->k) {
    const double *fitted = skf_careful_at(work, work->triangle, 0, n + target);
    const double *y = skf_careful_at(work, work->solution, 0, target);
    double *misfit = work->spare + target * n * work->parts;
    careful_scale(work, 1, fitted, misfit, rank);
    careful_substitute(work, work->triangle, rank, misfit);
    double basic = careful_squares(work, misfit, rank);
    careful_clear(work, misfit, n);
    careful_scale(work, 1, fitted, misfit, rank);
    for (int j = 0; j < n; j++)
      careful_subtract(work, careful_get(work, y + j * work->parts),
                       skf_careful_at(work, work->triangle, 0, j), misfit, n);
    double allowed =
        skf_allowed_shift(work->job->a.dtype, sqrt(basic), sqrt(careful_squares(work, y, n)));
    work->scores[target] = !(sqrt(careful_squares(work, misfit, n)) <= work->largest * allowed);
  }
  SKF_TEAM_SYNC();
  bool fits = careful_total(work->scores, 0, work->k) == 0;
  SKF_TEAM_SYNC();
  return fits;
}

/* A coefficient that takes part in a dependency has no variance. Returns the norm of those rows of
 * R11^-1. */
SKF_TEAM_INLINE double careful_mark_undetermined(const skf_careful *work, skf_panel tableau) {
  SKF_FOR_LANE (work, i, 0, work->rank) work->scores[i] = 0;
  for (int j = 0; j < work->n - work->rank; j++) {
    double length =
        sqrt(1 + careful_squares(work, skf_careful_at(work, tableau, 0, j), work->rank));
    SKF_FOR_LANE (work, i, 0, work->rank) {
      double share = careful_size(work, skf_careful_at(work, tableau, i, j)) / length;
      double variance = work->variances[i];
      if (isnan(variance) ||
          skf_is_determined(work->job->a.dtype, work->largest, sqrt(variance), share))
        continue;
      work->scores[i] = variance;
      work->variances[i] = NAN;
    }
  }
  SKF_TEAM_SYNC();
  double norm = sqrt(careful_total(work->scores, 0, work->rank));
  SKF_TEAM_SYNC();
  return norm;
}

SKF_TEAM_INLINE double careful_noise(const skf_careful *work, double inverse_norm) {
  return fmin(8 * skf_epsilon(work->job->a.dtype) * work->largest * inverse_norm, 1e-3);
}

/* Fills `solution` with y, by pivoted columns. Small entries of T are first taken for rounding. If
 * clearing them spoils the fit, a few rounds carry them to the right-hand sides, and then they are
 * taken for real. If that fails too, |y| is minimised in place of |x|, and the result is false. */
SKF_TEAM_INLINE bool careful_shortest(skf_careful *work) {
  int rank = work->rank;
  if (rank == work->n || rank == 0) {
    SKF_FOR_LANE (work, target, 0, work->k) {
      double *y = skf_careful_at(work, work->solution, 0, target);
      careful_scale(work, rank > 0, skf_careful_at(work, work->triangle, 0, work->n + target), y,
                    work->n);
      careful_substitute(work, work->triangle, rank, y);
    }
    SKF_TEAM_SYNC();
    return true;
  }
  const int cleaned_attempts = 5;
  skf_cleaning cleaning = {careful_noise(work, work->inverse_norm), 0, false};
  for (int attempt = 0;; attempt++) {
    bool users = attempt <= cleaned_attempts;
    careful_set_units(work, users);
    skf_panel tableau = careful_tableau(work);
    if (attempt == 0)
      cleaning.involved_noise = careful_noise(work, careful_mark_undetermined(work, tableau));
    careful_clean(work, tableau, cleaning);
    careful_minimise(work, tableau, cleaning);
    bool more_rounds = attempt + 1 < cleaned_attempts;
    /* Stopping as soon as they fit would leave the fit at the edge of what is allowed. */
    if (cleaning.carried && more_rounds) continue;
    if (!users || careful_still_fits(work)) return users;
    cleaning.carried = more_rounds;
    if (!cleaning.carried) cleaning.noise = cleaning.involved_noise = 0;
  }
}

/* How many times larger the relative error may be in x than in y, after careful_shortest has
 * succeeded. Rounding moves T and the basic variables by equal amounts for unit columns. It counts
 * for most in the smallest basic column, and where a larger free one seems to depend on that. */
SKF_TEAM_INLINE double careful_magnification(const skf_careful *work) {
  if (work->rank == work->n) careful_set_units(work, true);
  double smallest_basic = DBL_MAX, largest_free = 0, reach = 0;
  for (int j = 0; j < work->n; j++) {
    double unit = careful_unit(work, j);
    const double *column = skf_careful_at(work, work->triangle, 0, work->variables[j]);
    if (j < work->rank)
      smallest_basic = unit < smallest_basic ? unit : smallest_basic;
    else if (unit > largest_free && careful_squares(work, column, work->n) > 0)
      largest_free = unit;
  }
  for (int target = 0; target < work->k; target++) {
    const double *y = skf_careful_at(work, work->solution, 0, target);
    double scaled = careful_squares(work, y, work->n), plain = DBL_MIN;
    for (int at = 0; at < work->n * work->parts; at++) {
      double x = y[at] / work->units[work->order[at / work->parts]] * smallest_basic;
      plain += x * x;
    }
    reach = careful_larger(sqrt(scaled) / sqrt(plain), reach);
  }
  return work->growth * (reach + work->growth * largest_free / smallest_basic);
}

#endif
