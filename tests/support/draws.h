/* Draws for tests, made through the public interface and brought to the host. */
#ifndef TEST_DRAWS_H
#define TEST_DRAWS_H

#include "support/harness.h"
#include "support/matrices.h"

/* The arrays last as matrices do. After a failure, which is recorded, `total` is 0. */
typedef struct {
  const int64_t *rows, *starts, *group_starts;
  const double *weights;
  int64_t total, longest;
} test_draw;

/* Into the memory of the back end under test. */
test_draw draw_design(const skf_group *groups, int64_t count, skf_draw_options options);

/* The same with another context, into host memory. */
test_draw draw_design_on(skf_context *ctx, const skf_group *groups, int64_t count,
                         skf_draw_options options);

bool same_draws(test_draw first, test_draw second);

/* skf_expected_draws. */
const double *expected_draws(const skf_group *groups, int64_t count);

/* In host memory: 1, 1/2, 1/3 and so on; and random, with logarithms spread evenly over `decades`.
 */
skf_matrix harmonic_scores(int64_t count);
skf_matrix spread_scores(int64_t count, double decades);

#endif
