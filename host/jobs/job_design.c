/* Gives a job's groups their scores, computing and summing each set of them once. */
#include "core/matrix.h"
#include "draw/distribution.h"
#include "draw/groups.h"
#include "jobs/job.h"
#include "jobs/scores.h"

static skf_status find_row_scores(skf_dataset *data, skf_scoring scoring, bool with_target,
                                  skf_matrix *scores) {
  static const skf_score_kind kinds[] = {[SKF_SCORING_LEVERAGE] = SKF_SCORES_LEVERAGE,
                                         [SKF_SCORING_APPROXIMATE] = SKF_SCORES_APPROXIMATE,
                                         [SKF_SCORING_NORM] = SKF_SCORES_NORM};
  skf_engine *engine = data->engine;
  skf_matrix *shared = &data->row_scores[scoring][with_target];
  *scores = *shared;
  if (shared->data) return SKF_OK;
  skf_score_request request = {.rows = data->rows, .kind = kinds[scoring]};
  skf_score_outcome outcome;
  if (!with_target) request.rows.b.cols = 0;
  SKF_TRY(skf_scratch_matrix(engine->ctx, engine->ops->memory, data->rows.a.rows, 1, SKF_FLOAT64,
                             scores));
  SKF_TRY(skf_find_scores(engine, &request, *scores, &outcome));
  *shared = *scores;
  data->reads += outcome.reads;
  skf_keep_scratch(data);
  return SKF_OK;
}

/* Adds up the scores of each outcome's rows, unless an outcome is simply a row. */
static skf_status score_outcomes(skf_context *ctx, const skf_group *group, skf_matrix row_scores,
                                 skf_matrix *scores) {
  if (group->block_rows == 1 && group->block_step == 1 && !group->blocks) {
    *scores = skf_row_range(row_scores, group->first_row, group->outcomes);
    return SKF_OK;
  }
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, group->outcomes, 1, SKF_FLOAT64, scores));
  skf_mark mark = skf_scratch_mark(ctx);
  SKF_TRY(skf_on_host(ctx, row_scores, &row_scores));
  for (int64_t outcome = 0; outcome < group->outcomes; outcome++) {
    int64_t block = group->blocks ? group->blocks[outcome] : outcome;
    const double *first = skf_address(row_scores, group->first_row + block * group->block_step, 0);
    double sum = 0;
    for (int64_t row = 0; row < group->block_rows; row++) sum += first[row * group->row_step];
    skf_set(*scores, outcome, 0, sum);
  }
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

static bool same_scores(const skf_shared_distribution *first,
                        const skf_shared_distribution *second) {
  const skf_group *a = &first->group, *b = &second->group;
  if (first->scores.data != second->scores.data || first->scores.dtype != second->scores.dtype ||
      skf_row_step(first->scores) != skf_row_step(second->scores) ||
      first->of_rows != second->of_rows || a->outcomes != b->outcomes)
    return false;
  return !first->of_rows ||
         (a->first_row == b->first_row && a->block_rows == b->block_rows &&
          a->block_step == b->block_step && a->row_step == b->row_step && a->blocks == b->blocks);
}

/* Fills in wanted->distribution. */
static skf_status share_distribution(skf_dataset *data, const char *name, bool may_be_zeros,
                                     skf_shared_distribution *wanted) {
  for (int64_t at = 0; at < data->distribution_count; at++) {
    if (!same_scores(wanted, &data->distributions[at])) continue;
    wanted->distribution = data->distributions[at].distribution;
    return SKF_OK;
  }
  skf_context *ctx = data->engine->ctx;
  skf_matrix scores = wanted->scores;
  if (wanted->of_rows) SKF_TRY(score_outcomes(ctx, &wanted->group, scores, &scores));
  skf_label label = {name, &wanted->group, may_be_zeros};
  SKF_TRY(skf_prepare_vector(data->engine, label, scores, &wanted->distribution));
  if (data->distribution_count == SKF_MOST_SHARED_DISTRIBUTIONS) return SKF_OK;
  data->distributions[data->distribution_count++] = *wanted;
  data->distribution_outcomes += (double)scores.rows;
  data->top = skf_scratch_mark(ctx);
  return SKF_OK;
}

skf_status skf_prepare_job_design(skf_dataset *data, skf_task *task, skf_sampler *sampler) {
  skf_group *groups = (skf_group *)task->design.groups;
  for (int64_t at = 0; at < task->design.count; at++) {
    skf_group *group = &groups[at];
    skf_scoring scoring = skf_group_scoring(task, at);
    skf_shared_distribution wanted = {group->scores, scoring != SKF_SCORING_GIVEN, *group, NULL};
    if (!group->outcomes || (!wanted.of_rows && !group->scores.data)) continue;
    if (wanted.of_rows)
      SKF_TRY(find_row_scores(data, scoring, task->job.score_target != 0, &wanted.scores));
    SKF_TRY(share_distribution(data, skf_group_field(&task->design, at, "scores").text,
                               wanted.of_rows || skf_may_draw_nothing(&task->design, at), &wanted));
    group->scores = (skf_matrix){0};
    group->distribution = wanted.distribution;
    group->allow_zeros |= wanted.of_rows; /* such rows of A are zero */
  }
  return skf_prepare_design(data->engine, &(skf_design){groups, task->design.count}, sampler);
}

void skf_trim_distributions(skf_dataset *data) {
  const double most_for_each_row = 4;
  if (data->distribution_count < SKF_MOST_SHARED_DISTRIBUTIONS &&
      data->distribution_outcomes <= most_for_each_row * (double)data->rows.a.rows)
    return;
  data->distribution_count = 0;
  data->distribution_outcomes = 0;
  data->top = data->lasting;
}
