/* The public call: groups the jobs by their data, and sees each through to its own result. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/arguments.h"
#include "core/matrix.h"
#include "jobs/job.h"

/* A valid job, waiting for its turn. */
typedef struct {
  int64_t index, parts;
  const skf_job_data *data;
  double drawn_rows, flops, bytes;
  bool on_device;
} entry;

typedef struct {
  skf_context *ctx;
  const skf_job *jobs;
  skf_job_result *results;
  int64_t failed, first_failed;
  bool deficient;
  skf_job_result first_failure;
} queue;

/* The caller's structs may be from an older or newer header. */
static const skf_job *job_at(const queue *all, int64_t index) {
  return (const skf_job *)((const char *)all->jobs + index * all->jobs->size);
}

static skf_status read_job(const queue *all, int64_t index, skf_task *task) {
  skf_context *ctx = all->ctx;
  uint64_t size = all->jobs->size;
  uint64_t *copy;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, size, (void **)&copy));
  memcpy(copy, job_at(all, index), size);
  *copy = size;
  return skf_read_job(ctx, (const skf_job *)copy, task);
}

static skf_job_result blank_result(void) {
  return (skf_job_result){.drawn_rows = NAN,
                          .scale = NAN,
                          .residual_norm = NAN,
                          .distortion = {NAN, NAN, NAN},
                          .check_difference = NAN,
                          .check_backward_error = NAN,
                          .device = SKF_DEVICE_CPU};
}

/* A status other than SKF_OK stopped the job, and left its message in the context. */
static void hand_back(queue *all, int64_t index, skf_status status, skf_job_result *result) {
  if (status != SKF_OK) {
    result->status = status;
    snprintf(result->message, sizeof result->message, "%s", all->ctx->message);
  }
  all->deficient |= result->status == SKF_RANK_DEFICIENT;
  if (!skf_has_answer(result->status) && (!all->failed++ || index < all->first_failed)) {
    all->first_failed = index;
    all->first_failure = *result;
  }
  skf_job_result *own = (skf_job_result *)((char *)all->results + index * all->results->size);
  own->size = all->results->size;
  skf_write_report(result, sizeof *result, own);
}

static skf_status describe(const queue *all, int64_t index, entry *waiting) {
  skf_task task;
  skf_engine *engine;
  SKF_TRY(read_job(all, index, &task));
  if (task.on_device) SKF_TRY(skf_choose_engine(all->ctx, true, 0, 0, &engine));
  double drawn_rows = (double)task.job.replicates * (double)task.design.most_rows;
  double width = (double)(task.unknowns + task.targets), parts = (double)skf_parts(task.dtype);
  *waiting = (entry){.index = index,
                     .parts = task.job.parts,
                     .data = task.job.data,
                     .drawn_rows = drawn_rows,
                     .flops = 2 * parts * parts * drawn_rows * width * (double)task.unknowns,
                     .bytes = (double)task.rows * width * (double)skf_entry_bytes(task.dtype),
                     .on_device = task.on_device};
  return SKF_OK;
}

static int compare_numbers(int64_t a, int64_t b) { return (a > b) - (a < b); }

static int compare_views(skf_matrix a, skf_matrix b) {
  if (!a.data && !b.data) return 0;
  a.reserved = b.reserved = 0;
  return memcmp(&a, &b, sizeof a);
}

static int compare_data(const entry *a, const entry *b) {
  int order = compare_numbers(a->parts, b->parts);
  for (int64_t at = 0; !order && a->data != b->data && at < a->parts; at++) {
    order = compare_views(a->data[at].a, b->data[at].a);
    if (!order) order = compare_views(a->data[at].b, b->data[at].b);
    if (!order) order = compare_views(a->data[at].weights, b->data[at].weights);
  }
  return order;
}

static int by_data_then_index(const void *first, const void *second) {
  const entry *a = first, *b = second;
  int order = compare_data(a, b);
  return order ? order : compare_numbers(a->index, b->index);
}

/* Writes the outputs, and finds the residual of the answer just as the caller receives it. */
static skf_status conclude(skf_dataset *data, const skf_task *task, const skf_summary *summary,
                           skf_job_result *result) {
  skf_context *ctx = data->engine->ctx;
  skf_matrix answer = data->exact.x;
  if (task->job.spread == SKF_SPREAD_DRAWS)
    SKF_TRY(skf_scratch_like(ctx, SKF_HOST, answer, &answer));
  SKF_TRY(skf_write_summary(ctx, task, summary, answer));
  result->used = summary->used;
  if (task->job.skip_residual || result->failed) return SKF_OK;
  return skf_find_job_residual(data, answer, &result->residual_norm);
}

