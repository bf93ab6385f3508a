/* The careful route for one member of a batch, in C and in CUDA device code: any shape, scale, rank
 * or fault, with all arithmetic in double.
 *
 * A team of any size works in skf_careful_bytes of memory that it shares, aligned to 8 bytes.
 * Define SKF_TEAM_SYNC() as the team's barrier before including this; a team of one needs none.
 * Every lane makes the same calls, and the workspace is free again when they return. */
#ifndef SKF_BATCH_CAREFUL_H
#define SKF_BATCH_CAREFUL_H

#ifndef SKF_TEAM_SYNC
#define SKF_TEAM_SYNC() ((void)0)
#endif

#include "common/batch/shortest.h"
#include "common/batch/underdetermined.h"

SKF_TEAM_INLINE int careful_exponent(const skf_careful *work, int col) {
  return work->rescaled ? work->exponents[col] : 0;
}

SKF_TEAM_INLINE void careful_write_r(const skf_careful *work) {
  if (!work->member->r.data) return;
  SKF_FOR_LANE (work, j, 0, work->n)
    for (int i = 0; i < work->n; i++) {
      skf_number entry = careful_get(work, skf_careful_at(work, work->triangle, i, j));
      int exponent = careful_exponent(work, j);
      skf_write_entry(work->member->r, i, j, work->job->a.dtype,
                      careful_shifted(entry.real, exponent),
                      careful_shifted(entry.imaginary, exponent));
    }
  SKF_TEAM_SYNC();
}

/* Takes `solution` from unit columns back to the columns as they were read, and writes X. False if
 * the output's range cannot hold it. */
SKF_TEAM_INLINE bool careful_write_x(const skf_careful *work) {
  skf_dtype dtype = work->job->a.dtype;
  bool held = true;
  for (int target = 0; target < work->k; target++) {
    double *y = skf_careful_at(work, work->solution, 0, target);
    double length = sqrt(careful_squares(work, y, work->n));
    SKF_TEAM_SYNC();
    SKF_FOR_LANE (work, place, 0, work->n) {
      int j = work->order[place];
      int exponent = careful_exponent(work, work->n + target) - careful_exponent(work, j);
      double *entry = y + place * work->parts, stored[2] = {0, 0}, lost = 0;
      double ratio = work->lengths[work->n + target] / work->lengths[j];
      careful_scale(work, ratio, entry, entry, 1);
      for (int part = 0; part < 2 && part < work->parts; part++) {
        stored[part] = careful_shifted(entry[part], exponent);
        if (skf_is_single(dtype)) stored[part] = (float)stored[part];
        lost += fabs(careful_shifted(stored[part], -exponent) - entry[part]);
      }
      work->scores[place] = !(lost <= 2 * skf_epsilon(dtype) * (length + 0x1p-200) * ratio);
      skf_write_entry(work->member->x, j, target, dtype, stored[0], stored[1]);
    }
    SKF_TEAM_SYNC();
    held &= careful_total(work->scores, 0, work->n) == 0;
  }
  SKF_TEAM_SYNC();
  return held;
}

/* Completes `squares` with what the rank rule cut. With a ridge it reads the member again, because
 * taking the penalty away would cancel. */
SKF_TEAM_INLINE void careful_find_residuals(const skf_careful *work) {
  int n = work->n;
  bool again = work->member->ridge > 0 && work->job->residual_norms;
  SKF_FOR_LANE (work, target, 0, work->k) {
    const double *cut = skf_careful_at(work, work->triangle, work->rank, n + target);
    double length = work->lengths[n + target];
    work->squares[target] += careful_squares(work, cut, n - work->rank) * length * length;
    if (again || work->equal_rows) work->squares[target] = 0;
  }
  for (int first = 0; again && first < work->member->rows; first += SKF_CAREFUL_CHUNK) {
    int rows = careful_load(work, first);
    SKF_FOR_LANE (work, target, 0, work->k) {
      double *residual = skf_careful_at(work, careful_chunk(work), 0, n + target);
      for (int place = 0; place < n; place++)
        careful_subtract(
            work, careful_get(work, skf_careful_at(work, work->solution, place, target)),
            skf_careful_at(work, careful_chunk(work), 0, work->order[place]), residual, rows);
      work->squares[target] += careful_squares(work, residual, rows);
    }
  }
  SKF_TEAM_SYNC();
}

