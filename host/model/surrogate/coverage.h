/* What the samples' points show of the inputs, whatever the outputs are. */
#ifndef SKF_MODEL_SURROGATE_COVERAGE_H
#define SKF_MODEL_SURROGATE_COVERAGE_H

#include "model/surrogate/samples.h"

typedef struct {
  /* By input: how many factors its values can tell apart, if it takes only a few, as on a grid.
   * NULL if no input is so limited. */
  int32_t *most_factors;

  /* Each of these is an input, or -1. */
  int32_t unvaried;     /* it has one value and no derivative */
  int32_t stray;        /* its samples are far from its law */
  int32_t dependent[2]; /* their samples are correlated */

  double mean, deviation;         /* of the stray input's samples, or of their logarithms */
  double law_mean, law_deviation; /* what its law has instead */
  double correlation;
  bool confounded; /* no fit can tell the effects of all inputs apart */
} skf_coverage;

/* Finds nothing unless the basis is a product. A pool, on the host, stands in for the laws. */
skf_status skf_examine_coverage(skf_context *ctx, const skf_terms *terms, const skf_runs *runs,
                                const skf_system *systems, int64_t system_count, skf_matrix pool,
                                skf_coverage *coverage);

#endif
