/* An exact dependency beside ill-conditioned columns in small units. */
#ifndef TEST_DEPENDENCIES_H
#define TEST_DEPENDENCIES_H

#include "support/matrices.h"

/* Rewrites random float64 columns. Four become u, a tiny one nearly along u + v, v, and 4 u. Six
 * have, in place of 4 u, w, z / 2^20 and their sum. */
void plant_dependency(skf_matrix a);

/* In the shortest x, the last coefficient follows from those of the columns that make it. */
void check_planted_shares(skf_matrix x);

#endif
