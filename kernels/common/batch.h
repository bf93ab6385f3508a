/* A batch as the back ends see it, and how to find one member, for host and device code.
 *
 * A back end solves each member by a fast route of its own, and hands those it cannot vouch for to
 * the careful route of common/batch_careful.h, which alone decides ranks and failures. The fast
 * route may keep a member only if all of this holds:
 * - it has at least as many rows as unknowns, or a ridge (see skf_reported_rank); if not, what
 *   follows must hold of its transpose;
 * - its weights are not negative, and its rows are in range;
 * - the norm of each weighted column of A, and of B unless that is exactly zero, lies where the
 *   route's arithmetic can neither overflow nor lose digits to underflow (NaN lies nowhere);
 * - with unit columns, an estimate by inverse iteration, never by R's diagonal, puts the condition
 *   number safely below the rank rule's 1 / skf_rank_tolerance, the route's own rounding included;
 * - if it is solved as tall with fewer rows of nonzero weight than unknowns, it reports
 *   skf_unscaled_condition, and that is below SKF_MOST_UNSCALED_CONDITION;
 * - no entry of its X overflows or underflows in the output's precision.
 *
 * A member's bits depend on its own data and size, the device and the outputs asked for: not on its
 * neighbours, its place, the count, or the largest size in the batch. */
#ifndef SKF_BATCH_H
#define SKF_BATCH_H

#include <float.h>
#include <math.h>
#include <sketchfit/batched.h>

#include "common/rows.h"

/* Statuses that never reach the caller. */
enum {
  SKF_MEMBER_LARGE = -1,  /* beyond the job's limits: left to the host, which writes every output */
  SKF_MEMBER_FLAGGED = -2 /* for a back end's own use, between its fast and careful routes */
};

/* No back end is given a member with more rows. */
enum { SKF_BATCH_MOST_ROWS = 16384 };

/* The host has checked all that it can see without reading an array. Every array lies in the back
 * end's memory. An absent batch is all zeros, and any output but x and statuses may be absent. See
 * sketchfit/batched.h for the meanings. */
typedef struct {
  int64_t count;
  int64_t first; /* the job covers members first to first + count - 1 of the batches and lists */
  int64_t most_rows, most_width; /* one with more rows, or more n + k, may be SKF_MEMBER_LARGE */
  skf_batch a, b, weights;
  skf_row_lists lists;
  bool listed; /* whether `lists` applies */
  double ridge;
  skf_batch x, standard_errors, r;
  /* Unlike the above, these arrays start at member `first`. */
  const double *ridges;
  int32_t *statuses, *ranks, *minimum_norms;
  double *conditions, *residual_norms;
} skf_batch_job;

/* One member's part of a batch. */
typedef struct {
  void *data;                 /* NULL if the batch is absent */
  int64_t row_step, col_step; /* in entries */
} skf_slice;

typedef struct {
  int64_t index;                   /* in the job's arrays: statuses[index] */
  int64_t rows, unknowns, targets; /* m, n and k; with lists, m counts positions */
  int64_t source_rows;             /* of a, b and weights */
  skf_slice a, b, weights, x, standard_errors, r;
  const int64_t *indices;   /* row i is source row indices[i]; NULL: source row i */
  const void *list_weights; /* by row, not by source row; NULL for none */
  double ridge;
} skf_member;

/* Entry j of a start for power steps: from 0.5 to 1 in size, in no pattern that data would share.
 */
SKF_INLINE double skf_start_vector(int j) {
  uint32_t bits = (uint32_t)(j + 1) * 0x9e3779b9U;
  bits = (bits ^ bits >> 15) * 0x85ebca6bU;
  double fraction = (int32_t)bits * 0x1p-32;
  return fraction + (fraction < 0 ? -0.5 : 0.5);
}

SKF_INLINE bool skf_batch_present(const skf_batch *batch) {
  return batch->data || batch->pointers || batch->views;
}

SKF_INLINE bool skf_batch_shared(const skf_batch *batch) {
  return !batch->pointers && !batch->views && !batch->member_stride;
}

