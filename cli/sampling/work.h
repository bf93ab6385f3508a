/* What the commands leverage, sample, sketch and plan share. */
#ifndef CLI_SAMPLING_WORK_H
#define CLI_SAMPLING_WORK_H

#include "io/sparse.h"
#include "report.h"
#include "solve/problem.h"

/* Everything that such a command may have to free. */
typedef struct {
  skf_context *ctx;
  const settings *s;
  problem data;
  array scores, results[3];
  json_t *facts;
} work;

/* Runs a command's body on a fresh `work`, and frees that. */
bool run_work(skf_context *ctx, const settings *s, bool (*body)(work *, failure *), failure *why);

/* Checks -o, then reads A with any --target and --weights. */
bool load_work(work *w, const char *path, failure *why);

/* As accept_status, but names a bad entry by its file. */
bool accept_work(const work *w, skf_status status, failure *why);

/* The number of blocks of --block rows. */
bool count_outcomes(const work *w, int64_t *outcomes, failure *why);

/* Computes w->scores. */
bool compute_scores(work *w, skf_score_kind kind, skf_scores_report *report, failure *why);

/* One group over all of A, with the scores that --scores names. */
bool whole_group(work *w, skf_group *group, failure *why);

/* Prints the facts and the lists, as JSON or as text, which shows only the start of vectors. */
bool print_work(const work *w, const json_list *lists, int list_count, failure *why);

#endif
