/* Sends a job's replicates through the batch kernels, a chunk at a time, and sorts the answers. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/matrix.h"
#include "jobs/job.h"
#include "jobs/plan_spectrum.h"
#include "lstsq/batched.h"

typedef struct {
  skf_context *ctx;
  skf_dataset *data;
  const skf_task *task;
  const skf_sampler *sampler;
  skf_sampler on_cpu; /* for the check */
  skf_summary *summary;
  skf_job_result *result;

  /* The current chunk. Its answers are in host memory. */
  int64_t first;
  skf_batch_job batch, solved; /* as drawn, and in the form that the solver is given */
  skf_matrix x;                /* a row for each replicate */
  int32_t *statuses, *ranks;
} series;

/* A replicate that is too long for the batch kernels is solved alone. If it has a good share of the
 * rows, the CPU reads them all in order faster than it gathers those drawn. */
static bool merges_draws(const series *run) {
  int64_t drawn = run->sampler->most_rows;
  return run->data->engine == &run->ctx->cpu && drawn > SKF_BATCH_MOST_ROWS &&
         drawn >= run->task->rows / 4;
}

static int64_t replicates_at_once(const series *run) {
  /* On the CPU, lists that stay in the cache, if that leaves enough replicates for every thread. */
  const double cached_bytes = 4 << 20, enough_replicates = 512;
  const skf_task *task = run->task;
  double copies = 1 + (run->data->rows.a.memory != run->data->engine->ops->memory);
  if (task->job.check) copies += 2;
  if (merges_draws(run)) copies += 3;
  double list_bytes = 16 * (double)(run->sampler->most_rows + run->sampler->count + 2);
  double bytes = copies * list_bytes + 24 * (double)run->summary->values;
  double most = (double)run->ctx->tuning.budget / 2 / bytes;
  if (run->data->engine == &run->ctx->cpu)
    most = fmin(most, fmax(cached_bytes / bytes, enough_replicates));
  return skf_max((int64_t)most, 1);
}

/* Replaces one array of the lists, if it is present, by a copy in another memory. */
static skf_status move_array(skf_context *ctx, skf_memory from, skf_memory to, int64_t bytes,
                             const void **array) {
  const void *old = *array;
  if (!old || from == to) return SKF_OK;
  SKF_TRY(skf_scratch(ctx, to, bytes, (void **)array));
  return skf_copy_bytes(ctx, old, from, (void *)*array, to, bytes);
}

static int64_t weight_bytes(const series *run, const skf_row_lists *lists) {
  return lists->total * skf_entry_bytes(skf_real_dtype(run->task->dtype));
}

static skf_status move_lists(const series *run, int64_t count, skf_memory from, skf_memory to,
                             skf_row_lists *lists) {
  const int64_t word = sizeof(int64_t);
  SKF_TRY(move_array(run->ctx, from, to, lists->total * word, (const void **)&lists->indices));
  SKF_TRY(move_array(run->ctx, from, to, (count + 1) * word, (const void **)&lists->starts));
  return move_array(run->ctx, from, to, weight_bytes(run, lists), &lists->weights);
}

static skf_status repeat_draws(const series *run) {
  const skf_task *task = run->task;
  int64_t count = run->batch.count;
  skf_mark mark = skf_scratch_mark(run->ctx);
  skf_row_lists drawn = run->batch.lists, again;
  SKF_TRY(move_lists(run, count, run->batch.a.memory, SKF_HOST, &drawn));
  SKF_TRY(skf_draw_lists(&run->on_cpu, task->job.seed, run->first, count, task->dtype, &again));
  if (drawn.total != again.total ||
      memcmp(drawn.indices, again.indices, drawn.total * sizeof(int64_t)) != 0 ||
      memcmp(drawn.weights, again.weights, weight_bytes(run, &drawn)) != 0 ||
      (drawn.starts && memcmp(drawn.starts, again.starts, (count + 1) * sizeof(int64_t)) != 0))
    return skf_fail(run->ctx, SKF_CHECK_FAILED,
                    "the check failed: the CPU draws other rows or weights for replicates %" PRId64
                    " to %" PRId64,
                    run->first, run->first + count - 1);
  skf_scratch_rewind(run->ctx, mark);
  return SKF_OK;
}

