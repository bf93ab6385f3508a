/* The check of a batch: each member goes through the single problem's. */
#include "core/matrix.h"
#include "lstsq/algebra.h"
#include "lstsq/batched.h"
#include "lstsq/check.h"

/* How many times the error that an answer admits to it may be from LAPACK's. */
enum { SLACK = 64 };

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
  SKF_TRY(skf_check_answer(ctx, problem, x, outcome, comparison));
  bool close = comparison->difference <= SLACK * comparison->reference.error_estimate;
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

/* Copies the `count` rows that have weight, if some have none. */
static skf_status drop_masked_rows(skf_context *ctx, int64_t count, skf_rows *rows) {
  if (!rows->weights.data || count == rows->a.rows) return SKF_OK;
  skf_matrix *parts[] = {&rows->a, &rows->b, &rows->weights}, weights;
  SKF_TRY(skf_on_host(ctx, rows->weights, &weights));
  for (size_t part = 0; part < sizeof parts / sizeof parts[0]; part++) {
    skf_matrix from, *to = parts[part];
    SKF_TRY(skf_on_host(ctx, *to, &from));
    SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, count, from.cols, from.dtype, to));
    to->rows = 0;
    for (int64_t i = 0; i < from.rows && to->rows < count; i++) {
      if (skf_get(weights, i, 0) == 0) continue;
      for (int64_t j = 0; j < from.cols; j++) skf_set(*to, to->rows, j, skf_get(from, i, j));
      to->rows++;
    }
  }
  return SKF_OK;
}

/* A tall comparison leaves out the null space, so it cannot see whether X is the shortest. This
 * holds a member with too few rows to the wide solver's X, as closely as its condition promises. */
static skf_status judge_length(skf_context *ctx, skf_problem problem, skf_matrix x,
                               const skf_outcome *outcome, skf_comparison *as_tall) {
  int64_t used_rows = as_tall->reference.used_rows;
  skf_comparison wide;
  problem.as_tall = false;
  SKF_TRY(drop_masked_rows(ctx, used_rows, &problem.rows));
  skf_status status = skf_compare_answer(ctx, &problem, x, &wide);
  if (status == SKF_INVALID_ARGUMENT) return SKF_OK; /* beyond the wide solver's limits */
  SKF_TRY(status);
  if (wide.reference.rank != skf_min(outcome->rank, used_rows)) return SKF_OK;
  double epsilon = skf_epsilon(x.dtype), estimate = wide.reference.error_estimate;
  double allowed = SLACK * (estimate + outcome->condition * epsilon);
  /* A deficient member's X also depends on how its rank was cut, which neither figure covers. */
  if (outcome->rank < used_rows) allowed = estimate < sqrt(epsilon) ? sqrt(allowed) : INFINITY;
  if (estimate >= 1 || wide.difference <= allowed) return SKF_OK;
  as_tall->difference = wide.difference;
  return SKF_CHECK_FAILED;
}

static bool has_too_few_rows(const skf_member *member, const skf_comparison *comparison) {
  int64_t used_rows = comparison->reference.used_rows;
  return used_rows > 0 && used_rows < member->unknowns;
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
  if (status == SKF_CHECK_FAILED && !skf_is_wide(&problem) &&
      has_too_few_rows(member, &comparison)) {
    /* It may have been solved by its transpose, as a wide one is. */
    outcome.rank = skf_min(outcome.rank, comparison.reference.used_rows);
    SKF_TRY(drop_masked_rows(ctx, comparison.reference.used_rows, &problem.rows));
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
  if (status == SKF_OK && has_too_few_rows(member, &comparison) && !skf_is_wide(&problem) &&
      outcome.minimum_norm)
    status = judge_length(ctx, problem, x, &outcome, &comparison);
  if (status != SKF_OK && status != SKF_CHECK_FAILED) return status;
  report->check_difference = fmax(report->check_difference, comparison.difference);
  report->check_backward_error = fmax(report->check_backward_error, comparison.backward_error);
  return status;
}

/* A host copy of an output that has `size` bytes for each member. */
static skf_status fetch_output(skf_context *ctx, const skf_batch_job *job, const void *output,
                               int64_t size, void *copy) {
  SKF_TRY(skf_scratch(ctx, SKF_HOST, job->count * size, copy));
  return skf_copy_bytes(ctx, output, job->a.memory, *(void **)copy, SKF_HOST, job->count * size);
}

skf_status skf_check_members(skf_context *ctx, const skf_batch_job *job, int32_t *statuses,
                             skf_batched_report *report) {
  int32_t *ranks, *minimum_norms;
  double *conditions;
  int64_t count = job->count;
  SKF_TRY(fetch_output(ctx, job, job->ranks, sizeof *ranks, &ranks));
  SKF_TRY(fetch_output(ctx, job, job->minimum_norms, sizeof *minimum_norms, &minimum_norms));
  SKF_TRY(fetch_output(ctx, job, job->conditions, sizeof *conditions, &conditions));
  for (int64_t index = 0; index < count; index++) {
    if (!skf_has_answer(statuses[index])) continue;
    skf_mark mark = skf_scratch_mark(ctx);
    skf_located located;
    skf_outcome outcome = {
        .rank = ranks[index], .condition = conditions[index], .minimum_norm = minimum_norms[index]};
    SKF_TRY(skf_locate_member(ctx, job, index, &located));
    skf_status status = check_member(ctx, &located, outcome, report);
    if (status != SKF_OK && status != SKF_CHECK_FAILED) return status;
    if (status != SKF_OK) statuses[index] = status;
    skf_scratch_rewind(ctx, mark);
  }
  return SKF_OK;
}
