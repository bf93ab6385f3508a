/* Columns so near to those of a noisy fit that they could take their places. The pursuit's own
 * tests miss them, since they hardly correlate with its residual. */
#ifndef SKF_RECOVER_NEIGHBOURS_H
#define SKF_RECOVER_NEIGHBOURS_H

#include "recover/problem.h"

/* One member's least squares fit, in the solver's units. */
typedef struct {
  skf_matrix b;      /* in the engine's memory */
  skf_lists rows;    /* -1 for one that was dropped */
  skf_matrix values; /* in host memory, like the rows */
} skf_sparse_fit;

/* Whether a large entry could move to another column, and leave a residual that the noise cannot
 * tell from the fit's, or a smaller one. `lonely` has an entry for each column, at first false, and
 * keeps which of them have no neighbours from member to member. */
skf_status skf_find_rival_column(const skf_recovery *problem, const skf_case *member,
                                 const skf_sparse_fit *fit, bool *lonely, bool *found);

#endif
