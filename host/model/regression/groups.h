/* Keeps one category's indicators out of the first pass, whose cost is the square of its width.
 *
 * Each row is rotated against the mean of the earlier rows of its level. That leaves one row for
 * each level, its mean, and rows in which the intercept and the indicators are zero. */
#ifndef SKF_REGRESSION_GROUPS_H
#define SKF_REGRESSION_GROUPS_H

#include "model/regression/expansion.h"

/* Start from zeros. */
typedef struct {
  skf_pool pool;
  const char *const *levels; /* as the terms had them last */
  int64_t count, width;      /* of levels, and of columns in [X Y] */
  long double *weights;      /* of each level's rows so far */
  /* count x width. The means have twice the precision, or their drift would hide a dependency. */
  struct skf_mean {
    double high, low;
  } * means;
} skf_groups;

/* Before any row is taken: sets terms->grouped if the bound block has a category that repays it. */
skf_status skf_choose_groups(const skf_expansion *block, skf_terms *terms);

/* After a change in the levels. `sources` is as in skf_move_terms; NULL the first time. */
skf_status skf_follow_terms(skf_context *ctx, const skf_terms *terms, const int64_t *sources,
                            skf_groups *groups);

/* Replaces the expanded rows and their weights by what their levels' means leave over. */
skf_status skf_take_out_means(skf_expansion *rows, skf_groups *groups);

/* Makes rows that stand for the whole table, in the final terms, from the reduced form of what was
 * left over. `sources` leads from those terms to its columns, and the category is `predictor`. Each
 * column is measured from a value that is written to `origins`. */
skf_status skf_restore_means(skf_context *ctx, const skf_terms *terms, int64_t predictor,
                             const int64_t *sources, skf_matrix within, skf_groups *groups,
                             double *origins, skf_matrix *whole);

#endif
