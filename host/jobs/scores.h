/* Scores inside an open call. */
#ifndef SKF_JOBS_SCORES_H
#define SKF_JOBS_SCORES_H

#include <sketchfit/scores.h>

#include "lstsq/source.h"

/* The fields mean what they do in skf_scores_options, and zero means default. */
typedef struct {
  skf_rows rows; /* the whole of A, B and the weights, each in any memory; b may have no columns */
  const struct skf_sparse *sparse; /* as in skf_problem */
  int64_t shared_rows;             /* as in skf_source */
  skf_score_kind kind;
  uint64_t seed;
  int64_t block_rows, sketch_rows;
  bool stacked;
} skf_score_request;

/* The fields mean what they do in skf_scores_report. */
typedef struct {
  int64_t rank, residuals;
  double condition;
  skf_score_kind kind;
  int reads;
} skf_score_outcome;

/* Of the sketch behind approximate leverage. 0 where the exact scores are cheaper, and are found
 * instead: with few columns, or few rows for each. */
int64_t skf_leverage_sketch_rows(const skf_source *source);

/* Validates all but the views. */
skf_status skf_check_score_request(skf_context *ctx, const skf_score_request *request);

/* Fills `scores`, a column of float64 with no gaps in the engine's memory, perhaps by work that is
 * only queued. It checks the request as above, names any bad entry, and rewinds its scratch. */
skf_status skf_find_scores(skf_engine *engine, const skf_score_request *request, skf_matrix scores,
                           skf_score_outcome *outcome);

#endif
