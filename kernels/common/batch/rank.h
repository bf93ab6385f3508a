/* The careful route's rank rule. Pivoted QR settles it when the singular values have a clear gap at
 * the tolerance; otherwise Jacobi rotations find them. Either way the triangle ends as
 * [R11 R12; 0 R22], with R22 negligible and the inverse of R11 at hand. */
#ifndef SKF_BATCH_RANK_H
#define SKF_BATCH_RANK_H

#include "common/batch/factor.h"

/* Scales the columns of [A B] to unit length. A zero column stays zero. */
SKF_TEAM_INLINE void careful_normalise(const skf_careful *work) {
  int n = work->n;
  SKF_FOR_LANE (work, j, 0, n + work->k) {
    double *column = skf_careful_at(work, work->triangle, 0, j);
    double square = careful_squares(work, column, n) + (j < n ? 0 : work->squares[j - n]);
    work->lengths[j] = square > 0 ? sqrt(square) : 1;
    careful_scale(work, 1 / work->lengths[j], column, column, n);
    if (j < n) work->order[j] = j;
  }
  SKF_TEAM_SYNC();
}

/* The caller must bring the team in step. */
SKF_TEAM_INLINE void careful_swap_runs(const skf_careful *work, double *one, double *other,
                                       int length) {
  SKF_FOR_LANE (work, i, 0, length * work->parts) {
    double kept = one[i];
    one[i] = other[i];
    other[i] = kept;
  }
}

SKF_TEAM_INLINE void careful_swap_columns(const skf_careful *work, int first, int second) {
  careful_swap_runs(work, skf_careful_at(work, work->triangle, 0, first),
                    skf_careful_at(work, work->triangle, 0, second), work->n);
  if (work->team.lane == 0) {
    int kept = work->order[first];
    work->order[first] = work->order[second];
    work->order[second] = kept;
  }
  SKF_TEAM_SYNC();
}

/* Householder QR of at most `most` columns. With pivoting it stops once the squared norm of what is
 * left is within `negligible`. Returns the number of columns done. */
SKF_TEAM_INLINE int careful_triangularise(const skf_careful *work, int most, bool pivoting,
                                          double negligible) {
  int n = work->n;
  for (int pivot = 0; pivot < most; pivot++) {
    if (pivoting) {
      SKF_FOR_LANE (work, j, pivot, n)
        work->scores[j] =
            careful_squares(work, skf_careful_at(work, work->triangle, pivot, j), n - pivot);
      SKF_TEAM_SYNC();
      bool finished = careful_total(work->scores, pivot, n) <= negligible;
      int best = careful_best(work, pivot, n);
      careful_swap_columns(work, pivot, best);
      if (finished) return pivot;
    }
    skf_panel below = work->triangle;
    below.data += (pivot + 1) * work->parts;
    careful_reflect(work, pivot, below, n - pivot - 1);
    if (work->team.lane == 0)
      careful_clear(work, skf_careful_at(work, below, 0, pivot), n - pivot - 1);
    SKF_TEAM_SYNC();
  }
  return most;
}

/* Puts R11^-1 in `spare`, packed, and its squared row norms in `variances`. */
SKF_TEAM_INLINE void careful_invert(skf_careful *work) {
  skf_panel inverse = skf_panel_of(work->spare, 0);
  SKF_FOR_LANE (work, j, 0, work->rank) {
    double *column = skf_careful_at(work, inverse, 0, j);
    careful_clear(work, column, j + 1);
    column[j * work->parts] = 1;
    careful_substitute(work, work->triangle, j + 1, column);
  }
  SKF_TEAM_SYNC();
  SKF_FOR_LANE (work, i, 0, work->rank) {
    double sum = 0;
    for (int j = i; j < work->rank; j++)
      sum += careful_square(work, careful_get(work, skf_careful_at(work, inverse, i, j)));
    work->variances[i] = sum;
  }
  SKF_TEAM_SYNC();
  work->inverse_norm = sqrt(careful_total(work->variances, 0, work->rank));
  SKF_TEAM_SYNC();
}

