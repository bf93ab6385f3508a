/* What MPI codes usually do for a tall problem. Both leave x on rank 0. */
#ifndef BENCH_MPI_PEERS_H
#define BENCH_MPI_PEERS_H

#include <mpi.h>

/* This rank's rows of column-major [A b], of which there are more than `cols`. */
typedef struct {
  const double *data;
  int rows, cols, ld;
  MPI_Comm comm;
} bench_part;

/* dsyrk, a sum over the ranks, and dposv. It squares the condition number. */
void bench_normal_equations(bench_part own, double *x);

/* dgeqrf on a copy of each rank's rows, and again on the gathered triangles. */
void bench_tall_qr(bench_part own, double *x);

/* Zeros, or the end of the program. */
double *bench_doubles(size_t count);

#endif
