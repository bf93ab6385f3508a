/* Algebra that only the CPU back end has, on work matrices in host memory. */
#ifndef SKF_CPU_ALGEBRA_H
#define SKF_CPU_ALGEBRA_H

#include "common/backend.h"

/* As `householder` with m.rows / 2 columns, in a fifth of the work, where both halves of the rows
 * have zeros below their diagonals. */
skf_status skf_cpu_reflect_stacked(skf_device_state *cpu, skf_matrix m);

/* As `pack` and then `householder` on M, which may have fewer rows than columns. It writes only
 * [R Q^H T], and the lengths of the rest of T. */
skf_status skf_cpu_reduce_block(skf_device_state *cpu, const skf_rows *rows, const double *scale,
                                skf_matrix top, double *residuals);

/* While this is on, `householder` and the two above are LAPACK's: slower, but a second opinion. */
void skf_cpu_reflect_by_lapack(skf_device_state *cpu, bool on);

/* As `householder`, keeping Q in new scratch. Zeros at the feet of the columns cost nothing. */
typedef struct skf_reflections skf_reflections;
skf_status skf_cpu_keep_reflections(skf_device_state *cpu, skf_matrix m, int64_t columns,
                                    skf_reflections **q);

/* The same for the M of a block that has no T, and at least as many rows as columns. */
skf_status skf_cpu_keep_block(skf_device_state *cpu, const skf_rows *rows, const double *scale,
                              skf_matrix r, skf_reflections **q);

/* b = Q b, or Q^H b. */
skf_status skf_cpu_apply_reflections(skf_device_state *cpu, const skf_reflections *q, bool adjoint,
                                     skf_matrix b);

/* Multiplies or divides a vector by an upper triangle, or by its adjoint. */
void skf_cpu_triangle_on_vector(const skf_matrix *r, bool solve, bool adjoint, double *x);

/* Replaces an upper triangle, which has no zero on its diagonal, by its inverse X. X r is as
 * near the identity as rounding allows, but r X may not be. */
skf_status skf_cpu_invert_triangle(skf_device_state *cpu, skf_matrix r);

/* Replaces independent columns by the basis of their span in which column j is 1 at pivots[j] and 0
 * at the other pivots. Partial pivoting chooses those. */
skf_status skf_cpu_echelon(skf_device_state *cpu, skf_matrix m, int64_t *pivots);

#endif