SKF_TEAM_INLINE double careful_row_squares(const skf_careful *work, int row) {
  double sum = 0;
  for (int j = 0; j < work->n; j++)
    sum += careful_square(work, careful_get(work, skf_careful_at(work, work->triangle, row, j)));
  return sum;
}

/* Rotates two rows of [R Q^H B] to make them orthogonal in R. False if they already are. */
SKF_TEAM_INLINE bool careful_rotate(const skf_careful *work, int upper, int lower) {
  double first = careful_row_squares(work, upper), second = careful_row_squares(work, lower);
  skf_number dot = skf_number_of(0, 0);
  for (int j = 0; j < work->n; j++) {
    skf_number one = careful_get(work, skf_careful_at(work, work->triangle, upper, j));
    skf_number other = careful_get(work, skf_careful_at(work, work->triangle, lower, j));
    dot = careful_sum(dot, careful_product(work, one, careful_conjugate(other)));
  }
  double overlap = sqrt(careful_square(work, dot));
  if (first < 0x1p-120 || second < 0x1p-120 || overlap <= 0x1p-46 * sqrt(first * second))
    return false;
  double cotangent = (second - first) / (2 * overlap); /* of twice the angle */
  double tangent = copysign(1.0, cotangent) / (fabs(cotangent) + sqrt(1 + cotangent * cotangent));
  double cosine = 1 / sqrt(1 + tangent * tangent);
  skf_number down = careful_scaled(careful_conjugate(dot), cosine * tangent / overlap);
  skf_number up = careful_scaled(careful_conjugate(down), -1);
  for (int j = 0; j < work->n + work->k; j++) {
    double *top = skf_careful_at(work, work->triangle, upper, j);
    double *bottom = skf_careful_at(work, work->triangle, lower, j);
    skf_number one = careful_get(work, top), other = careful_get(work, bottom);
    careful_put(work, top,
                careful_sum(careful_scaled(one, cosine), careful_product(work, up, other)));
    careful_put(work, bottom,
                careful_sum(careful_scaled(other, cosine), careful_product(work, down, one)));
  }
  return true;
}

/* Makes the rows orthogonal, so that their norms are the singular values. Each round pairs off all
 * the rows, as in a tournament. */
SKF_TEAM_INLINE void careful_orthogonalise(const skf_careful *work) {
  const int most_sweeps = 40;
  int pairs = (work->n + 1) / 2, rounds = 2 * pairs - 1;
  bool moving = true;
  for (int sweep = 0; moving && sweep < most_sweeps; sweep++) {
    SKF_FOR_LANE (work, pair, 0, pairs) work->scores[pair] = 0;
    for (int turn = 0; turn < rounds; turn++) {
      SKF_FOR_LANE (work, pair, 0, pairs) {
        int upper = (turn + pair) % rounds, lower = pair ? (turn + rounds - pair) % rounds : rounds;
        if (lower < work->n && careful_rotate(work, upper, lower)) work->scores[pair] = 1;
      }
      SKF_TEAM_SYNC();
    }
    moving = careful_total(work->scores, 0, pairs) > 0;
    SKF_TEAM_SYNC();
  }
}

/* Sets the rank by the singular values, and zeroes the rows of those that are cut. */
SKF_TEAM_INLINE void careful_truncate(skf_careful *work, double tolerance) {
  int n = work->n;
  careful_orthogonalise(work);
  SKF_FOR_LANE (work, i, 0, n) work->scores[i] = sqrt(careful_row_squares(work, i));
  SKF_TEAM_SYNC();
  work->largest = work->scores[careful_best(work, 0, n)];
  work->rank = 0;
  for (int i = 0; i < n; i++) {
    if (work->scores[i] > tolerance * work->largest)
      work->rank++;
    else
      SKF_FOR_LANE (work, j, 0, n)
        careful_clear(work, skf_careful_at(work, work->triangle, i, j), 1);
  }
  SKF_TEAM_SYNC();
}

