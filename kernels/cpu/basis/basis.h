/* The CPU's bases, and their vectorised leaves, which are compiled for each instruction set. */
#ifndef SKF_CPU_BASIS_H
#define SKF_CPU_BASIS_H

#include "common/basis_draw.h"

extern const skf_basis_ops skf_cpu_bases;

/* Each leaf takes from 1 to `tile` points, and has `table` to itself: entries x tile doubles, or
 * for a draw (inputs + 2) x tile, aligned to a cache line. The rest is as in skf_basis_ops. */
typedef struct {
  int tile;
  void (*evaluate)(const skf_basis_program *program, skf_matrix points, const double *factors,
                   bool add, skf_matrix to, double *table);
  /* The first of these points is row `first` of `to`. */
  void (*combine)(const skf_basis_program *program, skf_matrix points, skf_matrix coefficients,
                  bool squared, skf_real_columns to, int64_t first, double *table);
  void (*draw)(const skf_point_job *job, int64_t first, skf_matrix points, double *table);
} skf_basis_leaves;

extern const skf_basis_leaves skf_portable_basis, skf_avx2_basis, skf_avx512_basis;

#endif
