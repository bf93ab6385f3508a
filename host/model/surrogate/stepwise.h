/* Stepwise selection of columns, jointly for several targets, on the host. Several paths advance
 * together, each on its own share of the rows, so that a step reads the matrix once for all. */
#ifndef SKF_MODEL_SURROGATE_STEPWISE_H
#define SKF_MODEL_SURROGATE_STEPWISE_H

#include "core/context.h"

typedef struct {
  int64_t count, *chosen;
  double *triangle;        /* R of the chosen columns on this path's rows, packed by columns */
  skf_matrix correlations; /* of each column with the residuals */
  double *lengths, *left;  /* each column's square, and what the chosen ones leave of that */
} skf_path;

/* It lies in scratch. */
typedef struct {
  skf_context *ctx;
  skf_matrix a, masks;
  skf_path *paths; /* one for each mask */
  /* From the last step, with a column for each path: the unit vector by which the span grew,
   * continued to the rows that are masked, and how much of it each target has. */
  skf_matrix directions, amounts;
  skf_matrix masked, images, room;
} skf_stepwise;

/* For at most `most` steps. The matrices are work matrices, and the masks hold zeros and ones. */
skf_status skf_open_stepwise(skf_context *ctx, skf_matrix a, skf_matrix b, skf_matrix masks,
                             int64_t most, skf_stepwise *opened);

/* Adds to each path the column that lowers its residual most, or `forced` unless that is -1. A path
 * whose columns span the others stays as it is, with amounts of zero. */
skf_status skf_step_forward(skf_stepwise *self, int64_t forced);

/* Marks a path's first columns, given the amounts of each of those steps. Then clears the weakest,
 * one at a time, while more than `most` are marked or that adds at most `negligible` to the squared
 * residual. The column `fixed` stays. */
skf_status skf_step_back(skf_context *ctx, const skf_path *path, skf_matrix amounts, int64_t fixed,
                         int64_t most, double negligible, bool *keep);

#endif
