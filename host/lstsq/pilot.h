/* The pilot: a small sample of rows that makes one read enough. It only ever proposes; the pass
 * that follows measures whether the proposal was sound. */
#ifndef SKF_LSTSQ_PILOT_H
#define SKF_LSTSQ_PILOT_H

#include "lstsq/gram.h"
#include "lstsq/solution.h"

typedef enum {
  SKF_PILOT_SKIPPED, /* it would not repay */
  SKF_PILOT_READY,
  SKF_PILOT_UNUSABLE /* the sample has bad entries or columns out of range */
} skf_pilot_result;

/* When ready, has set solution->x to a start, given `gram` a preconditioner if one is needed, and
 * set seen[j] to 1 for the columns of [M T] that are not zero in the sample. Any other column is
 * left out of P and x, so that the pass gives its true sum of squares. */
skf_status skf_run_pilot(skf_source *source, uint64_t seed, bool statistics, skf_solution *solution,
                         skf_gram *gram, double *seen, skf_pilot_result *result);

/* The rows that a pilot should draw, or 0 if it would not repay. */
int64_t skf_pilot_rows(const skf_source *source);

/* A rough factor of a sample of [M T], in new scratch of `algebra`. See skf_cholesky_qr. */
skf_status skf_factor_pilot(skf_source *source, int64_t count, uint64_t seed, const double *scale,
                            skf_engine *algebra, skf_factor *sample, bool *usable);

/* Packs a sample of about `count` rows into new scratch. */
skf_status skf_draw_sample(skf_source *source, int64_t count, uint64_t seed, const double *scale,
                           skf_matrix *packed);

#endif
