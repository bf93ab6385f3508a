/* The running sums of a pass, and how they become its outputs. */
#ifndef SKF_CUDA_PASS_TOTALS_H
#define SKF_CUDA_PASS_TOTALS_H

#include "cuda/pass/problem.h"
#include "cuda/state.h"

namespace skf {

/* Each holds its sum, and the rounding errors made in it, so it may take any number of terms. */
using Total = double2 *;

/* Rows of nonzero weight are counted in this many places. */
constexpr int COUNTERS = 256;

struct Totals {
  Total gram, sides;
  Total counts; /* whole numbers, so only their first halves are used */
};

/* Partial sums, one record after another, and the total that they belong to. */
struct Records {
  const double *data;
  int64_t count, length;
  Total total;
};

/* Adds both sets to their totals, in a fixed order. */
skf_status add_records(skf_device_state *state, Records first, Records second = {});

skf_status count_used_rows(skf_device_state *state, const Problem &problem, Total counts);

/* Waits for the GPU if it must. `more_rows` were counted on the host. */
skf_status write_outputs(skf_device_state *state, const skf_pass &pass, const Problem &problem,
                         const Totals &totals, int64_t more_rows);

} // namespace skf
#endif
