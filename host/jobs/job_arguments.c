/* Checks on a job that read none of its data. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/arguments.h"
#include "draw/groups.h"
#include "jobs/job.h"

enum { MOST_PARTS = 1 << 16 };

static skf_status read_numbers(skf_context *ctx, skf_job *job) {
  if (!job->parts) job->parts = 1;
  if (!job->replicates) job->replicates = 1;
  if (job->confidence == 0) job->confidence = 0.95;
  if (!job->data) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "data is NULL");
  if (job->parts < 1 || job->parts > MOST_PARTS)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "parts is %" PRId64 ", but must be from 1 to %d",
                    job->parts, MOST_PARTS);
  if (job->replicates < 1 || job->replicates > INT64_C(1) << 32)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "replicates is %" PRId64 ", but must be from 1 to 2^32", job->replicates);
  if (!(job->ridge >= 0) || isinf(job->ridge))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "ridge is %g, but must be finite and not negative",
                    job->ridge);
  if (!(job->confidence > 0 && job->confidence < 1))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "confidence is %g, but must be between 0 and 1",
                    job->confidence);
  if ((unsigned)job->spread > SKF_SPREAD_DATA)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%d is not an skf_spread", (int)job->spread);
  return SKF_OK;
}

static skf_status read_shaped(skf_context *ctx, skf_task *task, const char *name, skf_matrix given,
                              skf_matrix shape, skf_matrix *view) {
  SKF_TRY(skf_read_view(ctx, name, &given, view));
  SKF_TRY(skf_check_shape(ctx, name, *view, shape.rows, shape.cols, shape.dtype));
  task->on_device |= view->memory == SKF_DEVICE;
  return skf_check_reachable(ctx, name, *view);
}

static skf_matrix shape_of(int64_t rows, int64_t cols, skf_dtype dtype) {
  return (skf_matrix){.rows = rows, .cols = cols, .dtype = dtype};
}

static skf_status read_part(skf_context *ctx, skf_task *task, int64_t at) {
  const skf_job_data *given = &task->job.data[at];
  skf_rows *part = &task->parts[at];
  int64_t rows = given->a.rows;
  const struct {
    const char *name;
    skf_matrix given, shape, *view;
  } views[] = {
      {"A", given->a, shape_of(rows, task->unknowns, task->dtype), &part->a},
      {"B", given->b, shape_of(rows, task->targets, task->dtype), &part->b},
      {"weights", given->weights, shape_of(rows, 1, skf_real_dtype(task->dtype)), &part->weights}};
  *part = (skf_rows){.first_row = task->rows};
  for (int i = 0; i < (given->weights.data ? 3 : 2); i++) {
    char name[48];
    if (task->job.parts == 1)
      snprintf(name, sizeof name, "%s", views[i].name);
    else
      snprintf(name, sizeof name, "%s of part %d", views[i].name, (int)at);
    SKF_TRY(read_shaped(ctx, task, name, views[i].given, views[i].shape, views[i].view));
    if (!rows || !views[i].shape.cols)
      return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is empty", name);
  }
  if (__builtin_add_overflow(task->rows, rows, &task->rows))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the parts are larger than any memory");
  return SKF_OK;
}

static skf_status read_data(skf_context *ctx, skf_task *task) {
  task->unknowns = task->job.data->a.cols;
  task->targets = task->job.data->b.cols;
  task->dtype = task->job.data->a.dtype;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, task->job.parts * sizeof *task->parts, (void **)&task->parts));
  for (int64_t at = 0; at < task->job.parts; at++) SKF_TRY(read_part(ctx, task, at));
  if ((double)task->unknowns * (double)task->targets <= 0x1p40) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "X is larger than any memory");
}

static skf_status refuse_group(skf_context *ctx, const skf_task *task, int64_t at,
                               const char *field, const char *reason) {
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s %s",
                  skf_group_field(&task->design, at, field).text, reason);
}

static bool has_scores(const skf_group *group) { return group->scores.data || group->distribution; }

static skf_status read_design(skf_context *ctx, skf_task *task) {
  SKF_TRY(skf_read_design(ctx, &task->job.design, &task->design));
  task->design.engine = &ctx->cpu; /* only for messages */
  task->on_device |= skf_design_on_device(&task->job.design);
  SKF_TRY(skf_check_rows_exist(&task->design, "A", task->rows));
  if (!task->design.most_rows)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the design draws no rows");
  for (int64_t at = 0; at < task->design.count; at++) {
    skf_scoring scoring = skf_group_scoring(task, at);
    if ((unsigned)scoring > SKF_SCORING_NORM)
      return refuse_group(ctx, task, at, "scoring", "is not an skf_scoring");
    if (scoring != SKF_SCORING_GIVEN && has_scores(&task->design.groups[at]))
      return refuse_group(ctx, task, at, "scores", "are given, but are also to be computed");
  }
  return SKF_OK;
}

