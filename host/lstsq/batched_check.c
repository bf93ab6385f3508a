/* The check of a batch: each member goes through the single problem's. */
#include "core/matrix.h"
#include "lstsq/algebra.h"
#include "lstsq/batched.h"
#include "lstsq/check.h"

/* The member's X, by way of a member whose A it is. */
static skf_status fetch_answer(skf_context *ctx, const skf_located *located, skf_matrix *x) {
  const skf_member *member = &located->member;
  skf_member answer = {.rows = member->unknowns, .unknowns = member->targets, .a = member->x};
  skf_rows rows;
  SKF_TRY(skf_gather_rows(ctx, &located->job, &answer, 0, answer.rows, SKF_HOST, &rows));
  *x = rows.a;
  return SKF_OK;
}

static skf_status judge_member(skf_context *ctx, const skf_problem *problem, skf_matrix x,
                               const skf_outcome *outcome, skf_comparison *comparison) {
  /* How many times LAPACK's own error estimate the two answers may be apart. */
  const double slack = 64;
  SKF_TRY(skf_check_answer(ctx, problem, x, outcome, comparison));
  bool close = comparison->difference <= slack * comparison->reference.error_estimate;
  return close || outcome->rank != comparison->reference.rank ? SKF_OK : SKF_CHECK_FAILED;
}

/* Independent rows are fitted exactly whatever their sizes and weights, so the batch kernels judge
 * their rank with rows of one size. This copies the member in that form. */
static skf_status equalise_rows(skf_context *ctx, const skf_located *located, skf_rows *rows) {
  const skf_member *member = &located->member;
  SKF_TRY(skf_gather_rows(ctx, &located->job, member, 0, member->rows, SKF_HOST, rows));
  for (int64_t i = 0; i < member->rows; i++) {
    double largest = 0;
    for (int64_t j = 0; j < rows->a.cols; j++) skf_raise(&largest, cabs(skf_get(rows->a, i, j)));
    bool used = !rows->weights.data || skf_get(rows->weights, i, 0) != 0;
    if (used && rows->weights.data) skf_set(rows->weights, i, 0, 1);
    for (int64_t j = 0; used && largest > 0 && j < skf_width(rows); j++) {
      skf_matrix part = j < rows->a.cols ? rows->a : rows->b;
      int64_t col = j < rows->a.cols ? j : j - rows->a.cols;
      skf_set(part, i, col, skf_times_power(skf_get(part, i, col), -ilogb(largest)));
    }
  }
  return SKF_OK;
}

/* The single solver takes a narrower range of weights times entries. This copies the member with
 * its largest weight near 1, which with the ridge in step leaves X as it is. */
static skf_status normalise_weights(skf_context *ctx, const skf_located *located,
                                    skf_problem *problem) {
  const skf_member *member = &located->member;
  SKF_TRY(skf_gather_rows(ctx, &located->job, member, 0, member->rows, SKF_HOST, &problem->rows));
  skf_matrix weights = problem->rows.weights;
  double largest = DBL_MIN;
  for (int64_t i = 0; i < weights.rows; i++) skf_raise(&largest, creal(skf_get(weights, i, 0)));
  for (int64_t i = 0; i < weights.rows; i++)
    skf_set(weights, i, 0, skf_times_power(skf_get(weights, i, 0), -ilogb(largest)));
  problem->ridge = ldexp(problem->ridge, -ilogb(largest));
  return SKF_OK;
}

static skf_status check_member(skf_context *ctx, const skf_located *located, skf_outcome outcome,
                               skf_batched_report *report) {
  const skf_member *member = &located->member;
  skf_problem problem = {.ridge = member->ridge};
  skf_comparison comparison;
  skf_matrix x;
  if (!member->rows) return SKF_OK;
  if (!skf_view_rows(&located->job, member, &problem.rows))
    SKF_TRY(skf_gather_rows(ctx, &located->job, member, 0, member->rows, SKF_HOST, &problem.rows));
  SKF_TRY(fetch_answer(ctx, located, &x));
  outcome.error_estimate = INFINITY;
  skf_status status = judge_member(ctx, &problem, x, &outcome, &comparison);
  if (status == SKF_INVALID_ARGUMENT && problem.rows.weights.data) {
    SKF_TRY(normalise_weights(ctx, located, &problem));
    status = judge_member(ctx, &problem, x, &outcome, &comparison);
  }
  if (status == SKF_CHECK_FAILED && skf_is_wide(&problem) && member->ridge == 0 &&
      outcome.rank == comparison.reference.used_rows) {
    SKF_TRY(equalise_rows(ctx, located, &problem.rows));
    status = judge_member(ctx, &problem, x, &outcome, &comparison);
  }
  /* The batch kernels may factor a wide member as they do a tall one, so that is the fair
   * comparison wherever the two ways can differ by more than rounding. */
  if (status == SKF_CHECK_FAILED && skf_is_wide(&problem) &&
      member->unknowns <= SKF_MOST_COLUMNS_AS_TALL &&
      (member->ridge > 0 || comparison.reference.rank != outcome.rank ||
       outcome.rank < comparison.reference.used_rows ||
       comparison.reference.error_estimate > sqrt(skf_epsilon(x.dtype)))) {
    problem.as_tall = true;
    status = judge_member(ctx, &problem, x, &outcome, &comparison);
  }
  if (status != SKF_OK && status != SKF_CHECK_FAILED) return status;
  report->check_difference = fmax(report->check_difference, comparison.difference);
  report->check_backward_error = fmax(report->check_backward_error, comparison.backward_error);
  return status;
}

skf_status skf_check_members(skf_context *ctx, const skf_batch_job *job, int32_t *statuses,
                             skf_batched_report *report) {
  int32_t *ranks;
  double *conditions;
  int64_t count = job->count;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, count * sizeof *ranks, (void **)&ranks));
  SKF_TRY(skf_scratch_doubles(ctx, count, &conditions));
  SKF_TRY(skf_copy_bytes(ctx, job->ranks, job->a.memory, ranks, SKF_HOST, count * sizeof *ranks));
  SKF_TRY(skf_copy_bytes(ctx, job->conditions, job->a.memory, conditions, SKF_HOST,
                         count * sizeof *conditions));
  for (int64_t index = 0; index < count; index++) {
    if (!skf_has_answer(statuses[index])) continue;
    skf_mark mark = skf_scratch_mark(ctx);
    skf_located located;
    skf_outcome outcome = {.rank = ranks[index], .condition = conditions[index]};
    SKF_TRY(skf_locate_member(ctx, job, index, &located));
    skf_status status = check_member(ctx, &located, outcome, report);
    if (status != SKF_OK && status != SKF_CHECK_FAILED) return status;
    if (status != SKF_OK) statuses[index] = status;
    skf_scratch_rewind(ctx, mark);
  }
  return SKF_OK;
}
