/* Ill-conditioned matrices of ROWS rows, in host memory. */
#ifndef TEST_FAMILIES_H
#define TEST_FAMILIES_H

#include "support/matrices.h"

enum { ROWS = 1500, COLS = 24, PILOT_ROWS = 300 };
enum { GRADED, ONE_SMALL, COHERENT, STIFF, VANDERMONDE, KAHAN, NEAR_PAIRS, FAMILIES };
enum { RARE, ALL_BUT_RARE, FAINT, VERY_FAINT, DEPENDENT_IN_SAMPLE, HUGE_ROWS, MOSTLY_ZERO, TRAPS };

/* With n columns; a Vandermonde matrix has as many as give it the condition. */
skf_matrix family(int kind, double condition, int64_t n, skf_dtype dtype);

/* Misleads a pilot of PILOT_ROWS rows with seed 0. */
skf_matrix trap(int kind, double condition, skf_dtype dtype);

void scale_row(skf_matrix m, int64_t row, double factor);

/* Scales `a` in place, and gives a copy in `dtype`. */
skf_matrix with_unit_columns(skf_matrix a, skf_dtype dtype);

/* A unit vector in the range of a, plus an orthogonal residual of the given length. */
skf_matrix target_for(skf_matrix a, double residual);

#endif
