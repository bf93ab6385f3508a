/* Weighs the evidence for the support that a pursuit found. */
#ifndef SKF_RECOVER_SPARSE_VERDICT_H
#define SKF_RECOVER_SPARSE_VERDICT_H

#include "recover/neighbours.h"
#include "recover/pursuit.h"

typedef struct {
  const skf_recovery *problem;
  bool searching;         /* the sparsity is chosen from the data */
  bool *twins, *lonely;   /* of each column */
  double *decoys;         /* by the number of blocks; NaN until tried */
  double whole_condition; /* from skf_find_whole_condition; 0 until tried */
  /* The caller fills these for each member: the squared norm of each of its blocks, on unit
   * columns. */
  double *energies;
} skf_support_judge;

skf_status skf_open_support_judge(const skf_recovery *problem, bool searching, int64_t most_blocks,
                                  skf_support_judge *judge);

/* Sets the member's stop. */
skf_status skf_judge_support(skf_support_judge *judge, const skf_pursued *result,
                             const skf_sparse_fit *fit, int64_t blocks, skf_case *member);

#endif
