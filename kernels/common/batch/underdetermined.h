/* The careful route's second way to solve a member with fewer rows than unknowns.
 *
 * Unit columns settle the rank, but the shortest x is then found from small differences, which the
 * spread of the columns' lengths magnifies. Householder QR of the adjoint does not depend on that
 * spread: x is the first part of the shortest solution of [A, root of the ridge / root of W] z = b.
 * It suffers instead when a few large columns make the rows look alike, so the way with the smaller
 * condition number is used.
 *
 * Each row of A becomes a unit column of `triangle`. `variables` holds its place in the member,
 * and it was divided by 2^picks and then by `variances`. `units` holds its entry for the ridge,
 * and `lengths` the length of the rest. */
#ifndef SKF_BATCH_UNDERDETERMINED_H
#define SKF_BATCH_UNDERDETERMINED_H

#include "common/batch/rank.h"

/* Lists the rows of nonzero weight. False unless there are `used_rows` of them. */
SKF_TEAM_INLINE bool careful_list_rows(const skf_careful *work) {
  int count = 0;
  for (int row = 0; row < work->member->rows; row++) {
    if (!(careful_root(work, row) > 0)) continue;
    if (count < work->used_rows && work->team.lane == 0) work->variables[count] = row;
    count++;
  }
  SKF_TEAM_SYNC();
  return count == work->used_rows;
}

SKF_TEAM_INLINE void careful_load_adjoint(const skf_careful *work) {
  int n = work->n, parts = work->parts;
  SKF_FOR_LANE (work, i, 0, work->used_rows) {
    double *column = skf_careful_at(work, work->triangle, 0, i), largest = DBL_MIN;
    for (int j = 0; j < n; j++)
      for (int part = 0; part < parts; part++) {
        double entry = careful_read(work, work->variables[i], j, part);
        column[j * parts + part] = part ? -entry : entry;
        largest = careful_larger(fabs(entry), largest);
      }
    int exponent = ilogb(largest), shift;
    double head = sqrt(work->member->ridge) / frexp(careful_root(work, work->variables[i]), &shift);
    if (head > 0) exponent = (int)skf_max(exponent, ilogb(head) - shift);
    head = ldexp(head, -shift - exponent);
    careful_scale(work, ldexp(1.0, -exponent), column, column, n);
    double length = sqrt(head * head + careful_squares(work, column, n) + DBL_MIN);
    careful_scale(work, 1 / length, column, column, n);
    work->picks[i] = exponent;
    work->variances[i] = length;
    work->units[i] = head / length;
    work->lengths[i] = sqrt(careful_squares(work, column, n));
    work->order[i] = i;
  }
  SKF_TEAM_SYNC();
}

/* Pivoted QR of the adjoint below a diagonal of the ridge's entries. R goes to the triangle of
 * `rows`, and the reflectors stay in that of `work`. The pivoting keeps the errors in each column
 * of A small beside that column. */
SKF_TEAM_INLINE void careful_factor_adjoint(const skf_careful *work, const skf_careful *rows) {
  int m = rows->n;
  SKF_FOR_LANE (work, i, 0, m)
    careful_clear(work, skf_careful_at(work, rows->triangle, 0, i), i + 1);
  for (int pivot = 0; pivot < m; pivot++) {
    SKF_FOR_LANE (work, i, pivot, m) {
      double head = work->units[work->order[i]];
      work->scores[i] =
          head * head + careful_squares(work, skf_careful_at(work, work->triangle, 0, i), work->n);
    }
    SKF_TEAM_SYNC();
    int best = careful_best(work, pivot, m);
    careful_swap_runs(work, skf_careful_at(work, rows->triangle, 0, pivot),
                      skf_careful_at(work, rows->triangle, 0, best), pivot);
    careful_swap_columns(work, pivot, best);
    if (work->team.lane == 0)
      *skf_careful_at(work, rows->triangle, pivot, pivot) = work->units[work->order[pivot]];
    SKF_TEAM_SYNC();
    careful_reflect(rows, pivot, work->triangle, work->n);
  }
  SKF_TEAM_SYNC();
}

/* Of the triangle of `rows`, from below, by inverse iteration. Not finite if it is singular. */
SKF_TEAM_INLINE double careful_row_condition(const skf_careful *rows) {
  const int steps = 3;
  int m = rows->n;
  double largest = careful_larger(careful_estimate_norm(rows, rows->triangle, m, m), 1);
  if (rows->team.lane == 0) {
    double *y = rows->vectors;
    for (int i = 0; i < m; i++)
      careful_put(rows, y + i * rows->parts, skf_number_of(skf_start_vector(i), 0));
    for (int step = 0; step < steps; step++) {
      careful_substitute_adjoint(rows, rows->triangle, m, y);
      careful_scale(rows, 1 / sqrt(careful_squares(rows, y, m)), y, y, m);
      careful_substitute(rows, rows->triangle, m, y);
    }
    rows->scores[0] = careful_squares(rows, y, m);
  }
  SKF_TEAM_SYNC();
  double square = rows->scores[0];
  SKF_TEAM_SYNC();
  return square > 0 ? largest * sqrt(square) : (double)INFINITY;
}

