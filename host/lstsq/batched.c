/* The public batched call: queues the kernels and, unless it may return at once, sees every member
 * through to an answer or an explained failure. */
#include "lstsq/batched.h"

#include <inttypes.h>

#include "core/arguments.h"

static bool may_have_large_members(const skf_batch_job *job) {
  return skf_job_rows(job) > job->most_rows || job->a.cols + job->b.cols > job->most_width;
}

/* Gives the job scratch in place of an output that the host needs and the caller did not ask for.
 */
static skf_status provide(skf_context *ctx, const skf_batch_job *job, size_t size, void *array) {
  if (*(void **)array) return SKF_OK;
  return skf_scratch(ctx, job->a.memory, job->count * size, array);
}

static void tally(const skf_batch_job *job, const int32_t *statuses, skf_batched_report *report) {
  for (int64_t index = 0; index < job->count; index++) {
    if (statuses[index] == SKF_OK) continue;
    if (statuses[index] == SKF_RANK_DEFICIENT) {
      report->deficient++;
    } else if (!report->failed++) {
      report->first_failed = job->first + index;
      report->status = statuses[index];
    }
  }
}

skf_status skf_solve_section(skf_engine *engine, skf_batch_job job, bool check,
                             skf_batched_report *report) {
  skf_context *ctx = engine->ctx;
  skf_memory memory = job.a.memory;
  int64_t status_bytes = job.count * (int64_t)sizeof *job.statuses;
  double start = skf_now();
  SKF_TRY(provide(ctx, &job, sizeof *job.statuses, &job.statuses));
  if (check) {
    SKF_TRY(provide(ctx, &job, sizeof *job.ranks, &job.ranks));
    SKF_TRY(provide(ctx, &job, sizeof *job.minimum_norms, &job.minimum_norms));
    SKF_TRY(provide(ctx, &job, sizeof *job.conditions, &job.conditions));
  }
  SKF_TRY(memory == engine->ops->memory ? SKF_RUN(engine, solve_batch, &job)
                                        : skf_solve_uploaded(ctx, &job));
  int32_t *statuses = job.statuses;
  if (memory != SKF_HOST) SKF_TRY(skf_scratch(ctx, SKF_HOST, status_bytes, (void **)&statuses));
  SKF_TRY(skf_copy_bytes(ctx, job.statuses, memory, statuses, SKF_HOST, status_bytes));
  if (may_have_large_members(&job)) SKF_TRY(skf_solve_large(ctx, engine, &job, statuses));
  report->seconds += skf_now() - start;
  if (check) SKF_TRY(skf_check_members(ctx, &job, statuses, report));
  if (check || may_have_large_members(&job))
    SKF_TRY(skf_copy_bytes(ctx, statuses, SKF_HOST, job.statuses, memory, status_bytes));
  tally(&job, statuses, report);
  return SKF_OK;
}

/* Takes a section of the members at a time, so that their statuses fit in the budget. */
static skf_status solve_and_wait(skf_engine *engine, const skf_batch_job *job, bool check,
                                 skf_batched_report *report) {
  skf_context *ctx = engine->ctx;
  int64_t most = skf_max(ctx->tuning.budget / (check ? 256 : 64), 1);
  for (int64_t first = 0; first < job->count; first += most) {
    skf_mark mark = skf_scratch_mark(ctx);
    skf_batch_job section = skf_job_range(job, first, skf_min(most, job->count - first));
    SKF_TRY(skf_solve_section(engine, section, check, report));
    skf_scratch_rewind(ctx, mark);
  }
  report->complete = 1;
  if (report->failed) {
    skf_fault fault;
    SKF_TRY(skf_describe_failure(engine, job, report->first_failed, report->status, &fault));
    return skf_fail(ctx, report->status,
                    "%" PRId64 " of %" PRId64 " members failed, first member %" PRId64 ": %s",
                    report->failed, job->count, report->first_failed, fault.text);
  }
  ctx->message[0] = '\0';
  return report->deficient ? SKF_RANK_DEFICIENT : SKF_OK;
}

/* Clears *wait if the work is only queued. */
static skf_status solve(skf_context *ctx, const skf_batch *a, const skf_batch *b,
                        const skf_batched_options *given, const skf_batch *x, bool reported,
                        skf_batched_report *report, bool *wait) {
  skf_batched_options options;
  skf_batch_job job;
  skf_engine *engine;
  SKF_TRY(skf_read_options(ctx, "skf_batched_options", given, &options, sizeof options));
  ctx->capturable = true;
  SKF_TRY(skf_read_batch_job(ctx, report->count, a, b, &options, x, &job, &engine));
  report->device = engine == &ctx->cpu ? SKF_DEVICE_CPU : SKF_DEVICE_CUDA;
  report->device_index = engine == &ctx->cpu ? 0 : ctx->options.device_index;
  *wait = job.a.memory == SKF_HOST || !job.statuses || reported || options.check ||
          may_have_large_members(&job);
  if (*wait && ctx->cuda_entered && ctx->capturing) return skf_refuse_capture(ctx);
  if (*wait) return solve_and_wait(engine, &job, options.check, report);
  return job.count ? SKF_RUN(engine, solve_batch, &job) : SKF_OK;
}

skf_status skf_lstsq_batched(skf_context *ctx, int64_t count, const skf_batch *a,
                             const skf_batch *b, const skf_batched_options *options,
                             const skf_batch *x, skf_batched_report *report) {
  SKF_TRY(skf_call_begin(ctx));
  SKF_TRY(skf_check_size(ctx, "skf_batched_report", report));
  skf_batched_report filled;
  bool wait = true;
  skf_status status;
  do {
    filled = (skf_batched_report){
        .count = count, .first_failed = -1, .check_difference = NAN, .check_backward_error = NAN};
    status = solve(ctx, a, b, options, x, report != NULL, &filled, &wait);
  } while (skf_should_retry(ctx, status));
  filled.status = skf_call_end(ctx, status, wait);
  if (filled.status == SKF_DEVICE_ERROR) filled.complete = 0;
  skf_write_report(&filled, sizeof filled, report);
  return filled.status;
}

skf_status skf_batched_limits(skf_context *ctx, skf_memory memory, skf_dtype dtype, int64_t *rows,
                              int64_t *columns) {
  SKF_TRY(skf_call_begin(ctx));
  if ((unsigned)memory > SKF_PINNED || (unsigned)dtype > SKF_COMPLEX64 || !rows || !columns)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "name a memory and a dtype, and pass both outputs");
  skf_engine *engine;
  ctx->capturable = true;
  skf_status status = skf_choose_engine(ctx, memory == SKF_DEVICE, 0, 0, &engine);
  if (status == SKF_OK) {
    *rows = SKF_BATCH_MOST_ROWS;
    *columns = SKF_RUN(engine, batch_width, dtype);
  }
  return skf_call_end(ctx, status, false);
}