/* The most rows that a member may have, whatever the limits. */
SKF_INLINE int64_t skf_job_rows(const skf_batch_job *job) {
  return job->listed ? job->lists.longest : job->a.rows;
}

/* Whether all members have skf_job_rows rows and a.cols unknowns. */
SKF_INLINE bool skf_job_uniform(const skf_batch_job *job) {
  return !job->a.views && !(job->listed && job->lists.starts);
}

/* Whether members differ only in B, so that one factorisation serves them all. */
SKF_INLINE bool skf_job_shares_factor(const skf_batch_job *job) {
  return skf_batch_shared(&job->a) && skf_batch_shared(&job->weights) && !job->listed &&
         !job->ridges;
}

/* Finds member `at` of a batch. False, with NULL data, unless it can serve as rows x cols. */
SKF_INLINE bool skf_find_slice(const skf_batch *batch, int64_t at, int64_t rows, int64_t cols,
                               skf_slice *slice) {
  slice->data = NULL;
  slice->row_step = batch->row_stride;
  slice->col_step = batch->col_stride;
  if (!batch->pointers && !batch->views) {
    if (batch->data)
      slice->data = (char *)batch->data + at * batch->member_stride * skf_entry_bytes(batch->dtype);
    return true;
  }
  void *data = batch->views ? batch->views[at].data : batch->pointers[at];
  if (batch->views) {
    skf_matrix view = batch->views[at];
    int64_t length = view.layout == SKF_ROW_MAJOR ? cols : rows;
    if (!view.ld) view.ld = length;
    if (view.rows != rows || view.cols != cols || view.dtype != batch->dtype || view.ld < length ||
        (unsigned)view.layout > SKF_ROW_MAJOR)
      return false;
    slice->row_step = skf_row_step(view);
    slice->col_step = skf_col_step(view);
  }
  if ((!data && rows && cols) || (uintptr_t)data % (skf_is_single(batch->dtype) ? 4 : 8))
    return false;
  slice->data = data;
  return true;
}

SKF_INLINE void skf_skip_rows(skf_slice *slice, int64_t rows, skf_dtype dtype) {
  if (slice->data)
    slice->data = (char *)slice->data + rows * slice->row_step * skf_entry_bytes(dtype);
}

/* Narrows a member to its list. False if the list is not within its arrays. */
SKF_INLINE bool skf_find_list(const skf_batch_job *job, int64_t at, skf_member *member) {
  const skf_row_lists *lists = &job->lists;
  skf_dtype real = skf_real_dtype(job->a.dtype);
  int64_t start = lists->starts ? lists->starts[at] : at * lists->longest;
  int64_t end = lists->starts ? lists->starts[at + 1] : start + lists->longest;
  if (start < 0 || end < start || end > lists->total || end - start > lists->longest) return false;
  member->rows = end - start;
  if (lists->weights)
    member->list_weights = (const char *)lists->weights + start * skf_entry_bytes(real);
  if (lists->indices) {
    member->indices = lists->indices + start;
    return true;
  }
  if (end > member->source_rows) return false;
  member->source_rows = member->rows;
  skf_skip_rows(&member->a, start, job->a.dtype);
  skf_skip_rows(&member->b, start, job->a.dtype);
  skf_skip_rows(&member->weights, start, real);
  return true;
}

SKF_INLINE bool skf_is_large(const skf_batch_job *job, const skf_member *member) {
  return member->rows > job->most_rows || member->unknowns + member->targets > job->most_width;
}

/* Finds member `index`, from 0 to job->count - 1. The result is SKF_OK, SKF_MEMBER_LARGE, or a
 * failure for skf_fail_member. It may have no rows. Whoever reads `indices` must compare each
 * with source_rows before using it. */
