/* Finds out why a member failed, and says so. */
#include <inttypes.h>
#include <stdio.h>

#include "lstsq/answer.h"
#include "lstsq/batched.h"

static skf_status describe_entry(skf_context *ctx, const skf_batch_job *job,
                                 const skf_member *member, const skf_rows *block,
                                 skf_findings found, skf_fault *fault) {
  int64_t place = block->first_row + found.bad_row, row = place, col = found.bad_column;
  if (member->indices)
    SKF_TRY(
        skf_copy_bytes(ctx, member->indices + place, job->a.memory, &row, SKF_HOST, sizeof row));
  fault->status = SKF_NON_FINITE;
  if ((uint64_t)row >= (uint64_t)member->source_rows) {
    fault->status = SKF_INVALID_ARGUMENT;
    snprintf(fault->text, sizeof fault->text,
             "entry %" PRId64 " of its list is row %" PRId64 ", but A has %" PRId64 " rows", place,
             row, member->source_rows);
  } else if (col < skf_width(block)) {
    fault->in_b = col >= block->a.cols;
    snprintf(fault->text, sizeof fault->text, "%s[%" PRId64 ", %" PRId64 "] is not finite",
             fault->in_b ? "B" : "A", row, fault->in_b ? col - block->a.cols : col);
  } else {
    if (isfinite(skf_read_real(block->weights.data, found.bad_row, block->weights.dtype)))
      fault->status = SKF_INVALID_ARGUMENT;
    snprintf(fault->text, sizeof fault->text, "the weight of row %" PRId64 " is %s", row,
             fault->status == SKF_NON_FINITE ? "not finite" : "negative");
  }
  return SKF_OK;
}

skf_status skf_find_fault(skf_context *ctx, const skf_batch_job *job, const skf_member *member,
                          skf_fault *fault) {
  int64_t step = skf_rows_at_once(ctx, job, member);
  *fault = (skf_fault){.status = SKF_OK};
  for (int64_t first = 0; first < member->rows && fault->status == SKF_OK; first += step) {
    skf_mark mark = skf_scratch_mark(ctx);
    skf_rows block;
    skf_findings found;
    double *maxima;
    SKF_TRY(skf_gather_rows(ctx, job, member, first, skf_min(step, member->rows - first), SKF_HOST,
                            &block));
    SKF_TRY(skf_scratch_doubles(ctx, skf_width(&block), &maxima));
    SKF_TRY(SKF_RUN(&ctx->cpu, inspect, &block, maxima, &found));
    if (found.bad_row >= 0) SKF_TRY(describe_entry(ctx, job, member, &block, found, fault));
    skf_scratch_rewind(ctx, mark);
  }
  return SKF_OK;
}

/* Which of the member's matrices does not fit, if any. */
static bool describe_misfit(const skf_batch_job *job, skf_fault *fault) {
  int64_t m = job->a.rows, n = job->a.cols, k = job->b.cols;
  if (job->a.views) {
    m = job->a.views->rows;
    n = job->a.views->cols;
    if (m < 0 || m > job->a.rows || n <= 0 || n > job->a.cols) {
      snprintf(fault->text, sizeof fault->text,
               "A is %" PRId64 " x %" PRId64 ", but must be from 0 x 1 to %" PRId64 " x %" PRId64,
               m, n, job->a.rows, job->a.cols);
      return true;
    }
  }
  const struct {
    const char *name;
    const skf_batch *batch;
    int64_t rows, cols;
  } parts[] = {{"A", &job->a, m, n},
               {"B", &job->b, m, k},
               {"weights", &job->weights, m, 1},
               {"X", &job->x, n, k},
               {"standard_errors", &job->standard_errors, n, k},
               {"R", &job->r, n, n}};
  for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++) {
    skf_slice slice;
    if (skf_find_slice(parts[i].batch, 0, parts[i].rows, parts[i].cols, &slice)) continue;
    snprintf(fault->text, sizeof fault->text,
             "%s is not an aligned %" PRId64 " x %" PRId64 " matrix of %s", parts[i].name,
             parts[i].rows, parts[i].cols, skf_dtype_name(parts[i].batch->dtype));
    return true;
  }
  return false;
}

/* For a member that skf_find_member refused. */
static void describe_refusal(const skf_located *located, skf_fault *fault) {
  const skf_batch_job *job = &located->job;
  if (describe_misfit(job, fault)) return;
  if (job->ridges && !(located->ridge >= 0 && isfinite(located->member.ridge)))
    snprintf(fault->text, sizeof fault->text, "its ridge is %g", located->ridge);
  else
    snprintf(fault->text, sizeof fault->text,
             "its list, positions %" PRId64 " to %" PRId64
             ", is not within lists.longest, lists.total or A's rows",
             located->starts[0], located->starts[1]);
}

/* The status has several causes, so the member is solved again for its condition and, if it goes to
 * the single solver, for that one's message. */
static skf_status describe_unsolved(skf_engine *engine, const skf_batch_job *job, int64_t index,
                                    skf_fault *fault) {
  skf_context *ctx = engine->ctx;
  skf_batch_job alone = skf_job_range(job, index, 1);
  double condition;
  alone.statuses = NULL;
  SKF_TRY(skf_scratch(ctx, job->a.memory, sizeof condition, (void **)&alone.conditions));
  skf_fail_out_of_range(ctx, job->a.dtype);
  SKF_TRY(skf_solve_section(engine, alone, false, &(skf_batched_report){0}));
  SKF_TRY(
      skf_copy_bytes(ctx, alone.conditions, job->a.memory, &condition, SKF_HOST, sizeof condition));
  snprintf(fault->text, sizeof fault->text, "%.127s",
           skf_leaves_no_digit(condition)
               ? "it has too few rows for columns of such different sizes, so no digit of its "
                 "solution is sure: rescale them"
               : ctx->message);
  return SKF_OK;
}

skf_status skf_describe_failure(skf_engine *engine, const skf_batch_job *job, int64_t index,
                                skf_status status, skf_fault *fault) {
  skf_located located;
  *fault = (skf_fault){.text = "its answer differs from LAPACK's"};
  SKF_TRY(skf_locate_member(engine->ctx, job, index, &located));
  if (located.status > SKF_OK)
    describe_refusal(&located, fault);
  else if (status == SKF_NOT_CONVERGED)
    SKF_TRY(describe_unsolved(engine, job, index, fault));
  else if (status != SKF_CHECK_FAILED)
    SKF_TRY(skf_find_fault(engine->ctx, job, &located.member, fault));
  if (!fault->text[0]) snprintf(fault->text, sizeof fault->text, "its weights are too large");
  return SKF_OK;
}