/* Draws the chunk, and gives it room for its answers beside the rows. */
static skf_status draw_chunk(series *run, int64_t count) {
  const skf_task *task = run->task;
  const skf_rows *rows = &run->data->by_rows;
  skf_engine *engine = run->data->engine;
  skf_memory memory = rows->a.memory;
  skf_batch_job *batch = &run->batch;
  *batch = (skf_batch_job){.count = count,
                           .most_rows = SKF_BATCH_MOST_ROWS,
                           .most_width = SKF_RUN(engine, batch_width, task->dtype),
                           .a = skf_batch_strided(rows->a, 0),
                           .b = skf_batch_strided(rows->b, 0),
                           .listed = true,
                           .ridge = task->job.ridge};
  if (rows->weights.data) batch->weights = skf_batch_strided(rows->weights, 0);
  SKF_TRY(
      skf_draw_lists(run->sampler, task->job.seed, run->first, count, task->dtype, &batch->lists));
  SKF_TRY(move_lists(run, count, engine->ops->memory, memory, &batch->lists));
  skf_matrix x = skf_view(NULL, count, task->unknowns * task->targets, SKF_ROW_MAJOR, task->dtype);
  SKF_TRY(skf_scratch_like(run->ctx, memory, x, &run->x));
  batch->x = skf_batch_array(run->x.data, count, task->unknowns, task->targets, SKF_ROW_MAJOR,
                             task->dtype);
  batch->x.memory = memory;
  SKF_TRY(skf_scratch(run->ctx, memory, 2 * count * sizeof(int32_t), (void **)&batch->statuses));
  batch->ranks = batch->statuses + count;
  if (!task->job.check) return SKF_OK;
  SKF_TRY(skf_scratch(run->ctx, memory, count * sizeof(int32_t), (void **)&batch->minimum_norms));
  return skf_scratch(run->ctx, memory, count * sizeof(double), (void **)&batch->conditions);
}

/* Replaces the lists by a weight for every row of each replicate. */
static skf_status merge_draws(series *run) {
  const skf_batch_job *batch = &run->batch;
  int64_t rows = run->task->rows;
  skf_dtype real = skf_real_dtype(run->task->dtype);
  skf_matrix sums, merged;
  SKF_TRY(skf_scratch_matrix(run->ctx, SKF_HOST, rows, batch->count, SKF_FLOAT64, &sums));
  merged = sums;
  if (real != sums.dtype)
    SKF_TRY(skf_scratch_matrix(run->ctx, SKF_HOST, rows, batch->count, real, &merged));
#pragma omp parallel for
  for (int64_t index = 0; index < batch->count; index++) {
    skf_member member;
    skf_find_member(batch, index, &member);
    double *own = memset(skf_address(sums, 0, index), 0, rows * sizeof *own);
    for (int64_t at = 0; at < member.rows; at++)
      own[skf_source_row(&member, at)] += skf_member_weight(&member, at, real);
    for (int64_t row = 0; real != sums.dtype && row < rows; row++)
      skf_set(merged, row, index, own[row]);
  }
  run->solved.listed = false;
  run->solved.lists = (skf_row_lists){0};
  run->solved.weights = skf_batch_columns(merged);
  return SKF_OK;
}

/* Always on the rows as they were drawn. */
static skf_status check_chunk(const series *run) {
  skf_job_result *result = run->result;
  skf_batched_report report = {.check_difference = result->check_difference,
                               .check_backward_error = result->check_backward_error};
  double start = skf_now();
  SKF_TRY(repeat_draws(run));
  SKF_TRY(skf_check_members(run->ctx, &run->batch, run->statuses, &report));
  result->check_difference = report.check_difference;
  result->check_backward_error = report.check_backward_error;
  result->seconds -= skf_now() - start;
  return SKF_OK;
}

static skf_status solve_chunk(series *run) {
  const skf_job *job = &run->task->job;
  int64_t count = run->batch.count;
  skf_batched_report unused = {0};
  run->solved = run->batch;
  if (merges_draws(run)) SKF_TRY(merge_draws(run));
  SKF_TRY(skf_solve_section(run->data->engine, run->solved, false, &unused));
  run->statuses = run->batch.statuses;
  SKF_TRY(move_array(run->ctx, run->batch.a.memory, SKF_HOST, 2 * count * (int64_t)sizeof(int32_t),
                     (const void **)&run->statuses));
  run->ranks = run->statuses + count;
  if (job->check) SKF_TRY(check_chunk(run));
  skf_matrix solved = run->x, each = skf_row_range(job->each, run->first, count);
  SKF_TRY(skf_on_host(run->ctx, solved, &run->x));
  if (!each.data) return SKF_OK;
  if (each.layout != SKF_ROW_MAJOR) return skf_store(run->ctx, run->x, each);
  return skf_copy(run->ctx, each.memory == SKF_HOST ? run->x : solved, each);
}

