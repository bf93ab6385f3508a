/* The path of the penalised problem's solutions, which all forms of l1 minimisation follow. */
#ifndef SKF_RECOVER_L1_H
#define SKF_RECOVER_L1_H

#include "recover/lasso.h"

/* Each stage lowers the penalty by at most the first of these factors. Its optimality conditions
 * then hold to within the second times the penalty, or at the end the third or the tolerance. */
#define SKF_L1_FALL 0.25
#define SKF_L1_ROUGH 0.05
#define SKF_L1_SHARP 1e-7

typedef struct {
  const skf_recovery *problem;
  skf_map scaled;
  const double *factors; /* that scale it, in the engine's memory */
  bool *twins;           /* of each column */

  /* The member at hand. */
  skf_case *member;
  skf_lasso lasso;
  double top_penalty; /* the least that gives x = 0 */
  /* The stage before the last: its penalty, solution and residual. */
  double earlier_penalty;
  skf_matrix earlier[2];
  bool exhausted;
} skf_l1_path;

/* Iterates at this penalty until it converges or is exhausted, and measures the residual. */
skf_status skf_solve_stage(skf_l1_path *self, double penalty, double accuracy);

/* Basis pursuit: leaves its answer in path->lasso.run.x, and sets the member's residual and stop.
 */
skf_status skf_pursue_basis(skf_l1_path *path);

#endif
