/* Spaces, designs and fits for tests, through the public calls and on the back end under test. */
#ifndef TEST_SPACES_H
#define TEST_SPACES_H

#include <sketchfit/surrogate.h>

#include "support/blocks.h"
#include "support/solving.h"

/* SKETCHFIT_EFFORT, or 1. */
static inline int64_t effort(void) { return trial_count(1, 1); }

/* One input of each law, in awkward units; the periodic one is last. */
enum { LAW_COUNT = 7 };
extern const skf_input every_law[LAW_COUNT];

/* Total degree. NULL inputs are up to 100 that are uniform on [-1, 1]. */
skf_space space_of(const skf_input *inputs, int64_t count, int64_t degree);
int64_t count_terms(const skf_space *space);

/* These take and give host matrices. */
skf_matrix basis_at(const skf_space *space, skf_matrix points, const int32_t *orders);
skf_matrix product_of(skf_matrix a, skf_matrix b);
skf_samples design_of(const skf_space *space, int64_t count, skf_points_options options);

/* The extreme eigenvalues of A^T diag(weights) A, by LAPACK. */
skf_distortion spectrum_of(skf_matrix a, skf_matrix weights);

typedef struct {
  skf_surrogate *surrogate; /* it lasts until the next fit, or the program's end */
  skf_surrogate_summary summary;
  skf_status status;
} test_fit;

/* The samples' own views are placed on the back end first. */
test_fit fit_surrogate(const skf_space *space, skf_samples samples, skf_surrogate_options options);

skf_matrix predictions_of(const test_fit *fit, skf_matrix points);

/* CHECK, for a fit that must have succeeded. */
#define CHECK_FITTED(fit) CHECK_OK((fit).status)

#endif
