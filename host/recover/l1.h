/* The path of the penalised problem's solutions, which all forms of l1 minimisation follow. */
#ifndef SKF_RECOVER_L1_H
#define SKF_RECOVER_L1_H

#include "recover/problem.h"
#include "recover/proximal.h"

/* Each stage lowers the penalty by at most the first of these factors. Its optimality conditions
 * then hold to within the second times the penalty, or at the end the third. */
#define SKF_L1_FALL 0.25
#define SKF_L1_ROUGH 0.05
#define SKF_L1_SHARP 1e-7

typedef struct {
  const skf_recovery *problem;
  skf_map scaled;
  const double *factors; /* that scale it, in the engine's memory */
  double common_factor;  /* if they are all equal, and otherwise 0 */
  double safe_step;
  bool *twins; /* of each column; NULL with a penalty or a noise level */

  /* The member at hand. */
  skf_case *member;
  skf_proximal run;
  skf_matrix residual;
  double *readings;
  double penalty, top_penalty; /* the latter is the least that gives x = 0 */
  double last_length;          /* of the step at the last test of this stage */
  bool exhausted;
} skf_l1_path;

/* Iterates at this penalty until it converges or is exhausted, and measures the residual. */
skf_status skf_solve_stage(skf_l1_path *self, double penalty, double accuracy);

/* The nonzero entries of a vector, in host memory. */
typedef struct {
  int64_t *rows;
  skf_matrix values;
  double sum; /* of their magnitudes */
} skf_nonzeros;

skf_status skf_find_nonzeros(skf_context *ctx, skf_matrix x, double negligible,
                             skf_nonzeros *found);

/* Basis pursuit: leaves its answer in path->run.x, and sets the member's residual and stop. */
skf_status skf_pursue_basis(skf_l1_path *path);

#endif
