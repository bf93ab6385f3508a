/* Runs passes on the back end under test, and checks them against extended-precision loops. */
#ifndef TEST_PASSES_H
#define TEST_PASSES_H

#include "support/blocks.h"

/* The matrices are in host memory here; the flags say which ones the back end is given there. */
typedef struct {
  skf_pass_kind kind;
  const test_block *blocks;
  int block_count;
  const double *scale;
  skf_matrix preconditioner, x;
  double condition; /* of the preconditioner, by which errors in Q may grow; 0 for 1 */
  int64_t budget;   /* 0: the context's */
  int64_t gap;      /* in the outputs */
  bool inputs_on_host, outputs_on_host;
} pass_case;

/* In host memory. `squares` is one column. */
typedef struct {
  skf_matrix gram, gradient, squares;
  int64_t used_rows;
} pass_result;

/* Draws x, the scale, the gaps and the memories, and with `preconditioned` a P near the identity.
 */
pass_case random_pass(skf_pass_kind kind, bool preconditioned, const test_block *blocks, int count);

pass_result run_pass(const pass_case *pass);

/* Runs the pass, and checks every output. */
pass_result check_pass(const pass_case *pass);

#endif
