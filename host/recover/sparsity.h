/* Chooses one member's sparsity from the data: it climbs by half at a time, and then closes in on
 * the best. Sparsities count blocks. */
#ifndef SKF_RECOVER_SPARSITY_H
#define SKF_RECOVER_SPARSITY_H

#include "recover/problem.h"

typedef struct {
  int64_t next;            /* the sparsity to try; 0 once the search is over */
  int64_t low, best, high; /* the best so far, and the nearest on each side that are worse */
  int64_t last, most;      /* the last one tried, and the top of the climb */
  bool climbing;
  int worse;       /* steps of the climb since the best */
  double residual; /* of the best */
} skf_search;

/* Of the model with this sparsity. */
skf_freedom skf_block_freedom(const skf_recovery *self, int64_t blocks);

/* The search starts from x = 0. */
skf_search skf_begin_search(const skf_recovery *self, const skf_case *member);

/* Takes the residual for search->next, and returns whether that is the best so far. */
bool skf_advance_search(const skf_recovery *self, const skf_case *member, double residual,
                        skf_search *search);

#endif
