/* The linear least-squares fits inside the recovery solvers. */
#ifndef SKF_RECOVER_FIT_H
#define SKF_RECOVER_FIT_H

#include "recover/problem.h"

/* Whether members of this shape are within the batch kernels' limits. */
bool skf_suits_kernels(skf_engine *engine, const skf_fits *fits);

/* Solves them by the batch kernels. Only members beyond those limits make it wait. */
skf_status skf_fit_together(skf_engine *engine, const skf_fits *fits);

/* A map of `count` distinct columns of A, or with NULL `indices` all, each times its factor. There
 * is a factor for every column of A; where columns are copied, NULL stands for ones. Both arrays
 * lie in the engine's memory, and must outlast it. Where they can be, the columns taken are copied.
 * Dense ones are then the map's own matrix. */
skf_status skf_open_submap(const skf_map *whole, const int64_t *indices, int64_t count,
                           const double *factors, skf_map *part);

/* Whether such a map of a few columns has cheaper products. */
bool skf_can_copy_columns(const skf_map *map);

/* Multiplies a solution for such a map by its factors, which makes it one for A. */
skf_status skf_to_callers_units(const skf_map *part, skf_matrix x);

/* y = A x, for a finite A. On the CPU, one vector with few nonzeros reads only their columns of a
 * dense matrix. */
skf_status skf_apply_to_iterate(const skf_map *map, skf_matrix x, skf_matrix y);

/* residual = b - A x, likewise. */
skf_status skf_find_residual(const skf_map *map, skf_matrix b, skf_matrix x, skf_matrix residual);

/* When to stop refining a fit. */
typedef struct {
  double reduction;   /* the residual or its gradient is about this fraction of the change made */
  double angle;       /* and, unless this is 0, the gradient is this fraction of the residual */
  double residual;    /* or else the residual is this small */
  int64_t iterations; /* at most; 0: the usual limit */
} skf_refinement;

/* Improves `x` as a fit of b by LSMR, and leaves b - A x in `residual`. The map's columns are near
 * unit length. `condition` gets a rough estimate of its condition number, which errs low if that is
 * large. */
skf_status skf_refine_fit(const skf_map *map, skf_matrix b, skf_refinement goal, skf_matrix x,
                          skf_matrix residual, double *condition);

/* A new block of numbers near 1 in size and in no pattern, complex if the map is. */
skf_status skf_new_probes(const skf_recovery *self, int64_t rows, int64_t cols, skf_matrix *probes);

/* Fills the column `b` with a unit vector in A's range that no sparse x is likely to give. */
skf_status skf_make_decoy(const skf_recovery *self, skf_matrix b);

/* About four times the condition number of all of A's unit columns, if that is below 10 or so, and
 * otherwise infinity. */
skf_status skf_find_whole_condition(const skf_recovery *self, double *condition);

#endif
