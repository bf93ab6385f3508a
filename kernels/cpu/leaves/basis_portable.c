/* The bases' leaves for any processor. */
#define BASIS_LEAVES skf_portable_basis
#define LANES 2
#define VECTORS 4
#include "cpu/basis/leaves.inc"
