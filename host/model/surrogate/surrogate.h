/* The inside of a surrogate. */
#ifndef SKF_MODEL_SURROGATE_SURROGATE_H
#define SKF_MODEL_SURROGATE_SURROGATE_H

#include <sketchfit/surrogate.h>

#include "model/basis/terms.h"

enum { SKF_MOST_WARNINGS = 5 };

struct skf_surrogate {
  skf_surrogate_summary summary;
  skf_output_summary *outputs;
  int64_t parts;      /* 2 if it is complex */
  skf_matrix columns; /* the coefficients, with a real column for each part of each output */
  struct skf_owned_block *blocks;
  const char *warnings[SKF_MOST_WARNINGS];
  char warning_text[SKF_MOST_WARNINGS][512];
};

/* Copies the terms and the names, and leaves the coefficients and the statistics zero. Even on
 * failure, *surrogate is to be destroyed. */
skf_status skf_new_surrogate(skf_context *ctx, const skf_terms *terms, int64_t outputs,
                             int64_t parts, const char *const *names, skf_surrogate **surrogate);

/* Sets the summary's coefficients from the columns. */
void skf_publish_coefficients(skf_surrogate *surrogate);

/* Ends a call that makes a surrogate, which is destroyed unless there is an answer. */
skf_status skf_deliver_surrogate(skf_context *ctx, skf_status status, skf_surrogate **surrogate);

#endif
