/* Designs and draws inside an open call. All that these functions return lies in scratch. */
#ifndef SKF_DRAW_DRAW_H
#define SKF_DRAW_DRAW_H

#include <sketchfit/design.h>

#include "core/context.h"

/* Checks and sums a real vector in any memory, for use as the `distribution` of any number of
 * groups. Errors call it `name`. It waits for the engine once. */
skf_status skf_prepare_scores(skf_engine *engine, const char *name, skf_matrix scores,
                              const skf_distribution **distribution);

/* A checked design, ready to be drawn on one engine. */
typedef struct {
  skf_engine *engine;
  int64_t count;                              /* of groups */
  const skf_group *groups;                    /* with the defaults filled in */
  int64_t end_row;                            /* one past the last row that can be drawn */
  int64_t most_rows;                          /* in one replicate: as skf_sample_capacity */
  bool ragged;                                /* whether replicates differ in length */
  struct skf_draw_group *prepared, *resident; /* in the host's memory and the engine's */
} skf_sampler;

/* Validates a caller's design, prepares any scores, and finds the Bernoulli constants. */
skf_status skf_prepare_design(skf_engine *engine, const skf_design *design, skf_sampler *sampler);

/* The same on the CPU, wherever the design's vectors lie, so that the host can read `prepared`. */
skf_status skf_prepare_on_host(skf_context *ctx, const skf_design *design, skf_sampler *sampler);

/* Whether all of a group's scores may be zero, so that it is left out. */
static inline bool skf_may_draw_nothing(const skf_sampler *sampler, int64_t at) {
  return sampler->groups[at].allow_zeros && sampler->count > 1;
}

/* Fails unless a matrix of this name with so many rows has all those that can be drawn. */
skf_status skf_check_rows_exist(const skf_sampler *sampler, const char *name, int64_t rows);

/* Fails unless the vector has an entry for each outcome of each group. */
skf_status skf_check_per_outcome(const skf_sampler *sampler, const char *name, skf_matrix vector);

/* Draws replicates first to first + count - 1, into the engine's memory, with weights in the
 * precision of `dtype`. Unless the design is ragged it only queues work, one launch for each group,
 * and lists->starts is NULL. */
skf_status skf_draw_lists(const skf_sampler *sampler, uint64_t seed, int64_t first, int64_t count,
                          skf_dtype dtype, skf_row_lists *lists);

/* The same into given arrays, in the engine's memory or the host's. If `rows` is NULL, it and
 * `weights` are taken from scratch, and so is `starts` if it is needed and NULL. */
skf_status skf_draw_into(const skf_sampler *sampler, uint64_t seed, int64_t first, int64_t count,
                         skf_sample sample, skf_row_lists *lists);

#endif
