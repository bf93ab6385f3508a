/* A section of a sparse recovery's batch, which is searched, judged and written together. */
#ifndef SKF_RECOVER_SPARSE_SECTION_H
#define SKF_RECOVER_SPARSE_SECTION_H

#include "recover/sparse_verdict.h"
#include "recover/sparsity.h"

typedef struct {
  skf_recovery problem;
  skf_map map;
  skf_pattern pattern; /* with no sparsity in the model, that of the one being tried */
  int64_t size, kept;  /* of its one level, unless the model has levels */
  int64_t longest;     /* support */
  skf_support_judge judge;

  /* The section at hand. */
  int64_t first, count;
  skf_matrix b;
  skf_search *searches;
  skf_pursued *results;
  skf_supports supports; /* padded with rows of -1 */
} sections;

static inline skf_case *case_of(const sections *self, int64_t at) {
  return &self->problem.cases[self->first + at];
}

static inline int64_t *rows_of(const skf_supports *supports, int64_t at) {
  return supports->rows.indices + at * supports->rows.pitch;
}

static inline skf_matrix values_of(const sections *self, const skf_supports *supports, int64_t at) {
  return skf_col_range(supports->values, at * self->problem.joint, self->problem.joint);
}

/* The supports of `count` members. */
static inline skf_supports part_of(const sections *self, int64_t first, int64_t count) {
  const int64_t joint = self->problem.joint;
  return (skf_supports){{rows_of(&self->supports, first), self->longest, self->longest},
                        skf_col_range(self->supports.values, first * joint, count * joint)};
}

/* Writes supports to `to`, which holds zeros, and may be the caller's. */
skf_status skf_place_supports(const skf_recovery *problem, skf_supports supports, skf_matrix to);

/* Fills the results and the supports: for the model's sparsity, or for the best one. */
skf_status skf_search_section(sections *self);

#endif