SKF_INLINE int skf_find_member(const skf_batch_job *job, int64_t index, skf_member *member) {
  int64_t at = job->first + index, m = job->a.rows, n = job->a.cols, k = job->b.cols;
  bool fits = true;
  if (job->a.views) {
    m = job->a.views[at].rows;
    n = job->a.views[at].cols;
    fits = m >= 0 && m <= job->a.rows && n > 0 && n <= job->a.cols;
    if (!fits) m = n = 0;
  }
  member->index = index;
  member->rows = member->source_rows = m;
  member->unknowns = n;
  member->targets = k;
  member->indices = NULL;
  member->list_weights = NULL;
  double own_ridge = job->ridges ? job->ridges[index] : 0;
  member->ridge = job->ridge + own_ridge;
  fits &= skf_find_slice(&job->a, at, m, n, &member->a);
  fits &= skf_find_slice(&job->b, at, m, k, &member->b);
  fits &= skf_find_slice(&job->weights, at, m, 1, &member->weights);
  fits &= skf_find_slice(&job->x, at, n, k, &member->x);
  fits &= skf_find_slice(&job->standard_errors, at, n, k, &member->standard_errors);
  fits &= skf_find_slice(&job->r, at, n, n, &member->r);
  if (!fits || (job->listed && !skf_find_list(job, at, member))) return SKF_INVALID_ARGUMENT;
  if (!(fabs(member->ridge) < (double)INFINITY)) return SKF_NON_FINITE;
  if (own_ridge < 0) return SKF_INVALID_ARGUMENT;
  return skf_is_large(job, member) ? (int)SKF_MEMBER_LARGE : (int)SKF_OK;
}

/* Real number `at` of an array in the precision of `dtype`. */
SKF_INLINE double skf_read_real(const void *data, int64_t at, skf_dtype dtype) {
  return skf_is_single(dtype) ? ((const float *)data)[at] : ((const double *)data)[at];
}

SKF_INLINE void skf_write_real(void *data, int64_t at, skf_dtype dtype, double value) {
  if (skf_is_single(dtype))
    ((float *)data)[at] = (float)value;
  else
    ((double *)data)[at] = value;
}

/* A real dtype drops the imaginary part. */
SKF_INLINE void skf_write_entry(skf_slice to, int64_t row, int64_t col, skf_dtype dtype,
                                double real, double imaginary) {
  int64_t at = (row * to.row_step + col * to.col_step) * skf_parts(dtype);
  skf_write_real(to.data, at, dtype, real);
  if (skf_is_complex(dtype)) skf_write_real(to.data, at + 1, dtype, imaginary);
}

/* The source row of a member's row, or -1 if its index is out of range. */
SKF_INLINE int64_t skf_source_row(const skf_member *member, int64_t row) {
  if (!member->indices) return row;
  return (uint64_t)member->indices[row] < (uint64_t)member->source_rows ? member->indices[row] : -1;
}

/* The product of a row's weights: -1 if either is negative or the row is out of range. */
SKF_INLINE double skf_member_weight(const skf_member *member, int64_t row, skf_dtype dtype) {
  int64_t source = skf_source_row(member, row);
  if (source < 0) return -1;
  const skf_slice *weights = &member->weights;
  double own = weights->data ? skf_read_real(weights->data, source * weights->row_step, dtype) : 1;
  double listed = member->list_weights ? skf_read_real(member->list_weights, row, dtype) : 1;
  double product = own * listed;
  return fabs(product) < (double)INFINITY && (own < 0 || listed < 0) ? -1 : product;
}

/* One entry of the back ends' `gather`. Columns count through to->a, to->b and then the weights, if
 * those are wanted. A row that is out of range is zeros. */