static skf_status measure_draw(const series *run, int64_t index) {
  skf_context *ctx = run->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_located located;
  skf_rows rows;
  skf_distortion own, *all = &run->result->distortion;
  SKF_TRY(skf_locate_member(ctx, &run->batch, index, &located));
  SKF_TRY(
      skf_gather_rows(ctx, &located.job, &located.member, 0, located.member.rows, SKF_HOST, &rows));
  SKF_TRY(skf_measure_rows(&ctx->cpu, rows, NULL, run->data->basis, &own));
  *all = (skf_distortion){fmin(all->smallest, own.smallest), fmax(all->largest, own.largest),
                          fmax(all->distortion, own.distortion)};
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

static skf_status note_first_failure(const series *run, int64_t index) {
  skf_job_result *result = run->result;
  skf_fault fault;
  result->status = run->statuses[index];
  SKF_TRY(skf_describe_failure(run->data->engine, &run->solved, index, result->status, &fault));
  snprintf(result->message, sizeof result->message, "replicate %" PRId64 " failed: %s",
           run->first + index, fault.text);
  return SKF_OK;
}

/* Turns the status of an answer into SKF_RANK_DEFICIENT if it lost rank, and otherwise SKF_OK. A
 * ridge determines x however few the rows. */
static skf_status judge_rank(const series *run, int64_t index) {
  double ridge = run->task->job.ridge;
  int32_t *status = &run->statuses[index];
  if (ridge > 0 && !run->ranks[index]) *status = SKF_OK; /* an empty draw, whose x is 0 */
  if (*status == SKF_OK && (ridge > 0 || run->ranks[index] == run->task->unknowns)) return SKF_OK;
  SKF_TRY(skf_find_exact_fit(run->data, ridge));
  *status = run->ranks[index] < run->data->exact.rank ? SKF_RANK_DEFICIENT : SKF_OK;
  if (run->data->exact.deficient && run->result->status == SKF_OK)
    run->result->status = SKF_RANK_DEFICIENT;
  return SKF_OK;
}

static skf_status sort_replicate(const series *run, int64_t index) {
  skf_job_result *result = run->result;
  if (!skf_has_answer(run->statuses[index]))
    return result->failed++ ? SKF_OK : note_first_failure(run, index);
  if (run->task->job.distortion) SKF_TRY(measure_draw(run, index));
  SKF_TRY(judge_rank(run, index));
  if (run->statuses[index] == SKF_RANK_DEFICIENT) {
    result->lost_rank++;
    return SKF_OK;
  }
  if (!run->summary->used || run->ranks[index] < result->rank) result->rank = run->ranks[index];
  skf_add_to_summary(run->summary, skf_address(run->x, index, 0), run->task->dtype);
  return SKF_OK;
}

skf_status skf_run_replicates(skf_dataset *data, const skf_task *task, const skf_sampler *sampler,
                              skf_summary *summary, skf_job_result *result) {
  skf_context *ctx = data->engine->ctx;
  const skf_job *job = &task->job;
  series run = {.ctx = ctx,
                .data = data,
                .task = task,
                .sampler = sampler,
                .summary = summary,
                .result = result};
  if (job->check)
    SKF_TRY(skf_prepare_on_host(ctx, &(skf_design){sampler->groups, sampler->count}, &run.on_cpu));
  double drawn_rows = 0;
  for (int64_t most = replicates_at_once(&run); run.first < job->replicates; run.first += most) {
    skf_mark mark = skf_scratch_mark(ctx);
    int64_t count = skf_min(most, job->replicates - run.first);
    SKF_TRY(draw_chunk(&run, count));
    SKF_TRY(solve_chunk(&run));
    for (int64_t index = 0; index < count; index++) SKF_TRY(sort_replicate(&run, index));
    if (job->statuses) memcpy(job->statuses + run.first, run.statuses, count * sizeof(int32_t));
    drawn_rows += (double)run.batch.lists.total;
    skf_scratch_rewind(ctx, mark);
  }
  result->drawn_rows = drawn_rows / (double)job->replicates;
  return SKF_OK;
}