/* The tableau [T g] = R11^-1 [R12 Q^H B]: the minimisers are those with y_basic + T y_free = g. */
SKF_TEAM_INLINE skf_panel careful_tableau(const skf_careful *work) {
  int rank = work->rank;
  skf_panel tableau = skf_panel_of(work->spare, rank | 1);
  SKF_FOR_LANE (work, j, rank, work->n + work->k) {
    double *column = skf_careful_at(work, tableau, 0, j - rank);
    careful_scale(work, 1, skf_careful_at(work, work->triangle, 0, j), column, rank);
    careful_substitute(work, work->triangle, rank, column);
  }
  SKF_TEAM_SYNC();
  return tableau;
}

/* Column pivoting can leave R11 far worse conditioned than the kept part, as in Kahan's matrix. A
 * large entry of T shows that, and which two columns to swap. False if there is none. */
SKF_TEAM_INLINE bool careful_improve_basis(const skf_careful *work) {
  int free_count = work->n - work->rank;
  if (!free_count) return false;
  skf_panel tableau = careful_tableau(work);
  SKF_FOR_LANE (work, j, 0, free_count) {
    work->scores[j] = 0;
    work->picks[j] = 0;
    for (int i = 0; i < work->rank; i++) {
      double size = careful_size(work, skf_careful_at(work, tableau, i, j));
      if (size <= work->scores[j]) continue;
      work->scores[j] = size;
      work->picks[j] = i;
    }
  }
  SKF_TEAM_SYNC();
  int best = careful_best(work, 0, free_count);
  bool large = work->scores[best] > 4;
  if (large) careful_swap_columns(work, work->picks[best], work->rank + best);
  SKF_TEAM_SYNC();
  return large;
}

SKF_TEAM_INLINE void careful_find_rank(skf_careful *work) {
  int n = work->n;
  double tolerance = skf_rank_tolerance(work->job->a.dtype);
  careful_normalise(work);
  /* The largest singular value is between 1 and sqrt(n), which gives a bound on each side. */
  work->rank = careful_triangularise(work, n, true, tolerance * tolerance);
  careful_invert(work);
  work->largest = work->rank ? careful_larger(sqrt(careful_row_squares(work, 0)), 1) : 0;
  SKF_TEAM_SYNC();
  if (work->inverse_norm * sqrt((double)n) * tolerance < 1) return;
  careful_truncate(work, tolerance);
  int swaps = 0;
  do {
    careful_triangularise(work, work->rank, swaps == 0, -1);
  } while (swaps++ < 2 * n && careful_improve_basis(work));
  careful_invert(work);
}

/* The 2-norm of the first `rows` rows of an upper trapezoid, from below, by power steps. */
SKF_TEAM_INLINE double careful_estimate_norm(const skf_careful *work, skf_panel upper, int rows,
                                             int cols) {
  const int steps = 5;
  double *right = work->vectors, *left = work->vectors + work->n * work->parts, norm = 0;
  SKF_FOR_LANE (work, j, 0, cols)
    careful_put(work, right + j * work->parts, skf_number_of(skf_start_vector(j), 0));
  SKF_TEAM_SYNC();
  for (int step = 0; step < steps; step++) {
    SKF_FOR_LANE (work, i, 0, rows)
      careful_put(work, left + i * work->parts,
                  careful_row_product(work, upper, i, right, i, cols));
    SKF_TEAM_SYNC();
    double shrink = 1 / sqrt(careful_squares(work, left, rows) + DBL_MIN);
    SKF_FOR_LANE (work, j, 0, cols) {
      skf_number dot =
          careful_dot(work, skf_careful_at(work, upper, 0, j), left, (int)skf_min(j + 1, rows));
      careful_put(work, right + j * work->parts, careful_scaled(dot, shrink));
    }
    SKF_TEAM_SYNC();
    norm = sqrt(careful_squares(work, right, cols));
  }
  SKF_TEAM_SYNC();
  return norm;
}

/* Of the part that was kept. Call it while `spare` still holds the inverse. */
SKF_TEAM_INLINE double careful_condition(const skf_careful *work) {
  int rank = work->rank;
  double largest = careful_estimate_norm(work, work->triangle, rank, work->n);
  double inverse = careful_estimate_norm(work, skf_panel_of(work->spare, 0), rank, rank);
  return careful_larger(careful_larger(largest, work->largest) * inverse, 1);
}

#endif
