/* Jobs: draw rows by a design, solve each draw, and sum up the answers. */
#ifndef SKETCHFIT_JOBS_H
#define SKETCHFIT_JOBS_H

#include <sketchfit/plan.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Rows of a problem. A and B share a dtype; each view has its own layout and memory. */
typedef struct {
  skf_matrix a, b;
  skf_matrix weights; /* rows x 1, real, in A's precision and not negative; NULL data: ones */
} skf_job_data;

/* Where a group's scores come from. Computed ones are those of skf_scores for all of the job's
 * weighted rows together, added up over each outcome's rows. They do not depend on the seed. A
 * group whose computed scores are all 0 has only rows of zeros, and is left out. */
typedef enum {
  SKF_SCORING_GIVEN = 0, /* the group's own, or uniform if it has none */
  SKF_SCORING_LEVERAGE = 1,
  SKF_SCORING_APPROXIMATE = 2,
  SKF_SCORING_NORM = 3
} skf_scoring;

/* What a job's deviations and intervals describe. */
typedef enum {
  /* The chance in drawing: how one replicate's x varies, the data being fixed. The job's answer is
   * the mean of the replicates. */
  SKF_SPREAD_DRAWS = 0,
  /* The chance in the data: how the exact fit would vary if the outcomes were sampled afresh. The
   * job's answer is that fit, and the replicates are scaled about it. With q = count / outcomes,
   * the scale is sqrt(q) for SKF_RULE_IID (the bootstrap) and sqrt(q / (1 - q)) for
   * SKF_RULE_BERNOULLI (subsampling). The groups must be uniform, have one scale, and cover each
   * row once, in order. */
  SKF_SPREAD_DATA = 1
} skf_spread;

/* Zero means default, except in `data` and `design`. X is n x k, for n columns of A and k of B. */
typedef struct {
  uint64_t size; /* sizeof(skf_job) */
  /* `parts` of them (default 1), with equal dtypes and columns. The design numbers their rows as if
   * they were stacked, and several parts are indeed copied to one matrix. */
  const skf_job_data *data;
  int64_t parts;
  double ridge; /* adds ridge |x|^2 */

  skf_design design;
  const skf_scoring *scoring; /* one for each group; NULL: all SKF_SCORING_GIVEN */
  uint64_t seed;              /* replicate r is the one that skf_draw gives for this seed */
  int64_t replicates;         /* default 1; at most 2^32 */
  double confidence;          /* the share of replicates inside each interval; default 0.95 */
  skf_spread spread;
  int32_t score_target;  /* nonzero: computed scores are those of [A B] */
  int32_t skip_residual; /* nonzero: save the read of all rows that finds the residual */
  int32_t distortion;    /* nonzero: measure each draw against the whole problem */
  int32_t check;         /* nonzero: draw again on the CPU, solve by LAPACK, and compare */
  int32_t reserved;      /* 0 */

  /* Outputs in A's dtype and any memory. Each is optional: leave its data NULL. The first five are
   * in X's shape, and rest on the replicates that were used. In complex data they treat real and
   * imaginary parts separately. */
  skf_matrix x;            /* the job's answer */
  skf_matrix mean;         /* of the replicates, never scaled */
  skf_matrix deviations;   /* standard deviations; NaN from a single replicate */
  skf_matrix lower, upper; /* percentiles; NaN from a single replicate */
  skf_matrix each;         /* replicates x (n k): row r is replicate r's X, row after row */
  /* In host memory, one for each replicate: SKF_OK if it was used, SKF_RANK_DEFICIENT if it lost
   * rank, and otherwise why it failed. */
  int32_t *statuses;
} skf_job;

typedef struct {
  uint64_t size;      /* sizeof(skf_job_result) */
  int64_t rows, cols; /* of A, all parts together */
  int64_t rank;       /* of the replicates that were used */
  /* used + lost_rank + failed = replicates, unless the job stopped early. A replicate has lost rank
   * if its rank is below the whole problem's. */
  int64_t replicates, used, lost_rank, failed;
  double drawn_rows; /* in a replicate, on average */
  double scale;      /* that the deviations and intervals were given: see skf_spread */
  /* Of the job's answer over all rows: the root of the sum of w |r|^2, without ridge. */
  double residual_norm;
  skf_distortion distortion; /* the extremes over all replicates that have an answer */
  double check_difference, check_backward_error; /* of the worst replicate */
  double seconds; /* without the check; work that is shared counts towards the first job */
  skf_status status;
  skf_device device; /* SKF_DEVICE_CPU or SKF_DEVICE_CUDA */
  int32_t device_index;
  int32_t reads;     /* of all of A, for scores, the exact fit and the residual, unless shared */
  char message[512]; /* why the job failed, or that replicates were left out; otherwise "" */
} skf_job_result;

/* Runs `count` jobs. Set jobs[0].size and results[0].size first. Jobs whose data are the same views
 * share uploads, scores and the exact fit. Inputs are left unchanged, and no output may overlap
 * another, or any job's inputs. The work is ordered after the context's stream, and is complete on
 * return.
 *
 * A job fails alone. It fails if any replicate does, and with SKF_NOT_CONVERGED if all of them lose
 * rank. Numbers that were not found are NaN in its result, and its first five outputs are written
 * only if `used` is above 0. The call returns the status of the first job that failed, and
 * skf_message names it. If none did, it returns SKF_RANK_DEFICIENT if any job's data is, and
 * otherwise SKF_OK. */
SKF_API skf_status skf_run_jobs(skf_context *ctx, int64_t count, const skf_job *jobs,
                                skf_job_result *results);

#ifdef __cplusplus
}
#endif
#endif