static void note_lost_rank(const skf_dataset *data, skf_job_result *result) {
  if (!result->lost_rank || result->failed) return;
  if (result->lost_rank == result->replicates) result->status = SKF_NOT_CONVERGED;
  snprintf(result->message, sizeof result->message,
           "%" PRId64 " of %" PRId64 " replicates fell below the data's rank of %" PRId64
           " and were left out; draw more rows, or by leverage",
           result->lost_rank, result->replicates, data->exact.rank);
}

static skf_status run_job(const queue *all, int64_t index, skf_dataset *data,
                          skf_job_result *result) {
  skf_context *ctx = all->ctx;
  skf_task task;
  skf_sampler sampler;
  skf_summary summary;
  SKF_TRY(read_job(all, index, &task));
  result->rows = task.rows;
  result->cols = task.unknowns;
  result->replicates = task.job.replicates;
  result->scale = task.scale;
  SKF_TRY(skf_open_dataset(data, &task));
  if (task.job.distortion) SKF_TRY(skf_find_dataset_basis(data));
  if (task.job.spread == SKF_SPREAD_DATA) SKF_TRY(skf_find_exact_fit(data, task.job.ridge));
  SKF_TRY(skf_prepare_job_design(data, &task, &sampler));
  SKF_TRY(skf_open_summary(ctx, &task, &summary));
  SKF_TRY(skf_run_replicates(data, &task, &sampler, &summary, result));
  note_lost_rank(data, result);
  return summary.used ? conclude(data, &task, &summary, result) : SKF_OK;
}

/* For `count` jobs on the same data. */
static void run_together(queue *all, const entry *entries, int64_t count) {
  skf_context *ctx = all->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_dataset data = {.top = mark, .lasting = mark};
  double flops = 0;
  bool on_device = false;
  for (const entry *own = entries; own < entries + count; own++) {
    data.drawn_rows += own->drawn_rows;
    flops += own->flops;
    on_device |= own->on_device;
  }
  for (const entry *own = entries; own < entries + count; own++) {
    skf_job_result result = blank_result();
    double start = skf_now();
    skf_status status = SKF_OK;
    if (!data.open) status = skf_choose_engine(ctx, on_device, flops, own->bytes, &data.engine);
    data.reads = 0;
    if (status == SKF_OK) status = run_job(all, own->index, &data, &result);
    result.seconds += skf_now() - start;
    result.reads = data.reads;
    if (data.engine == &ctx->cuda) {
      result.device = SKF_DEVICE_CUDA;
      result.device_index = ctx->options.device_index;
    }
    hand_back(all, own->index, status, &result);
    skf_trim_distributions(&data);
    skf_scratch_rewind(ctx, data.top);
  }
  skf_scratch_rewind(ctx, mark);
}

static skf_status run_all(queue *all, int64_t count) {
  skf_context *ctx = all->ctx;
  entry *entries = NULL;
  int64_t valid = 0;
  skf_status room = skf_scratch(ctx, SKF_HOST, count * sizeof *entries, (void **)&entries);
  for (int64_t index = 0; index < count; index++) {
    skf_mark mark = skf_scratch_mark(ctx);
    skf_status status = room == SKF_OK ? describe(all, index, &entries[valid]) : room;
    skf_job_result result = blank_result();
    if (status == SKF_OK)
      valid++;
    else
      hand_back(all, index, status, &result);
    skf_scratch_rewind(ctx, mark);
  }
  if (valid) qsort(entries, valid, sizeof *entries, by_data_then_index);
  for (int64_t first = 0, end = 0; first < valid; first = end) {
    while (end < valid && compare_data(&entries[first], &entries[end]) == 0) end++;
    run_together(all, entries + first, end - first);
  }
  ctx->message[0] = '\0';
  if (!all->failed) return all->deficient ? SKF_RANK_DEFICIENT : SKF_OK;
  return skf_fail(ctx, all->first_failure.status,
                  "%" PRId64 " of %" PRId64 " jobs failed, first job %" PRId64 ": %s", all->failed,
                  count, all->first_failed, all->first_failure.message);
}

skf_status skf_run_jobs(skf_context *ctx, int64_t count, const skf_job *jobs,
                        skf_job_result *results) {
  SKF_TRY(skf_call_begin(ctx));
  if (count < 0 || count > INT32_MAX)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "there cannot be %" PRId64 " jobs", count);
  if (!count) return SKF_OK;
  if (!jobs || !results) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "jobs or results is NULL");
  SKF_TRY(skf_check_size(ctx, "skf_job", jobs));
  SKF_TRY(skf_check_size(ctx, "skf_job_result", results));
  skf_status status;
  SKF_RETRY(ctx, status, run_all(&(queue){.ctx = ctx, .jobs = jobs, .results = results}, count));
  return skf_call_end(ctx, status, true);
}
