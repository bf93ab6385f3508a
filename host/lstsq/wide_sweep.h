/* One read of a wide A: forms x a piece at a time, and multiplies it by A again. x is never
 * held whole, and as each sweep forms it in the same way, refinement sees its rounding errors. */
#ifndef SKF_LSTSQ_WIDE_SWEEP_H
#define SKF_LSTSQ_WIDE_SWEEP_H

#include "lstsq/wide_system.h"

/* Receives rows of x in the system's units, from row `first` on, in host memory. On the CPU, what
 * it leaves there is what gets multiplied by A. */
typedef skf_status (*skf_piece_visitor)(void *user, int64_t first, skf_matrix piece);

typedef struct {
  skf_matrix steps; /* x is S W times the sum of this host matrix's blocks of k columns */
  skf_piece_visitor visit;
  void *user;

  skf_matrix fitted; /* output on the host: the first block of S, adjoint, times x */
  double *squares;   /* output: of each column of x */
} skf_sweep;

skf_status skf_sweep_wide(skf_wide_system *system, const skf_sweep *sweep);

#endif
