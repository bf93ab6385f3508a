/* The parts of skf_run_jobs. All of them run inside an open call. */
#ifndef SKF_JOBS_JOB_H
#define SKF_JOBS_JOB_H

#include <sketchfit/jobs.h>

#include "draw/draw.h"

/* ---- job_arguments.c */

/* A job that has passed every check that reads no data. */
typedef struct {
  skf_job job;        /* with the defaults filled in, and its outputs in the library's form */
  skf_rows *parts;    /* job.parts of them; first_row is where each starts in the stack */
  skf_sampler design; /* as skf_read_design leaves it */
  int64_t rows, unknowns, targets;
  skf_dtype dtype;
  double scale;   /* see skf_spread */
  bool on_device; /* whether it names any device memory */
} skf_task;

/* The task's arrays lie in scratch. */
skf_status skf_read_job(skf_context *ctx, const skf_job *given, skf_task *task);

static inline skf_scoring skf_group_scoring(const skf_task *task, int64_t group) {
  bool random = task->design.groups[group].rule != SKF_RULE_EVERY;
  return random && task->job.scoring ? task->job.scoring[group] : SKF_SCORING_GIVEN;
}

/* ---- job_data.c and job_whole.c */

enum { SKF_MOST_SHARED_DISTRIBUTIONS = 256 };

/* Scores that have been summed: those of each outcome, or with `of_rows`, of each row. */
typedef struct {
  skf_matrix scores;
  bool of_rows;
  skf_group group;
  const skf_distribution *distribution;
} skf_shared_distribution;

/* What the jobs on one set of data share. It lies in scratch, among what those jobs left there. */
typedef struct {
  skf_engine *engine;
  double drawn_rows; /* by all of them together, at most */
  int reads;         /* of all of A, so far */
  /* Rewinding to `top` keeps everything below, and to `lasting` all but the distributions. */
  skf_mark top, lasting;

  bool open;
  skf_rows rows;    /* all in the engine's memory, or if they do not fit, all in the host's */
  skf_rows by_rows; /* the same values, perhaps in a layout that is quicker to draw from */
  skf_matrix basis; /* as skf_norm_basis; NULL data until it is needed */
  skf_matrix row_scores[SKF_SCORING_NORM + 1][2]; /* by scoring and score_target; likewise */

  struct {
    bool known, deficient;
    double ridge;
    int64_t rank;
    skf_matrix x; /* on the host, in A's dtype */
  } exact;

  int64_t distribution_count;
  double distribution_outcomes;
  skf_shared_distribution *distributions;
} skf_dataset;

/* Makes all scratch taken so far outlast the current job. */
static inline void skf_keep_scratch(skf_dataset *data) {
  data->top = data->lasting = skf_scratch_mark(data->engine->ctx);
}

/* Brings the task's rows to the engine, unless an earlier job has. */
skf_status skf_open_dataset(skf_dataset *data, const skf_task *task);

/* Each fills in its part of the dataset, unless an earlier job has. The first keeps no scratch. */
skf_status skf_find_exact_fit(skf_dataset *data, double ridge);
skf_status skf_find_dataset_basis(skf_dataset *data);

/* The root of the sum of w |r|^2 for an x on the host, or a failure that names a bad entry. */
skf_status skf_find_job_residual(skf_dataset *data, skf_matrix x, double *norm);

/* ---- job_design.c */

/* Gives the task's groups their scores, shared where an earlier job had the same. */
skf_status skf_prepare_job_design(skf_dataset *data, skf_task *task, skf_sampler *sampler);

/* Between jobs: lets go of the shared distributions once they take too much room. */
void skf_trim_distributions(skf_dataset *data);

/* ---- job_summary.c */

/* Running sums over the replicates that are used, for each real number in X, row after row. */
typedef struct {
  int64_t values, used, capacity;
  double *origin;              /* the first replicate */
  long double *sums, *squares; /* of differences from it; wide, so that they cannot overflow */
  double *kept;                /* [value * capacity + replicate]; NULL without intervals */
} skf_summary;

skf_status skf_open_summary(skf_context *ctx, const skf_task *task, skf_summary *summary);

/* `x` is one replicate's, in host memory and in row-major order. */
void skf_add_to_summary(skf_summary *summary, const void *x, skf_dtype dtype);

/* Writes the job's outputs from at least one replicate. `answer` is on the host. It holds the exact
 * fit for SKF_SPREAD_DATA, and otherwise receives the mean. */
skf_status skf_write_summary(skf_context *ctx, const skf_task *task, const skf_summary *summary,
                             skf_matrix answer);

/* ---- job_replicates.c */

/* Draws and solves every replicate, and counts them in the result. Those that fail do not stop it:
 * the first leaves its status and a message in the result. */
skf_status skf_run_replicates(skf_dataset *data, const skf_task *task, const skf_sampler *sampler,
                              skf_summary *summary, skf_job_result *result);

#endif
