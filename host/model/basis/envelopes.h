/* The tables from which points are drawn: see common/basis_draw.h. */
#ifndef SKF_MODEL_BASIS_ENVELOPES_H
#define SKF_MODEL_BASIS_ENVELOPES_H

#include "model/basis/evaluator.h"

/* Fills `points`, float64 in any memory, with points number `first` and on of the seed's series. */
skf_status skf_draw_points(skf_engine *engine, const skf_terms *terms, skf_point_rule rule,
                           uint64_t seed, int64_t first, skf_matrix points);

#endif