/* Whether the group's outcomes share out the rows from `first` on, with unit mass. */
static bool tiles_rows(const skf_group *group, int64_t first) {
  bool consecutive = group->block_step == group->block_rows && group->row_step == 1;
  bool stacked = group->block_step == 1 && group->row_step == group->outcomes;
  return group->first_row == first && (consecutive || stacked) && !group->blocks &&
         group->mass == 1 && !group->measure.data;
}

/* An outcome's total weight has mean 1, and variance 1 / q with replacement or (1 - q) / q with
 * coins. The bootstrap needs variance 1. */
static skf_status find_scale(skf_context *ctx, skf_task *task) {
  int64_t covered = 0;
  for (int64_t at = 0; at < task->design.count; at++) {
    const skf_group *group = &task->design.groups[at];
    bool coins = group->rule == SKF_RULE_BERNOULLI;
    if (has_scores(group) || skf_group_scoring(task, at) != SKF_SCORING_GIVEN)
      return refuse_group(ctx, task, at, "scores", "must be uniform for the spread of the data");
    if (!tiles_rows(group, covered))
      return refuse_group(ctx, task, at, "outcomes",
                          "must cover each row once, in order, for the spread of the data");
    if (group->rule == SKF_RULE_EVERY || !group->count ||
        (coins && group->count == group->outcomes))
      return refuse_group(ctx, task, at, "count",
                          "leaves nothing to chance, so it cannot show the spread of the data");
    double scale = sqrt((double)group->count / (double)(group->outcomes - coins * group->count));
    if (at && fabs(scale - task->scale) > 1e-12 * scale)
      return refuse_group(ctx, task, at, "count",
                          "must be the same share of its outcomes as in the groups before, for the "
                          "spread of the data");
    task->scale = scale;
    covered += group->outcomes * group->block_rows;
  }
  if (covered == task->rows) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                  "the design covers %" PRId64 " of the %" PRId64
                  " rows, but the spread of the data needs them all",
                  covered, task->rows);
}

static bool overlaps_inputs(const skf_task *task, skf_matrix output) {
  bool overlaps = false;
  for (const skf_rows *part = task->parts; part < task->parts + task->job.parts; part++)
    overlaps |= skf_views_overlap(output, part->a) || skf_views_overlap(output, part->b) ||
                skf_views_overlap(output, part->weights);
  for (int64_t at = 0; at < task->design.count; at++)
    overlaps |= skf_views_overlap(output, task->design.groups[at].scores) ||
                skf_views_overlap(output, task->design.groups[at].measure);
  return overlaps;
}

static skf_status read_outputs(skf_context *ctx, skf_task *task) {
  skf_job *job = &task->job;
  skf_matrix x = shape_of(task->unknowns, task->targets, task->dtype);
  skf_matrix statuses = skf_view(job->statuses, job->replicates, 1, SKF_COLUMN_MAJOR, SKF_FLOAT32);
  const struct {
    const char *name;
    skf_matrix shape, *view;
  } outputs[] = {{"x", x, &job->x},
                 {"mean", x, &job->mean},
                 {"deviations", x, &job->deviations},
                 {"lower", x, &job->lower},
                 {"upper", x, &job->upper},
                 {"each", shape_of(job->replicates, x.rows * x.cols, x.dtype), &job->each},
                 {"statuses", statuses, &statuses}};
  for (size_t i = 0; i < sizeof outputs / sizeof *outputs; i++) {
    skf_matrix *view = outputs[i].view;
    if (!view->data) continue;
    SKF_TRY(read_shaped(ctx, task, outputs[i].name, *view, outputs[i].shape, view));
    if (overlaps_inputs(task, *view))
      return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s overlaps an input", outputs[i].name);
    for (size_t other = 0; other < i; other++)
      if (skf_views_overlap(*view, *outputs[other].view))
        return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s overlaps %s", outputs[i].name,
                        outputs[other].name);
  }
  return SKF_OK;
}

skf_status skf_read_job(skf_context *ctx, const skf_job *given, skf_task *task) {
  *task = (skf_task){.scale = 1};
  SKF_TRY(skf_read_options(ctx, "skf_job", given, &task->job, sizeof task->job));
  SKF_TRY(read_numbers(ctx, &task->job));
  SKF_TRY(read_data(ctx, task));
  SKF_TRY(read_design(ctx, task));
  if (task->job.spread == SKF_SPREAD_DATA) SKF_TRY(find_scale(ctx, task));
  return read_outputs(ctx, task);
}