SKF_INLINE void skf_gather_entry(const skf_member *member, const skf_rows *to, int64_t row,
                                 int64_t col) {
  skf_dtype dtype = to->a.dtype;
  if (col == to->a.cols + to->b.cols) {
    if (to->weights.data)
      skf_write_real(skf_address(to->weights, row, 0), 0, dtype,
                     skf_member_weight(member, to->first_row + row, dtype));
    return;
  }
  bool of_a = col < to->a.cols;
  if (!of_a) col -= to->a.cols;
  skf_slice from = of_a ? member->a : member->b;
  void *entry = skf_address(of_a ? to->a : to->b, row, col);
  int64_t source = skf_source_row(member, to->first_row + row), parts = skf_parts(dtype);
  int64_t at = (source * from.row_step + col * from.col_step) * parts;
  for (int64_t part = 0; part < parts; part++)
    skf_write_real(entry, part, dtype, source < 0 ? 0 : skf_read_real(from.data, at + part, dtype));
}

/* A wide member's rank counts its rows, even when a ridge makes its columns independent. */
SKF_INLINE int64_t skf_reported_rank(const skf_member *member, int64_t used_rows, int64_t rank) {
  return member->rows < member->unknowns ? skf_min(rank, used_rows) : rank;
}

/* The status of an answer. As in skf_lstsq, rows of weight zero do not count towards the shorter
 * side. */
SKF_INLINE int skf_rank_status(const skf_member *member, int64_t used_rows, int64_t rank) {
  return rank < skf_min(skf_max(used_rows, 1), member->unknowns) ? SKF_RANK_DEFICIENT : SKF_OK;
}

/* Whether a member has fewer rows of nonzero weight than unknowns, and is not deficient. */
SKF_INLINE bool skf_is_underdetermined(const skf_member *member, int64_t used_rows, int64_t rank) {
  return used_rows > 0 && used_rows < member->unknowns && rank >= used_rows;
}

/* An underdetermined member's X is defined by its length in the user's units,
 * so the condition number must cover its error in those. `condition` is for unit columns, and
 * `magnification` bounds what their lengths add: at most the longest over the shortest. A little is
 * within the margin of the usual error bound, and is not counted. */
SKF_INLINE double skf_unscaled_condition(double condition, double magnification) {
  const double margin = 4;
  double product = magnification <= margin ? condition : condition * (magnification / margin);
  return product < DBL_MAX ? product : DBL_MAX;
}

/* Whether our own rounding may spoil all of an X with that condition. */
SKF_INLINE bool skf_leaves_no_digit(double condition) {
  return !(condition * skf_epsilon(SKF_FLOAT64) < 1);
}

/* Past this, the careful route also tries the transpose, which often keeps more digits. */
#define SKF_MOST_UNSCALED_CONDITION 1e4

/* The threads that work on one member together: this one is number `lane` of `lanes`. */
typedef struct {
  int lane, lanes;
} skf_team;

SKF_INLINE void skf_fill_nan(skf_team team, skf_slice to, int64_t rows, int64_t cols,
                             skf_dtype dtype) {
  for (int64_t col = 0; to.data && col < cols; col++)
    for (int64_t row = team.lane; row < rows; row += team.lanes)
      skf_write_entry(to, row, col, dtype, NAN, NAN);
}

/* Writes a member's single values. */
SKF_INLINE void skf_write_verdict(const skf_batch_job *job, int64_t index, int status, int64_t rank,
                                  double condition, bool minimum_norm) {
  job->statuses[index] = status;
  if (job->ranks) job->ranks[index] = (int32_t)rank;
  if (job->minimum_norms) job->minimum_norms[index] = minimum_norm;
  if (job->conditions) job->conditions[index] = condition;
}

/* Writes every output of a member that has no answer. */
SKF_INLINE void skf_fail_member(skf_team team, const skf_batch_job *job, const skf_member *member,
                                int status) {
  int64_t n = member->unknowns, k = member->targets;
  skf_fill_nan(team, member->x, n, k, job->a.dtype);
  skf_fill_nan(team, member->standard_errors, n, k, skf_real_dtype(job->a.dtype));
  skf_fill_nan(team, member->r, n, n, job->a.dtype);
  for (int64_t j = team.lane; job->residual_norms && j < k; j += team.lanes)
    job->residual_norms[member->index * k + j] = NAN;
  if (team.lane == 0) skf_write_verdict(job, member->index, status, 0, NAN, false);
}

#endif
