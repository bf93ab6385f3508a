/* The careful route reads a member, a chunk of rows at a time, and folds it into a triangle. */
#ifndef SKF_BATCH_FACTOR_H
#define SKF_BATCH_FACTOR_H

#include "common/batch/workspace.h"

/* Squared column norms for which Householder's arithmetic in double needs no rescaling. */
#define SKF_LARGEST_SQUARE 0x1p800
SKF_INLINE bool skf_square_in_range(double square) {
  return square >= 1 / SKF_LARGEST_SQUARE && square <= SKF_LARGEST_SQUARE;
}

/* A pivot column with a smaller squared norm is negligible beside any column that is in range. */
#define SKF_NEGLIGIBLE_SQUARE 0x1p-960

SKF_TEAM_INLINE int64_t careful_source_row(const skf_member *member, int row) {
  return member->indices ? member->indices[row] : row;
}

/* The weight of a row by its source, then by its place in the list. */
SKF_TEAM_INLINE double careful_weight(const skf_careful *work, int row, bool of_list) {
  const skf_member *member = work->member;
  const void *weights = of_list ? member->list_weights : member->weights.data;
  if (!weights) return 1;
  int64_t at = of_list ? row : careful_source_row(member, row) * member->weights.row_step;
  return skf_read_real(weights, at, work->job->a.dtype);
}

/* Checks the rows and their weights, and counts those that are used. */
SKF_TEAM_INLINE int careful_survey(skf_careful *work) {
  const skf_member *member = work->member;
  if (!member->indices && !member->weights.data && !member->list_weights) return SKF_OK;
  work->used_rows = 0;
  for (int row = 0; row < member->rows; row++) {
    if ((uint64_t)careful_source_row(member, row) >= (uint64_t)member->source_rows)
      return SKF_INVALID_ARGUMENT;
    double own = careful_weight(work, row, false), listed = careful_weight(work, row, true);
    if (!(fabs(own) <= DBL_MAX && fabs(listed) <= DBL_MAX)) return SKF_NON_FINITE;
    if (own < 0 || listed < 0) return SKF_INVALID_ARGUMENT;
    work->used_rows += own > 0 && listed > 0;
  }
  return SKF_OK;
}

/* One part of an entry of [A B]. */
SKF_TEAM_INLINE double careful_read(const skf_careful *work, int row, int col, int part) {
  skf_slice from = col < work->n ? work->member->a : work->member->b;
  int64_t at = careful_source_row(work->member, row) * from.row_step +
               (col < work->n ? col : col - work->n) * from.col_step;
  return skf_read_real(from.data, at * work->parts + part, work->job->a.dtype);
}

/* What a row is multiplied by. */
SKF_TEAM_INLINE double careful_root(const skf_careful *work, int row) {
  double root = work->member->weights.data ? sqrt(careful_weight(work, row, false)) : 1;
  if (work->member->list_weights) root *= sqrt(careful_weight(work, row, true));
  if (!work->equal_rows || root == 0) return root;
  double largest = DBL_MIN;
  for (int col = 0; col < work->n; col++)
    for (int part = 0; part < work->parts; part++)
      largest = careful_larger(fabs(careful_read(work, row, col, part)), largest);
  return largest <= DBL_MAX ? ldexp(1.0, -ilogb(largest)) : 1;
}

/* Finds the roots of the chunk that starts at row `first`, and returns its number of rows. */
SKF_TEAM_INLINE int careful_find_roots(const skf_careful *work, int first) {
  int rows = (int)skf_min(work->member->rows - first, SKF_CAREFUL_CHUNK);
  SKF_FOR_LANE (work, i, 0, rows) work->roots[i] = careful_root(work, first + i);
  SKF_TEAM_SYNC();
  return rows;
}

SKF_TEAM_INLINE skf_panel careful_chunk(const skf_careful *work) {
  return skf_panel_of(work->spare, SKF_CAREFUL_CHUNK + 1);
}

/* Reads weighted rows into the chunk. scores[j] stays 0 only while column j is truly zero. */
SKF_TEAM_INLINE int careful_load(const skf_careful *work, int first) {
  int rows = careful_find_roots(work, first);
  SKF_FOR_LANE (work, j, 0, work->n + work->k) {
    double *column = skf_careful_at(work, careful_chunk(work), 0, j), mass = 0;
    for (int part = 0; part < work->parts; part++)
      for (int i = 0; i < rows; i++) {
        double entry = careful_read(work, first + i, j, part), root = work->roots[i];
        mass += fabs(entry) * (root > 0 ? 1 : 0);
        if (work->rescaled && root > 0) {
          int exponent;
          root = frexp(root, &exponent);
          entry = ldexp(entry, exponent - work->exponents[j]);
        }
        column[i * work->parts + part] = entry * root;
      }
    work->scores[j] += mass;
  }
  SKF_TEAM_SYNC();
  return rows;
}

/* Finds the exponent of each column's largest weighted entry, without forming it. False if an entry
 * is not finite. */
