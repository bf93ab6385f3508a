/* A system's stored design matrix and targets, with their rows dealt into folds. */
#ifndef SKF_MODEL_SURROGATE_FOLDS_H
#define SKF_MODEL_SURROGATE_FOLDS_H

#include "model/surrogate/study.h"

enum { SKF_FOLDS = 5 };

/* Work matrices in host scratch. The many rows of a fold may have been reduced to a triangle, which
 * keeps the length of every residual. */
typedef struct {
  skf_matrix a, b;  /* b is in the mass matrix's coordinates */
  skf_matrix masks; /* column f is 0 in the rows of fold f and otherwise 1; a last one is all 1 */
  int64_t values;   /* the first so many rows are values, and not derivatives or equations */
} skf_folds;

skf_status skf_open_folds(const skf_study *study, const skf_system *system, const skf_terms *terms,
                          skf_folds *opened);

#endif