SKF_TEAM_INLINE void careful_write_statistics(const skf_careful *work) {
  const skf_member *member = work->member;
  int freedom = work->used_rows - work->rank;
  for (int target = 0; target < work->k; target++) {
    int exponent = careful_exponent(work, work->n + target);
    double residual = sqrt(work->squares[target]);
    if (work->job->residual_norms && work->team.lane == 0)
      work->job->residual_norms[member->index * work->k + target] =
          careful_shifted(residual, exponent);
    if (!member->standard_errors.data) continue;
    SKF_FOR_LANE (work, place, 0, work->n) {
      int j = work->order[place];
      double error = NAN;
      if (place < work->rank && freedom > 0 && member->ridge == 0)
        error =
            careful_shifted(residual * sqrt(work->variances[place] / freedom) / work->lengths[j],
                            exponent - careful_exponent(work, j));
      skf_write_entry(member->standard_errors, j, target, skf_real_dtype(work->job->a.dtype), error,
                      0);
    }
  }
}

/* Writes every output but R, once the rank is known. */
SKF_TEAM_INLINE void careful_answer(skf_careful *work) {
  const skf_member *member = work->member;
  double condition = work->job->conditions ? careful_condition(work) : 0;
  bool minimum_norm = careful_shortest(work);
  /* On an underdetermined member's condition. It needs no estimate, so X is the same without. */
  double bound = 0;
  if (skf_is_underdetermined(member, work->used_rows, work->rank)) {
    double magnification = minimum_norm ? careful_magnification(work) : (double)INFINITY;
    if (minimum_norm) condition = skf_unscaled_condition(condition, magnification);
    bound = skf_unscaled_condition(work->largest * work->inverse_norm, magnification);
    minimum_norm = bound * skf_epsilon(work->job->a.dtype) < 1;
  }
  bool held = careful_write_x(work);
  careful_find_residuals(work);
  careful_write_statistics(work);
  if (bound > SKF_MOST_UNSCALED_CONDITION && careful_solve_by_rows(work, &bound)) {
    held = careful_write_x(work);
    condition = bound;
    minimum_norm = true;
  }
  int64_t rank = skf_reported_rank(member, work->used_rows, work->rank);
  int status = skf_rank_status(member, work->used_rows, rank);
  bool no_digit = status == SKF_OK && skf_leaves_no_digit(bound);
  if (no_digit) condition = bound;
  if (no_digit || !held) status = SKF_NOT_CONVERGED;
  if (work->team.lane == 0)
    skf_write_verdict(work->job, member->index, status, rank, condition, minimum_norm);
  SKF_TEAM_SYNC();
}

/* Writes all the outputs of a member that a fast route has already factored in double, and that is
 * sound but for its rank: not wide, with no fault, and each column of [A B] either exactly zero or
 * with skf_square_in_range. After skf_careful_begin, fill in `used_rows`, `squares` and all of
 * `triangle` (zeros below a diagonal that is real and not negative), and bring the team in step. */
SKF_TEAM_INLINE void skf_careful_finish(skf_careful *work) {
  careful_write_r(work);
  careful_find_rank(work);
  careful_answer(work);
}

/* Reads a member for which skf_find_member gave SKF_OK, and writes all its outputs. */
SKF_TEAM_INLINE void skf_careful_solve(skf_team team, const skf_batch_job *job,
                                       const skf_member *member, void *workspace) {
  skf_careful work = skf_careful_begin(team, job, member, workspace);
  int status = careful_survey(&work);
  /* A wide member with independent rows fits exactly whatever their sizes and weights, so it is
   * first judged with rows of one size. R needs a read with the rows as they are. */
  bool wide = member->rows < member->unknowns && member->ridge == 0;
  bool r_wanted = member->r.data != NULL;
  while (status == SKF_OK) {
    work.equal_rows = wide && !r_wanted;
    if (!careful_factor(&work)) {
      status = SKF_NON_FINITE;
      break;
    }
    if (r_wanted) careful_write_r(&work);
    r_wanted = false;
    if (wide && !work.equal_rows) continue;
    careful_find_rank(&work);
    if (!wide || work.rank == work.used_rows) break;
    wide = false;
  }
  if (status == SKF_OK)
    careful_answer(&work);
  else
    skf_fail_member(team, job, member, status);
}

#endif
