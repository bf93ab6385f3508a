/* Chooses one member's sparsity from the data. Rough pursuits climb until a fit has blocks to
 * spare, and the sizes of its blocks show how many to keep. Sharp pursuits then close in on that.
 * Sparsities count blocks. */
#ifndef SKF_RECOVER_SPARSITY_H
#define SKF_RECOVER_SPARSITY_H

#include "recover/problem.h"

typedef struct {
  int64_t next;            /* the sparsity to try; 0 once the search is over */
  bool climbing;           /* so that pursuit may be rough */
  int64_t low, best, high; /* that of the fit kept, and the nearest on each side that are worse */
  int64_t most;            /* the top of the climb */
  double residual;         /* of the fit kept */
  bool sharp;              /* it is no step of the climb */
  int64_t pruned;          /* how many of its blocks seem worth keeping */
  double pruned_residual;  /* what those would leave */
  bool predictable;        /* its columns are near enough to orthogonal for that to hold */
} skf_search;

/* A pursuit of search->next blocks. */
typedef struct {
  double residual, condition;
  const double *energies; /* the squared norms of its blocks on unit columns, ascending */
} skf_attempt;

/* Of the model with this sparsity. */
skf_freedom skf_block_freedom(const skf_recovery *self, int64_t blocks);

/* The search starts from x = 0. */
skf_search skf_begin_search(const skf_recovery *self, const skf_case *member);

/* Returns whether to keep this fit in place of the last one kept. */
bool skf_weigh_attempt(const skf_recovery *self, const skf_case *member, const skf_attempt *attempt,
                       skf_search *search);

/* Whether the climb should end here, provided that the pruned fit leaves only noise. */
bool skf_has_peaked(const skf_recovery *self, const skf_case *member, const skf_search *search);

/* Sets search->next, after an attempt has been weighed. */
void skf_advance_search(const skf_recovery *self, const skf_case *member, bool peaked,
                        skf_search *search);

/* Whether these correlations of A's columns with a residual, in host memory, are spread as those
 * of noise are. Many small entries of x give them heavier tails. `fitted` of them are about 0. */
bool skf_looks_like_noise(const skf_recovery *self, skf_matrix correlations, int64_t fitted);

#endif