SKF_TEAM_INLINE bool careful_find_exponents(const skf_careful *work) {
  const int lowest = -4096;
  double ridge = work->member->ridge;
  SKF_FOR_LANE (work, j, 0, work->n + work->k) {
    work->exponents[j] = ridge > 0 && j < work->n ? ilogb(ridge) / 2 : lowest;
    work->scores[j] = 0;
  }
  for (int first = 0; first < work->member->rows; first += SKF_CAREFUL_CHUNK) {
    int rows = careful_find_roots(work, first);
    SKF_FOR_LANE (work, j, 0, work->n + work->k)
      for (int i = 0; i < rows * work->parts; i++) {
        double entry = careful_read(work, first + i / work->parts, j, i % work->parts);
        double root = work->roots[i / work->parts];
        if (!(fabs(entry) <= DBL_MAX && root <= DBL_MAX))
          work->scores[j] = 1;
        else if (entry != 0 && root > 0)
          work->exponents[j] = (int)skf_max(work->exponents[j], ilogb(entry) + ilogb(root));
      }
    SKF_TEAM_SYNC();
  }
  SKF_FOR_LANE (work, j, 0, work->n + work->k)
    if (work->exponents[j] == lowest) work->exponents[j] = 0;
  SKF_TEAM_SYNC();
  bool finite = careful_total(work->scores, 0, work->n + work->k) == 0;
  SKF_TEAM_SYNC();
  return finite;
}

/* The reflection that moves `length` rows of column `pivot` of `below` into the triangle's
 * diagonal, which becomes real and not negative. The caller must bring the team in step before
 * reading that diagonal entry; the rest is ready. */
SKF_TEAM_INLINE void careful_reflect(const skf_careful *work, int pivot, skf_panel below,
                                     int length) {
  double *diagonal = skf_careful_at(work, work->triangle, pivot, pivot);
  double *reflector = skf_careful_at(work, below, 0, pivot);
  skf_number alpha = careful_get(work, diagonal), unturn = skf_number_of(1, 0);
  double head = careful_square(work, alpha), tail = careful_squares(work, reflector, length);
  double square = head + tail;
  double norm = sqrt(square), size = 0;
  if (head > SKF_NEGLIGIBLE_SQUARE * 0x1p-40) {
    size = work->parts == 1 ? fabs(alpha.real) : sqrt(head);
    unturn = work->parts == 1 ? skf_number_of(copysign(1.0, alpha.real), 0)
                              : careful_scaled(careful_conjugate(alpha), 1 / size);
  }
  if (!(square < SKF_NEGLIGIBLE_SQUARE)) {
    double over_norm = 1 / norm, over_sum = 1 / (norm + size), excess = tail * over_sum;
    SKF_FOR_LANE (work, j, pivot + 1, work->n + work->k) {
      double *top = skf_careful_at(work, work->triangle, pivot, j);
      double *column = skf_careful_at(work, below, 0, j);
      skf_number before = careful_product(work, unturn, careful_get(work, top));
      skf_number dot = careful_dot(work, reflector, column, length);
      /* As a change to the entry, so that rounding does not build up over many chunks. */
      skf_number change = careful_sum(dot, careful_scaled(before, -excess));
      skf_number after = careful_sum(before, careful_scaled(change, over_norm));
      careful_put(work, top, after);
      careful_subtract(work, careful_scaled(careful_sum(before, after), over_sum), reflector,
                       column, length);
    }
  }
  SKF_TEAM_SYNC();
  if (work->team.lane == 0) careful_put(work, diagonal, skf_number_of(norm, 0));
}

/* One read of the member. False if a column is out of range, or not finite. */
SKF_TEAM_INLINE bool careful_fold(const skf_careful *work) {
  int n = work->n, width = n + work->k;
  double root = sqrt(work->member->ridge);
  skf_panel chunk = careful_chunk(work);
  SKF_FOR_LANE (work, j, 0, width) {
    careful_clear(work, skf_careful_at(work, work->triangle, 0, j), n);
    work->scores[j] = j < n ? root : 0;
    if (j < n)
      *skf_careful_at(work, work->triangle, j, j) =
          work->rescaled ? ldexp(root, -work->exponents[j]) : root;
    else
      work->squares[j - n] = 0;
  }
  SKF_TEAM_SYNC();
  for (int first = 0; first < work->member->rows; first += SKF_CAREFUL_CHUNK) {
    int rows = careful_load(work, first);
    for (int pivot = 0; pivot < n; pivot++) careful_reflect(work, pivot, chunk, rows);
    SKF_FOR_LANE (work, j, n, width)
      work->squares[j - n] += careful_squares(work, skf_careful_at(work, chunk, 0, j), rows);
    SKF_TEAM_SYNC();
  }
  SKF_FOR_LANE (work, j, 0, width) {
    double square = careful_squares(work, skf_careful_at(work, work->triangle, 0, j), n);
    if (j >= n) square += work->squares[j - n];
    work->scores[j] = work->scores[j] != 0 && !skf_square_in_range(square);
  }
  SKF_TEAM_SYNC();
  bool in_range = careful_total(work->scores, 0, width) == 0;
  SKF_TEAM_SYNC();
  return in_range;
}

/* Fills `triangle` and `squares`, rescaling the columns if need be. False if the data is not
 * finite. */
SKF_TEAM_INLINE bool careful_factor(skf_careful *work) {
  work->rescaled = false;
  while (!careful_fold(work)) {
    if (work->rescaled || !careful_find_exponents(work)) return false;
    work->rescaled = true;
  }
  return true;
}

#endif
