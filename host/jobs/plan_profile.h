/* How much of a model class each row can see. */
#ifndef SKF_JOBS_PLAN_PROFILE_H
#define SKF_JOBS_PLAN_PROFILE_H

#include "jobs/plan.h"

/* One number for each row, in host scratch. */
typedef struct {
  double *whole; /* the largest |row u|^2 / |u|^2 over differences u of members, or a bound on it */
  double *spike; /* the same over vectors with one nonzero; NULL unless the class is sparse */
  int64_t rank;  /* of A, for a subspace that takes its norm from the rows */
} skf_profile;

/* For a model whose sizes are valid. `masses` is the base measure of each row, on the host and in
 * A's precision. For tones, `whole` has only the shape of the best density. */
skf_status skf_find_profile(skf_engine *engine, const skf_model *model, skf_matrix a,
                            skf_matrix masses, skf_profile *profile);

#endif