/* Reads one right-hand side in the order and units of the pivoted rows, divided by a power of two
 * that brings it near 1. Returns the exponent. */
SKF_TEAM_INLINE int careful_load_target(const skf_careful *work, int target, double *b) {
  const int lowest = -4096;
  int m = work->used_rows, parts = work->parts, exponent = lowest;
  for (int at = 0; at < m * parts; at++) {
    int i = work->order[at / parts];
    b[at] = careful_read(work, work->variables[i], work->n + target, at % parts);
    if (b[at] != 0) exponent = (int)skf_max(exponent, ilogb(b[at]) - work->picks[i]);
  }
  for (int at = 0; at < m * parts; at++) {
    int i = work->order[at / parts];
    b[at] = ldexp(b[at], -work->picks[i] - exponent) / work->variances[i];
  }
  return exponent;
}

/* x = Q R^-H b, on one lane. That is A^H y, and the result is the size of the terms of that sum
 * over the size of x, which a ridge can make far larger than the rows' condition number. It is
 * infinite if x is so small a part of z that it may have underflowed. */
SKF_TEAM_INLINE double careful_solve_adjoint(const skf_careful *work, const skf_careful *rows,
                                             int target) {
  int m = rows->n, n = work->n;
  double *x = skf_careful_at(work, work->solution, 0, target);
  double *b = skf_careful_at(work, rows->triangle, 0, m) + target * m * work->parts;
  work->exponents[n + target] = careful_load_target(work, target, b);
  careful_substitute_adjoint(work, rows->triangle, m, b);
  careful_clear(work, x, n);
  for (int pivot = m - 1; pivot >= 0; pivot--) {
    const double *reflector = skf_careful_at(work, work->triangle, 0, pivot);
    double head = work->units[work->order[pivot]];
    double norm = *skf_careful_at(work, rows->triangle, pivot, pivot);
    skf_number before = careful_get(work, b + pivot * work->parts);
    skf_number after = careful_sum(careful_scaled(before, head / norm),
                                   careful_scaled(careful_dot(work, reflector, x, n), -1 / norm));
    careful_subtract(work, careful_scaled(careful_sum(before, after), -1 / (norm + head)),
                     reflector, x, n);
  }
  if (careful_squares(work, b, m) == 0) return 1;
  careful_substitute(work, rows->triangle, m, b);
  double square = careful_squares(work, x, n), terms = 0;
  for (int i = 0; i < m; i++)
    terms += careful_square(work, careful_scaled(careful_get(work, b + i * work->parts),
                                                 work->lengths[work->order[i]]));
  return skf_square_in_range(square) ? sqrt(terms / square) : (double)INFINITY;
}

/* If the condition number with unit rows is below `condition` and the rank limit, puts it there
 * and leaves X in `solution`, as careful_write_x takes it. Either way it overwrites the
 * factorisation. */
SKF_TEAM_INLINE bool careful_solve_by_rows(skf_careful *work, double *condition) {
  work->equal_rows = false;
  if (!careful_list_rows(work)) return false;
  skf_careful rows = *work;
  rows.n = work->used_rows;
  rows.k = 0;
  rows.triangle = skf_panel_of(work->spare, 0);
  careful_load_adjoint(work);
  careful_factor_adjoint(work, &rows);
  double own = careful_row_condition(&rows);
  if (!(own < *condition && own * skf_rank_tolerance(SKF_FLOAT64) < 1)) return false;
  SKF_FOR_LANE (work, target, 0, work->k)
    work->scores[target] = careful_solve_adjoint(work, &rows, target);
  SKF_TEAM_SYNC();
  for (int target = 0; target < work->k; target++) own = careful_larger(own, work->scores[target]);
  bool solved = own < *condition && own * skf_epsilon(SKF_FLOAT64) < 1;
  SKF_FOR_LANE (work, j, 0, work->n + work->k) {
    work->lengths[j] = 1;
    if (j >= work->n) continue;
    work->order[j] = j;
    work->exponents[j] = 0;
  }
  work->rescaled = true;
  SKF_TEAM_SYNC();
  if (solved) *condition = careful_larger(own, 1);
  return solved;
}

#endif
