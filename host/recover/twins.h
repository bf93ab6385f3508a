/* Columns of A that are multiples of one another, as from evenly spaced rows of a Fourier or
 * Hadamard transform. No data can tell which of them made a signal. */
#ifndef SKF_RECOVER_TWINS_H
#define SKF_RECOVER_TWINS_H

#include "recover/problem.h"

/* Whether each column has such a twin, and so do all others of its block of the model. The answers
 * are in host scratch, and cost one to four adjoint products. */
skf_status skf_find_twins(const skf_recovery *self, bool **twins);

/* Whether any of these columns has one. Negative indices are skipped. */
bool skf_any_twin(const bool *twins, const int64_t *columns, int64_t count);

#endif
