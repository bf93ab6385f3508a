/* sketchfit run */
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "report.h"
#include "run/order.h"

typedef struct {
  job_file file;
  store data;
  size_t count;
  buffer orders, jobs, results;
} session;

static order *orders_of(const session *run) { return (order *)run->orders.data; }

static void fail_order(order *own, const failure *why) {
  own->blameless = why->exit_status != EXIT_BAD_INPUT;
  own->result.status = SKF_INVALID_ARGUMENT;
  snprintf(own->result.message, sizeof own->result.message, "%.*s",
           (int)sizeof own->result.message - 1, why->message);
}

/* Adds a file, which need not exist yet, to a set. False if it was there, however it was spelt. */
static bool claim(json_t *taken, const char *path) {
  char copy[PATH_MAX], folder[PATH_MAX], key[2 * PATH_MAX];
  const char *slash = strrchr(path, '/');
  snprintf(copy, sizeof copy, "%s", path);
  snprintf(key, sizeof key, "%s/%s", realpath(dirname(copy), folder) ? folder : path,
           slash ? slash + 1 : path);
  if (json_object_get(taken, key)) return false;
  json_object_set_nocheck(taken, key, json_true());
  return true;
}

/* No job's output may replace data, or another's output. */
static bool check_outputs(const session *run, failure *why) {
  json_t *taken = json_object();
  bool sound = true;
  for (size_t index = 0; sound && index < run->count; index++) {
    const char *path = orders_of(run)[index].each_path;
    if (!path) continue;
    if (store_holds(&run->data, path) || !claim(taken, path))
      sound = REFUSE(why, "jobs[%zu].each would replace %s, which the jobs also use", index, path);
  }
  json_decref(taken);
  return sound;
}

/* Runs the orders that could be prepared. */
static bool run_orders(skf_context *ctx, session *run, failure *why) {
  TRY(buffer_zeros(&run->jobs, (double)run->count * sizeof(skf_job), why));
  TRY(buffer_zeros(&run->results, (double)run->count * sizeof(skf_job_result), why));
  skf_job *jobs = (skf_job *)run->jobs.data;
  skf_job_result *results = (skf_job_result *)run->results.data;
  order *orders = orders_of(run);
  int64_t ready = 0;
  for (size_t index = 0; index < run->count; index++)
    if (orders[index].result.status == SKF_OK) jobs[ready++] = orders[index].job;
  results->size = sizeof *results;
  skf_status status = skf_run_jobs(ctx, ready, jobs, results);
  bool explained = skf_has_answer(status);
  for (size_t index = 0; index < run->count; index++) {
    if (orders[index].result.status != SKF_OK) continue;
    orders[index].result = *results++;
    explained |= orders[index].result.status == status;
  }
  return explained || accept_status(ctx, status, why);
}

/* Replicates that were left out become NaN, so that nothing averages them in later. */
static bool write_each(order *own, failure *why) {
  const skf_job *job = &own->job;
  bool single = fits_single_precision(own->each.element);
  int64_t numbers = job->each.cols * (own->each.element.kind == 'c' ? 2 : 1);
  for (int64_t replicate = 0; replicate < job->replicates; replicate++) {
    if (job->statuses[replicate] == SKF_OK) continue;
    for (int64_t at = replicate * numbers; at < (replicate + 1) * numbers; at++)
      if (single)
        ((float *)job->each.data)[at] = NAN;
      else
        ((double *)job->each.data)[at] = NAN;
  }
  return write_array(own->each_path, &own->each, why);
}

static bool run_file(skf_context *ctx, const settings *s, session *run, failure *why) {
  TRY(read_job_file(s->operands[0], &run->file, why));
  TRY(buffer_zeros(&run->orders, (double)json_array_size(run->file.jobs) * sizeof(order), why));
  run->count = json_array_size(run->file.jobs);
  order *orders = orders_of(run);
  for (size_t index = 0; index < run->count; index++) {
    failure own = {0};
    if (!prepare_order(ctx, s, &run->file, index, &run->data, &orders[index], &own))
      fail_order(&orders[index], &own);
  }
  TRY(check_outputs(run, why) && run_orders(ctx, run, why));

  size_t failed = 0, first = 0;
  for (size_t index = 0; index < run->count; index++) {
    order *own = &orders[index];
    failure unwritten = {0};
    if (own->each_path && skf_has_answer(own->result.status) && !write_each(own, &unwritten))
      fail_order(own, &unwritten);
    if (!skf_has_answer(own->result.status) && !failed++) first = index;
    if (skf_has_answer(own->result.status) && own->result.lost_rank)
      print_message("jobs[%zu]: %s", index, own->result.message);
  }
  TRY(print_orders(s, orders, run->count, why));
  return !failed || FAIL(why, "%zu of %zu jobs failed, first jobs[%zu]: %s", failed, run->count,
                         first, orders[first].result.message);
}

static bool run_jobs(skf_context *ctx, const settings *s, failure *why) {
  session run = {.data = {.job_path = s->operands[0], .options = &s->table}};
  bool succeeded = run_file(ctx, s, &run, why);
  for (size_t index = 0; index < run.count; index++) order_free(&orders_of(&run)[index]);
  buffer_free(&run.orders);
  buffer_free(&run.jobs);
  buffer_free(&run.results);
  store_free(&run.data);
  json_decref(run.file.root);
  return succeeded;
}

const command run_jobs_command = {
    .id = COMMAND_RUN,
    .name = "run",
    .usage = "run JOBS.json [OPTIONS]",
    .summary = "Run jobs that draw rows, solve each draw and report the spread of x",
    .details =
        "A job file, whose paths start from its own folder:\n"
        "  {\"version\": 1,\n"
        "   \"defaults\": {\"a\": \"A.npy\", \"b\": \"b.npy\", \"replicates\": 1000},\n"
        "   \"jobs\": [{\"count\": 512, \"scores\": \"leverage\"}, {\"scheme\": \"bootstrap\"}]}\n"
        "\n"
        "Keys of a job:\n"
        "  a, b, weights, ridge   the problem\n"
        "  scheme                 iid (default), bernoulli, every, bootstrap or subsample\n"
        "  count                  how many rows to draw\n"
        "  scores                 uniform (default), norm, leverage, approximate or a file\n"
        "  score_target           true: the scores of [A b]\n"
        "  allow_zeros            true: accept scores of 0 in a file\n"
        "  fixed                  always take this many first rows, as part of the count\n"
        "  levels                 [[ROWS, DRAWS], ...]\n"
        "  block_rows             draw blocks of this many rows\n"
        "  groups                 [{\"a\": ..., \"b\": ..., \"count\": ...}, ...]: several files\n"
        "  seed, replicates, confidence, name\n"
        "  residual, distortion   whether to find them (default: true, false)\n"
        "  each                   a file for every replicate's x\n"
        "\n"
        "Example:\n"
        "  sketchfit run jobs.json --check --json\n",
    .operand_count = 1,
    .run = run_jobs};
