/* Levenberg-Marquardt, for classes whose members depend on a few real parameters. */
#ifndef SKF_RECOVER_MARQUARDT_H
#define SKF_RECOVER_MARQUARDT_H

#include "recover/problem.h"

typedef struct {
  const skf_recovery *problem;
  const skf_map *map; /* A, for the members that `generate` writes */
  /* Writes the member to column 0 of `to`, a block of the map's dtype. If `to` has more columns,
   * they receive its derivatives by each parameter. */
  skf_status (*generate)(const void *user, skf_matrix parameters, skf_matrix to);
  const void *user;
  const skf_case *member;
  skf_matrix b;
  double gain; /* the fit is gain A (the member) */

  /* Set by skf_marquardt. */
  double residual;
  int64_t iterations; /* over all calls */
  bool exhausted;
} skf_parametric;

/* Improves `parameters`, a real block of one column, until the fit is exact or stalls. */
skf_status skf_marquardt(skf_parametric *run, skf_matrix parameters);

/* Writes b minus the fit to column 0 of `to`, and the fit's derivatives to any others. */
skf_status skf_linearise(const skf_parametric *run, skf_matrix parameters, skf_matrix to);

#endif
